// POST /v1/events: usage that has already happened.
import {
  assert,
  assertHas,
  by,
  deciding,
  gate,
  gateway,
  KEY,
  keyed,
  load,
  startDeciding,
  startStint,
  startUpstream,
  test,
  waitFor,
} from './support/index.ts';

const MONTHLY = { monthly: { quota: 10, per: 'month' } };
const post = (stint, json, headers = {}) => stint.control('/v1/events', { json, headers });
const metric = async (stint, name: string) =>
  Number(
    new RegExp(`^stint_${name} (\\d+)$`, 'm').exec((await stint.control('/metrics')).text)?.[1],
  );

test('an event is never refused for a limit, and is on the disk when it is acknowledged', async () => {
  const { stint, check, total } = await startDeciding({ ...MONTHLY, pace: { rate: '1/h' } });
  const events = [
    { tenant: 'acme', cost: 40, usage: { images: 3, requests: 20 } },
    { key: KEY, route: 'report', user: 'ann' },
  ];
  assert.deepEqual((await post(stint, events)).json, { accepted: 2, duplicates: 0 });
  assert.equal(await metric(stint, 'ledger_unsynced_events'), 0);
  assertHas(await total(), { requests: 21, credits: 45, images: 3 });
  assertHas(await check(), { code: 'quota_exceeded' });
  assertHas(await check({ cost: 0 }), { allowed: true });
});

test("an event's id counts once for its tenant, in a batch, in a race and after kill -9", async () => {
  const tenants = { ...deciding(MONTHLY).tenants, bob: keyed('bob') };
  const { stint, total } = await startDeciding({}, { tenants });
  const event = { tenant: 'acme', id: 'e7', cost: 40 };
  const batch = [event, event, { ...event, tenant: 'bob' }];
  assert.deepEqual((await post(stint, batch)).json, { accepted: 2, duplicates: 1 });
  const send = (index, agent) =>
    stint.control('/v1/events', { json: { tenant: 'acme', id: index % 5 }, agent });
  assert.deepEqual(await load({ calls: 60, send }), { 200: 60 });
  await stint.kill();
  await stint.start();
  assert.deepEqual((await post(stint, batch)).json, { accepted: 0, duplicates: 3 });
  assertHas(await total(), { credits: 45 });
  assertHas(await stint.limit('acme', 'monthly'), { used: 45 });
});

test('a bad event in a batch changes nothing, not even the ids of the others', async () => {
  const { stint, total } = await startDeciding(MONTHLY, { idempotency: { max_ids: 4 } });
  const good = { tenant: 'acme', id: 'a' };
  const cases: [object[], number, string][] = [
    [[{ tenant: 'nobody' }], 422, '[1].tenant'],
    [[{ key: 'wrong' }], 422, '[1].key'],
    [[{ cost: 1 }], 422, '[1].tenant'],
    [[{ ...good, cost: 2 }], 422, '[1].id'],
    [[{ call: 'unknown' }], 422, '[1].call'],
    [[{ tenant: 'acme', time: '2999-01-01T00:00:00Z' }], 400, '[1].time'],
    [[{ tenant: 'acme', time: 'noon' }], 400, '[1].time'],
    [[{ tenant: 'acme', usage: { images: -1 } }], 400, '[1].usage.images'],
    [['b', 'c'].map((id) => ({ ...good, id })), 503, '[2].id'],
  ];
  for (const [rest, status, field] of cases)
    assertHas((await post(stint, [good, ...rest])).json, { status, field });
  assertHas(await total(), { requests: 0 });
  assert.deepEqual((await post(stint, good)).json, { accepted: 1, duplicates: 0 });
});

test('a late event lands in its own period, with its overage, and moves only counters still in it', async () => {
  const limits = {
    monthly: { quota: 1000, per: 'month', on_exceed: 'overage' },
    yearly: { quota: 10000, per: 'year' },
    recent: { quota: 10000, over: '1h' },
  };
  const { stint, check, total } = await startDeciding(limits, {}, { time: '2027-03-31T20:00:00Z' });
  await check({ cost: 300 });
  await stint.clock.set('2027-04-01T00:03:00Z');
  await check({ cost: 1 });
  await post(stint, [
    { tenant: 'acme', cost: 900, time: '2027-03-31T23:58:00Z' },
    { tenant: 'acme', cost: 20, time: '2027-03-15T12:00:00+03:00' },
  ]);
  const used = async () =>
    (await stint.admin('/v1/tenants/acme/limits')).limits.map((each) => each.used);
  assert.deepEqual(await used(), [1, 1221, 901]);
  assertHas(await total({ from: '2027-03-01', to: '2027-04-01' }), {
    credits: 1220,
    overage: { monthly: 220 },
  });
  assertHas(await total({ from: '2027-03-15T09:00:00Z', to: '2027-03-15T10:00:00Z' }), {
    credits: 20,
  });
  await stint.restart();
  assert.deepEqual(await used(), [1, 1221, 901]);
  await stint.clock.set('2027-04-01T01:00:00Z');
  assert.deepEqual(await used(), [1, 1221, 1]);
});

test("a late event's overage under a key's quota goes by that key's usage alone", async () => {
  const limits = { own: { quota: 100, per: 'month', on_exceed: 'overage' } };
  const keys = { main: { secret: KEY, limits }, other: { secret: by('other').key } };
  const config = { tenants: { acme: { keys } } };
  const { stint, check, total } = await startDeciding({}, config, { time: '2027-03-31T20:00:00Z' });
  await check({ cost: 80 });
  await check({ cost: 500, key: by('other').key });
  stint.clock.set('2027-04-01T00:03:00Z');
  await post(stint, { key: KEY, cost: 30, time: '2027-03-31T23:58:00Z' });
  assertHas(await total({ from: '2027-03-01', to: '2027-04-01' }), {
    credits: 610,
    overage: { 'key/main/own': 10 },
  });
});

test('CloudEvents are read in structured, batched and binary mode', async () => {
  const { stint, total } = await startDeciding();
  const attributes = {
    specversion: '1.0',
    type: 'usage',
    source: '/app é',
    id: '1',
    subject: 'acme',
  };
  const event = { ...attributes, traceparent: 'kept-out', data: { usage: { images: 2 } } };
  const typed = (type: string) => ({ 'content-type': `application/${type}; charset=utf-8` });
  const binary = (more = {}) =>
    Object.fromEntries(
      Object.entries({ ...attributes, ...more }).map(([name, value]) => [
        `ce-${name}`,
        encodeURI(value),
      ]),
    );
  const answers = [
    await post(stint, event, typed('cloudevents+json')),
    await post(stint, [event, { ...event, source: '/other' }], typed('cloudevents-batch+json')),
    await post(stint, event.data, binary()),
    await post(stint, event.data, binary({ id: '2' })),
    await stint.control('/v1/events', { method: 'POST', headers: binary({ id: '3' }) }),
  ];
  assert.deepEqual(
    answers.map(({ json }) => json.accepted),
    [1, 1, 0, 1, 1],
  );
  assertHas(await total(), { requests: 4, images: 6 });
  const mistakes = { source: null, specversion: '0.3', data_base64: 'e30=', data: 'text' };
  for (const [field, value] of Object.entries(mistakes))
    assertHas((await post(stint, { ...event, [field]: value })).json, { status: 400, field });
});

test('an application adds to a proxied call, before or after it settles, as no second request', async () => {
  const answering = gate();
  const upstream = await startUpstream(async (response) => {
    await answering.opened;
    response.end();
  });
  const limits = { ...MONTHLY, calls: { quota: 10, unit: 'requests', per: 'month' } };
  const stint = await startStint({ ...gateway(upstream.url, limits), units: ['images'] });
  await stint.admin('/v1/check', {
    json: Array(300).fill({ tenant: 'acme', usage: { requests: 0 }, cost: 0 }),
  });
  const proxied = stint.call('/', by('acme', { headers: { 'stint-user': 'ann' } }));
  const call = (await waitFor(() => upstream.calls[0])).headers['stint-call'];
  assertHas((await post(stint, { call, cost: 3 })).json, { accepted: 1 });
  answering.open();
  await proxied;
  await stint.restart();
  const event = { call, id: 'pictures', usage: { images: 2 } };
  assertHas((await post(stint, [event, event])).json, { accepted: 1 });
  assertHas((await post(stint, { call, tenant: 'bob' })).json, { status: 422 });
  assertHas((await post(stint, { call: `${call}000` })).json, { status: 422 });
  const { rows } = await stint.usage({ tenant: 'acme', group_by: 'key,user,route' });
  const row = rows.find(({ user }) => user === 'ann');
  assertHas(row, { key: 'main', route: 'api', requests: 1, credits: 4, images: 2 });
  assertHas(await stint.limit('acme', 'monthly'), { used: 4 });
  assertHas(await stint.limit('acme', 'calls'), { used: 1 });
});
