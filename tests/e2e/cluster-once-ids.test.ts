// A retry that lands on another node is charged once.
import { startClusterGateway } from './support/cluster.ts';
import { assert, assertHas, by, eventually, KEY, load, test, waitFor } from './support/index.ts';
import { booksShow, check, hold, release, startDecidingCluster } from './support/once.ts';

test('twins of a check on three nodes at once are charged once, alone or in batches', async () => {
  const { nodes } = await startDecidingCluster({}, { nodes: 3 });
  const send = (index: number) =>
    check(nodes[index % 3], { id: `order-${Math.floor(index / 6)}` }).then((verdict) => ({
      status: verdict.allowed ? +Boolean(verdict.repeated) : verdict.detail,
    }));
  assert.deepEqual(await load({ calls: 300, send }), { 0: 50, 1: 250 });
  const json = Array.from({ length: 200 }, (_, index) => ({ key: KEY, id: `b-${index % 100}` }));
  const verdicts = (await Promise.all(nodes.map((n) => n.admin('/v1/check', { json })))).flat();
  assert.ok(verdicts.every(({ allowed }) => allowed));
  assert.equal(verdicts.filter(({ repeated }) => !repeated).length, 100);
  for (const node of nodes) {
    const changed = { json: { key: KEY, id: 'order-0', cost: 9 } };
    assert.equal((await node.control('/v1/check', changed)).status, 422);
  }
  assertHas(await check(nodes[0], { id: 'dry', dry_run: true }), { allowed: true });
  assertHas(await check(nodes[1], { id: 'dry' }), { allowed: true, repeated: undefined });
  await booksShow(nodes, { requests: 151 });
});

test('twins of an adjustment on two nodes are booked once', async () => {
  const { nodes } = await startDecidingCluster({}, { nodes: 2 });
  const json = { id: 'refund', tenant: 'acme', unit: 'usd', amount: -5, reason: 'outage' };
  const send = (node, change = {}) =>
    node.control('/v1/adjustments', { json: { ...json, ...change } }).then(({ status }) => status);
  assert.equal(await send(nodes[0], { limit: 'unknown' }), 422);
  const statuses = await Promise.all([...nodes, ...nodes].map((node) => send(node)));
  assert.deepEqual(statuses.sort(), [200, 200, 200, 201]);
  for (const node of nodes) assert.equal(await send(node, { amount: -6 }), 422);
  await booksShow(nodes, { adjustments: { usd: '-5' } });
});

test('nodes that get the same events in opposite orders do not wait for each other', async () => {
  const { nodes } = await startDecidingCluster();
  for (let round = 0; round < 8; round++) {
    const json = Array.from({ length: 100 }, (_, at) => ({ tenant: 'acme', id: `${round}-${at}` }));
    const [one, other] = await Promise.all([
      nodes[0].admin('/v1/events', { json }),
      nodes[1].admin('/v1/events', { json: [...json].reverse() }),
    ]);
    assert.equal(one.accepted + other.accepted, 100);
  }
  await booksShow(nodes, { requests: 800 });
});

test('events are recorded once, and add to a call of another node', async () => {
  const { nodes } = await startDecidingCluster();
  const [first, second] = nodes;
  const json = Array.from({ length: 50 }, (_, index) => ({ tenant: 'acme', id: `e-${index}` }));
  const counts = await Promise.all(
    [first, second, first, second].map((node) => node.admin('/v1/events', { json })),
  );
  assert.equal(
    counts.reduce((sum, { accepted }) => sum + accepted, 0),
    50,
  );
  const spoilt = [{ tenant: 'acme', id: 'good' }, { tenant: 'nobody' }];
  assert.equal((await first.control('/v1/events', { json: spoilt })).status, 422);
  assertHas(await second.admin('/v1/events', { json: spoilt[0] }), { accepted: 1 });

  const { call } = await check(first, { route: 'report' });
  const addition = { call, id: 'extra', usage: { images: 3 } };
  assertHas(await second.admin('/v1/events', { json: addition }), { accepted: 1 });
  assertHas(await first.admin('/v1/events', { json: addition }), { duplicates: 1 });
  const unknown = await second.control('/v1/events', { json: { call: `${call}000` } });
  assertHas(unknown.json, { status: 422, detail: 'the ledger has no such call' });
  await booksShow(nodes, { requests: 52, images: 3 });
  const last = await check(first);
  await first.stop();
  const gone = await second.control('/v1/events', { json: { call: last.call } });
  assert.equal(gone.status, 422);
  assert.match(gone.json.detail, /not in the cluster/);
});

test('after a crash on either side of the append, the journal decides', async () => {
  const limits = { parallel: { concurrent: 1, routes: ['report'], on_exceed: 'wait' } };
  const { nodes, postgres } = await startDecidingCluster(limits);
  const [dying, other] = nodes;
  const { hold: slot } = await hold(dying, { route: 'report' });
  const unjournalled = { id: 'claimed', route: 'report', wait: '20s' };
  const cut = check(dying, unjournalled).catch(() => undefined);
  await waitFor(async () => +(await postgres.query('SELECT count(*) FROM receipts')));
  await postgres.query('ALTER TABLE receipts ADD CONSTRAINT unfiled CHECK (state = 3)');
  assertHas(await check(dying, { id: 'journalled' }), { allowed: true });
  await dying.kill();
  await cut;
  await postgres.query('ALTER TABLE receipts DROP CONSTRAINT unfiled');
  const doubtful = [check(other, unjournalled), check(other, { id: 'journalled' })];
  for (const verdict of await Promise.all(doubtful)) assertHas(verdict, { code: 'unavailable' });

  await dying.start();
  await release(other, slot);
  assertHas(await check(other, { id: 'journalled' }), { allowed: true, repeated: true });
  assertHas(await check(other, unjournalled), { allowed: true, repeated: undefined });
  await booksShow(nodes, { requests: 2, credits: 6 });
});

test('a node does not leave while PostgreSQL has not heard that an id was charged', async () => {
  const { nodes, postgres } = await startDecidingCluster();
  const [leaving, other] = nodes;
  await postgres.query('ALTER TABLE receipts ADD CONSTRAINT unfiled CHECK (state = 3)');
  assertHas(await check(leaving, { id: 'job' }), { allowed: true });
  await assert.rejects(leaving.stop(), /ended with \[1,null\][^]*some ids or holds were charged/);
  await postgres.query('ALTER TABLE receipts DROP CONSTRAINT unfiled');
  await leaving.start();
  await leaving.stop();
  assertHas(await check(other, { id: 'job' }), { allowed: true, repeated: true });
  await booksShow([other], { requests: 1 });
});

test('an Idempotency-Key reaches the upstream once, and any node replays its answer', async () => {
  const { nodes, upstream } = await startClusterGateway({}, {}, { nodes: 2 });
  const [first, second] = nodes;
  const order = (key: string, body = 'tea') =>
    by('acme', { body, headers: { 'idempotency-key': key } });
  upstream.respond = (response) =>
    response.writeHead(201, { 'X-Order': '7' }).end(`made ${upstream.calls.length}`);
  const open = upstream.hold();
  const running = first.call('/orders', order('a'));
  await upstream.waitForCalls(1);
  assertHas((await second.call('/orders', order('a'))).json, { code: 'in_flight' });
  open();
  assert.equal((await running).status, 201);
  await eventually(async () =>
    assertHas(await second.call('/orders', order('a')), { status: 201, text: 'made 1' }),
  );
  assert.equal((await second.call('/orders', order('a', 'coffee'))).status, 422);

  const usual = upstream.respond;
  upstream.respond = (response) => response.writeHead(500).end();
  assert.equal((await first.call('/orders', order('b'))).status, 500);
  upstream.respond = usual;
  await eventually(async () =>
    assertHas(await second.call('/orders', order('b')), { text: 'made 3' }),
  );
  await booksShow(nodes, { requests: 2 });
  await first.kill();
  const { headers } = await second.call('/orders', order('a'));
  assertHas(headers, { 'x-order': '7', 'idempotent-replayed': 'true' });
  assert.equal(upstream.calls.length, 3);
});

test('the answers in PostgreSQL are trimmed to the disk that they may take', async () => {
  const config = { idempotency: { disk: '1MiB' } };
  const { nodes, upstream, postgres } = await startClusterGateway({}, config, { nodes: 1 });
  const fill = "SELECT int8send(n), 1, 9e15 + n, 300000, '' FROM generate_series(1::int8, 9) AS n";
  await postgres.query(`INSERT INTO replays ${fill}`);
  await nodes[0].call('/', by('acme', { body: 'tea', headers: { 'idempotency-key': 'a' } }));
  assert.equal(upstream.calls.length, 1);
  const kept = 'SELECT count(*), count(*) FILTER (WHERE owner = 1) FROM replays';
  await eventually(async () => assert.equal(await postgres.query(kept), '4|3'));
});

test('without PostgreSQL, ids and holds get 503 and other calls go on', async () => {
  const { nodes, upstream, postgres } = await startClusterGateway({}, {}, { nodes: 2 });
  const [first, second] = nodes;
  const keyed = by('acme', { headers: { 'idempotency-key': 'a' } });
  const made = await hold(first);
  await postgres.stop();
  try {
    assertHas(await check(first, { id: 'x' }), { allowed: false, code: 'unavailable' });
    assertHas(await hold(first), { allowed: false, code: 'unavailable', hold: undefined });
    assert.equal((await second.control(`/v1/holds/${made.hold}/settle`, { json: {} })).status, 503);
    const json = { tenant: 'acme', id: 'e' };
    assert.equal((await first.control('/v1/events', { json })).status, 503);
    assert.equal((await first.call('/', keyed)).status, 503);
    assert.equal((await first.call('/', by())).status, 200);
    assert.equal(upstream.calls.length, 1);
  } finally {
    await postgres.start();
  }
  await eventually(async () => assertHas(await check(second, { id: 'x' }), { allowed: true }));
  await eventually(async () => assertHas(await release(second, made.hold), { late: false }));
  await booksShow(nodes, { requests: 2 });
});
