// Which LLM requests go through, where to, and in what form.
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { countTokens as cl100k } from 'gpt-tokenizer/encoding/cl100k_base';
import { countTokens as o200k } from 'gpt-tokenizer/encoding/o200k_base';

import {
  assert,
  assertHas,
  deadUrl,
  eventually,
  head,
  KEY,
  startStint,
  test,
} from './support/index.ts';
import {
  bodyOf,
  CHAT,
  chatCall,
  llmGateway,
  PROVIDER_KEY,
  startLlm,
  startProvider,
} from './support/provider.ts';

const GENERATE = '/gemini/v1beta/models/cheap:generateContent';
const user = (content: string) => ({ role: 'user', content });

test('a path that cannot be metered is refused, unless a route allows and prices it', async () => {
  const provider = await startProvider();
  provider.respond = (response) => response.end('{}');
  const config = llmGateway(
    provider.url,
    { ai: { quota: 0.1, unit: 'usd', per: 'lifetime' } },
    { route: { price: 0.001 } },
  );
  const route = { strip: '/openai', upstream: 'openai', price: 0.04 };
  config.routes.unshift({ name: 'images', match: 'POST /openai/v1/images/generations', ...route }, {
    name: 'audio',
    match: '/openai/v1/audio/*',
    passthrough: true,
    ...route,
  } as any);
  const stint = await startStint(config);
  const post = (path) => stint.call(`/openai/v1/${path}`, { key: KEY, json: {} });
  for (const path of ['batches', 'files', 'completions', 'x/chat/completions'])
    assertHas((await post(path)).json.error, { code: 'forbidden' });
  const socket = await stint.connect();
  socket.send(
    head(
      'GET /openai/v1/models HTTP/1.1',
      'Host: stint',
      `X-API-Key: ${KEY}`,
      'Connection: Upgrade',
      'Upgrade: websocket',
    ),
  );
  await socket.until(/^HTTP\/1.1 403/);
  assert.equal(provider.calls.length, 0);
  for (const [path, status] of [
    ['images/generations', 200],
    ['audio/speech', 200],
    ['audio/speech', 429],
  ])
    assert.equal((await post(path)).status, status);
});

test('another spelling of a metered path does not pass at the price of a call', async () => {
  for (const route of [{ match: '/openai/*', passthrough: true }, { match: `POST ${CHAT}` }]) {
    const provider = await startProvider();
    provider.respond = (response) => response.end('{}');
    const config = llmGateway(provider.url);
    Object.assign(config.routes[0], route, { price: 0.001 });
    const stint = await startStint(config);
    for (const path of ['chat/completions/', 'Chat/Completions', 'chat%2Fcompletions'])
      assert.equal((await stint.call(`/openai/v1/${path}`, chatCall())).status, 403, path);
    assert.equal((await stint.call(CHAT, chatCall())).status, 200);
  }
});

test('model lists and token counts are free, also with nothing left', async () => {
  const spent = { quota: 0, per: 'day' };
  const { stint } = await startLlm({ credits: spent, ai: { ...spent, unit: 'usd' } });
  assert.equal((await stint.call('/openai/v1/models', { key: KEY })).status, 200);
  assert.equal((await stint.call('/anthropic/v1/messages/count_tokens', chatCall())).status, 200);
  await eventually(async () =>
    assertHas((await stint.usage()).total, { requests: 2, credits: 0, input_tokens: 0 }),
  );
});

test('one base URL serves several upstreams by model, with one list', async () => {
  const [openai, local, claude] = [
    await startProvider({}, ['gpt-4o', 'gpt-4', 'whisper-1']),
    await startProvider({}, ['llama', 'gpt-4o']),
    await startProvider({}, ['claude-x']),
  ];
  const route = (name, models?) => ({ name, match: '/v1/*', upstream: name, models });
  const stint = await startStint({
    ...llmGateway('', {}, { tenant: { deny_models: ['gpt-4'] } }),
    upstreams: {
      openai: { url: openai.url, api: 'openai', key: PROVIDER_KEY },
      claude: { url: claude.url, api: 'anthropic' },
      down: { url: await deadUrl(), api: 'openai' },
      local: { url: local.url, api: 'openai' },
    },
    routes: [
      route('openai', ['gpt-*']),
      route('claude', ['claude-*']),
      route('down', ['x']),
      route('local', ['llama*']),
    ],
  });
  const ask = (model, path = '/v1/chat/completions') => stint.call(path, chatCall({ model }));
  await Promise.all([ask('gpt-4o'), ask('llama'), ask('claude-x', '/v1/messages')]);
  assert.deepEqual(
    [openai, local, claude].map(({ calls }) => bodyOf(calls[0]).model),
    ['gpt-4o', 'llama', 'claude-x'],
  );
  assertHas((await ask('mistral')).json.error, { code: 'not_found' });
  assertHas((await ask('gpt-4o', '/v1/files')).json.error, { code: 'forbidden' });

  const list = await stint.call('/v1/models', { key: KEY });
  assert.deepEqual(list.json.data, [{ id: 'gpt-4o' }, { id: 'llama' }]);
  assert.equal(list.headers['stint-unlisted'], 'down');
  assert.deepEqual(
    (await stint.call('/v1/models', { key: KEY, headers: { 'anthropic-version': '1' } })).json.data,
    [{ id: 'claude-x' }],
  );

  const stranger = await stint.connect();
  stranger.send(head('POST /v1/chat/completions HTTP/1.1', 'Host: stint', 'Content-Length: 1000'));
  await stranger.until(/^HTTP\/1.1 401/);
});

test("a filtered list may come compressed, and never shows the provider's key", async () => {
  const { stint, provider } = await startLlm({}, {}, { tenant: { deny_models: ['dear'] } });
  const data = [{ id: 'dear' }, { id: 'cheap', owned_by: PROVIDER_KEY }];
  provider.respond = (response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify({ data })));
  assert.deepEqual((await stint.call('/openai/v1/models', { key: KEY })).json.data, [
    { id: 'cheap', owned_by: '*'.repeat(PROVIDER_KEY.length) },
  ]);
});

test('allow and deny lists of all owners apply, to advisors too', async () => {
  const extra = {
    route: { allow_models: ['gpt-4o', 'claude-*'] },
    tenant: { deny_models: ['*opus*'] },
  };
  const { stint, chat } = await startLlm({}, {}, extra);
  for (const model of ['gpt-4o', 'GPT-4o-2024-08-06', 'claude-haiku-4-5'])
    assert.equal((await chat({ model })).status, 200);
  for (const model of ['gpt-4o-mini', 'claude-OPUS-4', undefined])
    assert.equal((await chat({ model })).status, 403);
  const tools = [{ type: 'advisor_20260301', model: 'claude-opus-4-8' }];
  const answer = await stint.call(
    '/anthropic/v1/messages',
    chatCall({ model: 'claude-sonnet-5', tools }),
  );
  assertHas(answer.json.error, { type: 'permission_error' });
  await eventually(async () =>
    assertHas((await stint.usage()).total, { refused: 4, blocked_model: 4 }),
  );
});

test("bad JSON, or a model or cap named twice, is a 400 in the provider's shape", async () => {
  const { stint, provider } = await startLlm();
  const post = (path, body) => stint.call(path, { key: KEY, body });
  for (const body of [
    '',
    '{"model":',
    '{"model":"a","mod\\u0065l":"b"}',
    '{"max_tokens":1,"max_completion_tokens":9}',
  ]) {
    const [openai, anthropic] = [
      await post(CHAT, body),
      await post('/anthropic/v1/messages', body),
    ];
    assert.deepEqual([openai.status, openai.json.error.type], [400, 'invalid_request_error']);
    assert.deepEqual([anthropic.status, anthropic.json.type], [400, 'error']);
  }
  assertHas((await post(GENERATE, '[]')).json.error, { code: 400, status: 'INVALID_ARGUMENT' });
  assert.equal(provider.calls.length, 0);
  const lost = await stint.call('/nowhere', { headers: { 'anthropic-version': '1' } });
  assertHas(lost.json.error, { type: 'not_found_error' });
});

test('a key in the query works, and goes no further', async () => {
  const { stint, provider } = await startLlm();
  assert.equal((await stint.call(`${GENERATE}?key=${KEY}&alt=json`, { json: {} })).status, 200);
  assert.equal(provider.calls[0].url, '/v1beta/models/cheap:generateContent?alt=json');
  assert.equal(provider.calls[0].headers['x-goog-api-key'], PROVIDER_KEY);
});

test('compressed requests are read, and no body may pass its bound', async () => {
  const { stint, provider } = await startLlm();
  const text = JSON.stringify(chatCall().json);
  const post = (body, encoding) =>
    stint.call(CHAT, { key: KEY, body, headers: { 'content-encoding': encoding } });
  // A zstd frame of one raw block.
  const zstd = Buffer.from([
    0x28,
    0xb5,
    0x2f,
    0xfd,
    0x20,
    text.length,
    (text.length << 3) + 1,
    text.length >> 5,
    0,
    ...Buffer.from(text),
  ]);
  for (const [encoding, body] of Object.entries({
    gzip: gzipSync(text),
    deflate: deflateSync(text),
    br: brotliCompressSync(text),
    zstd,
  })) {
    assert.equal((await post(body, encoding)).status, 200, encoding);
    assert.equal(provider.calls.at(-1)?.body.toString(), text);
    assert.equal(provider.calls.at(-1)?.headers['content-encoding'], undefined);
  }
  assert.equal((await post(text, 'gzip')).status, 400);
  assert.equal((await post(gzipSync(Buffer.alloc(2 ** 25 + 1, ' ')), 'gzip')).status, 413);
  const socket = await stint.connect();
  socket.send(
    head(
      `POST ${CHAT} HTTP/1.1`,
      'Host: stint',
      `X-API-Key: ${KEY}`,
      `Content-Length: ${2 ** 25 + 1}`,
    ),
  );
  await socket.until(/^HTTP\/1.1 413[^]*"code":"too_large"/);
  await stint.reload({ ...llmGateway(provider.url), max_llm_body: text.length - 1 });
  assert.equal((await post(text, 'identity')).status, 413);
});

test('a cap in characters counts text, and not JSON or base64', async () => {
  const { stint, chat } = await startLlm({}, {}, { tenant: { max_input: { characters: 10 } } });
  const image = {
    type: 'image_url',
    image_url: { url: `data:image/png;base64,${'A'.repeat(3e6)}` },
  };
  const ask = (text) =>
    chat({ messages: [{ role: 'user', content: [{ type: 'text', text }, image] }] });
  assert.equal((await ask('😀\n'.repeat(5))).status, 200);
  assert.match((await ask('a'.repeat(11))).json.error.message, /11 characters.* 10$/);
  await eventually(async () =>
    assertHas((await stint.usage()).total, { requests: 1, oversized: 1 }),
  );
});

test("token counts equal the reference tokenizer's", async () => {
  const { chat } = await startLlm({}, {}, { route: { max_input: { tokens: 1 } } });
  const sample = 'Don\'t "panic":\n\t12345 İstanbul 東京 😀 \\u0041 x=>y   ';
  for (const [model, count] of Object.entries({ 'gpt-4o': o200k, 'gpt-4': cl100k }))
    for (const text of [sample, sample.repeat(2000)])
      assert.match(
        (await chat({ model, messages: [user(text)] })).json.error.message,
        RegExp(`has ${count(text) + 7} tokens`),
      );
});

test('the automatic cap is the window less the output, and is skipped if that is unknown', async () => {
  const provider = await startProvider();
  const models = {
    roomy: { context_window: 1000, max_output: 400, tokenizer: 'o200k' },
    even: { context_window: 1000, max_output: 1000, tokenizer: 'o200k' },
  };
  const stint = await startStint({
    ...llmGateway(provider.url),
    models,
    max_input: { tokens: 'auto' },
  });
  const status = async (model, tokens) =>
    (
      await stint.call(
        CHAT,
        chatCall({ model, max_tokens: 300, messages: [user(' the'.repeat(tokens - 7))] }),
      )
    ).status;
  assert.deepEqual([await status('roomy', 88), await status('roomy', 89)], [200, 413]);
  assert.deepEqual([await status('even', 188), await status('even', 189)], [200, 413]);
  assert.equal(await status('unknown', 300_000), 200);
});

test('truncation drops the oldest turns whole, and says how many', async () => {
  const { stint, provider, chat } = await startLlm(
    {},
    {},
    { upstream: { max_input: { tokens: 60, on_exceed: 'truncate' } } },
  );
  const system = { role: 'system', content: 'Be brief.' };
  const exchange = [
    { role: 'assistant', tool_calls: [{ id: 'c' }] },
    { role: 'tool', tool_call_id: 'c', content: 'ok' },
  ];
  const long = user(' the'.repeat(50_000));
  const answer = await chat({ messages: [system, long, ...exchange, user('last'), ...exchange] });
  assert.equal(answer.headers['stint-truncated'], '3');
  assert.deepEqual(bodyOf(provider.calls[0]).messages, [system, user('last'), ...exchange]);
  assert.equal((await chat({ messages: [system, user('first'), long] })).status, 413);
  await eventually(async () =>
    assertHas((await stint.usage()).total, { truncated: 1, oversized: 1 }),
  );
});
