// Whether time and memory grow no faster than the work: each job at a size, and at ten times it.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { Bench, type Scenario } from '../support/bench.ts';
import { decidingPolicy } from '../support/doors.ts';
import { fillLedger, lastMonth } from '../support/ledger.ts';
import { printGoal, printTable, whole } from '../support/report.ts';
import { until, type Cost, type Server } from '../support/server.ts';
import { admin, keySheet, startStint } from '../support/stint.ts';
import { secondsToCatchUp } from './export.ts';
import { startClosing } from './invoices.ts';
import { crashAfter } from './recovery.ts';
import { prepareSimulation } from './simulate.ts';

/** Ten, and a half more for what no longer fits the processor's caches. */
const RATIO_MAX = 15;
/** Less than this is the allocator's noise. */
const BYTES_MIN = 2e6;
const BATCH = 1000;

interface Job {
  /** The smaller, in `unit`. */
  size: number;
  unit: string;
  /** `bench` has as many keys as this says, or else the usual number. */
  keys?: (size: number) => number;
  /** `bare` is the cost of starting with nothing. */
  run: (bench: Bench, size: number, bare: Cost) => Promise<Record<string, Cost>>;
}

const less = (cost: Cost, other: Cost): Cost => ({
  nanoseconds: cost.nanoseconds - other.nanoseconds,
  bytes: cost.bytes - other.bytes,
});

async function costOf(server: Server, work: () => Promise<unknown>): Promise<Cost> {
  server.forgetPeak();
  const before = server.cost();
  await work();
  return less(server.cost(), before);
}

/** Stops the server, and adds the commit that it had put off. */
const withLastCommit = (server: Server, cost: Cost): Cost => ({
  ...cost,
  nanoseconds: cost.nanoseconds + server.stopAndMeasure(),
});

const loading: Job['run'] = async (bench, _, bare) => {
  const [server] = (await startStint(bench, decidingPolicy(bench.keys))).servers;
  return {
    'Loading a config': less(server.cost(), bare),
    'Reloading it': await costOf(server, () => {
      server.signal('SIGHUP');
      return until('the reload', async () => server.hasSaid('"reloaded"'));
    }),
  };
};

const importing: Job['run'] = async (bench, keys, bare) => {
  const config = { ...decidingPolicy([]), data_dir: './imported' };
  const { controlPort, servers } = await startStint(bench, config);
  const request = { method: 'POST', body: keySheet(keys, 'pro') };
  const cost = await costOf(servers[0], () => admin(controlPort, '/v1/import', request));
  await servers[0].kill();
  const [restarted] = (await startStint(bench, config)).servers;
  return { 'An import': cost, 'Starting with it': less(restarted.cost(), bare) };
};

const recovering: Job['run'] = async (bench, calls, bare) => {
  const { servers } = await startStint(bench, await crashAfter(bench, calls));
  return { Recovery: withLastCommit(servers[0], less(servers[0].cost(), bare)) };
};

const reading: Job['run'] = async (bench, events, bare) => {
  const data_dir = fillLedger(bench, 'books', events, events / 1000);
  const { controlPort, servers } = await startStint(bench, { data_dir });
  const path = `/v1/usage?from=${lastMonth()}&group_by=tenant,day`;
  const report = await costOf(servers[0], () => admin(controlPort, path));
  await servers[0].kill();
  const directory = join(bench.directory, 'exported');
  mkdirSync(directory);
  const exporter = await startStint(bench, { data_dir, export: { out: { directory } } });
  await secondsToCatchUp(exporter.controlPort);
  return {
    'A report by tenant and day': report,
    'An export': less(exporter.servers[0].cost(), bare),
  };
};

const closing: Job['run'] = async (bench, _, bare) => {
  const { servers, isClosed } = await startClosing(bench);
  await until('the invoices', isClosed);
  return { 'Closing a month': less(servers[0].cost(), bare) };
};

function costOfSimulation(bench: Bench, lines: number): Cost {
  const file = join(bench.directory, 'cost');
  const command = ['taskset', ...prepareSimulation(bench, lines)];
  execFileSync('time', ['-f', '%U %S %M', '-o', file, ...command]);
  const [user, system, kibibytes] = readFileSync(file, 'utf8').split(' ').map(Number);
  return { nanoseconds: (user + system) * 1e9, bytes: kibibytes * 1024 };
}

const simulating: Job['run'] = async (bench, lines) => ({
  'A simulation': less(costOfSimulation(bench, lines), costOfSimulation(bench, BATCH)),
});

const ingesting: Job['run'] = async (bench, events) => {
  const config = { ...decidingPolicy(bench.keys), idempotency: { max_ids: 2 * events } };
  const { controlPort, servers, audit } = await startStint(bench, config);
  const cost = await costOf(servers[0], async () => {
    for (let sent = 0; sent < events; sent += BATCH) {
      const batch = Array.from({ length: BATCH }, (_, index) => ({
        tenant: `tenant-${(sent + index) % bench.keys.length}`,
        id: `event-${sent + index}`,
      }));
      await admin(controlPort, '/v1/events', { method: 'POST', body: JSON.stringify(batch) });
    }
    await audit?.(events);
  });
  return { 'Ingestion with ids': withLastCommit(servers[0], cost) };
};

const JOBS: Job[] = [
  { size: 10_000, unit: 'tenants', keys: (size) => size, run: loading },
  { size: 50_000, unit: 'keys', run: importing },
  { size: 204_800, unit: 'calls', keys: (size) => size / 40, run: recovering },
  { size: 100_000, unit: 'events', run: reading },
  { size: 2000, unit: 'tenants', keys: (size) => size / 10, run: closing },
  { size: 200_000, unit: 'lines', keys: (size) => size / 200, run: simulating },
  { size: 100_000, unit: 'events', run: ingesting },
];

async function runAt(outer: Bench, job: Job, size: number, bare: Cost): ReturnType<Job['run']> {
  const keys = Math.round(job.keys?.(size) ?? outer.settings.keys);
  const bench = new Bench({ ...outer.settings, keys });
  return job.run(bench, size, bare).finally(() => bench.close());
}

export default {
  title: 'Growth: CPU time and peak memory at a size, and at ten times it',
  programs: ['ledger_fill'],
  async run(bench) {
    const bare = (await startStint(bench, {})).servers[0].cost();
    const rows = [];
    let worst = 0;
    for (const job of JOBS) {
      const smaller = await runAt(bench, job, job.size, bare);
      const larger = await runAt(bench, job, 10 * job.size, bare);
      for (const [name, small] of Object.entries(smaller)) {
        const large = larger[name];
        const time = large.nanoseconds / small.nanoseconds;
        const memory = small.bytes < BYTES_MIN ? undefined : large.bytes / small.bytes;
        worst = Math.max(worst, time, memory ?? 0);
        rows.push({
          Job: name,
          Size: `${whole(job.size)} ${job.unit}`,
          'CPU ms': `${whole(small.nanoseconds / 1e6)}; ${whole(large.nanoseconds / 1e6)}`,
          'Time ×': time.toFixed(1),
          MB: `${whole(small.bytes / 1e6)}; ${whole(large.bytes / 1e6)}`,
          'Memory ×': memory?.toFixed(1) ?? 'too small to tell',
        });
      }
    }
    printTable(rows);
    printGoal('The largest ratio', worst, RATIO_MAX);
  },
} satisfies Scenario;
