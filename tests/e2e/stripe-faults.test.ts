import { startBilling } from './support/billing.ts';
import { assert, by, eventually, keyed, load, test } from './support/index.ts';
import type { Fault } from './support/stripe.ts';

const FAULTS: Fault[] = ['lost before', 'lost after', '429', '500 before', '500 after'];
const names = (count: number) => Array.from({ length: count }, (_, index) => `t${index}`);
const customers = (list: string[], more = {}) =>
  Object.fromEntries(
    list.map((name) => [name, { stripe_customer: `cus_${name}`, ...keyed(name), ...more }]),
  );

/** Runs the clock fast until `check` passes, so that back-off takes no time. */
const hurry = (stint, check: () => unknown) =>
  eventually(() => (stint.clock.advance(20_000), check()));

const emptied = (stint) =>
  hurry(stint, async () => {
    for (const state of ['waiting', 'sending', 'failed'])
      assert.deepEqual((await stint.admin(`/v1/deliveries?state=${state}&limit=1`)).items, []);
  });

test("Stripe's totals equal the ledger's for 1,000 customers, through every fault and kill -9", async () => {
  const list = names(1000);
  const { stint, stripe } = await startBilling(
    { tenants: customers(list) },
    { credits: 'api_requests' },
  );
  let seed = 7;
  stripe.fault = () => FAULTS[(seed = (seed * 48271) % 2147483647) % 40];
  for (let round = 0; round < 4; round++) {
    const send = (index, agent) =>
      stint.call(index % 7 ? '/' : '/big', by(list[(index + round * 600) % 1000], { agent }));
    const goal = stripe.requests.length + round * 100;
    await load({ calls: 600, send });
    await hurry(stint, () => assert.ok(stripe.requests.length >= goal));
    await stint.kill();
    await stint.start();
  }
  const { rows } = await stint.usage({ group_by: 'tenant', from: '2026-12-01' });
  assert.equal(rows.length, 1000);
  const total = rows.reduce((sum, { credits }) => sum + credits, 0);
  const billed = () => stripe.events.reduce((sum, { value }) => sum + value, 0);
  for (let before; (before = billed()) < total; )
    await hurry(stint, () => assert.ok(billed() > before));
  await emptied(stint);
  for (const { tenant, credits } of rows)
    assert.equal(stripe.sum(`cus_${tenant}`), credits, tenant);
  assert.ok(stripe.duplicates > 0);
});

test('an invoice is made once, whatever befalls each of its steps, even a day before the next', async () => {
  const list = names(FAULTS.length + 2);
  const pricing = { base: 49, usage: { requests: { price: 1 }, credits: { price: 0.002 } } };
  const billing = await startBilling({
    plans: { pro: { pricing } },
    tenants: customers(list, { plan: 'pro' }),
  });
  const { stint, stripe, use } = billing;
  const met = new Set<string>();
  let restarts = Promise.resolve();
  stripe.fault = async ({ method, path, fields }) => {
    const owner = fields.customer ?? stripe.invoices.find(({ id }) => path.includes(id)).customer;
    const step = `${owner} ${path} ${fields.amount}`;
    if (method !== 'POST' || met.has(step)) return undefined;
    met.add(step);
    const index = list.indexOf(owner.slice(4));
    if (index < FAULTS.length) return FAULTS[index];
    restarts = restarts.then(async () => {
      await stint.kill();
      stint.clock.advance(25 * 3_600_000);
      await stint.start();
    });
    return FAULTS[index - FAULTS.length];
  };
  for (const name of list) await use(name, 1, '/big');
  stint.clock.set('2027-01-01T01:00:00Z');
  await hurry(stint, () =>
    assert.equal(stripe.invoices.filter(({ status }) => status === 'open').length, list.length),
  );
  await restarts;
  await emptied(stint);
  assert.equal(met.size, list.length * 4);
  assert.equal(stripe.invoices.length, list.length);
  for (const { id } of stripe.invoices) {
    const items = stripe.items.filter(({ invoice }) => invoice === id);
    assert.deepEqual(items.map(({ amount }) => amount).sort(), ['100', '200']);
  }
});

test('an invoice that Stripe can look for but not make backs off, and fails in the end', async () => {
  const { stint, stripe, use, deliveries } = await startBilling({
    plans: { pro: { pricing: { usage: { requests: { price: 1 } } } } },
    tenants: customers(['acme'], { plan: 'pro' }),
  });
  stripe.fault = ({ method }) => (method === 'POST' ? '500 before' : undefined);
  await use('acme', 1);
  stint.clock.set('2027-01-01T01:00:00Z');
  await hurry(stint, async () => {
    const [{ due, changed }] = await deliveries('waiting');
    assert.ok(Date.parse(due) - Date.parse(changed) > 1000);
  });
  stint.clock.set('2027-02-06T00:00:00Z');
  await hurry(stint, async () => assert.match((await deliveries('failed'))[0].reason, /HTTP 500/));
});
