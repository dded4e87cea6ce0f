// Reaching Redis: TLS, users, and what is said of a server or a setting that will not do.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import { freePort } from '../../scripts/ports.ts';
import { startClusterGateway, startRedis, startSentinel } from './support/cluster.ts';
import {
  assert,
  assertHas,
  eventually,
  makeAuthority,
  ROOT,
  Stint,
  test,
  waitFor,
} from './support/index.ts';
import { lifetime, Traffic } from './support/traffic.ts';

const PASSWORD = 'hunter2 @:/#';

/** The rights that the manual gives Stint's user. */
function documentedUser() {
  const manual = readFileSync(join(ROOT, 'docs/cluster.md'), 'utf8');
  const rules = /^ACL SETUSER (.*)/m.exec(manual)?.[1].split(' ') ?? [];
  return rules.map((rule) => rule.replace('PASSWORD', PASSWORD));
}

/** Its certificate has a name and no address, and it asks its clients for theirs. */
async function startSecureRedis(authority = makeAuthority(), ...options: string[]) {
  const { certFile, keyFile } = authority.issue('DNS:localhost');
  const port = await freePort();
  const server = await startRedis([
    ...options,
    ...['--tls-port', port, '--tls-ca-cert-file', authority.caFile],
    ...['--tls-cert-file', certFile, '--tls-key-file', keyFile],
  ]);
  const files = { ca_file: authority.caFile, certificate: certFile, key: keyFile };
  return { ...server, tlsPort: port, settings: { redis: `rediss://localhost:${port}`, ...files } };
}

async function assertExact(redis, cluster = {}) {
  const limits = { ...lifetime(40), window: { quota: 99, over: '1h' }, pace: { rate: '999/s' } };
  const started = await startClusterGateway(limits, {}, { redis, cluster, nodes: 2 });
  await new Traffic(started).exhaust();
  assert.equal(started.upstream.calls.length, 40);
}

async function assertRefused(redis, cluster: Record<string, unknown>, cause: RegExp) {
  const started = await startClusterGateway(lifetime(10), {}, { redis, cluster, nodes: 1 });
  const [node] = started.nodes;
  assert.match((await node.waitForLog(['redis_unfit', 'redis_down'])).message, cause);
  const traffic = new Traffic(started);
  assert.equal(await traffic.call(node), 'unavailable');
  assert.doesNotMatch(node.stderr, /hunter2/);
  return { node, traffic };
}

test('TLS with a client certificate, a database and a user with the documented rights', async () => {
  const redis = await startSecureRedis();
  await redis.send('ACL', 'SETUSER', ...documentedUser());
  const url = `rediss://stint:${encodeURIComponent(PASSWORD)}@localhost:${redis.tlsPort}/3`;
  await assertExact(redis, { redis: url });
  assert.deepEqual(await redis.send('ACL', 'LOG'), []);
  assert.match(await redis.info('db3'), /keys=[1-9]/);
  assert.match(await redis.send('CLIENT', 'LIST'), /user=stint/);
});

test("a primary that a sentinel names by address may have a certificate for the URL's name", async () => {
  const authority = makeAuthority();
  const primary = await startSecureRedis(authority);
  const sentinel = await startSecureRedis(authority, '--sentinel');
  await sentinel.send('SENTINEL', 'MONITOR', 'books', '127.0.0.1', primary.tlsPort, 1);
  await assertExact(sentinel, { sentinel: 'books' });
});

test('a server that cannot be trusted, or does not trust the node, is named with the cause', async () => {
  const redis = await startSecureRedis();
  const { caFile } = makeAuthority();
  const plain = { ca_file: undefined, certificate: undefined, key: undefined };
  await Promise.all([
    assertRefused(redis, { ca_file: caFile }, /localhost:\d+: .*certificate/),
    assertRefused(redis, { redis: `rediss://127.0.0.1:${redis.tlsPort}` }, /address mismatch/),
    assertRefused(redis, { certificate: undefined, key: undefined }, /client certificate/),
    assertRefused(redis, { ...plain, redis: `redis://127.0.0.1:${redis.tlsPort}` }, /rediss:/),
    assertRefused(redis, { username: 'nobody', password: PASSWORD }, /user name or the password/),
  ]);
});

test('servers that are not what the block says are refused', async () => {
  const redis = await startSentinel({ data: 'data-password' });
  const other = await startRedis();
  await Promise.all([
    assertRefused(redis, {}, /needs a password/),
    assertRefused(redis, { sentinel: 'boks' }, /no primary named "boks"/),
    assertRefused(redis, { sentinel: undefined }, /it is a sentinel/),
    assertRefused(redis.replica, { password: 'data-password' }, /it is a replica/),
    assertRefused(other, { redis: [other.url, other.url] }, /not in a Redis Cluster/),
    assertRefused(other, { redis: `${other.url}/99` }, /DB index/),
  ]);
});

test('a Redis that may evict is refused though it hides CONFIG, and used once it is mended', async () => {
  const hidden = ['--rename-command', 'CONFIG', 'HIDDEN'];
  const redis = await startRedis(['--maxmemory-policy', 'volatile-lru', ...hidden]);
  const { node, traffic } = await assertRefused(redis, {}, /volatile-lru, and must be noeviction/);
  await redis.send('HIDDEN', 'SET', 'maxmemory-policy', 'noeviction');
  await traffic.until('ok', node);
});

test('nodes recover unaided from NOSCRIPT, closed connections, READONLY and BUSY', async () => {
  const cluster = await startClusterGateway(lifetime(1_000_000), {}, { nodes: 1 });
  const { redis, nodes } = cluster;
  const traffic = new Traffic(cluster, { anonymous: true });
  const meet = (code: string) =>
    waitFor(async () => (await traffic.call(nodes[0]), redis.info(`errorstat_${code}`)), code);
  await traffic.spend(10);
  await redis.send('SCRIPT', 'FLUSH');
  await meet('NOSCRIPT');
  await redis.send('CLIENT', 'KILL', 'TYPE', 'normal');
  await traffic.spend(100);
  assert.doesNotMatch(nodes[0].stderr, /redis_down|redis_refused/);

  await redis.send('REPLICAOF', '127.0.0.1', await freePort());
  await traffic.until('unavailable', nodes[0]);
  await redis.send('REPLICAOF', 'NO', 'ONE');
  await traffic.until('ok', nodes[0]);

  await redis.send('CONFIG', 'SET', 'busy-reply-threshold', 20);
  const endless = redis.send('EVAL', 'while true do end', 0).catch(() => {});
  await traffic.until('unavailable', nodes[0]);
  await redis.send('SCRIPT', 'KILL');
  await endless;
  await traffic.spend(100);
  const used = cluster.upstream.calls.length;
  await eventually(async () => assertHas(await nodes[0].limit('acme', 'cap'), { used }));
  assert.match(nodes[0].stderr, /it is a replica[^]*BUSY/);
});

test("a newer Stint's counters are refused untouched", async () => {
  const cluster = await startClusterGateway(lifetime(1000), {}, { nodes: 1 });
  const { redis, nodes } = cluster;
  const traffic = new Traffic(cluster);
  await traffic.spend(1);
  const markers = await redis.send('KEYS', '*}');
  const setFormat = (format: number) =>
    Promise.all(markers.map((marker) => redis.send('HSET', marker, 'format', format)));
  assert.equal(await redis.send('HGET', markers[0], 'format'), '1');
  await setFormat(2);
  const changes = await redis.info('rdb_changes_since_last_save');
  await traffic.until('unavailable', nodes[0]);
  assert.match(
    (await nodes[0].waitForLog('redis_refused')).message,
    /format 2, from a newer Stint/,
  );
  assert.equal(await redis.info('rdb_changes_since_last_save'), changes);
  await setFormat(1);
  await traffic.until('ok', nodes[0]);
});

test('a mistake in the block is explained without its password', async () => {
  const mistakes: [object, RegExp][] = [
    [{ redis: 'http://:hunter2@127.0.0.1' }, /redis: must be a URL such as redis:/],
    [{ redis: 'redis://:hunter2#@127.0.0.1' }, /punctuation goes under password/],
    [{ redis: 'redis://hunter2@127.0.0.1' }, /write redis:\/\/:PASSWORD@host/],
    [{ redis: 'redis://:hunter2@127.0.0.1/main' }, /a database's number/],
    [{ redis: ['redis://127.0.0.1', 'rediss://127.0.0.2'] }, /same scheme/],
    [{ redis: [] }, /1 to 16 URLs/],
    [{ password: 'another' }, /two different users or passwords/],
    [{ postgres: 'mysql://stint:hunter2@127.0.0.1' }, /postgres: must be a URL/],
    [{ postgres: undefined }, /needs both redis and postgres/],
    [{ ca_file: 'ca.pem' }, /does nothing unless the URL starts with rediss/],
    [{ sentinel_password: 'hunter2' }, /needs sentinel too/],
    [{ on_store_failure: 'shared' }, /did you mean "share"/],
  ];
  const good = { redis: 'redis://:hunter2@127.0.0.1', postgres: 'postgresql://127.0.0.1/stint' };
  for (const [mistake, message] of mistakes) {
    const { code, stderr } = await new Stint({ cluster: { ...good, ...mistake } }).run('check');
    assert.equal(code, 1, String(message));
    assert.match(stderr, message);
    assert.doesNotMatch(stderr, /hunter2/);
  }
});

test('a reload keeps the block as it is', async () => {
  const { nodes, config } = await startClusterGateway({}, {}, { nodes: 1 });
  const reordered = Object.fromEntries(Object.entries(config.cluster).reverse());
  await nodes[0].reload({ ...config, cluster: reordered });
  for (const cluster of [{ ...config.cluster, password: PASSWORD }, undefined]) {
    const { message } = await nodes[0].tryReload({ ...config, cluster });
    assert.match(message, /cluster can change only with a restart/);
  }
  await nodes[0].reload(config);
});
