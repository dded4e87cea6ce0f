import {
  assert,
  assertHas,
  by,
  deadUrl,
  eventually,
  gateway,
  request,
  sleep,
  startGateway,
  startStint,
  startUpstream,
  Stint,
  test,
} from './support/index.ts';

const LIMITS = {
  rate: { rate: '10/day' },
  received: { quota: 10, per: 'month' },
  cost: { quota: 10, unit: 'usd', per: 'month' },
};

function startPriced(url: string, settings = {}, limits = {}) {
  return startStint({
    ...gateway(url, { ...LIMITS, ...limits }),
    upstreams: { app: { url, price: 1, ...settings } },
  });
}

/** One row of the charging table, as it stands after a single call. */
async function assertCharged(stint: Stint, expected) {
  const spent = async (name) => 10 - Number((await stint.limit('acme', name)).remaining);
  await eventually(async () => {
    const { total } = await stint.usage();
    const held = Number((await stint.limit('acme', 'cost')).held);
    const [rate, received, cost] = await Promise.all(Object.keys(LIMITS).map(spent));
    const actual = { ...total, rate, received, cost, held, billed: total.requests };
    assertHas(actual, { held: 0, unknown: 0, credits: expected.billed, ...expected });
  });
}

const answering = (status: number) => startUpstream((response) => response.writeHead(status).end());

test('a refused call is charged nothing', async () => {
  const { url } = await answering(200);
  const stint = await startPriced(url, {}, { shut: { quota: 0, per: 'day' } });
  assert.equal((await stint.call('/', by())).status, 429);
  await assertCharged(stint, { rate: 0, received: 0, cost: 0, billed: 0, refused: 1 });
});

test('a missing or bad key is charged to address rates only', async () => {
  const limits = {
    flood: { rate: '3/day', each: 'ip' },
    everyone: { rate: '1/day' },
    daily: { quota: 1, per: 'month', each: 'ip' },
  };
  const { stint, upstream } = await startGateway({}, { limits });
  assert.deepEqual(
    [(await stint.call('/')).status, (await stint.call('/', by('nobody'))).status],
    [401, 401],
  );
  assert.equal((await stint.call('/', by())).status, 200);
  assertHas((await stint.call('/', by('nobody'))).json, { code: 'rate_limited', limit: 'flood' });
  assert.equal(upstream.calls.length, 1);
  assert.equal((await stint.usage()).total.requests, 1);
});

for (const status of [200, 302, 404]) {
  test(`an answer of ${status} is charged to everything and billed`, async () => {
    const stint = await startPriced((await answering(status)).url);
    assert.equal((await stint.call('/', by())).status, status);
    await assertCharged(stint, {
      rate: 1,
      received: 1,
      cost: 1,
      billed: 1,
      errors_4xx: +(status === 404),
    });
  });
}

for (const status of [429, 500, 503]) {
  test(`an upstream ${status} costs the provider price, but is not billed`, async () => {
    const stint = await startPriced((await answering(status)).url);
    assert.equal((await stint.call('/', by())).status, status);
    await assertCharged(stint, {
      rate: 1,
      received: 0,
      cost: 1,
      billed: 0,
      errors_5xx: +(status >= 500),
    });
  });
}

test('an upstream that times out costs the hold, marked unknown', async () => {
  const { url } = await startUpstream(() => {});
  const stint = await startPriced(url, { timeouts: { answer: '100ms' } });
  assertHas((await stint.call('/', by())).json, { status: 504, code: 'upstream_timeout' });
  await assertCharged(stint, { rate: 1, received: 0, cost: 1, billed: 0, unknown: 1 });
});

test('an upstream that closes without an answer costs the hold, marked unknown', async () => {
  const stint = await startPriced((await startUpstream((response) => response.destroy())).url);
  assert.equal((await stint.call('/', by())).status, 502);
  await assertCharged(stint, { rate: 1, received: 0, cost: 1, billed: 0, unknown: 1 });
});

test('an upstream that was never reached is charged to rates only', async () => {
  const stint = await startPriced(await deadUrl());
  assertHas((await stint.call('/', by())).json, { status: 502, code: 'upstream_failed' });
  await assertCharged(stint, { rate: 1, received: 0, cost: 0, billed: 0 });
});

test('a caller who hangs up after forwarding is charged and billed once', async () => {
  const upstream = await startUpstream();
  const release = upstream.hold();
  const stint = await startPriced(upstream.url);
  const caller = await stint.connect();
  caller.send(request('GET /'));
  await upstream.waitForCalls(1);
  caller.socket.resetAndDestroy();
  await sleep(100);
  release();
  await assertCharged(stint, { rate: 1, received: 1, cost: 1, billed: 1 });
});

test('an answer that the upstream cuts short uses quota, but is unknown and not billed', async () => {
  const { url } = await startUpstream((response) => response.write('a', () => response.destroy()));
  const stint = await startPriced(url);
  await assert.rejects(stint.call('/', by()));
  await assertCharged(stint, { rate: 1, received: 1, cost: 1, billed: 0, unknown: 1 });
});

test('a call in flight when Stint dies keeps its hold, marked unknown and not billed', async () => {
  const upstream = await startUpstream(() => {});
  const stint = await startPriced(upstream.url);
  const cut = assert.rejects(stint.call('/', by()));
  await upstream.waitForCalls(1);
  await stint.kill();
  await cut;
  await stint.start();
  await assertCharged(stint, { received: 1, cost: 1, billed: 0, unknown: 1 });
});

test('a limit of an upstream counts the failures that its provider may charge for', async () => {
  const limits = { calls: { quota: 2, unit: 'requests', per: 'month' } };
  const stint = await startPriced((await answering(500)).url, { limits });
  assert.deepEqual(await stint.statuses(3, '/', by()), [500, 500, 429]);
});

test('money adds up exactly, and is a decimal string', async () => {
  const stint = await startPriced((await answering(200)).url, { price: 0.1 });
  await stint.statuses(3, '/', by());
  assert.match((await stint.usage()).total.usd, /^0\.30*$/);
  assert.match((await stint.limit('acme', 'cost')).remaining, /^9\.70*$/);
});
