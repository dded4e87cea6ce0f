import { randomBytes } from 'node:crypto';
import net from 'node:net';

import {
  assert,
  assertHas,
  by,
  deadUrl,
  eventually,
  gateway,
  listen,
  makeAuthority,
  startDns,
  startStint,
  startUpstream,
  Stint,
  test,
  waitFor,
} from './support/index.ts';

const named = (name: string, options = {}) =>
  startUpstream((response) => response.end(name), options);

function startBefore(app: object, config = {}, options = {}) {
  return startStint({ ...gateway(''), upstreams: { app }, ...config }, options);
}

async function answerers(stint: Stint, count: number) {
  const names = new Set();
  while (count--) names.add((await stint.call('/', by())).text);
  return [...names].sort();
}

/** An HTTPS upstream known to DNS as api.test, with a certificate for `names`. */
async function startSecure(names: string) {
  const { caFile, issue } = makeAuthority();
  const upstream = await startUpstream((response, { body }) => response.end(body), {
    tls: issue(names),
  });
  const { resolvers } = await startDns({ 'api.test': ['127.0.0.1'] });
  return {
    upstream,
    resolvers,
    app: { url: `https://api.test:${upstream.port}`, ca_file: caFile },
  };
}

test('TLS to an upstream names the host, carries large bodies and is kept alive', async () => {
  const { upstream, resolvers, app } = await startSecure('DNS:api.test');
  const stint = await startBefore(app, { resolvers });
  const body = randomBytes(2 << 20);
  assert.ok((await stint.call('/', by('acme', { body }))).body.equals(body));
  assert.deepEqual(await stint.load(200, '/', by('acme', { connections: 8 })), { 200: 200 });
  assert.equal(upstream.calls[0].socket.servername, 'api.test');
  assert.ok(upstream.sockets.length <= 20, `${upstream.sockets.length} connections`);
});

test('an upstream given by address is checked against the addresses in its certificate', async () => {
  for (const [names, status] of [
    ['IP:127.0.0.1', 200],
    ['DNS:api.test,IP:127.0.0.2', 502],
  ] as const) {
    const { upstream, app } = await startSecure(names);
    const stint = await startBefore({ ...app, url: upstream.url });
    assert.equal((await stint.call('/', by())).status, status, names);
  }
});

for (const [fault, names, change, time] of [
  ['for another name', 'DNS:other.test', {}],
  ['from an unknown authority', 'DNS:api.test', { ca_file: undefined }],
  ['that has expired', 'DNS:api.test', {}, new Date(Date.now() + 9 * 86_400_000).toISOString()],
] as const) {
  test(`an upstream with a certificate ${fault} is sent nothing and costs nothing`, async () => {
    const { upstream, resolvers, app } = await startSecure(names);
    const stint = await startBefore({ ...app, ...change, price: 1 }, { resolvers }, { time });
    assertHas((await stint.call('/', by())).json, { status: 502, code: 'upstream_failed' });
    assert.equal(upstream.calls.length, 0);
    assert.equal(Number((await stint.usage()).total.usd), 0);
    await waitFor(() => /certificate|mismatch/.test(stint.stderr), 'the cause in the log');
  });
}

test('a TLS handshake that is never answered ends at timeouts.connect', async () => {
  const { port } = await listen(net.createServer());
  const stint = await startBefore({
    url: `https://127.0.0.1:${port}`,
    timeouts: { connect: '200ms' },
  });
  assert.match(String((await stint.call('/', by())).status), /502|504/);
  assert.equal((await stint.usage()).total.unknown, 0);
});

test('a name is looked up again, so calls follow an upstream that moves', async () => {
  const { port } = await named('old');
  await named('new', { host: '127.0.0.2', port });
  const dns = await startDns({ 'app.test': ['127.0.0.1'] });
  const stint = await startBefore({ url: `http://app.test:${port}` }, { resolvers: dns.resolvers });
  assert.deepEqual(await answerers(stint, 2), ['old']);
  dns.records['app.test'] = ['127.0.0.2'];
  await eventually(async () => assert.deepEqual(await answerers(stint, 4), ['new']));
});

test('a name is not looked up for every call', async () => {
  const { port } = await named('app');
  const dns = await startDns({ 'app.test': ['127.0.0.1'] }, 200);
  const stint = await startBefore({ url: `http://app.test:${port}` }, { resolvers: dns.resolvers });
  assert.deepEqual(await stint.load(200, '/', by()), { 200: 200 });
  assert.ok(dns.queries <= 8, `${dns.queries} queries`);
});

test('Stint starts while a name is unknown, and serves once it is known', async () => {
  const { port } = await named('app');
  const dns = await startDns({});
  const stint = await startBefore({ url: `http://app.test:${port}` }, { resolvers: dns.resolvers });
  assert.equal((await stint.call('/', by())).status, 502);
  dns.records['app.test'] = ['127.0.0.1'];
  await eventually(async () => assert.deepEqual(await answerers(stint, 2), ['app']));
});

test('the last known address serves while the resolver is silent', async () => {
  const { port } = await startUpstream((response) =>
    response.setHeader('connection', 'close').end('app'),
  );
  const dns = await startDns({ 'app.test': ['127.0.0.1'] });
  const stint = await startBefore({ url: `http://app.test:${port}` }, { resolvers: dns.resolvers });
  await answerers(stint, 2);
  Object.assign(dns, { silent: true, queries: 0 });
  await waitFor(async () => (assert.deepEqual(await answerers(stint, 2), ['app']), dns.queries));
  assert.deepEqual(await answerers(stint, 4), ['app']);
});

test('a silent resolver holds up no call to another upstream', async () => {
  const dns = Object.assign(await startDns({}), { silent: true });
  const stint = await startStint({
    resolvers: dns.resolvers,
    workers: 1,
    upstreams: {
      lost: { url: 'http://lost.test', timeouts: { connect: '1s' } },
      app: { url: (await named('app')).url },
    },
    routes: ['lost', 'app'].map((name) => ({
      name,
      match: `/${name}`,
      upstream: name,
      auth: 'none',
    })),
  });
  const lost = stint.call('/lost');
  await waitFor(() => dns.queries);
  assert.equal((await Promise.race([lost, stint.call('/app')])).text, 'app');
  assert.match(String((await lost).status), /502|504/);
});

test('several urls share the calls, and one that is down fails none', async () => {
  const [first, second] = [await named('first'), await named('second')];
  const stint = await startBefore({ url: [await deadUrl(), first.url, second.url] });
  assert.deepEqual(
    await stint.statuses(12, '/', by('acme', { body: 'once' })),
    Array(12).fill(200),
  );
  assert.ok(first.calls.length && second.calls.length);
  assert.deepEqual(
    [...first.calls, ...second.calls].map(({ body }) => String(body)),
    Array(12).fill('once'),
  );
});

test('every address of a name is used, and one that is down fails no call', async () => {
  const { port } = await named('first');
  await named('second', { host: '127.0.0.2', port });
  const { resolvers } = await startDns({ 'app.test': ['127.0.0.3', '127.0.0.1', '127.0.0.2'] });
  const stint = await startBefore({ url: `http://app.test:${port}` }, { resolvers });
  assert.deepEqual(await answerers(stint, 12), ['first', 'second']);
});
