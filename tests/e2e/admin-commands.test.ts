import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  by,
  KEY,
  runStint,
  startGateway,
  test,
} from './support/index.ts';

test('commands take a customer from plan to revoked key', async () => {
  const { stint } = await startGateway();
  async function run(line: string) {
    const { code, stdout, stderr } = await stint.run(...line.split(' '));
    assert.equal(code, 0, `${line}: ${stderr}`);
    return stdout;
  }
  await run('plan create pro');
  await run('limit set plan:pro monthly --quota 2 --per month');
  assert.match(
    await run('tenant create çay/ev --plan pro'),
    /monthly +tenant +çay\/ev +credits +2/,
  );
  const { secret: key } = JSON.parse(await run('key create çay/ev ci --json'));
  await run('limit set key:çay/ev/ci burst --rate 100/s');
  assert.deepEqual(await stint.statuses(3, '/', { key }), [200, 200, 429]);
  assert.match(await run('limit list tenant:çay/ev'), /monthly +pro +credits +2 +2/);
  await run('tenant update çay/ev --unset plan');
  assert.equal((await stint.call('/', { key })).status, 200);
  await run('key revoke çay/ev ci');
  assert.equal((await stint.call('/', { key })).status, 401);
  assert.match(await run('audit --limit 1'), /admin +update +key/);
  assertHas(await stint.run('plan', 'create', 'pro'), { code: 1, stderr: 'this exists already\n' });
  assert.equal((await stint.run('key', 'create', 'ann')).code, 2);
  await run('tenant delete çay/ev');
  const env = { STINT_URL: stint.controlUrl, STINT_TOKEN: ADMIN_TOKEN };
  assert.match((await runStint(['tenant', 'list'], { env })).stdout, /^NAME .*\nacme .*\n$/);
});

test('usage, adjust and explain reach a Stint by --url and --token alone', async () => {
  const { stint } = await startGateway({ monthly: { quota: 5, per: 'month' } });
  await stint.statuses(2, '/', by());
  async function ask(line: string) {
    const remote = ['--url', stint.controlUrl, '--token', ADMIN_TOKEN, '--json'];
    const { code, stdout, stderr } = await runStint([...line.split(' '), ...remote]);
    assert.equal(code, 0, `${line}: ${stderr}`);
    return JSON.parse(stdout);
  }
  assert.equal((await ask('usage --tenant acme')).total.requests, 2);
  assert.equal((await ask('adjust acme --limit monthly --amount -1 --reason x')).limits[0].used, 1);
  assert.equal((await ask('adjust acme --limit monthly --reset --reason x')).limits[0].used, 0);
  for (const line of ['POST / --tenant acme --key main', `/ --secret ${KEY}`])
    assertHas(await ask(`explain ${line}`), { verdict: 'allowed', key: 'main' });
});

test('an import reads what spreadsheets save, and is all or nothing', async () => {
  const { stint } = await startGateway();
  const file = join(stint.directory, 'customers.csv');
  function send(text: string | Buffer, ...options: string[]) {
    writeFileSync(file, text);
    return stint.run('import', file, '--json', ...options);
  }
  const start = 'tenant,parent,key,secret\r\nann,,ci,ann-secret-key\r\n\r\n';
  const faults: [string | Buffer, RegExp][] = [
    [`${start}bob,nobody,,`, /row 4, column parent: unknown tenant "nobody"/],
    [`${start}bob,,ci,ann-secret-key`, /row 4, column secret: another key/],
    [`${start}ann,,ci,other-secret-key`, /row 4, column key: .* another secret/],
    [`${start}bob,,ci,1.23457E+15`, /row 4, column secret: a spreadsheet has rounded/],
    [`${start}"bob,,,`, /row 4, column 1: a quote/],
    [Buffer.from(`${start}zoë,,,`, 'latin1'), /row 4, column tenant: this is not UTF-8/],
    ['tenant,secrte\n', /row 1, column 2: .*did you mean "secret"/],
    ['', /needs a header/],
  ];
  for (const [text, message] of faults) assert.match((await send(text)).stderr, message);
  assertHas(JSON.parse((await send(start, '--dry-run')).stdout), { new_keys: 1, dry_run: true });
  assert.deepEqual((await stint.admin('/v1/audit')).items, []);

  const saved =
    '\ufeffCustomers;;\r\n Tenant ;Parent;Secret;Notes\r\nzoë;"a; b";zoe-secret-key;x\r\n;;;\r\n"a; b";;;\r\n';
  const first = await send(Buffer.from(saved, 'utf16le'), '--ignore', 'notes');
  assertHas(JSON.parse(first.stdout), { new_tenants: 2, new_keys: 1 });
  assertHas(JSON.parse((await send(saved, '--ignore', 'notes')).stdout), { keys: 1, new_keys: 0 });
  assert.equal((await stint.admin('/v1/tenants/zo%C3%AB')).parent, 'a; b');
  assert.equal((await stint.call('/', { key: 'zoe-secret-key' })).status, 200);
});

test('wrong arguments exit with 2, and a failure with 1', async () => {
  const { stint } = await startGateway();
  for (const [line, code, cause] of [
    ['invoice acme --from 2027-01-01', 2, /not both/],
    ['tenant delete ..', 2, /not a name/],
    ['limit set acme burst --rate 1/s', 2, /an owner is/],
    ['tenant create ann --data [', 2, /JSON object/],
    [`tenant list --url ${stint.controlUrl}`, 2, /needs --token/],
    ['prices list --provider nobody', 2, /no provider/],
    ['simulate log --disorder soon', 2, /duration/],
    ['simulate log --tenant-by luck', 2, /tenant-by/],
    ['tenant delete nobody', 1, /./],
    ['import missing.csv', 1, /missing.csv/],
  ] as const) {
    const result = await stint.run(...line.split(' '));
    assert.equal(result.code, code, line);
    assert.match(result.stderr, cause);
  }
});
