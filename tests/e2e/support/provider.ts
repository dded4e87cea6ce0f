// A stand-in for the LLM providers, which answers in the dialect of the path that it is called on.
import type { ServerResponse } from 'node:http';

import { KEY, startStint } from './stint.ts';
import { startUpstream, type Received } from './upstream.ts';

export interface Script {
  /** The answer's text, one token to an event. It stops at the request's output cap. */
  words: string[];
  /** All input, of which `cached` and `written` are parts. */
  input: number;
  cached: number;
  written: number;
  /** Calls this tool after the text. */
  tool?: { name: string; input: object };
  /** Leaves usage out, as some compatible servers do. */
  silent?: boolean;
  /** Awaited before each event of a stream, and with 0 before a plain answer. */
  pause?: (event: number, response: ServerResponse) => unknown;
}

const openaiUsage = (input: string, output: string, script: Script) => ({
  [`${input}_tokens`]: script.input,
  [`${output}_tokens`]: script.words.length,
  total_tokens: script.input + script.words.length,
  [`${input}_tokens_details`]: { cached_tokens: script.cached, cache_write_tokens: script.written },
});

function chat({ model, stream_options }, script: Script) {
  const { words, tool, silent } = script;
  const usage = silent ? undefined : openaiUsage('prompt', 'completion', script);
  const call = tool && { name: tool.name, arguments: JSON.stringify(tool.input) };
  const tool_calls = call && [{ index: 0, id: 'call_1', type: 'function', function: call }];
  const finish_reason = tool ? 'tool_calls' : 'stop';
  const head = { id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1, model };
  const chunk = (delta, reason: string | null = null) => ({
    ...head,
    choices: [{ index: 0, delta, finish_reason: reason }],
  });
  const message = { role: 'assistant', content: words.join(''), tool_calls };
  return {
    plain: {
      ...head,
      object: 'chat.completion',
      choices: [{ index: 0, message, finish_reason }],
      usage,
    },
    events: [
      chunk({ role: 'assistant' }),
      ...words.map((content) => chunk({ content })),
      chunk({ tool_calls }, finish_reason),
      ...(usage && stream_options?.include_usage ? [{ ...head, choices: [], usage }] : []),
      '[DONE]',
    ],
  };
}

function responses({ model }, script: Script) {
  const { words, tool } = script;
  const part = (text) => ({ type: 'output_text', text, annotations: [] });
  const message = (...content) => ({ id: 'msg_1', type: 'message', role: 'assistant', content });
  const call = tool && {
    type: 'function_call',
    call_id: 'call_1',
    name: tool.name,
    arguments: JSON.stringify(tool.input),
  };
  const begun = {
    id: 'resp_1',
    object: 'response',
    model,
    status: 'in_progress',
    output: [],
    usage: null,
  };
  const output = [message(part(words.join(''))), ...(call ? [call] : [])];
  const plain = {
    ...begun,
    status: 'completed',
    output,
    usage: openaiUsage('input', 'output', script),
  };
  const at = { output_index: 0, content_index: 0 };
  const events = [
    { type: 'response.created', response: begun },
    { type: 'response.output_item.added', ...at, item: message() },
    { type: 'response.content_part.added', ...at, part: part('') },
    ...words.map((delta) => ({ type: 'response.output_text.delta', ...at, delta })),
    { type: 'response.completed', response: plain },
  ];
  return { plain, events };
}

function messages({ model }, { words, tool, input, cached, written }: Script) {
  const usage = {
    input_tokens: input - cached - written,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: written,
    output_tokens: words.length,
  };
  const use = tool && { type: 'tool_use', id: 'toolu_1', ...tool };
  const stop_reason = tool ? 'tool_use' : 'end_turn';
  const head = { id: 'msg_1', type: 'message', role: 'assistant', model };
  const block = (index, content_block, deltas) => [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
  const content = [{ type: 'text', text: words.join('') }, ...(use ? [use] : [])];
  const events = [
    {
      type: 'message_start',
      message: { ...head, content: [], usage: { ...usage, output_tokens: 1 } },
    },
    ...block(
      0,
      { type: 'text', text: '' },
      words.map((text) => ({ type: 'text_delta', text })),
    ),
    ...(use
      ? block(1, { ...use, input: {} }, [
          { type: 'input_json_delta', partial_json: JSON.stringify(use.input) },
        ])
      : []),
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: words.length } },
    { type: 'message_stop' },
  ];
  return { plain: { ...head, content, stop_reason, usage }, events };
}

function generate({ model }, { words, tool, input, cached }: Script) {
  const chunk = (parts, output, finishReason?: string) => ({
    candidates: [{ content: { role: 'model', parts }, finishReason }],
    usageMetadata: {
      promptTokenCount: input,
      cachedContentTokenCount: cached,
      candidatesTokenCount: output,
    },
    modelVersion: model,
  });
  const calls = tool ? [{ functionCall: { name: tool.name, args: tool.input } }] : [];
  return {
    plain: chunk([{ text: words.join('') }, ...calls], words.length, 'STOP'),
    events: [
      ...words.map((text, index) => chunk([{ text }], index + 1)),
      chunk(calls, words.length, 'STOP'),
    ],
  };
}

function embeddings({ model }, { input }: Script) {
  const embedding = Buffer.from(new Float32Array([0.5, -1]).buffer).toString('base64');
  const usage = { prompt_tokens: input, total_tokens: input };
  return { plain: { object: 'list', model, data: [{ index: 0, embedding }], usage }, events: [] };
}

const counted = (_, { input }: Script) => ({
  plain: { input_tokens: input, totalTokens: input },
  events: [],
});

const DIALECTS = [
  [/count_?tokens|input_tokens/i, counted],
  [/chat\/completions/, chat],
  [/responses/, responses],
  [/messages/, messages],
  [/generateContent/i, generate],
  [/embeddings/, embeddings],
] as const;

export const bodyOf = (call: Received) => JSON.parse(call.body.toString());

export const capOf = (body) =>
  body.max_tokens ??
  body.max_completion_tokens ??
  body.max_output_tokens ??
  body.generationConfig?.maxOutputTokens;

export function sendJson(response: ServerResponse, value: unknown, status = 200) {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
}

async function answer(response: ServerResponse, call: Received, script: Script) {
  const body = bodyOf(call);
  body.model ??= /models\/([^:]+)/.exec(call.url)?.[1];
  const [, dialect] = DIALECTS.find(([path]) => path.test(call.url))!;
  const { plain, events } = dialect(body, { ...script, words: script.words.slice(0, capOf(body)) });
  if (!body.stream && !call.url.includes(':stream')) {
    await script.pause?.(0, response);
    return sendJson(response, plain);
  }
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const [index, event] of (events as any[]).entries()) {
    await script.pause?.(index, response);
    const data = typeof event === 'string' ? event : JSON.stringify(event);
    response.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${data}\n\n`);
  }
  response.end();
}

export const words = (count: number) => Array(count).fill(' the');

/** `script` may be changed while it runs. GET answers with `models`, in every API's shape at once. */
export async function startProvider(script: Partial<Script> = {}, models: string[] = []) {
  const full: Script = { words: ['Hello', ' there'], input: 10, cached: 0, written: 0, ...script };
  const list = {
    data: models.map((id) => ({ id })),
    models: models.map((id) => ({ name: `models/${id}` })),
  };
  const upstream = await startUpstream((response, call) =>
    call.method === 'GET' ? sendJson(response, list) : answer(response, call, full),
  );
  return Object.assign(upstream, { script: full });
}

export const PROVIDER_KEY = 'the-providers-own-secret';
const APIS = ['openai', 'anthropic', 'gemini'];

/** A dollar buys a million tokens of `cheap`, or 100,000 of `dear`. */
export const MODELS = {
  cheap: { input_per_million: 1, output_per_million: 1, tokenizer: 'o200k' },
  dear: { input_per_million: 10, output_per_million: 10, tokenizer: 'o200k' },
};

/** /openai, /anthropic and /gemini go to `url`, and the tenant acme has KEY and these limits. */
export function llmGateway(
  url: string,
  limits = {},
  extra: { route?: object; upstream?: object; tenant?: object } = {},
) {
  return {
    upstreams: Object.fromEntries(
      APIS.map((api) => [api, { url, api, key: PROVIDER_KEY, ...extra.upstream }]),
    ),
    routes: APIS.map((api) => ({
      name: api,
      match: `/${api}/*`,
      strip: `/${api}`,
      upstream: api,
      ...extra.route,
    })),
    tenants: { acme: { limits, keys: { main: { secret: KEY } }, ...extra.tenant } },
    models: MODELS,
  };
}

export async function startLlm(
  limits = {},
  script: Partial<Script> = {},
  extra: Parameters<typeof llmGateway>[2] = {},
) {
  const provider = await startProvider(script);
  const stint = await startStint(llmGateway(provider.url, limits, extra));
  /** A Chat call of eight input tokens, with `body` laid over it. */
  const chat = (body = {}, options = {}) => stint.call(CHAT, { ...chatCall(body), ...options });
  return { stint, provider, chat };
}

export const CHAT = '/openai/v1/chat/completions';
export const chatCall = (body = {}) => ({
  key: KEY,
  json: { model: 'cheap', messages: [{ role: 'user', content: 'hello' }], ...body },
});
