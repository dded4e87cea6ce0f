import {
  assert,
  assertHas,
  by,
  gateway,
  keyed,
  startGateway,
  startStint,
  startUpstream,
  test,
  unixSeconds,
} from './support/index.ts';

const time = '2027-03-19T00:00:00Z';
const monthly = (quota: number) => ({ monthly: { quota, per: 'month' } });

function assertNear(actual: unknown, expected: number) {
  assert.ok(Math.abs(Number(actual) - expected) <= 30, `${actual} is not near ${expected}`);
}

test('an answer shows the tightest rate and the tightest quota', async () => {
  const limits = {
    loose: { rate: '1000/day' },
    tight: { rate: '10/h' },
    yearly: { quota: 5000, per: 'year' },
    ...monthly(100),
  };
  const { stint } = await startGateway(limits, {}, { time });
  const { headers } = await stint.call('/', by());
  assertHas(headers, {
    'x-ratelimit-limit': '10',
    'x-ratelimit-remaining': '9',
    'x-quota-limit': '100',
    'x-quota-remaining': '99',
    'x-quota-reset': String(unixSeconds('2027-04-01T00:00Z')),
    'x-quota-warning': undefined,
    'retry-after': undefined,
  });
  assertNear(headers['x-ratelimit-reset'], unixSeconds(time) + 360);
  assert.match(headers['ratelimit-policy'], /"tight";q=10;w=3600/);
  assert.match(headers['ratelimit-policy'], /"monthly";q=100;w=2678400/);
  assert.match(headers.ratelimit, /"tight";r=9;t=\d+/);
  assertNear(/"monthly";r=99;t=(\d+)/.exec(headers.ratelimit)?.[1], 13 * 86_400);
});

test('X-Quota-Warning comes from 80% on', async () => {
  const { stint } = await startGateway(monthly(10));
  const warned = [];
  while (warned.length < 11)
    warned.push('x-quota-warning' in (await stint.call('/', by())).headers);
  assert.deepEqual(warned, [...Array(7).fill(false), ...Array(4).fill(true)]);
});

test('a failed call is not shown as having used quota', async () => {
  const { stint, upstream } = await startGateway(monthly(10));
  upstream.respond = (response) => response.writeHead(500).end();
  assert.equal((await stint.call('/', by())).headers['x-quota-remaining'], '10');
});

test('a quota refusal explains itself, with Retry-After clamped and the true reset', async () => {
  const { stint } = await startGateway(monthly(1), {}, { time });
  await stint.call('/', by());
  const { status, headers, json } = await stint.call('/', by());
  assert.equal(status, 429);
  assertHas(headers, {
    'content-type': 'application/problem+json',
    'retry-after': '86400',
    'x-quota-limit': '1',
    'x-quota-remaining': '0',
  });
  assertHas(json, {
    status: 429,
    title: 'Quota exceeded',
    code: 'quota_exceeded',
    limit: 'monthly',
    scope: 'tenant',
    remaining: 0,
    reset: '2027-04-01T00:00:00Z',
    retry_after: 86400,
  });
});

test('a rate refusal has its own code, and the time until the next call fits', async () => {
  const { stint } = await startGateway({ pace: { rate: '2/h' } });
  await stint.statuses(2, '/', by());
  const { headers, json } = await stint.call('/', by());
  assertHas(json, {
    code: 'rate_limited',
    limit: 'pace',
    retry_after: Number(headers['retry-after']),
  });
  assertNear(json.retry_after, 1800);
  assert.equal(headers['x-ratelimit-remaining'], '0');
  assert.ok(json.retry_after >= Number(/"pace";r=0;t=(\d+)/.exec(headers.ratelimit)?.[1]));
});

test('Retry-After is the longest wait of all that refuse, up to max_retry_after', async () => {
  const limits = {
    pace: { rate: '1/min' },
    daily: { quota: 1, per: 'day' },
    hourly: { quota: 1, per: 'hour' },
  };
  const { stint, upstream } = await startGateway(limits, {}, { time: '2027-03-19T20:00Z' });
  await stint.call('/', by());
  const refusal = await stint.call('/', by());
  assert.equal(refusal.json.limit, 'daily');
  assertNear(refusal.headers['retry-after'], 4 * 3600);
  await stint.reload({ ...gateway(upstream.url, limits), max_retry_after: '10min' });
  assert.equal((await stint.call('/', by())).headers['retry-after'], '600');
});

test('figures of limits that belong to others are not shown, even in a refusal', async () => {
  const { url } = await startUpstream();
  const stint = await startStint({
    ...gateway(url),
    limits: { everyone: { rate: '7771/day' } },
    upstreams: { app: { url, limits: { provider: { quota: 7772, per: 'month' } } } },
    routes: [{ name: 'api', match: '/*', upstream: 'app', cost: 5000 }],
    tenants: { holding: { limits: monthly(77730) }, acme: { parent: 'holding', ...keyed('acme') } },
  });
  const [answer, refusal] = [await stint.call('/', by()), await stint.call('/', by())];
  for (const { headers } of [answer, refusal])
    assert.deepEqual(
      Object.keys(headers).filter((name) => /ratelimit|quota/.test(name)),
      [],
    );
  assertHas(refusal.json, { status: 429, scope: 'upstream', remaining: undefined });
  assert.ok(refusal.headers['retry-after']);
});

test('a shared limit is shown where each gives the caller a counter of its own', async () => {
  const { stint } = await startGateway({}, { limits: { flood: { rate: '50/day', each: 'ip' } } });
  assertHas((await stint.call('/', by())).headers, {
    'x-ratelimit-limit': '50',
    'x-ratelimit-remaining': '49',
  });
});

test('limit headers of the upstream are not doubled by those of Stint', async () => {
  const { stint, upstream } = await startGateway({ pace: { rate: '10/day' } });
  upstream.respond = (response) => response.setHeader('X-RateLimit-Limit', '5000').end();
  assert.equal((await stint.call('/', by())).headers['x-ratelimit-limit'], '10');
});
