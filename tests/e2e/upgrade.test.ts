// Data of earlier releases opens whole, and data of later ones is refused untouched.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  closeSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  by,
  eventually,
  runStint,
  startGateway,
  test,
} from './support/index.ts';
import { DAY_MS, reaches } from './support/queue.ts';
import { FIXTURES, readViews, unpackRelease } from './support/releases.ts';

const RELEASES = readdirSync(FIXTURES).filter((name) => name.endsWith('.tar.xz'));
const FIRST = 'data-0.1.0-store8.tar.xz';

/** Later versions may add members, and nothing else. */
function asFarAs(expected: any, actual: any): unknown {
  if (!expected || !actual || typeof expected !== 'object') return actual;
  if (Array.isArray(actual)) return actual.map((item, index) => asFarAs(expected[index], item));
  const members = Object.keys(expected).map((name) => [
    name,
    asFarAs(expected[name], actual[name]),
  ]);
  return Object.fromEntries(members);
}

async function assertShows(stint, views: object) {
  assert.deepEqual(asFarAs(views, await readViews(stint, Object.keys(views))), views);
}

for (const release of RELEASES) {
  test(`${release} opens whole, and what was left open in it goes on`, async () => {
    const { stint, upstream, expected } = await unpackRelease(release);
    await stint.start();
    await assertShows(stint, expected.views);
    assertHas((await stint.usage({ tenant: 'acme' })).total, { requests: 9, unknown: 1, pages: 3 });
    assertHas(await stint.limit('acme', 'monthly'), { held: 40 });
    await stint.verify();

    assert.equal((await stint.call('/', by('old'))).status, 401);
    assert.equal((await stint.control('/v1/tenants', by('eye'))).status, 200);
    const order = by('acme', { body: 'one', headers: { 'idempotency-key': 'first' } });
    assert.equal((await stint.call('/orders', order)).headers['idempotent-replayed'], 'true');
    assert.equal((await stint.call('/maps', by())).text, 'a map');
    await stint.admin('/v1/events', { json: { tenant: 'acme', id: 'once', usage: { pages: 3 } } });
    await stint.admin(`/v1/holds/${expected.hold}/settle`, { json: { cost: 30 } });
    assertHas(await stint.limit('acme', 'monthly'), { held: 0 });
    const { total } = await stint.usage({ tenant: 'acme' });
    assertHas(total, { requests: 11, pages: 3, usd: '0.015' });

    stint.clock.advance(DAY_MS);
    await reaches(stint, expected.queued, 'done', by('bob'));
    assert.deepEqual(
      upstream.calls.map(({ url, body }) => `${url} ${body}`),
      ['/later kept'],
    );

    const directory = join(stint.directory, 'events');
    const { events } = await stint.admin('/v1/events?from=2027-01-01&to=2027-03-01&limit=1000');
    await eventually(() => {
      const text = readdirSync(directory).map((name) =>
        readFileSync(join(directory, name), 'utf8'),
      );
      const exported = text
        .join('')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).id);
      assert.deepEqual(exported.sort(), events.map(({ id }) => id).sort());
    });
  });
}

test('a backup made before an upgrade keeps the old format, and restores', async () => {
  const { stint, expected } = await unpackRelease(FIRST);
  const copy = join(stint.directory, 'copy');
  // Without the variable that holds the upstream's URL, as from a scheduled job.
  assertHas(await runStint(['backup', copy, '-c', stint.configFile]), { code: 0, stderr: '' });
  assert.equal(sql('stint.db', 'SELECT max(version) FROM migrations')(copy), '8\n');
  rmSync(stint.dataDirectory, { recursive: true });
  execFileSync('mv', [copy, stint.dataDirectory]);
  await stint.start();
  await assertShows(stint, expected.views);
});

function sql(file: string, text: string) {
  return (directory: string) => execFileSync('sqlite3', [join(directory, file), text]).toString();
}

const segmentVersion = (number: number) => (directory: string) => {
  const file = openSync(join(directory, `journal/${`${number}`.padStart(16, '0')}.journal`), 'r+');
  writeSync(file, Buffer.of(2), 0, 1, 8);
  closeSync(file);
};

const NEWER = {
  directory: (directory: string) => writeFileSync(join(directory, 'format'), '2\n'),
  store: sql('stint.db', 'INSERT INTO migrations VALUES (1000)'),
  'file of answers': sql('answers.db', 'PRAGMA user_version = 1'),
  segment: segmentVersion(1),
  'spare segment': segmentVersion(2),
};

/** Of each file that holds something. The lock and SQLite's index of its log are made afresh. */
function digests(directory: string) {
  const paths = execFileSync('find', [directory, '-type', 'f', '-size', '+0'], {
    encoding: 'utf8',
  });
  return paths
    .trim()
    .split('\n')
    .filter((path) => !/(-shm|\/lock)$/.test(path))
    .map((path) => `${path} ${createHash('sha1').update(readFileSync(path)).digest('hex')}`)
    .sort();
}

// The rest of the directory is old, so an upgrade of any part would show.
for (const [part, makeNewer] of Object.entries(NEWER)) {
  test(`a newer ${part} is refused, and nothing is upgraded or changed`, async () => {
    const { stint } = await unpackRelease(FIRST);
    makeNewer(stint.dataDirectory);
    const before = digests(stint.dataDirectory);
    for (const command of [['serve'], ['verify'], ['backup', join(stint.directory, 'copy')]]) {
      const { code, stderr } = await stint.run(...command);
      assert.equal(code, 1, stderr);
      assert.match(stderr, /newer Stint/);
    }
    assert.deepEqual(digests(stint.dataDirectory), before);
  });
}

test('a data directory says which format it has', async () => {
  const { stint } = await startGateway();
  assert.equal(readFileSync(join(stint.dataDirectory, 'format'), 'utf8'), '1\n');
});
