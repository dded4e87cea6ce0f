// POST /v1/check: verdicts, batches, dry runs and ids.
import {
  assert,
  assertHas,
  by,
  deciding,
  KEY,
  keyed,
  load,
  secretOf,
  startDeciding,
  test,
  waitFor,
} from './support/index.ts';

const monthly = (quota: number, more = {}) => ({ monthly: { quota, per: 'month', ...more } });

test('a check charges at once, in one record, and a refusal explains itself', async () => {
  const { stint, check, total } = await startDeciding(
    monthly(6),
    {},
    { time: '2027-03-10T00:00:00Z' },
  );
  const first = await stint.control('/v1/check', { json: { key: KEY, route: 'report' } });
  assertHas(first.json, { allowed: true, code: 'ok', retry_after: 0, tenant: 'acme' });
  const reset = '2027-04-01T00:00:00Z';
  assert.deepEqual(first.json.limits, [
    {
      name: 'monthly',
      scope: 'tenant',
      unit: 'credits',
      limit: 6,
      used: 5,
      held: 0,
      remaining: 1,
      reset,
    },
  ]);
  assertHas(first.headers, { 'x-quota-limit': '6', 'x-quota-remaining': '1' });
  assert.match((await stint.control('/metrics')).text, /^stint_ledger_events_total 1$/m);

  const refused = await stint.control('/v1/check', { json: { key: KEY, cost: 2 } });
  assert.equal(refused.status, 200);
  assert.equal(refused.headers['retry-after'], '86400');
  assertHas(refused.json, { allowed: false, status: 429, code: 'quota_exceeded' });
  assertHas(refused.json, { limit: 'monthly', remaining: 1, reset, retry_after: 86400 });
  assertHas(await check({ tenant: 'acme' }), { allowed: true });
  assertHas(await total(), { requests: 2, credits: 6 });
});

test('the proxy does not serve a route that has no upstream', async () => {
  const routes = [{ name: 'named' }, { name: 'api', match: '/api' }];
  const { stint, check } = await startDeciding({}, { routes });
  assertHas(await check({ route: 'named' }), { allowed: true });
  assert.equal((await stint.call('/', by())).json.detail, 'no route matches this request');
  assertHas((await stint.call('/api', by())).json, { status: 404 });
});

test('a dry run gives the verdict and changes nothing', async () => {
  const { stint, check, total } = await startDeciding({ ...monthly(3), pace: { rate: '1/h' } });
  for (const cost of [3, 3])
    assertHas(await check({ cost, dry_run: true, id: 'a' }), { allowed: true });
  assertHas(await check({ cost: 4, dry_run: true }), { allowed: false, code: 'quota_exceeded' });
  assertHas(await check({ cost: 3, id: 'a' }), { allowed: true, repeated: undefined });
  await stint.restart();
  assertHas(await total(), { requests: 1, credits: 3, refused: 0 });
});

test('a batch is decided in order, and a mistake in it charges nothing', async () => {
  const { stint, total } = await startDeciding(monthly(3));
  const asks = [
    { key: KEY, cost: 2 },
    { key: KEY, cost: 2 },
    { key: 'no' },
    { tenant: 'no' },
    { key: KEY },
  ];
  const bad = await stint.control('/v1/check', { json: [...asks, { key: KEY, route: 'nowhere' }] });
  assertHas(bad.json, { status: 400, field: '[5].route' });
  const verdicts = await stint.admin('/v1/check', { json: asks });
  assert.deepEqual(
    verdicts.map(({ code }) => code),
    ['ok', 'quota_exceeded', 'invalid_key', 'not_found', 'ok'],
  );
  assert.deepEqual(await stint.admin('/v1/check', { json: [] }), []);
  assert.equal((await stint.control('/v1/check', { json: Array(1001).fill({}) })).status, 413);
  assert.equal((await stint.control('/v1/check', { body: ' '.repeat(2 ** 20 + 1) })).status, 413);
  assertHas(await total(), { requests: 2, credits: 3 });
});

test('a mistake in a question is named', async () => {
  const { stint } = await startDeciding();
  const cases: [unknown, string | undefined, RegExp][] = [
    [{ cots: 1 }, 'cots', /did you mean "cost"/],
    [{ cost: -1 }, 'cost', /whole number/],
    [{ cost: 1.5 }, 'cost', /whole number/],
    [{ cost: [1] }, 'cost', /cannot be a list/],
    [{ ttl: '1s' }, 'ttl', /unknown field/],
    [{ ip: 'here' }, 'ip', /address/],
    [{ user: 'a\r\nb' }, 'user', /control characters/],
    [{ id: 'x'.repeat(256) }, 'id', /at most 255/],
    [{ dry_run: 'yes' }, 'dry_run', /true or false/],
    [{ usage: 3 }, 'usage', /an object/],
    [{ usage: { imges: 1 } }, 'usage', /did you mean "images"/],
    [{ usage: { images: 1e30 } }, 'usage.images', /whole number/],
    [{ usage: { cached_input_tokens: 2, input_tokens: 1 } }, 'usage', /parts of input_tokens/],
    [[1], '[0]', /a JSON object/],
  ];
  for (const [json, field, detail] of cases) {
    const answer = await stint.control('/v1/check', { json });
    assertHas(answer.json, { status: 400, field });
    assert.match(answer.json.detail, detail);
  }
  for (const body of ['', '{"key":', '7'])
    assert.match((await stint.control('/v1/check', { body })).json.detail, /not JSON/);
  const saved = `\uFEFF{\r\n"k\\u0065y": "${KEY}", "cost": 2.0, "route": null}\r\n`;
  assertHas(await stint.admin('/v1/check', { body: saved }), { allowed: true });
  assert.equal((await stint.control('/v1/check')).headers.allow, 'POST');
});

test("units and a model's tokens are priced and counted", async () => {
  const models = {
    mine: { input_per_million: 2, cached_input_per_million: 0.2, output_per_million: 10 },
  };
  const limits = { ai: { quota: 0.1, unit: 'usd', per: 'month' } };
  const { check, total } = await startDeciding(limits, { models });
  const usage = {
    input_tokens: 100000,
    cached_input_tokens: 90000,
    output_tokens: 3200,
    images: 2,
  };
  assertHas((await check({ model: 'mine', usage })).limits[0], { used: '0.07', remaining: '0.03' });
  assertHas(await check({ model: 'mine', usage }), { code: 'quota_exceeded' });
  assertHas(await check({ model: 'unheard-of', usage }), { code: 'unpriced_model' });
  assertHas(await check({ model: 'unheard-of', usage: { usd: '0.01' } }), { allowed: true });
  assertHas(await total(), { usd: '0.08', input_tokens: 100000, images: 2, requests: 2 });
});

test('limits on each address or user go by what is stated', async () => {
  const { check } = await startDeciding(
    { seats: { quota: 1, per: 'day', each: 'user', routes: ['report'], unit: 'requests' } },
    { limits: { flood: { rate: '1/h', each: 'ip' } } },
  );
  const codes: string[] = [];
  const asks = [
    ...[{}, {}, { ip: '192.0.2.1' }, { ip: '192.0.2.1' }],
    ...[{ key: 'guess', ip: '192.0.2.2' }, { ip: '192.0.2.2' }],
    ...['ann', 'ann', 'bob'].map((user) => ({ user, route: 'report' })),
  ];
  for (const ask of asks) codes.push((await check(ask)).code);
  assert.deepEqual(codes, [
    ...['ok', 'ok', 'ok', 'rate_limited', 'invalid_key', 'rate_limited'],
    ...['ok', 'quota_exceeded', 'ok'],
  ]);
});

test('a repeated id charges once for its tenant, also after kill -9 and a restart', async () => {
  const tenants = { ...deciding(monthly(2)).tenants, bob: keyed('bob') };
  const { stint, check, total } = await startDeciding({}, { tenants });
  assertHas(await check({ id: 'big', cost: 3 }), { allowed: false });
  const send = (_, agent) =>
    stint
      .control('/v1/check', { json: { key: KEY, id: 'a', cost: 2 }, agent })
      .then(({ json }) => ({ status: +json.allowed }));
  assert.deepEqual(await load({ calls: 40, send }), { 1: 40 });
  for (const stop of [() => stint.kill(), () => stint.stop()]) {
    await stop();
    await stint.start();
    assertHas(await check({ id: 'a', cost: 2 }), { allowed: true, repeated: true });
    for (const change of [{ cost: 1 }, { route: 'api' }]) {
      const json = { key: KEY, id: 'a', cost: 2, ...change };
      assertHas((await stint.control('/v1/check', { json })).json, { status: 422, field: 'id' });
    }
  }
  assertHas(await check({ id: 'big', cost: 0 }), { allowed: true, repeated: undefined });
  assertHas(await check({ key: secretOf('bob'), id: 'a' }), { allowed: true, repeated: undefined });
  assertHas(await total(), { requests: 2, credits: 2 });
});

test('with no room for its id a check is not charged, until older ids end', async () => {
  const { stint, check } = await startDeciding(
    monthly(10),
    { idempotency: { max_ids: 4, keep: '1h' } },
    { time: '2027-03-10T00:00:00Z' },
  );
  for (const id of ['a', 'b']) assertHas(await check({ id }), { allowed: true });
  assertHas(await check({ id: 'c' }), { allowed: false, code: 'unavailable' });
  assertHas(await check({ id: 'a' }), { repeated: true });
  assertHas((await check()).limits[0], { used: 3, held: 0 });
  await stint.clock.set('2027-03-10T01:01:00Z');
  await waitFor(async () => (await check({ id: 'c' })).allowed);
  assertHas(await check({ id: 'a' }), { allowed: true, repeated: undefined });
});

test('a token decides only as far as its role and project reach', async () => {
  const tokens = {
    app: { role: 'decide_only', project: 'shop', secret: 'decide-token-secret' },
    eye: { role: 'viewer', secret: 'viewer-token-secret' },
  };
  const tenants = { ...deciding().tenants, ann: { project: 'shop', ...keyed('ann') } };
  const { stint, hold, check } = await startDeciding(
    {},
    { projects: { shop: {} }, tokens, tenants },
  );
  const paths = ['/v1/check', '/v1/holds', '/v1/holds/x/settle', '/v1/events', '/v1/auth'];
  for (const path of paths) {
    assert.equal((await stint.control(path, { json: {}, key: undefined })).status, 401);
    assert.equal((await stint.control(path, { json: {}, key: KEY })).status, 401);
    assert.equal((await stint.control(path, { json: {}, key: tokens.eye.secret })).status, 403);
  }
  const ask = async (path, json) =>
    (await stint.control(path, { json, key: tokens.app.secret })).json;
  assertHas(await ask('/v1/check', { key: secretOf('ann') }), { allowed: true });
  assert.deepEqual(await ask('/v1/check', { key: KEY }), await ask('/v1/check', { key: 'wrong' }));
  assertHas(await ask('/v1/check', { tenant: 'acme' }), { code: 'not_found' });
  assertHas(await ask('/v1/events', { tenant: 'acme' }), { status: 422 });
  assertHas(await ask('/v1/events', { call: (await check()).call }), { status: 422 });
  assertHas(await ask(`/v1/holds/${(await hold()).hold}/settle`, {}), { status: 404 });
});
