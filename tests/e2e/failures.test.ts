// What happens when an upstream fails: on_error, error_if, the breaker, and credentials in answers.
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';

import {
  assert,
  assertHas,
  by,
  deadUrl,
  eventually,
  gateway,
  startStint,
  startUpstream,
  Stint,
  test,
} from './support/index.ts';

const SECRET = 'pk/4f7a+19c3e5d8b2';
const CAP = { daily: { quota: 10, unit: 'usd', per: 'day' } };
const answering =
  (status, body: unknown = 'no', headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));

function config(primary, backup = {}, route = {}, limits = {}) {
  return {
    ...gateway('', limits),
    upstreams: { app: primary, backup: { reply: { body: 'spare' }, ...backup } },
    routes: [{ name: 'api', match: '/*', upstream: 'app', ...route }],
  };
}

async function startPair(primary = {}, backup = {}, route = {}, limits = {}) {
  const first = await startUpstream(answering(500));
  const second = await startUpstream(answering(200, 'from the backup'));
  const stint = await startStint(
    config(
      { url: first.url, price: 0.005, on_error: { failover: 'backup' }, ...primary },
      { reply: undefined, url: second.url, price: 0.007, limits: CAP, ...backup },
      route,
      limits,
    ),
  );
  return { stint, first, second };
}

const breakerOf = async (stint) => (await stint.admin('/v1/upstreams')).upstreams[0].breaker;

test('a failover has its own credentials, path, parameter names and price', async () => {
  const failover = { upstream: 'backup', path: '/v2/search', parameters: { address: 'q', x: '' } };
  const { stint, second } = await startPair(
    { query: { key: 'first-secret' }, on_error: { failover } },
    { headers: { 'x-token': 'second-secret' } },
    {},
    { burst: { rate: '10/day' }, monthly: { quota: 10, per: 'month' } },
  );
  const answer = await stint.call('/geocode?address=a%20b&x=1&lang=en', by());
  assertHas(answer, { status: 200, text: 'from the backup' });
  assertHas(answer.headers, { 'stint-fallback': 'failover', 'stint-upstream': 'backup' });
  assertHas(answer.headers, { 'x-ratelimit-remaining': '9', 'x-quota-remaining': '9' });
  assert.equal(second.calls[0].url, '/v2/search?q=a%20b&lang=en');
  assert.equal(second.calls[0].headers['x-token'], 'second-secret');
  const { rows } = await stint.usage({ group_by: 'upstream' });
  assertHas(rows[0], { upstream: 'app', requests: 0, errors_5xx: 1, usd: '0.005' });
  assertHas(rows[1], { upstream: 'backup', requests: 1, usd: '0.007' });
});

test('a POST that may have arrived is not sent again, unless its route allows it', async () => {
  const post = { ...by(), method: 'POST', body: 'order' };
  const careful = await startPair();
  assertHas(await careful.stint.call('/', post), { status: 500, text: 'no' });
  assert.equal(careful.second.calls.length, 0);

  const allowed = await startPair({}, {}, { resend: true });
  const unreached = await startPair({ url: await deadUrl() });
  for (const { stint, second } of [allowed, unreached]) {
    assert.equal((await stint.call('/', post)).status, 200);
    assert.equal(second.calls[0].body.toString(), 'order');
  }
});

test('a paid fallback is admitted at its own price, and the list goes on past it', async () => {
  const budget = { spend: { quota: 0.1, unit: 'usd', per: 'month' } };
  const on_error = [{ failover: 'backup' }, { reply: { status: 203, body: 'sorry' } }];
  const { stint, second } = await startPair({ price: 0, on_error }, { price: 0.05 }, {}, budget);
  assert.deepEqual(await stint.statuses(4, '/', by()), [200, 200, 203, 203]);
  assert.equal(second.calls.length, 2);
  assert.equal((await stint.call('/', by())).headers['stint-fallback'], 'reply');
  assertHas((await stint.usage()).total, { requests: 2, usd: '0.1', refused: 0 });
});

test('upstreams that fail over to each other are each tried once', async () => {
  const { stint, first, second } = await startPair(
    { limits: CAP },
    { on_error: { failover: 'app' } },
  );
  second.respond = answering(503, 'nor here');
  assertHas(await stint.call('/', by()), { status: 503, text: 'nor here' });
  assert.deepEqual([first.calls.length, second.calls.length], [1, 1]);
});

test('an upstream that two lists name is tried once', async () => {
  const { url, calls } = await startUpstream(answering(500));
  const [second, third] = [{ failover: 'second' }, { failover: 'third' }];
  const upstreams = {
    app: { url, on_error: [second, third] },
    second: { url: `${url}/second`, on_error: third },
    third: { url: `${url}/third` },
  };
  const stint = await startStint({ ...gateway(url), upstreams });
  assert.equal((await stint.call('/a', by())).status, 500);
  assert.deepEqual(
    calls.map((call) => call.url),
    ['/a', '/second/a', '/third/a'],
  );
});

test('a timeout fails over, and an answer that has begun is cut instead', async () => {
  const { stint, first, second } = await startPair({ timeouts: { answer: '200ms' } });
  first.respond = () => {};
  assert.equal((await stint.call('/', by())).text, 'from the backup');
  assertHas((await stint.usage()).total, { requests: 1, unknown: 1, usd: '0.012' });

  first.respond = (response) => response.write('a third', () => response.destroy());
  await assert.rejects(stint.call('/', by()));
  assert.equal(second.calls.length, 1);
});

test('a failure with a body that was streamed still gets its fixed reply', async () => {
  const stint = await startStint(
    config({ url: await deadUrl(), on_error: { reply: { body: 'later' } } }),
  );
  const answer = await stint.call('/', { ...by(), method: 'POST', body: 'x'.repeat(200_000) });
  assertHas(answer, { status: 200, text: 'later' });
});

test('check refuses a priced failover with no cap, unless it is meant', async () => {
  const check = (failover) =>
    new Stint(config({ url: 'http://127.0.0.1:1', on_error: { failover } }, { price: 1 })).run(
      'check',
    );
  assert.match((await check('backup')).stderr, /:\d+: upstreams\.app\.on_error: .*has no cap/);
  assert.equal((await check({ upstream: 'backup', uncapped: true })).code, 0);
});

test('check takes no quota for a cap that a failover could pass by', async () => {
  const primary = { url: 'http://127.0.0.1:1', on_error: { failover: 'backup' } };
  const check = async (backup, price?) => {
    const base = config(primary, { ...backup, reply: undefined, url: primary.url });
    const routes = [
      { name: 'direct', match: '/direct', upstream: 'backup', price },
      ...base.routes,
    ];
    return (await new Stint({ ...base, routes }).run('check')).stderr;
  };
  for (const more of [{ routes: ['direct'] }, { unit: 'tokens' }])
    assert.match(await check({ price: 1, limits: { daily: { ...CAP.daily, ...more } } }), /no cap/);
  assert.match(await check({ limits: CAP }, 1), /"backup" has a price only on its routes/);
  assert.equal(await check({ price: 1, limits: CAP }, 2), '');
});

test("error_if's star does not take one caller's 400 for a failure", async () => {
  const { stint, first } = await startPair({ error_if: { error: '*', status: 'OVER' } });
  first.respond = answering(400, { error: 'no such address' });
  assert.equal((await stint.call('/', by())).status, 400);
  assertHas(await breakerOf(stint), { calls: 1, failed: 0 });
  first.respond = answering(403, { status: 'OVER' });
  assert.equal((await stint.call('/', by())).text, 'from the backup');
});

test("a project's admin cannot send its tenants to an upstream of its choice", async () => {
  const key = 'the-red-token';
  const tokens = { red: { role: 'project_admin', project: 'red', secret: key } };
  const stint = await startStint({ ...config({ reply: {} }), projects: { red: {} }, tokens });
  const failover = { upstream: 'backup', path: '/internal' };
  const write = async (daily, options = {}) => {
    const json = { project: 'red', limits: { daily: { quota: 1, per: 'day', ...daily } } };
    return (await stint.control('/v1/tenants/ann', { method: 'PUT', json, ...options })).status;
  };
  for (const on_exceed of [{ failover }, ['stale', 'wait', { failover }]])
    assert.equal(await write({ on_exceed }, { key }), 403);
  assert.equal(await write({ on_exceed: { failover } }), 201);
  assert.equal(await write({ on_exceed: { failover }, quota: 2 }, { key }), 200);
  assert.equal(await write({ on_exceed: { failover: 'backup' } }, { key }), 403);
});

test('error_if makes a 200 a failure: not billed, not cached, and failed over', async () => {
  const error_if = { status: ['OVER_QUERY_LIMIT'], 'error.code': '*' };
  const route = { cache: { ttl: '1h' } };
  const plain = await startPair({ error_if, on_error: undefined }, {}, route);
  plain.first.respond = answering(200, { results: [], status: 'OVER_QUERY_LIMIT' });
  assert.equal((await plain.stint.call('/', by())).json.status, 'OVER_QUERY_LIMIT');
  plain.first.respond = answering(200, { results: [{ status: 'OVER_QUERY_LIMIT' }], status: 'OK' });
  assert.equal((await plain.stint.call('/', by())).json.status, 'OK');
  assert.equal((await plain.stint.usage()).total.requests, 1);

  const { stint, first } = await startPair({ error_if }, {}, route);
  first.respond = (response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('{"error":{"code":7}}'));
  assert.equal((await stint.call('/', by())).text, 'from the backup');
  const large = JSON.stringify({ status: 'OK', results: 'x'.repeat(300_000) });
  first.respond = (response) => response.write(large, () => response.end());
  assert.equal((await stint.call('/large', by())).text, large);
});

test('a priced upstream that fails is left alone, probed, and taken back', async () => {
  const { stint, first } = await startPair({ on_error: undefined, breaker: { open: '1500ms' } });
  const statuses = await stint.statuses(22, '/', by());
  assert.deepEqual(statuses, [...Array(20).fill(500), 503, 503]);
  assertHas(await breakerOf(stint), { state: 'open', failed: 20, times_opened: 1 });
  assert.match((await stint.control('/metrics')).text, /stint_breaker_state\{upstream="app"\} 1/);
  assert.equal((await stint.usage()).total.usd, '0.1');

  await eventually(async () => assert.equal((await breakerOf(stint)).state, 'half_open'));
  first.respond = answering(200);
  const release = first.hold();
  const probe = stint.call('/', by());
  await first.waitForCalls(21);
  assertHas((await stint.call('/', by())).headers, { 'retry-after': '1' });
  release();
  assert.equal((await probe).status, 200);
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 200]);
  assertHas(await breakerOf(stint), { state: 'closed', times_opened: 1 });
});

test('slow calls open the breaker, and a reload does not close it', async () => {
  const { stint, first } = await startPair({ breaker: { slow: '20ms', min_calls: 3 } });
  first.respond = (response) => sleep(60).then(() => response.end('slowly'));
  await stint.statuses(3, '/', by());
  await stint.reload();
  assert.equal((await stint.call('/', by())).text, 'from the backup');
  assertHas(await breakerOf(stint), { state: 'open', slow: 3 });
});

test("a provider's Retry-After is honoured", async () => {
  const { stint, first } = await startPair({ on_error: undefined });
  first.respond = answering(429, 'wait', { 'retry-after': '2' });
  assert.deepEqual(await stint.statuses(3, '/', by()), [429, 503, 503]);
  first.respond = answering(200);
  await eventually(async () => assert.equal((await breakerOf(stint)).state, 'closed'));
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 200]);
  assert.equal(first.calls.length, 3);
});

test("an empty account opens the breaker, and one caller's 400 does not", async () => {
  const message = 'Your credit balance is too low to access the API.';
  const cases = [
    [answering(402), 20],
    [answering(400, { error: { message } }), 20],
    [answering(400, { error: { message: `No model is named "${message}"` } }), 30],
  ] as const;
  for (const [respond, reached] of cases) {
    const { stint, first, second } = await startPair({ headers: { 'x-key': SECRET } });
    first.respond = respond;
    await stint.statuses(30, '/', by());
    assert.deepEqual([first.calls.length, second.calls.length], [reached, reached < 30 ? 30 : 0]);
  }
});

test("a 402 is a failure of any priced upstream, unless the account is the caller's own", async () => {
  const cases = [
    [{}, 200],
    [{ forward_key: true, headers: { 'x-version': '1' } }, 402],
  ] as const;
  for (const [primary, status] of cases) {
    const { stint, first } = await startPair(primary);
    first.respond = answering(402);
    assert.equal((await stint.call('/', by())).status, status);
  }
});

test('an unpriced upstream has no breaker unless it asks for one', async () => {
  const { stint } = await startPair({ price: 0, on_error: undefined });
  assert.deepEqual(new Set(await stint.statuses(25, '/', by())), new Set([500]));
  assert.equal(await breakerOf(stint), null);
});

test('a credential that the provider echoes reaches no caller, at any split', async () => {
  const version = '2023-06-01';
  const { stint, first } = await startPair({ query: { key: SECRET }, headers: { version } });
  const text = `pk pk/4f ${version} ${SECRET}${SECRET} ${encodeURIComponent(SECRET)} pk/4f7`;
  const hidden = (body) => body.replaceAll(/\*+/g, '#');
  for (const size of [1, 2, 5, 7, 1000]) {
    first.respond = async (response, call) => {
      response.writeHead(302, { location: `https://elsewhere.example${call.url}` });
      for (let start = 0; start < text.length; start += size) {
        response.write(text.slice(start, start + size));
        await sleep(1);
      }
      response.end();
    };
    const answer = await stint.call('/?key=mine', by());
    assert.equal(answer.text.length, text.length);
    assert.equal(hidden(answer.text), `pk pk/4f ${version} # # pk/4f7`);
    assert.match(answer.headers.location, /\?key=\*+$/);
  }
  first.respond = (response) =>
    response.writeHead(401, { 'content-encoding': 'gzip' }).end(gzipSync(`bad key ${SECRET}`));
  assert.equal(hidden((await stint.call('/', by())).text), 'bad key #');
  assert.equal(first.calls[0].headers['accept-encoding'], 'identity');
  assert.ok(!stint.stderr.includes('4f7a'));
});
