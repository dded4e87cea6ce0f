import { join } from 'node:path';

import { freePort } from '../../scripts/ports.ts';
import { capture } from '../../scripts/process.ts';
import { SOCKET, startRedis } from '../peers/redis.ts';
import { pinned, type Bench, type Scenario } from '../support/bench.ts';
import { compare } from '../support/compare.ts';
import { decidingPolicy } from '../support/doors.ts';
import type { Served } from '../support/load.ts';
import { ADMIN_TOKEN, MONTHLY_QUOTA, RATE_PER_SECOND, startStint } from '../support/stint.ts';

const DEPTH = 64;
const ADDRESS = '192.0.2.1';
const RANDOM_DIGITS = 12;

/** redis-benchmark takes a count and no duration, so each turn is sized by the pace of the last. */
function loader(bench: Bench, words: string[]): (seconds: number) => Promise<Served> {
  const { connections, keys } = bench.settings;
  let perSecond = 50_000;
  return async (seconds) => {
    const answers = Math.ceil((perSecond * seconds) / DEPTH) * DEPTH;
    const shape = ['-c', connections, '-P', DEPTH, '-n', answers, '-r', keys].map(String);
    const command = pinned('load', ['redis-benchmark', '--csv', ...shape, ...words]);
    const { code, stdout, stderr } = await capture('taskset', command);
    if (code !== 0) throw new Error(`Calls failed:\n${stdout}${stderr}`);
    const figures = stdout.trim().split('\n')[1].split('","').map(parseFloat);
    perSecond = figures[1];
    return { answers, perSecond, p50: figures[4] * 1000, p99: figures[6] * 1000 };
  };
}

export default {
  title: `STINT.CHECK, pipelined by ${DEPTH}, beside a Redis script that does the same job`,
  async run(bench) {
    const key = `${bench.keys[0].slice(0, -RANDOM_DIGITS)}__rand_int__`;
    const loaders = new Map<number, ReturnType<typeof loader>>();

    await compare(bench, {
      request: '',
      contenders: {
        async stint() {
          const port = await freePort();
          const config = { ...decidingPolicy(bench.keys), resp: `127.0.0.1:${port}` };
          const check = ['STINT.CHECK', key, 'api', '-', 'IP', ADDRESS];
          loaders.set(port, loader(bench, ['-p', `${port}`, '-a', ADMIN_TOKEN, ...check]));
          return { ...(await startStint(bench, config)), port };
        },
        async script() {
          const { server, script } = await startRedis(bench);
          // Its clock is an argument, which stands still here, so its rate must last the run.
          const values = [key, ADDRESS, 'month', 0, RATE_PER_SECOND * 1e6, MONTHLY_QUOTA].map(
            String,
          );
          const socket = join(bench.directory, SOCKET);
          loaders.set(0, loader(bench, ['-s', socket, 'EVALSHA', script, '0', ...values]));
          return { port: 0, servers: [server] };
        },
      },
      goals: { script: 1 / 8 },
      load: (_, { port, seconds }) => (loaders.get(port) as ReturnType<typeof loader>)(seconds),
    });
  },
} satisfies Scenario;
