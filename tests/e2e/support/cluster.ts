// Several Stints on real Redis and PostgreSQL.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { setUpPostgres } from '../../../scripts/databases.ts';
import { freePort } from '../../../scripts/ports.ts';
import { startRedis } from './redis.ts';
import { spawnServer } from './servers.ts';
import { gateway, startStint, type Stint, type StintOptions } from './stint.ts';
import { CROWDING, defer, eventually } from './test.ts';
import { startUpstream } from './upstream.ts';

export * from './redis.ts';

/** It serves all the tests of a file, and does not keep their process alive. */
async function startSharedPostgres() {
  const directory = mkdtempSync(join(tmpdir(), 'stint-test-'));
  const { command, settings, query } = await setUpPostgres(directory, await freePort());
  let server: ReturnType<typeof spawnServer> | undefined;
  process.on('exit', () => {
    server?.child.kill('SIGQUIT');
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  });
  async function start() {
    if (server) return;
    server = spawnServer([...command, '-F', '-c', 'shared_buffers=16MB'], directory, 'SIGINT');
    const { child } = server;
    [child, child.stdout as Socket, child.stderr as Socket].forEach((handle) => handle.unref());
    await eventually(() => query('SELECT 1').catch((error) => assert.fail(error + server?.errors)));
  }
  async function stop() {
    defer(start);
    server?.child.ref();
    await server?.stop();
    server = undefined;
  }
  await start();
  return { url: settings.postgres, query, start, stop };
}

let sharedPostgres: ReturnType<typeof startSharedPostgres> | undefined;
let databaseCount = 0;

/** An empty database. A server that the test stops is started again before its Stints stop. */
export async function createDatabase() {
  const { url, query, start, stop } = await (sharedPostgres ??= startSharedPostgres());
  const name = `test_${++databaseCount}`;
  await query(`CREATE DATABASE ${name}`);
  return { url: url.replace(/\w+$/, name), query: (sql: string) => query(sql, name), start, stop };
}

export interface ClusterOptions<Store> extends StintOptions {
  /** How many to start: 3 unless it is given. */
  nodes?: number;
  /** From startSentinel or startRedisCluster, in place of a single server. */
  redis?: Store | Promise<Store>;
  /** Laid over the `cluster` block. */
  cluster?: Record<string, unknown>;
}

/** Until then a node may answer 503 for one that was slow to start, or take too large a share. */
const knowsAll = (node: Stint, count: number) =>
  eventually(async () => {
    const { text } = await node.control('/metrics');
    assert.match(text, new RegExp(`^stint_lease_nodes ${count}$`, 'm'));
    assert.match(text, /^stint_leases_granting 1$/m);
  });

/** Nodes on one config, each with a data directory of its own. */
export async function startCluster<
  Store extends { settings: object } = Awaited<ReturnType<typeof startRedis>>,
>(config: Record<string, unknown>, options: ClusterOptions<Store> = {}) {
  const { nodes: count = 3, redis: given, cluster: overrides, ...usual } = options;
  const [redis, postgres] = await Promise.all([given ?? startRedis(), createDatabase()]);
  // A loaded machine must not look like a frozen Redis.
  const timeout = `${Math.min(2 * CROWDING, 10)}s`;
  const cluster = { ...redis.settings, postgres: postgres.url, timeout, ...overrides };
  const whole = { workers: 1, ...config, cluster };
  const nodes: Stint[] = [];
  async function addNode(own: StintOptions = {}) {
    const node = await startStint(whole, { ...usual, ...own });
    nodes.push(node);
    return node;
  }
  await Promise.all(Array.from({ length: count }, () => addNode()));
  if (count > 1) await Promise.all(nodes.map((node) => knowsAll(node, count)));
  return { nodes, addNode, redis: redis as Store, postgres, config: whole };
}

/** As startGateway: a recording upstream, and nodes before it where acme has these limits. */
export async function startClusterGateway<
  Store extends { settings: object } = Awaited<ReturnType<typeof startRedis>>,
>(limits = {}, config = {}, options: ClusterOptions<Store> = {}) {
  const upstream = await startUpstream();
  const cluster = await startCluster({ ...gateway(upstream.url, limits), ...config }, options);
  return { ...cluster, upstream };
}
