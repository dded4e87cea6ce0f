import {
  assert,
  assertHas,
  by,
  eventually,
  gateway,
  keyed,
  load,
  request,
  sleep,
  startGateway,
  startStint,
  startUpstream,
  test,
} from './support/index.ts';

test('5,000 calls on 200 connections pass a quota of 1,000 exactly 1,000 times', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 1000, per: 'month' } });
  const counts = await stint.load(5000, '/', by('acme', { connections: 200 }));
  assert.deepEqual(counts, { 200: 1000, 429: 4000 });
  assert.equal(upstream.calls.length, 1000);
  assertHas((await stint.usage()).total, { requests: 1000, credits: 1000, refused: 4000 });
  assertHas(await stint.limit('acme', 'monthly'), { used: 1000, held: 0, remaining: 0 });
});

for (const [form, limit] of Object.entries({
  'a rate': { rate: '20/day' },
  'a calendar quota': { quota: 20, per: 'year' },
  'a sliding window': { quota: 20, over: '1h' },
})) {
  test(`${form} of 20 lets exactly 20 of 200 simultaneous calls through`, async () => {
    const { stint, upstream } = await startGateway({ limit });
    const counts = await stint.load(200, '/', by('acme', { connections: 200 }));
    assert.deepEqual(counts, { 200: 20, 429: 180 });
    assert.equal(upstream.calls.length, 20);
  });
}

test('calls that fail under load leave the whole quota to those that succeed', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 200, per: 'month' } });
  upstream.respond = (response) => response.writeHead(upstream.calls.length % 2 ? 500 : 200).end();
  const counts = await stint.load(800, '/', by('acme', { connections: 50 }));
  assert.deepEqual(counts, { 200: 200, 429: 400, 500: 200 });
});

test('tenants that race for their parent quota share it exactly', async () => {
  const names = ['ann', 'bob', 'cyd', 'dee'];
  const limits = { own: { quota: 100, per: 'month' } };
  const children = names.map((name) => [name, { parent: 'holding', limits, ...keyed(name) }]);
  const holding = { limits: { shared: { quota: 300, per: 'month' } } };
  const { stint } = await startGateway(
    {},
    { tenants: { holding, ...Object.fromEntries(children) } },
  );
  const send = (index, agent) => stint.call('/', by(names[index % 4], { agent }));
  assert.deepEqual(await load({ calls: 1000, connections: 64, send }), { 200: 300, 429: 700 });
  const used = await Promise.all(names.map(async (name) => (await stint.limit(name, 'own')).used));
  assert.equal(
    used.reduce((a, b) => a + b),
    300,
  );
});

test('ten parallel calls at $0.30 against $1.00 run three times', async () => {
  const upstream = await startUpstream();
  const release = upstream.hold();
  const limits = { budget: { quota: 1, unit: 'usd', per: 'month', each: 'user' } };
  const stint = await startStint({
    ...gateway(upstream.url, limits),
    upstreams: { app: { url: upstream.url, price: 0.3 } },
  });
  const calls = stint.load(10, '/', by('acme', { headers: { 'stint-user': 'never-seen' } }));
  await upstream.waitForCalls(3);
  release();
  assert.deepEqual(await calls, { 200: 3, 429: 7 });
  assert.equal(Number((await stint.usage()).total.usd), 0.9);
});

test('a refused call uses up none of its other limits', async () => {
  const routes = [
    { name: 'export', match: '/export', upstream: 'app' },
    { name: 'api', match: '/*', upstream: 'app' },
  ];
  const limits = {
    pace: { rate: '100/day' },
    overall: { quota: 100, over: '1h' },
    exports: { quota: 5, over: '1h', routes: ['export'] },
  };
  const { stint } = await startGateway(limits, { routes });
  assert.deepEqual(await stint.load(100, '/export', by()), { 200: 5, 429: 95 });
  assert.equal((await stint.limit('acme', 'overall')).remaining, 95);
  assert.equal((await stint.limit('acme', 'pace')).remaining, 95);
  assert.equal((await stint.call('/other', by())).status, 200);
});

test('a call that costs more than is left is refused and leaves the rest', async () => {
  const routes = [
    { name: 'report', match: 'POST /reports', upstream: 'app', cost: 50 },
    { name: 'job', match: 'GET /jobs/{id}', upstream: 'app', cost: 0 },
    { name: 'api', match: '/*', upstream: 'app' },
  ];
  const { stint } = await startGateway({ monthly: { quota: 58, per: 'month' } }, { routes });
  const report = () => stint.call('/reports', by('acme', { method: 'POST' }));
  assert.equal((await report()).status, 200);
  assertHas((await report()).json, { code: 'quota_exceeded', remaining: 8 });
  assert.deepEqual(await stint.load(9, '/', by()), { 200: 8, 429: 1 });
  assert.equal((await stint.call('/jobs/7', by())).status, 200, 'a free call passes a spent quota');
  assertHas((await stint.usage()).total, { requests: 10, credits: 58, refused: 2 });
});

test('a call blocked only by a hold waits, and runs if the holder fails', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 1, per: 'month' } });
  upstream.respond = (response, { url }) => response.writeHead(url === '/first' ? 500 : 200).end();
  const release = upstream.hold();
  const first = stint.call('/first', by());
  await upstream.waitForCalls(1);
  assertHas(await stint.limit('acme', 'monthly'), { used: 0, held: 1, remaining: 0 });
  const second = stint.call('/second', by());
  assert.equal(await Promise.race([second, sleep(200, 'waiting')]), 'waiting');
  release();
  assert.deepEqual([(await first).status, (await second).status], [500, 200]);
});

test('a call that has waited hold_wait for a hold gets quota_held', async () => {
  const limits = { monthly: { quota: 1, per: 'month' } };
  const { stint, upstream } = await startGateway(limits, { hold_wait: '100ms' });
  const release = upstream.hold();
  const first = stint.call('/', by());
  await upstream.waitForCalls(1);
  const refusal = await stint.call('/', by());
  assertHas(refusal.json, { status: 429, code: 'quota_held', limit: 'monthly' });
  assert.ok(Number(refusal.headers['retry-after']) <= 60, 'it is worth retrying soon');
  release();
  await first;
});

test('a waiting caller who hangs up is never forwarded or charged', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 1, per: 'month' } });
  upstream.respond = (response, { url }) => response.writeHead(url === '/first' ? 500 : 200).end();
  const release = upstream.hold();
  const first = stint.call('/first', by());
  await upstream.waitForCalls(1);
  const waiter = await stint.connect();
  waiter.send(request('GET /waiter'));
  await sleep(100);
  waiter.socket.resetAndDestroy();
  await sleep(200);
  release();
  await first;
  assert.equal((await stint.call('/third', by())).status, 200);
  assert.deepEqual(
    upstream.calls.map(({ url }) => url),
    ['/first', '/third'],
  );
});

test('a concurrency limit refuses the extra call, and frees a slot however a call ends', async () => {
  const { stint, upstream } = await startGateway({ parallel: { concurrent: 2 } });
  const responses = [];
  upstream.respond = (response) => responses.push(response);
  const caller = await stint.connect();
  caller.send(request('GET /hangs-up'));
  await upstream.waitForCalls(1);
  const failing = stint.call('/fails', by());
  await upstream.waitForCalls(2);
  assertHas((await stint.call('/', by())).json, { code: 'too_many_concurrent', limit: 'parallel' });

  caller.socket.destroy();
  responses[1].destroy();
  assert.equal((await failing).status, 502);
  responses[0].end();
  await eventually(async () => assertHas(await stint.limit('acme', 'parallel'), { remaining: 2 }));
  upstream.respond = (response) => response.end();
  assert.deepEqual(await stint.load(100, '/', by('acme', { connections: 2 })), { 200: 100 });
});
