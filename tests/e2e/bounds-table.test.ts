import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { ROWS } from './support/bounds.ts';
import { assert, ROOT, test } from './support/index.ts';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');

/** The file and the constant of each figure that no test reads from the table. */
const CONSTANTS = {
  'Connections that wait to be accepted': 'net/bind.c BACKLOG',
  'Entries of a sliding window': 'engine/counter.h WINDOW_ENTRIES',
  'Time for the body of such an event to arrive': 'control/control.c STRANGER_PATIENCE_MS',
  'Calls that wait for a key set': 'auth/jwks.c WAITERS_MAX',
  'Tokens that a worker remembers': 'auth/identity.c CHECKED_MAX',
  'What is kept of an answer or an event to read its usage': 'llm/sieve.h SIEVE_MAX_KEPT',
  "Names of models in a day's reports": 'meter/tokens.c LABEL_SLOTS',
  'Written URLs that wait to be dropped from that disk': 'stash/memory.c BACKLOG_MAX',
  'The answer to a message': 'outbox/attempt.h ANSWER_MAX_BYTES',
  'Answers for retries that wait for PostgreSQL': 'meter/clerk.c REPLAY_BYTES_MAX',
  'Answers that wait for a slow disk': 'stash/memory.c UNWRITTEN_MAX_BYTES',
  'Users of a report, summed over its rows and total': 'ledger/report.c USERS_MAX',
  'Named amounts of an event': 'ledger/event.h EVENT_NAMED_MAX',
  'Sums that wait for the store': 'ledger/fold.c TALLY_BYTES_MAX',
  'Counts of refusals that wait for the journal': 'ledger/refusals.c ANY_LABELS_BYTES',
  'Crossings that wait to become alerts': 'billing/alerts.c GAUGES_MAX',
  'Alerts that are kept': 'store/alerts.c KEPT_MAX',
  'Delivered messages that are kept, and failed ones': 'outbox/history.c HISTORY_MAX',
  'Calls that wait for Redis': 'cluster/redis.h REDIS_CALLS_MAX',
  'A reply from Redis': 'cluster/redis_connection.c REPLY_MAX_BYTES',
  'Ids and holds that wait for PostgreSQL': 'meter/clerk.c WAITING_MAX',
  'Values in the file': 'policy/yaml_file.c VALUES_MAX',
};

/** Reads a product, which may be shifted: "32 * 1024" or "8 << 20". */
function valueOf(place: string) {
  const [file, constant] = place.split(' ');
  const [, product, shift = 0] = new RegExp(`\\b${constant} = ([\\d* ]+)(?:<< (\\d+))?`).exec(
    read(`src/${file}`),
  );
  return product.split('*').reduce((value, factor) => value * +factor, 2 ** +shift);
}

test('every row of the table of bounds is named by a test, and no test names another', () => {
  const naming = /\b(?:bound|edge|refused)\(\s*(['"])(.+?)\1|^\/[/*] Bound: (.+?)(?: \*\/)?$/gm;
  const names = ['tests/e2e', 'tests/unit']
    .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => `${folder}/${name}`))
    .filter((path) => /(\.test\.ts|_test\.c)$/.test(path) && /\/bounds\.|Bound: /.test(read(path)))
    .flatMap((path) => [...read(path).matchAll(naming)].map((found) => found[2] ?? found[3]));
  const tested = ROWS.map((row) => row.name);
  const lacking = (list: string[], others: string[]) =>
    others.filter((name) => !list.includes(name));
  assert.deepEqual(lacking(names, tested), [], 'rows with no test');
  assert.deepEqual(lacking(tested, names), [], 'tests with no row');
});

test('the figures that no test reads are those of the source', () => {
  const rows = ROWS.filter(({ name }) => name in CONSTANTS);
  assert.deepEqual(
    Object.fromEntries(rows.map(({ name, figure }) => [name, figure])),
    Object.fromEntries(Object.entries(CONSTANTS).map(([name, place]) => [name, valueOf(place)])),
  );
});
