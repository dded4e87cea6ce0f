import {
  assert,
  by,
  eventually,
  keyed,
  request,
  SANITIZED,
  startGateway,
  Stint,
  test,
} from './support/index.ts';

const BEHIND_PROXY = {
  trusted_proxies: ['127.0.0.1/32'],
  upstreams: { app: { reply: { status: 200, body: 'ok' } } },
};
const address = (index: number) => `10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`;

/** Pipelines one call from each of these addresses, and counts those that were let through. */
async function callFrom(stint: Stint, first: number, count: number) {
  const caller = await stint.connect();
  for (let index = first; index < first + count; index++)
    caller.send(
      request(
        'GET /',
        `X-Forwarded-For: ${address(index)}`,
        ...(index === first + count - 1 ? ['Connection: close'] : []),
      ),
    );
  await caller.untilClosed();
  assert.equal(caller.statuses().length, count);
  return caller.statuses().filter((status) => status === 200).length;
}

/** The heap, without the journal's mapped pages. */
const heapBytes = (stint: Stint) => stint.residentBytes('RssAnon');
const UNSANITIZED = { skip: SANITIZED && 'a sanitizer has its own allocator' };

test('when an each table is full, newcomers share one counter and no live quota is evicted', async () => {
  const limits = { address: { quota: 2, per: 'month', each: 'ip' } };
  const config = { ...BEHIND_PROXY, limits, counters: { per_limit: 100 } };
  const { stint } = await startGateway({ monthly: { quota: 500, per: 'month' } }, config);
  assert.equal((await callFrom(stint, 0, 1)) + (await callFrom(stint, 0, 1)), 2);
  const admitted = await callFrom(stint, 1, 3000);
  assert.ok(admitted >= 90 && admitted <= 102, `${admitted} were admitted`);
  assert.equal(await callFrom(stint, 0, 1), 0);
  assert.equal((await stint.limit('acme', 'monthly')).used, 2 + admitted);
});

test('addresses that fill all counters leave a tenant its own quota', async () => {
  const limits = { flood: { rate: '9999/day', each: 'ip' } };
  const plans = { free: { limits: { monthly: { quota: 2, per: 'month' } } } };
  const tenants = {
    acme: keyed('acme'),
    ann: { plan: 'free', ...keyed('ann') },
    bob: { plan: 'free', ...keyed('bob') },
  };
  const { stint } = await startGateway(
    {},
    { ...BEHIND_PROXY, limits, plans, tenants, counters: { per_limit: 1000, total: 1000 } },
  );
  await stint.call('/', by('ann'));
  await callFrom(stint, 0, 3000);
  assert.deepEqual(await stint.statuses(2, '/', by('ann')), [200, 429]);
  assert.deepEqual(await stint.statuses(3, '/', by('bob')), [200, 200, 429]);
});

test('counters that have expired make room for new ones', async () => {
  const limits = { address: { quota: 1, per: 'day', each: 'ip' } };
  const config = { ...BEHIND_PROXY, limits, counters: { per_limit: 100 } };
  const { stint } = await startGateway({}, config, { time: '2027-03-10T10:00Z' });
  await callFrom(stint, 0, 200);
  stint.clock.set('2027-03-12T10:00Z');
  let next = 1000;
  await eventually(async () => assert.equal(await callFrom(stint, (next += 10), 10), 10));
});

test(
  'memory levels off under addresses that each call once',
  async () => {
    const limits = { flood: { rate: '1000000/s', each: 'ip' } };
    const { stint } = await startGateway(
      {},
      { ...BEHIND_PROXY, limits, counters: { per_limit: 1000 } },
    );
    const churn = async (from, to) => {
      for (let batch = from; batch < to; batch++) await callFrom(stint, batch * 10_000, 10_000);
      await stint.usage();
      return heapBytes(stint);
    };
    const [early, late] = [await churn(0, 3), await churn(3, 13)];
    assert.ok(late - early < 100_000 * 24, `grew from ${early} to ${late}`);
  },
  UNSANITIZED,
);

test(
  'the size of a counter does not depend on the size of its limit',
  async () => {
    const limits = { generous: { quota: 500_000, over: '1min', each: 'ip' } };
    const { stint } = await startGateway({}, { ...BEHIND_PROXY, limits });
    const before = heapBytes(stint);
    assert.equal(await callFrom(stint, 0, 1000), 1000);
    assert.ok(heapBytes(stint) - before < 10e6, `grew from ${before} to ${heapBytes(stint)}`);
  },
  UNSANITIZED,
);
