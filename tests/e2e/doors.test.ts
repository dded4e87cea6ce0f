// The same calls get the same verdicts and leave the same books, whichever door they come by.
import { DOORS, type Ask } from './support/adapters.ts';
import {
  assert,
  assertHas,
  keyed,
  secretOf,
  startStint,
  startUpstream,
  test,
} from './support/index.ts';

async function start(limits: object, config = {}) {
  const upstream = await startUpstream();
  const route = (name: string, more = {}) => ({
    name,
    match: `/${name}`,
    upstream: 'app',
    ...more,
  });
  return startStint({
    ...Object.assign({}, ...Object.values(DOORS).map((door) => door.config)),
    upstreams: { app: { url: upstream.url } },
    routes: [
      route('api'),
      route('report', { cost: 5 }),
      route('free', { cost: 0 }),
      route('maps', { cost: 0, price: 0.25 }),
      route('status', {
        auth: 'none',
        anonymous: { limits: { guests: { rate: '1/h', each: 'ip' } } },
      }),
    ],
    tenants: {
      holding: { limits: { shared: { quota: 12, per: 'lifetime' } } },
      acme: { parent: 'holding', limits, ...keyed('acme') },
      bob: { parent: 'holding', ...keyed('bob', { routes: ['api', 'report'] }) },
      gone: { suspended: true, ...keyed('gone') },
    },
    ...config,
  });
}

const LIMITS = {
  credits: { quota: 8, per: 'lifetime' },
  budget: { quota: 0.5, unit: 'usd', per: 'lifetime' },
  pace: { rate: '1/h', each: 'user', routes: ['free'] },
};

/** Whose key, the route, the verdict, and what else is asked. */
const SCENARIO: [string, string, string, Partial<Ask>?][] = [
  ['acme', 'api', 'ok'],
  ['acme', 'report', 'ok'],
  ['acme', 'report', 'quota_exceeded'],
  ['acme', 'api', 'ok'],
  ['bob', 'report', 'ok'],
  ['acme', 'api', 'quota_exceeded'],
  ['acme', 'free', 'ok', { user: 'ann' }],
  ['acme', 'free', 'rate_limited', { user: 'ann' }],
  ['acme', 'free', 'ok', { user: 'eve' }],
  ['acme', 'maps', 'ok'],
  ['acme', 'maps', 'ok'],
  ['acme', 'maps', 'quota_exceeded'],
  ['bob', 'free', 'forbidden'],
  ['gone', 'api', 'forbidden'],
  ['nobody', 'status', 'ok', { ip: '192.0.2.7' }],
  ['acme', 'status', 'rate_limited', { ip: '192.0.2.7' }],
  ['nobody', 'api', 'invalid_key', { ip: '192.0.2.8' }],
  ['nobody', 'api', 'invalid_key', { ip: '192.0.2.8' }],
  ['acme', 'free', 'rate_limited', { ip: '192.0.2.8', user: 'new' }],
];

/** Tenant, route and user; then requests, credits, dollars and refusals. */
const BOOKS = [
  [null, 'status', null, 1, 1, '0', 1],
  ['acme', 'api', null, 2, 2, '0', 1],
  ['acme', 'free', 'ann', 1, 0, '0', 1],
  ['acme', 'free', 'eve', 1, 0, '0', 0],
  ['acme', 'free', 'new', 0, 0, '0', 1],
  ['acme', 'maps', null, 2, 0, '0.5', 1],
  ['acme', 'report', null, 1, 5, '0', 1],
  ['bob', 'free', null, 0, 0, '0', 1],
  ['bob', 'report', null, 1, 5, '0', 0],
  ['gone', 'api', null, 0, 0, '0', 1],
];
const COLUMNS = ['tenant', 'route', 'user', 'requests', 'credits', 'usd', 'refused'];

for (const [name, door] of Object.entries(DOORS))
  test(`${name} gives the scenario's verdicts and books`, async () => {
    const stint = await start(LIMITS, { limits: { flood: { rate: '2/h', each: 'ip' } } });
    const ask = await door.open(stint);
    for (const [index, [who, route, verdict, more]] of SCENARIO.entries()) {
      const code = await ask({ key: secretOf(who), route, ip: `198.51.100.${index}`, ...more });
      assert.equal(code, verdict, `step ${index}`);
    }
    await stint.restart();
    const { rows } = await stint.usage({ group_by: 'tenant,route,user', from: '2000-01-01' });
    assert.deepEqual(rows.map((row) => COLUMNS.map((column) => row[column])).sort(), BOOKS);
  });

test('one quota spent through all the doors at once stays exact', async () => {
  const tenants = {
    acme: { limits: { credits: { quota: 300, per: 'lifetime' } }, ...keyed('acme') },
  };
  const stint = await start({}, { tenants });
  const counts: Record<string, number> = {};
  const doors = [...Object.values(DOORS), ...Object.values(DOORS)];
  const askers = await Promise.all(doors.map((door) => door.open(stint)));
  await Promise.all(
    askers.map(async (ask) => {
      for (let call = 0; call < 50; call++) {
        const code = await ask({ key: secretOf('acme'), route: 'api', ip: '192.0.2.1' });
        counts[code] = (counts[code] ?? 0) + 1;
      }
    }),
  );
  assert.equal(counts.ok, 300);
  assert.deepEqual(
    Object.keys(counts).filter((code) => !code.startsWith('quota_')),
    ['ok'],
  );
  await stint.kill();
  await stint.start();
  assertHas(await stint.limit('acme', 'credits'), { used: 300, held: 0 });
  assertHas((await stint.usage({ from: '2000-01-01' })).total, { requests: 300, unknown: 0 });
});
