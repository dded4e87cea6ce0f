import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parse, stringify } from 'yaml';

import {
  assert,
  assertHas,
  gateway,
  runStint,
  Stint,
  temporaryDirectory,
  test,
} from './support/index.ts';

const policy = (limits = {}, more = {}) => ({ ...gateway('http://127.0.0.1:1', limits), ...more });
const line = (time: string, { user = 'acme', ip = '10.0.0.1', path = '/', status = 200 } = {}) =>
  `${ip} - ${user} [10/Mar/2027:${time} +0000] "GET ${path} HTTP/1.1" ${status} 100 "-" "curl/8"`;

function file(content: string | Buffer) {
  const path = join(temporaryDirectory(), 'input');
  writeFileSync(path, content);
  return path;
}

async function simulate(config, lines: string[], ...args: string[]) {
  const { stdout, stderr, code } = await new Stint(config).run(
    'simulate',
    '--json',
    file(lines.join('\n')),
    ...args,
  );
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}

test("a replay says who would be refused and when, by the log's time and statuses", async () => {
  const lines = [
    line('09:00:00', { status: 502 }),
    ...['09:00:01', '09:30:00', '09:10:00', '09:59:59', '10:00:00'].map((time) => line(time)),
    line('10:00:01', { user: 'other' }),
  ];
  const config = policy({ hourly: { quota: 2, per: 'hour' } });
  const report = await simulate(config, lines, '--disorder', '1h');
  assertHas(report, {
    calls: 7,
    refused: 2,
    late: 0,
    hours: [{ hour: '2027-03-10T09:00:00Z', calls: 5, refused: 2 }],
  });
  assert.deepEqual(report.affected, [
    {
      caller: 'acme',
      result: 'quota_exceeded',
      limit: 'hourly',
      scope: 'tenant',
      calls: 2,
      of: 6,
      first: '2027-03-10T09:30:00Z',
      last: '2027-03-10T09:59:59Z',
    },
  ]);
  const { stdout } = await new Stint(config).run('simulate', file(lines.join('\n')));
  assert.match(stdout, /refused: 2 of 7[^]*acme +quota_exceeded +hourly/);
});

test('lines map to tenants by user, by address or all to one, on a plan for everyone', async () => {
  const config = policy({}, { plans: { free: { limits: { day: { quota: 1, per: 'day' } } } } });
  const lines = ['acme', 'acme', 'bob', '-'].map((user, at) =>
    line('09:00:00', { user, ip: `10.0.0.${at}` }),
  );
  const refused = async (...args: string[]) => (await simulate(config, lines, ...args)).refused;
  assert.equal(await refused(), 0);
  assert.equal(await refused('--plan', 'free'), 1);
  assert.equal(await refused('--plan', 'free', '--tenant-by', 'address'), 0);
  assert.equal(await refused('--plan', 'free', '--tenant-by', 'user'), 2);
  assert.equal(await refused('--plan', 'free', '--tenant', 'all'), 3);
});

test('calls wait and pass limits in a replay as they would live', async () => {
  const burst = Array(6).fill(line('09:00:00'));
  const paced = await simulate(
    policy({ pace: { rate: '1/s', on_exceed: 'wait', max_wait: '3500ms' } }),
    burst,
  );
  assertHas(paced, { delayed: 3, refused: 2 });
  assertHas(paced.affected[0], { result: 'delayed', longest_wait_ms: 3000 });
  const over = await simulate(
    policy({ cap: { quota: 2, per: 'day', on_exceed: 'overage', ceiling: 5 } }),
    burst,
  );
  assertHas(over, { past_limit: 3, refused: 1 });
});

test('the usual variations of the formats are read, and the rest is counted and shown', async () => {
  const lines = [
    '\ufeff10.0.0.1 - acme [10/Mar/2027:09:00:00 +0000] "GET / HTTP/1.0" 304 -\r',
    'api.test:443 2001:db8::1 - acme [10/Mar/2027:12:00:00 +0300] "GET /a?b=\\"c\\" HTTP/2.0" 200 1 "-" "x"',
    '10.0.0.1, 10.0.0.2 - acme [2027-03-10T09:00:00+00:00] "POST http://api.test/x HTTP/1.1" 201 1',
    'client.example.com - acme [10/Mar/2027:04:00:00.000 -0500] "GET /" 200 1',
    '',
    '10.0.0.1 - - [10/Mar/2027:09:00:00 +0000] "\\x16\\x03\\x01" 400 0 "-" "-"',
    '10.0.0.1 - - [31/Feb/2027:09:00:00 +0000] "GET / HTTP/1.1" 200 1',
    'x'.repeat(600_000),
    line('09:00:00'),
  ];
  const report = await simulate(policy({ pace: { rate: '1/s' } }), lines);
  assertHas(report, {
    lines: 8,
    calls: 5,
    refused: 4,
    callers: 1,
    not_requests: 1,
    unreadable: 2,
    to: '2027-03-10T09:00:00Z',
  });
  assert.deepEqual(
    report.unreadable_lines.map((bad) => bad.line),
    [7, 8],
  );
});

test('rotated logs are merged by time, from gzip and standard input; a cut one is an error', async () => {
  const stint = new Stint(policy({ pace: { rate: '1/h' } }));
  const packed = gzipSync(`${line('07:00:00')}\n${line('08:00:00')}\n`);
  const wrapper = ['sh', '-c', `exec "$@" < ${file(line('09:00:00'))}`, 'sh'];
  const { stdout } = await runStint(
    ['simulate', '--json', '-c', stint.configFile, '-', file(packed)],
    { wrapper },
  );
  assertHas(JSON.parse(stdout), { calls: 3, refused: 0, late: 0 });
  assert.match((await stint.run('simulate', file(packed.subarray(0, -9)))).stderr, /end of file/);
  assert.equal((await stint.run('simulate', file('{"json":"log"}'))).code, 1);
});

async function draft(text: string) {
  const { stdout, stderr } = await runStint(['routes', file(text)]);
  const checked = await new Stint(stdout).run('check');
  assert.equal(checked.code, 0, stderr + checked.stderr + stdout);
  return parse(stdout);
}

test('routes drafted from OpenAPI pass the check, with particular paths first', async () => {
  const get = { get: {} };
  const document = {
    openapi: '3.1.0',
    info: { description: 'Costs ${PRICE} \u{1f600}' },
    servers: [
      { url: 'https://{region}.example.com/v1/', variables: { region: { default: 'eu' } } },
    ],
    paths: {
      '/{proxy+}': get,
      '/users/{id}': {
        parameters: [],
        get: { operationId: 'get user' },
        head: { operationId: 'get user' },
      },
      '/users/{id}.{format}': get,
      '/users/{id}:ban': { post: {} },
      '/users/me': { $ref: '#/components/pathItems/me' },
      '/health': { servers: [{ url: '/' }], get: { security: [] } },
    },
    components: { pathItems: { me: get } },
  };
  for (const text of [JSON.stringify(document, null, '\t'), stringify(document)]) {
    const { upstreams, routes } = await draft(text);
    assert.deepEqual(upstreams, { app: { url: 'https://eu.example.com' } });
    assert.deepEqual(
      routes.map(({ match }) => match),
      [
        'GET /health',
        'GET /v1/users/me',
        'POST /v1/users/{id}:ban',
        'HEAD /v1/users/{id}',
        'GET /v1/users/{id}',
        'GET /v1/users/{id}',
        'GET /v1/*',
      ],
    );
    assert.deepEqual(
      routes.filter(({ auth }) => auth).map(({ name }) => name),
      ['get-health'],
    );
  }
  const old = await draft(
    'swagger: 2.0\nhost: a.test\nbasePath: /api\nschemes: [http]\npaths: {/: {put: {}}}',
  );
  assert.deepEqual([old.upstreams.app.url, old.routes[0].match], ['http://a.test', 'PUT /api']);
  assert.match((await runStint(['routes', file('paths: {}')])).stderr, /no OpenAPI document/);
});
