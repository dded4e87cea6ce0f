// The proxied call again, with keys drawn in other ways than in turn.
import { startUpstream } from '../peers/nginx.ts';
import { keyNumbered, type Bench, type Scenario } from '../support/bench.ts';
import { runWrk } from '../support/load.ts';
import { compareProxying, GET_ITEM, ITEM, proxyPolicy } from '../support/proxying.ts';
import { printGoal, printTable, whole } from '../support/report.ts';
import { admin, keySheet, startStint } from '../support/stint.ts';

const DRAWS = 200_000;
const MILLION = 1_000_000;
const TURN_SECONDS = 30;

/** `shape` maps a number from 0 to 1, spread evenly by the golden ratio, to a key's number. */
const drawn = (shape: (even: number) => number, count = DRAWS): string[] =>
  Array.from({ length: count }, (_, turn) =>
    keyNumbered(Math.floor(shape((turn * 0.6180339887498949) % 1))),
  );

/** Commits are much of the cost here, so a whole period of them is counted, with the last. */
async function microsecondsWith(bench: Bench, upstream: number, count: number): Promise<number> {
  const { port, controlPort, servers } = await startStint(bench, proxyPolicy([], upstream));
  await admin(controlPort, '/v1/import', { method: 'POST', body: keySheet(count, 'pro') });
  const keys = drawn((even) => even * count, MILLION);
  const before = servers[0].cpuNanoseconds();
  const { answers } = await runWrk(bench, { port, request: GET_ITEM, seconds: TURN_SECONDS, keys });
  const nanoseconds = servers[0].cpuNanoseconds() - before + servers[0].stopAndMeasure();
  return nanoseconds / answers / 1000;
}

async function compareMillion(bench: Bench): Promise<void> {
  const upstream = await startUpstream(bench, ITEM);
  const usual = await microsecondsWith(bench, upstream, bench.keys.length);
  const million = await microsecondsWith(bench, upstream, MILLION);
  printTable([
    { Keys: whole(bench.keys.length), 'CPU µs/call': usual.toFixed(1) },
    { Keys: whole(MILLION), 'CPU µs/call': million.toFixed(1) },
  ]);
  printGoal('CPU, million / usual', million / usual, 1.15);
}

export default [
  {
    title: "A proxied call, with keys that follow Zipf's law",
    run: (bench) =>
      compareProxying(bench, { load: { keys: drawn((even) => bench.keys.length ** even - 1) } }),
  },
  {
    title: 'A proxied call, with one hot key',
    run: (bench) => compareProxying(bench, { load: { keys: [bench.keys[0]] } }),
  },
  {
    title: 'A proxied call with a million keys beside the usual number, ten to a tenant',
    run: compareMillion,
  },
] satisfies Scenario[];
