// Budgets in tokens and dollars: what is held, what is charged, and what happens past them.
import {
  assert,
  assertHas,
  by,
  eventually,
  KEY,
  keyed,
  sleep,
  startStint,
  test,
} from './support/index.ts';
import {
  bodyOf,
  capOf,
  CHAT,
  chatCall,
  llmGateway,
  MODELS,
  startLlm,
  startProvider,
  words,
} from './support/provider.ts';

const usd = (quota, more = {}) => ({ ai: { quota, unit: 'usd', per: 'lifetime', ...more } });
const tokens = (quota, more = {}) => usd(quota, { unit: 'tokens', ...more });
const saying = (content: string) => ({ messages: [{ role: 'user', content }] });

/** Calls again after each answer or retryable refusal, until a final one. */
async function untilRefused(send: () => Promise<any>) {
  for (;;) {
    const answer = await send();
    if (answer.status !== 200 && answer.json.error.code !== 'quota_held') return answer;
  }
}

test('200 parallel streams against a dollar spend at most that, and at least 95 cents', async () => {
  const script = { input: 8, words: Array(5).fill('a'), pause: () => sleep(2) };
  const provider = await startProvider(script);
  const models = {
    costly: { input_per_million: 100, output_per_million: 1000, tokenizer: 'o200k' },
  };
  const stint = await startStint({ ...llmGateway(provider.url, usd(1)), models });
  const send = () => stint.call(CHAT, chatCall({ model: 'costly', max_tokens: 35, stream: true }));
  for (const last of await Promise.all(Array.from({ length: 200 }, () => untilRefused(send))))
    assert.equal(last.json.error.code, 'quota_exceeded');
  const { used, held } = await stint.limit('acme', 'ai');
  assert.equal(Math.round(used * 1e4), provider.calls.length * 58);
  assert.ok(used <= 1 && used >= 0.95 && held === '0', used);
});

test('five agents with long cached prompts use 90% of a day before their first refusal', async () => {
  const script = { input: 50_000, cached: 45_000, written: 4000, words: words(8000) };
  const { stint } = await startLlm(usd(20, { per: 'day' }), script);
  const text = 'const total = items.reduce((sum, item) => sum + item.price, 0);\n'.repeat(3200);
  const system = [{ type: 'text', text, cache_control: { type: 'ephemeral' } }];
  const call = chatCall({ model: 'claude-opus-4-5', max_tokens: 32000, system });
  const agents = Array.from({ length: 5 }, async () => {
    await untilRefused(() => stint.call('/anthropic/v1/messages', call));
    return Number((await stint.limit('acme', 'ai')).used);
  });
  for (const used of await Promise.all(agents)) assert.ok(used >= 18 && used <= 20, `${used}`);
});

test('of ten calls that hold 30 cents each against a dollar, three run', async () => {
  const { stint, provider, chat } = await startLlm(usd(1), { input: 8, words: words(29_992) });
  const release = provider.hold();
  const calls = Array.from({ length: 10 }, () => chat({ model: 'dear', max_tokens: 29_992 }));
  await provider.waitForCalls(3);
  release();
  assert.deepEqual((await Promise.all(calls)).map(({ status }) => status).sort(), [
    ...Array(3).fill(200),
    ...Array(7).fill(429),
  ]);
  assertHas(await stint.limit('acme', 'ai'), { used: '0.9', held: '0' });
});

test('quotas of input and of output tokens each count and refuse their own side', async () => {
  const side = (quota, unit) => ({ quota, unit, per: 'lifetime' });
  const limits = { prompts: side(1000, 'input_tokens'), answers: side(50, 'output_tokens') };
  const { stint, chat } = await startLlm(limits, { input: 8, words: words(20) });
  assert.equal((await chat({ max_tokens: 40 })).status, 200);
  assertHas(await stint.limit('acme', 'prompts'), { used: 8, held: 0 });
  assertHas(await stint.limit('acme', 'answers'), { used: 20, held: 0 });
  assert.equal((await chat({ max_tokens: 31 })).json.error.limit, 'answers');
  const long = { max_tokens: 30, ...saying(' the'.repeat(1000)) };
  assert.equal((await chat(long)).json.error.limit, 'prompts');
  assert.equal((await chat({ max_tokens: 30 })).status, 200);
});

test('a long prompt with no output cap is refused before the provider sees it', async () => {
  const { provider, chat } = await startLlm(usd(0.1, { per: 'month' }));
  const { status, json, headers } = await chat({
    model: 'dear',
    ...saying(' the'.repeat(150_000)),
  });
  assert.equal(status, 429);
  assertHas(json.error, {
    type: 'quota_exceeded',
    code: 'quota_exceeded',
    limit: 'ai',
    quota_scope: 'tenant',
    remaining: '0.1',
    remaining_tokens: 10_000,
    reset_time: json.error.reset,
  });
  assertHas(headers, { 'x-should-retry': 'false', 'retry-after': '86400' });
  assert.equal(provider.calls.length, 0);
});

test('a prompt is counted exactly where its bytes alone would not fit', async () => {
  for (const length of [100, 100_000]) {
    const { chat } = await startLlm(tokens(length + 7 + 5));
    assert.equal((await chat({ max_tokens: 6, ...saying(' the'.repeat(length)) })).status, 429);
    assert.equal((await chat({ max_tokens: 5, ...saying(' the'.repeat(length)) })).status, 200);
  }
});

test("with no cap it holds the model's maximum, or writes a cap that fits", async () => {
  const cases = [
    [{}, { model: 'cheap' }, undefined],
    [tokens(1e6), { model: 'gpt-5' }, undefined],
    [tokens(1e6), { model: 'cheap' }, 16384],
    [tokens(50_000), { model: 'gpt-5' }, 16384],
    [tokens(1008), { model: 'gpt-5', n: 2 }, 500],
    [usd(0.01), { model: 'dear' }, 992],
    [tokens(100, { on_exceed: 'warn' }), { model: 'cheap' }, undefined],
  ] as const;
  for (const [limits, body, cap] of cases) {
    const { provider, chat } = await startLlm(limits);
    assert.equal((await chat(body)).headers['stint-output-cap'], cap?.toString());
    assert.equal(bodyOf(provider.calls[0]).max_completion_tokens, cap);
  }
  const { provider, chat } = await startLlm(tokens(263));
  assert.equal((await chat()).status, 429);
  assert.equal((await chat({ max_tokens: 300 })).status, 429);
  assert.equal((await chat({ max_tokens: 200 })).status, 200);
  assert.equal(capOf(bodyOf(provider.calls[0])), 200);
});

test('a call that has waited for room is not cut to what was left before', async () => {
  const paced = { quota: 20_000, unit: 'tokens', over: '1s', on_exceed: 'wait' };
  const { chat } = await startLlm({ paced }, { input: 19_990 });
  await chat();
  assertHas((await chat()).headers, { 'stint-output-cap': '16384' });
});

test('input outside the body is held as the context window, or as all that is unspent', async () => {
  const limits = { small: tokens(5000).ai, ...usd(0.05) };
  for (const [name, held, budget] of [
    ['ai', 128_010, tokens(1e6)],
    ['small', 5000, limits],
    ['ai', '0.05', limits],
    ['ai', 128_010, { small: limits.small, ...tokens(1e6) }],
  ] as const) {
    const { stint, provider } = await startLlm(budget);
    const release = provider.hold();
    const json = {
      model: 'gpt-4o',
      input: 'hello',
      max_output_tokens: 10,
      tools: [{ type: 'web_search' }],
    };
    const answer = stint.call('/openai/v1/responses', { key: KEY, json });
    await provider.waitForCalls(1);
    assertHas(await stint.limit('acme', name), { held });
    release();
    assert.equal((await answer).status, 200);
  }
});

test('compaction, which takes no cap, holds all that is unspent', async () => {
  const { stint, provider } = await startLlm(tokens(50_000));
  const release = provider.hold();
  const json = { model: 'gpt-5', input: 'hello' };
  const answer = stint.call('/openai/v1/responses/compact', { key: KEY, json });
  await provider.waitForCalls(1);
  assertHas(await stint.limit('acme', 'ai'), { held: 50_000 });
  release();
  assert.equal((await answer).status, 200);
});

test('hold_output holds less, and a token rate goes into debt', async () => {
  const rate = { rate: '1000/h', unit: 'tokens' };
  const { stint, provider, chat } = await startLlm(
    { ...tokens(10_000, { hold_output: 100 }), rate },
    { words: words(5000) },
  );
  const release = provider.hold();
  const calls = [chat({ max_tokens: 9000 }), chat({ max_tokens: 9000 })];
  await provider.waitForCalls(2);
  assert.ok((await stint.limit('acme', 'ai')).held < 500);
  release();
  await Promise.all(calls);
  assertHas(await stint.limit('acme', 'ai'), { used: 10_020 });
  await stint.reload(llmGateway(provider.url, { rate }));
  assertHas((await chat({ max_tokens: 1 })).json.error, {
    code: 'rate_limited',
    type: 'rate_limit_error',
  });
});

test('every owner is charged at once, and a limit can be for some models or each', async () => {
  const provider = await startProvider();
  const limits = tokens(1000, { per: 'day' });
  const key = {
    limits: {
      ...tokens(1000, { routes: ['openai'] }),
      dear: tokens(0, { models: ['de*r'] }).ai,
      each: { quota: 1, per: 'day', each: 'model' },
    },
  };
  const stint = await startStint({
    ...llmGateway(provider.url, {}, { route: { limits }, upstream: { limits } }),
    limits,
    projects: { main: { limits } },
    plans: { free: { limits } },
    default_plan: 'free',
    tenants: {
      holding: { limits },
      acme: { parent: 'holding', project: 'main', ...keyed('acme', key) },
    },
  });
  const status = async (model) =>
    (await stint.call(CHAT, chatCall({ model, max_tokens: 5 }))).status;
  assert.equal(await status('cheap'), 200);
  for (const owner of [
    'global',
    'project/main',
    'tenant/holding',
    'tenant/acme',
    'key/acme/acme',
    'route/openai',
    'upstream/openai',
  ])
    assert.equal(
      (await stint.admin(`/v1/limits?owner=${owner}`)).limits.find(({ name }) => name === 'ai')
        .used,
      12,
      owner,
    );
  for (const model of ['dear', 'DEAR-2027-01-01', 'vendor/dear', 'cheap-2027-01-01'])
    assert.equal(await status(model), 429, model);
  assert.equal(await status('another'), 200);
});

test('anonymous callers have a budget too', async () => {
  const { chat } = await startLlm(
    {},
    {},
    { route: { auth: 'none', anonymous: { limits: tokens(20) } } },
  );
  assert.equal((await chat({ max_tokens: 2 }, { key: undefined })).status, 200);
  assert.equal((await chat({ max_tokens: 2 }, { key: undefined })).status, 429);
});

test('a downgrade is priced as its own model, up to the ceiling', async () => {
  const { stint, provider, chat } = await startLlm(
    usd(0.001, { on_exceed: { downgrade: 'cheap' } }),
    { input: 8, words: words(92) },
  );
  const ask = () => chat({ model: 'dear', max_tokens: 92 });
  assertHas((await ask()).headers, { 'stint-model': undefined });
  assertHas((await ask()).headers, { 'stint-model': 'cheap', 'stint-fallback': 'downgrade' });
  assert.equal((await ask()).status, 429);
  assert.deepEqual(
    provider.calls.map((call) => bodyOf(call).model),
    ['dear', 'cheap'],
  );
  await eventually(async () => {
    const { rows } = await stint.usage({ group_by: 'model' });
    assertHas(
      rows.find(({ model }) => model === 'cheap'),
      { usd: '0.0001', requests: 1 },
    );
  });
});

test('a downgrade follows its map, and blocks with no usable target', async () => {
  const downgrade = {
    'gemini-*-pro': 'gemini-2.5-flash',
    dear: 'unpriced',
    'gpt-4o': 'denied',
    'claude-*': 'gpt-4o-mini',
  };
  const limits = usd(0, { ceiling: 1, on_exceed: { downgrade } });
  const { stint, provider, chat } = await startLlm(
    limits,
    {},
    { tenant: { deny_models: ['denied'] } },
  );
  await stint.call('/gemini/v1beta/models/gemini-2.5-pro:generateContent', {
    key: KEY,
    json: { contents: [] },
  });
  for (const model of ['dear', 'gpt-4o', 'cheap', 'claude-sonnet-4-5'])
    assertHas((await chat({ model })).json.error, { code: 'quota_exceeded', limit: 'ai' });
  assert.deepEqual(
    provider.calls.map(({ url }) => url),
    ['/v1beta/models/gemini-2.5-flash:generateContent'],
  );
});

test('a failover maps the model, keeps to one API, and is admitted at its own price', async () => {
  const [first, second] = [await startProvider(), await startProvider()];
  const config = llmGateway(first.url, usd(0.0002));
  const on_exceed = [
    { failover: 'anthropic' },
    { failover: { upstream: 'spare', models: { free: 'dear' } } },
  ];
  const stint = await startStint({
    ...config,
    upstreams: {
      ...config.upstreams,
      spare: { url: second.url, api: 'openai', key: 'the-spare-key' },
    },
    limits: { none: { quota: 0, per: 'day', models: ['free'], on_exceed } },
    models: { ...MODELS, free: { input_per_million: 0, output_per_million: 0 } },
  });
  const ask = () => stint.call(CHAT, by('acme', chatCall({ model: 'free', max_tokens: 2 })));
  assertHas((await ask()).headers, { 'stint-upstream': 'spare', 'stint-model': 'dear' });
  assertHas((await ask()).json.error, { limit: 'ai' });
  assert.deepEqual([first.calls.length, second.calls.length], [0, 1]);
  assert.equal(second.calls[0].headers.authorization, 'Bearer the-spare-key');
  assertHas(await stint.limit('acme', 'ai'), { used: '0.00012' });
});

test('an unpriced model is refused under a dollar budget, unless that allows it', async () => {
  const { stint, provider, chat } = await startLlm(usd(50));
  const refused = await chat({ model: 'brand-new' });
  assertHas(refused.json.error, { code: 'unpriced_model' });
  assert.match(refused.json.error.message, /"brand-new".*unpriced: allow/);
  await stint.reload(llmGateway(provider.url, usd(50, { unpriced: 'allow' })));
  assert.equal((await chat({ model: 'brand-new' })).status, 200);
  await eventually(async () =>
    assertHas((await stint.usage()).total, { unpriced: 1, input_tokens: 10, usd: '0', refused: 1 }),
  );
});

test('an unpriced deployment spends the budget at the price of the model that answers', async () => {
  const { stint } = await startLlm(usd(0.0001, { unpriced: 'allow' }));
  const ask = () =>
    stint.call('/openai/openai/deployments/ours/chat/completions', chatCall({ model: 'dear' }));
  assertHas((await ask()).headers, { 'stint-output-cap': undefined });
  assertHas(await stint.limit('acme', 'ai'), { used: '0.00012' });
  assert.equal((await ask()).status, 429);
});

test('a price of zero is a price, and needs nothing of a spent budget', async () => {
  const provider = await startProvider();
  const models = { 'gpt-4o': { input_per_million: 0, output_per_million: 0 } };
  const stint = await startStint({ ...llmGateway(provider.url, usd(0)), models });
  assert.equal((await stint.call(CHAT, chatCall({ model: 'gpt-4o-2024-08-06' }))).status, 200);
  await eventually(async () =>
    assertHas((await stint.usage()).total, { requests: 1, unpriced: 0, usd: '0' }),
  );
});
