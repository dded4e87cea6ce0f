import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

import {
  assert,
  BINARY,
  by,
  deadUrl,
  gateway,
  KEY,
  runStint,
  startStint,
  startUpstream,
  Stint,
  test,
} from './support/index.ts';

const VALID = `listen: 127.0.0.1:0
control: 127.0.0.1:0
upstreams:
  app:
    reply: { status: 200, body: hello }
routes:
  - name: api
    match: /*
    upstream: app
plans:
  free:
    limits:
      monthly: { quota: 2, per: month }
tenants:
  acme:
    plan: free
    timezone: Europe/Istanbul
    keys:
      main: { secret: ${KEY} }
`;

/** What is replaced, by what, the line that is then at fault, and what the message must say. */
const MISTAKES: [string, string, number, RegExp][] = [
  ['tenants:', 'tenats:', 14, /tenats.*did you mean.*tenants/i],
  ['quota: 2', 'qouta: 2', 13, /qouta.*did you mean.*quota/i],
  ['main: {', 'main: { budget: 10,', 19, /budget/],
  ['plan: free', 'plan: fre', 16, /plan.*did you mean.*free/i],
  ['upstream: app', 'upstream: ap', 9, /upstream.*did you mean.*app/i],
  ['per: month', 'per: month, routes: [apj]', 13, /routes.*apj/],
  ['per: month', 'per: mnth', 13, /per.*month/],
  ['per: month', 'per: month, unit: dollars', 13, /unit.*usd/],
  ['per: month', 'per: month, over: 1h', 13, /per|over/],
  ['per: month', 'per: month, rate: 5/s', 13, /rate/],
  ['per: month', 'per: month, each: address', 13, /each/],
  ['per: month', 'over: 1 fortnight', 13, /over/],
  [', per: month', '', 13, /per/],
  ['quota: 2', 'quota: lots', 13, /quota/],
  ['quota: 2', 'quota: -2', 13, /quota/],
  ['quota: 2', 'quota: 2.5', 13, /quota/],
  ['quota: 2', 'quota: [2]', 13, /quota/],
  ['quota: 2', 'quota: 99999999999999999999', 13, /quota/],
  ['quota: 2,', 'quota: 1,000,', 13, /000/],
  ['quota: 2', 'quota: 2, quota: 3', 13, /quota/],
  ['quota: 2, per: month', 'rate: 5', 13, /rate.*\/(s|min)/],
  ['Europe/Istanbul', 'Europe/Istambul', 17, /timezone.*Istambul/],
  ['timezone: Europe/Istanbul', 'anchor: 2027-02-30', 17, /anchor/],
  ['plan: free', 'parent: acme', 16, /parent/],
  ['plan: free', 'parent: nobody', 16, /parent.*nobody/],
  [KEY, 'short', 19, /secret.*8/],
  [KEY, '"${NOT_SET_ANYWHERE}"', 19, /NOT_SET_ANYWHERE/],
  [`${KEY} }`, `${KEY} }\n      twin: { secret: ${KEY} }`, 20, /secret/],
  [`secret: ${KEY}`, 'sha256: abc', 19, /sha256/],
  ['match: /*', 'match: api', 8, /match/],
  ['reply: { status: 200, body: hello }', 'url: ftp://example.com', 5, /url/],
  ['control: 127.0.0.1:0', 'trusted_proxies: [10.0.0.0/33]', 2, /trusted_proxies/],
  ['control: 127.0.0.1:0', 'workers: 0', 2, /workers/],
  ['control: 127.0.0.1:0', 'control: 127.0.0.1:99999', 2, /control/],
  ['    plan: free', '\tplan: free', 16, /tab|character/i],
  ['listen: 127', 'listen:\u00a0127', 2, /no-break spaces/],
  ['quota: 2, per', 'quota: 2,\u00a0per', 13, /no-break spaces/],
  ['listen:', '```yaml\nlisten:', 1, /backticks/],
];

test('check names the file, the line, the field and the likely fix of each mistake', async () => {
  const stint = new Stint(VALID);
  assert.equal((await stint.run('check')).code, 0);
  const wrong = [];
  for (const [right, mistake, line, message] of MISTAKES) {
    stint.configure(VALID.replace(right, () => mistake));
    const { code, stderr } = await stint.run('check');
    const said = stderr.split(`${stint.configFile}:${line}: `)[1] ?? '';
    if (code !== 1 || !message.test(said) || stderr.includes(KEY))
      wrong.push({ mistake, code, stderr });
  }
  assert.deepEqual(wrong, []);
  assert.deepEqual(readdirSync(stint.directory), ['stint.yaml'], 'check writes nothing');
});

test('serve refuses what check refuses', async () => {
  const { code, stderr } = await new Stint(VALID.replace('quota', 'qouta')).run('serve');
  assert.equal(code, 1);
  assert.match(stderr, /stint\.yaml:13: .*qouta/);
});

for (const [form, text] of Object.entries({
  'a byte order mark and CRLF': `\ufeff${VALID.replaceAll('\n', '\r\n')}`,
  'a document marker, comments and no last newline': `---\n# café\n${VALID.replace('2,', '"2",').trim()} # end`,
  'anchors and aliases': VALID.replace('127.0.0.1:0', '&any 127.0.0.1:0').replace(
    'control: 127.0.0.1:0',
    'control: *any',
  ),
  'merged mappings, where its own keys and then the first win': VALID.replace(
    'quota: 2, per: month',
    '<<: [{ quota: 2, per: never }, { quota: 9 }], per: month',
  ),
  'JSON syntax': JSON.stringify(parse(VALID), null, '\t'),
})) {
  test(`a config with ${form} reads like a clean one`, async () => {
    assert.deepEqual(await (await startStint(text)).statuses(3, '/', by()), [200, 200, 429]);
  });
}

test('a value from the environment stays one value, whatever it contains', async () => {
  const env = { SECRET: 'a",limits:{}#${OTHER}', QUOTA: '1' };
  const text = VALID.replace(KEY, () => '"${SECRET}"').replace(
    'quota: 2',
    () => 'quota: "${QUOTA}"',
  );
  const stint = await startStint(text, { env });
  assert.deepEqual(
    await stint.statuses(2, '/', { headers: { 'x-api-key': env.SECRET } }),
    [200, 429],
  );
});

test('a file that is missing, a folder or not a config gets a message that names it', async () => {
  const stint = new Stint('- just\n- a list\n');
  for (const path of [
    join(stint.directory, 'absent.yaml'),
    stint.directory,
    stint.configFile,
    BINARY,
  ]) {
    const { code, stderr } = await runStint(['check', '-c', path]);
    assert.equal(code, 1);
    assert.ok(stderr.includes(path), stderr);
  }
});

test('aliases that multiply and nesting without end are refused quickly', async () => {
  const level = (n) => `a${n}: &a${n} [${Array(9).fill(n ? `*a${n - 1}` : 'x')}]\n`;
  for (const text of [
    [...Array(15).keys()].map(level).join(''),
    `limits: ${'['.repeat(20_000)}`,
    'limits: &a [*a]',
  ])
    assert.equal((await new Stint(text).run('check')).code, 1);
});

test('a secret with no space after its colon is not quoted', async () => {
  for (const [upstream, place] of [
    ['api: openai, key:sk-hunter2', /:2: upstreams.app.key: .*space after the colon/],
    ['headers: { X-Key:hunter2 }', /:2: upstreams.app.headers.X-Key: /],
  ] as const) {
    const text = `upstreams:\n  app: { url: "http://127.0.0.1:1", ${upstream} }\n`;
    const { stderr } = await new Stint(text).run('check');
    assert.match(stderr, place);
    assert.doesNotMatch(stderr, /hunter/);
  }
});

test('a PostgreSQL password that would be read as a host or a port is refused unquoted', async () => {
  const check = (config) => new Stint(config).run('check');
  for (const login of [
    'stint:hunter@hunter',
    'stint:hunter/hunter=',
    'stint:hunter@hunter?hunter',
    'stint@server:hunter',
    'stint@server:hunter/hunter',
    'stint@server:hunter?hunter',
  ]) {
    const postgres = `postgresql://${login}@127.0.0.1/stint`;
    const cluster = { redis: 'redis://127.0.0.1', postgres };
    for (const config of [{ cluster }, { export: { out: { postgres } } }]) {
      const { stderr } = await check(config);
      assert.match(stderr, /postgres: .*%40.*%2F/);
      assert.doesNotMatch(stderr, /hunter/);
    }
  }
  for (const login of ['stint:a%40b', 'stint', 'stint%40server:a']) {
    const postgres = `postgresql://${login}@127.0.0.1:5432/stint?user=me@corp`;
    assert.equal((await check({ export: { out: { postgres } } })).code, 0);
  }
});

test('without admin_token one is made once, and only its owner can read it', async () => {
  const stint = await startStint({ ...gateway(await deadUrl()), admin_token: undefined });
  const file = join(stint.dataDirectory, 'admin.token');
  const key = readFileSync(file, 'utf8').trim();
  assert.ok(key.length >= 32);
  assert.equal(statSync(file).mode & 0o077, 0);
  await stint.restart();
  assert.equal((await stint.control('/v1/usage', { key })).status, 200);
  assert.ok(!stint.stderr.includes(key));
});

test('a port that is taken is named, and serve fails', async () => {
  const { port, url } = await startUpstream();
  const { code, stderr } = await new Stint({ ...gateway(url), listen: `127.0.0.1:${port}` }).run(
    'serve',
  );
  assert.equal(code, 1);
  assert.match(stderr, new RegExp(`${port}.*in use`));
});
