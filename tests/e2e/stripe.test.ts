import { HOOK_SECRET, startBilling } from './support/billing.ts';
import {
  assert,
  assertHas,
  by,
  eventually,
  keyed,
  test,
  unixSeconds,
  waitFor,
} from './support/index.ts';
import type { StripeRequest } from './support/stripe.ts';

const METERS = { credits: 'api_requests' };
const customer = (name: string, more = {}) => ({
  [name]: { stripe_customer: `cus_${name}`, ...keyed(name), ...more },
});
const fixed = {
  limits: { monthly: { quota: 1000, per: 'month', on_exceed: 'overage' } },
  pricing: { base: 49, overage: { monthly: { price: 0.002 } }, cost: { markup: '100%' } },
};

/** Tells Stint, as Stripe does, that the report evt_1 is ready. */
async function postReport({ stint, stripe }, secret = HOOK_SECRET, ageSeconds = 0) {
  const body = JSON.stringify({ id: 'evt_1', type: 'v1.billing.meter.error_report_triggered' });
  const timestamp = Math.floor(stint.clock.now() / 1000) - ageSeconds;
  const signature = stripe.client.webhooks.generateTestHeaderString({
    payload: body,
    secret,
    timestamp,
  });
  const headers = { 'stripe-signature': signature };
  return (await stint.control('/stripe/events', { key: undefined, body, headers })).status;
}

test('usage is stamped with its time and split at the end of a period; failed calls are left out', async () => {
  const anchor = '2027-01-15T10:20:30Z';
  const tenants = { ...customer('acme', { anchor }), team: { parent: 'acme', ...keyed('team') } };
  const { stint, stripe, use } = await startBilling({ tenants }, { ...METERS, usd: 'api_dollars' });
  stripe.fault = () => '429';
  stint.clock.set('2027-01-15T10:20:00Z');
  await use('acme', 2, '/big');
  await use('team', 3, '/paid/ok');
  await use('acme', 2, '/paid/fail');
  stint.clock.set('2027-01-15T10:21:00Z');
  await use('acme', 4);
  stripe.fault = () => undefined;
  await eventually(() => {
    assert.equal(stripe.sum('cus_acme', 'api_requests', 0, unixSeconds(anchor)), 2003);
    assert.equal(stripe.sum('cus_acme', 'api_requests', unixSeconds(anchor)), 4);
    assert.equal(stripe.sum('cus_acme', 'api_dollars'), 0.75);
  });
  const json = {
    tenant: 'acme',
    unit: 'credits',
    amount: -1000,
    reason: 'Refund',
    affects: 'bill',
  };
  await stint.admin('/v1/adjustments', { json });
  await waitFor(() => stripe.sum('cus_acme') === 1007);

  assertHas(await stint.run('stripe', 'compare'), {
    code: 0,
    stdout: '2 sums compared, 0 differ.\n',
  });
  stripe.events.pop();
  const { code, stdout } = await stint.run('stripe', 'compare', '--tenant', 'acme');
  assert.equal(code, 1);
  assert.match(stdout, /cus_acme +api_requests +1,?007 +2,?007 +-1,?000/);
});

test('a fixed plan is invoiced for all but its base fee, and pay-per-use for what has no meter', async () => {
  const usage = { credits: { price: 1 } };
  const { stint, stripe, use } = await startBilling(
    {
      plans: { fixed, payg: { pricing: { currency: 'jpy', exchange_rate: 150, usage, cost: {} } } },
      tenants: {
        ...customer('acme', { plan: 'fixed' }),
        ...customer('quiet', { plan: 'fixed' }),
        ...customer('bob', { plan: 'payg' }),
      },
    },
    METERS,
  );
  stint.clock.set('2027-01-31T10:00:00Z');
  await use('acme', 3, '/big');
  await use('bob', 2, '/paid/ok');
  stint.clock.set('2027-02-01T01:00:00Z');
  await waitFor(() => stripe.invoices.filter(({ status }) => status === 'open').length === 2);
  assert.deepEqual(
    stripe.items
      .map(({ customer, amount, currency }) => `${customer} ${amount} ${currency}`)
      .sort(),
    ['cus_acme 400 usd', 'cus_bob 75 jpy'],
  );
  await waitFor(() => stripe.sum('cus_bob') === 2);
  assert.equal(stripe.sum('cus_acme'), 0);
});

for (const fault of ['lost after', 'lost before'] as const) {
  test(`an event that was ${fault} a day ago is reconciled, and not sent blind`, async () => {
    const { stint, stripe, use, deliveries } = await startBilling(
      { tenants: customer('acme') },
      METERS,
    );
    await use('acme', 1);
    await waitFor(() => stripe.sum('cus_acme') === 1);
    stripe.fault = () => fault;
    await use('acme', 1, '/big');
    await waitFor(async () => (await deliveries('waiting'))[0]?.reason);
    await use('acme', 2);
    await stint.kill();
    stint.clock.advance(30 * 3_600_000);
    stripe.fault = () => undefined;
    await stint.start();
    await waitFor(() => stripe.sum('cus_acme') >= 1003);
    assert.deepEqual(
      stripe.events.map(({ value }) => value),
      [1, 1000, 2],
    );
    assert.deepEqual(await deliveries('failed'), []);
  });
}

test('what cannot be delivered is listed with its reason, blocks nothing, and can be retried', async () => {
  const billing = await startBilling({ tenants: customer('acme') }, METERS);
  const { stint, stripe, config, use, deliveries } = billing;
  await stint.reload({ ...config, stripe: { ...config.stripe, key: 'sk_test_wrong' } });
  await use('acme', 1, '/big');
  const { id, reason } = await waitFor(async () =>
    (await deliveries('waiting')).find((d) => d.reason),
  );
  assert.equal(reason, 'HTTP 401: stripe.key is refused');
  await stint.stop();
  stint.clock.advance(40 * 86_400_000);
  await stint.restart(config);
  await use('acme', 1);
  await waitFor(() => stripe.sum('cus_acme') === 1);
  await eventually(async () => {
    assert.match((await stint.run('delivery', 'list')).stdout, /stripe.usage +acme .*35 days/);
    assert.match((await stint.control('/metrics')).text, /^stint_deliveries_failed 1$/m);
  });
  assert.equal((await stint.run('delivery', 'retry', id)).code, 0);
  await waitFor(async () => (await deliveries('failed')).length);
  assert.equal((await stint.admin(`/v1/deliveries/${id}`)).body.includes('"value":1000'), true);
  assert.equal((await stint.run('delivery', 'dismiss', id)).code, 0);
  assert.deepEqual(await deliveries('failed'), []);
});

test("Stripe's late refusal reaches the failure list only with its signature, and a retry bills it", async () => {
  const { stint, stripe, use, deliveries } = await startBilling(
    { tenants: customer('acme') },
    METERS,
  );
  await use('acme', 1, '/big');
  await waitFor(async () => (await deliveries('delivered')).length);
  const sample = { error_message: 'No customer', request: stripe.events.pop() };
  const error_types = [{ code: 'meter_event_customer_not_found', sample_errors: [sample] }];
  stripe.reports.set('evt_1', { reason: { error_count: 3, error_types } });
  const post = (secret: string, ageSeconds = 0) =>
    postReport({ stint, stripe }, secret, ageSeconds);
  assert.deepEqual([await post('whsec_wrong'), await post(HOOK_SECRET, 400)], [400, 400]);
  assert.deepEqual([await post(HOOK_SECRET), await post(HOOK_SECRET)], [200, 200]);
  await waitFor(async () => (await deliveries('failed')).length === 2);
  const reasons = (await deliveries('failed')).map(({ reason }) => reason).sort();
  assert.match(reasons[0], /refused 2 more events/);
  assert.match(reasons[1], /refused it later \(meter_event_customer_not_found\): No customer/);
  const retryAll = async (...filter) =>
    JSON.parse((await stint.run('delivery', 'retry-all', '--json', ...filter)).stdout).retried;
  assert.deepEqual(
    [await retryAll('--kind', 'alert.slack'), await retryAll('--tenant', 'acme')],
    [0, 1],
  );
  await waitFor(async () => (await deliveries('delivered')).length);
  assert.equal(stripe.sum('cus_acme'), 1000);
});

test('every request is the one that the official client sends for the same call', async () => {
  const tenants = { ...customer('acme', { plan: 'fixed' }), ...customer('bob') };
  const { stint, stripe } = await startBilling({ plans: { fixed }, tenants }, METERS);
  const failed = new Set();
  stripe.fault = ({ method, path }) =>
    method === 'POST' && failed.size < failed.add(path).size ? '500 after' : undefined;
  for (const name of ['acme', 'acme', 'bob']) await stint.call('/big', by(name));
  stint.clock.set('2027-01-01T01:00:00Z');
  await waitFor(() => stripe.requests.some(({ path }) => /invoice_0$/.test(path)));
  assert.equal((await stint.run('stripe', 'compare', '--from', '2026-12-01')).code, 0);
  await stint.stop();

  const { billing, invoices, invoiceItems } = stripe.client;
  const calls = {
    'POST /v1/billing/meter_events': (p) => billing.meterEvents.create(p),
    'GET /v1/billing/meters': (p) => billing.meters.list(p),
    'GET /v1/billing/meters/mtr_api_requests/event_summaries': (p) =>
      billing.meters.listEventSummaries('mtr_api_requests', p),
    'POST /v1/invoices': (p) => invoices.create(p),
    'GET /v1/invoices': (p) => invoices.list(p),
    'POST /v1/invoiceitems': (p) => invoiceItems.create(p),
    'GET /v1/invoiceitems': (p) => invoiceItems.list(p),
    'POST /v1/invoices/invoice_0/finalize': (p) => invoices.finalizeInvoice('invoice_0', p),
    'GET /v1/invoices/invoice_0': () => invoices.retrieve('invoice_0'),
  };
  const essence = ({ method, path, fields, headers }: StripeRequest) => {
    const type = method === 'POST' && headers['content-type'];
    return [method, path, fields, type, headers.authorization, headers['stripe-version']];
  };
  const ours = stripe.requests.splice(0);
  for (const [name, call] of Object.entries(calls)) {
    const request = ours.find(({ method, path }) => `${method} ${path}` === name);
    assert.ok(request, name);
    const parameters = {};
    for (const [field, value] of Object.entries(request.fields)) {
      const [outer, inner] = field.split(/[[\]]/);
      parameters[outer] = inner ? { ...parameters[outer], [inner]: value } : value;
    }
    await call(parameters).catch((error) => assert.match(error.message, /already/i));
    assert.deepEqual(essence(request), essence(stripe.requests.pop()));
  }
});

test('a plan with limits and no prices sends its usage to the meters, and makes no invoice', async () => {
  const plans = { pro: { limits: { monthly: { quota: 100000, per: 'month', grace: '5min' } } } };
  const calendar = { timezone: 'Europe/Istanbul', anchor: '2027-01-31' };
  const tenants = {
    holding: {},
    ...customer('acme', { parent: 'holding', plan: 'pro', ...calendar }),
  };
  const { stint, stripe, use, closed } = await startBilling({ plans, tenants }, METERS);
  await use('acme', 2, '/big');
  await stint.admin('/v1/check', { json: { tenant: 'acme', cost: 30 } });
  await stint.admin('/v1/events', { json: { id: 'e1', tenant: 'acme', cost: 4 } });
  await waitFor(() => stripe.sum('cus_acme') === 2034);
  stint.clock.set('2027-01-31T00:00:00Z');
  await closed('acme', '2027-01-01');
  assert.deepEqual(
    (await stint.admin('/v1/deliveries?kind=stripe.invoice&state=waiting')).items,
    [],
  );
  assert.deepEqual(stripe.invoices, []);
});

test('amounts are written as Stripe wants them in each kind of currency', async () => {
  const expected = { usd: 1224, jpy: 12, isk: 1200, ugx: 1200, huf: 1224, kwd: 12240, tnd: 12240 };
  const codes = Object.keys(expected);
  const plan = (currency: string) => {
    const rate = currency === 'usd' ? {} : { exchange_rate: 2.345 };
    return { pricing: { currency, ...rate, usage: { requests: { price: 12.236 } } } };
  };
  const { stint, stripe, use } = await startBilling({
    plans: Object.fromEntries(codes.map((code) => [code, plan(code)])),
    tenants: Object.assign({}, ...codes.map((code) => customer(code, { plan: code }))),
  });
  for (const code of codes) await use(code, 1);
  const json = { tenant: 'kwd', unit: 'usd', amount: '-1', reason: 'Outage', affects: 'bill' };
  await stint.admin('/v1/adjustments', { json });
  stint.clock.set('2027-01-01T01:00:00Z');
  await waitFor(() => stripe.items.length === codes.length + 1);
  assert.deepEqual(
    stripe.items.map(({ currency, amount }) => `${currency} ${amount}`).sort(),
    [...Object.entries(expected).map((entry) => entry.join(' ')), 'kwd -2350'].sort(),
  );
});

test('an event from before a new tenant began is billed, but history loaded before its prices is not', async () => {
  const plans = { payg: { pricing: { usage: { credits: { price: 1 } } } } };
  const tenants = customer('acme', { plan: 'payg' });
  const { stint, stripe, invoice, closed } = await startBilling({ plans, tenants }, METERS);
  const report = (tenant: string, cost: number, time: string) =>
    stint.admin('/v1/events', { json: { tenant, cost, time } });
  const [november, december] = ['2026-11-30T23:30:00Z', '2026-12-01T00:30:00Z'];
  await stint.admin('/v1/tenants/old', { method: 'PUT', json: {} });
  await report('old', 900, december);
  const json = { plan: 'payg', stripe_customer: 'cus_old' };
  await stint.admin('/v1/tenants/old', { method: 'PATCH', json });
  await stint.admin('/v1/events', { json: { tenant: 'old', cost: 1 } });
  await report('acme', 20, november);
  await report('acme', 3, december);
  await waitFor(() => stripe.sum('cus_acme') === 23 && stripe.sum('cus_old') > 0);
  assert.equal(stripe.sum('cus_acme', 'api_requests', 0, unixSeconds('2026-12-01T00:00:00Z')), 20);

  stint.clock.set('2027-01-01T01:00:00Z');
  assertHas(await closed('acme', '2026-12-31'), { total: { usd: '23.00' } });
  assertHas(await closed('old', '2026-12-31'), { total: { usd: '1.00' } });
  await report('acme', 5, november);
  assertHas(await invoice('acme'), { total: { usd: '5.00' } });
  assert.equal(stripe.sum('cus_old'), 1);
});

test('what failed for a mistyped customer goes to the right one when it is retried', async () => {
  const plans = { payg: { pricing: { cost: {} } } };
  const tenants = (stripe_customer: string) => customer('acme', { plan: 'payg', stripe_customer });
  const billing = await startBilling({ plans, tenants: tenants('cs_acme') }, METERS);
  const { stint, stripe, config, use, deliveries } = billing;
  await use('acme', 1, '/paid/ok');
  await waitFor(async () => (await deliveries('delivered')).length);
  const sample_errors = [{ request: stripe.events.pop() }];
  const error_types = [{ code: 'meter_event_customer_not_found', sample_errors }];
  stripe.reports.set('evt_1', { reason: { error_count: 1, error_types } });
  await postReport(billing);
  stint.clock.set('2027-01-01T01:00:00Z');
  await waitFor(async () => (await deliveries('failed')).length === 2);

  await stint.reload({ ...config, tenants: tenants('cus_acme') });
  await stint.run('delivery', 'retry-all');
  await waitFor(() => stripe.invoices[0]?.status === 'open' && stripe.events.length);
  assertHas(stripe.items[0], { customer: 'cus_acme', amount: '25' });
  assert.deepEqual([stripe.sum('cus_acme'), stripe.events.length, stripe.items.length], [1, 1, 1]);
});
