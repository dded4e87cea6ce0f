// Alerts that no threshold sets off: forecasts, runaway spending, breakers and Stripe.
import { startAlerting } from './support/alerts.ts';
import { startBilling } from './support/billing.ts';
import { assert, assertHas, by, keyed, test, waitFor } from './support/index.ts';

const limits = { monthly: { quota: 1000, per: 'month' } };

test('a pace that will exhaust a quota is foretold, and so is the last day of every period', async () => {
  const tenants = { acme: { limits }, slow: { limits }, idle: { limits } };
  const time = '2027-04-07T00:00:00Z';
  const { stint, ops, spend, settled } = await startAlerting({}, { tenants }, { time });
  await spend(400);
  await spend(29, { tenant: 'slow' });
  const [{ data }] = await ops.wait(1, 'quota.forecast');
  assertHas(data, { tenant: 'acme', cause: 'pace', used: 400 });
  for (const { used, exhausted } of [
    data.forecast,
    (await stint.limit('acme', 'monthly')).forecast,
  ]) {
    assert.ok(used > 1995 && used <= 2000, `${used}`);
    assert.match(exhausted, /^2027-04-16T00:0/);
  }
  await spend(1);
  stint.clock.set('2027-04-30T00:00:00Z');
  await ops.wait(3, 'quota.forecast');
  await stint.restart();
  const all = await settled('quota.forecast');
  assert.deepEqual(all.map(({ tenant, cause }) => `${tenant} ${cause}`).sort(), [
    'acme pace',
    'acme period_ending',
    'slow period_ending',
  ]);
  assert.equal(all.find(({ tenant }) => tenant === 'slow').forecast.exhausted, null);
});

test('spending far above its own level alerts once, and steady or late usage does not', async () => {
  const tenants = { acme: keyed('acme'), steady: {}, late: {} };
  const time = '2027-04-07T12:30:00Z';
  const { stint, ops, spend, listed } = await startAlerting({}, { tenants }, { time });
  const earlier = (tenant: string, cost: number) => ({
    tenant,
    cost,
    time: '2027-04-07T09:00:00Z',
  });
  const json = [earlier('acme', 6000), earlier('steady', 120_000), earlier('late', 1e6)];
  await stint.admin('/v1/events', { json });
  await spend(5000, { tenant: 'steady' });
  await stint.statuses(2, '/big', by());
  const [{ data }] = await ops.wait(1, 'spending.runaway');
  assertHas(data, { tenant: 'acme', unit: 'credits', usual_minute: 100 });
  await stint.restart();
  await stint.statuses(5, '/big', by());
  await stint.statuses(4, '/paid', by());
  await ops.wait(3, 'spending.runaway');
  const all = (await listed('spending.runaway')).map(({ data }) => `${data.scope} ${data.unit}`);
  assert.deepEqual(all, ['tenant credits', 'tenant usd', 'upstream usd']);
});

test('a busy hour that is more than a day old hides no runaway', async () => {
  const tenants = { acme: {}, other: {} };
  const time = '2027-04-07T12:56:00Z';
  const { stint, ops, spend } = await startAlerting({}, { tenants }, { time });
  const json = { tenant: 'acme', cost: 600_000, time: '2027-04-06T12:10:00Z' };
  await stint.admin('/v1/events', { json });
  await spend(6000);
  await spend(6000, { tenant: 'other' });
  await ops.wait(1, 'spending.runaway');
  stint.clock.set('2027-04-07T13:01:00Z');
  await spend(50_000);
  const [, { data }] = await ops.wait(2, 'spending.runaway');
  assertHas(data, { tenant: 'acme', last_minute: 50_000, usual_minute: 100 });
});

test('a breaker that opens is an alert', async () => {
  const { stint, upstream, ops, config } = await startAlerting();
  await stint.reload({
    ...config,
    upstreams: { app: { url: upstream.url, breaker: { open: '1min' } } },
  });
  upstream.respond = (response) => response.writeHead(500).end();
  await stint.statuses(25, '/', by());
  assert.deepEqual((await ops.wait(1, 'breaker.opened'))[0].data, { upstream: 'app' });
});

test('usage that Stripe keeps refusing is an alert', async () => {
  const tenants = { acme: { stripe_customer: 'cus_acme', ...keyed('acme') } };
  const policy = { tenants, alerts: { stuck_after: '100ms' } };
  const { stint, stripe, use } = await startBilling(policy, { credits: 'api_requests' });
  stripe.fault = () => '429';
  await use('acme', 1);
  const { data } = await waitFor(
    async () => (await stint.admin('/v1/alerts?type=export.stuck')).items[0],
  );
  assertHas(data, { export: 'stripe', cause: 'undelivered' });
  assert.match(data.reason, /429/);
});
