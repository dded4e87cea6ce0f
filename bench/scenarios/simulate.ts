import { execFileSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';

import { pinned, type Bench, type Scenario } from '../support/bench.ts';
import { median, printGoal, whole } from '../support/report.ts';
import { meteredPolicy } from '../support/stint.ts';

const LINES_A_SECOND = 500;
const AGENT = 'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0';

/** One second of a combined log, in which a tenth of the lines are a second late. */
function logSecond(second: number, tenants: number): string {
  const lines = Array.from({ length: LINES_A_SECOND }, (_, index) => {
    const number = second * LINES_A_SECOND + index;
    const tenant = (number * 7919) % tenants;
    const time = new Date((second + (index % 10 ? 1 : 0)) * 1000).toISOString().slice(11, 19);
    const client = `10.0.${(tenant >> 8) & 255}.${tenant & 255} - tenant-${tenant}`;
    return `${client} [10/Mar/2027:${time} +0000] "GET /v1/items/${number}?full=1 HTTP/1.1" 200 512 "-" "${AGENT}"\n`;
  });
  return lines.join('');
}

/** Writes a config and a log, and returns the arguments for taskset. */
export function prepareSimulation(bench: Bench, lines: number): string[] {
  const config = bench.write(
    'simulate.yaml',
    JSON.stringify({
      ...meteredPolicy(bench.keys),
      upstreams: { app: { url: 'http://127.0.0.1:3000' } },
      routes: [
        { name: 'report', match: 'POST /v1/reports', upstream: 'app', cost: 50 },
        { name: 'item', match: 'GET /v1/items/{id}', upstream: 'app' },
      ],
    }),
  );
  const log = bench.write('access.log', '');
  for (let second = 0; second < lines / LINES_A_SECOND; second++)
    appendFileSync(log, logSecond(second, bench.keys.length));
  return pinned('server', [bench.settings.binary, 'simulate', '--json', '-c', config, log]);
}

export default {
  title: 'stint simulate: a combined log through an address rate, a tenant rate and a quota',
  async run(bench) {
    const lines = 2_000_000;
    const command = prepareSimulation(bench, lines);
    const times = Array.from({ length: bench.settings.rounds }, () => {
      const start = performance.now();
      const { calls } = JSON.parse(execFileSync('taskset', command, { encoding: 'utf8' }));
      if (calls !== lines) throw new Error(`${calls} of ${lines} lines were replayed.`);
      return (performance.now() - start) / 1000;
    });
    console.log(`${whole(lines / median(times))} lines a second, start-up included`);
    printGoal('Seconds for a million lines', (median(times) * 1e6) / lines, 1);
  },
} satisfies Scenario;
