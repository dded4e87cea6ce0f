import {
  assert,
  assertHas,
  by,
  gateway,
  startGateway,
  startStint,
  startUpstream,
  Stint,
  test,
} from './support/index.ts';

const APP = 'https://app.example.com';
const SHUT = { shut: { quota: 0, per: 'month' } };

const preflight = (stint: Stint, origin = APP, more = {}) =>
  stint.call('/reports', {
    method: 'OPTIONS',
    headers: {
      origin,
      'access-control-request-method': 'POST',
      'access-control-request-headers': 'authorization',
      ...more,
    },
  });

test('without cors, a preflight goes to the upstream keyless and uncharged', async () => {
  const routes = [{ name: 'report', match: 'POST /reports', upstream: 'app' }];
  const { stint, upstream } = await startGateway({}, { limits: SHUT, routes });
  upstream.respond = (response) =>
    response.writeHead(204, { 'access-control-allow-origin': APP }).end();
  const answer = await preflight(stint);
  assert.deepEqual([answer.status, answer.headers['access-control-allow-origin']], [204, APP]);
  assert.equal(upstream.calls[0].method, 'OPTIONS');
  assertHas((await stint.usage()).total, { requests: 0, credits: 0 });
});

test("a preflight gets no body, overrides no method, and meets its address's rates", async () => {
  const limits = { flood: { rate: '3/h', each: 'ip' } };
  const { stint, upstream } = await startGateway({}, { limits });
  upstream.respond = (response) =>
    response.setHeader('access-control-allow-origin', APP).end('for paying callers');
  const answer = await preflight(stint);
  assert.deepEqual([answer.headers['access-control-allow-origin'], answer.text], [APP, '']);
  assert.equal((await preflight(stint, APP, { 'x-http-method-override': 'POST' })).status, 401);
  upstream.respond = (response) => response.write('a stream with no end');
  assertHas(await preflight(stint), { status: 200, text: '' });
  assert.equal((await preflight(stint)).status, 429);
  assert.equal(upstream.calls.length, 2);
});

test("a preflight's small body is read away, so that its connection is used again", async () => {
  const { stint, upstream } = await startGateway({}, { workers: 1 });
  for (let count = 0; count < 3; count++)
    assertHas(await preflight(stint), { status: 200, text: '' });
  assert.equal(new Set(upstream.calls.map((call) => call.socket)).size, 1);
});

test('an OPTIONS call that is no preflight needs a key', async () => {
  const { stint } = await startGateway();
  assert.equal(
    (await stint.call('/', { method: 'OPTIONS', headers: { origin: APP } })).status,
    401,
  );
});

for (const [kind, paid] of Object.entries({
  price: { price: 0.01 },
  credentials: { query: { key: 'k' } },
})) {
  test(`a preflight never reaches an upstream with ${kind}`, async () => {
    const { url, calls } = await startUpstream();
    const stint = await startStint({ ...gateway(url), upstreams: { app: { url, ...paid } } });
    assert.equal((await preflight(stint)).headers['access-control-allow-origin'], undefined);
    assert.equal(calls.length, 0);
  });
}

test('with cors, Stint answers preflights from the listed origins only', async () => {
  const cors = { origins: [APP], credentials: true, max_age: '10min' };
  const { stint, upstream } = await startGateway({}, { limits: SHUT, cors });
  const { status, headers } = await preflight(stint);
  assert.equal(status, 204);
  assertHas(headers, {
    'access-control-allow-origin': APP,
    'access-control-allow-credentials': 'true',
    'access-control-max-age': '600',
  });
  assert.match(headers['access-control-allow-methods'], /POST/);
  assert.match(headers['access-control-allow-headers'], /authorization/i);
  for (const origin of [`${APP}.example.org`, 'http://app.example.com', 'null'])
    assert.equal(
      (await preflight(stint, origin)).headers['access-control-allow-origin'],
      undefined,
    );
  assert.equal(upstream.calls.length, 0);
});

test('with cors, a browser may read answers, refusals and their limit headers', async () => {
  const limits = { monthly: { quota: 1, per: 'month' } };
  const { stint, upstream } = await startGateway(limits, { cors: { origins: [APP] } });
  upstream.respond = (response) => response.setHeader('access-control-allow-origin', APP).end();
  for (const [name, status] of [
    ['acme', 200],
    ['acme', 429],
    ['nobody', 401],
  ] as const) {
    const answer = await stint.call('/', by(name, { headers: { origin: APP } }));
    assert.deepEqual([answer.status, answer.headers['access-control-allow-origin']], [status, APP]);
    assert.match(answer.headers.vary, /origin/i);
    for (const exposed of [/x-quota-remaining/i, /retry-after/i, /ratelimit-policy/i])
      assert.match(answer.headers['access-control-expose-headers'], exposed);
  }
});

test('origins: ["*"] lets any page call', async () => {
  const { stint } = await startGateway({}, { cors: { origins: ['*'] } });
  assertHas((await preflight(stint, 'https://example.org')).headers, {
    'access-control-allow-origin': '*',
    'access-control-allow-credentials': undefined,
  });
});
