import { withCallRows } from '../peers/postgres.ts';
import type { Scenario } from '../support/bench.ts';
import { fillLedger, lastMonth } from '../support/ledger.ts';
import { median, printGoal, printTable, timed, whole } from '../support/report.ts';
import { admin, startStint } from '../support/stint.ts';

const EVENTS = 10_000_000;
const TENANTS = 1000;

/** A tenant, and what to group by. t0 has a tenth of all calls, on 30 keys and 30 routes. */
const REPORTS: [string, string?][] = [
  ['t1'],
  ['t0'],
  ['t0', 'day'],
  ['t0', 'route'],
  ['t0', 'hour'],
  ['t0', 'key'],
];

async function medianOf(measure: () => Promise<number>): Promise<number> {
  const times: number[] = [];
  while (times.length < 9) times.push(await measure());
  return median(times);
}

export default {
  title: `A 30-day report for one tenant, over ${whole(EVENTS)} events`,
  programs: ['ledger_fill'],
  async run(bench) {
    const from = lastMonth();
    const data_dir = fillLedger(bench, 'books', EVENTS, TENANTS);
    const { controlPort } = await startStint(bench, { data_dir });
    const rows: Record<string, string>[] = [];
    let slowestMs = 0;
    for (const [tenant, group] of REPORTS) {
      const query = `tenant=${tenant}${group ? `&group_by=${group}` : ''}`;
      const ask = (): Promise<string> => admin(controlPort, `/v1/usage?from=${from}&${query}`);
      const ms = await medianOf(() => timed(ask));
      slowestMs = Math.max(slowestMs, ms);
      const calls = JSON.parse(await ask()).total.requests;
      rows.push({ Report: query, Calls: whole(calls), 'stint, ms': ms.toFixed(1) });
    }
    if (bench.settings.contenders?.includes('postgres') !== false)
      await withCallRows(bench, { calls: EVENTS / 2, tenants: TENANTS }, async (timeReport) => {
        for (const [index, report] of REPORTS.entries())
          rows[index]['postgres, ms'] = (await medianOf(() => timeReport(...report))).toFixed(1);
      });
    printTable(rows);
    printGoal("ms for Stint's slowest", slowestMs, 50);
  },
} satisfies Scenario;
