import {
  assert,
  assertHas,
  by,
  eventually,
  gateway,
  KEY,
  keyed,
  startGateway,
  startStint,
  startUpstream,
  test,
  type Stint,
} from './support/index.ts';

const MARCH = { time: '2027-03-10T12:00:00Z' };
const monthly = (quota: number, more = {}) => ({ cap: { quota, per: 'month', ...more } });
const total = async (stint: Stint) => (await stint.usage({ tenant: 'acme' })).total;
const asUser = (user: string) => by('acme', { headers: { 'stint-user': user } });
const waiting = (stint: Stint, count: number) =>
  eventually(async () =>
    assert.match(
      (await stint.control('/metrics')).text,
      new RegExp(`^stint_calls_waiting ${count}$`, 'm'),
    ),
  );

test('warn lets calls pass up to the ceiling, says so, and records the excess', async () => {
  const { stint } = await startGateway({
    ...monthly(2, { on_exceed: 'warn', ceiling: '200%' }),
    pace: { rate: '3/day', on_exceed: 'warn' },
  });
  await stint.statuses(3, '/', by());
  assertHas((await stint.call('/', by())).headers, {
    'x-quota-warning': '200% of cap used; exceeded',
    'x-quota-remaining': '0',
    'x-ratelimit-warning': 'pace exceeded',
  });
  assert.equal((await stint.call('/', by())).status, 429);
  assertHas(await total(stint), { requests: 4, excess: { cap: 2, pace: 1 }, overage: undefined });
});

test('grace comes once a period, and ends with its time even over a crash', async () => {
  const { stint } = await startGateway(monthly(1, { grace: '5min', ceiling: 10 }), {}, MARCH);
  await stint.call('/', by());
  stint.clock.advance(3_600_000);
  assert.match((await stint.call('/', by())).headers['x-quota-warning'], /; grace$/);
  await stint.kill();
  stint.clock.advance(240_000);
  await stint.start();
  assert.equal((await stint.call('/', by())).status, 200);
  stint.clock.advance(61_000);
  assert.equal((await stint.call('/', by())).status, 429);
  stint.clock.set('2027-04-01T00:00:01Z');
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 200]);
});

test('grace stops at 110% however many calls come at once', async () => {
  const { stint } = await startGateway(monthly(100, { grace: '1h' }));
  assert.deepEqual(await stint.load(150, '/', by()), { 200: 110, 429: 40 });
  assert.deepEqual((await total(stint)).excess, { cap: 10 });
});

test('overage is exactly what lies past the quota, and a failed call has none', async () => {
  const routes = [{ name: 'api', match: '/*', upstream: 'app', cost: 3 }];
  const limits = monthly(100, { on_exceed: 'overage', ceiling: 153 });
  const { stint, upstream } = await startGateway(limits, { routes });
  assert.deepEqual(await stint.load(50, '/', by()), { 200: 50 });
  const answer = upstream.respond;
  upstream.respond = (response) => response.writeHead(500).end();
  await stint.call('/', by());
  upstream.respond = answer;
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
  assertHas(await total(stint), { credits: 153, overage: { cap: 53 } });
  assertHas(await stint.limit('acme', 'cap'), { used: 153, remaining: 0, overage: 53 });
});

test('waiting calls go first in, first out, and their line is bounded', async () => {
  const { stint, upstream } = await startGateway({
    one: { concurrent: 1, on_exceed: 'wait', max_waiting: 3 },
  });
  const release = upstream.hold();
  const calls = [stint.call('/0', by())];
  await upstream.waitForCalls(1);
  for (const place of [1, 2, 3]) {
    calls.push(stint.call(`/${place}`, by()));
    await waiting(stint, place);
  }
  assert.equal((await stint.call('/4', by())).json.code, 'too_many_concurrent');
  release();
  await Promise.all(calls);
  assert.deepEqual(
    upstream.calls.map(({ url }) => url),
    ['/0', '/1', '/2', '/3'],
  );
});

test('a rate that waits is a leaky bucket, and refuses at once what would wait too long', async () => {
  const { stint } = await startGateway({ pace: { rate: '20/s', burst: 1, on_exceed: 'wait' } });
  const start = performance.now();
  assert.deepEqual(await stint.load(9, '/', by()), { 200: 9 });
  assert.ok(performance.now() - start >= 395);
  const slow = await startGateway({ pace: { rate: '1/h', on_exceed: 'wait', max_wait: '30min' } });
  assert.deepEqual(await slow.stint.statuses(2, '/', by()), [200, 429]);
});

test('a wait ends at max_wait, and a caller that hangs up while it waits pays nothing', async () => {
  const { stint, upstream } = await startGateway({
    short: { concurrent: 1, on_exceed: 'wait', max_wait: '100ms', each: 'user' },
    long: { concurrent: 1, on_exceed: 'wait' },
  });
  const release = upstream.hold();
  const first = stint.call('/', asUser('ann'));
  await upstream.waitForCalls(1);
  assertHas((await stint.call('/', asUser('ann'))).json, { status: 429, limit: 'short' });
  const hangUp = new AbortController();
  const gone = stint.call('/', { ...asUser('bob'), signal: hangUp.signal }).catch(() => {});
  await waiting(stint, 1);
  hangUp.abort();
  await Promise.all([gone, waiting(stint, 0)]);
  release();
  await first;
  assertHas(await total(stint), { requests: 1, refused: 1 });
});

test('a route with enforce: false is metered but not limited', async () => {
  const routes = [
    { name: 'hook', match: '/hook', upstream: 'app', enforce: false },
    { name: 'api', match: '/*', upstream: 'app' },
  ];
  const { stint } = await startGateway({ ...monthly(2), pace: { rate: '1/day' } }, { routes });
  assert.deepEqual(await stint.statuses(3, '/hook', by()), [200, 200, 200]);
  assertHas((await stint.call('/', by())).json, { limit: 'cap' });
  assertHas(await stint.limit('acme', 'pace'), { used: 0 });
  assertHas(await total(stint), { requests: 3, excess: { cap: 1 } });
});

test('the RateLimit dialect is a setting', async () => {
  const limits = { pace: { rate: '10/min' } };
  const { stint, upstream } = await startGateway();
  const dialects = {
    'draft-6': {
      'ratelimit-limit': '10',
      'ratelimit-remaining': '9',
      'ratelimit-reset': '6',
      'ratelimit-policy': '10;w=60',
      ratelimit: undefined,
    },
    'draft-7': { ratelimit: 'limit=10, remaining=9, reset=6', 'ratelimit-policy': '10;w=60' },
    'draft-8': { ratelimit: '"pace";r=9;t=6', 'ratelimit-policy': '"pace";q=10;w=60' },
    'draft-12': { ratelimit: '"pace";a=9;w=6', 'ratelimit-policy': '"pace";q=10;w=60' },
    none: { ratelimit: undefined, 'ratelimit-policy': undefined, 'x-ratelimit-remaining': '9' },
  };
  for (const [name, headers] of Object.entries(dialects)) {
    const tenants = { [name]: { limits, ...keyed(name) } };
    await stint.reload({ ...gateway(upstream.url), tenants, ratelimit_headers: name });
    assertHas((await stint.call('/', by(name))).headers, headers);
  }
});

test('bytes count both bodies, and a body that cannot fit is not forwarded', async () => {
  const { stint, upstream } = await startGateway(monthly(1024, { unit: 'bytes' }));
  await stint.call('/', by('acme', { body: 'x'.repeat(600) }));
  assertHas(await stint.limit('acme', 'cap'), { used: 602, held: 0 });
  assert.equal((await stint.call('/', by('acme', { body: 'x'.repeat(600) }))).status, 429);
  assert.equal(upstream.calls.length, 1);
  assertHas(await total(stint), { bytes_in: 600, bytes_out: 2 });
});

test('upstream time is charged afterwards, and then refuses', async () => {
  const { stint, upstream } = await startGateway(monthly(20, { unit: 'upstream_ms' }));
  upstream.respond = (response) => setTimeout(() => response.end(), 30);
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
  const { used } = await stint.limit('acme', 'cap');
  assert.ok(used >= 28);
  assert.equal((await total(stint)).upstream_ms, used);
});

test('each user counts once a period, also over a restart', async () => {
  const { stint } = await startGateway(monthly(2, { unit: 'users' }), {}, MARCH);
  assert.deepEqual(await stint.load(10, '/', asUser('ann')), { 200: 10 });
  await stint.call('/', asUser('bob'));
  await stint.restart();
  assert.equal((await stint.call('/', asUser('cy'))).status, 429);
  assert.equal((await stint.call('/', asUser('ann'))).status, 200);
  assertHas(await total(stint), { active_users: 2 });
  stint.clock.set('2027-04-01T00:00:01Z');
  assert.equal((await stint.call('/', asUser('cy'))).status, 200);
});

test('custom units come from Stint-Usage, in a header or a trailer, and only from the upstream', async () => {
  const { stint, upstream } = await startGateway(monthly(10, { unit: 'pages' }), {
    units: ['pages', 'scans'],
  });
  upstream.respond = (response, { url }) => {
    response.writeHead(200, { 'stint-usage': url === '/bad' ? 'pages=many' : 'pages=4, scans=1' });
    response.addTrailers({ 'stint-usage': 'pages=1' });
    response.end('ok');
  };
  const answer = await stint.call('/', by('acme', { headers: { 'stint-usage': 'pages=100' } }));
  assert.deepEqual([answer.headers['stint-usage'], answer.trailers], [undefined, {}]);
  await stint.call('/bad', by());
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
  assertHas(await total(stint), { pages: 11, scans: 2, estimated: 1 });
});

test("anonymous calls take their route's limits, else the global ones", async () => {
  const open = (name: string, more = {}) => ({
    name,
    match: `/${name}`,
    upstream: 'app',
    auth: 'none',
    ...more,
  });
  const { stint } = await startGateway(
    {},
    {
      anonymous: { limits: monthly(1, { each: 'ip' }) },
      routes: [
        open('docs', { anonymous: { limits: monthly(2) } }),
        open('status'),
        open('api', { auth: 'key' }),
      ],
    },
  );
  assert.deepEqual(await stint.statuses(3, '/docs'), [200, 200, 429]);
  assert.deepEqual(await stint.statuses(2, '/status'), [200, 429]);
  assert.equal((await stint.call('/status', { from: '127.0.0.2' })).status, 200);
  assert.deepEqual(await stint.statuses(2, '/api', { key: KEY }), [200, 200]);
});

test('default_plan covers the tenants that have none', async () => {
  const { url } = await startUpstream();
  const stint = await startStint({
    ...gateway(url),
    default_plan: 'free',
    plans: { free: { limits: monthly(1) }, pro: {} },
    tenants: { ann: keyed('ann'), bob: { plan: 'pro', ...keyed('bob') } },
  });
  assert.deepEqual(await stint.statuses(2, '/', by('ann')), [200, 429]);
  assert.deepEqual(await stint.statuses(2, '/', by('bob')), [200, 200]);
});
