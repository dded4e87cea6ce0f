// stint backup beside a serving Stint, and restoring what it made.
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';

import {
  assert,
  assertHas,
  by,
  gateway,
  needsSmallDisk,
  runStint,
  smallDisk,
  startGateway,
  startStint,
  startUpstream,
  Stint,
  test,
  waitFor,
} from './support/index.ts';

const TOTAL = { total: { quota: 1e9, per: 'lifetime' } };
const modeOf = (...path: string[]) => statSync(join(...path)).mode & 0o777;
const segments = (directory: string) => readdirSync(join(directory, 'journal')).sort();

/** Backs `source` up as the data directory of another Stint, which is not started. */
async function backUp(source: Stint, ...options: string[]) {
  const target = new Stint(readFileSync(source.configFile, 'utf8'));
  assertHas(await source.run('backup', ...options, target.dataDirectory), { code: 0, stderr: '' });
  return target;
}

test('a backup under load has all that was answered before it began, and its books agree', async () => {
  const { stint } = await startGateway(TOTAL);
  const answered = { calls: 0, tenants: 0 };
  // Long records, so that segments fill while the copies are made.
  const json = Array(500).fill({ tenant: 'acme', user: 'u'.repeat(120) });
  const senders = [
    async () => {
      const answers = await stint.admin('/v1/check', { json });
      answered.calls += answers.filter(({ allowed }) => allowed).length;
    },
    async () => {
      assert.equal((await stint.call('/', by())).status, 200);
      answered.calls++;
    },
    async () => {
      await stint.admin(`/v1/tenants/made-${answered.tenants}`, { method: 'PUT', json: {} });
      answered.tenants++;
    },
  ];
  let isLoaded = true;
  const loaded = senders.map(async (send) => {
    for (let count = 0; isLoaded && count < 2000; count++) await send();
  });
  const copies: any[] = [];
  try {
    for (const calls of [1000, 45_000]) {
      await waitFor(() => answered.calls >= calls);
      copies.push({ ...answered, restored: await backUp(stint) });
    }
  } finally {
    isLoaded = false;
    await Promise.all(loaded);
  }

  assert.ok(segments(copies[1].restored.dataDirectory).length > 1);
  for (const { calls, tenants, restored } of copies) {
    await restored.verify();
    await restored.start();
    assert.doesNotMatch(restored.stderr, /journal_torn/);
    const { total } = await restored.usage({ tenant: 'acme' });
    assert.ok(total.requests >= calls && total.requests <= answered.calls, `${total.requests}`);
    assertHas(await restored.limit('acme', 'total'), { used: total.requests + total.unknown });
    assert.ok((await restored.admin('/v1/tenants?prefix=made-')).count >= tenants);
    assert.equal((await restored.call('/', by())).status, 200);
  }
});

test('a backup keeps the identity, the token, the stored answers and the modes', async () => {
  const upstream = await startUpstream();
  const stint = await startStint({ ...gateway(upstream.url), admin_token: undefined });
  const order = by('acme', { body: 'one', headers: { 'idempotency-key': 'first' } });
  await stint.call('/', order);
  await stint.stop();
  chmodSync(stint.configFile, 0o640);
  chmodSync(stint.dataDirectory, 0o755);
  const restored = await backUp(stint);
  const copy = restored.dataDirectory;
  for (const name of ['node', 'admin.token', 'format'])
    assert.deepEqual(readFileSync(join(copy, name)), readFileSync(join(stint.dataDirectory, name)));
  const modes = Object.fromEntries(readdirSync(copy).map((name) => [name, modeOf(copy, name)]));
  assert.deepEqual(modes, {
    'admin.token': 0o600,
    'answers.db': 0o600,
    'config-at-backup.yaml': 0o640,
    format: 0o600,
    journal: 0o700,
    node: 0o600,
    'stint.db': 0o600,
  });
  assert.deepEqual([modeOf(copy), modeOf(copy, 'journal', segments(copy)[0])], [0o700, 0o600]);
  await restored.start();
  assert.equal((await restored.call('/', order)).headers['idempotent-replayed'], 'true');
  const lean = await backUp(stint, '--without-answers');
  assert.ok(!existsSync(join(lean.dataDirectory, 'answers.db')));
});

test('a backup needs no early segment, and copies what follows a damaged record', async () => {
  const { stint } = await startGateway({}, { ledger: { max_size: 1 } }, { verify: false });
  const json = Array(1000).fill({ tenant: 'acme', user: 'u'.repeat(120) });
  let calls = 0;
  await waitFor(async () => {
    calls += (await stint.admin('/v1/check', { json })).length;
    return !segments(stint.dataDirectory)[0].endsWith('01.journal');
  });
  calls += (await stint.admin('/v1/check', { json })).length;
  await stint.restart();
  await stint.call('/', by());
  await stint.stop();
  const file = openSync(
    join(stint.dataDirectory, 'journal', segments(stint.dataDirectory)[0]),
    'r+',
  );
  writeSync(file, 'damage', 2000);
  closeSync(file);
  const restored = await backUp(stint);
  restored.options.verify = false;
  await restored.start();
  await restored.call('/', by());
  assertHas((await restored.usage()).total, { requests: calls + 2 });
  const [copy, original] = await Promise.all([restored, stint].map((one) => one.run('verify')));
  assert.deepEqual([copy.code, original.code], [1, 1]);
  assert.equal(/record \d+/.exec(copy.stdout)![0], /record \d+/.exec(original.stdout)![0]);
});

test('a backup overwrites nothing, and says why it cannot be made', async () => {
  const stint = new Stint({});
  const fails = async (target: string, cause: RegExp) => {
    const { code, stderr } = await stint.run('backup', join(stint.directory, target));
    assert.equal(code, 1);
    assert.match(stderr, cause);
  };
  await fails('copy', /no books in/);
  await stint.start();
  await fails('data', /already exists/);
  await fails('nowhere/copy', /No such file or directory/);
  assertHas(await stint.run('backup'), { code: 2 });
  const node = join(stint.dataDirectory, 'node');
  renameSync(node, `${node}.away`);
  await fails('copy', /node/);
  renameSync(`${node}.away`, node);
  stint.configure({ cluster: { redis: 'redis://127.0.0.1', postgres: 'postgresql:///stint' } });
  await fails('copy', /pg_dump/);
  stint.configure({});
  assert.deepEqual(readdirSync(stint.directory), ['data', 'stint.yaml']);
});

test(
  'a backup does not fill its disk, and leaves nothing there when it fails',
  async () => {
    const { stint } = await startGateway();
    const { path, wrapper } = await smallDisk(16);
    const { code, stderr } = await runStint(['backup', `${path}/copy`, '-c', stint.configFile], {
      wrapper,
    });
    assert.equal(code, 1);
    assert.match(stderr, /too little room/);
    assert.equal(execFileSync(wrapper[0], [...wrapper.slice(1), 'ls', '-A', path]).length, 0);
  },
  needsSmallDisk(),
);

test('a backup follows no link within the data directory, but one to it or the config', async () => {
  const { stint } = await startGateway();
  await stint.stop();
  const [copy, away] = ['copy', 'away'].map((name) => join(stint.directory, name));
  const segment = `journal/${segments(stint.dataDirectory)[0]}`;
  for (const name of ['node', 'format', 'stint.db', 'journal', segment]) {
    const path = join(stint.dataDirectory, name);
    renameSync(path, away);
    symlinkSync(away, path);
    const { code, stderr } = await stint.run('backup', copy);
    assert.equal(code, 1, name);
    assert.ok(stderr.includes(`${name} is a symbolic link`), stderr);
    unlinkSync(path);
    renameSync(away, path);
  }
  const token = join(stint.dataDirectory, 'admin.token');
  execFileSync('mkfifo', [token]);
  assert.match((await stint.run('backup', copy)).stderr, /admin.token is not a regular file/);
  unlinkSync(token);
  for (const path of [stint.dataDirectory, stint.configFile]) {
    renameSync(path, `${path}.real`);
    symlinkSync(`${path}.real`, path);
  }
  assertHas(await stint.run('backup', copy), { code: 0 });
});
