import { createHmac, generateKeyPairSync, sign } from 'node:crypto';

import { bound, edge, letters, named, padded, times } from './support/bounds.ts';
import { envoyAddress, envoyClient, RATE_LIMIT_METHOD } from './support/envoy.ts';
import {
  ADMIN_TOKEN,
  assert,
  by,
  connectHttp2,
  connectRedis,
  deciding,
  eventually,
  KEY,
  redisFrame,
  shared,
  startDeciding,
  startGateway,
  startStint,
  startUpstream,
  waitFor,
  word,
} from './support/index.ts';

const ISSUER = { issuer: 'id', audience: 'api' };
const SECRET = 'a-shared-secret-of-thirty-two-bytes';
const ALLOWED = /^200 \{"allowed":true/;
const ONCE = { quota: 1, unit: 'requests', per: 'lifetime' };

const world = shared(() => {
  const upstreams = { app: { reply: { status: 200, body: 'ok' } } };
  const routes = [{ name: 'api', match: '/*', upstream: 'app' }];
  const jwt = { ...ISSUER, secret: SECRET };
  return startStint(deciding({}, { envoy: '127.0.0.1:0', jwt, upstreams, routes }));
});

const post = async (path: string, options: object) => (await world()).control(path, options);
const ask = (path: string, fields: object) => post(path, { json: { key: KEY, ...fields } });
const inBothDoors = (attempt) =>
  ['/v1/check', '/v1/events'].map((path) => (size) => attempt(path, size));

edge(
  'The body of a decision call',
  { past: /1048576 bytes/ },
  ...[{}, { 'transfer-encoding': 'chunked' }].map(
    (headers) => (size) => post('/v1/check', { body: '{"tenant":"acme"}'.padEnd(size), headers }),
  ),
);

edge(
  'Checks or events in a batch',
  { past: /at most 1000 members/ },
  ...inBothDoors((path, count) => post(path, { json: times(count, () => ({ tenant: 'acme' })) })),
);

edge(
  'An `id`',
  { past: /255 bytes/ },
  ...inBothDoors((path, size) => ask(path, { id: letters(size) })),
);

edge(
  'A cost or a stated amount',
  { past: /10\^15/ },
  (cost) => ask('/v1/check', { cost }),
  (images) => ask('/v1/check', { usage: { images } }),
);

edge("A hold's `ttl`", { past: /to 1d/ }, (ms) => ask('/v1/holds', { ttl: `${ms}ms` }));

bound("An event's `time`, ahead of now", async (most) => {
  const ahead = (ms) => ask('/v1/events', { time: new Date(Date.now() + ms).toISOString() });
  assert.equal((await ahead(most)).status, 200);
  // Now moves on while the call is on its way.
  await eventually(async () =>
    assert.match((await ahead(most + 500)).text, /"status":400.*5 minutes/),
  );
});

/** The verdict on the last of `count` questions. */
async function lastOf(count: number, limits, config, path: string, question = () => ({})) {
  const { stint } = await startDeciding(limits, config);
  let answer;
  for (const fields of times(count, question))
    answer = await stint.control(path, { json: { key: KEY, ...fields } });
  return answer;
}

edge('Holds', { set: 3, at: ALLOWED, past: /"unavailable".*holds/ }, (count) =>
  lastOf(count, {}, { max_holds: 3 }, '/v1/holds'),
);

edge('Ids and idempotency keys', { set: 3, at: ALLOWED, past: /"unavailable".*ids/ }, (count) =>
  lastOf(count, {}, { idempotency: { max_ids: 6 } }, '/v1/check', (index) => ({ id: `n${index}` })),
);

async function firstReply(text: string) {
  const { connection, replies } = await connectRedis(await world());
  connection.send(text);
  const [reply] = await replies(1);
  if (String(reply).includes('Protocol error')) await connection.untilClosed();
  return reply;
}

const info = (count: number, text = 'a') => ['INFO', ...times(count - 1, () => text)];

edge(
  'Words of a Redis command',
  { at: /^[^-]/, past: /^-ERR Protocol error.*128 words/ },
  (count) => firstReply(redisFrame(info(count))),
  (count) => firstReply(`${info(count).join(' ')}\r\n`),
  (count) => firstReply(`${info(count, '"a"').join(' ')}\r\n`),
);

edge(
  'Size of a Redis command',
  { at: /^x+$/, past: /^-ERR Protocol error.*32 KiB/ },
  (size) => firstReply(redisFrame(['ECHO', letters(size - 'ECHO'.length)])),
  (size) => firstReply(padded(size, (pad) => `ECHO ${pad}\r\n`)),
);

edge(
  'Commands between `MULTI` and `EXEC`',
  { at: /^QUEUED x/, past: /^-ERR a transaction can have at most 1048576 bytes -EXECABORT/ },
  async (size) => {
    const echo = (bytes) => ['ECHO', letters(bytes - '*2\r\n$4\r\nECHO\r\n$12345\r\n\r\n'.length)];
    const commands = times(Math.floor(size / 16384), (index) =>
      echo(16384 + (index ? 0 : size % 16384)),
    );
    const { pipeline } = await connectRedis(await world());
    return (await pipeline([['MULTI'], ...commands, ['EXEC']])).slice(-2).join(' ');
  },
);

/** Of newcomers that may each call once, those with a counter pass, and the first to share one. */
bound('Keys of `CL.THROTTLE`', async () => {
  const { stint } = await startDeciding({}, { counters: { per_limit: 4 } });
  const { pipeline } = await connectRedis(stint);
  const replies = await pipeline(times(6, (index) => ['CL.THROTTLE', index, 0, 1, 3600]));
  assert.deepEqual(
    replies.map(([limited]) => limited),
    [0, 0, 0, 0, 0, 1],
  );
});

edge(
  'Time for a `CL.THROTTLE` burst to flow back',
  { at: /^0,/, past: /^-ERR.*four years/ },
  (ms) => firstReply(redisFrame(['CL.THROTTLE', 'slow', 0, 1000, ms])),
);

edge('Descriptors from Envoy', { at: /^OK$/, past: /RESOURCE_EXHAUSTED.*64/ }, async (count) =>
  envoyClient(await world())(times(count, () => ({ key: KEY }))).then(({ code }) => code, String),
);

edge('A request from Envoy', { at: /^0 /, past: /^8 .*256 KiB/ }, async (size) => {
  // An empty descriptor, and a domain whose length takes three bytes.
  const domain = size - 11;
  const length = [(domain & 127) | 128, ((domain >> 7) & 127) | 128, domain >> 14];
  const parts = [[0], word(size - 5), [0x12, 0, 0x0a, ...length], letters(domain)];
  const { call } = await connectHttp2(`http://${envoyAddress(await world())}`);
  const { headers, trailers } = await call(
    {
      ':path': RATE_LIMIT_METHOD,
      'content-type': 'application/grpc',
      authorization: `Bearer ${ADMIN_TOKEN}`,
    },
    Buffer.concat(parts.map((part) => Buffer.from(part))),
  );
  const ending = { ...headers, ...trailers };
  return `${ending['grpc-status']} ${decodeURIComponent(ending['grpc-message'])}`;
});

edge('Limits on one call', { past: /over 200 limits/ }, async (count) => {
  const some = (many, prefix) => named(many, () => ({ quota: 9, per: 'day' }), prefix);
  const { stint } = await startGateway(
    {},
    {
      limits: some(count - 8 * 24, 'top'),
      tenants: named(8, (index) => ({
        limits: some(24, 'own'),
        ...(index ? { parent: `n${index - 1}` } : {}),
        ...(index === 7 && { keys: { main: { secret: KEY } } }),
      })),
    },
  );
  return stint.call('/', by());
});

/** How many of `count` new users are let in on the route. One more than have counters is. */
async function admitted(stint, count: number, route: string) {
  const json = times(count, (index) => ({ key: KEY, route, user: `n${index}` }));
  return (await stint.admin('/v1/check', { json })).filter(({ allowed }) => allowed).length;
}

const forEachUser = (...routes: string[]) =>
  Object.fromEntries(routes.map((route) => [route, { ...ONCE, each: 'user', routes: route }]));

bound('Counters of a limit with `each`', async () => {
  const { stint } = await startDeciding(forEachUser('api'), { counters: { per_limit: 100 } });
  assert.equal(await admitted(stint, 200, 'api'), 100 + 1);
  assert.equal(await admitted(stint, 200, 'api'), 0);
});

bound('Counters of all such limits', async (reserved) => {
  const { stint } = await startDeciding(forEachUser('api', 'report'), { counters: { total: 100 } });
  assert.equal(await admitted(stint, 200, 'api'), 100 + 1);
  assert.equal(await admitted(stint, 200, 'report'), reserved + 1);
});

bound('Calls that wait for one counter', async () => {
  const { stint, upstream } = await startGateway({
    one: { concurrent: 1, on_exceed: 'wait', max_waiting: 3, max_wait: '5min' },
  });
  const release = upstream.hold();
  const calls = [stint.call('/', by())];
  await upstream.waitForCalls(1);
  for (const count of [1, 2, 3]) {
    calls.push(stint.call('/', by()));
    const line = new RegExp(`^stint_\\w*waiting\\w* ${count}$`, 'm');
    await waitFor(async () => line.test((await stint.control('/metrics')).text));
  }
  assert.equal((await stint.call('/', by())).status, 429);
  release();
  assert.deepEqual(
    (await Promise.all(calls)).map(({ status }) => status),
    [200, 200, 200, 200],
  );
});

const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64url');
const unsigned = (header: object, claims = {}) =>
  `${encode(header)}.${encode({ iss: 'id', aud: 'api', exp: 2 ** 32, tenant: 'acme', ...claims })}`;

edge('A token', { past: /16384 bytes/ }, async (size) => {
  // Base64 skips every fourth length, so the header is padded too.
  const signed = times(200, (less) =>
    times(3, (more) =>
      unsigned({ alg: 'HS256', p: letters(more) }, { p: letters(size * 0.75 - less) }),
    ),
  )
    .flat()
    .find((text) => text.length === size - 44);
  const key = `${signed}.${createHmac('sha256', SECRET).update(signed).digest('base64url')}`;
  return (await world()).call('/', { key });
});

/** The answer to a token that the last of `count` keys has signed, and what was logged. */
async function withKeySet(count: number, size: number, warning: string) {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const keys = times(count, (index) => ({
    ...publicKey.export({ format: 'jwk' }),
    kid: `n${index + 1}`,
  }));
  const { url } = await startUpstream((response) =>
    response.end(JSON.stringify({ keys }).padEnd(size)),
  );
  const { stint } = await startGateway({}, { jwt: { ...ISSUER, jwks: url } });
  const signed = unsigned({ alg: 'ES256', kid: `n${count}` });
  const signature = sign('sha256', Buffer.from(signed), {
    key: privateKey,
    dsaEncoding: 'ieee-p1363',
  });
  const answer = await stint.call('/', { key: `${signed}.${signature.toString('base64url')}` });
  return answer.status === 200
    ? answer
    : `${answer.status} ${(await stint.waitForLog(warning)).message}`;
}

edge('A fetched key set', { past: /^503 .*1 MiB/ }, (size) => withKeySet(1, size, 'jwks_failed'));

edge('Signing keys in a set', { past: /^401 .*more than 64/ }, (count) =>
  withKeySet(count, 0, 'jwks_truncated'),
);
