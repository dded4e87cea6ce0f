// Event export to real ClickHouse and PostgreSQL servers.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

import { AWKWARD, startExporting } from './support/exports.ts';
import { assert, test } from './support/index.ts';
import { startClickHouse, startPostgres } from './support/servers.ts';

/** As if Stint had died after every batch, before it could save its place. */
async function forgetPosition(stint) {
  await stint.kill();
  execFileSync('sqlite3', [
    join(stint.dataDirectory, 'stint.db'),
    "DELETE FROM notes WHERE name LIKE 'export/%'",
  ]);
  await stint.start();
}

test('ClickHouse collapses what a crash makes Stint send twice', async () => {
  const { settings, query } = await startClickHouse();
  const { stint, ops, config, crashAround, sendAwkward, caughtUp } = await startExporting(settings);
  await sendAwkward();
  const calls = await crashAround(2);
  await forgetPosition(stint);
  await caughtUp();
  const from = 'FROM stint_events FINAL WHERE';
  assert.equal(
    await query(`SELECT count(), sum(credits) ${from} tenant = 'acme'`),
    `${calls}|${calls}`,
  );
  const row = await query(
    `SELECT tenant, toString(usd), details, toUInt32(time) - intDiv(time_ms, 1000) ${from} tenant != 'acme'`,
  );
  const [tenant, usd, details, apart] = row.split('|');
  assert.deepEqual([tenant, usd, apart], [AWKWARD, '0.000000007', '0']);
  assert.deepEqual(JSON.parse(details), { dedup_id: AWKWARD, pages: 3 });

  const out = { ...settings, password: 'a-wrong-password' };
  await stint.reload({
    ...config,
    export: { out },
    alerts: { ...config.alerts, stuck_after: '1ms' },
  });
  const [alert] = await ops.wait(1, 'export.stuck');
  assert.match(alert.data.reason, /HTTP 40\d.*assword/);
  assert.doesNotMatch(stint.stderr + alert.summary, /a-wrong-password/);
});

test('PostgreSQL gets each event exactly once, whichever side goes down', async () => {
  const postgres = await startPostgres();
  await postgres.query('CREATE SCHEMA usage');
  const settings = { ...postgres.settings, table: 'usage.calls' };
  const { stint, crashAround, sendAwkward, caughtUp } = await startExporting(settings);
  const calls = await crashAround(2);
  await postgres.stop();
  await sendAwkward();
  await stint.waitForLog('export_failed');
  await postgres.start();
  await caughtUp();
  await forgetPosition(stint);
  await caughtUp();
  assert.equal(
    await postgres.query(
      "SELECT count(*), count(DISTINCT id) FROM usage.calls WHERE tenant = 'acme'",
    ),
    `${calls}|${calls}`,
  );
  assert.equal(
    await postgres.query(
      `SELECT tenant, usd, details->'pages', extract(epoch FROM time) * 1000 = time_ms
       FROM usage.calls WHERE tenant <> 'acme'`,
    ),
    `${AWKWARD}|0.000000007|3|t`,
  );
});
