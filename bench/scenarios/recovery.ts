// How long a killed Stint, and a killed Redis with the same calls in its log, take to serve again.
import { freePort } from '../../scripts/ports.ts';
import { allowRewrites, scriptedCheck, startRedis, untilLoaded } from '../peers/redis.ts';
import type { Bench, Scenario } from '../support/bench.ts';
import { decidingPolicy, runPipelined, stintCheck } from '../support/doors.ts';
import { printTable, timed, whole } from '../support/report.ts';
import { startStint } from '../support/stint.ts';

/** Returns the config with which to start again. */
export async function crashAfter(bench: Bench, calls: number): Promise<object> {
  const port = await freePort();
  const data_dir = `./recovered-${calls}`;
  const config = { ...decidingPolicy(bench.keys), data_dir, resp: `127.0.0.1:${port}` };
  const { servers } = await startStint(bench, config);
  await runPipelined(bench, calls, stintCheck(bench, port));
  await servers[0].kill();
  return config;
}

async function recoverStint(bench: Bench, calls: number): Promise<number> {
  const config = await crashAfter(bench, calls);
  let audit: ((answers: number) => Promise<void>) | undefined;
  const milliseconds = await timed(async () => ({ audit } = await startStint(bench, config)));
  await audit?.(calls);
  return milliseconds;
}

async function recoverRedis(bench: Bench, calls: number): Promise<number> {
  const redis = await startRedis(bench);
  allowRewrites(bench);
  await runPipelined(bench, calls, scriptedCheck(bench, redis.script));
  await redis.server.kill();
  return timed(() => untilLoaded(bench));
}

export default [204_800, 2_048_000].map((calls) => ({
  title: `Recovery from kill -9, with ${whole(calls)} calls in the log`,
  async run(bench) {
    const times = {
      stint: await recoverStint(bench, calls),
      redis: await recoverRedis(bench, calls),
    };
    printTable(
      Object.entries(times).map(([name, time]) => ({
        Contender: name,
        'ms to serve': whole(time),
      })),
    );
  },
})) satisfies Scenario[];
