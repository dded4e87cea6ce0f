import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  by,
  call,
  collect,
  connectHttp2,
  gateway,
  KEY,
  keyed,
  PATIENCE_MS,
  startGateway,
  test,
} from './support/index.ts';
import { openApi } from './support/openapi.ts';

test('health, readiness and metrics are open, and all of /v1 needs the admin token', async () => {
  const { stint } = await startGateway();
  for (const path of ['/healthz', '/readyz', '/metrics'])
    assert.equal((await stint.control(path, { key: undefined })).status, 200, path);
  for (const path of ['/v1/usage', '/v1/tenants/acme/limits', '/v1/unknown'])
    for (const key of [undefined, '', KEY, ADMIN_TOKEN.slice(0, -1), `${ADMIN_TOKEN}x`])
      assert.equal((await stint.control(path, { key })).status, 401, `${path} with ${key}`);
  assert.equal((await stint.control('/v1/unknown')).status, 404);
  assert.equal((await stint.control('/v1/usage', { method: 'DELETE' })).status, 405);
});

test('the limits of a tenant show their live figures', async () => {
  const limits = { monthly: { quota: 10, per: 'month' } };
  const { stint } = await startGateway(limits, {}, { time: '2027-03-10T10:00Z' });
  await stint.statuses(3, '/', by());
  assertHas(await stint.limit('acme', 'monthly'), {
    scope: 'tenant',
    unit: 'credits',
    limit: 10,
    used: 3,
    held: 0,
    remaining: 7,
    reset: '2027-04-01T00:00:00Z',
  });
  assertHas((await stint.control('/v1/tenants/nobody/limits')).json, {
    status: 404,
    code: 'not_found',
  });
});

test('usage counts each kind of outcome, and the bytes each way', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 3, per: 'month' } });
  upstream.respond = (response, { url }) => response.writeHead(Number(url.slice(1))).end('12345');
  for (const status of [500, 200, 404, 200, 200])
    await stint.call(`/${status}`, by('acme', { body: 'abc' }));
  const usage = await stint.usage({ tenant: 'acme' });
  assertHas(usage.total, {
    requests: 3,
    credits: 3,
    refused: 1,
    errors_4xx: 1,
    errors_5xx: 1,
    unknown: 0,
    estimated: 0,
    bytes_in: 9,
    bytes_out: 15,
  });
  assert.equal(usage.partial, false);
  assert.ok(Math.abs(Date.parse(usage.as_of) - Date.now()) < PATIENCE_MS);
});

test('usage groups by each label, and keeps the names of users as text', async () => {
  const { stint } = await startGateway(
    {},
    {
      projects: { shop: {} },
      plans: { pro: { limits: {} } },
      tenants: { ann: { plan: 'pro', project: 'shop', ...keyed('ann') }, bob: keyed('bob') },
      log: { calls: true },
    },
  );
  const user = `"},'; DROP TABLE x; <b>%s\\`;
  await stint.statuses(2, '/', by('ann', { headers: { 'stint-user': user } }));
  await stint.call('/', by('bob', { headers: { 'stint-user': 'not UTF-8: \xff' } }));
  const labels = {
    tenant: 'ann',
    key: 'ann',
    user,
    plan: 'pro',
    project: 'shop',
    route: 'api',
    upstream: 'app',
  };
  const { rows } = await stint.usage({ group_by: Object.keys(labels).join() });
  assertHas(
    rows.find((row) => row.tenant === 'ann'),
    { ...labels, requests: 2 },
  );
  assert.equal((await stint.usage({ tenant: 'ann' })).total.requests, 2);
});

test('usage takes a half-open range, and groups by hour, day and period', async () => {
  const { stint } = await startGateway({}, {}, { time: '2027-03-31T22:10Z' });
  for (const time of [
    '2027-03-31T22:30Z',
    '2027-03-31T23:30Z',
    '2027-04-01T00:30Z',
    '2027-04-02T00:30Z',
  ]) {
    stint.clock.set(time);
    await stint.call('/', by());
  }
  const counts = async (query) =>
    (
      await stint.usage({ tenant: 'acme', from: '2027-03-01', to: '2027-05-01', ...query })
    ).rows.map((row) => row.requests);
  assert.deepEqual(await counts({ group_by: 'hour' }), [1, 1, 1, 1]);
  assert.deepEqual(await counts({ group_by: 'day' }), [2, 1, 1]);
  assert.deepEqual(await counts({ group_by: 'period' }), [2, 2]);
  assert.deepEqual(
    await counts({ group_by: 'day', from: '2027-03-31T23:00:00Z', to: '2027-04-02' }),
    [1, 1],
  );
  assert.equal((await stint.usage()).total.requests, 2, 'this month by default');
});

test('a bad usage query gets a 4xx that names the cause', async () => {
  const { stint } = await startGateway();
  for (const [query, cause] of Object.entries({
    'from=yesterday': /from/,
    'group_by=colour': /colour/,
    'from=2027-02-01&to=2027-01-01': /from|to/,
    'tennant=acme': /tennant/,
  })) {
    const { status, text } = await stint.control(`/v1/usage?${query}`);
    assert.ok(status === 400 || status === 422, `${query}: ${status}`);
    assert.match(text, cause);
  }
});

test('metrics are valid Prometheus text, whose series do not grow with callers', async () => {
  const names = Array.from({ length: 40 }, (_, index) => `t${index}`);
  const tenants = Object.fromEntries(names.map((name) => [name, keyed(name)]));
  const { stint } = await startGateway({}, { tenants });
  const scrape = async () => (await stint.control('/metrics')).text.trimEnd().split('\n');
  const visit = (name, index) =>
    stint.call(
      `/${name}`,
      by(name, { headers: { 'stint-user': name }, from: `127.0.1.${index + 1}` }),
    );
  await visit(names[0], 0);
  const few = await scrape();
  await Promise.all(names.map(visit));
  const many = await scrape();
  assert.equal(many.length, few.length);
  for (const line of many)
    assert.match(line, /^# (HELP|TYPE) stint_\w+ .+|^stint_\w+(\{(\w+="[^"]*",?)+\})? [-+\d.e]+$/);
  assert.ok(
    many.some((line) => /^stint_\w+_total\{.*route="api".*\} 41$/.test(line)),
    many.join('\n'),
  );
});

test('every log line is a JSON event, and calls are logged only when asked', async () => {
  const { stint, upstream } = await startGateway();
  await stint.call('/', by());
  await stint.reload({ ...gateway(upstream.url), log: { calls: true } });
  await stint.call('/', by());
  await stint.stop();
  assert.equal(stint.logs.length, stint.stderr.trimEnd().split('\n').length);
  for (const line of stint.logs) assert.ok(line.event && line.level && Date.parse(line.time));
  assert.equal(
    stint.logs.filter((line) => line.tenant === 'acme' && line.status === 200).length,
    1,
  );
});

test('the control port serves its OpenAPI document', async () => {
  const { stint } = await startGateway();
  assert.deepEqual((await stint.admin('/openapi.json')).paths, openApi().paths);
});

// Bound: Time for the body of such an event to arrive
test("bodies that trickle in do not keep Stripe's events out", async () => {
  const { stint } = await startGateway();
  const event = { ':method': 'POST', ':path': '/stripe/events' };
  const streams = [];
  for (let connections = 0; connections < 4; connections++) {
    const { open } = await connectHttp2(stint.controlUrl);
    streams.push(...Array.from({ length: 64 }, () => open(event)));
  }
  const trickle = setInterval(() => streams.forEach((one) => one.writable && one.write(' ')), 500);
  const answers = await Promise.all(streams.map(collect)).finally(() => clearInterval(trickle));
  assert.deepEqual([...new Set(answers.map(({ status }) => status))], [408]);
  assert.notEqual((await call(stint.controlUrl, '/stripe/events', { body: '{}' })).status, 503);
});
