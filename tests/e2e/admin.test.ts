import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { ADMIN_TOKEN, assert, assertHas, by, keyed, startGateway, test } from './support/index.ts';

const monthly = (quota: number) => ({ limits: { monthly: { quota, per: 'month' } } });
const put = (json = {}, headers = {}) => ({ method: 'PUT', json, headers });
const patch = (json = {}, headers = {}) => ({ method: 'PATCH', json, headers });
const DELETE = { method: 'DELETE' };

async function refused(stint, path, options, status, field?) {
  const answer = await stint.control(path, options);
  assert.deepEqual([answer.status, answer.json.field], [status, field], `${path} ${answer.text}`);
  return answer.json.detail;
}

test('a write is in force for the next call, and outlives a reload and a kill', async () => {
  const { stint } = await startGateway();
  await stint.admin('/v1/plans/free', put(monthly(2)));
  await stint.admin('/v1/plans/pro', put(monthly(4)));
  await stint.admin('/v1/tenants/top', put());
  await stint.admin('/v1/tenants/ann', put({ plan: 'free', parent: 'top' }));
  const { secret: key } = await stint.admin('/v1/tenants/ann/keys', { json: { name: 'ci' } });
  assert.deepEqual(await stint.statuses(3, '/', { key }), [200, 200, 429]);
  const upgraded = await stint.admin('/v1/tenants/ann', patch({ plan: 'pro' }));
  assertHas(upgraded.limits_in_force[0], { name: 'monthly', plan: 'pro', limit: 4, used: 2 });
  await stint.reload();
  assert.equal((await stint.call('/', { key })).status, 200);
  await stint.kill();
  await stint.start();
  assert.deepEqual(await stint.statuses(2, '/', { key }), [200, 429]);

  const total = put({ quota: 9, per: 'year' });
  assertHas((await stint.admin('/v1/tenants/top/limits/all', total)).limits_in_force[0], {
    used: 4,
  });
  await stint.admin('/v1/plans/pro/limits/monthly', DELETE);
  assert.equal((await stint.call('/', { key })).status, 200);
  await stint.admin('/v1/tenants/top', patch({ suspended: true }));
  assert.equal((await stint.call('/', { key })).status, 403);
  await stint.stop();
  const offline = await stint.run('usage', '--tenant', 'top', '--json');
  assert.equal(JSON.parse(offline.stdout).total.requests, 5);
  for (const file of readdirSync(stint.dataDirectory).filter((name) => name.includes('.db')))
    assert.ok(!readFileSync(join(stint.dataDirectory, file)).includes(key));
  await stint.start();
  await stint.admin('/v1/tenants/ann', DELETE);
  await stint.restart();
  assert.equal((await stint.call('/', { key })).status, 401);
});

test('keys expire, rotate with an overlap, and stay revoked', async () => {
  const { stint } = await startGateway({}, {}, { time: '2027-03-01T00:00:00Z' });
  const status = async (key) => (await stint.call('/', { key })).status;
  const keys = '/v1/tenants/acme/keys';
  const sha256 = createHash('sha256').update('first-secret').digest('hex');
  const made = await stint.admin(keys, { json: { name: 'ci', sha256, expires: '2027-03-02' } });
  assert.equal(made.secret, undefined);
  const { secret } = await stint.admin(`${keys}/ci/rotate`, { json: { overlap: '1h' } });
  await stint.admin(`${keys}/ci`, patch(monthly(100)));
  await stint.restart();
  assert.deepEqual([await status('first-secret'), await status(secret)], [200, 200]);
  await stint.clock.set('2027-03-01T02:00:00Z');
  assert.deepEqual([await status('first-secret'), await status(secret)], [401, 200]);
  await stint.clock.set('2027-03-02T00:00:01Z');
  assert.equal(await status(secret), 401);
  await stint.admin(`${keys}/ci`, patch({ expires: null }));
  assert.equal(await status(secret), 200);
  await stint.admin(`${keys}/ci/revoke`, { method: 'POST' });
  await stint.admin(`${keys}/ci`, put({ secret }));
  assert.equal(await status(secret), 401);

  const trail = await stint.control('/v1/audit?tenant=acme');
  const actions = trail.json.items.map(({ action }) => action).reverse();
  assert.deepEqual(actions, ['create', 'rotate', 'update', 'update', 'update', 'update']);
  assertHas(trail.json.items[1], { author: 'admin', before: trail.json.items[2].after });
  assert.equal(trail.json.items[1].after.revoked, true);
  assert.doesNotMatch(trail.text, new RegExp(`${sha256}|${secret}`));
});

test('a key is held to its addresses, origins and routes', async () => {
  const routes = ['a', 'b'].map((name) => ({ name, match: `/${name}`, upstream: 'app' }));
  const { stint } = await startGateway({}, { routes });
  const terms = { addresses: ['127.0.0.2/32'], origins: ['https://*.example.com'], routes: ['a'] };
  await stint.admin('/v1/tenants/ann', put(keyed('ann', terms)));
  const status = async (path, from, origin?) =>
    (await stint.call(path, by('ann', { from, headers: origin && { origin } }))).status;
  assert.equal(await status('/a', '127.0.0.2', 'https://app.example.com'), 200);
  assert.equal(await status('/b', '127.0.0.2', 'https://app.example.com'), 403);
  assert.equal(await status('/a', '127.0.0.1', 'https://app.example.com'), 403);
  assert.equal(await status('/a', '127.0.0.2', 'https://example.org'), 403);
  assert.equal(await status('/a', '127.0.0.2'), 403);
});

test('of writers with the same ETag, one wins', async () => {
  const { stint } = await startGateway();
  const path = '/v1/tenants/ann';
  const { headers, status } = await stint.control(path, put({}, { 'if-none-match': '*' }));
  assert.equal(status, 201);
  await refused(stint, path, put({}, { 'if-none-match': '*' }), 412, 'If-None-Match');
  const cached = { headers: { 'if-none-match': headers.etag } };
  assert.equal((await stint.control(path, cached)).status, 304);
  const write = (quota) => stint.control(path, patch(monthly(quota), { 'if-match': headers.etag }));
  const answers = await Promise.all([1, 2, 3, 4].map(write));
  assert.deepEqual(answers.map((answer) => answer.status).sort(), [200, 412, 412, 412]);
  const read = await stint.control(path, cached);
  assert.equal((await stint.control(path, put(read.json))).headers.etag, read.headers.etag);
});

test('bad input gets a 4xx that names the field, and changes nothing', async () => {
  const { stint } = await startGateway();
  await stint.admin('/v1/projects/p', put());
  await stint.admin('/v1/projects/q', put());
  await stint.admin('/v1/plans/pro', put());
  for (let depth = 0; depth <= 7; depth++) {
    const parent = depth ? `t${depth - 1}` : null;
    await stint.admin(`/v1/tenants/t${depth}`, put({ parent, project: 'p', plan: 'pro' }));
  }
  const trail = await stint.admin('/v1/audit');
  const ann = '/v1/tenants/ann';
  const cases: any[] = [
    [ann, put({ plann: 'pro' }), 400, 'plann'],
    [ann, put({ plan: 'gold' }), 400, 'plan'],
    [ann, put({ name: 'bob' }), 400, 'name'],
    [ann, put({ timezone: 'Mars' }), 400, 'timezone'],
    [ann, put(monthly(-1)), 400, 'limits.monthly.quota'],
    [ann, put(keyed('k', { routes: ['no'] })), 400, 'keys.k.routes'],
    [ann, put(keyed('acme')), 409, 'keys.acme.secret'],
    [ann, put([]), 400],
    [ann, { method: 'PUT', body: '{"plan":' }, 400],
    [ann, patch(), 404],
    ['/v1/tenants/%ff', put(), 400, 'name'],
    ['/v1/tenants/t0/limits/%ff', put({ rate: '1/s' }), 400, 'name'],
    ['/v1/tenants/t0/limits/x', DELETE, 404],
    ['/v1/tenants/t0', patch({ parent: 't3' }), 400, 'parent'],
    ['/v1/tenants/t0', patch({ parent: 'acme' }), 409, 'parent'],
    ['/v1/tenants/t0', patch({ project: 'q' }), 409, 'project'],
    ['/v1/plans/pro', patch({ project: 'q' }), 409, 'project'],
    ['/v1/tenants/t0', DELETE, 409],
    ['/v1/plans/pro', DELETE, 409],
    ['/v1/projects/p', DELETE, 409],
    ['/v1/tenants/acme', patch({ suspended: true }), 409],
    ['/v1/tenants/acme/keys/main/revoke', { method: 'POST' }, 409],
    ['/v1/tenants/acme/keys', { json: { name: 'main' } }, 409, 'name'],
    ['/v1/tokens', { json: { role: 'project_admin' } }, 400, 'project'],
    ['/v1/tokens', { json: { role: 'viewer', secret: ADMIN_TOKEN } }, 409, 'secret'],
    ['/v1/tokens', { json: { role: 'viewer', name: '(jwt)' } }, 400],
    ['/v1/tenants?limit=0', {}, 400, 'limit'],
    ['/v1/audit?kind=tenants', {}, 400, 'kind'],
  ];
  for (const [path, options, status, field] of cases)
    await refused(stint, path, options, status, field);
  assert.deepEqual(await stint.admin('/v1/audit'), trail);
  await refused(stint, ann, {}, 404);
});

test('pages hold each match once, in order', async () => {
  const { stint } = await startGateway();
  const names = Array.from({ length: 250 }, (_, index) => `t${String(index).padStart(3, '0')}`);
  const rows = names.map((name, index) => `${name},${index % 2}\n`);
  await stint.admin('/v1/import', { body: `tenant,suspended\n${rows.join('')}` });
  async function all(path) {
    const found: string[] = [];
    for (let after = ''; after !== null; ) {
      const page = await stint.admin(`${path}&limit=25&after=${after}`);
      found.push(...page.items.map(({ name }) => name));
      after = page.next;
    }
    return found;
  }
  assert.deepEqual(await all('/v1/tenants?prefix=t'), names);
  assert.deepEqual(
    await all('/v1/tenants?suspended=true'),
    names.filter((_, index) => index % 2),
  );
  assert.deepEqual((await all('/v1/audit?kind=tenant')).reverse(), names);
});
