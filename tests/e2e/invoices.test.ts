import { linesOf, startBilling } from './support/billing.ts';
import { assert, assertHas, by, keyed, Stint, test } from './support/index.ts';

const monthly = { quota: 2000, per: 'month', on_exceed: 'overage' };
const pro = {
  limits: { monthly },
  pricing: {
    base: 49,
    usage: { requests: { included: 2, price: 0.1 } },
    overage: { monthly: { price: 1.5, per: 1000 } },
    cost: { markup: '20%' },
  },
};
const flat = (base: number, price: number) => ({
  pricing: { base, usage: { requests: { price } } },
});
const on = (plan: string, name = 'acme', more = {}) => ({
  [name]: { plan, ...keyed(name), ...more },
});

test('an invoice has the base fee, usage, overage, cost and credits, and no failed call', async () => {
  const { stint, invoice, closed, use } = await startBilling({
    plans: { pro },
    tenants: on('pro'),
  });
  stint.clock.set('2027-01-10T00:00:00Z');
  await use('acme', 3, '/big');
  await use('acme', 2, '/paid/ok');
  await use('acme', 4, '/paid/fail');
  for (const [unit, amount] of Object.entries({ usd: '-5', requests: -1 }))
    await stint.admin('/v1/adjustments', {
      json: { tenant: 'acme', unit, amount, reason: 'Outage', affects: 'bill' },
    });
  const preview = await invoice('acme');
  assert.deepEqual(linesOf(preview), [
    'pro base 1 = 49.00',
    'pro usage 4 = 0.20',
    'pro overage 1002 = 1.50',
    'pro cost 0.5 = 0.60',
    'pro adjustment -5 = -5.00',
  ]);
  assertHas(preview, { status: 'open', total: { usd: '46.30' }, to: '2027-02-01T00:00:00Z' });
  await stint.restart();
  stint.clock.set('2027-02-01T01:00:00Z');
  assertHas(await closed('acme', '2027-01-10'), { id: preview.id, lines: preview.lines });
});

test('a closed period never changes: late usage is on the next, once, at the old price', async () => {
  const plans = { basic: flat(10, 1) };
  const billing = await startBilling({ plans, tenants: on('basic') });
  const { stint, upstream, config, invoice, closed, use } = billing;
  stint.clock.set('2027-01-31T23:58:00Z');
  await use('acme', 2);
  const release = upstream.hold();
  const slow = stint.call('/', by());
  await upstream.waitForCalls(3);
  stint.clock.set('2027-02-01T00:30:00Z');
  await stint.reload({ ...config, plans: { basic: flat(20, 7) } });
  stint.clock.set('2027-02-01T01:00:00Z');
  const january = await closed('acme', '2027-01-31');
  assert.deepEqual(linesOf(january), ['basic base 1 = 10.00', 'basic usage 2 = 2.00']);

  release();
  await slow;
  await use('acme', 1);
  const february = ['basic base 1 = 20.00', 'basic usage 1 = 7.00', 'late basic usage 1 = 1.00'];
  assert.deepEqual(linesOf(await invoice('acme')), february);
  await stint.kill();
  stint.clock.set('2027-04-01T01:00:00Z');
  await stint.start();
  assert.deepEqual(linesOf(await closed('acme', '2027-03-01')), ['basic base 1 = 20.00']);
  assert.deepEqual(linesOf(await invoice('acme', '2027-02-01')), february);
  assert.deepEqual(await invoice('acme', '2027-01-31'), january);
});

test('a change of plan splits the base fee by time and the usage by plan, within an hour too', async () => {
  const plans = { free: {}, basic: flat(31, 1), plus: flat(62, 2) };
  const { stint, config, closed, use } = await startBilling({ plans, tenants: on('free') });
  for (const [plan, day] of Object.entries({ basic: '02', plus: '12', free: '30' })) {
    stint.clock.set(`2027-01-${day}T00:01:00Z`);
    await use('acme', 1);
    await stint.restart({ ...config, tenants: on(plan) });
    await use('acme', 2);
  }
  stint.clock.set('2027-02-01T01:00:00Z');
  assert.deepEqual(linesOf(await closed('acme', '2027-01-15')), [
    'basic base 1 = 10.00',
    'basic usage 3 = 3.00',
    'plus base 1 = 36.00',
    'plus usage 3 = 6.00',
  ]);
});

test('a parent pays for the children that do not pay for themselves, while they are its own', async () => {
  const { stint, invoice, use } = await startBilling({
    plans: { pro, basic: flat(0, 1) },
    tenants: { ...on('pro'), ...on('basic', 'own', { parent: 'acme' }), ...on('basic', 'other') },
  });
  const put = (parent: string) =>
    stint.admin('/v1/tenants/team', { method: 'PUT', json: { parent } });
  await put('acme');
  await stint.admin('/v1/tenants/team/keys', { json: { name: 'k', secret: by('team').key } });
  stint.clock.set('2027-01-10T00:00:00Z');
  await use('team', 5);
  await use('own', 2, '/big');
  assert.match((await stint.control('/v1/tenants/team/invoices/current')).text, /an ancestor pays/);
  await put('other');
  stint.clock.set('2027-01-10T01:00:00Z');
  await use('team', 1);
  await stint.restart();
  assert.deepEqual(linesOf(await invoice('acme')).slice(1), [
    'pro usage 5 = 0.30',
    'pro overage 5 = 0.01',
  ]);
  assert.deepEqual(linesOf(await invoice('own')), ['basic usage 2 = 2.00']);
  assert.deepEqual(linesOf(await invoice('other')), ['basic usage 1 = 1.00']);
});

test('a stored time zone that cannot be loaded stops billing, which never falls back to UTC', async () => {
  const { stint, config, closed, use } = await startBilling({
    plans: { basic: flat(0, 1) },
    tenants: on('basic', 'acme', { timezone: 'Asia/Kolkata' }),
  });
  await use('acme', 2);
  const { env } = stint.options;
  stint.options.env = { ...env, TZDIR: stint.directory };
  await stint.restart({ ...config, tenants: {} });
  stint.clock.set('2027-01-02T00:00:00Z');
  const cause = /"acme" is billed in the time zone Asia\/Kolkata, which cannot be loaded/;
  assert.match((await stint.waitForLog('billing_stalled')).message, cause);
  const { json } = await stint.control('/v1/tenants/acme/invoices/current');
  assert.equal(json.status, 503);
  assert.match(json.detail, cause);

  stint.options.env = env;
  await stint.restart();
  assertHas(await closed('acme', '2026-12-31'), { total: { usd: '2.00' } });
  assertHas(await stint.admin('/v1/tenants/acme/invoices/current'), {
    from: '2026-12-31T18:30:00Z',
    to: '2027-01-31T18:30:00Z',
  });
});

test('periods follow the zone and anchor, leave no gap when those change, and outlive a tenant', async () => {
  const { stint, closed, use } = await startBilling({ plans: { basic: flat(0, 1) } });
  const json = { plan: 'basic', timezone: 'Asia/Kolkata' };
  await stint.admin('/v1/tenants/acme', { method: 'PUT', json });
  await stint.admin('/v1/tenants/acme/keys', { json: { name: 'k', secret: by().key } });
  const useAt = (time: string, count: number) => (stint.clock.set(time), use('acme', count));
  await useAt('2026-12-31T18:29:00Z', 1);
  await useAt('2026-12-31T18:30:00Z', 2);
  stint.clock.set('2026-12-31T19:30:00Z');
  await closed('acme', '2026-12-31');
  await useAt('2027-01-14T12:00:00Z', 4);
  stint.clock.set('2027-01-15T12:00:00Z');
  await stint.admin('/v1/tenants/acme', { method: 'PATCH', json: { anchor: '2027-01-15' } });
  await use('acme', 8);
  await stint.admin('/v1/tenants/acme', { method: 'DELETE' });
  stint.clock.set('2027-02-20T00:00:00Z');
  await closed('acme', '2027-02-01');
  const { items } = await stint.admin('/v1/invoices?tenant=acme');
  assert.deepEqual(
    items.map(({ from, to, total }) => [from, to, total.usd]),
    [
      ['2026-11-30T18:30:00Z', '2026-12-31T18:30:00Z', '1.00'],
      ['2026-12-31T18:30:00Z', '2027-01-14T18:30:00Z', '6.00'],
      ['2027-01-14T18:30:00Z', '2027-02-14T18:30:00Z', '8.00'],
    ],
  );
});

test('invoices come as pages, CSV and tables, and a project sees only its own', async () => {
  const { stint, closed } = await startBilling({
    projects: { blue: {} },
    tokens: { blue: { role: 'project_admin', project: 'blue', secret: 'blue-admin-token' } },
    plans: { basic: flat(10, 1) },
    tenants: { '=sum': { plan: 'basic' }, acme: { plan: 'basic', project: 'blue' } },
  });
  stint.clock.set('2027-02-02T00:00:00Z');
  await closed('acme', '2027-01-01');
  const first = await stint.admin('/v1/invoices?from=2027-01-01&limit=1');
  const second = await stint.admin(`/v1/invoices?after=${encodeURIComponent(first.next)}`);
  assert.deepEqual(
    [...first.items, ...second.items].map(({ tenant }) => tenant),
    ['=sum', 'acme'],
  );

  const csv = (await stint.control('/v1/invoices?from=2027-01-01&format=csv')).text;
  assert.match(csv, /,'=sum,closed,.*,usd,10\.00\r\n/);
  assert.equal((await stint.run('invoice', '--from', '2027-01-01', '--csv')).stdout, csv);
  assert.match((await stint.run('invoice', 'acme', '2027-01-05')).stdout, /Total +.*10\.00 +usd/);
  assert.match((await stint.run('invoice')).stdout, /acme .*10\.00/);

  const key = 'blue-admin-token';
  const seen = await stint.admin('/v1/invoices?limit=1', { key });
  assert.deepEqual([seen.items[0].tenant, seen.next.split(':')[1]], ['acme', 'acme']);
  assert.equal((await stint.control('/v1/tenants/=sum/invoices/current', { key })).status, 404);
  assert.equal((await stint.control('/v1/deliveries?tenant==sum', { key })).status, 404);
  const json = { stripe_customer: 'cus_of_another_project' };
  assert.equal((await stint.control('/v1/tenants/new', { key, method: 'PUT', json })).status, 403);
});

test('prices that cannot be meant are refused, with the field and the fix', async () => {
  const mistakes: [object, RegExp][] = [
    [{ currency: 'usf' }, /pricing.currency.*not a currency/],
    [{ currency: 'eur' }, /exchange_rate.*one dollar in eur/],
    [{ base: '9,99' }, /pricing.base.*12\.50/],
    [{ cost: { markup: 0.2 } }, /markup.*20%/],
    [{ usage: { request: { price: 1 } } }, /unknown unit "request".*requests/],
    [{ usage: { usd: { price: 1 } } }, /priced with cost/],
    [{ usage: { credits: { included: 5 } } }, /either price or tiers/],
    [{ usage: { credits: { tiers: [{ up_to: 5, price: 1 }] } } }, /last tier/],
    [{ overage: { daily: { price: 1 } } }, /on_exceed: overage/],
  ];
  for (const [pricing, message] of mistakes)
    assert.match((await new Stint({ plans: { pro: { pricing } } }).run('check')).stderr, message);
});

test("a key's own plan is billed at its tenant's prices, from the first day on", async () => {
  const plans = { basic: flat(0, 1), small: flat(0, 9) };
  const { stint, config, invoice, use } = await startBilling({ plans });
  stint.clock.set('2027-01-05T00:30:00Z');
  const acme = { plan: 'basic', ...keyed('acme', { plan: 'small' }) };
  await stint.reload({ ...config, tenants: { acme } });
  stint.clock.set('2027-01-05T09:00:00Z');
  await use('acme', 2);
  await stint.restart();
  assert.deepEqual(linesOf(await invoice('acme')), ['basic usage 2 = 2.00']);
});

test("a key's own plan is billed in the hour in which its tenant begins to pay", async () => {
  const plans = { free: {}, basic: flat(0, 1), small: {} };
  const { stint, invoice, use } = await startBilling({ plans });
  const put = (name: string, json: object) =>
    stint.admin(`/v1/tenants/${name}`, { method: 'PUT', json });
  const addKey = (tenant: string, name: string, plan?: string) =>
    stint.admin(`/v1/tenants/${tenant}/keys`, { json: { name, plan, secret: by(name).key } });
  stint.clock.set('2027-01-05T00:30:00Z');
  await put('new', { plan: 'basic' });
  await addKey('new', 'later', 'small');
  await use('later', 2);

  await put('upgraded', { plan: 'free' });
  await addKey('upgraded', 'plain');
  await addKey('upgraded', 'earlier', 'small');
  await use('plain', 4);
  await put('upgraded', { plan: 'basic' });
  await use('earlier', 3);
  for (const step of [() => {}, () => stint.restart()]) {
    await step();
    assert.deepEqual(linesOf(await invoice('new')), ['basic usage 2 = 2.00']);
    assert.deepEqual(linesOf(await invoice('upgraded')), ['basic usage 3 = 3.00']);
  }
});
