// Usage as it is often kept: a row in PostgreSQL for each call, with an index by tenant and time.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { setUpPostgres } from '../../scripts/databases.ts';
import { freePort } from '../../scripts/ports.ts';
import type { Bench } from '../support/bench.ts';
import { until } from '../support/server.ts';

/** Calls in the shares that ledger_fill gives them. */
const fill = (calls: number, tenants: number): string => `
  CREATE UNLOGGED TABLE calls AS SELECT
    now() - interval '30 days' * (1 - n / ${calls}.0)::float AS time,
    't' || tenant AS tenant,
    'key' || floor(random() * CASE tenant WHEN 0 THEN 30 ELSE 1 END) AS key,
    'route' || floor(random() * CASE tenant WHEN 0 THEN 30 ELSE 3 END) AS route,
    CASE WHEN random() < 0.02 THEN 404 ELSE 200 END AS status,
    1 AS credits,
    (random() * 4000)::int AS bytes_out,
    (2000 + random() * random() * 40000)::int AS latency_us
  FROM (SELECT n, CASE WHEN random() < 0.1 THEN 0 ELSE floor(random() * ${tenants})::int END
    AS tenant FROM generate_series(1, ${calls}) AS n) AS drawn;
  CREATE INDEX ON calls (tenant, time) INCLUDE (key, route, status, credits, bytes_out, latency_us)`;

function report(tenant: string, group?: string): string {
  const column = group === 'day' || group === 'hour' ? `date_trunc('${group}', time)` : group;
  return `SELECT ${column ? `${column},` : ''} count(*), sum(credits), sum(bytes_out),
      count(*) FILTER (WHERE status >= 400),
      percentile_disc('{0.5, 0.95, 0.99}'::float[]) WITHIN GROUP (ORDER BY latency_us)
    FROM calls WHERE tenant = '${tenant}' AND time >= now() - interval '30 days'
    ${column ? 'GROUP BY 1' : ''}`;
}

/** Gives `work` a way to time a report, in the server's own milliseconds, with no answer sent. */
export async function withCallRows(
  bench: Bench,
  { calls, tenants }: { calls: number; tenants: number },
  work: (timeReport: (tenant: string, group?: string) => Promise<number>) => Promise<void>,
): Promise<void> {
  // Not in the checkout, where the database's user may have no access.
  const directory = mkdtempSync(join(tmpdir(), 'stint-bench-'));
  const port = await freePort();
  const { command, query } = await setUpPostgres(directory, port);
  const tuning = ['--work-mem=256MB', '--shared-buffers=1GB', '--jit=off'];
  const server = await bench.start('server', ['setpriv', ...command, ...tuning], port);
  try {
    await until('PostgreSQL', () => query('SELECT 1').then(Boolean, () => false));
    await query(fill(calls, tenants));
    await query('VACUUM ANALYZE calls');
    await work(async (tenant, group) => {
      const plan = await query(
        `EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) ${report(tenant, group)}`,
      );
      return JSON.parse(plan)[0]['Execution Time'];
    });
  } finally {
    await server.kill('SIGINT');
    rmSync(directory, { recursive: true, force: true });
  }
}
