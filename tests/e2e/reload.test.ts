import {
  assert,
  assertHas,
  by,
  gateway,
  KEY,
  keyed,
  secretOf,
  startGateway,
  startStint,
  startUpstream,
  test,
} from './support/index.ts';

const monthly = (quota: number) => ({ monthly: { quota, per: 'month' } });

test('a reload refills nothing, however the file is edited and reordered', async () => {
  const limits = { pace: { rate: '5/day' }, window: { quota: 9, over: '1h' }, ...monthly(9) };
  const { stint, upstream } = await startGateway(limits);
  await stint.statuses(5, '/', by());
  const config = gateway(upstream.url, Object.fromEntries(Object.entries(limits).reverse()));
  config.routes.unshift({ name: 'new', match: '/new', upstream: 'app' });
  await stint.reload({ ...config, tenants: { aardvark: keyed('aardvark'), ...config.tenants } });
  assert.equal((await stint.call('/', by())).json.limit, 'pace');
  assert.equal((await stint.limit('acme', 'window')).used, 5);
  assert.equal((await stint.limit('acme', 'monthly')).used, 5);
  assert.equal((await stint.call('/new', by('aardvark'))).status, 200);
});

test('a change of plan and a new key secret keep what was used', async () => {
  const { url } = await startUpstream();
  const config = (plan, secret) => ({
    ...gateway(
      url,
      {},
      { plan, keys: { main: { secret, limits: { own: { quota: 9, per: 'month' } } } } },
    ),
    plans: { free: { limits: monthly(2) }, pro: { limits: monthly(3) } },
  });
  const stint = await startStint(config('free', KEY));
  assert.deepEqual(await stint.statuses(3, '/', by()), [200, 200, 429]);
  await stint.reload(config('pro', secretOf('rotated')));
  assert.equal((await stint.call('/', by())).status, 401);
  assert.deepEqual(await stint.statuses(2, '/', by('rotated')), [200, 429]);
});

test('a quota lowered below what was used refuses, and shows nothing left', async () => {
  const { stint, upstream } = await startGateway(monthly(10));
  await stint.statuses(5, '/', by());
  await stint.reload(gateway(upstream.url, monthly(3)));
  assertHas((await stint.call('/', by())).json, { status: 429, remaining: 0 });
  assertHas(await stint.limit('acme', 'monthly'), { limit: 3, used: 5, remaining: 0 });
});

for (const way of ['reload', 'restart']) {
  test(`a quota added in mid-period by a ${way} starts from the usage so far`, async () => {
    const { stint, upstream } = await startGateway();
    await stint.statuses(4, '/', by());
    await stint[way](gateway(upstream.url, monthly(5)));
    assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
    await stint.kill();
    await stint.start();
    assert.equal((await stint.limit('acme', 'monthly')).used, 5);
  });
}

test('a daily quota reshaped to a monthly one counts the earlier days', async () => {
  const time = '2027-03-10T10:00Z';
  const { stint, upstream } = await startGateway({ cap: { quota: 5, per: 'day' } }, {}, { time });
  await stint.statuses(3, '/', by());
  stint.clock.set('2027-03-11T10:00Z');
  await stint.call('/', by());
  await stint.reload(gateway(upstream.url, { cap: { quota: 5, per: 'month' } }));
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
});

test('a quota taken away and put back has counted the calls in between', async () => {
  const { stint, upstream } = await startGateway(monthly(5));
  await stint.statuses(2, '/', by());
  await stint.reload(gateway(upstream.url));
  await stint.statuses(2, '/', by());
  await stint.reload(gateway(upstream.url, monthly(5)));
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
});

test('a new quota that the rollups cannot tell starts from zero, and Stint says so', async () => {
  const { stint, upstream } = await startGateway();
  await stint.statuses(2, '/', by());
  await stint.reload(gateway(upstream.url, { address: { quota: 2, per: 'month', each: 'ip' } }));
  assert.match(JSON.stringify(await stint.waitForLog('quota_from_zero')), /address/);
  assert.deepEqual(await stint.statuses(3, '/', by()), [200, 200, 429]);
});

test('a bad reload says why and keeps the running policy', async () => {
  const { stint, upstream } = await startGateway(monthly(1));
  const outcome = await stint.tryReload(
    gateway(upstream.url, { monthly: { qouta: 9, per: 'month' } }),
  );
  assert.equal(outcome.event, 'reload_failed');
  assert.match(outcome.message, /qouta/);
  assert.equal((await stint.tryReload('routes: [')).event, 'reload_failed');
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
  await stint.reload(gateway(upstream.url, monthly(2)));
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
});

test('a call in flight is answered and booked after its tenant and upstream are removed', async () => {
  const { stint, upstream } = await startGateway({ ...monthly(5), parallel: { concurrent: 1 } });
  const release = upstream.hold();
  const inFlight = stint.call('/', by());
  await upstream.waitForCalls(1);
  await stint.reload({ ...gateway((await startUpstream()).url), tenants: { bob: keyed('bob') } });
  release();
  assert.equal((await inFlight).text, 'ok');
  assert.equal((await stint.usage()).total.requests, 1);
});

test('reloads under load fail no call and keep the cap exact', async () => {
  const { stint, upstream } = await startGateway(monthly(1000));
  let loading = true;
  const calls = stint
    .load(1500, '/', by('acme', { connections: 32 }))
    .finally(() => (loading = false));
  for (let turn = 0; loading; turn++) {
    const limits = { ...monthly(1000), [`spare${turn % 3}`]: { quota: 9999, per: 'month' } };
    await stint.reload(gateway(upstream.url, limits));
  }
  assert.deepEqual(await calls, { 200: 1000, 429: 500 });
  assert.equal((await stint.usage()).total.requests, 1000);
});

test('a quota added under load misses no call', async () => {
  const { stint, upstream } = await startGateway();
  const calls = stint.load(1200, '/', by('acme', { connections: 32 }));
  await upstream.waitForCalls(200);
  await stint.reload(gateway(upstream.url, monthly(5000)));
  await calls;
  assertHas(await stint.limit('acme', 'monthly'), { used: 1200, held: 0 });
});
