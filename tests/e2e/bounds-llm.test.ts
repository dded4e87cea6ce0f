import { brotliCompressSync, constants, gzipSync } from 'node:zlib';

import { bound, edge, letters, times } from './support/bounds.ts';
import { assert, KEY, shared, startStint, startUpstream } from './support/index.ts';
import { CHAT, chatCall, llmGateway, sendJson, startProvider } from './support/provider.ts';

const LARGEST = 3_000_000;

const world = shared(async () =>
  startStint({ ...llmGateway((await startProvider()).url), max_llm_body: LARGEST }),
);

const send = async (path: string, options: object) =>
  (await world()).call(path, { key: KEY, ...options });
const chat = (fields: object, path = CHAT) => send(path, chatCall(fields));
const ofSize = (size: number) => JSON.stringify(chatCall().json).padEnd(size);

edge(
  'An LLM request, also once decompressed',
  { set: LARGEST, past: /3000000 bytes/ },
  (size) => send(CHAT, { body: ofSize(size) }),
  (size) => send(CHAT, { body: gzipSync(ofSize(size)), headers: { 'content-encoding': 'gzip' } }),
);

edge('Depth of its JSON', { past: /256 deep/ }, (depth) =>
  chat({ metadata: JSON.parse('['.repeat(depth - 1) + ']'.repeat(depth - 1)) }),
);

// The call's own object, its model, its message with role and text, and two lists are seven.
edge('Values in its JSON', { past: /1,048,576 values/ }, (count) =>
  chat({ metadata: Array(count - 7).fill(0) }),
);

edge(
  "A model's name",
  { past: /200 bytes/ },
  (size) => chat({ model: letters(size) }),
  (size) => chat({}, `/openai/openai/deployments/${letters(size)}/chat/completions`),
  (size) =>
    send(`/gemini/v1beta/models/${letters(size)}:generateContent`, {
      json: { contents: [{ parts: [{ text: 'hello' }] }] },
    }),
);

edge('Advisor and fallback models of a request', { past: /more than 4 advisor/ }, (count) =>
  chat(
    { max_tokens: 9, fallbacks: times(count, () => ({ model: 'dear' })) },
    '/anthropic/v1/messages',
  ),
);

/** The merged list of two upstreams, of which the second answers by `respond`. */
async function listOf(respond) {
  const urls = [(await startProvider({}, ['first'])).url, (await startUpstream(respond)).url];
  const [first, second] = urls.map((url) => ({ url, api: 'anthropic' }));
  const stint = await startStint({
    ...llmGateway(''),
    upstreams: { first, second },
    routes: ['first', 'second'].map((name) => ({
      name,
      match: '/*',
      upstream: name,
      models: `${name}*`,
    })),
  });
  return stint.call('/v1/models', { key: KEY, headers: { 'anthropic-version': '2023-06-01' } });
}

bound("Pages of an upstream's list of models", async (most) => {
  let pages = 0;
  const { json } = await listOf((response) =>
    sendJson(response, {
      data: [{ id: `second-${++pages}` }],
      has_more: true,
      last_id: `${pages}`,
    }),
  );
  assert.deepEqual([json.data.length, json.last_id], [1 + most, `second-${most}`]);
});

edge('One such page', { at: /^undefined 2$/, past: /^second 1$/ }, async (size) => {
  const page = '{"data":[{"id":"second"}]}'.padEnd(size);
  const { headers, json } = await listOf((response) => response.end(page));
  return `${headers['stint-unlisted']} ${json.data.length}`;
});

bound('One piece of a compressed answer, once decompressed', async (most) => {
  let size = most;
  const { url } = await startUpstream((response) => {
    // Brotli makes so few bytes of it that they arrive as one piece.
    const params = { [constants.BROTLI_PARAM_QUALITY]: 2 };
    response.setHeader('content-type', 'application/json').setHeader('content-encoding', 'br');
    response.end(brotliCompressSync('{}'.padEnd(size), { params }));
  });
  const stint = await startStint(llmGateway(url));
  const call = () => stint.call(CHAT, { key: KEY, ...chatCall() });
  assert.equal((await call()).text.length, most);
  size++;
  const past = await call().then(({ status, text }) => `${status} ${text.slice(0, 500)}`, String);
  assert.match(past, /^502 .*32 MiB|aborted|hang up|ECONNRESET/);
});
