import {
  assert,
  assertHas,
  by,
  gateway,
  KEY,
  keyed,
  secretOf,
  startGateway,
  startStint,
  startUpstream,
  test,
  type Stint,
} from './support/index.ts';

const MARCH = { time: '2027-03-10T12:00:00Z' };
const cap = { quota: 3, per: 'month' };
const adjust = (stint: Stint, json: object, key = {}) =>
  stint.control('/v1/adjustments', {
    json: { tenant: 'acme', reason: 'goodwill', ...json },
    ...key,
  });
const used = async (stint: Stint, name = 'cap') => (await stint.limit('acme', name)).used;
const total = async (stint: Stint, query = {}) =>
  (await stint.usage({ tenant: 'acme', ...query })).total;

test('an adjustment moves the quota, the bill or both, and survives a crash', async () => {
  const { stint } = await startGateway(
    { cap, recent: { quota: 50, over: '1h' }, calls: { ...cap, quota: 9, unit: 'requests' } },
    {},
    MARCH,
  );
  await stint.statuses(3, '/', by());
  await adjust(stint, { unit: 'credits', amount: -1 });
  await adjust(stint, { unit: 'credits', amount: -4, affects: 'quota' });
  await adjust(stint, { unit: 'usd', amount: '-2.50', affects: 'bill' });
  await stint.kill();
  await stint.start();
  assert.deepEqual(
    [await used(stint), await used(stint, 'recent'), await used(stint, 'calls')],
    [-2, 0, 3],
  );
  assertHas(await total(stint), {
    credits: 3,
    adjustments: { credits: -1, usd: '-2.5' },
    quota_adjustments: { credits: -5 },
  });
  assert.deepEqual(await stint.statuses(6, '/', by()), [200, 200, 200, 200, 200, 429]);
  assertHas((await stint.admin('/v1/events')).events[3], {
    kind: 'adjustment',
    author: 'admin',
    reason: 'goodwill',
  });
});

test('a reset of one quota touches no other, not even one that is added later', async () => {
  const limits = { cap, daily: { quota: 9, per: 'day' } };
  const { stint, upstream } = await startGateway(limits, {}, MARCH);
  await stint.statuses(2, '/', by());
  const { stdout } = await stint.run(
    'adjust',
    'acme',
    '--limit',
    'daily',
    '--reset',
    '--reason',
    'stuck job',
  );
  assert.match(stdout, /daily +credits +9 +0 +9/);
  await stint.run('adjust', 'acme', '--limit', 'cap', '--amount', '-1', '--reason', 'sorry');
  await stint.reload(gateway(upstream.url, { ...limits, yearly: { quota: 99, per: 'year' } }));
  assert.deepEqual(
    [await used(stint), await used(stint, 'daily'), await used(stint, 'yearly')],
    [1, 0, 2],
  );
});

test('an adjustment that is repeated under its id is booked once, also after a crash', async () => {
  const { stint } = await startGateway({ cap }, {}, MARCH);
  const credit = { id: 'ticket-7', unit: 'credits', amount: -2 };
  assert.equal((await adjust(stint, { ...credit, limit: 'other' })).status, 422);
  const twins = await Promise.all([1, 2, 3].map(() => adjust(stint, credit)));
  assert.deepEqual(twins.map(({ status }) => status).sort(), [200, 200, 201]);
  await stint.kill();
  await stint.start();
  const again = ['--unit', 'credits', '--amount', '-2', '--reason', 'again', '--id', 'ticket-7'];
  assert.match((await stint.run('adjust', 'acme', ...again)).stdout, /booked before/);
  for (const change of [{ amount: -3 }, { affects: 'bill' }, { limit: 'cap' }])
    assertHas((await adjust(stint, { ...credit, ...change })).json, { status: 422, field: 'id' });
  assert.equal(await used(stint), -2);
  assertHas(await total(stint), { adjustments: { credits: -2 } });
  assertHas((await stint.admin('/v1/events')).events[0], { dedup_id: 'ticket-7' });
});

test('a bad adjustment names its field, and changes nothing', async () => {
  const { stint } = await startGateway({ cap });
  for (const [json, field] of [
    [{ amount: 0 }, 'amount'],
    [{ amount: 1.5 }, 'amount'],
    [{ amount: '--1' }, 'amount'],
    [{ reset: true }, 'amount'],
    [{ reason: ' ' }, 'reason'],
    [{ reason: 'x'.repeat(600) }, 'reason'],
    [{ unit: 'credit' }, 'unit'],
    [{ unit: 'bytes', affects: 'quota' }, 'unit'],
    [{ limit: 'other' }, 'limit'],
    [{ affects: 'all' }, 'affects'],
  ] as const) {
    const answer = await adjust(stint, { unit: 'credits', amount: -1, ...json });
    assert.ok([400, 422].includes(answer.status), answer.text);
    assert.equal(answer.json.field, field);
  }
  assert.equal((await adjust(stint, { tenant: 'nobody', unit: 'credits', amount: 1 })).status, 404);
  assert.deepEqual([await used(stint), (await stint.admin('/v1/events')).events], [0, []]);
});

test('events come in pages, and CSV keeps formulas as text', async () => {
  const { stint } = await startGateway();
  for (const user of ['=1+1', 'a,"b"', '@x'])
    await stint.call('/', by('acme', { headers: { 'stint-user': user } }));
  await adjust(stint, { unit: 'usd', amount: '-1.5' });
  const first = await stint.admin('/v1/events?tenant=acme&limit=3');
  const second = await stint.admin(`/v1/events?tenant=acme&limit=3&after=${first.next}`);
  assert.deepEqual([first.events.length, second.events.length, second.next], [3, 1, null]);
  assert.equal((await stint.control('/v1/events?limit=0')).json.field, 'limit');
  assert.equal(
    (await stint.control('/v1/events?format=csv&limit=3')).headers['stint-next'],
    String(first.next),
  );

  const { text } = await stint.control('/v1/usage?group_by=user&format=csv');
  assert.match(text, /^user,requests,.*latency_ms\.p99.*adjustments\.usd/);
  for (const row of [/^'=1\+1,1,/m, /^"a,""b""",1,/m, /^'@x,1,/m, /,-1\.5\r/])
    assert.match(text, row);
  assert.equal((await stint.run('usage', '--group-by', 'user', '--csv')).stdout, text);
});

test('CSV has no formula for a spreadsheet that splits at semicolons either', async () => {
  const { stint } = await startGateway();
  for (const user of ['a;=1+1;b', 'c; "@x', 'd;e'])
    await stint.call('/', by('acme', { headers: { 'stint-user': user } }));
  const { text } = await stint.control('/v1/usage?group_by=user&format=csv');
  for (const row of [/^"a;'=1\+1;b",1,/m, /^"c;' ""@x",1,/m, /^"d;e",1,/m]) assert.match(text, row);
});

test("a parent's days and periods are right for descendants in other zones", async () => {
  const { url } = await startUpstream();
  const tenants = {
    top: { timezone: 'Asia/Kolkata' },
    acme: { parent: 'top', timezone: 'America/Lima', ...keyed('acme') },
  };
  const stint = await startStint({ ...gateway(url), tenants }, { time: '2027-03-31T18:20:00Z' });
  await stint.call('/', by());
  stint.clock.set('2027-03-31T18:40:00Z');
  await stint.statuses(2, '/', by());
  const rows = async (tenant: string, by: string) =>
    (await stint.usage({ tenant, group_by: by, from: '2027-03-01' })).rows.map(
      (row) => `${row[by]} ${row.requests}`,
    );
  assert.deepEqual(await rows('top', 'day'), [
    '2027-03-31T00:00:00+05:30 1',
    '2027-04-01T00:00:00+05:30 2',
  ]);
  assert.deepEqual(await rows('top', 'period'), [
    '2027-03-01T00:00:00+05:30 1',
    '2027-04-01T00:00:00+05:30 2',
  ]);
  assert.deepEqual(await rows('acme', 'day'), ['2027-03-31T00:00:00-05:00 3']);
});

test('explain shows the limits that a call meets and the one that binds, and charges nothing', async () => {
  const routes = [
    { name: 'report', match: 'POST /reports', upstream: 'app', cost: 40 },
    { name: 'api', match: '/*', upstream: 'app' },
  ];
  const { stint } = await startGateway(
    { cap: { ...cap, quota: 100 }, pace: { rate: '10/day' } },
    { routes },
  );
  const explain = (json: object) =>
    stint.admin('/v1/explain', { json: { key: KEY, path: '/reports?x', ...json } });
  const left = ({ limits }) => limits.map((limit) => [limit.name, limit.calls_left, limit.binds]);
  assert.deepEqual(left(await explain({})), [
    ['cap', 100, false],
    ['pace', 10, true],
  ]);
  assert.deepEqual(left(await explain({ method: 'post' })), [
    ['cap', 2, true],
    ['pace', 10, false],
  ]);
  assert.deepEqual(
    await stint.statuses(3, '/reports', by('acme', { method: 'POST' })),
    [200, 200, 429],
  );
  assertHas(await explain({ method: 'POST' }), {
    verdict: 'refused',
    code: 'quota_exceeded',
    route: 'report',
  });
  assertHas(await explain({ key: undefined }), { verdict: 'refused', code: 'invalid_key' });
  const { stdout } = await stint.run(
    'explain',
    'POST',
    '/reports',
    '--tenant',
    'acme',
    '--key',
    'main',
  );
  assert.match(
    stdout,
    /refused +quota_exceeded[^]*cap +tenant +acme +credits +100 +80 +40 +0 .* true/,
  );
  assertHas(await total(stint), { requests: 2, refused: 1 });
});

test("a tenant's own view is free, and shows neither other tenants nor the vendor's costs", async () => {
  const { url } = await startUpstream();
  const stint = await startStint({
    ...gateway(url),
    upstreams: {
      app: { url, price: '0.25', limits: { soft: { quota: 0, per: 'day', on_exceed: 'warn' } } },
    },
    tenants: {
      ann: { limits: { cap: { ...cap, quota: 1 } }, ...keyed('ann') },
      bob: {
        parent: 'ann',
        inherit: false,
        limits: { spend: { ...cap, unit: 'usd' } },
        ...keyed('bob'),
      },
    },
  });
  for (const name of ['ann', 'bob']) await stint.call('/', by(name));
  assert.deepEqual(await stint.statuses(2, '/_stint/usage', by('ann')), [200, 200]);
  const ann = (await stint.call('/_stint/usage', by('ann'))).json;
  assertHas(ann.total, { requests: 1, refused: 0, usd: undefined, excess: undefined });
  assert.doesNotMatch(Object.keys(ann.total).join(), /usd/);
  assertHas(ann.limits[0], { name: 'cap', remaining: 0 });
  assert.equal((await stint.call('/_stint/usage', by('bob'))).json.total.usd, '0.25');
  for (const [path, status] of [
    ['usage?tenant=bob', 400],
    ['usage?group_by=upstream', 400],
    ['other', 404],
  ] as const)
    assert.equal((await stint.call(`/_stint/${path}`, by('ann'))).status, status);
  assert.equal((await stint.call('/_stint/usage')).status, 401);
});

test("another project's usage is invisible, also under a shared parent", async () => {
  const { url } = await startUpstream();
  const stint = await startStint({
    ...gateway(url),
    projects: { a: {}, b: {} },
    tokens: { lead: { secret: secretOf('lead'), role: 'project_admin', project: 'a' } },
    tenants: {
      top: {},
      ann: { parent: 'top', project: 'a', ...keyed('ann') },
      bob: { parent: 'top', project: 'b', ...keyed('bob') },
    },
  });
  for (const name of ['ann', 'bob']) await stint.call('/', by(name));
  for (const query of ['', 'tenant=top']) {
    assert.equal((await stint.admin(`/v1/usage?${query}`, by('lead'))).total.requests, 1);
    assert.equal((await stint.admin(`/v1/events?${query}`, by('lead'))).events.length, 1);
  }
  for (const path of ['usage?tenant=bob', 'usage?project=b', 'events?tenant=bob'])
    assert.equal((await stint.control(`/v1/${path}`, by('lead'))).status, 404);
  for (const json of [{ tenant: 'bob' }, by('bob')])
    assert.equal(
      (await stint.control('/v1/explain', by('lead', { json: { path: '/', ...json } }))).status,
      404,
    );
  for (const [tenant, status] of [
    ['ann', 201],
    ['top', 403],
    ['bob', 404],
  ] as const)
    assert.equal(
      (await adjust(stint, { tenant, unit: 'credits', amount: -1 }, by('lead'))).status,
      status,
    );
});
