// A retry loop that is left running from Friday to Sunday.
import { assert, by, keyed, load, startStint, startUpstream, test } from './support/index.ts';
import { DAY_MS, FRIDAY } from './support/queue.ts';

const CENTS = { maps: 200, maps2: 150 };
const BUDGET_CENTS = { maps: 5000, maps2: 1000 };

test('a loop over a weekend costs no more than the budgets, and still gets answers', async () => {
  const maps = await startUpstream((response, { url }) => response.end(`maps ${url}`));
  const maps2 = await startUpstream((response, { url }) => response.end(`maps2 ${url}`));
  const daily = (cents: number) => ({ quota: cents / 100, unit: 'usd', per: 'day' });
  const on_exceed = ['stale', { failover: 'maps2' }];
  const stint = await startStint(
    {
      upstreams: {
        maps: {
          url: maps.url,
          query: { key: 'the-maps-key-0123456789' },
          price: CENTS.maps / 100,
          limits: { daily: { ...daily(BUDGET_CENTS.maps), on_exceed } },
        },
        maps2: {
          url: maps2.url,
          price: CENTS.maps2 / 100,
          limits: { daily: daily(BUDGET_CENTS.maps2) },
        },
      },
      routes: [
        {
          name: 'geocode',
          match: 'GET /geocode',
          upstream: 'maps',
          cache: { ttl: '20h', stale: '90d' },
        },
      ],
      tenants: { acme: keyed('acme') },
    },
    { time: FRIDAY },
  );

  for (const day of [0, 1, 2]) {
    const seen: Record<string, number> = {};
    // New addresses come first, and spend the budget. Then come the day before's, now stale.
    const address = (index: number) => {
      const place = index % 80;
      return place < 60 ? `${day}-${place}` : `${day - 1}-${place - 60}`;
    };
    const send = async (index: number, agent) => {
      const path = `/geocode?address=${address(index)}`;
      const answer = await stint.call(path, by('acme', { agent }));
      const hit = /hit|collapsed/.test(answer.headers['cache-status']);
      const kind =
        answer.status === 429
          ? answer.json.code
          : (answer.headers['stint-fallback'] ?? (hit ? 'cached' : 'bought'));
      if (answer.status !== 429) assert.equal(answer.text.split('&')[0].split(' ')[1], path);
      seen[kind] = (seen[kind] ?? 0) + 1;
      return answer;
    };
    await load({ calls: 240, send });

    assert.equal(maps.calls.splice(0).length * CENTS.maps, BUDGET_CENTS.maps);
    assert.equal(maps2.calls.splice(0).length, Math.floor(BUDGET_CENTS.maps2 / CENTS.maps2));
    assert.deepEqual(Object.keys(seen).sort(), [
      'bought',
      'cached',
      'failover',
      'quota_exceeded',
      ...(day ? ['stale'] : []),
    ]);
    assert.equal(seen.bought, 25);
    stint.clock.advance(DAY_MS);
  }
  assert.equal((await stint.usage()).total.usd, '177');
});
