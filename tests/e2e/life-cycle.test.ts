import { assert, assertHas, startGateway, test } from './support/index.ts';

test('a tenant goes from sign-up through upgrade, overage and credit into the next period', async () => {
  const { stint } = await startGateway(
    {},
    { tenants: undefined },
    { time: '2027-01-31T10:00:00Z' },
  );
  const put = (path: string, json: object) => stint.admin(path, { method: 'PUT', json });
  const monthly = (more: object) => ({ limits: { monthly: { per: 'month', ...more } } });
  const assertFigures = async (limit: Record<string, unknown>, total: Record<string, unknown>) => {
    assertHas(await stint.limit('acme', 'monthly'), limit);
    assertHas((await stint.usage({ tenant: 'acme' })).total, total);
    assertHas((await stint.call('/_stint/usage', caller)).json.total, total);
  };

  await put('/v1/plans/free', monthly({ quota: 5 }));
  await put('/v1/plans/pro', monthly({ quota: 20, on_exceed: 'overage', ceiling: 30 }));
  await put('/v1/tenants/acme', {
    plan: 'free',
    timezone: 'Europe/Istanbul',
    anchor: '2027-01-31',
  });
  const caller = {
    key: (await stint.admin('/v1/tenants/acme/keys', { json: { name: 'main' } })).secret,
  };
  assert.deepEqual(await stint.load(7, '/', caller), { 200: 5, 429: 2 });
  await assertFigures(
    { limit: 5, used: 5, remaining: 0, reset: '2027-02-27T21:00:00Z' },
    { requests: 5, refused: 2 },
  );

  stint.clock.set('2027-02-10T10:00:00Z');
  await stint.admin('/v1/tenants/acme', { method: 'PATCH', json: { plan: 'pro' } });
  await assertFigures({ limit: 20, used: 5, remaining: 15 }, { requests: 5 });

  assert.deepEqual(await stint.load(26, '/', caller), { 200: 25, 429: 1 });
  await assertFigures(
    { used: 30, overage: 10 },
    { requests: 30, refused: 3, overage: { monthly: 10 } },
  );

  await stint.admin('/v1/adjustments', {
    json: { tenant: 'acme', unit: 'credits', amount: -12, reason: 'outage' },
  });
  await stint.kill();
  await stint.start();
  assert.equal((await stint.call('/', caller)).headers['x-quota-remaining'], '1');
  const closed = { requests: 31, overage: { monthly: 10 }, adjustments: { credits: -12 } };
  await assertFigures({ used: 19, overage: 0 }, closed);

  stint.clock.set('2027-02-27T21:00:01Z');
  await stint.call('/', caller);
  await assertFigures(
    { used: 1, remaining: 19, reset: '2027-03-30T21:00:00Z' },
    { requests: 1, overage: undefined, adjustments: undefined },
  );
  const { rows } = await stint.usage({ tenant: 'acme', from: '2027-01-31', group_by: 'period' });
  assertHas(rows[0], { period: '2027-01-31T00:00:00+03:00', ...closed });
  assertHas(rows[1], { period: '2027-02-28T00:00:00+03:00', requests: 1 });
});
