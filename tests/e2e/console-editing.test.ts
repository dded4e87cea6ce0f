import { assertFits, shows } from './support/browser.ts';
import {
  card,
  dialog,
  fill,
  openConsole,
  press,
  startFilled,
  submit,
  visit,
} from './support/console.ts';
import { assert, assertHas, eventually, shared, test, waitFor } from './support/index.ts';

const filled = shared(startFilled);

/** The complaint must be tied to the control, which must have the focus. */
async function assertComplaint(page, label: string, message: RegExp) {
  const control = dialog(page).getByLabel(label, { exact: true }).last();
  await eventually(async () => {
    const note = await control.getAttribute('aria-describedby');
    assert.equal(
      await control.getAttribute('aria-invalid'),
      'true',
      await dialog(page).innerText(),
    );
    assert.match(await page.locator(`[id="${note}"]`).innerText(), message);
    assert.equal(await control.and(page.locator(':focus')).count(), 1);
  });
}

test('a plan, a tenant and a key are made in the console, and the key then meets the limit', async () => {
  const { stint } = await filled();
  const page = await openConsole(stint, 'plans', { statuses: [400, 412] });
  await press(page, 'New plan');
  await submit(page, 'Create', { Name: 'team' });
  await press(page, 'New limit');
  await fill(dialog(page), { Name: 'calls', Amount: 'lots', Unit: ['requests'], Period: ['day'] });
  await press(page, 'Create');
  await assertComplaint(page, 'Amount', /number/i);
  await submit(page, 'Create', { Amount: '2' });
  await shows(card(page, 'Limits'), 'calls 2 requests per day');

  await visit(page, 'tenants');
  await press(page, 'New tenant');
  await fill(dialog(page), { Name: 'acme', Plan: 'team' });
  await press(page, 'Create');
  await assertComplaint(page, 'Name', /exists already/);
  await fill(dialog(page), { Name: 'globex', 'Time zone': 'Mars/Olympus' });
  await press(page, 'Create');
  await assertComplaint(page, 'Time zone', /Mars/);
  await submit(page, 'Create', { 'Time zone': 'Europe/Istanbul' });
  await page.getByRole('link', { name: 'Keys' }).click();
  await press(page, 'New key');
  await submit(page, 'Create', { Name: 'ci' });
  const key = await page.locator('.secret').innerText();
  await press(page, 'Done');
  assert.deepEqual(await stint.statuses(3, '/', { key }), [200, 200, 429]);

  await press(page, 'Rotate ci');
  await submit(page, 'Rotate', { 'The old secret works for': '' });
  const rotated = await page.locator('.secret').innerText();
  const statuses = () =>
    Promise.all([key, rotated].map(async (key) => (await stint.call('/', { key })).status));
  assert.deepEqual(await statuses(), [401, 429]);
  await press(page, 'Done');
  await press(page, 'Revoke ci');
  await submit(page, 'Revoke');
  await shows(card(page, 'Keys'), 'ci revoked');
  assert.deepEqual(await statuses(), [401, 401]);

  await press(page, 'Settings of globex');
  await press(page, 'Delete…');
  await submit(page, 'Delete');
  await shows(page.locator('h1'), 'Tenants');
  assert.equal((await stint.control('/v1/tenants/globex')).status, 404);
});

test("a limit is edited in every part, and nobody else's change is overwritten", async () => {
  const { stint } = await filled();
  const page = await openConsole(stint, 'tenants/acme', { statuses: [412] });
  const address = '/v1/tenants/holding/limits/ai';
  await press(page, 'New limit');
  await fill(dialog(page), {
    Name: 'ai',
    Owner: ['tenant holding'],
    Amount: '12.50',
    Unit: ['usd'],
  });
  await fill(dialog(page), {
    'Action 1': ['downgrade'],
    Model: 'cheap',
    'Only these models': 'dear, gpt-4o*',
  });
  await press(page, 'If that fails…');
  await page.getByLabel('user', { exact: true }).check();
  await submit(page, 'Create', { 'Action 2': ['warn'] });
  const terms = {
    unit: 'usd',
    each: ['user'],
    models: ['dear', 'gpt-4o*'],
    on_exceed: [{ downgrade: 'cheap' }, 'warn'],
  };
  assert.deepEqual(await stint.admin(address), {
    name: 'ai',
    quota: '12.50',
    per: 'month',
    ...terms,
  });

  await press(page, 'Open limit ai');
  await submit(page, 'Save', { Kind: ['sliding'], Window: '6h' });
  assert.deepEqual(await stint.admin(address), {
    name: 'ai',
    quota: '12.50',
    over: '6h',
    ...terms,
  });
  await press(page, 'Open limit ai');
  await fill(dialog(page), { Amount: '99' });
  await stint.admin(address, { method: 'PATCH', json: { quota: 20 } });
  await press(page, 'Save');
  await shows(dialog(page), 'Somebody else has changed this');
  assertHas(await stint.admin(address), { quota: 20 });
  await press(page, 'Delete…');
  await submit(page, 'Delete');
  assert.equal((await stint.control(address)).status, 404);

  await visit(page, 'audit?name=holding');
  await page.getByRole('button', { name: 'Open update of tenant holding' }).nth(1).click();
  await shows(dialog(page), 'By admin', 'limits.ai.quota "12.50" 20');
});

test('prices of plans and models are edited, and money is never rounded on the way', async () => {
  const { stint } = await filled();
  const page = await openConsole(stint, 'plans/pro', { statuses: [400] });
  await press(page, 'Edit prices');
  await press(page, 'Add credits');
  await fill(dialog(page), { 'Monthly fee': '123456789.123456789', Price: '0.01' });
  await page.getByRole('button', { name: 'Add a tier' }).last().click();
  await page.getByLabel('Up to').first().fill('1000');
  await fill(dialog(page), { Price: 'free' });
  await press(page, 'Save');
  await assertComplaint(page, 'Price', /number/);
  await submit(page, 'Save', { Price: '0.005' });
  await shows(
    card(page, 'Prices'),
    '$123,456,789.123456789',
    '$0.01 up to 1,000, then $0.005 each',
    '10 included, then $0.50 each',
  );

  await visit(page, 'prices?search=gpt-4o-mini');
  await press(page, 'Override openai/gpt-4o-mini');
  await fill(dialog(page), { Input: '5000' });
  await press(page, 'Create');
  await assertComplaint(page, 'Input', /million/);
  await fill(dialog(page), { Input: '0.125' });
  await press(page, 'Add a tier');
  await fill(dialog(page), { 'Input tokens above': '200000', Input: '9000' });
  await press(page, 'Create');
  await assertComplaint(page, 'Input', /million/);
  await page.getByText('Fees', { exact: true }).click();
  await assertFits(page, 'model-form');
  await submit(page, 'Create', { Input: '0.25', '1,000 web searches': '12' });
  const address = '/v1/models/openai%2Fgpt-4o-mini';
  assertHas(await stint.admin(address), {
    input_per_million: '0.125',
    tiers: [{ above: 200000, input_per_million: '0.25' }],
    web_search_per_thousand: '12',
  });
  await press(page, 'Settings of openai/gpt-4o-mini');
  await press(page, 'Remove tier 1');
  await page.getByLabel("Keep the catalog's tiers").uncheck();
  await submit(page, 'Save');
  assertHas(await stint.admin(address), { tiers: [] });
  await shows(card(page, 'Your prices'), 'openai/gpt-4o-mini $0.125');
  await shows(card(page, 'Built-in catalog'), 'overridden');
});

test('an edit keeps the parts of a value that its form does not show', async () => {
  const { stint } = await filled();
  const failover = { upstream: 'app', path: '/spare', parameters: { address: 'q' } };
  const reply = { status: 429, body: { error: 'spent' } };
  const on_exceed = [{ failover }, { downgrade: { 'dear*': 'dear' } }, { reply }];
  const limits = { daily: { quota: 5, per: 'day', on_exceed } };
  const json = { limits, pricing: { base: 5, cost: {} } };
  await stint.admin('/v1/plans/long', { method: 'PUT', json });
  const page = await openConsole(stint, 'plans/long');
  await press(page, 'Open limit daily');
  await fill(dialog(page), { Upstream: 'flaky', Body: '{"error": "used up"' });
  assert.equal(await dialog(page).locator('input:invalid').count(), 1);
  await submit(page, 'Save', { Model: '{"dear*": "cheap"}', Body: '{"error": "used up"}' });
  await press(page, 'Edit prices');
  await submit(page, 'Save', { 'Monthly fee': '' });
  const plan = await stint.admin('/v1/plans/long');
  assert.deepEqual(plan.limits.daily.on_exceed, [
    { failover: { ...failover, upstream: 'flaky' } },
    { downgrade: { 'dear*': 'cheap' } },
    { reply: { status: 429, body: { error: 'used up' } } },
  ]);
  assert.deepEqual(plan.pricing, { cost: {} });
});

test('an adjustment moves the quota, a failed delivery is retried, and a token is made', async () => {
  const { stint, hook } = await filled();
  const page = await openConsole(stint, 'tenants/acme/billing');
  await press(page, 'Adjust');
  await submit(page, 'Book', { Amount: '-400', Reason: 'Outage <b>of 3 March</b>' });
  await shows(
    card(page, 'Adjustments this period'),
    'Outage <b>of 3 March</b> admin -400 credits -400 credits',
  );
  assertHas(await stint.limit('acme', 'monthly'), { used: 502 });
  await press(page, 'Adjust');
  await submit(page, 'Book', { Amount: '-400', Reason: 'The same once more' });
  await shows(card(page, 'Adjustments this period'), 'The same once more');
  const { events } = await stint.admin('/v1/events?tenant=acme&kind=adjustment');
  assert.equal(new Set(events.map(({ dedup_id }) => dedup_id)).size, 2);

  await visit(page, 'deliveries');
  await shows(card(page, 'Messages'), 'HTTP 410');
  hook.respond = (response) => response.end();
  await press(page, 'Retry');
  await hook.waitForCalls(2);
  await shows(card(page, 'Messages'), 'Nothing has failed');

  await visit(page, 'tokens');
  await press(page, 'New token');
  await submit(page, 'Create', { Name: 'bob', Role: ['project_admin'], Project: 'red' });
  const key = await page.locator('.secret').innerText();
  assertHas(await stint.admin('/v1/session', { key }), { name: 'bob', project: 'red' });
});

test('what the file declares opens read-only, and long lists are paged and searched', async () => {
  const { stint } = await filled();
  const names = Array.from({ length: 60 }, (_, index) => `shop-${100 + index}`);
  await stint.admin('/v1/import', { body: ['tenant', ...names].join('\n') });
  const page = await openConsole(stint, 'tenants/initech');
  await press(page, 'Settings of initech');
  await shows(dialog(page), 'This tenant is declared in the config file');
  assert.ok(await page.getByLabel('Plan', { exact: true }).isDisabled());
  await visit(page, 'limits');
  await press(page, 'Open limit flood');
  await shows(dialog(page), 'live in the config file');

  await visit(page, 'tenants?search=SHOP');
  await shows(card(page, 'All tenants'), 'shop-149', 'Page 1 of 2 · 60 in all');
  await press(page, 'Next');
  await shows(card(page, 'All tenants'), 'shop-159', 'Page 2');
  await page.getByLabel('Search tenants').fill('p-10');
  await shows(card(page, 'All tenants'), 'shop-100');

  // A browser would take ".../limits/.." for the tenant itself.
  await visit(page, 'tenants/shop-100');
  await press(page, 'New limit');
  await fill(dialog(page), { Name: '..', Amount: '1' });
  await press(page, 'Create');
  await assertComplaint(page, 'Name', /cannot ask for the names/);
});

test("a tenant's usage page is shared by a link, and a closed invoice opens", async () => {
  const { stint } = await filled();
  await stint.clock.set('2027-04-01T02:00:00Z');
  await waitFor(async () => (await stint.admin('/v1/invoices?tenant=acme')).items.length);
  const page = await openConsole(stint, 'tenants/acme/billing');
  await press(page, 'Open Mar 1, 2027 – Mar 31, 2027');
  await shows(dialog(page), 'pro: base fee Mar 22, 2027 – Mar 31, 2027', 'Total $');
  await press(page, 'Close');
  await press(page, 'Share usage');
  await submit(page, 'Make a link');
  await page.goto(await page.locator('.secret').innerText());
  await shows(page.locator('body'), 'acme', 'monthly');
});
