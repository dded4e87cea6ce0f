// HTTP's rules for a shared cache, which hold where a route gives no ttl.
import { gzipSync } from 'node:zlib';

import { NOON, startCache } from './support/cache.ts';
import { assert, assertHas, by, KEY, test } from './support/index.ts';

const MINUTE = { 'cache-control': 'max-age=60' };
const OWN_UPSTREAM = { upstream: { query: undefined } };
const asking = (headers, options = {}) => by('acme', { headers, ...options });
const isHit = ({ headers }) => /Stint; hit/.test(headers['cache-status']);

test("the upstream's headers decide what is stored, and for how long", async () => {
  const { stint, provider } = await startCache(true, NOON);
  const date = 'Mon, 01 Mar 2027 10:00:00 GMT';
  const control = (value) => ({ 'cache-control': value });
  const cases: [object, number, number?][] = [
    [MINUTE, 60],
    [control('Public, MAX-AGE="600"'), 600],
    [control('max-age=600, s-maxage=60'), 60],
    [control('note="a, no-store", max-age=60'), 60],
    [{ ...control('max-age=600'), age: '540' }, 60],
    [{ date, expires: 'Mon, 01 Mar 2027 10:10:00 GMT' }, 600],
    [MINUTE, 60, 404],
    [{}, 0],
    [{ expires: '0' }, 0],
    [control('max-age=soon'), 0],
    [control(['max-age=60', 'no-store']), 0],
    [control('max-age=60, private'), 0],
    [control('max-age=60, no-cache'), 0],
    [{ ...MINUTE, vary: '*' }, 0],
    [{ ...MINUTE, 'content-type': 'text/event-stream' }, 0],
    [MINUTE, 0, 500],
  ];
  for (const [index, [headers, , status = 200]] of cases.entries()) {
    Object.assign(provider, { headers, status });
    await stint.call(`/${index}`, by());
    assert.equal(isHit(await stint.call(`/${index}`, by())), cases[index][1] > 0, `case ${index}`);
  }
  stint.clock.advance(120_000);
  for (const [index, [, seconds]] of cases.entries())
    assert.equal(isHit(await stint.call(`/${index}`, by())), seconds > 120, `case ${index}`);
});

test('a caller can ask for a newer answer, or for its own not to be stored', async () => {
  const { stint, provider } = await startCache(true);
  provider.headers = MINUTE;
  const texts: string[] = [];
  for (const asked of ['no-store', '', 'max-age=50', 'no-cache', 'max-age=0', ''])
    texts.push((await stint.call('/', asking({ 'cache-control': asked }))).text.at(-1) as string);
  assert.equal(texts.join(''), '122344');
});

test('Vary is honoured, also on what Stint adds, and compressed answers go only to who asked', async () => {
  const { stint, provider } = await startCache({ shared: true }, OWN_UPSTREAM);
  provider.respond = (response, { url, headers }) => {
    const vary = url?.slice(1) as string;
    if (headers['accept-encoding'] !== 'gzip')
      return response.writeHead(200, { ...MINUTE, vary }).end(`${headers[vary]}`);
    response.writeHead(200, { ...MINUTE, 'content-encoding': 'gzip' }).end(gzipSync('packed'));
  };
  for (let round = 0; round < 2; round++) {
    for (const language of ['en', 'tr', ''])
      assert.equal(
        (await stint.call('/accept-language', asking({ 'accept-language': language }))).text,
        language,
      );
    assert.equal((await stint.call('/accept-language', by())).text, 'undefined');
    for (const name of ['acme', 'ann'])
      assert.equal((await stint.call('/stint-tenant', by(name))).text, name);
    const packed = await stint.call('/accept', asking({ 'accept-encoding': 'gzip' }));
    assert.equal(packed.headers['content-encoding'], 'gzip');
    assert.equal(provider.calls.length, 7);
    await stint.restart();
  }
  assert.equal((await stint.call('/accept', by())).headers['content-encoding'], undefined);
});

test("an answer to somebody's own credentials is stored only if it is public, even under a ttl", async () => {
  for (const cache of [true, { ttl: '1h' }]) {
    const { stint, provider } = await startCache(cache, OWN_UPSTREAM);
    for (const own of [{ authorization: 'Basic Ym9iOnB3' }, { cookie: 'session=bob' }]) {
      const options = { headers: { 'x-api-key': KEY, ...own } };
      const path = `/${Object.keys(own)}`;
      provider.headers = MINUTE;
      await stint.call(path, options);
      provider.headers = { 'cache-control': 'public, max-age=60' };
      assert.equal(isHit(await stint.call(path, by('ann'))), false);
      assert.equal(isHit(await stint.call(path, options)), false);
      assert.equal(isHit(await stint.call(path, options)), true);
    }
  }
});

test('HEAD, conditional and range requests neither poison the cache nor get a wrong answer', async () => {
  const { stint, provider } = await startCache(true);
  const modified = 'Mon, 01 Mar 2027 10:00:00 GMT';
  provider.respond = (response, { headers }) => {
    if (headers['if-none-match']) return response.writeHead(304, MINUTE).end();
    if (headers.range) return response.writeHead(206, MINUTE).end('wh');
    response.writeHead(200, { ...MINUTE, etag: 'W/"v1"', 'last-modified': modified }).end('whole');
  };
  await stint.call('/', by('acme', { method: 'HEAD' }));
  await stint.call('/', asking({ range: 'bytes=0-1' }));
  assert.equal((await stint.call('/', asking({ 'if-none-match': '"v1"' }))).text, 'whole');
  const head = await stint.call('/', by('acme', { method: 'HEAD' }));
  assert.deepEqual([isHit(head), head.text, head.headers['content-length']], [true, '', '5']);
  for (const [headers, status] of [
    [{ 'if-none-match': '"v0", "v1"' }, 304],
    [{ 'if-none-match': '"v0"', 'if-modified-since': modified }, 200],
    [{ 'if-modified-since': modified }, 304],
    [{ 'if-modified-since': 'Sun, 28 Feb 2027 10:00:00 GMT' }, 200],
  ] as const)
    assertHas(await stint.call('/', asking(headers)), {
      status,
      text: status === 200 ? 'whole' : '',
    });
  assert.equal(provider.calls.length, 3);
  assertHas(await stint.call('/', asking({ range: 'bytes=0-1' })), { status: 206, text: 'wh' });
});

test('a successful write drops its URL for every tenant, also by another route and on disk', async () => {
  const routes = [
    { name: 'read', match: 'GET /*', upstream: 'maps', cache: { ttl: '1h' } },
    { name: 'write', match: '/*', upstream: 'maps' },
  ];
  const { stint, provider } = await startCache(undefined, { config: { routes } });
  const read = async (path, name = 'ann') => isHit(await stint.call(path, by(name)));
  const write = () => stint.call('/a', by('acme', { method: 'PUT', body: 'new' }));
  for (const path of ['/a', '/b']) await read(path);
  await read('/a', 'acme');
  await stint.restart();
  provider.status = 403;
  await write();
  assert.equal(await read('/a'), true);
  provider.status = 200;
  await write();
  assert.deepEqual([await read('/a'), await read('/b')], [false, true]);
  await stint.restart();
  assert.deepEqual([await read('/a'), await read('/a', 'acme')], [true, false]);
});

test('an answer that was on its way during a write or a purge is not stored', async () => {
  const { stint, provider } = await startCache({ ttl: '1h' });
  const usual = provider.respond;
  for (const [path, change] of Object.entries({
    '/written': () => stint.call('/written', by('acme', { method: 'DELETE' })),
    '/purged': () => stint.admin('/v1/cache', { method: 'DELETE' }),
  })) {
    const release = provider.hold();
    const slow = stint.call(path, by());
    await provider.waitForCalls(provider.calls.length + 1);
    provider.respond = usual;
    await change();
    release();
    await slow;
    assert.equal(isHit(await stint.call(path, by())), false);
  }
});

test('a stale answer is not given against must-revalidate or s-maxage', async () => {
  const limits = { cap: { quota: 4, per: 'lifetime', on_exceed: 'stale' } };
  const { stint, provider } = await startCache({ stale: '1d' }, { ...NOON, upstream: { limits } });
  const controls = ['max-age=1', 'max-age=0', 'max-age=1, must-revalidate', 's-maxage=1'];
  for (const [index, control] of controls.entries()) {
    provider.headers = { 'cache-control': control };
    await stint.call(`/${index}`, by());
  }
  stint.clock.advance(60_000);
  const answers = await Promise.all(controls.map((_, index) => stint.call(`/${index}`, by())));
  assert.deepEqual(
    answers.map(({ status }) => status),
    [200, 200, 429, 429],
  );
});
