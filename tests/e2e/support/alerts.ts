// Stint with a webhook channel, whose receiver checks signatures with the reference library.
import { Webhook } from 'standardwebhooks';

import { gateway, startStint } from './stint.ts';
import { waitFor } from './test.ts';
import { startUpstream } from './upstream.ts';

export const SECRET = `whsec_${Buffer.from('thirty-two bytes to sign alerts.').toString('base64')}`;

export async function startReceiver() {
  const server = await startUpstream();
  const all = (type?: string) =>
    server.calls
      .map(({ body }) => JSON.parse(body.toString()))
      .filter((alert) => !type || alert.type === type);
  const wait = async (count: number, type?: string) => {
    await waitFor(() => all(type).length >= count, `${count} alerts`);
    return all(type);
  };
  const verify = (index: number, secret = SECRET) =>
    new Webhook(secret).verify(server.calls[index].body, server.calls[index].headers as any);
  return { server, channel: { webhook: server.url, secret: SECRET }, all, wait, verify };
}

/** The operator's channel is `ops`. /big costs 1,000 credits, and /paid $0.25. */
export async function startAlerting(limits = {}, more: any = {}, options = {}) {
  const upstream = await startUpstream();
  const ops = await startReceiver();
  const config = {
    ...gateway(upstream.url, limits),
    routes: [
      { name: 'big', match: '/big', upstream: 'app', cost: 1000 },
      { name: 'paid', match: '/paid', upstream: 'app', price: 0.25 },
      { name: 'api', match: '/*', upstream: 'app' },
    ],
    ...more,
    alerts: { ...more.alerts, channels: { ops: ops.channel, ...more.alerts?.channels } },
  };
  const stint = await startStint(config, options);
  const spend = (cost: number, rest = {}) =>
    stint.admin('/v1/check', { json: { tenant: 'acme', cost, ...rest } });
  const listed = async (type: string) =>
    (await stint.admin(`/v1/alerts?type=${type}&limit=1000`)).items.reverse();
  let sentinels = 0;
  /** The alerts of a type, once everything before this call has been dealt with. */
  async function settled(type = 'quota.threshold') {
    const name = `sentinel-${++sentinels}`;
    const limits = { sentinel: { quota: 1, per: 'lifetime', alerts: 100 } };
    await stint.admin(`/v1/tenants/${name}`, { method: 'PUT', json: { limits } });
    await spend(1, { tenant: name });
    await waitFor(async () => (await stint.admin(`/v1/alerts?tenant=${name}`)).items.length);
    return (await listed(type)).map(({ data }) => data).filter(({ limit }) => limit !== 'sentinel');
  }
  return { stint, upstream, ops, config, spend, listed, settled };
}

export const percents = (alerts: any[]) => alerts.map(({ threshold }) => threshold);
