// Stint with prices and a clock, before an upstream, with Stripe's stand-in behind it.
import { by, startStint } from './stint.ts';
import { startStripe, STRIPE_KEY } from './stripe.ts';
import { waitFor } from './test.ts';
import { startUpstream } from './upstream.ts';

export const HOOK_SECRET = 'whsec_for_the_tests';

/** Starts on the last day of 2026. /big costs 1,000 credits, /paid $0.25, and /fail answers 500. */
export async function startBilling(policy: Record<string, any>, meters?: Record<string, string>) {
  const upstream = await startUpstream((response, { url }) =>
    response.writeHead(url.endsWith('/fail') ? 500 : 200).end(),
  );
  const stripe = await startStripe();
  const config = {
    upstreams: { app: { url: upstream.url } },
    routes: [
      { name: 'big', match: '/big', upstream: 'app', cost: 1000 },
      { name: 'paid', match: '/paid/*', upstream: 'app', price: 0.25 },
      { name: 'api', match: '/*', upstream: 'app' },
    ],
    stripe: {
      key: STRIPE_KEY,
      url: stripe.url,
      every: '100ms',
      webhook_secret: HOOK_SECRET,
      meters,
    },
    ...policy,
  };
  const stint = await startStint(config, { time: '2026-12-31T12:00:00Z' });
  stripe.now = () => stint.clock.now();

  const invoice = (tenant: string, time = 'current') =>
    stint.admin(`/v1/tenants/${encodeURIComponent(tenant)}/invoices/${time}`);
  const closed = (tenant: string, time: string) =>
    waitFor(async () => {
      const found = await invoice(tenant, time);
      return found.status === 'closed' && found;
    }, `${tenant}'s invoice for ${time} to close`);
  const deliveries = async (state: string) =>
    (await stint.admin(`/v1/deliveries?state=${state}`)).items;
  const use = (tenant: string, count: number, path = '/') =>
    stint.statuses(count, path, by(tenant));
  return { stint, upstream, stripe, config, invoice, closed, deliveries, use };
}

/** An invoice's lines, in short. */
export const linesOf = (invoice) =>
  invoice.lines.map(
    ({ late, plan, kind, quantity, amount }) =>
      `${late ? 'late ' : ''}${plan} ${kind} ${quantity} = ${amount}`,
  );
