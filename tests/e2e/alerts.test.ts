// Thresholds: once for each counter, threshold and period.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

import { percents, startAlerting } from './support/alerts.ts';
import { assert, assertHas, by, keyed, test, waitFor } from './support/index.ts';

const monthly = (quota: number, more = {}) => ({ monthly: { quota, per: 'month', ...more } });
const time = '2027-03-01T01:00:00Z';

test('a threshold alerts once however many calls follow, also after kill -9, and again next period', async () => {
  const { stint, ops, spend, settled } = await startAlerting(monthly(100), {}, { time });
  assert.deepEqual(await stint.load(300, '/', by()), { 200: 100, 429: 200 });
  const sent = await ops.wait(4, 'quota.threshold');
  assertHas(sent.find(({ data }) => data.threshold === 100).data, {
    tenant: 'acme',
    limit: 'monthly',
    quota: 100,
    used: 100,
    reset: '2027-04-01T00:00:00Z',
  });
  await stint.kill();
  await stint.start();
  await stint.statuses(3, '/', by());
  assert.deepEqual(percents(await settled()), [50, 80, 90, 100]);
  stint.clock.set('2027-04-01T00:00:01Z');
  await spend(85);
  assert.deepEqual(percents(await settled()).slice(4), [50, 80]);
});

test('a crossing that was not saved before a crash is found at the next start', async () => {
  const limits = { ...monthly(100), seat: { quota: 100, per: 'month', each: 'user' } };
  const { stint, spend, settled, listed } = await startAlerting(limits, {}, { time });
  await spend(50, { user: 'ann' });
  const ids = async () =>
    (await listed('quota.threshold')).filter(({ data }) => data.tenant === 'acme');
  await settled();
  const before = (await ids()).map(({ id }) => id).sort();
  await stint.kill();
  execFileSync('sqlite3', [
    join(stint.dataDirectory, 'stint.db'),
    'DELETE FROM alerts; DELETE FROM alert_marks',
  ]);
  await stint.start();
  await waitFor(async () => (await ids()).length === 2);
  assert.deepEqual((await ids()).map(({ id }) => id).sort(), before);
});

test('a quota that is lowered, or opened above a threshold, alerts without another call', async () => {
  const { stint, ops, config, spend } = await startAlerting(monthly(1000), {}, { time });
  await spend(60);
  await stint.reload({
    ...config,
    limits: {
      fair: { quota: 100, per: 'week', each: ['tenant', 'route'], alerts: [10] },
      all: { quota: 100, per: 'day' },
    },
    tenants: { acme: { limits: monthly(70) } },
  });
  const names = () =>
    ops.all('quota.threshold').map(({ data }) => `${data.limit} ${data.threshold}`);
  await waitFor(() =>
    ['all 50', 'monthly 50', 'monthly 80'].every((name) => names().includes(name)),
  );
});

test('thresholds are set for each limit, and events, adjustments and refusals reach them', async () => {
  const limits = {
    ...monthly(100, { alerts: [70, 100] }),
    quiet: { quota: 100, per: 'year', alerts: [] },
  };
  const { stint, spend, settled } = await startAlerting(limits, {}, { time });
  await stint.admin('/v1/events', { json: { tenant: 'acme', cost: 69 } });
  await stint.admin('/v1/holds', { json: { tenant: 'acme', cost: 31 } });
  await stint.restart();
  await spend(1000, { dry_run: true });
  assert.deepEqual(await settled(), []);
  await stint.admin('/v1/adjustments', {
    json: { tenant: 'acme', unit: 'credits', amount: 1, reason: 'Missed' },
  });
  assert.deepEqual(percents(await settled()), [70]);
  await stint.admin('/v1/tenants/bob', {
    method: 'PUT',
    json: { limits: monthly(1500), ...keyed('bob') },
  });
  assert.deepEqual(await stint.statuses(3, '/big', by('bob')), [200, 429, 429]);
  const alerts = (await settled()).slice(1);
  assert.deepEqual(percents(alerts), [50, 100]);
  assertHas(alerts[1], { tenant: 'bob', used: 1000, refused: true });

  for (const alerts of [[90, 50], [0], 'often']) {
    const answer = await stint.control('/v1/tenants/x', {
      method: 'PUT',
      json: { limits: monthly(1, { alerts }) },
    });
    assert.match(answer.text, /limits\.monthly\.alerts/);
  }
});

test('a window alerts once in its length, and a lifetime quota again after a top-up', async () => {
  const limits = {
    hourly: { quota: 100, over: '1h', alerts: 50 },
    prepaid: { quota: 200, per: 'lifetime', alerts: 30 },
  };
  const { stint, spend, settled } = await startAlerting(limits, {}, { time });
  const names = async () => (await settled()).map(({ limit }) => limit);
  await spend(60);
  const json = { tenant: 'acme', unit: 'credits', amount: -60, reason: 'Top-up' };
  await stint.admin('/v1/adjustments', { json });
  await spend(60);
  assert.deepEqual(await names(), ['hourly', 'prepaid', 'prepaid']);
  stint.clock.advance(61 * 60_000);
  await spend(60);
  assert.deepEqual((await names()).slice(3), ['hourly']);
});

test('quotas for each address are silent unless asked, and strangers cannot flood a channel', async () => {
  const each = { quota: 1, per: 'day', each: 'ip' };
  const limits = { silent: each, loud: { ...each, alerts: 100 } };
  const { stint, settled } = await startAlerting(limits, {}, { time });
  const json = Array.from({ length: 150 }, (_, host) => ({
    tenant: 'acme',
    ip: `127.0.1.${host}`,
  }));
  await stint.admin('/v1/check', { json });
  const alerts = await settled();
  assert.equal(alerts.length, 100);
  assertHas(alerts[0], { limit: 'loud', ip: '127.0.1.0' });
  assert.match((await stint.control('/metrics')).text, /^stint_alerts_withheld_total 50$/m);
});

test("a project's token lists only its own project's alerts, a page at a time", async () => {
  const tokens = { eye: { role: 'viewer', project: 'red', secret: 'red-viewer-secret' } };
  const tenants = {
    acme: { project: 'red', limits: monthly(10) },
    bob: { limits: monthly(10) },
  };
  const { stint, spend, settled } = await startAlerting(
    {},
    { projects: { red: {} }, tokens, tenants },
  );
  await spend(9);
  await spend(9, { tenant: 'bob' });
  await settled();
  const ask = (query: string) =>
    stint.admin(`/v1/alerts?type=quota.threshold&${query}`, { key: tokens.eye.secret });
  const first = await ask('limit=2');
  const second = await ask(`limit=2&after=${first.next}`);
  assert.deepEqual(
    [...first.items, ...second.items].map(({ data }) => `${data.tenant} ${data.threshold}`),
    ['acme 90', 'acme 80', 'acme 50'],
  );
  assert.equal(second.next, null);
  assert.deepEqual((await ask('tenant=bob')).items, []);
  assert.match(
    (await stint.run('alert', 'list', '--tenant', 'bob')).stdout,
    /of tenant bob has reached 90%/,
  );
});

test('a dry run that would be refused alerts nobody', async () => {
  const { spend, settled } = await startAlerting(monthly(100, { alerts: 100 }));
  await spend(99);
  await spend(2, { dry_run: true });
  assert.deepEqual(await settled(), []);
  await spend(2);
  assert.deepEqual(percents(await settled()), [100]);
});
