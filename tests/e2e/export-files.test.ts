// Event export to JSON Lines files, and what an export that is behind does to the journal.
import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { AWKWARD, startExporting } from './support/exports.ts';
import { assert, assertHas, temporaryDirectory, test, waitFor } from './support/index.ts';

function readRows(directory: string) {
  const text = readdirSync(directory)
    .sort()
    .map((name) => readFileSync(join(directory, name), 'utf8'))
    .join('');
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

test('files hold each event once and in order, across rotations and kill -9', async () => {
  const directory = temporaryDirectory();
  const { stint, crashAround, sendAwkward, caughtUp } = await startExporting({
    directory,
    rotate_size: '100KB',
  });
  const calls = await crashAround(3);
  assert.equal(calls, 6000);
  await sendAwkward();
  await caughtUp();
  await stint.kill();
  const last = readdirSync(directory).sort().at(-1) as string;
  if (last.endsWith('.open')) appendFileSync(join(directory, last), '{"id":"torn');
  await stint.start();
  await stint.admin('/v1/check', { json: { tenant: 'acme' } });
  await stint.stop();
  const rows = readRows(directory);
  assert.equal(rows.length, calls + 2);
  assert.ok(rows.every((row, index) => index === 0 || row.sequence > rows[index - 1].sequence));
  assertHas(rows.at(-2), { tenant: AWKWARD, usd: '0.000000007', kind: 'call' });
  assertHas(rows.at(-2).details, { pages: 3, dedup_id: AWKWARD });
  assert.ok(readdirSync(directory).filter((name) => name.endsWith('.jsonl')).length > 10);
});

test('an export that is added later starts from the oldest event, and a quiet file is closed in time', async () => {
  const { stint, config, spend } = await startExporting({ directory: temporaryDirectory() });
  await spend(7);
  const directory = temporaryDirectory();
  await stint.reload({
    ...config,
    export: { late: { directory, rotate_after: '50ms', every: '10ms' } },
  });
  await waitFor(() => readdirSync(directory)[0]?.endsWith('.jsonl'));
  assertHas(readRows(directory)[0], { tenant: 'acme', credits: 7 });
});

test('retention never drops what is unsent: past the bound that is an alert', async () => {
  const directory = join(temporaryDirectory(), 'events');
  writeFileSync(directory, 'in the way');
  const more = { ledger: { keep: '1ms', max_size: 1 }, alerts: { stuck_after: '1ms' } };
  const { stint, ops, caughtUp } = await startExporting({ directory }, more);
  const journal = join(stint.dataDirectory, 'journal');
  const oldest = () =>
    readdirSync(journal)
      .filter((name) => name.endsWith('.journal'))
      .sort()[0];
  const first = oldest();
  const user = 'u'.repeat(120);
  const rounds = 48;
  for (let round = 0; round < rounds; round++) {
    const json = Array.from({ length: 1000 }, (_, index) => ({
      tenant: 'acme',
      user,
      id: `${round} ${index} ${user}${user}`,
    }));
    await stint.admin('/v1/events', { json });
  }
  const alerts = await ops.wait(2, 'export.stuck');
  assert.deepEqual(
    alerts.map(({ data }) => data.cause),
    ['undelivered', 'journal_full'],
  );
  await stint.restart();
  assert.equal(oldest(), first);
  rmSync(directory);
  await caughtUp();
  assert.equal(readRows(directory).length, rounds * 1000);
  await waitFor(() => oldest() !== first, 'retention to go on');
});
