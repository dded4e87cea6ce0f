import { freePort } from '../../scripts/ports.ts';
import { startUpstream } from '../peers/nginx.ts';
import type { Bench, Scenario } from '../support/bench.ts';
import type { Contender } from '../support/compare.ts';
import { fillLedger } from '../support/ledger.ts';
import { runWrk, type Served } from '../support/load.ts';
import { median, printGoal, whole } from '../support/report.ts';
import { admin, startStint } from '../support/stint.ts';

const HOUR_MS = 3_600_000;
const TENANTS_PER_KEY = 10;
/** Each falls in an hour of its own, and such rollups cost far more to write than to bill. */
const CALLS_PER_TENANT = 5;
const DATA_DIRECTORY = 'billed';

/** Tenants are named as ledger_fill names them, and the first of them have the keys. */
function policy(bench: Bench, anchor: Date, upstream: number): object {
  const tenant = (index: number): [string, object] => {
    const keys = index < bench.keys.length ? { main: { secret: bench.keys[index] } } : undefined;
    return [`t${index}`, { plan: 'pro', anchor, keys }];
  };
  const tiers = [{ up_to: 10, price: 0.01 }, { price: 0.005 }];
  const length = bench.keys.length * TENANTS_PER_KEY;
  return {
    data_dir: `./${DATA_DIRECTORY}`,
    upstreams: { app: { url: `http://127.0.0.1:${upstream}` } },
    routes: [{ name: 'api', match: '/*', upstream: 'app' }],
    plans: { pro: { pricing: { base: 49, usage: { requests: { included: 5, tiers } } } } },
    tenants: Object.fromEntries(Array.from({ length }, (_, index) => tenant(index))),
  };
}

/** Runs Stint for a moment at the start of the period, so that the tenants had their plan then. */
async function beginPeriod(bench: Bench, config: object, end: Date): Promise<void> {
  const start = new Date(end);
  start.setUTCMonth(start.getUTCMonth() - 1);
  const port = await freePort();
  const listeners = { listen: '127.0.0.1:0', control: `127.0.0.1:${port}` };
  const file = bench.write('earlier.yaml', JSON.stringify({ ...config, ...listeners }, null, 1));
  const earlier = [
    ...['env', 'LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1'],
    `FAKETIME=-${Math.floor((Date.now() - start.getTime()) / 1000)}`,
    'FAKETIME_DONT_FAKE_MONOTONIC=1',
  ];
  const command = [...earlier, bench.settings.binary, 'serve', '-c', file];
  const server = await bench.start('server', command, port);
  await fetch(`http://${listeners.control}/readyz`);
  server.stopAndMeasure();
}

/** Starts Stint just after a month's end, with ten tenants for each of the benchmark's keys. */
export async function startClosing(
  bench: Bench,
): Promise<Contender & { controlPort: number; isClosed: () => Promise<boolean> }> {
  const tenants = bench.keys.length * TENANTS_PER_KEY;
  const end = new Date(Math.floor(Date.now() / HOUR_MS - 2) * HOUR_MS);
  const config = policy(bench, end, await startUpstream(bench, 'ok'));
  await beginPeriod(bench, config, end);
  fillLedger(bench, DATA_DIRECTORY, tenants * CALLS_PER_TENANT * 2, tenants);
  // Periods that end together are closed in the order of their tenants' names.
  const last = Array.from({ length: tenants }, (_, index) => `t${index}`).sort()[tenants - 1];
  const stint = await startStint(bench, config);
  const isClosed = async (): Promise<boolean> =>
    JSON.parse(await admin(stint.controlPort, `/v1/invoices?tenant=${last}`)).items.length > 0;
  return { ...stint, isClosed };
}

export default {
  title: 'Closing a month for every tenant, while calls keep flowing',
  programs: ['ledger_fill'],
  async run(bench) {
    const tenants = bench.keys.length * TENANTS_PER_KEY;
    const { port, controlPort, servers, isClosed } = await startClosing(bench);
    const [startedMs, startedNs] = [performance.now(), servers[0].cpuNanoseconds()];
    const writesMs: number[] = [];
    const timeWrite = async (): Promise<void> => {
      const beganMs = performance.now();
      const body = JSON.stringify({ plan: 'pro' });
      await admin(controlPort, `/v1/tenants/new${writesMs.length}`, { method: 'PUT', body });
      writesMs.push(performance.now() - beganMs);
    };
    const request = 'GET / HTTP/1.1\r\nHost: api.example.com\r\nX-API-Key: {key}\r\n\r\n';
    const turns: Served[] = [];
    do {
      await timeWrite();
      turns.push(await runWrk(bench, { port, request, seconds: 1, pauseMs: 10 }));
    } while (!(await isClosed()) && turns.length < 300);

    const perSecond = whole(median(turns.map((turn) => turn.perSecond)));
    const p99 = (median(turns.map((turn) => turn.p99)) / 1000).toFixed(1);
    console.log(`Meanwhile ${perSecond} calls a second were answered, with a p99 of ${p99} ms.`);
    console.log(`The slowest admin write took ${whole(Math.max(...writesMs))} ms.`);
    const cpuSeconds = ((servers[0].cpuNanoseconds() - startedNs) / 1e9).toFixed(1);
    console.log(`Closing and serving took ${cpuSeconds} s of CPU.`);
    const seconds = (performance.now() - startedMs) / 1000;
    printGoal(`Seconds to close ${whole(tenants)} invoices`, seconds, (30 * tenants) / 100_000);
  },
} satisfies Scenario;
