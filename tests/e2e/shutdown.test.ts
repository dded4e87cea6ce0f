import { buffer } from 'node:stream/consumers';

import {
  assert,
  assertHas,
  by,
  eventually,
  load,
  request,
  startGateway,
  test,
} from './support/index.ts';

test('all 400 calls before a SIGTERM are in the ledger and the quota afterwards', async () => {
  const { stint } = await startGateway({ monthly: { quota: 400, per: 'month' } });
  assert.deepEqual(await stint.load(410, '/', by()), { 200: 400, 429: 10 });
  await stint.restart();
  assertHas((await stint.usage()).total, { requests: 400, refused: 10, unknown: 0 });
  assert.equal((await stint.call('/', by())).status, 429);
});

test('SIGTERM stops accepting, closes idle connections and finishes the calls in flight', async () => {
  const { stint, upstream } = await startGateway();
  const idle = await stint.connect();
  idle.send(request('GET /'));
  await idle.until(/ok$/);
  const release = upstream.hold();
  const inFlight = stint.call('/', by());
  await upstream.waitForCalls(2);

  const stopped = stint.stop();
  await stint.waitForLog('draining');
  await idle.untilClosed();
  await eventually(() => assert.rejects(stint.connect(), { code: 'ECONNREFUSED' }));
  assert.equal((await stint.control('/readyz')).status, 503);
  release();
  const answer = await inFlight;
  assert.deepEqual([answer.text, answer.headers.connection], ['ok', 'close']);
  await stopped;
  await stint.waitForLog('stopped');
  await stint.start();
  assertHas((await stint.usage()).total, { requests: 2, unknown: 0 });
});

test('a stream that outlasts the drain is cut, and is still in the ledger', async () => {
  const limits = { monthly: { quota: 5, per: 'month' } };
  const { stint, upstream } = await startGateway(limits, { timeouts: { drain: '200ms' } });
  upstream.respond = (response) => response.write('data: 1\n\n');
  const cut = assert.rejects(buffer(await stint.open('/', by())));
  await stint.restart();
  await cut;
  const { total } = await stint.usage();
  assert.equal(total.requests + total.unknown, 1);
  assertHas(await stint.limit('acme', 'monthly'), { used: 1, held: 0 });
});

test('a SIGTERM under load loses no answered call, and leaves none unknown', async () => {
  const { stint, upstream } = await startGateway();
  let stopped;
  const send = (index, agent) => {
    if (index === 300) stopped = stint.stop();
    return stint.call('/', by('acme', { agent })).catch(() => ({ status: 0 }));
  };
  const counts = await load({ calls: 600, connections: 32, send });
  await stopped;
  await stint.start();
  assertHas((await stint.usage()).total, { requests: counts[200], unknown: 0 });
  assert.equal(upstream.calls.length, counts[200]);
});
