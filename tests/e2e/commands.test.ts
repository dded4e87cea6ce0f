import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  by,
  keyed,
  runStint,
  startGateway,
  temporaryDirectory,
  test,
} from './support/index.ts';

test('init writes a config that passes check, and never overwrites one', async () => {
  const cwd = temporaryDirectory();
  assert.equal((await runStint(['init'], { cwd })).code, 0);
  assert.equal((await runStint(['check', '-c', 'stint.yaml'], { cwd })).code, 0);
  const written = readFileSync(join(cwd, 'stint.yaml'), 'utf8');
  assert.equal((await runStint(['init'], { cwd })).code, 1);
  assert.equal(readFileSync(join(cwd, 'stint.yaml'), 'utf8'), written);
  assert.equal((await runStint(['init', '-c', 'other.yaml'], { cwd })).code, 0);
  assert.deepEqual(readdirSync(cwd).sort(), ['other.yaml', 'stint.yaml']);
});

test('usage and verify say so when Stint has never served', async () => {
  const cwd = temporaryDirectory();
  await runStint(['init'], { cwd });
  for (const command of ['usage', 'verify'])
    assert.match((await runStint([command], { cwd })).stderr, /no books here yet/);
});

test('a mistake on the command line exits with 2, and help lists the commands', async () => {
  const cwd = temporaryDirectory();
  for (const args of [[], ['sevre'], ['check', '--nonsense'], ['check', '-c']]) {
    const { code, stderr } = await runStint(args, { cwd });
    assert.deepEqual([code, stderr.length > 0], [2, true], args.join(' '));
  }
  const help = await runStint(['--help']);
  assert.equal(help.code, 0);
  for (const command of ['init', 'check', 'serve', 'usage', 'verify'])
    assert.match(help.stdout, new RegExp(command));
});

test('usage gives the same figures while Stint serves, after a kill and after a stop', async () => {
  const { stint } = await startGateway({}, { tenants: { ann: keyed('ann'), bob: keyed('bob') } });
  await stint.statuses(3, '/', by('ann'));
  await stint.statuses(2, '/', by('bob'));
  const { rows, total } = await stint.usage({ group_by: 'tenant,route' });
  const report = async (...args) =>
    JSON.parse((await stint.run('usage', '--json', ...args)).stdout);
  for (const step of [() => {}, () => stint.kill(), () => stint.start().then(() => stint.stop())]) {
    await step();
    assertHas(await report('--group-by', 'tenant,route'), { rows, total });
    assert.equal((await report('--tenant', 'bob')).total.requests, 2);
  }
  assert.equal((await report('--from', '2020-01-01', '--to', '2020-02-01')).total.requests, 0);
  assert.match(
    (await stint.run('usage', '--group-by', 'tenant')).stdout,
    /requests.*\bann +3\b.*\bbob +2\b/is,
  );
});

test('usage names a bad date or grouping', async () => {
  const { stint } = await startGateway();
  for (const [option, cause] of Object.entries({
    '--from=yesterday': /from: .*date/,
    '--group-by=colour': /colour/,
  })) {
    const { code, stderr } = await stint.run('usage', option);
    assert.notEqual(code, 0);
    assert.match(stderr, cause);
  }
});

test('verify agrees while calls are being served', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 9999, per: 'month' } });
  const calls = stint.load(1500, '/', by());
  await upstream.waitForCalls(100);
  await stint.verify();
  await calls;
  await stint.stop();
  assertHas(await stint.verify(), { ok: true, calls: 1500, open_holds: 0, differences: [] });
});
