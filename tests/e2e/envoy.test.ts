import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import grpc from '@grpc/grpc-js';
import { parse } from 'yaml';

import { envoyAddress, envoyClient, RATE_LIMIT_METHOD } from './support/envoy.ts';
import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  call,
  connectHttp2,
  eventually,
  KEY,
  keyed,
  makeAuthority,
  ROOT,
  secretOf,
  startStint,
  test,
  word,
} from './support/index.ts';

const monthly = (quota: number) => ({ monthly: { quota, per: 'month' } });
const [OK, OVER] = ['OK', 'OVER_LIMIT'];

function configWith(limits: object, config = {}) {
  return {
    envoy: '127.0.0.1:0',
    routes: [
      { name: 'report', cost: 5 },
      { name: 'status', auth: 'none' },
    ],
    tenants: { acme: { limits, ...keyed('acme') }, ann: { limits: monthly(1), ...keyed('ann') } },
    ...config,
  };
}

async function start(limits: object = monthly(100), config = {}) {
  const stint = await startStint(configWith(limits, config));
  const used = async (tenant = 'acme') => (await stint.limit(tenant, 'monthly')).used;
  return { stint, ask: envoyClient(stint), used };
}

test('a call is allowed with its limit and identity, and refused with the reason', async () => {
  const { stint, ask } = await start(monthly(7));
  const allowed = await ask([{ key: `Bearer ${KEY}`, route: 'report', user: 'zoë' }]);
  assertHas(allowed, { code: OK, codes: [OK], problem: undefined });
  assertHas(allowed.limits[0], { name: 'monthly', requests_per_unit: 7, unit: 'MONTH' });
  assert.ok(allowed.limits[0].remaining === 2 && allowed.limits[0].reset > 0);
  assertHas(allowed.headers, { 'x-quota-remaining': '2' });
  assertHas(allowed.forUpstream, { 'stint-tenant': 'acme', 'stint-user': 'zoë' });

  const refused = await ask([{ tenant: 'acme', route: 'report' }]);
  assertHas(refused, { code: OVER, codes: [OVER], forUpstream: {} });
  assertHas(refused.problem, { code: 'quota_exceeded', limit: 'monthly', remaining: 2 });
  assertHas(refused.headers, {
    'content-type': 'application/problem+json',
    'retry-after': String(refused.problem.retry_after),
  });
  await eventually(async () =>
    assertHas((await stint.usage()).total, { requests: 1, credits: 5, refused: 1 }),
  );
});

test("a descriptor's cost wins over the request's, and 0 or a refund charges nothing", async () => {
  const { ask, used } = await start(monthly(10));
  await ask(
    [
      { key: KEY, route: 'report' },
      { key: KEY, hits: 3 },
    ],
    { hits: 2 },
  );
  assert.equal(await used(), 5);
  assert.equal((await ask([{ key: KEY, hits: 0 }], { hits: 2 })).code, OK);
  assert.equal((await ask([{ key: KEY, hits: 4, negative: true }])).code, OK);
  assert.equal((await ask([{ key: KEY, hits: '18446744073709551615' }])).code, OVER);
  assert.equal(await used(), 5);
  await ask([{ key: KEY, hits: 5 }]);
  assert.equal((await ask([{ key: KEY, hits: 0 }])).code, OVER);
});

test('a report is recorded even past the quota, which then refuses', async () => {
  const { ask, used } = await start(monthly(10));
  assert.equal((await ask([{ key: KEY, hits: 0, report: 'yes' }])).code, OK);
  assert.equal((await ask([{ key: KEY, hits: 25, report: 'yes' }])).code, OK);
  assert.equal(await used(), 25);
  assert.equal((await ask([{ key: KEY, hits: 0 }])).code, OVER);
  assertHas((await ask([{ key: 'wrong', report: 'yes' }])).problem, { code: 'invalid_key' });
});

test('the descriptors of a request are charged together or not at all', async () => {
  const { ask, used } = await start(monthly(100));
  const mixed = await ask([{ key: KEY }, { other: 'thing' }, { key: secretOf('ann'), hits: 2 }]);
  assertHas(mixed, { code: OVER, codes: [OK, OK, OVER] });
  assert.deepEqual([await used(), await used('ann')], [0, 0]);
  const pair = [{ key: KEY, hits: 2 }, { tenant: 'acme' }];
  const answers = await Promise.all(Array.from({ length: 200 }, () => ask(pair)));
  assert.equal(answers.filter(({ code }) => code === OK).length, 33);
  assert.equal(await used(), 99);
});

test('what a caller can put into a descriptor never turns into an open door', async () => {
  const { ask, used } = await start();
  const cases: [object, string][] = [
    [{ key: 'wrong' }, 'invalid_key'],
    [{ key: `${KEY}\0` }, 'invalid_key'],
    [{ key: '' }, 'invalid_key'],
    [{ route: 'report' }, 'invalid_key'],
    [{ remote_address: '203.0.113.7' }, 'invalid_key'],
    [{ tenant: 'nobody' }, 'not_found'],
    [{ key: KEY, user: Buffer.from([0xff, 10]) }, 'invalid_request'],
    [{ key: KEY, remote_address: 'nowhere' }, 'invalid_request'],
    [{ key: KEY, route: Buffer.from([0xff, 34]) }, 'invalid_request'],
  ];
  for (const [descriptor, code] of cases) {
    const answer = await ask([descriptor]);
    assert.deepEqual([answer.code, answer.problem.code], [OVER, code], JSON.stringify(descriptor));
  }
  assertHas(await ask([{ key: KEY }, { key: KEY, route: 'gone' }]), { codes: [OK, OVER] });
  assert.equal(await used(), 0);
});

test('an address counts from its own descriptor too, and entry keys can be set', async () => {
  const envoy = { address: '127.0.0.1:0', entries: { tenant: ['customer', 'org'] } };
  const limits = { flood: { rate: '2/h', each: 'ip' } };
  const { stint, ask, used } = await start(monthly(2 ** 40), { envoy, limits });
  const from = async (address: string) =>
    (await ask([{ remote_address: address }, { org: 'acme' }])).codes;
  assert.deepEqual(await from('203.0.113.7'), [OK, OK]);
  assert.equal((await ask([{ route: 'status', remote_address: '203.0.113.7' }])).code, OK);
  assert.deepEqual(await from('203.0.113.7'), [OK, OVER]);
  assert.deepEqual(await from('2001:db8::1'), [OK, OK]);
  assertHas((await ask([{ customer: 'acme' }])).limits[0], { remaining: 2 ** 32 - 1 });
  assert.equal((await ask([{ tenant: 'acme' }])).code, OK);
  await stint.waitForLog('envoy_unmapped');
  assert.equal(await used(), 3);
});

test('no answer comes without a token, unless the config says so', async () => {
  const tokens = { watch: { role: 'viewer', secret: 'a-token-that-only-reads' } };
  const { stint, ask, used } = await start(monthly(9), { tokens });
  const as = (token: string) => ask([{ key: KEY }], { token });
  await assert.rejects(as(''), { code: grpc.status.UNAUTHENTICATED });
  await assert.rejects(as(KEY), { code: grpc.status.UNAUTHENTICATED });
  await assert.rejects(as(tokens.watch.secret), { code: grpc.status.PERMISSION_DENIED });
  assert.equal(await used(), 0);
  await stint.reload(configWith(monthly(9), { envoy: { address: '127.0.0.1:0', auth: 'none' } }));
  assert.equal((await as('')).code, OK);
  await assert.rejects(as('wrong'), { code: grpc.status.UNAUTHENTICATED });
});

test("bytes as Envoy sends them are understood, and bad ones get gRPC's own errors", async () => {
  const { stint, ask, used } = await start();
  const origin = `http://${envoyAddress(stint)}`;
  const connection = await connectHttp2(origin);
  const usual = { 'content-type': 'application/grpc+proto', 'stint-token': ADMIN_TOKEN };
  const post = (body: Buffer, path = RATE_LIMIT_METHOD) =>
    connection.call({ ...usual, ':path': path }, body);
  const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
  const framed = (message: Buffer) => Buffer.concat([hex('00'), word(message.length), message]);

  const plain = await post(hex('00 0000000d 0a0164 1208 0a06 0a016b 120176'));
  assert.deepEqual(plain.body, hex('00 00000006 0801 1202 0801'));
  assert.equal(plain.trailers['grpc-status'], '0');
  const acme = '0a0e 0a06 74656e616e74 1204 61636d65';
  await post(framed(hex(`1212 ${acme} 1a00`)));
  await post(framed(hex(`1216 ${acme} 1a020807 2001`)));
  await post(framed(hex(`121a ${acme} 120408051002 1a020807`)));
  assert.equal(await used(), 7);

  const { INTERNAL, UNIMPLEMENTED, INVALID_ARGUMENT, RESOURCE_EXHAUSTED } = grpc.status;
  const cases: [Buffer, number, string?][] = [
    [hex(''), INTERNAL],
    [hex('00 ffffffff 00'), INTERNAL],
    [hex('00 00000000 00 00000000'), INTERNAL],
    [framed(hex('12ff')), INTERNAL],
    [hex('01 00000000'), UNIMPLEMENTED],
    [hex('00 00000000'), UNIMPLEMENTED, '/other.Service/Method'],
    [hex('00 00000000'), INVALID_ARGUMENT],
    [framed(hex('1200'.repeat(100_000))), RESOURCE_EXHAUSTED],
    [framed(Buffer.alloc(2_000_000)), RESOURCE_EXHAUSTED],
  ];
  for (const [body, status, path] of cases)
    assertHas((await post(body, path)).headers, { ':status': 200, 'grpc-status': `${status}` });
  await assert.rejects(ask(Array(65).fill({ key: KEY })), { code: RESOURCE_EXHAUSTED });
  assert.equal((await call(origin, '/')).status, 415);
  assert.equal(await used(), 7);
});

test("the example's descriptors work against the example's Stint, here over TLS", async () => {
  const read = (name: string) => parse(readFileSync(join(ROOT, 'examples/envoy', name), 'utf8'));
  const { caFile, issue } = makeAuthority();
  const { certFile, keyFile } = issue('DNS:stint.test');
  const envoy = { address: '127.0.0.1:0', tls: { certificate: certFile, key: keyFile } };
  const env = { STINT_ENVOY_TOKEN: 'the-token-that-envoy-has', ACME_KEY: KEY };
  const stint = await startStint({ ...read('stint.yaml'), envoy }, { env });
  const ask = envoyClient(stint, grpc.credentials.createSsl(readFileSync(caFile)));
  const [manager] = read('envoy.yaml').static_resources.listeners[0].filter_chains[0].filters;
  for (const { route } of manager.typed_config.route_config.virtual_hosts[0].routes) {
    const [{ generic_key: fixed }, { request_headers: header }] = route.rate_limits[0].actions;
    const descriptor = {
      [fixed.descriptor_key]: fixed.descriptor_value,
      [header.descriptor_key]: KEY,
      remote_address: '203.0.113.7',
    };
    assert.equal((await ask([descriptor], { token: env.STINT_ENVOY_TOKEN })).code, OK);
  }
  assert.equal((await stint.limit('acme', 'monthly')).used, 51);
});
