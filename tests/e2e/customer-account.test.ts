import { accountWorld, MARKUP } from './support/customer.ts';
import { assert, assertHas, by, keyed, startGateway, Stint, test } from './support/index.ts';

const linked = (url: string) => ({ headers: { 'Stint-Link': url.split('#link=')[1] } });

test("an account has nothing of other tenants, nor of the vendor's costs", async () => {
  const { stint, linkOf } = await accountWorld();
  for (const credential of [by(), linked(await linkOf('acme'))]) {
    const { json, text } = await stint.call('/_stint/account', credential);
    const usage = await stint.call('/_stint/usage?group_by=route', credential);
    assert.doesNotMatch(
      text + usage.text,
      /rival|31337|holding|pooled|subsidiary|supplier|777|3\.88|37\.5|markup|private|saved_usd/,
    );
    assertHas(json.period, { first_day: '2027-03-01', last_day: '2027-03-31', credits: 125 });
    assert.equal(json.period.usd, undefined);
    assert.deepEqual([json.days.length, json.days[0].date], [30, '2027-02-09']);
    assert.deepEqual(
      json.days.slice(-3).map(({ credits }) => credits),
      [100, 0, 25],
    );
    assert.deepEqual(json.invoice.total, { usd: '7.85' });
    assert.deepEqual(
      json.costs.map(({ route }) => route),
      ['report', 'free', 'lookup'],
    );
  }
  const { json } = await stint.call('/_stint/account', by('subsidiary'));
  assertHas(json, { tenant: 'subsidiary', invoice: null, channels: [], limits: [] });
  assert.equal((await stint.call('/_stint/account')).status, 401);
  assert.equal((await stint.limit('acme', 'monthly')).used, 125);
});

test('a key for browsers sees no bill or addresses, and only listed routes are priced', async () => {
  const limits = { daily: { quota: 900, per: 'day', each: 'tenant' } };
  const { stint } = await accountWorld({ routes: ['report'] }, { limits });
  const json = {
    plan: 'pro',
    keys: { web: { secret: 'web-secret-key', origins: ['https://a.test'] } },
  };
  await stint.admin('/v1/tenants/shop', { method: 'PUT', json });
  const answer = await stint.call(
    '/_stint/account',
    by('web', { headers: { Origin: 'https://a.test' } }),
  );
  assertHas(answer.json, { invoice: null, channels: null });
  assert.deepEqual(answer.json.costs, [{ route: 'report', match: 'POST /reports', cost: 50 }]);
  assertHas(answer.json.limits.at(-1), { name: 'daily', used: 0 });
});

test("a key for browsers shows a page's visitors neither each other nor other keys", async () => {
  const origin = 'https://a.test';
  const keys = { ...keyed('web', { origins: [origin] }).keys, ...keyed('server').keys };
  const limits = { daily: { quota: 2, per: 'day', on_exceed: 'queue' } };
  const { stint } = await startGateway({}, { tenants: { shop: { keys, limits } } });
  const visit = (path: string) =>
    stint.call(path, by('web', { headers: { origin, 'stint-user': 'ann' } }));
  await stint.call('/', by('server'));
  await visit('/');
  assert.equal((await visit((await visit('/')).headers.location)).json.state, 'waiting');
  const { rows } = (await visit('/_stint/usage?group_by=key')).json;
  assert.deepEqual(
    rows.map(({ key }) => key),
    ['web'],
  );
  for (const path of ['queue', 'usage?group_by=user', 'usage?user=bob', 'usage?key=server'])
    assert.equal((await visit(`/_stint/${path}`)).status, 403, path);
});

test('a link outlives a restart, and opens only the usage of its own tenant', async () => {
  const { stint, linkOf } = await accountWorld({ url: 'https://api.example.com/' });
  const url = await linkOf(MARKUP);
  assert.match(url, /^https:\/\/api\.example\.com\/_stint\/#link=[\w.-]+$/);
  await stint.restart();
  const status = async (link, path = '/_stint/account') =>
    (await stint.call(path, linked(link))).status;
  assert.equal((await stint.call('/_stint/account', linked(url))).json.tenant, MARKUP);
  assert.equal(await status(url, '/_stint/queue'), 403);
  assert.equal(await status(url, '/_stint/usage?tenant=rival'), 400);
  assert.equal(await status(url, '/reports'), 401);

  const [, end, signature] = url.split('#link=')[1].split('.');
  const rival = Buffer.from('rival').toString('base64url');
  for (const token of [`${rival}.${end}.${signature}`, `${rival}.${end}.`, '..', '%', '='])
    assert.equal(await status(`#link=${token}`), 401, token);

  await stint.admin('/v1/links', { method: 'DELETE' });
  assert.deepEqual([await status(url), await status(await linkOf('acme'))], [401, 200]);
  const long = await stint.control('/v1/tenants/acme/links', { json: { ttl: '31d' } });
  assert.equal(long.json.field, 'ttl');
});

test('a link ends when its tenant is suspended or deleted', async () => {
  const { stint, linkOf } = await accountWorld();
  await stint.admin('/v1/tenants/shop', { method: 'PUT', json: { suspended: true } });
  const link = linked(await linkOf('shop'));
  assert.equal((await stint.call('/_stint/account', link)).status, 403);
  await stint.admin('/v1/tenants/shop', { method: 'DELETE' });
  assert.equal((await stint.call('/_stint/account', link)).status, 401);
});

test("the proxy's port serves the page under a strict policy, and not the console", async () => {
  const { stint } = await accountWorld();
  const page = await stint.call('/_stint/?utm_source=mail');
  assert.match(page.headers['content-security-policy'], /default-src 'none'.*ancestors 'none'/);
  assert.equal((await stint.call('/_stint/page/console.js')).status, 404);
  assert.equal((await stint.call('/_stint/page/logo')).status, 404);
});

test('a mistake in the settings of the page is named', async () => {
  const mistakes = [
    [{ color: 'teal' }, /customer_page.color.*#0f766e/],
    [{ logo: 'stint.yaml' }, /customer_page.logo.*not a PNG/],
    [{ logo: 'missing.png' }, /customer_page.logo.*missing.png/],
    [{ url: 'api.example.com' }, /customer_page.url/],
    [{ embed_origins: ['https://a.test; script-src *'] }, /customer_page.embed_origins/],
    [{ routes: ['nowhere'] }, /customer_page.routes.*nowhere/],
  ] as const;
  for (const [customer_page, message] of mistakes)
    assert.match((await new Stint({ customer_page }).run('check')).stderr, message);
});
