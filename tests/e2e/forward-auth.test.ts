// /v1/auth, by itself and behind the real proxies on the configs in examples/.
import { createHmac } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

import { freePort } from '../../scripts/ports.ts';
import { capture } from '../../scripts/process.ts';
import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  by,
  call,
  connectRedis,
  deciding,
  keyed,
  ROOT,
  startDeciding,
  startUpstream,
  temporaryDirectory,
  test,
  waitFor,
} from './support/index.ts';
import { nginxCommand, startProgram } from './support/programs.ts';

const IDENTITY = ['stint-tenant', 'stint-key', 'stint-plan', 'stint-user', 'stint-call'];
const RESPELLED = [
  'X_Original_URL',
  'X_Rewrite_URL',
  'x-rewrite.url',
  'Stint.Tenant',
  'Stint~User',
  'X.Forwarded.For',
  'X_Real_IP',
];

/** Debian has no Traefik, so it comes from conda-forge, once. */
async function findTraefik() {
  const prefix = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'stint/traefik');
  const program = join(prefix, 'bin/traefik');
  const create = ['create', '-q', '-y', '-p', prefix, '-c', 'conda-forge', 'traefik=3'];
  if (!existsSync(program))
    await capture('micromamba', create, { timeout: 300_000 }).catch(() => {});
  return existsSync(program) ? program : undefined;
}
const traefik = await findTraefik();

type Command = (file: string, directory: string, port: number) => string[];
const PROXIES: Record<string, { example: string; command: Command; skip?: string | false }> = {
  nginx: { example: 'nginx/stint.conf', command: nginxCommand },
  Caddy: {
    example: 'caddy/Caddyfile',
    command: (file) => ['caddy', 'run', '--adapter', 'caddyfile', '--config', file],
  },
  Traefik: {
    example: 'traefik/stint.yaml',
    skip:
      !traefik && 'Traefik comes from conda-forge, and micromamba is absent or could not get it',
    command: (file, _, port) => [
      traefik!,
      '--global.checknewversion=false',
      '--global.sendanonymoususage=false',
      `--entrypoints.web.address=127.0.0.1:${port}`,
      `--providers.file.filename=${file}`,
    ],
  },
};

for (const [name, { example, command, skip }] of Object.entries(PROXIES))
  test(
    `${name} on its example passes identity, drops forgeries and relays refusals`,
    async () => {
      const app = await startUpstream();
      const limits = { monthly: { quota: 6, per: 'month' } };
      const tenants = {
        ...deciding(limits).tenants,
        gone: { suspended: true, ...keyed('gone') },
        bob: keyed('bob'),
      };
      const guests = { limits: { guests: { rate: '2/h', each: 'ip' } } };
      const { stint, total } = await startDeciding({}, { tenants, anonymous: guests });
      const [directory, port] = [temporaryDirectory(), await freePort()];
      const file = join(directory, example.split('/')[1]);
      const text = readFileSync(join(ROOT, 'examples', example), 'utf8')
        .replaceAll('"STINT_TOKEN";', `"${ADMIN_TOKEN}";`)
        .replace(
          /:(8000|8081|3000)\b/g,
          (_, usual) =>
            `:${{ 8000: port, 3000: app.port, 8081: new URL(stint.controlUrl).port }[usual]}`,
        );
      writeFileSync(file, text);
      const env = {
        STINT_TOKEN: ADMIN_TOKEN,
        XDG_DATA_HOME: directory,
        XDG_CONFIG_HOME: directory,
      };
      const origin = await startProgram(command(file, directory, port), port, env);
      const stranger = await waitFor(() =>
        call(origin, '/').then((answer) => answer.status !== 404 && answer),
      );
      assertHas(stranger.json, { status: 401, code: 'invalid_key' });
      assert.equal(stranger.headers['www-authenticate'], 'Bearer');

      const forged = {
        ...Object.fromEntries(IDENTITY.map((header) => [header, 'forged'])),
        stint_plan: 'forged',
        'x-original-url': '/forged',
        'x-rewrite-url': '/forged',
        'stint-token': 'mine',
        'x-forwarded-uri': '/status',
        'x-forwarded-method': 'GET',
      };
      const headers = { ...forged, 'stint-user': 'ann' };
      const allowed = await call(
        origin,
        '//%72eports?refuse=403',
        by('acme', { headers, body: 'hello' }),
      );
      assert.equal(allowed.status, 200);
      if (name === 'nginx') assertHas(allowed.headers, { 'x-quota-remaining': '1' });
      const seen = app.calls[0].headers;
      assertHas(seen, { 'stint-tenant': 'acme', 'stint-key': 'main', 'stint-user': 'ann' });
      assert.match(seen['stint-call'] as string, /^[0-9a-f]{16}-\d+$/);
      assert.equal(app.calls[0].body.toString(), 'hello');

      const statuses: number[] = [];
      for (const last of [1, 2, 3]) {
        const hidden = { ...forged, 'x-forwarded-for': `192.0.2.${last}` };
        statuses.push((await call(origin, '/status', { headers: hidden })).status);
      }
      assert.deepEqual(statuses, [200, 200, 429]);
      assert.doesNotMatch(
        JSON.stringify(app.calls.map((each) => each.headers)),
        /forged|secret|admin-token|\{http/,
      );

      const refused = await call(origin, '/reports?refuse=403', by('acme', { body: 'hello' }));
      assert.equal(refused.status, 429);
      assertHas(refused.json, { code: 'quota_exceeded', limit: 'monthly', remaining: 1 });
      assertHas(refused.headers, {
        'content-type': 'application/problem+json',
        'x-quota-limit': '6',
      });
      assert.ok(+refused.headers['retry-after'] >= 1);
      assert.equal((await call(origin, '/page.html', by('gone'))).status, 403);
      assertHas(await total(), { requests: 1, credits: 5 });
      assert.equal(app.calls.length, 3);

      // Either the proxy drops such a name before it asks, or Stint refuses the call.
      for (const header of RESPELLED) {
        const { status } = await call(origin, '/', by('bob', { headers: { [header]: '/forged' } }));
        assert.ok(status === 200 || status === 400, `${header}: ${status}`);
        assert.doesNotMatch(JSON.stringify(app.calls.at(-1).headers), /forged/);
      }
      const passed = app.calls.length;
      await stint.stop();
      assert.ok((await call(origin, '/', by())).status >= 500);
      assert.equal(app.calls.length, passed);
    },
    { skip },
  );

const ask = (stint, headers: object, path = '/v1/auth', method = 'GET') =>
  call(stint.controlUrl, path, { method, headers: { 'stint-token': ADMIN_TOKEN, ...headers } });
const described = (method: string, uri: string) => ({
  'x-forwarded-method': method,
  'x-forwarded-uri': uri,
});

test('every allow sets every identity header, and a preflight is free', async () => {
  const { stint } = await startDeciding();
  const preflight = { origin: 'https://app.test', 'access-control-request-method': 'POST' };
  for (const headers of [
    described('GET', '/status'),
    { ...described('OPTIONS', '/reports'), ...preflight },
  ]) {
    const answer = await ask(stint, headers);
    assert.equal(answer.status, 200);
    for (const header of IDENTITY) assert.ok(header in answer.headers, header);
    assert.equal(answer.headers['stint-tenant'], '');
  }
  assertHas((await stint.usage()).total, { requests: 1 });
  assert.match((await ask(stint, {})).json.detail, /X-Forwarded-Uri/);
  assert.equal((await ask(stint, described('POST', '/reports#x'))).status, 400);
});

test('what the application may read as another route is not let in as a free one', async () => {
  const { stint } = await startDeciding();
  const preflight = { origin: 'https://app.test', 'access-control-request-method': 'POST' };
  const override = { 'x-http-method-override': 'POST' };
  for (const [headers, status] of [
    [described('GET', '/reports/../status'), 400],
    [described('GET', '/reports/%2e%2E/status'), 400],
    [described('GET', '/%73tatus'), 401],
    [described('GET', '//status'), 401],
    [{ ...described('GET', '/reports'), ...override }, 400],
    [{ ...described('OPTIONS', '/other'), ...preflight, ...override }, 401],
  ] as const)
    assert.equal((await ask(stint, headers)).status, status, JSON.stringify(headers));
  assert.equal((await ask(stint, {}, '/v1/auth/reports/../status')).status, 400);
});

test("a header that PHP would read as one of the proxy's is refused by name", async () => {
  const { stint } = await startDeciding();
  const open = described('GET', '/status');
  for (const header of [...RESPELLED, 'Stint_Plan'])
    for (const path of ['/v1/auth', '/v1/auth/status']) {
      const { status, json } = await ask(stint, { ...open, [header]: 'x' }, path);
      assert.equal(status, 400, header);
      assert.ok(json.detail.includes(header), json.detail);
    }
  assert.equal((await ask(stint, { ...open, my_header: 'x', 'x.trace': 'x' })).status, 200);
});

test("under a prefix, as Envoy sends it, the request's own path counts", async () => {
  const { stint, total } = await startDeciding();
  const headers = { authorization: `Bearer ${by().key}`, ...described('GET', '/status') };
  assert.equal((await ask(stint, headers, '/v1/auth/reports', 'POST')).status, 200);
  assertHas(await total(), { credits: 5 });
});

test('a JWT whose tenant must first be made is decided at each door', async () => {
  const secret = 'a-shared-secret-of-thirty-two-bytes';
  const jwt = { issuer: 'https://id.test', audience: 'api', secret };
  const { stint, check } = await startDeciding({}, { jwt });
  const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  function token(tenant: string) {
    const claims = {
      iss: jwt.issuer,
      aud: 'api',
      exp: Math.floor(Date.now() / 1000) + 600,
      tenant,
    };
    const signed = `${encode({ alg: 'HS256' })}.${encode(claims)}`;
    return `${signed}.${createHmac('sha256', secret).update(signed).digest('base64url')}`;
  }
  const answer = await ask(stint, {
    authorization: `Bearer ${token('one')}`,
    ...described('GET', '/'),
  });
  assert.equal(answer.headers['stint-tenant'], 'one');
  assertHas(await check({ key: token('two'), route: 'report' }), { allowed: true, tenant: 'two' });
  const batch = await stint.admin('/v1/check', {
    json: ['a', 'b', 'a'].map((name) => ({ key: token(name) })),
  });
  assert.deepEqual(
    batch.map(({ tenant }) => tenant),
    ['a', 'b', 'a'],
  );
  assert.equal((await stint.control('/v1/check', { json: [{ key: token('c') }, 7] })).status, 400);
  const { command } = await connectRedis(stint);
  assert.deepEqual(await command('STINT.CHECK', token('three'), 'report'), [1, -1, 0, -1]);
  assertHas((await stint.usage()).total, { requests: 6, credits: 14 });
});
