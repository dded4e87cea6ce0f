import { createHmac, generateKeyPairSync, sign, type KeyObject } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  by,
  deadUrl,
  eventually,
  gateway,
  startGateway,
  startUpstream,
  Stint,
  temporaryDirectory,
  test,
} from './support/index.ts';
import { chatCall, startProvider } from './support/provider.ts';

const SECRET = 'a-shared-secret-of-thirty-two-bytes';
const ISSUER = { issuer: 'https://id.test', audience: 'api' };
const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 });
const curve = () => generateKeyPairSync('ec', { namedCurve: 'P-256' });
const now = () => Math.floor(Date.now() / 1000);
const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64url');
const plans = {
  free: { limits: { monthly: { quota: 100, per: 'month' } } },
  pro: { limits: { monthly: { quota: 1000, per: 'month' } } },
};

function token(claims = {}, key: string | KeyObject = SECRET, header = {}) {
  const alg =
    typeof key === 'string' ? 'HS256' : key.asymmetricKeyType === 'ec' ? 'ES256' : 'RS256';
  const payload = { iss: ISSUER.issuer, aud: 'api', exp: now() + 600, tenant: 'acme', ...claims };
  const signed = `${encode({ alg, ...header })}.${encode(payload)}`;
  const signature =
    typeof key === 'string'
      ? createHmac('sha256', key).update(signed).digest()
      : sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' });
  return { key: `${signed}.${signature.toString('base64url')}` };
}

const startShared = (issuer = {}, config = {}, options = {}) =>
  startGateway({}, { plans, jwt: { ...ISSUER, secret: SECRET, ...issuer }, ...config }, options);

async function startPublisher(keys: Record<string, KeyObject>) {
  const set = () =>
    Object.entries(keys).map(([kid, key]) => ({ kid, ...key.export({ format: 'jwk' }) }));
  return startUpstream((response) => response.end(JSON.stringify({ keys: set() })));
}

test('a token names its tenant and user, and is kept from the upstream', async () => {
  const { stint, upstream } = await startShared({ claims: { tenant: 'org.id' } });
  const caller = token({ sub: 'ann', org: { id: 'acme' } });
  await stint.call('/', { ...caller, headers: { 'stint-user': 'bob' } });
  assertHas(upstream.calls[0].headers, { 'stint-tenant': 'acme', authorization: undefined });
  await stint.call('/', by('acme', { headers: { 'stint-user': 'bob' } }));
  const own = await stint.call('/_stint/usage?group_by=user', caller);
  assert.deepEqual(
    own.json.rows.map((row) => [row.user, row.requests]),
    [['ann', 1]],
  );

  const config = gateway(upstream.url);
  const upstreams = { app: { url: upstream.url, forward_key: true } };
  await stint.reload({ ...config, upstreams, jwt: { ...ISSUER, secret: SECRET } });
  const passed = token();
  await stint.call('/', passed);
  assert.equal(upstream.calls[2].headers.authorization, `Bearer ${passed.key}`);
});

test('a token that is wrong in any way is refused, with the cause', async () => {
  const { stint, upstream } = await startShared();
  const unsigned = token({}, SECRET, { alg: 'none' }).key.replace(/[^.]*$/, '');
  const cases: [{ key: string }, RegExp][] = [
    [token({}, SECRET.toUpperCase()), /signature/],
    [{ key: token().key.slice(0, -30) }, /signature/],
    [{ key: unsigned }, /alg/],
    [token({}, rsa.privateKey), /alg/],
    [token({}, SECRET, { crit: ['b64'] }), /crit/],
    [token({ iss: 'other' }), /issuer/],
    [token({ aud: ['web', 'app'] }), /audience/],
    [token({ aud: undefined }), /audience/],
    [token({ exp: undefined }), /no expiry/],
    [token({ exp: now() - 60 }), /expired/],
    [token({ nbf: now() + 300 }), /not valid yet/],
    [token({ tenant: undefined }), /no claim "tenant"/],
    [token({ tenant: 'a\r\nb' }), /claim "tenant"/],
    [token({ sub: {} }), /claim "sub"/],
    [{ key: 'eyJ.x.y' }, /well-formed/],
  ];
  for (const [caller, cause] of cases) {
    const { status, json } = await stint.call('/', caller);
    assert.equal(status, 401, String(cause));
    assert.match(json.detail, cause);
  }
  assert.equal(upstream.calls.length, 0);
  assert.equal((await stint.call('/', token({ aud: ['web', 'api'] }))).status, 200);
});

test('each issuer has its own key, and a public key never serves as a shared secret', async () => {
  const directory = temporaryDirectory();
  const pairs = { rsa, ec: curve() };
  const pem = (name: string) => pairs[name].publicKey.export({ type: 'spki', format: 'pem' });
  const jwt = Object.keys(pairs).map((name) => {
    writeFileSync(join(directory, name), pem(name));
    return {
      issuer: name,
      audience: 'api',
      public_key: join(directory, name),
      tenant_prefix: `${name}:`,
    };
  });
  const { stint, upstream } = await startGateway({}, { jwt });
  for (const [iss, other] of [
    ['rsa', 'ec'],
    ['ec', 'rsa'],
  ]) {
    assert.equal((await stint.call('/', token({ iss }, pairs[iss].privateKey))).status, 200);
    assert.equal((await stint.call('/', token({ iss }, pairs[other].privateKey))).status, 401);
    assert.equal((await stint.call('/', token({ iss }, pem(iss)))).status, 401);
  }
  const { rows } = await stint.usage({ group_by: 'tenant' });
  assert.deepEqual(
    rows.map((row) => row.tenant),
    ['ec:acme', 'rsa:acme'],
  );
  assert.equal(upstream.calls.length, 2);
});

test('a checked token stops at its expiry, and when its secret is replaced', async () => {
  const { stint, upstream } = await startShared(
    {},
    { workers: 1 },
    { time: new Date().toISOString() },
  );
  const [short, long] = [token(), token({ exp: now() + 86_400 })];
  for (const caller of [short, long])
    assert.deepEqual(await stint.statuses(2, '/', caller), [200, 200]);
  stint.clock.advance(700_000);
  assert.match((await stint.call('/', short)).json.detail, /expired/);
  await stint.reload({
    ...gateway(upstream.url),
    workers: 1,
    jwt: { ...ISSUER, secret: `${SECRET}!` },
  });
  assert.equal((await stint.call('/', long)).status, 401);
});

test('an unknown kid fetches the keys once, however many ask', async () => {
  const [first, second] = [curve(), rsa];
  const keys: Record<string, KeyObject> = { one: first.publicKey };
  const publisher = await startPublisher(keys);
  const { stint } = await startGateway({}, { jwt: { ...ISSUER, jwks: publisher.url } });
  assert.equal((await stint.call('/', token({}, first.privateKey, { kid: 'one' }))).status, 200);
  keys.two = second.publicKey;
  assert.deepEqual(await stint.load(20, '/', token({}, second.privateKey, { kid: 'two' })), {
    200: 20,
  });
  assert.deepEqual(await stint.load(20, '/', token({}, second.privateKey, { kid: 'six' })), {
    401: 20,
  });
  assert.equal(publisher.calls.length, 2);
});

test('keys outlast a failing refresh, and a withdrawn key ends its tokens', async () => {
  const pair = curve();
  const keys: Record<string, KeyObject> = { one: pair.publicKey };
  const publisher = await startPublisher(keys);
  const { stint } = await startGateway(
    {},
    { workers: 1, jwt: { ...ISSUER, jwks: publisher.url, refresh: '1s' } },
  );
  const signed = (sub: string) => token({ sub }, pair.privateKey, { kid: 'one' });
  const ann = signed('ann');
  assert.equal((await stint.call('/', ann)).status, 200);
  const publish = publisher.respond;
  publisher.respond = (response) => response.writeHead(500).end();
  await stint.waitForLog('jwks_failed');
  assert.equal((await stint.call('/', signed('bob'))).status, 200);
  keys.one = curve().publicKey;
  publisher.respond = publish;
  await eventually(async () => assert.equal((await stint.call('/', ann)).status, 401));
});

test('the log of a failed fetch has no secret from the URL', async () => {
  const jwks = `${(await deadUrl()).replace('//', '//me:hunter2@')}/keys?key=hunter3`;
  const { stint } = await startGateway({}, { jwt: { ...ISSUER, jwks } });
  assert.match((await stint.waitForLog('jwks_failed')).message, /^127\.0\.0\.1: /);
  assert.doesNotMatch(stint.stderr, /hunter/);
});

test("while an issuer's keys cannot be had, its callers get 503 and keys still work", async () => {
  const { stint } = await startGateway({}, { jwt: { ...ISSUER, jwks: await deadUrl() } });
  assert.equal((await stint.call('/', token({}, rsa.privateKey))).status, 503);
  assert.equal((await stint.call('/', by())).status, 200);
});

test('a new tenant is made once, and follows the plan of its newest token', async () => {
  const { stint } = await startShared({ claims: { plan: 'plan' } });
  const on = (plan: string, age: number) => token({ tenant: 'new', plan, iat: now() - age });
  const quota = async (caller) => (await stint.call('/', caller)).headers['x-quota-limit'];
  const oldest = on('free', 400);
  assert.deepEqual(await stint.load(30, '/', oldest), { 200: 30 });
  assertHas(await stint.limit('new', 'monthly'), { limit: 100, used: 30 });
  assert.equal(await quota(on('pro', 300)), '1000');
  assert.equal(await quota(on('pro', 100)), '1000');
  assert.equal(await quota(on('free', 200)), '1000');
  await stint.restart();
  assert.equal(await quota(oldest), '1000');
  assert.equal(await quota(on('free', 0)), '100');
  const refusal = await stint.call('/', on('gold', 0));
  assertHas(refusal.json, { status: 403, detail: 'this token\'s plan "gold" does not exist' });
});

test('a token that has been seen never undoes a later plan, also after a restart', async () => {
  const { stint } = await startShared({ claims: { plan: 'plan' } });
  const on = (plan: string, age: number) => token({ tenant: 'new', plan, iat: now() - age });
  const quota = async (caller) => (await stint.call('/', caller)).headers['x-quota-limit'];
  const setPlan = (plan) => stint.admin('/v1/tenants/new', { method: 'PUT', json: { plan } });
  const [first, renewed] = [on('free', 400), on('free', 200)];
  assert.equal(await quota(first), '100');
  await setPlan('pro');
  assert.equal(await quota(first), '1000');
  await setPlan('free');
  assert.equal(await quota(renewed), '100');
  await stint.restart();
  assert.equal(await quota(on('pro', 300)), '100');
  await setPlan('pro');
  await stint.restart();
  assert.equal(await quota(renewed), '1000');
  assert.equal(await quota(on('free', 100)), '100');
});

test("an issuer speaks only for its project's tenants, and makes none unless it may", async () => {
  const { stint } = await startShared({ project: 'web' }, { projects: { web: {} } });
  assert.equal((await stint.call('/', token())).status, 403);
  assert.equal((await stint.call('/', token({ tenant: 42 }))).status, 200);
  assertHas((await stint.usage({ project: 'web', group_by: 'tenant' })).rows[0], { tenant: '42' });
  for (const method of ['PUT', 'DELETE']) await stint.admin('/v1/tenants/gone', { method });
  assert.equal((await stint.call('/', token({ tenant: 'gone' }))).status, 403);
  const closed = await startShared({ create_tenants: false });
  assert.equal((await closed.stint.call('/', token({ tenant: 'new' }))).status, 403);
});

test('a jwt block that could not be safe is refused', async () => {
  for (const [jwt, cause] of [
    [{ ...ISSUER, secret: 'short' }, /at least 32 bytes/],
    [{ issuer: 'x', secret: SECRET }, /audience/],
    [ISSUER, /exactly one of/],
    [{ ...ISSUER, public_key: 'stint.yaml' }, /PEM/],
    [{ ...ISSUER, secret: SECRET, project: 'web' }, /unknown project/],
  ] as const)
    assert.match((await new Stint({ jwt }).run('check')).stderr, cause);
});

test("a token's LLM calls are routed by their model, and its list is merged", async () => {
  const [openai, local] = [await startProvider({}, ['gpt-4o']), await startProvider({}, ['llama'])];
  const route = (name, models) => ({ name, match: '/v1/*', upstream: name, models });
  const { stint } = await startShared(
    {},
    {
      upstreams: {
        openai: { url: openai.url, api: 'openai' },
        local: { url: local.url, api: 'openai' },
      },
      routes: [route('openai', ['gpt-*']), route('local', ['llama'])],
    },
  );
  const ask = async (model) =>
    (await stint.call('/v1/chat/completions', { ...chatCall({ model }), ...token() })).status;
  assert.deepEqual([await ask('llama'), await ask('o1-pro')], [200, 404]);
  assert.deepEqual([openai.calls.length, local.calls[0].headers['stint-tenant']], [0, 'acme']);
  const list = await stint.call('/v1/models', token());
  assert.deepEqual(list.json.data, [{ id: 'gpt-4o' }, { id: 'llama' }]);
});
