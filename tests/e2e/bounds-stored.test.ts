import { bound, edge, letters, named, setting, times } from './support/bounds.ts';
import { assert, by, gateway, keyed, shared, startStint, startUpstream } from './support/index.ts';
import {
  daily,
  DAY_MS,
  enqueue,
  FRIDAY,
  queueMetric,
  reaches,
  startSpent,
} from './support/queue.ts';

const SET = 5000;
const CHUNKED = { 'transfer-encoding': 'chunked' };

/** The upstream answers /N with N bytes. */
const world = shared(async () => {
  const { url } = await startUpstream((response, call) =>
    response.end(letters(+call.url.slice(1))),
  );
  const sizes = { max_answer: SET, max_body: SET };
  return startStint({
    ...gateway(url),
    routes: [
      {
        name: 'cached',
        match: '/cached/*',
        strip: '/cached',
        upstream: 'app',
        cache: { ttl: '1h', body: true },
      },
      { name: 'api', match: '/*', upstream: 'app' },
    ],
    cache: sizes,
    idempotency: { ...sizes, disk: 20 * SET },
  });
});

const call = async (path: string, options = {}) => (await world()).call(path, by('acme', options));
const withKey = (key: string, options = {}) => ({
  headers: { 'idempotency-key': key },
  ...options,
});

async function repeated(path: string, options = {}) {
  await call(path, options);
  const { status, headers, text } = await call(path, options);
  return `${status} ${headers['cache-status'] ?? headers['idempotent-replayed']} ${text}`;
}

const HIT = /^200 Stint; hit/;

edge('An answer for the cache', { set: SET, at: HIT, past: /^200 Stint; fwd=uri-miss/ }, (size) =>
  repeated(`/cached/${size}`),
);

edge(
  "A request's body for the cache",
  { set: SET, at: HIT, past: /^200 Stint; fwd=bypass|^413 .*5000 bytes/ },
  ...[{}, CHUNKED].map(
    (headers) => (size) => repeated('/cached/1', { body: letters(size), headers }),
  ),
);

edge('An `Idempotency-Key`', { past: /255/ }, (size) => call('/1', withKey(letters(size))));

edge("A request's body with such a key", { set: SET, past: /5000 bytes/ }, (size) =>
  call('/1', withKey(`body-${size}`, { body: letters(size) })),
);

edge(
  'An answer that is kept for a retry',
  { set: SET, at: /^200 true/, past: /^409 .*answer_not_kept/ },
  (size) => repeated(`/${size}`, withKey(`answer-${size}`)),
);

bound('All such answers', async () => {
  const stint = await world();
  const statusOf = async (index) => (await call(`/${SET}`, withKey(`all-${index}`))).status;
  const fill = async (from: number, to: number) => {
    for (let index = from; index < to; index++) await statusOf(index);
    await stint.restart();
  };
  // Each answer counts with its head and its row, so 16 of them fill the room of 20 bodies.
  await fill(0, 16);
  assert.equal(await statusOf(0), 200);
  await fill(16, 21);
  assert.deepEqual([await statusOf(1), await statusOf(20)], [409, 200]);
});

const queueing = shared(async () => (await startSpent(1)).stint);

/** Lays a setting over a queue that is empty, and tells how the last of these bodies is answered. */
async function lastQueued(config: object, bodies: string[], headers = {}) {
  const stint = await queueing();
  await stint.reload({ ...gateway('http://127.0.0.1:1', daily(1)), ...config });
  const answers = [];
  for (const body of bodies) answers.push(await stint.call('/', by('acme', { body, headers })));
  const size = await queueMetric(stint, 'bytes');
  for (const { headers } of answers.filter(({ status }) => status === 202))
    await stint.call(headers.location, by('acme', { method: 'DELETE' }));
  return { status: answers.at(-1).status, text: answers.at(-1).text, size };
}

edge(
  'Queued calls',
  { set: 3, past: /queue_full.*calls/ },
  ...['queue.max_calls', 'queue.max_tenant_calls'].map(
    (name) => (count) =>
      lastQueued(
        setting(name, 3),
        times(count, () => 'a'),
      ),
  ),
);

edge(
  'Size of the queued calls',
  { set: SET, past: /queue_full.*bytes/ },
  ...['queue.max_size', 'queue.max_tenant_size'].map((name) => async (size) => {
    const besides = (await lastQueued({}, [letters(2000)])).size - 2000;
    return lastQueued(setting(name, SET), [letters(size - besides)]);
  }),
);

edge(
  "A queued call's body",
  { set: SET, past: /^429 .*quota_exceeded|^413 .*5000 bytes/ },
  ...[{}, CHUNKED].map(
    (headers) => (size) => lastQueued({ queue: { max_body: SET } }, [letters(size)], headers),
  ),
);

bound('Queued calls that are being tried', async () => {
  const upstream = await startUpstream();
  const release = upstream.hold();
  const tenants = (quota) => named(5, (index) => ({ limits: daily(quota), ...keyed(`n${index}`) }));
  const config = (quota) => ({
    ...gateway(upstream.url),
    tenants: tenants(quota),
    queue: { running: 4 },
  });
  const stint = await startStint(config(0), { time: FRIDAY });
  for (const name of Object.keys(tenants(0))) await enqueue(stint, '/', by(name));
  await stint.reload(config(9));
  await upstream.waitForCalls(4);
  assert.equal(await queueMetric(stint, 'running'), 4);
  assert.equal(upstream.calls.length, 4);
  release();
  await upstream.waitForCalls(5);
});

bound('Sendings of a queued call', async () => {
  const { stint, upstream } = await startSpent(1);
  upstream.respond = (response) => response.writeHead(500).end();
  const url = await enqueue(stint);
  const upstreams = { app: { url: upstream.url, on_error: 'queue' } };
  await stint.reload({ ...gateway(''), upstreams, queue: { attempts: 2 } });
  await reaches(stint, url, 'failed');
  assert.equal(upstream.calls.length, 2);
});

bound("A queued call's answer", async () => {
  const { stint, upstream } = await startSpent(2, { queue: { max_answer: SET } });
  upstream.respond = (response, { url }) => response.end(letters(+url.slice(1)));
  const urls = [await enqueue(stint, `/${SET}`), await enqueue(stint, `/${SET + 1}`)];
  stint.clock.advance(DAY_MS);
  for (const [index, url] of urls.entries()) {
    const { body, truncated } = (await reaches(stint, url, 'done')).response;
    assert.deepEqual([body.length, truncated], [SET, index ? true : undefined]);
  }
});
