// Looks and events refuse nothing, and still go by what the other nodes have used.
import { startCluster } from './support/cluster.ts';
import {
  assert,
  assertHas,
  connectRedis,
  deciding,
  eventually,
  KEY,
  test,
} from './support/index.ts';

const startPair = async (limits = {}) => (await startCluster(deciding(limits), { nodes: 2 })).nodes;
const report = (node, fields) => node.admin('/v1/events', { json: { tenant: 'acme', ...fields } });

test('a dry run sees what another node has spent, and takes nothing', async () => {
  const [spender, looker] = await startPair({ cap: { quota: 10, per: 'lifetime' } });
  const isAllowed = async (node, fields) =>
    (await node.admin('/v1/check', { json: { key: KEY, ...fields } })).allowed;
  assert.equal(await isAllowed(spender, { cost: 7 }), true);
  await eventually(async () => assertHas(await spender.limit('acme', 'cap'), { used: 7 }));
  assert.equal(await isAllowed(looker, { cost: 4, dry_run: true }), false);
  assert.equal(await isAllowed(looker, { cost: 3, dry_run: true }), true);
  assert.equal(await isAllowed(looker, { cost: 3 }), true);
});

test('CL.THROTTLE with a quantity of 0 shows what another node has taken', async () => {
  const [spender, looker] = await Promise.all((await startPair()).map((n) => connectRedis(n)));
  const throttle = (client, quantity) => client.command('CL.THROTTLE', 'ann', 9, 1, 3600, quantity);
  assert.equal((await throttle(spender, 6))[0], 0);
  await eventually(async () =>
    assert.deepEqual((await throttle(looker, 0)).slice(0, 3), [0, 10, 4]),
  );
});

test('events on two nodes are overage from where their sum passes the quota', async () => {
  const nodes = await startPair({ cap: { quota: 100, per: 'lifetime', on_exceed: 'overage' } });
  await report(nodes[0], { cost: 70 });
  await report(nodes[1], { cost: 50 });
  await report(nodes[0], { cost: 5 });
  await eventually(async () =>
    assertHas((await nodes[0].usage()).total, { credits: 125, overage: { cap: 25 } }),
  );
});

test('a user whom events name on two nodes counts once', async () => {
  const seats = { quota: 1, per: 'lifetime', unit: 'users', on_exceed: 'overage' };
  const nodes = await startPair({ seats });
  for (const user of ['ann', 'bob']) for (const node of nodes) await report(node, { user });
  await eventually(async () => {
    assertHas((await nodes[0].usage()).total, { requests: 4, overage: { seats: 1 } });
    assertHas(await nodes[1].limit('acme', 'seats'), { used: 2 });
  });
});
