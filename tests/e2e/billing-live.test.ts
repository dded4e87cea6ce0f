// On the true clock, since libfaketime hides timed waits from ThreadSanitizer.
import { assert, by, gateway, startStint, startUpstream, test, waitFor } from './support/index.ts';
import { startStripe, STRIPE_KEY } from './support/stripe.ts';

test('no call is lost or billed twice while periods close and the policy changes', async () => {
  const [upstream, stripe] = [await startUpstream(), await startStripe()];
  const stint = await startStint({
    ...gateway(upstream.url),
    tenants: undefined,
    plans: { payg: { pricing: { usage: { requests: { price: 1 } } } } },
    billing: { close_after: '0s' },
    stripe: {
      key: STRIPE_KEY,
      url: stripe.url,
      every: '100ms',
      meters: { credits: 'api_requests' },
    },
  });
  const json = { plan: 'payg', stripe_customer: 'cus_acme' };
  await stint.admin('/v1/tenants/acme', { method: 'PUT', json });
  await stint.admin('/v1/tenants/acme/keys', { json: { name: 'k', secret: by().key } });
  const closed = async () => (await stint.admin('/v1/invoices')).items;

  let calls = 0;
  let calling = true;
  const traffic = (async () => {
    for (; calling; calls += 20) assert.deepEqual(await stint.load(20, '/', by()), { 200: 20 });
  })();
  const anchor = new Date(Date.now() + 1500);
  await stint.admin('/v1/tenants/acme', { method: 'PATCH', json: { anchor } });
  await stint.reload();
  await waitFor(async () => (await closed()).length);
  calling = false;
  await traffic;

  const preview = await stint.admin('/v1/tenants/acme/invoices/current');
  const dollars = ({ total }) => Number(total.usd ?? 0);
  const billed = (await closed()).reduce((sum, invoice) => sum + dollars(invoice), 0);
  assert.equal(billed + dollars(preview), calls);
  await waitFor(() => stripe.sum('cus_acme') === calls);
});
