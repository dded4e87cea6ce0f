// The queue's bounds, its results, and who sees them.
import { createHmac } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  by,
  eventually,
  gateway,
  KEY,
  keyed,
  needsSmallDisk,
  smallDisk,
  startStint,
  startUpstream,
  test,
} from './support/index.ts';
import {
  daily,
  DAY_MS,
  enqueue,
  FRIDAY,
  queueMetric,
  reaches,
  startSpent,
} from './support/queue.ts';

const cancel = (name = 'acme') => by(name, { method: 'DELETE' });
const storeOf = (stint) =>
  readdirSync(stint.dataDirectory)
    .filter((name) => name.startsWith('stint.db'))
    .map((name) => readFileSync(join(stint.dataDirectory, name), 'latin1'))
    .join('');
const twoTenants = (quota: number) => ({
  acme: { limits: daily(quota), ...keyed('acme') },
  bob: { limits: daily(0), ...keyed('bob') },
});

test("a console session's cookie is not kept with a queued call", async () => {
  const { stint, upstream } = await startSpent(1);
  const cookie = 'a=b; stint_0123456789abcdef=half-of-a-session';
  const { url } = (await stint.call('/', by('acme', { headers: { cookie } }))).json;
  assert.ok(!storeOf(stint).includes('half-of-a-session'));
  stint.clock.advance(DAY_MS);
  await reaches(stint, url, 'done');
  assert.equal(upstream.calls[0].headers.cookie, 'a=b');
});

test('queued calls run in order when quota returns, and are charged once', async () => {
  const { stint, upstream } = await startSpent(3);
  upstream.respond = (response, { body }) =>
    response.writeHead(201, { 'X-Thing': 'made', 'Set-Cookie': 'a=b' }).end(`got ${body}`);
  const first = await stint.call('/things?n=0', by('acme', { body: 'zero' }));
  assertHas(first.headers, { 'stint-fallback': 'queue', location: first.json.url });
  assert.ok(Math.abs(Number(first.headers['retry-after']) - 14 * 3600) < 60);
  const urls = [first.json.url];
  for (const n of [1, 2, 3]) urls.push(await enqueue(stint, `/things?n=${n}`));
  assertHas((await stint.call(urls[0], by())).json, { state: 'waiting', route: 'api' });
  assert.equal(upstream.calls.length, 0);

  stint.clock.advance(DAY_MS);
  await reaches(stint, urls[2], 'done');
  const { response } = await reaches(stint, urls[0], 'done');
  assertHas(response, { status: 201, body: 'got zero' });
  assertHas(response.headers, { 'x-thing': 'made', 'set-cookie': undefined });
  assertHas(upstream.calls[0].headers, { 'stint-tenant': 'acme', 'x-forwarded-for': '127.0.0.1' });
  await reaches(stint, urls[3], 'waiting');
  assertHas(await stint.limit('acme', 'daily'), { used: 3, held: 0 });

  stint.clock.advance(DAY_MS);
  await reaches(stint, urls[3], 'done');
  assert.deepEqual(
    upstream.calls.map(({ url }) => url),
    [0, 1, 2, 3].map((n) => `/things?n=${n}`),
  );
  assertHas((await stint.usage()).total, { requests: 7, refused: 0 });
});

test('a full queue is a 429 that says so, and leaves the disk alone', async () => {
  const queue = { max_calls: 30, max_tenant_calls: 20, max_tenant_size: '64KiB' };
  const { stint } = await startSpent(1, { queue, tenants: twoTenants(1) });
  assert.deepEqual(await stint.load(100, '/', by()), { 202: 20, 429: 80 });
  const full = await stint.call('/', by());
  assertHas(full.json, { code: 'queue_full', limit: 'daily' });
  assert.match(full.json.detail, /queue is full.*calls of this tenant/);
  assert.ok(Number(full.headers['retry-after']) > 0);
  const large = await stint.call('/', by('bob', { body: Buffer.alloc(70_000) }));
  assert.match(large.json.detail, /bytes of this tenant/);
  assert.deepEqual(await stint.load(20, '/', by('bob')), { 202: 10, 429: 10 });

  const log = join(stint.dataDirectory, 'stint.db-wal');
  const before = statSync(log).size;
  assert.deepEqual(await stint.load(500, '/', by('bob')), { 429: 500 });
  assert.ok(statSync(log).size - before < 500 * 1024, 'a page or more for each refusal');
  assert.equal(await queueMetric(stint, 'calls'), 30);
  assert.equal(await queueMetric(stint, 'full_total'), 592);
});

test('what cannot be queued goes on down the list', async () => {
  const upstream = await startUpstream();
  const on_exceed = ['queue', { reply: { status: 203, body: 'later' } }];
  const stint = await startStint({
    ...gateway(upstream.url),
    limits: { none: { quota: 0, per: 'day', on_exceed } },
    queue: { max_body: '1KiB', max_calls: 1 },
    upstreams: { app: { url: upstream.url }, checks: { url: upstream.url, forward_key: true } },
    routes: [
      { name: 'open', match: '/open', upstream: 'app', auth: 'none' },
      { name: 'checks', match: '/checks', upstream: 'checks' },
      { name: 'api', match: '/*', upstream: 'app' },
    ],
  });
  const ownCredential = { 'x-api-key': KEY, authorization: 'Basic dXNlcjpwYXNz' };
  for (const [path, options] of [
    ['/open', by()],
    ['/checks', by()],
    ['/', { headers: ownCredential }],
    ['/', by('acme', { body: `my key is ${KEY}` })],
    ['/', by('acme', { body: Buffer.alloc(2000) })],
  ] as const)
    assert.equal((await stint.call(path, options)).status, 203, JSON.stringify([path, options]));
  assert.deepEqual(await stint.statuses(2, '/', by()), [202, 203]);
});

test('no key and no provider credential is stored with a call', async () => {
  const secret = 'provider-secret-0123456789';
  const upstream = await startUpstream((response, { url }) => response.end(url));
  const config = (quota: number) => ({
    ...gateway(upstream.url, daily(quota)),
    upstreams: { app: { url: upstream.url, query: { key: secret } } },
  });
  const stint = await startStint(config(0));
  const url = await enqueue(stint, `/geocode?q=findable&key=${secret}`);
  await stint.reload(config(1));
  const { response } = await reaches(stint, url, 'done');
  assert.equal(upstream.calls[0].url, `/geocode?q=findable&key=${secret}`);
  assert.match(response.body, /key=\*+$/);
  const stored = storeOf(stint);
  assert.deepEqual(
    ['findable', KEY, secret].map((text) => stored.includes(text)),
    [true, false, false],
  );
});

test('a call is seen and cancelled by its tenant alone', async () => {
  const tenants = twoTenants(1);
  Object.assign(tenants.acme.keys, keyed('narrow', { routes: ['api'] }).keys);
  const { stint, upstream } = await startSpent(1, { tenants });
  const [doomed, kept] = [await enqueue(stint, '/a'), await enqueue(stint, '/b', by('narrow'))];
  for (const options of [by('bob'), cancel('bob'), by('narrow'), cancel('narrow')])
    assert.equal((await stint.call(doomed, options)).status, 404);
  assert.equal((await stint.call(doomed)).status, 401);
  assert.equal((await stint.call('/_stint/queue/nonsense', by())).status, 404);
  assert.equal((await stint.call('/_stint/usage', by('narrow'))).status, 403);
  const listed = async (name: string, query = '') =>
    (await stint.call(`/_stint/queue${query}`, by(name))).json.calls.map(({ url }) => url);
  assert.deepEqual(await listed('acme'), [doomed, kept]);
  assert.deepEqual(await listed('narrow'), [kept]);
  assert.deepEqual(await listed('bob'), []);

  assert.equal((await stint.call(doomed, cancel())).json.state, 'cancelled');
  assert.deepEqual(await stint.statuses(1, doomed, cancel()), [200]);
  assert.deepEqual(await listed('acme', '?state=waiting'), [kept]);
  const release = upstream.hold();
  stint.clock.advance(DAY_MS);
  await reaches(stint, kept, 'running', by('narrow'));
  assert.equal((await stint.call(kept, cancel())).status, 409);
  release();
  await reaches(stint, kept, 'done');
  assert.deepEqual(
    upstream.calls.map(({ url }) => url),
    ['/b'],
  );
});

test('a long list comes in pages', async () => {
  const { stint } = await startSpent(1);
  assert.deepEqual(await stint.load(130, '/', by()), { 202: 130 });
  const first = (await stint.call('/_stint/queue', by())).json;
  const second = (await stint.call(`/_stint/queue?after=${first.next}`, by())).json;
  assert.deepEqual([first.calls.length, second.calls.length, second.next], [100, 30, null]);
  assert.equal(new Set([...first.calls, ...second.calls].map(({ id }) => id)).size, 130);
});

test('calls and results are bounded in age', async () => {
  const { stint, upstream } = await startSpent(1, { queue: { max_age: '1h', keep: '2h' } });
  const url = await enqueue(stint);
  stint.clock.advance(DAY_MS);
  await reaches(stint, url, 'expired');
  stint.clock.advance(3 * 3600_000);
  await eventually(async () => assert.equal((await stint.call(url, by())).status, 404));
  assert.equal(upstream.calls.length, 0);
  await eventually(async () => assert.equal(await queueMetric(stint, 'result_bytes'), 0));
});

// Bound: Results of queued calls
test('results are bounded in size, and keep bytes that are not text', async () => {
  const { stint, upstream } = await startSpent(3, { queue: { max_answer: 3000, results: 7000 } });
  upstream.respond = (response, { url, body }) =>
    url === '/endless' ? response.write('x'.repeat(5000)) : response.end(body);
  const bytes = Buffer.from([0, 255, 128]);
  const chunked = { 'transfer-encoding': 'chunked' };
  const oldest = await enqueue(stint, '/', by('acme', { body: 'y'.repeat(2900) }));
  const endless = await enqueue(stint, '/endless');
  const binary = await enqueue(stint, '/', by('acme', { body: bytes, headers: chunked }));
  stint.clock.advance(DAY_MS);
  assertHas((await reaches(stint, binary, 'done')).response, { body_base64: 'AP+A' });
  assertHas((await reaches(stint, endless, 'done')).response, {
    body: 'x'.repeat(3000),
    truncated: true,
  });
  assert.equal((await stint.call(oldest, by())).status, 404);
});

test("a result goes, signed, to its tenant's webhook", async () => {
  const [ours, theirs] = [await startUpstream(), await startUpstream()];
  const secret = 'a-secret-for-the-hook';
  const webhook = [
    { url: theirs.url, secret, tenants: ['bob'] },
    { url: ours.url, secret },
  ];
  const { stint } = await startSpent(1, { queue: { webhook } });
  const url = await enqueue(stint);
  stint.clock.advance(DAY_MS);
  await ours.waitForCalls(1);
  const [{ headers, body }] = ours.calls;
  const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
  const signature = createHmac('sha256', secret).update(signed).digest('base64');
  assert.equal(headers['webhook-signature'], `v1,${signature}`);
  assertHas(JSON.parse(`${body}`), {
    type: 'queue.ended',
    data: await reaches(stint, url, 'done'),
  });
  assert.equal(theirs.calls.length, 0);
});

test('a retry with the same Idempotency-Key is queued once, and then replayed', async () => {
  const upstream = await startUpstream((response) => response.end('made'));
  const stint = await startStint(gateway(upstream.url, daily(0)), { time: FRIDAY });
  const order = (body = 'one') => by('acme', { body, headers: { 'idempotency-key': 'order-1' } });
  const counts = await stint.load(50, '/', order());
  assert.equal(counts[202] + (counts[409] ?? 0), 50);
  const url = await enqueue(stint, '/', order());
  await stint.kill();
  await stint.start();
  assert.equal(await enqueue(stint, '/', order()), url);
  assert.equal((await stint.call('/', order('two'))).status, 422);
  assert.equal(await queueMetric(stint, 'calls'), 1);

  await stint.reload(gateway(upstream.url, daily(5)));
  await reaches(stint, url, 'done');
  assertHas(await stint.call('/', order()), { status: 200, text: 'made' });
  assert.equal(upstream.calls.length, 1);
});

test(
  'with a full disk no call gets 202, and a result waits until it can be written',
  async () => {
    const [disk, upstream] = [await smallDisk(40), await startUpstream()];
    const config = (quota: number) => ({
      ...gateway(upstream.url, daily(quota)),
      data_dir: `${disk.path}/data`,
    });
    const stint = await startStint(config(0), { wrapper: disk.wrapper });
    const url = await enqueue(stint);
    upstream.respond = (response) => response.end('x'.repeat(1 << 20));
    const release = upstream.hold();
    await stint.reload(config(1));
    await upstream.waitForCalls(1);
    disk.fill();
    release();
    await stint.waitForLog('queue_failed');
    assert.equal((await stint.call('/', by('acme', { body: Buffer.alloc(1 << 20) }))).status, 503);
    disk.free();
    assert.equal((await reaches(stint, url, 'done')).response.body.length, 1 << 20);
    assert.equal(await queueMetric(stint, 'calls'), 0);
  },
  needsSmallDisk(),
);
