// Prices: the catalog, overrides and imports, and the rule that a dollar limit can price its models.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  eventually,
  runStint,
  startStint,
  Stint,
  temporaryDirectory,
  test,
} from './support/index.ts';
import { CHAT, chatCall, llmGateway, startLlm } from './support/provider.ts';

const NOWHERE = 'http://127.0.0.1:9';
const budget = (more = {}) => ({ ai: { quota: 5, unit: 'usd', per: 'day', ...more } });
const put = (json) => ({ method: 'PUT', json });
const price = { input_per_million: 3, output_per_million: 15 };
const UNPRICED = /"novel" has no price.*unpriced: allow/;

function priceFile(directory: string) {
  const entry = {
    litellm_provider: 'openai',
    mode: 'chat',
    input_cost_per_token: 3e-6,
    output_cost_per_token: 15e-6,
  };
  const path = join(directory, 'prices.json');
  writeFileSync(path, JSON.stringify({ novel: entry, sample_spec: { mode: 'one of chat' } }));
  return path;
}

test('a file whose dollar limit covers a listed model with no price is refused', async () => {
  const listed = { allow_models: ['novel'] };
  const configs = [
    llmGateway(NOWHERE, budget({ models: ['novel'] })),
    llmGateway(NOWHERE, budget(), { route: { models: ['gpt-*', 'novel'] } }),
    llmGateway(NOWHERE, budget(), { upstream: listed }),
    { ...llmGateway(NOWHERE, {}, { tenant: listed }), limits: budget() },
    {
      ...llmGateway(NOWHERE, {}, { tenant: { plan: 'pro', ...listed } }),
      plans: { pro: { limits: budget() } },
    },
  ];
  for (const config of configs) {
    assert.match((await new Stint(config).run('check')).stderr, UNPRICED);
    for (const fix of [
      { models: { novel: price } },
      { unpriced: 'allow' },
      { deny_models: 'novel' },
    ])
      assertHas(await new Stint({ ...config, ...fix }).run('check'), { code: 0, stderr: '' });
  }
});

test('a setting for models that could do nothing is refused', async () => {
  const cases = [
    [{ upstream: { limits: budget({ on_exceed: { failover: 'gemini' } }) } }, /same api/],
    [{ upstream: { api: undefined } }, /key: needs api/],
    [{ upstream: { provider: 'nobody' } }, /no provider "nobody"/],
    [{ route: { passthrough: true } }, /needs the route's own price/],
    [{ tenant: { max_input: { characters: 9, on_exceed: 'truncate' } } }, /needs a cap in tokens/],
    [{ tenant: { limits: { calls: { rate: '1/s', hold_output: 5 } } } }, /holds output/],
  ] as const;
  for (const [extra, message] of cases)
    assert.match((await new Stint(llmGateway(NOWHERE, {}, extra)).run('check')).stderr, message);
});

test('no write, deleted price or change of routing leaves a listed model unpriced', async () => {
  const stint = await startStint(llmGateway(NOWHERE));
  const refuses = async (path, options) =>
    assert.match((await stint.control(path, options)).json.detail, UNPRICED);
  await refuses('/v1/tenants/a', put({ limits: budget(), allow_models: ['novel'] }));
  await stint.admin('/v1/tenants/a', put({ limits: budget() }));
  await refuses('/v1/tenants/a/keys', { json: { name: 'k', allow_models: ['novel'] } });
  await stint.admin('/v1/plans/pro', put({}));
  await stint.admin('/v1/tenants/parent', put({}));
  await stint.admin(
    '/v1/tenants/b',
    put({ plan: 'pro', parent: 'parent', allow_models: ['novel'] }),
  );
  for (const owner of ['plans/pro', 'tenants/parent'])
    await refuses(`/v1/${owner}`, put({ limits: budget() }));

  const rerouted = llmGateway(NOWHERE, {}, { route: { models: ['novel'] } });
  assert.match((await stint.tryReload(rerouted)).message, UNPRICED);
  await stint.admin('/v1/models/novel', put(price));
  await stint.reload(rerouted);
  await refuses('/v1/models/novel', { method: 'DELETE' });
  await refuses('/v1/models/novel', put({ context_window: 1000 }));
});

test('a price that is set through the API counts from the next call, and outlives a restart', async () => {
  const { stint, chat } = await startLlm(budget(), { input: 1000, words: [] });
  assertHas((await stint.control('/v1/models/x', put({ input_per_million: 3e6 }))).json, {
    field: 'input_per_million',
  });
  assert.equal((await stint.control('/v1/models/CHEAP', put(price))).status, 409);
  await chat({ model: 'gpt-4o' });
  await stint.admin('/v1/models/openai%2Fgpt-4o', put(price));
  await stint.restart();
  await stint.call(CHAT, chatCall({ model: 'gpt-4o-2024-08-06' }));
  await eventually(async () => assertHas((await stint.usage()).total, { usd: '0.0055' }));
  assert.deepEqual(
    (await stint.admin('/v1/models')).items.map(({ name }) => name),
    ['cheap', 'dear', 'openai/gpt-4o'],
  );
});

test('prices import saves a file, and list shows it with or without a server', async () => {
  const { stint, chat } = await startLlm(budget());
  assert.equal((await chat({ model: 'novel' })).status, 403);
  const imported = await stint.run('prices', 'import', priceFile(stint.directory), '--json');
  assertHas(JSON.parse(imported.stdout), { format: 'litellm', imported: 1 });
  assert.equal((await chat({ model: 'novel' })).status, 200);
  assertHas(await stint.run('prices', 'import', stint.configFile), { code: 1 });
  const list = async () => (await stint.run('prices', 'list', 'NOVEL')).stdout;
  assert.match(await list(), /openai +novel +3 +3 +15 .* api/);
  const remote = ['prices', 'list', 'novel', '--url', stint.controlUrl, '--token', ADMIN_TOKEN];
  assert.equal((await runStint(remote, { cwd: temporaryDirectory() })).stdout, await list());
  await stint.stop();
  assert.match(await list(), /openai +novel +3 +3 +15 .* api/);
});

test('prices list does without a store that is missing, but not one that it cannot read', async () => {
  const stint = new Stint({ ...llmGateway(NOWHERE, budget()), data_dir: 'books' });
  assertHas(await stint.run('prices', 'list', 'gpt-4o'), { code: 0 });
  mkdirSync(join(stint.directory, 'books'));
  writeFileSync(join(stint.directory, 'books/stint.db'), 'This is no database. '.repeat(50));
  assertHas(await stint.run('prices', 'list', 'gpt-4o'), { code: 1, stdout: '' });
});

test('the catalog is listed, and a file converted, with no config at all', async () => {
  const cwd = temporaryDirectory();
  const { stdout } = await runStint(['prices', 'list', '--provider', 'openai', '--json'], { cwd });
  assertHas(
    JSON.parse(stdout).items.find(({ model }) => model === 'gpt-4o'),
    { input_per_million: '2.5', source: 'catalog' },
  );
  const { models } = parse((await runStint(['prices', 'convert', priceFile(cwd)], { cwd })).stdout);
  const config = { ...llmGateway(NOWHERE, budget({ models: ['novel'] })), models };
  assertHas(await new Stint(config).run('check'), { code: 0 });
});
