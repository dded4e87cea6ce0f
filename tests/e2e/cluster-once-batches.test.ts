// Batches of checks that share ids, on several nodes at once.
import { assert, assertHas, KEY, test, waitFor } from './support/index.ts';
import { booksShow, check, hold, release, startDecidingCluster } from './support/once.ts';

test('batches of checks with the same ids do not wait for each other', async () => {
  const { nodes } = await startDecidingCluster();
  for (let round = 0; round < 8; round++) {
    const json = Array.from({ length: 100 }, (_, at) => ({ key: KEY, id: `${round}-${at}` }));
    const answers = await Promise.all([
      nodes[0].admin('/v1/check', { json }),
      nodes[1].admin('/v1/check', { json: [...json].reverse() }),
    ]);
    for (const verdict of answers.flat()) assertHas(verdict, { code: 'ok' });
    assert.equal(answers.flat().filter(({ repeated }) => !repeated).length, 100);
  }
  await booksShow(nodes, { requests: 800 });
});

test('a batch that waits for one id holds none of the others', async () => {
  const limits = { parallel: { concurrent: 1, routes: ['report'], on_exceed: 'wait' } };
  const { nodes, postgres } = await startDecidingCluster(limits);
  const [first, second] = nodes;
  const { hold: slot } = await hold(first, { route: 'report' });
  const slow = check(first, { id: 'slow', route: 'report', wait: '20s' });
  await waitFor(async () => +(await postgres.query('SELECT count(*) FROM receipts')));

  const json = [
    { key: KEY, id: 'slow', route: 'report' },
    { key: KEY, id: 'quick' },
  ];
  const batch = second.admin('/v1/check', { json });
  // It reaches the same clerk after the batch has.
  await check(second, { id: 'later' });
  assertHas(await check(first, { id: 'quick' }), { allowed: true, repeated: undefined });
  await release(first, slot);
  assertHas(await slow, { allowed: true });
  for (const verdict of await batch) assertHas(verdict, { allowed: true, repeated: true });
});
