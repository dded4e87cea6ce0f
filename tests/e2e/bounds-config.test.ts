import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import {
  bound,
  edge,
  letters,
  named,
  padded,
  setting,
  times,
  UNSANITIZED,
} from './support/bounds.ts';
import { assert, gateway, runStint, Stint, temporaryDirectory } from './support/index.ts';

const APP = 'http://127.0.0.1:3000';
const QUOTA = { quota: 9, per: 'day' };

async function check(config: object | string) {
  const { code, stdout, stderr } = await new Stint(
    typeof config === 'string' ? config : { ...gateway(APP), ...config },
  ).run('check');
  return `${code} ${stdout}${stderr}`;
}

/** Each config is good at the row's figure, and is refused for this cause with one more. */
function refused(name: string, cause: RegExp, ...configs: ((size: number) => object | string)[]) {
  const past = new RegExp(`^[^0].*stint.yaml:\\d+: .*${cause.source}`);
  edge(name, { at: /^0 /, past }, ...configs.map((config) => (size) => check(config(size))));
}

function fileOf(name: string, content: string) {
  const path = join(temporaryDirectory(), name);
  writeFileSync(path, content, 'latin1');
  return path;
}

const limit = (fields: object) => ({ limits: { a: { ...QUOTA, ...fields } } });
const route = (fields: object) => ({
  routes: [{ name: 'api', match: '/*', upstream: 'app', ...fields }],
});
const channel = (a: object) => ({
  alerts: { channels: { a }, smtp: { url: 'smtp://mail.test', from: 'a@b.test' } },
});
const hook = { webhook: APP, secret: letters(16) };
const pricing = (fields: object) => ({ plans: { pro: { pricing: fields } } });
const PRICES = { input_per_million: 1, output_per_million: 1 };
const model = (fields: object) => ({ models: { mine: { ...PRICES, ...fields } } });
const replying = (body: string) => `upstreams: { a: { reply: { status: 200, body: ${body} } } }`;

// The body is the fourth level below the file's own mapping.
refused('Depth of the file', /64 deep/, (depth) =>
  replying('['.repeat(depth - 3) + ']'.repeat(depth - 3)),
);

// Keys count as written, and not as values. An alias is not written, and stands for 400 values.
bound('Values that aliases stand for, for each that is written', async (most) => {
  const [written, besides, list] = [412, 7, 400];
  const repeats = Math.floor((written * most - besides) / list) - 1;
  const body = (count) => `[&a [${times(list - 1, () => 0)}], ${times(count, () => '*a')}]`;
  assert.match(await check(replying(body(repeats))), /^0 /);
  assert.match(await check(replying(body(repeats + 1))), /more than 200 for each that is written/);
});

bound('An amount', async (most) => {
  assert.match(await check(limit({ quota: `${BigInt(most)}` })), /^0 /);
  assert.match(await check(limit({ quota: `${BigInt(most) + 1n}` })), /the most is 10\^18/);
  assert.match(await check(limit({ unit: 'usd', quota: '1000000000.000000001' })), /a billion/);
});

refused('A duration', /100 years/, (ms) => ({ ledger: { keep: `${ms}ms` } }));
refused(
  'The name of a limit, route, upstream or unit',
  /64/,
  (size) => ({ limits: { [letters(size)]: QUOTA } }),
  (size) => route({ name: letters(size) }),
  (size) => ({ upstreams: { app: { url: APP }, [letters(size)]: { url: APP } } }),
  (size) => ({ units: [letters(size)] }),
);
refused(
  'The name of a project, plan, tenant or key',
  /128 bytes/,
  ...['projects', 'plans', 'tenants'].map((kind) => (size) => ({
    [kind]: { [letters(size)]: {} },
  })),
  (size) => setting(`tenants.acme.keys.${letters(size)}.secret`, letters(8)),
);
refused("A key's secret", /1024/, (size) => setting('tenants.acme.keys.a.secret', letters(size)));
refused('Ancestors of a tenant', /7 ancestors/, (count) => ({
  tenants: named(count + 1, (index) => (index ? { parent: `n${index - 1}` } : {})),
}));
refused('Limits of one owner', /24 limits/, (count) => ({ limits: named(count, () => QUOTA) }));
refused('Custom units', /at most 32/, (count) => ({ units: times(count, (index) => `n${index}`) }));
refused('Fallbacks in a list', /at most 8/, (count) => ({
  upstreams: {
    app: { url: APP, on_error: times(count, (index) => ({ failover: `n${index}` })) },
    ...named(count, () => ({ url: APP })),
  },
}));
refused('Models in a list', /256/, (count) => ({
  deny_models: times(count, (index) => `n${index}`),
}));
refused('Thresholds of a quota', /at most 8/, (count) =>
  limit({ alerts: times(count, (index) => index + 1) }),
);
refused('A threshold, in percent', /at most 1000/, (alerts) => limit({ alerts }));
refused(
  'Channels of the operator, or of a tenant',
  /16 channels/,
  ...['alerts.channels', 'tenants.acme.alerts.channels'].map(
    (path) => (count) =>
      setting(
        path,
        named(count, () => hook),
      ),
  ),
);
refused('Mail addresses of a channel', /10 addresses/, (count) =>
  channel({ email: times(count, (index) => `n${index}@b.test`) }),
);
refused('A mail address', /254/, (size) =>
  channel({ email: padded(size, (pad) => `${pad}@b.test`) }),
);
refused("A channel's URL", /2048/, (size) =>
  channel({ ...hook, webhook: padded(size, (pad) => `${APP}/${pad}`) }),
);
refused("A webhook's secret", /256/, (size) => channel({ ...hook, secret: letters(size) }));
refused('Exports', /8 exports/, (count) => ({
  export: named(count, (index) => ({ directory: `n${index}` })),
}));
refused('JWT issuers', /64 issuers/, (count) => ({
  jwt: times(count, (index) => ({ issuer: `n${index}`, audience: 'a', secret: letters(32) })),
}));
refused('Redis URLs', /16 URLs/, (count) => ({
  cluster: { redis: times(count, (index) => `redis://n${index}.test`), postgres: 'host=a.test' },
}));
refused("Tiers of a plan's price", /20 tiers/, (count) => {
  const tiers = [...times(count - 1, (index) => ({ up_to: index + 1, price: 1 })), { price: 1 }];
  return pricing({ usage: { requests: { tiers } } });
});
refused(
  "A plan's price or fee",
  /(billion|1000000000)/,
  (base) => pricing({ base }),
  (price) => pricing({ usage: { requests: { price } } }),
);
refused('Tiers of a model', /at most 8/, (count) =>
  model({ tiers: times(count, (index) => ({ above: index + 1, ...PRICES })) }),
);
refused('Schedule of a model', /at most 16/, (count) =>
  model({ schedule: times(count, (index) => ({ from: `${2030 + index}-01-01`, ...PRICES })) }),
);
refused('Dollars for a million tokens', /1,?000/, (price) => model({ input_per_million: price }));
refused('Dollars for one call', /10,?000/, (price) => route({ price }));
refused("A route's `cost`", /at most 1000000000000/, (cost) => route({ cost }));
refused("The customer page's logo", /256 KiB/, (size) =>
  setting('customer_page.logo', fileOf('logo.png', '\x89PNG\r\n\x1a\n'.padEnd(size))),
);
refused('The `notice`', /200/, (size) => ({ notice: letters(size) }));

/** Each setting that the row names is good at its figure, and no higher. */
const highest =
  (unit = '') =>
  async (most: number, { settings }) => {
    for (const name of settings) {
      const config = (value) =>
        name.startsWith('max_wait')
          ? limit({ on_exceed: 'wait', [name]: value })
          : setting(name, value);
      const [at, past] = await Promise.all(
        [most, most + 1].map((value) => check(config(value + unit))),
      );
      assert.match(at, /^0 /);
      assert.match(past, new RegExp(`${name}.*must be at most`));
    }
  };

bound('Event loops', highest());
bound('The most holds to keep', highest());
bound('The most counters to keep', highest());
bound('The most calls to queue', highest());
bound('The most queued calls to try at once', highest());
bound('The most calls to let wait for one counter', highest());
bound('The longest wait to allow', highest('ms'));
bound('The largest LLM request to allow', highest());
bound('The largest answer or queued body to keep', highest());

bound(
  'Callers in the logs of `stint simulate`',
  async (most) => {
    const line = (index: number) =>
      `10.${index >> 16}.${(index >> 8) & 255}.${index & 255} - - ` +
      `[10/Mar/2027:${10 + (index >> 18)}:00:00 +0000] "GET / HTTP/1.1" 200 5\n`;
    const log = fileOf('access.log', '');
    for (let first = 0; first < most; first += 10_000)
      appendFileSync(log, times(10_000, (index) => line(first + index)).join(''));
    const stint = new Stint({
      ...gateway(APP),
      routes: [{ name: 'api', match: '/*', upstream: 'app', auth: 'none' }],
    });
    assert.equal(JSON.parse((await stint.run('simulate', '--json', log)).stdout).callers, most);
    appendFileSync(log, line(most));
    const { code, stderr } = await stint.run('simulate', log);
    assert.match(`${code} ${stderr}`, /^[^0][^]*over 2000000 callers; replay a shorter time/);
  },
  UNSANITIZED,
);

// The line ends in the answer's size, without which it cannot be read.
edge(
  'A line of such a log',
  { at: /"lines":\s*2\b[^]*"unreadable":\s*0/, past: /"unreadable":\s*1/ },
  async (size) => {
    const line = (path) =>
      `192.0.2.1 - - [10/Mar/2027:10:00:00 +0000] "GET /${path} HTTP/1.1" 200 5`;
    const log = fileOf('access.log', `${padded(size, line)}\n${line('')}\n`);
    return (await new Stint(gateway(APP)).run('simulate', '--json', log)).stdout;
  },
);

edge(
  'A chain of `$ref` in `stint routes`',
  { at: /GET \/a/, past: /^[^0].*\/a/ },
  async (count) => {
    const x = {
      ...named(count - 1, (index) => ({ $ref: `#/x/n${index + 1}` })),
      [`n${count - 1}`]: { get: {} },
    };
    const document = { openapi: '3.1.0', paths: { '/a': { $ref: '#/x/n0' } }, x };
    const { code, stdout, stderr } = await runStint([
      'routes',
      fileOf('api.json', JSON.stringify(document)),
      '--url',
      APP,
    ]);
    return `${code} ${stdout}${stderr}`;
  },
);
