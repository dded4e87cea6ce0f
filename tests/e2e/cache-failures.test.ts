// Where the cache meets failures, fallbacks and reloads.
import { gzipSync } from 'node:zlib';

import { inFlight, NOON, startCache } from './support/cache.ts';
import {
  assert,
  assertHas,
  by,
  connectHttp2,
  KEY,
  keyed,
  startUpstream,
  test,
  waitFor,
} from './support/index.ts';

const HOUR_MS = 3_600_000;
const KEPT = { ttl: '1h', stale: '1d' };

/** The provider fails over to a spare, whose answers are their own URLs. */
async function startWithSpare(upstream = {}) {
  const { stint, provider, config } = await startCache(KEPT);
  const spare = await startUpstream((response, { url }) => response.end(url));
  const failOver = (failover: unknown) => {
    const maps = { ...config.upstreams.maps, on_error: { failover }, ...upstream };
    return stint.reload({ ...config, upstreams: { maps, spare: { url: spare.url } } });
  };
  await failOver('spare');
  return { stint, provider, spare, failOver };
}

test('a stale answer stands in for an error, an error in a 200, and an open breaker', async () => {
  const upstream = { on_error: 'stale', error_if: { status: 'OVER' }, breaker: { min_calls: 3 } };
  const { stint, provider } = await startCache(KEPT, { ...NOON, upstream });
  await stint.call('/', by());
  stint.clock.advance(2 * HOUR_MS);
  for (const status of [500, 200, 500]) {
    provider.respond = (response) => response.writeHead(status).end('{"status":"OVER"}');
    const answer = await stint.call('/', by());
    assert.deepEqual([answer.text, answer.headers['stint-fallback']], ['answer 1', 'stale']);
  }
  assert.equal(provider.calls.length, 3);
  assert.equal((await stint.call('/', by('ann'))).status, 503);
  assertHas((await stint.usage()).total, { requests: 4, cache_hits: 3, usd: '0.015' });
});

test('a `stale` that was shortened also holds for what is already stored', async () => {
  const options = { ...NOON, upstream: { on_error: 'stale' } };
  const { stint, provider, config } = await startCache(KEPT, options);
  await stint.call('/', by());
  await stint.reload({
    ...config,
    routes: [{ ...config.routes[0], cache: { ttl: '1h', stale: '1h' } }],
  });
  provider.status = 500;
  stint.clock.advance(3 * HOUR_MS);
  assert.equal((await stint.call('/', by())).status, 500);
});

test('simultaneous misses that all fail over make one call to the spare', async () => {
  const { stint, provider, spare } = await startWithSpare();
  provider.status = 500;
  const release = provider.hold();
  const counts = stint.load(16, '/', by());
  await inFlight(stint, 16);
  release();
  assert.deepEqual([await counts, spare.calls.length], [{ 200: 16 }, 1]);
});

test('a failover to another path or with other names does not get the answers of the first', async () => {
  const { stint, provider, failOver } = await startWithSpare();
  provider.status = 500;
  const cases = [
    ['/a?q=1', {}],
    ['/v2?q=1', { path: '/v2' }],
    ['/v2?text=1', { path: '/v2', parameters: { q: 'text' } }],
  ] as const;
  for (const [url, more] of cases) {
    await failOver({ upstream: 'spare', ...more });
    assert.equal((await stint.call('/a?q=1', by())).text, url);
  }
});

test('a caller may hang up at any point of a failover', async () => {
  const { stint, provider, spare } = await startWithSpare({ breaker: false });
  const packed = gzipSync('down');
  for (const point of ['first head', 'first body', 'second head', 'second body']) {
    const hangUp = new AbortController();
    const reach = async (place: string) => {
      if (place !== point) return;
      hangUp.abort();
      await stint.control('/healthz');
    };
    provider.respond = async (response) => {
      await reach('first head');
      response.writeHead(500, { 'content-encoding': 'gzip' }).write(packed.subarray(0, 12));
      await reach('first body');
      response.end(packed.subarray(12));
    };
    spare.respond = async (response) => {
      await reach('second head');
      response.write('from the ');
      await reach('second body');
      response.end('spare');
    };
    const path = `/${encodeURIComponent(point)}`;
    const headers = { 'idempotency-key': point };
    await assert.rejects(stint.call(path, by('acme', { signal: hangUp.signal, headers })));
    assert.equal((await stint.call(path, by())).text, 'from the spare');
    await inFlight(stint, 0);
  }
});

test('a reload may take the cache away from a miss that waits for its turn', async () => {
  const limits = { one: { concurrent: 1, on_exceed: 'wait' } };
  const { stint, provider, config } = await startCache(KEPT, { config: { limits } });
  const release = provider.hold();
  const answers = [stint.call('/first', by()), stint.call('/second', by())];
  await waitFor(async () =>
    /^stint_calls_waiting 1$/m.test((await stint.control('/metrics')).text),
  );
  await stint.reload({ ...config, routes: [{ ...config.routes[0], cache: false }] });
  release();
  for (const answer of answers) assert.equal((await answer).status, 200);
});

test("a caller's key in the query neither hides a parameter nor reaches another tenant", async () => {
  const { stint, provider } = await startCache({ ...KEPT, shared: true });
  await stint.call(`/?q=1&lang=${KEY}`, by());
  assert.equal((await stint.call('/?q=1', by('ann'))).text, 'answer 2');

  provider.respond = (response, { url }) => response.end(url);
  await stint.call(`/?token=${KEY}`, by());
  const answer = await stint.call(`/?token=${by('ann').key}`, by('ann'));
  assert.ok(!answer.text.includes(KEY), answer.text);
});

test('a hit is the same over HTTP/2, also where it passes the flow-control window', async () => {
  const { stint, provider } = await startCache(KEPT);
  const large = 'x'.repeat(500_000);
  provider.respond = (response) => response.writeHead(200, { ETag: '"1"' }).end(large);
  await stint.call('/', by());
  const { call } = await connectHttp2(stint.url);
  const ask = (more = {}) => call({ ':path': '/', 'x-api-key': KEY, ...more });
  for (const hit of await Promise.all([ask(), ask()])) assertHas(hit, { text: large, reset: 0 });
  assertHas(await ask({ ':method': 'HEAD' }), { status: 200, text: '', reset: 0 });
  assertHas(await ask({ 'if-none-match': '"1"' }), { status: 304, text: '', reset: 0 });
  assert.equal(provider.calls.length, 1);
});

test("a project's admin purges only its own tenants' answers", async () => {
  const config = {
    projects: { red: {} },
    tenants: { acme: { ...keyed('acme'), project: 'red' }, ann: keyed('ann') },
    tokens: { red: { role: 'project_admin', project: 'red', secret: 'the-red-token' } },
  };
  const { stint } = await startCache(KEPT, { config });
  for (const name of ['acme', 'ann']) await stint.call('/', by(name));
  const purge = (query) =>
    stint.control(`/v1/cache?${query}`, { method: 'DELETE', key: 'the-red-token' });
  assert.equal((await purge('route=geocode')).status, 403);
  assert.equal((await purge('tenant=ann')).status, 404);
  assert.deepEqual((await purge('tenant=acme')).json, { purged: 1 });
  assert.equal((await stint.call('/', by('ann'))).text, 'answer 2');
});
