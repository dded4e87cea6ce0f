// What is booked for an answer, and what its caller gets, however it arrives or fails to.
import { once } from 'node:events';
import { brotliCompressSync, gzipSync } from 'node:zlib';

import {
  assert,
  assertHas,
  eventually,
  gate,
  KEY,
  sleep,
  startStint,
  test,
  waitFor,
} from './support/index.ts';
import {
  bodyOf,
  CHAT,
  chatCall,
  llmGateway,
  PROVIDER_KEY,
  sendJson,
  startLlm,
  startProvider,
  words,
} from './support/provider.ts';

const booked = (stint, expected) =>
  eventually(async () => assertHas((await stint.usage()).total, expected));
const budget = { ai: { quota: 1e6, unit: 'tokens', per: 'lifetime' } };

async function readUntil(answer, part: string) {
  let text = '';
  answer.on('data', (data) => (text += data)).on('error', () => {});
  await waitFor(() => text.includes(part), part);
  return () => text;
}

test('usage is asked for, and its chunk goes only to a client that asked', async () => {
  const { stint, provider, chat } = await startLlm();
  assert.doesNotMatch((await chat({ stream: true })).text, /usage/);
  assert.deepEqual(bodyOf(provider.calls[0]).stream_options, { include_usage: true });
  assert.match(
    (await chat({ stream: true, stream_options: { include_usage: true } })).text,
    /usage/,
  );
  await booked(stint, { input_tokens: 20, output_tokens: 4, estimated: 0 });
});

test('each event is passed on before the next, and the call is settled before the last', async () => {
  const { stint, provider } = await startLlm(budget);
  const next = gate();
  provider.respond = async (response) => {
    response.writeHead(200).write('data: {"choices":[{"delta":{"content":"first"}}]}\n\n');
    await next.opened;
    response.write(
      'data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":1}}\n\ndata: [DONE]\n\n',
    );
  };
  const received = await readUntil(await stint.open(CHAT, chatCall({ stream: true })), 'first');
  next.open();
  await waitFor(() => received().includes('[DONE]'));
  await stint.kill();
  await stint.start();
  await booked(stint, { requests: 1, input_tokens: 7, unknown: 0 });
});

test('a stream with no usage is charged a marked estimate', async () => {
  const { stint, chat } = await startLlm(budget, { silent: true, words: words(1000) });
  assert.match((await chat({ stream: true })).text, /\[DONE\]/);
  await booked(stint, { requests: 1, estimated: 1, input_tokens: 8, output_tokens: 1000 });
});

test('a caller who hangs up on a stream cancels it, and is charged an estimate once', async () => {
  const pause = (event) => event > 900 && new Promise(() => {});
  const { stint, provider } = await startLlm(budget, {
    words: [...words(899), ' end', ' never'],
    pause,
  });
  const messages = [{ role: 'user', content: ' the'.repeat(200_000) }];
  const answer = await stint.open(
    CHAT,
    chatCall({ model: 'cheap', stream: true, max_tokens: 5000, messages }),
  );
  await readUntil(answer, ' end');
  const cancelled = once(provider.calls[0].socket, 'close');
  answer.destroy();
  await cancelled;
  await booked(stint, { requests: 1, estimated: 1 });
  const { input_tokens, output_tokens } = (await stint.usage()).total;
  assert.ok(
    Math.abs(input_tokens - 200_000) < 2000 && output_tokens >= 900 && output_tokens <= 5000,
  );
});

test('a background stream goes on after a hang-up, and is charged its whole cap', async () => {
  const { stint } = await startLlm(budget, {
    pause: (event) => event > 3 && new Promise(() => {}),
  });
  const json = { model: 'cheap', input: 'hi', stream: true, background: true };
  const answer = await stint.open('/openai/v1/responses', {
    key: KEY,
    json: { ...json, max_output_tokens: 50_000 },
  });
  await readUntil(answer, 'Hello');
  answer.destroy();
  await booked(stint, { estimated: 1, output_tokens: 50_000 });
});

test('the estimate allows for reasoning by the time that passed in silence', async () => {
  const { stint } = await startLlm(
    {},
    { input: 40, pause: (event) => event > 0 && new Promise(() => {}) },
  );
  const answer = await stint.open(
    '/anthropic/v1/messages',
    chatCall({ stream: true, max_tokens: 20 }),
  );
  await readUntil(answer, 'message_start');
  await sleep(250);
  answer.destroy();
  await booked(stint, { estimated: 1, input_tokens: 40, output_tokens: 20 });
});

test('a plain answer is awaited for its true usage after a hang-up', async () => {
  const { stint, provider, chat } = await startLlm(budget, { input: 2000, words: words(900) });
  const release = provider.hold();
  const caller = new AbortController();
  const call = chat({}, { signal: caller.signal });
  await provider.waitForCalls(1);
  caller.abort();
  await assert.rejects(call);
  await stint.control('/healthz');
  release();
  await booked(stint, { requests: 1, estimated: 0, input_tokens: 2000, output_tokens: 900 });
});

test('a cut stream ends in an error event and an unfinished transfer', async () => {
  const pause = (event, response) =>
    event === 31 && new Promise(() => response.write('data: {"cho', () => response.socket.end()));
  const { stint } = await startLlm(budget, { words: words(100), pause });
  const answer = await stint.open(CHAT, chatCall({ stream: true, max_tokens: 100 }));
  const received = await readUntil(answer, 'upstream_failed');
  await waitFor(() => answer.destroyed);
  assert.equal(answer.complete, false);
  assert.match(received(), /}\n\ndata: {"error":.*\n\n$/);
  await booked(stint, { estimated: 1, unknown: 1, requests: 0, input_tokens: 8 });
  assert.ok((await stint.limit('acme', 'ai')).used >= 38);
});

test('a compressed answer is decoded, though none is asked for', async () => {
  const { stint, provider, chat } = await startLlm();
  const text = JSON.stringify({ usage: { prompt_tokens: 2000, completion_tokens: 1000 } });
  for (const [encoding, compress] of [
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
  ] as const) {
    provider.respond = (response) =>
      response.setHeader('content-encoding', encoding).end(compress(text));
    assert.equal((await chat({}, { headers: { 'accept-encoding': encoding } })).text, text);
  }
  assert.equal(provider.calls[0].headers['accept-encoding'], 'identity');
  await booked(stint, { input_tokens: 4000, output_tokens: 2000, estimated: 0 });
});

test('cache, reasoning, searches and tiers are each priced once', async () => {
  const provider = await startProvider();
  const priced = {
    input_per_million: 2,
    cached_input_per_million: 0.2,
    output_per_million: 10,
    tiers: [{ above: 200_000, input_per_million: 4 }],
    flex_factor: 0.5,
    tokenizer: 'o200k',
    web_search_per_thousand: 10,
  };
  const stint = await startStint({ ...llmGateway(provider.url), models: { priced } });
  const cases = [
    [
      '0.038',
      { usage: { input_tokens: 100_000, input_tokens_details: { cached_tokens: 90_000 } } },
    ],
    ['0.032', { usage: { input_tokens: 0, output_tokens: 200, total_tokens: 3200 } }],
    [
      '0.032',
      { usage: { output_tokens: 3200, output_tokens_details: { reasoning_tokens: 3000 } } },
    ],
    ['1.2', { usage: { input_tokens: 300_000 } }],
    ['0.1', { usage: { input_tokens: 100_000 }, service_tier: 'flex' }],
    ['0.02', { usage: { input_tokens: 0 }, output: Array(2).fill({ type: 'web_search_call' }) }],
    [
      '0.5',
      { usage: { input_tokens: 0 }, output: Array(2).fill({ type: 'image_generation_call' }) },
    ],
    [
      '0.03',
      { usage: { input_tokens: 0 }, output: Array(2).fill({ type: 'code_interpreter_call' }) },
    ],
    ['0', { usage: { input_tokens: 0, output_tokens: 0 } }],
    ['0.010016', { status: 'queued', usage: null }],
  ] as const;
  for (const [index, [, answer]] of cases.entries()) {
    provider.respond = (response) => sendJson(response, answer);
    const json = { model: 'priced', input: 'hello', max_output_tokens: 1000 };
    await stint.call('/openai/v1/responses', {
      key: KEY,
      json,
      headers: { 'stint-user': `${index}` },
    });
  }
  await eventually(async () => {
    const { rows, total } = await stint.usage({ group_by: 'user' });
    assert.deepEqual(
      rows.sort((a, b) => a.user - b.user).map(({ usd }) => usd),
      cases.map(([usd]) => usd),
    );
    assert.equal(total.estimated, 3);
  });
});

test("a provider's error costs no tokens, and never shows its key or account", async () => {
  const { stint, provider, chat } = await startLlm(budget);
  provider.respond = (response) => {
    response.writeHead(401, { 'openai-organization': 'org-secret' });
    for (const letter of `{"error":{"message":"Wrong key ${PROVIDER_KEY}."}}`)
      response.write(letter);
    response.end();
  };
  const answer = await chat({}, { headers: { 'openai-project': 'another' } });
  assert.match(answer.json.error.message, /^Wrong key (\*+|REDACTED)\.$/);
  assert.equal(
    answer.headers['openai-organization'] ?? provider.calls[0].headers['openai-project'],
    undefined,
  );
  await booked(stint, { errors_4xx: 1, input_tokens: 0, estimated: 0 });
  assertHas(await stint.limit('acme', 'ai'), { used: 0, held: 0 });
});
