// Simultaneous misses.
import { inFlight, startCache } from './support/cache.ts';
import { assert, assertHas, by, keyed, test } from './support/index.ts';

const HOUR = { ttl: '1h' };

test('1,000 simultaneous misses make one upstream call, and the rest are charged as hits', async () => {
  const { stint, provider } = await startCache(HOUR);
  const release = provider.hold();
  const counts = stint.load(1000, '/', by('acme', { connections: 1000 } as object));
  await inFlight(stint, 1000);
  release();
  assert.deepEqual(await counts, { 200: 1000 });
  assert.equal(provider.calls.length, 1);
  const { total } = await stint.usage();
  assertHas(total, { requests: 1000, cache_hits: 999 });
  assert.deepEqual([+total.usd, +total.saved_usd], [0.005, 4.995]);
});

test('waiters meet their own limits, and outlast a leader that hangs up', async () => {
  const tenants = {
    acme: keyed('acme'),
    ann: { ...keyed('ann'), limits: { few: { quota: 3, per: 'month' } } },
  };
  const { stint, provider } = await startCache({ ...HOUR, shared: true }, { config: { tenants } });
  const release = provider.hold();
  const hangUp = new AbortController();
  const leave = () => assert.rejects(stint.call('/', by('acme', { signal: hangUp.signal })));
  const leader = leave();
  await provider.waitForCalls(1);
  const [waiter, counts, last] = [leave(), stint.load(5, '/', by('ann')), stint.call('/', by())];
  await inFlight(stint, 8);
  hangUp.abort();
  await Promise.all([leader, waiter, inFlight(stint, 7)]);
  release();
  assert.deepEqual(await counts, { 200: 3, 429: 2 });
  assert.match((await last).headers['cache-status'], /collapsed/);
  assert.equal(provider.calls.length, 1);
});

test('one error does not send all the waiters to the provider', async () => {
  const { stint, provider } = await startCache(HOUR);
  provider.respond = (response) => response.writeHead(provider.calls.length > 1 ? 200 : 503).end();
  const release = provider.hold();
  const counts = stint.load(16, '/', by());
  await inFlight(stint, 16);
  release();
  assert.deepEqual([await counts, provider.calls.length], [{ 200: 15, 503: 1 }, 2]);
});

test('when the leader gets no answer, or one that cannot be shared, each waiter tries for itself', async () => {
  const { stint, provider } = await startCache(true);
  for (const status of [502, 200]) {
    const before = provider.calls.length;
    provider.respond = (response) => (status === 502 ? response.destroy() : response.end());
    const release = provider.hold();
    const leader = stint.call('/', by());
    await provider.waitForCalls(before + 1);
    provider.respond = (response) => response.end();
    const releaseRest = provider.hold();
    const counts = stint.load(10, '/', by());
    await inFlight(stint, 11);
    assert.equal(provider.calls.length, before + 1);
    release();
    assert.equal((await leader).status, status);
    await provider.waitForCalls(before + 11);
    releaseRest();
    assert.deepEqual(await counts, { 200: 10 });
  }
});

test('when the leader is never admitted, its waiters still make one call between them', async () => {
  const limits = { one: { concurrent: 1, on_exceed: 'wait' } };
  const tenants = { acme: keyed('acme'), ann: { ...keyed('ann'), limits } };
  const { stint, provider } = await startCache({ ...HOUR, shared: true }, { config: { tenants } });
  const release = provider.hold();
  const busy = stint.call('/busy', by('ann'));
  await provider.waitForCalls(1);
  const hangUp = new AbortController();
  const leader = assert.rejects(stint.call('/', by('ann', { signal: hangUp.signal })));
  await inFlight(stint, 2);
  const counts = stint.load(10, '/', by());
  await inFlight(stint, 12);
  hangUp.abort();
  await Promise.all([leader, provider.waitForCalls(2)]);
  release();
  assert.deepEqual([await counts, (await busy).status], [{ 200: 10 }, 200]);
  assert.equal(provider.calls.length, 2);
});

test('simultaneous misses make one call for each variant', async () => {
  const { stint, provider } = await startCache(HOUR);
  provider.respond = (response, { headers }) =>
    response.writeHead(200, { vary: 'Accept' }).end(headers.accept);
  const release = provider.hold();
  const types = Array.from({ length: 60 }, (_, index) => `type/${index % 3}`);
  const answers = Promise.all(
    types.map((accept) => stint.call('/', by('acme', { headers: { accept } }))),
  );
  await inFlight(stint, 60);
  release();
  assert.deepEqual(
    (await answers).map(({ text }) => text),
    types,
  );
  assert.equal(provider.calls.length, 3);
});

test('a leader that does not read its answer holds nobody up', async () => {
  const { stint, provider } = await startCache(HOUR);
  provider.respond = (response) => response.end(Buffer.alloc(8_000_000));
  await stint.open('/', by());
  assert.equal((await stint.call('/', by())).body.length, 8_000_000);
  assert.equal(provider.calls.length, 1);
});
