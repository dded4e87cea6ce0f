import { createHash } from 'node:crypto';

import { capture } from '../../scripts/process.ts';
import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  by,
  gateway,
  KEY,
  keyed,
  startGateway,
  startStint,
  startUpstream,
  Stint,
  test,
} from './support/index.ts';

const PER_ADDRESS = { limits: { address: { quota: 2, per: 'month', each: 'ip' } } };
const BEHIND_PROXY = { ...PER_ADDRESS, trusted_proxies: ['127.0.0.1/32', '10.0.0.0/8'] };

async function statusesFor(stint: Stint, forwarded: (string | string[])[], from?: string) {
  const statuses = [];
  for (const value of forwarded) {
    const options = by('acme', { headers: { 'x-forwarded-for': value }, from });
    statuses.push((await stint.call('/', options)).status);
  }
  return statuses;
}

test('a key is taken as a bearer token or from X-API-Key, and is not passed on', async () => {
  const { stint, upstream } = await startGateway();
  for (const headers of [
    { authorization: `Bearer ${KEY}` },
    { authorization: `bearer  ${KEY}` },
    { 'X-API-KEY': KEY },
  ])
    assert.equal((await stint.call('/', { headers })).status, 200);
  assert.ok(!JSON.stringify(upstream.calls.map(({ headers }) => headers)).includes(KEY));
});

test('forward_key passes the key on', async () => {
  const upstream = await startUpstream();
  const upstreams = { app: { url: upstream.url, forward_key: true } };
  const stint = await startStint({ ...gateway(upstream.url), upstreams });
  await stint.call('/', by());
  assert.equal(upstream.calls[0].headers.authorization, `Bearer ${KEY}`);
});

test('a missing, wrong or nearly right key gets 401 and never reaches the upstream', async () => {
  const { stint, upstream } = await startGateway();
  for (const key of [
    undefined,
    '',
    'wrong',
    KEY.slice(0, -1),
    `${KEY}x`,
    KEY.toUpperCase(),
    ADMIN_TOKEN,
  ]) {
    const answer = await stint.call('/', { key });
    assertHas(answer.json, { status: 401, code: 'invalid_key' });
    assert.match(answer.headers['www-authenticate'], /^Bearer/);
  }
  assert.equal(upstream.calls.length, 0);
});

test('a key given as sha256 is known by its secret, not by its hash', async () => {
  const sha256 = createHash('sha256').update(KEY).digest('hex');
  const { stint } = await startGateway({}, { tenants: { acme: { keys: { main: { sha256 } } } } });
  assert.equal((await stint.call('/', { key: KEY })).status, 200);
  assert.equal((await stint.call('/', { key: sha256 })).status, 401);
});

const FORGED = {
  'Stint-Tenant': 'rich',
  'stint-plan': 'enterprise',
  'STINT-KEY': 'root',
  'Stint-Call': 'mine',
  'Stint-Anything': 'else',
  Stint_Plan: 'enterprise',
  'Stint.Tenant': 'rich',
};
const stintHeaders = ({ headers }) =>
  Object.keys(headers).filter((name) => /^stint[-_.]/.test(name));

test('the upstream learns who called from Stint, never from the caller', async () => {
  const plans = { free: { limits: {} } };
  const tenants = { ann: { plan: 'free', ...keyed('ann') }, bob: keyed('bob') };
  const { stint, upstream } = await startGateway({}, { plans, tenants });
  await stint.call('/', by('ann', { headers: { ...FORGED, 'Stint-User': 'u1' } }));
  await stint.call('/', by('bob', { headers: { ...FORGED, connection: 'stint-tenant' } }));
  const [ann, bob] = upstream.calls;
  assertHas(ann.headers, {
    'stint-tenant': 'ann',
    'stint-key': 'ann',
    'stint-plan': 'free',
    'stint-user': 'u1',
  });
  assert.deepEqual(stintHeaders(bob).sort(), ['stint-call', 'stint-key', 'stint-tenant']);
  assert.equal(bob.headers['stint-tenant'], 'bob');
  assert.equal(new Set(['mine', ann.headers['stint-call'], bob.headers['stint-call']]).size, 3);
});

test('a route with auth: none needs no key, is limited, and forwards no forged identity', async () => {
  const routes = [{ name: 'status', match: '/status', upstream: 'app', auth: 'none' }];
  const { stint, upstream } = await startGateway({}, { ...PER_ADDRESS, routes });
  assert.deepEqual(await stint.statuses(3, '/status', { headers: FORGED }), [200, 200, 429]);
  assert.deepEqual(stintHeaders(upstream.calls[0]), ['stint-call']);
  assert.equal((await stint.usage()).total.requests, 2);
});

test('an upstream that Stint has credentials for gets those, and nothing about the caller', async () => {
  const upstream = await startUpstream();
  const app = { url: upstream.url, headers: { 'X-Token': '${TOKEN}' }, query: { key: 'a&b c' } };
  const env = { TOKEN: 'provider-token' };
  const stint = await startStint({ ...gateway(upstream.url), upstreams: { app } }, { env });
  await stint.call(
    '/geocode?key=mine&q=1&k%65y=too',
    by('acme', { headers: { 'x-token': 'mine' } }),
  );
  const [call] = upstream.calls;
  assert.deepEqual([...new URL(call.url, upstream.url).searchParams].sort(), [
    ['key', 'a&b c'],
    ['q', '1'],
  ]);
  assertHas(call.headers, { 'x-token': 'provider-token', authorization: undefined });
  assert.deepEqual(stintHeaders(call), []);
});

test('X-Forwarded-For from an untrusted peer is ignored, with one warning', async () => {
  const { stint, upstream } = await startGateway({}, PER_ADDRESS);
  assert.deepEqual(
    await statusesFor(stint, ['192.0.2.1', '192.0.2.2', '192.0.2.3']),
    [200, 200, 429],
  );
  assert.equal(upstream.calls[0].headers['x-forwarded-for'], '127.0.0.1');
  await stint.stop();
  assert.equal(stint.logs.filter(({ event }) => event === 'untrusted_forwarded').length, 1);
});

test('behind a trusted proxy the address is read from the right, without its port', async () => {
  const { stint } = await startGateway({}, BEHIND_PROXY);
  const sameCaller = [
    '198.51.100.7:50001',
    '192.0.2.1, 198.51.100.7:50002',
    '192.0.2.2,198.51.100.7, 10.1.1.1',
    ['192.0.2.3', '198.51.100.7'],
    '::ffff:198.51.100.7',
  ];
  assert.deepEqual(await statusesFor(stint, sameCaller), [200, 200, 429, 429, 429]);
  assert.deepEqual(await statusesFor(stint, ['198.51.100.8']), [200]);
  assert.deepEqual(await statusesFor(stint, ['198.51.100.7'], '127.0.0.2'), [200], 'not trusted');
});

test('forwarded values that are not addresses get no counters of their own', async () => {
  const { stint } = await startGateway({}, BEHIND_PROXY);
  assert.deepEqual(
    await statusesFor(stint, ['unknown', '192.0.2.1, _hidden', '1.2.3.4.5']),
    [200, 200, 429],
  );
});

test('IPv6 callers are grouped by /64, or by ipv6_prefix', async () => {
  const addresses = [
    '2001:db8:0:1::1',
    '[2001:DB8:0:1:ffff::2]:443',
    '2001:db8:0:1::3',
    '2001:db8:0:2::1',
  ];
  const usual = await startGateway({}, BEHIND_PROXY);
  assert.deepEqual(await statusesFor(usual.stint, addresses), [200, 200, 429, 200]);
  const wide = await startGateway({}, { ...BEHIND_PROXY, ipv6_prefix: 48 });
  assert.deepEqual(await statusesFor(wide.stint, addresses), [200, 200, 429, 429]);
});

test('secrets and bodies enter neither the log nor the data directory', async () => {
  const upstream = await startUpstream((response) => response.end('private-answer'));
  const credentials = { headers: { 'X-Token': 'private-header' }, query: { key: 'private-query' } };
  const stint = await startStint({
    ...gateway(upstream.url),
    upstreams: { app: { url: upstream.url, ...credentials } },
    log: { level: 'debug', calls: true },
  });
  await stint.call('/?token=private-parameter', by('acme', { body: 'private-body' }));
  await stint.call('/', { key: 'private-wrong-key' });
  upstream.close();
  const failure = await stint.call('/', by());
  await stint.stop();
  const secrets = new RegExp(`private-|${KEY}|${ADMIN_TOKEN}`);
  assert.doesNotMatch(stint.stderr + failure.text, secrets);
  const found = await capture('grep', ['-rlE', secrets.source, stint.dataDirectory]);
  assertHas(found, { code: 1, stdout: '' });
});
