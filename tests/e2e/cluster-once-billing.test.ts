// Periods close once, and Stripe hears once, of the usage of all nodes.
import { startReceiver } from './support/alerts.ts';
import { linesOf } from './support/billing.ts';
import { startCluster } from './support/cluster.ts';
import { assert, assertHas, eventually, keyed, test } from './support/index.ts';
import { check, holderOf } from './support/once.ts';
import { startStripe, STRIPE_KEY } from './support/stripe.ts';

async function startBillingCluster(count: number) {
  const [stripe, ops] = await Promise.all([startStripe(), startReceiver()]);
  const config = {
    routes: [{ name: 'api', match: '/*' }],
    plans: { pro: { pricing: { usage: { credits: { price: 1 } } } } },
    tenants: { acme: { plan: 'pro', stripe_customer: 'cus_acme', ...keyed('acme') } },
    alerts: { channels: { ops: ops.channel } },
    stripe: {
      key: STRIPE_KEY,
      url: stripe.url,
      every: '100ms',
      meters: { credits: 'api_requests' },
    },
  };
  const cluster = await startCluster(config, { nodes: count, time: '2026-12-31T12:00:00Z' });
  const order = await holderOf('billing', cluster);
  stripe.now = () => order[0].clock.now();
  return {
    order,
    stripe,
    ops,
    december: (node) => node.admin('/v1/tenants/acme/invoices/2026-12-31T13:00:00Z'),
    endPeriod: () => order.forEach((node) => node.clock.set('2027-01-02T12:00:00Z')),
    stripeHas: (sum: number) => eventually(() => assert.equal(stripe.sum('cus_acme'), sum)),
  };
}

const creditsOn = (invoice) => linesOf(invoice).find((line) => line.includes('usage'));

test('Stripe and the invoice have the usage of every node, once, through a change of hands', async () => {
  const { order, december, endPeriod, stripeHas } = await startBillingCluster(3);
  const [biller, ...others] = order;
  for (const node of order) await check(node, { cost: 5 });
  await stripeHas(15);
  assert.equal(creditsOn(await december(others[0])), 'pro usage 15 = 15.00');
  await check(biller, { cost: 2 });
  await biller.stop();
  await check(others[1], { cost: 3 });
  await stripeHas(20);
  endPeriod();
  await eventually(async () => assertHas(await december(others[0]), { status: 'closed' }));
  const { items } = await others[1].admin('/v1/invoices');
  assert.deepEqual(items.map(creditsOn), ['pro usage 20 = 20.00']);
  assertHas(items[0], { partial: undefined });
});

test('a period waits for a dead node, says why, and closes when that is back', async () => {
  const { order, ops, december, endPeriod, stripeHas } = await startBillingCluster(2);
  const [biller, dead] = order;
  const { node: id } = await dead.admin('/v1/site');
  await check(dead, { cost: 7 });
  await dead.kill();
  endPeriod();
  const [alert] = await ops.wait(1, 'period.waiting');
  assert.match(alert.summary, new RegExp(`stint node retire ${id}`));
  const waiting = await december(biller);
  assert.notEqual(waiting.status, 'closed');
  assertHas(waiting, { partial: true });
  assertHas(waiting.behind[0], { id });
  await dead.start();
  await eventually(async () =>
    assertHas(await december(biller), { status: 'closed', partial: undefined }),
  );
  assert.equal(creditsOn(await december(dead)), 'pro usage 7 = 7.00');
  await stripeHas(7);
});

test('retiring a dead node lets the period close, and the invoice says what it may lack', async () => {
  const { order, ops, december, endPeriod } = await startBillingCluster(2);
  const [dead, other] = order;
  const { node: id } = await dead.admin('/v1/site');
  await check(other, { cost: 4 });
  await dead.kill();
  endPeriod();
  await ops.wait(1, 'period.waiting');
  await other.admin(`/v1/nodes/${id}/retire`, { method: 'POST' });
  await eventually(async () => assertHas(await december(other), { status: 'closed' }));
  const invoice = await december(other);
  assert.equal(creditsOn(invoice), 'pro usage 4 = 4.00');
  assertHas(invoice.behind[0], { id, state: 'retired' });
  for (const words of [[], ['acme', '2026-12-31T13:00:00Z']]) {
    const print = async (...rest) => (await other.run('invoice', ...words, ...rest)).stdout;
    assert.match(await print(), new RegExp(`is partial: .* node ${id}`));
    assert.match(await print('--csv'), /,amount,partial\r\n.*,4\.00,true\r\n/);
  }
});
