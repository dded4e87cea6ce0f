import { assert, by, load, PATIENCE_MS, startGateway, Stint, test } from './support/index.ts';

const ROUNDS = Number(process.env.STINT_KILL_ROUNDS ?? 4);
const CONNECTIONS = 16;

/** Calls until Stint dies or refuses. Each call has a user of its own, to find it in the ledger. */
async function callUntilDeath(stint: Stint, round: number, answered: Set<string>, killAt: number) {
  let killed;
  const send = async (index, agent) => {
    const user = `${round}-${index}`;
    const options = by('acme', { agent, headers: { 'stint-user': user } });
    const { status } = killed
      ? { status: 0 }
      : await stint.call('/', options).catch(() => ({ status: 0 }));
    if (status === 200) answered.add(user);
    if (index === killAt) killed = stint.kill();
    return { status };
  };
  await load({ calls: killAt + 20 * CONNECTIONS, connections: CONNECTIONS, send });
  await killed;
}

test(
  'through rounds of kill -9 under load, each answered call is in the ledger once and the cap holds',
  async () => {
    // Rounds average 200 calls, so the last ones run into the cap.
    const quota = ROUNDS * 150;
    const { stint, upstream } = await startGateway({ cap: { quota, per: 'lifetime' } });
    const answered = new Set<string>();
    for (let round = 0; round < ROUNDS; round++) {
      await callUntilDeath(stint, round, answered, 100 + ((round * 137) % 201));
      await stint.verify();
      await stint.start();

      const { rows, total } = await stint.usage({ group_by: 'user' });
      const billed = new Map(rows.map((row) => [row.user, row.requests]));
      const forwarded = new Set(upstream.calls.map(({ headers }) => headers['stint-user']));
      assert.deepEqual(
        [...answered].filter((user) => billed.get(user) !== 1),
        [],
        'lost or doubled',
      );
      assert.deepEqual(
        rows.filter(
          (row) => row.requests + row.unknown > +(row.requests ? forwarded.has(row.user) : 1),
        ),
        [],
      );
      const { used, held } = await stint.limit('acme', 'cap');
      assert.deepEqual({ used, held }, { used: total.requests + total.unknown, held: 0 });
      assert.ok(
        upstream.calls.length <= used && used <= quota,
        `${upstream.calls.length}, ${used}`,
      );
    }
    assert.equal((await stint.limit('acme', 'cap')).remaining, 0);
  },
  { timeout: ROUNDS * PATIENCE_MS },
);

test('every form of quota and every each counter survives kill -9', async () => {
  const limits = {
    monthly: { quota: 10, per: 'month' },
    window: { quota: 10, over: '1h' },
    address: { quota: 3, per: 'month', each: 'ip' },
  };
  const { stint } = await startGateway(limits);
  await stint.statuses(3, '/', by());
  await stint.kill();
  await stint.start();
  assert.equal((await stint.limit('acme', 'monthly')).used, 3);
  assert.equal((await stint.limit('acme', 'window')).used, 3);
  assert.equal((await stint.call('/', by())).json.limit, 'address');
  assert.equal((await stint.call('/', by('acme', { from: '127.0.0.2' }))).status, 200);
});

test('slots that were held when Stint died are free after it restarts', async () => {
  const { stint, upstream } = await startGateway({ parallel: { concurrent: 4 } });
  const release = upstream.hold();
  const cut = Promise.allSettled([1, 2, 3, 4].map(() => stint.call('/', by())));
  await upstream.waitForCalls(4);
  await stint.kill();
  await cut;
  release();
  await stint.start();
  assert.deepEqual(await stint.load(4, '/', by()), { 200: 4 });
});

test('a second process on the same data directory is refused, and disturbs nothing', async () => {
  const { stint } = await startGateway();
  await stint.call('/', by());
  const second = await stint.run('serve');
  assert.equal(second.code, 1);
  assert.match(second.stderr, /in use|another|already/i);
  await stint.call('/', by());
  assert.equal((await stint.usage()).total.requests, 2);
});
