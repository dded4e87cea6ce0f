// The providers' own clients, with nothing changed but their base URL and key.
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI, { AzureOpenAI } from 'openai';

import { assert, assertHas, eventually, KEY, test } from './support/index.ts';
import { PROVIDER_KEY, startLlm, words } from './support/provider.ts';

const tool = { name: 'weather', input: { city: 'Oslo' } };
const schema = { type: 'object' as const, properties: { city: { type: 'string' } } };
const messages = [{ role: 'user' as const, content: 'hello' }];
const model = 'cheap';

const clients = ({ url }, apiKey = KEY) => ({
  openai: new OpenAI({ baseURL: `${url}/openai/v1`, apiKey }),
  anthropic: new Anthropic({ baseURL: `${url}/anthropic`, apiKey }),
  gemini: new GoogleGenAI({ apiKey, httpOptions: { baseUrl: `${url}/gemini` } }),
});

async function collect<T>(stream: AsyncIterable<T> | Promise<AsyncIterable<T>>) {
  const items: T[] = [];
  for await (const item of await stream) items.push(item);
  return items;
}

const streams = ({ openai, anthropic, gemini }: ReturnType<typeof clients>) => [
  () => collect(openai.chat.completions.create({ model, messages, stream: true })),
  () => collect(openai.responses.create({ model, input: 'hello', stream: true })),
  () => collect(anthropic.messages.create({ model, messages, max_tokens: 500, stream: true })),
  () => collect(gemini.models.generateContentStream({ model, contents: 'hello' })),
];

async function assertBooked({ stint, provider }, header: string, expected) {
  await eventually(async () =>
    assertHas((await stint.usage()).total, { estimated: 0, ...expected }),
  );
  for (const { headers } of provider.calls) {
    assert.ok(headers[header].endsWith(PROVIDER_KEY));
    assert.ok(!JSON.stringify(headers).includes(KEY));
  }
}

test('openai: Chat, Responses and Embeddings, with tools and streams', async () => {
  const llm = await startLlm({}, { tool });
  const { openai } = clients(llm.stint);
  const chat = {
    model,
    messages,
    tools: [{ type: 'function' as const, function: { name: tool.name, parameters: schema } }],
  };
  for (const { choices } of [
    await openai.chat.completions.create(chat),
    await openai.chat.completions.stream(chat).finalChatCompletion(),
  ]) {
    assert.equal(choices[0].message.content, 'Hello there');
    assertHas((choices[0].message.tool_calls as any)[0].function, { arguments: '{"city":"Oslo"}' });
  }
  const ask = {
    model,
    input: 'hello',
    tools: [{ type: 'function' as const, name: tool.name, parameters: schema, strict: false }],
  };
  for (const { output } of [
    await openai.responses.create(ask),
    await openai.responses.stream(ask).finalResponse(),
  ])
    assertHas(output[1], { type: 'function_call', name: tool.name });
  await openai.responses.compact({ model, input: 'hello' });
  assert.deepEqual(
    (await openai.embeddings.create({ model, input: 'hello' })).data[0].embedding,
    [0.5, -1],
  );
  assert.equal((await openai.responses.inputTokens.count(ask)).input_tokens, 10);
  await assertBooked(llm, 'authorization', { input_tokens: 60, output_tokens: 10, usd: '0.00007' });
});

test('Azure: the deployment is the model, and the key goes in api-key', async () => {
  const llm = await startLlm();
  const azure = new AzureOpenAI({
    baseURL: `${llm.stint.url}/openai/openai`,
    apiKey: KEY,
    apiVersion: '2024-10-21',
    deployment: 'dear',
  });
  await azure.chat.completions.create({ model, messages });
  assert.equal(
    llm.provider.calls[0].url,
    '/openai/deployments/dear/chat/completions?api-version=2024-10-21',
  );
  await assertBooked(llm, 'api-key', { usd: '0.00012' });
});

test('anthropic: Messages, with tools and streams', async () => {
  const llm = await startLlm({}, { tool, input: 100, cached: 70, written: 20 });
  const { anthropic } = clients(llm.stint);
  const ask = {
    model,
    messages,
    max_tokens: 50,
    tools: [{ name: tool.name, input_schema: schema }],
  };
  for (const { content } of [
    await anthropic.messages.create(ask),
    await anthropic.messages.stream(ask).finalMessage(),
    await anthropic.beta.messages.create(ask),
  ])
    assertHas(content[1], tool);
  assert.equal((await anthropic.messages.countTokens({ model, messages })).input_tokens, 100);
  await assertBooked(llm, 'x-api-key', {
    input_tokens: 300,
    cached_input_tokens: 210,
    cache_write_tokens: 60,
    output_tokens: 6,
  });
});

test('gemini: generateContent, with tools and streams', async () => {
  const llm = await startLlm({}, { tool });
  const { gemini } = clients(llm.stint);
  const ask = {
    model,
    contents: 'hello',
    config: {
      tools: [{ functionDeclarations: [{ name: tool.name, parametersJsonSchema: schema }] }],
    },
  };
  for (const answer of [
    await gemini.models.generateContent(ask),
    (await collect(gemini.models.generateContentStream(ask))).at(-1),
  ])
    assert.deepEqual(answer?.functionCalls, [{ name: tool.name, args: tool.input }]);
  assert.equal((await gemini.models.countTokens({ model, contents: 'hello' })).totalTokens, 10);
  await assertBooked(llm, 'x-goog-api-key', { input_tokens: 20, output_tokens: 4 });
});

test('each client throws at once for a spent budget or a wrong key', async () => {
  const { stint, provider } = await startLlm({ ai: { quota: 0, unit: 'usd', per: 'lifetime' } });
  for (const stream of streams(clients(stint)))
    await assert.rejects(stream, { status: 429, message: /quota_exceeded|quota "ai"/ });
  for (const stream of streams(clients(stint, 'not-a-known-key')))
    await assert.rejects(stream, { status: 401 });
  await eventually(async () => assertHas((await stint.usage()).total, { refused: 4 }));
  assert.equal(provider.calls.length, 0);
});

test('each client throws for a stream that the provider ends early', async () => {
  const pause = (event, response) => event === 6 && response.end() && new Promise(() => {});
  const { stint } = await startLlm({}, { words: words(100), pause });
  for (const stream of streams(clients(stint))) await assert.rejects(stream);
  await eventually(async () =>
    assertHas((await stint.usage()).total, { estimated: 4, requests: 0 }),
  );
});
