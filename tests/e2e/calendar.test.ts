import {
  assert,
  assertHas,
  by,
  gateway,
  startGateway,
  startStint,
  startUpstream,
  Stint,
  test,
  unixSeconds,
} from './support/index.ts';

const DAY_MS = 86_400_000;

async function startAt(time: string, cap: object, tenant = {}) {
  const { url } = await startUpstream();
  return startStint(gateway(url, { cap }, tenant), { time });
}

async function nextReset(stint: Stint) {
  const reset = Number((await stint.call('/', by())).headers['x-quota-reset']);
  return new Date(reset * 1000).toISOString().replace(':00.000', '');
}

/** Asserts the ends of periods in a row, stepping to the first instant of each. */
async function assertResets(stint: Stint, resets: string[]) {
  for (const reset of resets) {
    assert.equal(await nextReset(stint), reset);
    assert.equal((await stint.call('/', by())).status, 429);
    stint.clock.set(Date.parse(reset) + 5);
  }
  assert.equal((await stint.call('/', by())).status, 200);
}

test('a daily quota resets at local midnight, in enforcement, headers and reports', async () => {
  const tenant = { timezone: 'Europe/Istanbul' };
  const stint = await startAt('2027-03-10T17:00:00Z', { quota: 2, per: 'day' }, tenant);
  await stint.statuses(2, '/', by());
  const refusal = await stint.call('/', by());
  assert.equal(refusal.json.reset, '2027-03-10T21:00:00Z');
  assert.equal(Number(refusal.headers['x-quota-reset']), unixSeconds('2027-03-10T21:00:00Z'));
  assert.equal((await stint.limit('acme', 'cap')).reset, '2027-03-10T21:00:00Z');

  stint.clock.set('2027-03-10T20:59:45Z');
  assert.equal((await stint.call('/', by())).status, 429);
  stint.clock.set('2027-03-10T21:00:00.005Z');
  assert.equal((await stint.call('/', by())).status, 200);
  const { rows } = await stint.usage({ tenant: 'acme', group_by: 'day' });
  assert.deepEqual(
    rows.map((row) => row.requests),
    [2, 1],
  );
});

test('reports split at midnight in a zone that is not on the hour', async () => {
  const tenant = { timezone: 'Asia/Kathmandu' };
  const stint = await startAt('2027-03-10T18:10:00Z', { quota: 9, per: 'day' }, tenant);
  await stint.statuses(2, '/', by());
  stint.clock.set('2027-03-10T18:20:00Z');
  await stint.call('/', by());
  const { rows } = await stint.usage({ tenant: 'acme', group_by: 'day' });
  assert.deepEqual(
    rows.map((row) => row.requests),
    [2, 1],
  );
});

test('months from an anchor on the 31st are clamped, and return to the 31st', async () => {
  const stint = await startAt(
    '2027-02-01T00:00Z',
    { quota: 1, per: 'month' },
    { anchor: '2027-01-31' },
  );
  await assertResets(stint, [
    '2027-02-28T00:00Z',
    '2027-03-31T00:00Z',
    '2027-04-30T00:00Z',
    '2027-05-31T00:00Z',
  ]);
});

test('years from an anchor on 29 February return to it in a leap year', async () => {
  const stint = await startAt(
    '2030-06-01T00:00Z',
    { quota: 1, per: 'year' },
    { anchor: '2028-02-29' },
  );
  await assertResets(stint, ['2031-02-28T00:00Z', '2032-02-29T00:00Z', '2033-02-28T00:00Z']);
});

test('an anchor that is an instant starts each month at that time', async () => {
  const tenant = { anchor: '2027-01-15T09:30:00Z' };
  const stint = await startAt('2027-02-15T09:00Z', { quota: 1, per: 'month' }, tenant);
  await assertResets(stint, ['2027-02-15T09:30Z', '2027-03-15T09:30Z']);
  assert.equal((await stint.usage({ tenant: 'acme' })).total.requests, 1, 'the billing month');
});

test('days are 23 and 25 hours long when the clocks change', async () => {
  const tenant = { timezone: 'America/New_York' };
  const stint = await startAt('2027-03-13T12:00Z', { quota: 1, per: 'day' }, tenant);
  await assertResets(stint, ['2027-03-14T05:00Z', '2027-03-15T04:00Z']);
  stint.clock.set('2027-11-06T12:00Z');
  await assertResets(stint, ['2027-11-07T04:00Z', '2027-11-08T05:00Z']);
});

for (const [per, reset] of Object.entries({
  minute: '2027-03-10T10:21Z',
  hour: '2027-03-10T11:00Z',
  week: '2027-03-15T00:00Z',
  month: '2027-04-01T00:00Z',
  year: '2028-01-01T00:00Z',
})) {
  test(`a quota per ${per} ends with the UTC ${per}`, async () => {
    await assertResets(await startAt('2027-03-10T10:20Z', { quota: 1, per }), [reset]);
  });
}

test('the top-level time zone sets the days of top-level limits', async () => {
  const config = { timezone: 'Asia/Tokyo', limits: { cap: { quota: 1, per: 'day', each: 'ip' } } };
  const { stint } = await startGateway({}, config, { time: '2027-03-10T10:00Z' });
  await assertResets(stint, ['2027-03-10T15:00Z']);
});

test('what was not used is not carried over', async () => {
  const stint = await startAt('2027-03-10T10:00Z', { quota: 2, per: 'day' });
  await stint.call('/', by());
  stint.clock.advance(DAY_MS);
  assert.deepEqual(await stint.statuses(3, '/', by()), [200, 200, 429]);
});

test('a lifetime quota has no reset, and never comes back', async () => {
  const stint = await startAt('2027-03-10T10:00Z', { quota: 1, per: 'lifetime' });
  const { headers } = await stint.call('/', by());
  assertHas(headers, { 'x-quota-remaining': '0', 'x-quota-reset': undefined });
  stint.clock.set('2047-01-01T00:00Z');
  await stint.restart();
  const refusal = await stint.call('/', by());
  assert.deepEqual([refusal.status, refusal.json.reset ?? null], [429, null]);
});

test('a window of 90 days refuses on days 1, 26 and 89, also after a restart', async () => {
  const stint = await startAt('2027-01-01T00:00Z', { quota: 3, over: '90d' });
  assert.deepEqual(await stint.statuses(3, '/', by()), [200, 200, 200]);
  for (const day of [1, 26, 89]) {
    stint.clock.set(Date.parse('2027-01-01T00:00Z') + day * DAY_MS);
    assert.equal((await stint.call('/', by())).status, 429, `day ${day}`);
  }
  await stint.restart();
  assert.equal((await stint.call('/', by())).status, 429);
  stint.clock.advance(4 * DAY_MS);
  assert.equal((await stint.call('/', by())).status, 200);
});

test('a sliding window frees each call as it ages out, never early', async () => {
  const stint = await startAt('2027-03-10T10:00Z', { quota: 3, over: '1h' });
  await stint.call('/', by());
  stint.clock.set('2027-03-10T10:40Z');
  await stint.statuses(2, '/', by());
  stint.clock.set('2027-03-10T10:59:30Z');
  assert.equal((await stint.call('/', by())).status, 429);
  stint.clock.set('2027-03-10T11:03Z');
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
});

test('steps of the wall clock neither drain nor fill a bucket', async () => {
  const stint = await startAt('2027-03-10T10:00Z', { rate: '10/h', burst: 3 });
  await stint.call('/', by());
  stint.clock.advance(-DAY_MS);
  assert.deepEqual(await stint.statuses(3, '/', by()), [200, 200, 429]);
  stint.clock.advance(2 * DAY_MS);
  assert.equal((await stint.call('/', by())).status, 429);
});

test('a clock that steps back reopens no spent period, also across a restart', async () => {
  const stint = await startAt('2027-03-10T23:00Z', { quota: 1, per: 'day' });
  await stint.call('/', by());
  stint.clock.set('2027-03-11T00:10Z');
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
  stint.clock.set('2027-03-10T23:10Z');
  assert.equal((await stint.call('/', by())).status, 429);
  await stint.restart();
  assert.equal((await stint.call('/', by())).status, 429);
  stint.clock.set('2027-03-11T00:20Z');
  assert.equal((await stint.call('/', by())).status, 429);
});

test('a clock that was years ahead leaves no quota spent once it is put right', async () => {
  const stint = await startAt('2031-03-10T12:00Z', { quota: 1, per: 'day' });
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 429]);
  await stint.stop();
  stint.clock.set('2027-03-10T12:00Z');
  await stint.start();
  await assertResets(stint, ['2027-03-11T00:00Z']);
});

test('a call belongs to the period in which it was admitted', async () => {
  const limits = { cap: { quota: 1, per: 'month' } };
  const { stint, upstream } = await startGateway(limits, {}, { time: '2027-03-31T23:50Z' });
  const release = upstream.hold();
  const late = stint.call('/', by());
  await upstream.waitForCalls(1);
  stint.clock.set('2027-04-01T00:01Z');
  release();
  await late;
  assertHas(await stint.limit('acme', 'cap'), { used: 0, held: 0, remaining: 1 });
  assert.equal((await stint.usage({ from: '2027-03-01', to: '2027-04-01' })).total.requests, 1);
  assert.equal((await stint.usage()).total.requests, 0);
});
