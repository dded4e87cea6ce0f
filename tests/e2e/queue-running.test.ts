// When a queued call runs, as whom, and what a failure or a stop does to it.
import { freePort } from '../../scripts/ports.ts';
import {
  assert,
  assertHas,
  by,
  eventually,
  gateway,
  keyed,
  sleep,
  startGateway,
  startStint,
  startUpstream,
  test,
  waitFor,
} from './support/index.ts';
import { CHAT, chatCall, llmGateway, startProvider } from './support/provider.ts';
import {
  daily,
  DAY_MS,
  enqueue,
  FRIDAY,
  queueMetric,
  reaches,
  startSpent,
} from './support/queue.ts';

test('a waiting call is not polled, yet notices an adjustment and a raised limit', async () => {
  const { stint, upstream } = await startSpent(1);
  const [first, second] = [await enqueue(stint), await enqueue(stint)];
  await waitFor(async () => (await queueMetric(stint, 'tries_total')) === 1);
  await sleep(600);
  assert.equal(await queueMetric(stint, 'tries_total'), 1);
  const json = { tenant: 'acme', unit: 'credits', amount: -1, reason: 'goodwill' };
  await stint.admin('/v1/adjustments', { json });
  await reaches(stint, first, 'done');
  await reaches(stint, second, 'waiting');
  await stint.reload(gateway(upstream.url, daily(2)));
  await reaches(stint, second, 'done');
});

test('queued calls keep to a rate, and a flood of fresh calls does not starve them', async () => {
  const pace = { rate: '20/s', burst: 1, on_exceed: 'queue' };
  const { stint, upstream } = await startGateway({ pace }, { queue: { max_calls: 5 } });
  const began = performance.now();
  await waitFor(async () => {
    await stint.load(100, '/', by());
    return (await queueMetric(stint, 'ended_total{state="done"}')) >= 10;
  });
  assert.ok(upstream.calls.length <= 1 + (performance.now() - began) / 50);
});

test('part of a new quota is kept for the calls that wait for it', async () => {
  const { stint, upstream } = await startSpent(10, { queue: { max_calls: 4 }, hold_wait: '10ms' });
  const urls: string[] = [];
  while (urls.length < 4) urls.push(await enqueue(stint, '/queued'));
  const usual = upstream.respond;
  const release = upstream.hold();
  const held = upstream.respond;
  upstream.respond = (response, call) => (call.url === '/queued' ? held : usual)(response, call);
  stint.clock.advance(DAY_MS);
  assert.ok((await stint.load(50, '/fresh', by()))[200] >= 5);
  release();
  await reaches(stint, urls[3], 'done');
});

test("one tenant's spent quota does not hold up another's calls", async () => {
  const tenants = {
    acme: { limits: daily(1), ...keyed('acme') },
    bob: { limits: daily(0), ...keyed('bob') },
  };
  const { stint } = await startSpent(1, { tenants, queue: { running: 1 } });
  const [stuck, free] = [await enqueue(stint, '/', by('bob')), await enqueue(stint)];
  stint.clock.advance(DAY_MS);
  await reaches(stint, free, 'done');
  await reaches(stint, stuck, 'waiting', by('bob'));
});

test('a key revoked or a tenant suspended meanwhile fails the call', async () => {
  const upstream = await startUpstream();
  const config = (revoked: boolean, suspended: boolean) =>
    gateway(upstream.url, daily(0), {
      suspended,
      keys: { ...keyed('acme').keys, ...keyed('ann', { revoked }).keys },
    });
  const stint = await startStint(config(false, false));
  const [anns, acmes] = [await enqueue(stint, '/', by('ann')), await enqueue(stint)];
  await stint.reload(config(true, false));
  assert.match((await reaches(stint, anns, 'failed')).response.body, /has been revoked/);
  await stint.reload(config(true, true));
  await waitFor(async () => (await queueMetric(stint, 'calls')) === 0);
  await stint.reload(config(true, false));
  assert.equal((await reaches(stint, acmes, 'failed')).response.status, 403);
  assert.equal(upstream.calls.length, 0);
});

test('a call waits out an upstream that is down, without paying rates for it', async () => {
  const gone = await startUpstream(undefined, { port: await freePort() });
  gone.close();
  const stint = await startStint(
    {
      ...gateway(gone.url, { scarce: { rate: '2/day' } }),
      upstreams: { app: { url: gone.url, on_error: 'queue' } },
    },
    { time: FRIDAY },
  );
  const url = await enqueue(stint, '/', by('acme', { body: 'an order' }));
  await waitFor(async () => {
    stint.clock.advance(61_000);
    return (await queueMetric(stint, 'tries_total')) >= 3;
  });
  const back = await startUpstream(undefined, { port: gone.port });
  await waitFor(() => (stint.clock.advance(61_000), back.calls.length));
  await reaches(stint, url, 'done');
  assert.deepEqual(
    back.calls.map(({ body }) => `${body}`),
    ['an order'],
  );
  assertHas((await stint.usage()).total, { requests: 1, refused: 0 });
});

test('a call waits for an open breaker, and one that may have arrived is not queued', async () => {
  const upstream = await startUpstream((response) => {
    upstream.respond = (later) => later.end('back');
    response.writeHead(503, { 'Retry-After': '2' }).end();
  });
  const stint = await startStint({
    ...gateway(upstream.url),
    upstreams: { app: { url: upstream.url, price: 0.01, on_error: 'queue' } },
  });
  assert.equal((await stint.call('/', by('acme', { body: 'first' }))).status, 503);
  const url = await enqueue(stint, '/', by('acme', { body: 'second' }));
  assert.equal((await reaches(stint, url, 'done')).response.body, 'back');
  assert.equal(upstream.calls.length, 2);
});

test('a call that keeps failing is sent only so many times', async () => {
  const upstream = await startUpstream((response) => response.writeHead(500).end('broken'));
  const upstreams = { app: { url: upstream.url, on_error: 'queue' } };
  const config = { ...gateway(upstream.url), upstreams, queue: { attempts: 2 } };
  const stint = await startStint(config, { time: FRIDAY });
  const url = await enqueue(stint);
  await waitFor(() => (stint.clock.advance(61_000), upstream.calls.length === 3));
  assertHas((await reaches(stint, url, 'failed')).response, { status: 500, body: 'broken' });
  assert.equal(upstream.calls.length, 3);
});

test('a queued LLM call finds the route for its model, and is charged its tokens', async () => {
  const provider = await startProvider();
  const config = (quota: number) => {
    const usual = llmGateway(provider.url, {
      ai: { quota, unit: 'tokens', per: 'day', on_exceed: 'queue' },
    });
    const route = { match: '/openai/*', strip: '/openai', upstream: 'openai' };
    usual.routes.unshift({ name: 'other', models: ['other-*'], ...route } as any);
    return usual;
  };
  const stint = await startStint(config(0));
  const url = await enqueue(stint, CHAT, chatCall());
  await stint.reload(config(1_000_000));
  const { usage } = JSON.parse((await reaches(stint, url, 'done')).response.body);
  const { rows } = await stint.usage({ group_by: 'route' });
  assert.equal(rows.length, 1);
  assertHas(rows[0], { route: 'openai', requests: 1, output_tokens: usage.completion_tokens });
});

async function startWithOneInFlight(config = {}) {
  const { stint, upstream } = await startSpent(2, config);
  const urls = [await enqueue(stint, '/a'), await enqueue(stint, '/b')];
  const release = upstream.hold();
  stint.clock.advance(DAY_MS);
  await upstream.waitForCalls(1);
  const assertEnds = async (state: string) => {
    await stint.start();
    await reaches(stint, urls[1], 'done');
    await reaches(stint, urls[0], state);
    assert.deepEqual(
      upstream.calls.map(({ url }) => url),
      ['/a', '/b'],
    );
  };
  return { stint, upstream, release, assertEnds };
}

test('after kill -9 a call in flight is unknown and not sent again, and the rest run', async () => {
  const { stint, release, assertEnds } = await startWithOneInFlight();
  await stint.kill();
  release();
  await assertEnds('unknown');
  assertHas((await stint.usage()).total, { requests: 3, unknown: 1 });
});

test('every call that got its 202 survives kill -9', async () => {
  const { stint } = await startSpent(1);
  assert.deepEqual(await stint.load(300, '/', by()), { 202: 300 });
  await stint.kill();
  await stint.start();
  await eventually(async () => assert.equal(await queueMetric(stint, 'calls'), 300));
});

test('SIGTERM lets a running call finish, and starts no other', async () => {
  const { stint, upstream, release, assertEnds } = await startWithOneInFlight();
  const stopped = stint.stop();
  await stint.waitForLog('draining');
  release();
  await stopped;
  assert.equal(upstream.calls.length, 1);
  await assertEnds('done');
});

test('a running call that outlasts the drain is unknown', async () => {
  const { stint, release, assertEnds } = await startWithOneInFlight({
    timeouts: { drain: '50ms' },
  });
  await stint.stop();
  release();
  await assertEnds('unknown');
});
