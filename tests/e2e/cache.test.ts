import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';

import { NOON, PROVIDER_KEY, startCache } from './support/cache.ts';
import {
  assert,
  assertHas,
  by,
  KEY,
  keyed,
  load,
  needsSmallDisk,
  SANITIZED,
  smallDisk,
  startUpstream,
  test,
} from './support/index.ts';

const HOUR_MS = 3_600_000;
const MONTH = { ttl: '30d' };
const text = async (stint, path = '/', options = by()) => (await stint.call(path, options)).text;
const budget = (on_exceed?) => ({
  limits: { daily: { quota: 0.005, unit: 'usd', per: 'lifetime', on_exceed } },
});

test('a hit is billed to its caller, costs no provider money, and shows what it saved', async () => {
  const monthly = { quota: 3, per: 'month' };
  const dollars = { quota: 0.005, unit: 'usd', per: 'month' };
  const { stint, provider } = await startCache(MONTH, {
    ...NOON,
    upstream: { limits: { ...budget().limits, pace: { rate: '1/day' } } },
    config: { tenants: { acme: { ...keyed('acme'), limits: { monthly, dollars } } } },
  });
  provider.headers = { 'cache-control': 'no-store', 'content-type': 'text/plain' };
  const miss = await stint.call('/?q=1', by());
  assert.equal(miss.headers['cache-status'], 'Stint; fwd=uri-miss; stored');
  stint.clock.advance(HOUR_MS);
  const hit = await stint.call('/?q=1', by('acme', { headers: { 'cache-control': 'no-cache' } }));
  assert.equal(hit.text, 'answer 1');
  assert.match(hit.headers['cache-status'], /^Stint; hit; ttl=2588\d{3}$/);
  assert.ok(+hit.headers.age >= 3599 && +hit.headers.age < 3660, hit.headers.age);
  assertHas(hit.headers, { 'content-type': 'text/plain', 'x-quota-remaining': '1' });
  assert.deepEqual(await stint.statuses(2, '/?q=1', by()), [200, 429]);
  const { total } = await stint.usage();
  assertHas(total, { requests: 3, cache_hits: 2, bytes_out: 24 });
  assert.deepEqual([+total.usd, +total.saved_usd], [0.005, 0.01]);
});

test("one tenant or user never receives another's cached answer, unless the route is shared", async () => {
  const bob = by('acme', { headers: { 'stint-user': 'bob' } });
  for (const [shared, expected] of [
    [false, '123123'],
    [true, '111111'],
  ]) {
    const { stint, provider } = await startCache({ ...MONTH, body: true, shared });
    provider.headers = { 'set-cookie': 'session=1' };
    const answers: any[] = [];
    for (const caller of [by(), by('ann'), bob, by(), by('ann'), bob])
      answers.push(await stint.call('/embed', { ...caller, json: { input: 'same' } }));
    assert.equal(answers.map((answer) => answer.text.at(-1)).join(''), expected);
    const withCookie = answers.filter((answer) => answer.headers['set-cookie']);
    assert.equal(withCookie.length, provider.calls.length);
    assert.equal((await stint.call('/embed', { json: { input: 'same' } })).status, 401);
  }
});

test('keys ignore and normalise the chosen parameters, and no others', async () => {
  const { stint, provider } = await startCache({
    ...MONTH,
    ignore: ['trace'],
    ignore_order: true,
    ignore_case: 'q',
    ignore_spaces: 'q',
  });
  const same = [
    'q=Caf%C3%A9+Row&lang=en',
    'lang=en&q=%20CAF%C3%89%20%20row+',
    'trace=7&q=caf%c3%a9+row&lang=en&key=mine',
  ];
  for (const query of same) assert.equal(await text(stint, `/?${query}`), 'answer 1');
  assert.equal(provider.calls[0].url, `/?${same[0]}&key=${PROVIDER_KEY}`);
  const distinct = [
    'q=caf%C3%A9+row&lang=EN',
    'q=caf%C3%A9row&lang=en',
    'q=caf%C3%A9+row%26lang=en',
    'q=caf%C3%A9+row&lang=en&trace=1;q=other',
    'at=1&at=2',
    'at=2&at=1',
    'q=%ff%',
    'q=%00',
    'q=',
  ];
  for (const query of distinct) await stint.call(`/?${query}`, by());
  assert.equal(provider.calls.length, 1 + distinct.length);
});

test('a POST is cached by its body only where the route says so', async () => {
  const { stint, provider, config } = await startCache({ ...MONTH, body: true });
  const large = 'x'.repeat(300_000);
  for (const body of ['a', 'b', '', `${large}1`, `${large}2`])
    await stint.statuses(2, '/', by('acme', { body }));
  assert.equal(provider.calls.length, 5);
  assert.equal(await text(stint), 'answer 6');
  await stint.reload({ ...config, routes: [{ ...config.routes[0], cache: MONTH }] });
  const post = await stint.call('/', by('acme', { body: 'a' }));
  assert.deepEqual([post.text, post.headers['cache-status']], ['answer 7', 'Stint; fwd=method']);
});

test('errors and answers that were cut or too large are not stored', async () => {
  const { stint, provider } = await startCache(MONTH, { config: { cache: { max_answer: 100 } } });
  const usual = provider.respond;
  for (provider.status of [500, 429, 403, 404]) await stint.call('/', by());
  provider.respond = (response, { socket }) => response.write('a third', () => socket.end());
  await assert.rejects(stint.call('/', by()));
  provider.respond = (response) => response.write('x'.repeat(100), () => response.end('x'));
  assert.equal((await text(stint)).length, 101);
  Object.assign(provider, { respond: usual, status: 200 });
  assert.equal(await text(stint), 'answer 7');
});

test('a restart does not buy the answers again, and no credential or key is on disk', async () => {
  const { stint, provider } = await startCache(MONTH, {
    upstream: { forward_key: true },
    config: { cache: { memory: '4KiB' } },
  });
  provider.headers = { vary: 'authorization', link: `</next?key=${PROVIDER_KEY}>` };
  const send = (index, agent) => stint.call(`/?q=${index}`, by('acme', { agent }));
  await load({ calls: 100, send });
  await load({ calls: 100, send });
  await stint.restart();
  await load({ calls: 100, send });
  assert.equal(provider.calls.length, 100);
  provider.respond = (response, { headers }) => response.end(headers.authorization);
  await stint.call('/echo', by());
  provider.respond = (response, { url }) => response.end(url);
  await stint.call('/url', by());
  await stint.stop();
  for (const name of readdirSync(stint.dataDirectory).filter((file) =>
    file.startsWith('answers'),
  )) {
    const bytes = readFileSync(join(stint.dataDirectory, name));
    assert.ok(!bytes.includes(PROVIDER_KEY) && !bytes.includes(KEY), name);
  }
});

test('a damaged entry is a miss, and a damaged file is replaced', async () => {
  const { stint } = await startCache(MONTH);
  const file = join(stint.dataDirectory, 'answers.db');
  await stint.call('/a', by());
  await stint.call('/b', by());
  await stint.stop();
  writeFileSync(file, readFileSync(file, 'latin1').replaceAll('answer 1', 'answer 9'), 'latin1');
  await stint.start();
  assert.deepEqual([await text(stint, '/a'), await text(stint, '/b')], ['answer 3', 'answer 2']);
  await stint.waitForLog('answer_damaged');
  for (const [intact, expected] of [
    [0, 'answer 4'],
    [8192, 'answer 5'],
  ] as const) {
    await stint.stop();
    writeFileSync(file, readFileSync(file).fill('garbage', intact));
    await stint.start();
    assert.equal(await text(stint, '/a'), expected);
    await stint.waitForLog('answers_damaged');
    await stint.restart();
    assert.equal(await text(stint, '/a'), expected);
  }
});

// Bound: The cache in memory
// Bound: The cache on disk
test('memory and disk keep to their bounds, and the newest answers stay', async () => {
  const cache = { memory: '1MiB', disk: '4MiB' };
  const { stint, provider } = await startCache(MONTH, { config: { cache } });
  provider.respond = (response) => response.end(Buffer.alloc(100_000));
  const before = stint.residentBytes('RssAnon');
  const send = (index, agent) => stint.call(`/${index}`, by('acme', { agent }));
  await load({ calls: 600, connections: 1, send });
  await stint.admin('/v1/cache?path=/none', { method: 'DELETE' });
  const grown = stint.residentBytes('RssAnon') - before;
  assert.ok(SANITIZED || grown < 45e6, `${grown} bytes`);
  await stint.restart();
  assert.ok(statSync(join(stint.dataDirectory, 'answers.db')).size < 5 * 2 ** 20);
  assert.match((await stint.call('/599', by())).headers['cache-status'], /hit/);
  assert.match((await stint.call('/0', by())).headers['cache-status'], /miss/);
});

test(
  'on a full disk the cache works from memory, and writes again once there is room',
  async () => {
    const disk = await smallDisk(80);
    const config = { data_dir: `${disk.path}/data` };
    const { stint } = await startCache(MONTH, { config, wrapper: disk.wrapper });
    disk.fill();
    await stint.call('/a', by());
    await stint.waitForLog('answers_failed');
    assert.equal(await text(stint, '/a'), 'answer 1');
    disk.free();
    await stint.call('/b', by());
    await stint.restart();
    assert.equal(await text(stint, '/b'), 'answer 2');
  },
  needsSmallDisk(),
);

test('slow readers of a large hit share one copy of it', async () => {
  const { stint, provider } = await startCache(MONTH);
  const large = Buffer.alloc(8_000_000, 'abcdefg');
  provider.respond = (response) => response.end(large);
  await stint.call('/', by());
  const before = stint.residentBytes('RssAnon');
  const readers = await Promise.all(Array.from({ length: 20 }, () => stint.open('/', by())));
  assert.ok(SANITIZED || stint.residentBytes('RssAnon') - before < 40e6);
  assert.ok((await buffer(readers[0])).equals(large));
  assert.equal(provider.calls.length, 1);
});

test('a purge takes what matches its tenant, route and path, from memory and from disk', async () => {
  const { stint, provider } = await startCache(MONTH);
  provider.headers = { vary: 'accept' };
  const purge = (query) => stint.control(`/v1/cache${query}`, { method: 'DELETE' });
  const refill = async () => {
    const before = provider.calls.length;
    for (const path of ['/a/1?q=1', '/a/1?q=2', '/a/2', '/b'])
      for (const name of ['acme', 'ann']) await stint.call(path, by(name));
    return provider.calls.length - before;
  };
  await refill();
  const counts = {
    '?path=/a/1': 4,
    '?path=/a/*&tenant=ann': 3,
    '?path=/a': 0,
    '?route=geocode': 8,
    '': 8,
  };
  for (const [query, purged] of Object.entries(counts)) {
    assert.deepEqual((await purge(query)).json, { purged });
    assert.equal(await refill(), purged);
  }
  await purge('?tenant=acme');
  await stint.kill();
  await stint.start();
  assert.equal(await refill(), 4);
  for (const [query, status] of Object.entries({
    'tenant=': 400,
    'route=typo': 404,
    'path=a': 400,
    'url=/': 400,
  }))
    assert.equal((await purge(`?${query}`)).status, status);
  assert.equal((await stint.control('/v1/cache', { method: 'DELETE', key: KEY })).status, 401);
  assert.equal(await refill(), 0);
});

test('with the budget spent, a caller gets its own stale answer for as long as that is kept', async () => {
  const options = { ...NOON, upstream: budget('stale') };
  const { stint, provider } = await startCache({ ttl: '1h', stale: '2h' }, options);
  await stint.call('/', by());
  await stint.restart();
  stint.clock.advance(2 * HOUR_MS);
  const stale = await stint.call('/', by());
  assert.deepEqual([stale.text, stale.headers['stint-fallback']], ['answer 1', 'stale']);
  assert.match(stale.headers['cache-status'], /hit; ttl=-36\d\d$/);
  assert.equal((await stint.call('/', by('ann'))).status, 429);
  assert.equal((await stint.call('/other', by())).status, 429);
  stint.clock.advance(2 * HOUR_MS);
  assert.equal((await stint.call('/', by())).json.code, 'quota_exceeded');
  assert.equal(provider.calls.length, 1);
  assertHas((await stint.usage()).total, { requests: 2, cache_hits: 1 });
});

test("a failover's answer is cached apart, and is not given once the first upstream is back", async () => {
  const { stint, config } = await startCache(MONTH);
  const second = await startUpstream((response) => response.end('from the second'));
  const maps2 = { url: second.url };
  const maps = { ...config.upstreams.maps, ...budget(['stale', { failover: 'maps2' }]) };
  await stint.reload({ ...config, upstreams: { maps, maps2 } });
  await stint.call('/spend', by());
  await stint.call('/', by());
  const hit = await stint.call('/', by());
  assertHas(hit.headers, { 'stint-fallback': 'failover', 'stint-upstream': 'maps2' });
  assert.deepEqual([hit.text, second.calls.length], ['from the second', 1]);
  await stint.reload(config);
  assert.equal(await text(stint), 'answer 2');
});

test('a mistake in the cache settings is named', async () => {
  const { stint, config } = await startCache(true);
  for (const [cache, message] of [
    ['1h', /ttl: 1h/],
    [{ tll: '1h' }, /ttl/],
    [{ ttl: 60 }, /cache\.ttl/],
  ] as const) {
    const outcome = await stint.tryReload({ ...config, routes: [{ ...config.routes[0], cache }] });
    assert.match(outcome.message, message);
  }
  stint.configure(config);
});
