import {
  assert,
  assertHas,
  by,
  gateway,
  keyed,
  sleep,
  startGateway,
  startStint,
  startUpstream,
  test,
  waitFor,
} from './support/index.ts';

const TWO = { cap: { quota: 2, per: 'month' } };
const route = { name: 'api', match: '/*', upstream: 'app' };

const OWNERS = {
  global: () => ({ limits: TWO }),
  project: () => ({
    projects: { shop: { limits: TWO } },
    tenants: { acme: { project: 'shop', ...keyed('acme') } },
  }),
  tenant: () => ({ tenants: { acme: { limits: TWO, ...keyed('acme') } } }),
  key: () => ({ tenants: { acme: keyed('acme', { limits: TWO }) } }),
  route: () => ({ routes: [{ ...route, limits: TWO }] }),
  upstream: (url) => ({ upstreams: { app: { url, limits: TWO } } }),
};

for (const [scope, owner] of Object.entries(OWNERS)) {
  test(`a limit of scope ${scope} binds, and its refusal says whose it is`, async () => {
    const { url } = await startUpstream();
    const stint = await startStint({ ...gateway(url), ...owner(url) });
    assert.deepEqual(await stint.statuses(2, '/', by()), [200, 200]);
    assertHas((await stint.call('/', by())).json, { code: 'quota_exceeded', limit: 'cap', scope });
  });
}

test('every ancestor of a tenant is charged, and no sibling is', async () => {
  const limits = (quota) => ({ cap: { quota, per: 'month' } });
  const tenants = {
    group: { limits: limits(3) },
    division: { parent: 'group', limits: limits(10) },
    ann: { parent: 'division', limits: limits(2), ...keyed('ann') },
    bob: { parent: 'division', limits: limits(2), ...keyed('bob') },
  };
  const { stint } = await startGateway({}, { tenants });
  assert.deepEqual(await stint.statuses(3, '/', by('ann')), [200, 200, 429]);
  assert.deepEqual(await stint.statuses(2, '/', by('bob')), [200, 429]);
  assert.equal((await stint.limit('group', 'cap')).used, 3);
});

test('a plan lends each holder its own counter, and an own limit replaces the plan one', async () => {
  const tenants = {
    ann: { plan: 'free', ...keyed('ann') },
    bob: { plan: 'free', limits: { cap: { quota: 3, per: 'month' } }, ...keyed('bob') },
    cyd: keyed('cyd', { plan: 'free' }),
  };
  const { stint } = await startGateway({}, { plans: { free: { limits: TWO } }, tenants });
  assert.deepEqual(await stint.statuses(3, '/', by('ann')), [200, 200, 429]);
  assert.deepEqual(await stint.statuses(4, '/', by('bob')), [200, 200, 200, 429]);
  assert.deepEqual(await stint.statuses(2, '/', by('cyd')), [200, 200]);
  assert.equal((await stint.call('/', by('cyd'))).json.scope, 'key');
});

const user = (name: string) => ({ headers: { 'stint-user': name } });

for (const [each, path, other] of [
  ['ip', '/a', by('ann', { ...user('u'), from: '127.0.0.2' })],
  ['tenant', '/a', by('bob', user('u'))],
  ['key', '/a', by('spare', user('u'))],
  ['user', '/a', by('ann', user('v'))],
  ['route', '/b', by('ann', user('u'))],
  [['tenant', 'route'], '/b', by('ann', user('u'))],
] as const) {
  test(`each: ${each} gives every value a counter of its own`, async () => {
    const { stint } = await startGateway(
      {},
      {
        limits: { cap: { quota: 1, per: 'month', each } },
        routes: ['a', 'b'].map((name) => ({ name, match: `/${name}`, upstream: 'app' })),
        tenants: {
          ann: { keys: { ...keyed('ann').keys, ...keyed('spare').keys } },
          bob: keyed('bob'),
        },
      },
    );
    assert.deepEqual(await stint.statuses(2, '/a', by('ann', user('u'))), [200, 429]);
    assert.deepEqual(await stint.statuses(2, path, other), [200, 429]);
  });
}

test('one tenant cannot spend the counter of a user of the same name in another', async () => {
  const limits = { cap: { quota: 1, per: 'month', each: 'user' } };
  const tenants = { ann: keyed('ann'), bob: keyed('bob') };
  const { stint } = await startGateway({}, { limits, tenants });
  assert.deepEqual(await stint.statuses(2, '/', by('ann', user('admin'))), [200, 429]);
  assert.equal((await stint.call('/', by('bob', user('admin')))).status, 200);
});

test('a limit of zero allows nothing, in any form', async () => {
  const forms = {
    rate: { rate: '0/s' },
    quota: { quota: 0, per: 'day' },
    window: { quota: 0, over: '1h' },
    concurrent: { concurrent: 0 },
  };
  const tenants = Object.entries(forms).map(([name, cap]) => [
    name,
    { limits: { cap }, ...keyed(name) },
  ]);
  const { stint, upstream } = await startGateway({}, { tenants: Object.fromEntries(tenants) });
  for (const name of Object.keys(forms))
    assert.equal((await stint.call('/', by(name))).status, 429, name);
  assert.equal(upstream.calls.length, 0);
});

test('a rate counts requests and a quota counts credits, unless they name a unit', async () => {
  const limits = {
    pace: { rate: '100/day' },
    weighted: { rate: '100/day', unit: 'credits' },
    credits: { quota: 100, per: 'month' },
    requests: { quota: 100, per: 'month', unit: 'requests' },
  };
  const { stint } = await startGateway(limits, { routes: [{ ...route, cost: 7 }] });
  await stint.statuses(2, '/', by());
  const left = async (name) => (await stint.limit('acme', name)).remaining;
  assert.deepEqual(await Promise.all(Object.keys(limits).map(left)), [98, 86, 86, 98]);
});

test('a money limit binds only the calls that cost money', async () => {
  const routes = [{ name: 'paid', match: '/paid', upstream: 'app', price: 0.005 }, route];
  const { stint } = await startGateway(
    { wallet: { quota: 0.01, unit: 'usd', per: 'month' } },
    { routes },
  );
  assert.deepEqual(await stint.statuses(3, '/paid', by()), [200, 200, 429]);
  assert.equal((await stint.call('/free', by())).status, 200);
});

test('a quota of bytes refuses the call after it is spent', async () => {
  const { stint, upstream } = await startGateway({
    data: { quota: 2500, unit: 'bytes', per: 'month' },
  });
  upstream.respond = (response) => response.end('x'.repeat(1000));
  assert.deepEqual(await stint.statuses(4, '/', by()), [200, 200, 200, 429]);
});

test('a bucket holds its burst, and refills by the time that it promised', async () => {
  const { stint } = await startGateway({
    pace: { rate: '1/s', burst: 1 },
  });
  assert.equal((await stint.call('/', by())).status, 200);
  const refusal = await waitFor(async () => {
    const answer = await stint.call('/', by());
    return answer.status === 429 && answer;
  });
  assertHas(refusal.json, { code: 'rate_limited', limit: 'pace', retry_after: 1 });
  await sleep(1000);
  assert.equal((await stint.call('/', by())).status, 200);
});

test('a call that costs more than a whole quota is told so', async () => {
  const routes = [{ name: 'report', match: '/*', upstream: 'app', cost: 50 }];
  const { stint } = await startGateway({ exports: { quota: 10, over: '1h' } }, { routes });
  assert.match((await stint.call('/', by())).json.detail, /costs 50 credits.*whole limit/);
});
