import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import { freePort } from '../../scripts/ports.ts';
import { setUpClickHouse, setUpPostgres } from '../../scripts/databases.ts';
import type { Bench, Scenario } from '../support/bench.ts';
import { fillLedger } from '../support/ledger.ts';
import { printGoal, printTable, whole } from '../support/report.ts';
import { until, type Server } from '../support/server.ts';
import { admin, startStint } from '../support/stint.ts';

const PER_SECOND = 50_000;
const BATCH = 1000;
const BACKLOG = 500_000;
const TENANTS = 1000;

interface Place {
  settings: object;
  count: () => Promise<string>;
  server?: Server;
}

async function startPlace(bench: Bench, name: string, directory: string): Promise<Place> {
  if (name === 'files') {
    const lines = (): string =>
      execFileSync('sh', ['-c', 'cat ./* | wc -l'], { cwd: directory, encoding: 'utf8' });
    return { settings: { directory }, count: async () => lines() };
  }
  const port = await freePort();
  const setUp = name === 'postgres' ? setUpPostgres : setUpClickHouse;
  const { command, settings, query } = await setUp(directory, port);
  const server = await bench.start('load', ['setpriv', ...command], port);
  await until(name, () => query('SELECT 1').then(Boolean, () => false));
  return { settings, server, count: () => query('SELECT count(*) FROM stint_events') };
}

export async function secondsToCatchUp(control: number): Promise<number> {
  const start = performance.now();
  await until('the export', async () =>
    /^stint_export_lag_records\S* 0$/m.test(await admin(control, '/metrics')),
  );
  return (performance.now() - start) / 1000;
}

/** Returns the rate that it kept. */
async function sendEvents(control: number, seconds: number): Promise<number> {
  const events = Array.from({ length: BATCH }, (_, index) => ({ tenant: `t${index % TENANTS}` }));
  const request = { method: 'POST', body: JSON.stringify(events) };
  const start = performance.now();
  const answers: Promise<string>[] = [];
  for (let sent = 0; sent < seconds * PER_SECOND; sent += BATCH) {
    await sleep(Math.max(start + (sent * 1000) / PER_SECOND - performance.now(), 0));
    await answers.at(-16);
    answers.push(admin(control, '/v1/events', request));
  }
  await Promise.all(answers);
  return (seconds * PER_SECOND * 1000) / (performance.now() - start);
}

async function measure(
  bench: Bench,
  name: string,
  place: Place,
): Promise<[number, number, number]> {
  const books = fillLedger(bench, name, 2 * BACKLOG, TENANTS);
  const tenants = Object.fromEntries(Array.from({ length: TENANTS }, (_, at) => [`t${at}`, {}]));
  const config = { data_dir: books, tenants, export: { out: place.settings } };
  const startedMs = performance.now();
  const { controlPort: control, servers } = await startStint(bench, config);
  await secondsToCatchUp(control);
  const drained = (1000 * BACKLOG) / (performance.now() - startedMs);
  const offered = await sendEvents(control, bench.settings.seconds);
  const behind = await secondsToCatchUp(control);
  const expected = BACKLOG + bench.settings.seconds * PER_SECOND;
  const found = Number(await place.count());
  if (found !== expected) throw new Error(`${name} has ${found} events, and not ${expected}.`);
  await servers[0].kill();
  return [drained, offered, behind];
}

export default {
  title: `Event export: a backlog of ${whole(BACKLOG)}, then ${whole(PER_SECOND)} events a second`,
  programs: ['ledger_fill'],
  async run(bench) {
    const rows = [];
    let worst = 0;
    for (const name of ['files', 'clickhouse', 'postgres']) {
      // Not in the checkout, where the databases' user may have no access.
      const directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
      const place = await startPlace(bench, name, directory);
      const [drained, offered, behind] = await measure(bench, name, place).finally(async () => {
        await place.server?.kill(name === 'postgres' ? 'SIGINT' : 'SIGKILL');
        rmSync(directory, { recursive: true, force: true });
      });
      worst = Math.max(worst, behind);
      rows.push({
        To: name,
        'Backlog, events/s': whole(drained),
        'Live, events/s': whole(offered),
        'Behind at the end, s': behind.toFixed(1),
      });
    }
    printTable(rows);
    printGoal('Seconds behind', worst, 2);
  },
} satisfies Scenario;
