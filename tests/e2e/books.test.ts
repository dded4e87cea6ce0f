import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  by,
  gateway,
  needsSmallDisk,
  request,
  smallDisk,
  startGateway,
  startStint,
  Stint,
  test,
  waitFor,
} from './support/index.ts';

const LIFETIME = { cap: { quota: 1_000_000, per: 'lifetime' } };

/** Many quotas make long records, so that few calls fill a segment of the journal. */
const BULKY = {
  ...gateway('', {
    ...LIFETIME,
    ...Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`q${n}`, LIFETIME.cap])),
  }),
  upstreams: { app: { reply: { status: 200, body: 'ok' } } },
};

/** Pipelines calls until `done`, and returns how many were answered with success. */
async function callUntil(stint: Stint, done: (statuses: number[]) => unknown) {
  for (let answered = 0; answered < 100_000; ) {
    const caller = await stint.connect();
    caller.send(request('GET /').repeat(499) + request('GET /', 'Connection: close'));
    await caller.untilClosed();
    answered += caller.statuses().filter((status) => status === 200).length;
    if (done(caller.statuses())) return answered;
  }
  assert.fail(`100,000 calls did not lead to ${done}`);
}

function segments(stint: Stint) {
  const directory = join(stint.dataDirectory, 'journal');
  return readdirSync(directory)
    .filter((name) => name.endsWith('.journal'))
    .sort()
    .map((name) => join(directory, name));
}

/** Kills Stint after ten calls, and lets `damage` at the journal, given where its records end. */
async function crashWith(damage: (bytes: Buffer, end: number) => unknown, options = {}) {
  const { stint } = await startGateway(LIFETIME, {}, options);
  await stint.statuses(10, '/', by());
  await stint.kill();
  const [path] = segments(stint);
  const bytes = readFileSync(path);
  damage(bytes, bytes.findLastIndex(Boolean) + 1);
  writeFileSync(path, bytes);
  return stint;
}

for (const [tail, damage, requests] of [
  ['garbage after its last record', (bytes, end) => bytes.fill('garbage', end + 16, end + 200), 10],
  ['half of its last record', (bytes, end) => bytes.fill(0, end - 12, end), 9],
] as const) {
  test(`a journal that ends with ${tail} recovers, and is written on`, async () => {
    const stint = await crashWith(damage);
    await stint.start();
    assertHas((await stint.usage()).total, { requests, unknown: 10 - requests });
    await stint.statuses(2, '/', by());
    await stint.kill();
    await stint.start();
    assert.equal((await stint.limit('acme', 'cap')).used, 12);
  });
}

test('verify finds a rollup or a counter that was changed', async () => {
  for (const change of [
    'UPDATE rollups SET requests = requests + 1',
    'UPDATE counters SET amount = 1',
  ]) {
    const { stint } = await startGateway(LIFETIME, {}, { verify: false });
    await stint.statuses(3, '/', by());
    await stint.stop();
    execFileSync('sqlite3', [join(stint.dataDirectory, 'stint.db'), change]);
    const { code, stdout } = await stint.run('verify', '--json');
    assert.equal(code, 1, change);
    assert.ok(JSON.parse(stdout).differences.length);
  }
});

async function startOnFullDisk() {
  const disk = await smallDisk(40);
  const stint = await startStint(
    { ...BULKY, data_dir: `${disk.path}/data` },
    { wrapper: disk.wrapper },
  );
  disk.fill();
  return { stint, disk };
}

test(
  'a full disk gives 503 and loses nothing, and calls pass again once there is room',
  async () => {
    const { stint, disk } = await startOnFullDisk();
    const answered = await callUntil(stint, (statuses) => statuses.includes(503));
    const refusal = await stint.call('/', by());
    assertHas(refusal.json, { status: 503, code: 'unavailable' });
    assert.equal((await stint.control('/readyz')).status, 503);
    assert.equal((await stint.control('/healthz')).status, 200);
    assert.equal((await stint.usage()).total.requests, answered);
    const json = { tenant: 'acme', limit: 'cap', reset: true, reason: 'cannot be recorded' };
    assert.equal((await stint.control('/v1/adjustments', { json })).status, 503);
    assertHas(await stint.limit('acme', 'cap'), { used: answered, held: 0 });

    disk.free();
    await waitFor(async () => (await stint.call('/', by())).status === 200);
    assert.equal((await stint.control('/readyz')).status, 200);
    await stint.kill();
    await stint.start();
    assertHas((await stint.usage()).total, { requests: answered + 1, unknown: 0 });
  },
  needsSmallDisk(),
);

test(
  'a stop on a full disk loses nothing',
  async () => {
    const { stint, disk } = await startOnFullDisk();
    const answered = await callUntil(stint, () => true);
    await stint.stop();
    disk.free();
    await stint.start();
    assert.equal((await stint.usage()).total.requests, answered);
  },
  needsSmallDisk(),
);

/** Calls until the journal has moved on from its first segment. */
async function fillSegment(stint: Stint) {
  const [first] = segments(stint);
  const hasRecords = (path?: string) => path && readFileSync(path).subarray(100, 400).some(Boolean);
  const next = () => segments(stint).find((path) => path !== first);
  return { first, answered: await callUntil(stint, () => hasRecords(next())) };
}

async function assertDeletedButCounted(stint: Stint, { first, answered }) {
  await waitFor(() => !existsSync(first));
  await stint.restart();
  assert.equal((await stint.usage()).total.requests, answered);
  assert.equal((await stint.limit('acme', 'cap')).used, answered);
}

// Bound: Single events, by age
test('events past ledger.keep are deleted, and their usage and quota stay', async () => {
  const stint = await startStint(
    { ...BULKY, ledger: { keep: '2d' } },
    { time: '2027-03-10T10:00Z' },
  );
  const filled = await fillSegment(stint);
  await stint.restart();
  assert.ok(existsSync(filled.first));
  stint.clock.set('2027-03-13T10:00Z');
  await stint.restart();
  await assertDeletedButCounted(stint, filled);
});

// Bound: Single events, by size
test('events past ledger.max_size are deleted, and their usage and quota stay', async () => {
  const stint = await startStint(BULKY);
  const filled = await fillSegment(stint);
  await stint.reload({ ...BULKY, ledger: { max_size: '8MiB' } });
  await assertDeletedButCounted(stint, filled);
});
