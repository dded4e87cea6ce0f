import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  by,
  eventually,
  gateway,
  KEY,
  keyed,
  load,
  request,
  startGateway,
  startStint,
  startUpstream,
  test,
  waitFor,
} from './support/index.ts';

const MONTHLY = { monthly: { quota: 1000, per: 'month' } };
const order = (key: string, options = {}, name = 'acme') =>
  by(name, { body: 'one widget', headers: { 'idempotency-key': key }, ...options });

/** Each call that reaches the upstream gets its own number. Ann is a second tenant. */
async function start(limits: object = MONTHLY, config = {}, options = {}) {
  const upstream = await startUpstream((response) =>
    response.writeHead(201, { location: '/orders/1' }).end(`order ${upstream.calls.length}`),
  );
  const usual = gateway(upstream.url, limits);
  const tenants = { ...usual.tenants, ann: keyed('ann') };
  return { upstream, stint: await startStint({ ...usual, tenants, ...config }, options) };
}

test('a retry gets the stored answer for free, even with the quota spent and after a restart', async () => {
  const { stint, upstream } = await start({ monthly: { quota: 1, per: 'month' } });
  const first = await stint.call('/orders', order('"k-91"'));
  assert.equal(first.headers['idempotent-replayed'], undefined);
  for (const step of [() => {}, () => stint.restart()]) {
    await step();
    const retry = await stint.call('/orders', order('k-91'));
    assertHas(retry, { status: 201, text: 'order 1' });
    assertHas(retry.headers, { 'idempotent-replayed': 'true', location: '/orders/1' });
  }
  assert.equal(upstream.calls.length, 1);
  assert.equal(upstream.calls[0].headers['idempotency-key'], '"k-91"');
  assertHas((await stint.usage()).total, { requests: 1, credits: 1, cache_hits: 0 });
  assert.equal((await stint.call('/orders', order('k-92'))).status, 429);
  assert.ok(!readFileSync(join(stint.dataDirectory, 'answers.db')).includes(KEY));
});

test('a replay counts against rates, and a refused call leaves its key free', async () => {
  const { stint, upstream } = await start({ slow: { rate: '2/day' } });
  assert.deepEqual(await stint.statuses(3, '/', order('a')), [201, 201, 429]);
  assert.equal((await stint.call('/', order('b'))).status, 429);
  await stint.reload(gateway(upstream.url));
  assert.equal((await stint.call('/', order('b'))).text, 'order 2');
});

test('the same key with another method, path, query, body or user is 422', async () => {
  const { stint, upstream } = await start();
  await stint.call('/orders', order('a'));
  const others: [string, object][] = [
    ['/orders', { method: 'PUT' }],
    ['/refunds', {}],
    ['/orders?rush', {}],
    ['/orders', { body: 'two widgets' }],
    ['/orders', { headers: { 'idempotency-key': 'a', 'stint-user': 'bob' } }],
  ];
  for (const [path, change] of others)
    assert.equal((await stint.call(path, order('a', change))).status, 422);
  await stint.kill();
  await stint.start();
  assert.equal((await stint.call('/refunds', order('a'))).status, 422);
  assert.equal(upstream.calls.length, 1);
});

test("one tenant never gets another's answer, not even from a provider that they share", async () => {
  const { stint, upstream } = await start();
  await stint.reload({
    ...gateway(upstream.url),
    upstreams: { app: { url: upstream.url, headers: { authorization: 'Bearer provider-key' } } },
    tenants: { acme: keyed('acme'), ann: keyed('ann') },
  });
  assert.equal((await stint.call('/', order('a'))).text, 'order 1');
  assert.equal((await stint.call('/', order('a', {}, 'ann'))).text, 'order 2');
  const [first, second] = upstream.calls.map(({ headers }) => headers['idempotency-key']);
  assert.ok(first && second && first !== second);
});

test("a provider gets no caller's own key where Stint does not keep answers either", async () => {
  const { url, calls } = await startUpstream();
  const stint = await startStint({
    upstreams: { app: { url, headers: { authorization: 'Bearer provider-key' } } },
    routes: [
      { name: 'open', match: '/open', upstream: 'app', auth: 'none' },
      { name: 'api', match: '/*', upstream: 'app', idempotency: 'off' },
    ],
    tenants: { acme: keyed('acme'), ann: keyed('ann') },
  });
  for (const name of ['acme', 'acme', 'ann']) await stint.call('/', order('a', {}, name));
  await stint.call('/open', order(calls[0].headers['idempotency-key'] as string));
  const [first, retry, ...others] = calls.map(({ headers }) => headers['idempotency-key']);
  assert.equal(retry, first);
  assert.equal(new Set(['a', first, ...others]).size, 4);
});

test('of many calls at once with one key, one goes through and the rest get 409', async () => {
  const { stint, upstream } = await start();
  const release = upstream.hold();
  const first = stint.call('/', order('a'));
  await upstream.waitForCalls(1);
  assert.deepEqual(await stint.load(50, '/', order('a')), { 409: 50 });
  assert.equal((await stint.call('/', order('a'))).json.code, 'in_flight');
  release();
  await first;
  const send = (index, agent) => stint.call('/', order(`k${index >> 3}`, { agent }));
  await load({ calls: 400, send });
  assert.equal(upstream.calls.length, 51);
  assert.equal((await stint.usage()).total.requests, 51);
});

test('a 5xx or an upstream 429 leaves the key free, and a 4xx is kept', async () => {
  const { stint, upstream } = await start();
  const statuses = [503, 429, 404, 200];
  upstream.respond = (response) => response.writeHead(statuses.shift() as number).end();
  assert.equal((await stint.call('/', order('a'))).status, 503);
  await stint.restart();
  assert.deepEqual(await stint.statuses(3, '/', order('a')), [429, 404, 404]);
  assert.equal((await stint.limit('acme', 'monthly')).used, 1);
});

test('the answer is awaited and stored when the first caller hangs up', async () => {
  const { stint, upstream } = await start();
  const release = upstream.hold();
  const hangUp = new AbortController();
  const first = stint.call('/', order('a', { signal: hangUp.signal }));
  await upstream.waitForCalls(1);
  hangUp.abort();
  await assert.rejects(first);
  assert.equal((await stint.call('/', order('a'))).json.code, 'in_flight');
  release();
  await eventually(async () => assert.equal((await stint.call('/', order('a'))).text, 'order 1'));
  assert.equal((await stint.usage()).total.requests, 1);
});

test('a call that was charged but whose answer is too large or lost gets a 409 that says so', async () => {
  const { stint, upstream } = await start();
  await stint.call('/', order('lost'));
  upstream.respond = (response, { url }) => {
    response.write(Buffer.alloc(2 ** 20, 'x'));
    response.end(url === '/over' ? 'x' : '');
  };
  await stint.call('/fits', order('fits'));
  assert.equal((await stint.call('/fits', order('fits'))).body.length, 2 ** 20);
  assert.equal((await stint.call('/over', order('over'))).body.length, 2 ** 20 + 1);
  assertHas((await stint.call('/over', order('over'))).json, {
    status: 409,
    code: 'answer_not_kept',
  });
  await stint.stop();
  rmSync(join(stint.dataDirectory, 'answers.db'));
  await stint.start();
  assert.match((await stint.call('/', order('lost'))).json.detail, /charged.*not kept/);
  assert.equal(upstream.calls.length, 3);
});

test('a call that was cut, by the upstream or by kill -9, is not made again', async () => {
  const { stint, upstream } = await start();
  upstream.respond = (response, { socket }) => response.write('half', () => socket.end());
  await assert.rejects(stint.call('/', order('cut')));
  upstream.hold();
  const dying = assert.rejects(stint.call('/', order('killed')));
  await upstream.waitForCalls(2);
  await stint.kill();
  await dying;
  await stint.start();
  for (const key of ['cut', 'killed'])
    assertHas((await stint.call('/', order(key))).json, { status: 409, code: 'outcome_unknown' });
  assertHas((await stint.usage()).total, { requests: 0, unknown: 2 });
});

test('through kill -9 under load, no key is charged twice or reaches the upstream for free', async () => {
  const { stint, upstream } = await start();
  upstream.respond = (response, { headers }) => response.end(headers['idempotency-key']);
  const calls = 300;
  for (const killAt of [70, 190, -1]) {
    let killed;
    const send = async (index, agent) => {
      const answer = await stint.call('/', order(`k${index}`, { agent })).catch(() => null);
      if (answer) assert.ok(answer.status === 409 || answer.text === `k${index}`, answer.text);
      if (index === killAt) killed = stint.kill();
      return answer ?? { status: 0 };
    };
    await load({ calls, send });
    if (killed) await killed.then(() => stint.start());
  }
  const keys = upstream.calls.map(({ headers }) => headers['idempotency-key']);
  assert.equal(new Set(keys).size, keys.length);
  assert.equal((await stint.limit('acme', 'monthly')).used, calls);
});

test('a key is kept for 24 hours', async () => {
  const { stint } = await start(MONTHLY, {}, { time: '2027-03-10T12:00:00Z' });
  await stint.call('/', order('a'));
  stint.clock.set('2027-03-11T11:59:00Z');
  assert.equal((await stint.call('/', order('a'))).text, 'order 1');
  stint.clock.set('2027-03-11T12:01:00Z');
  assert.equal((await stint.call('/', order('a'))).text, 'order 2');
  await stint.restart();
  assert.equal((await stint.call('/', order('a'))).text, 'order 2');
});

test('a tenant with too many keys is refused, forgets none, and leaves room for others', async () => {
  const config = { idempotency: { max_ids: 10 } };
  const { stint } = await start(MONTHLY, config, { time: '2027-03-10T12:00:00Z' });
  const send = (index) => stint.call('/', order(`k${index}`));
  assert.deepEqual(await load({ calls: 8, connections: 1, send }), { 201: 5, 503: 3 });
  assert.match((await send(9)).json.detail, /idempotency keys/);
  assert.equal((await send(0)).text, 'order 1');
  assert.equal((await stint.call('/', order('k0', {}, 'ann'))).status, 201);
  stint.clock.set('2027-03-12T12:00:00Z');
  await waitFor(async () => (await send(9)).status === 201);
});

test("a tenant that fills the disk loses its own oldest answers, and not another's", async () => {
  const { stint, upstream } = await start(MONTHLY, { idempotency: { disk: '100KiB' } });
  await stint.call('/', order('early', {}, 'ann'));
  upstream.respond = (response) => response.end(Buffer.alloc(20_000));
  for (let index = 0; index < 12; index++) await stint.call('/', order(`k${index}`));
  await stint.restart();
  assert.equal((await stint.call('/', order('k0'))).json.code, 'answer_not_kept');
  assert.equal((await stint.call('/', order('k11'))).body.length, 20_000);
  assert.equal((await stint.call('/', order('early', {}, 'ann'))).text, 'order 1');
});

test('a large body is compared to its last byte, and one past max_body is refused', async () => {
  const { stint, upstream } = await start(MONTHLY, { idempotency: { max_body: '1MiB' } });
  const body = 'x'.repeat(900_000);
  assert.deepEqual(await stint.statuses(2, '/', order('a', { body: `${body}1` })), [201, 201]);
  assert.equal((await stint.call('/', order('a', { body: `${body}2` }))).status, 422);
  const raw = await stint.connect();
  raw.socket.write(request('POST /', 'Idempotency-Key: b', 'Content-Length: 2000000'));
  await waitFor(() => /413.*at most 1048576 bytes/s.test(raw.received));
  assert.deepEqual(
    upstream.calls.map((call) => call.body.length),
    [900_001],
  );
});

test('a malformed key is 400, and a route can require a key or leave it to the upstream', async () => {
  const routes = [
    { name: 'pay', match: '/pay', upstream: 'app', idempotency: 'required' },
    { name: 'api', match: '/*', upstream: 'app', idempotency: 'off' },
  ];
  const { stint, upstream } = await startGateway({}, { routes });
  for (const key of ['', '""', '"open', '"a"b', 'x'.repeat(256), 'clé', ['a', 'b']])
    assert.match(
      (await stint.call('/pay', order(key as string))).json.detail,
      /Idempotency-Key must/,
    );
  assert.match((await stint.call('/pay', by('acme', { body: '' }))).json.detail, /needs/);
  assert.equal((await stint.call('/pay', by())).status, 200);
  await stint.statuses(2, '/other', order('a'));
  assert.equal(upstream.calls.length, 3);
});
