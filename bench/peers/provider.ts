// provider.ts PORT [KEY CERTIFICATE]: a stand-in for OpenAI. A stream has 500 events, each written by
// itself; under /open it stops after three and stays open.
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { setImmediate as nextTurn } from 'node:timers/promises';

import { CHAT_ANSWER, CHAT_HEAD, CHAT_USAGE } from '../support/llm.ts';

const event = (choices: object[], usage: object | null = null): string =>
  `data: ${JSON.stringify({ ...CHAT_HEAD, object: 'chat.completion.chunk', choices, usage })}\n\n`;
const WORD = event([
  { index: 0, delta: { content: ' word' }, logprobs: null, finish_reason: null },
]);
const END = `${event([{ index: 0, delta: {}, finish_reason: 'stop' }])}${event([], CHAT_USAGE)}data: [DONE]\n\n`;

async function stream(response: http.ServerResponse, staysOpen: boolean): Promise<void> {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (let left = staysOpen ? 3 : 500; left > 0; left--) {
    response.write(WORD);
    await nextTurn();
  }
  if (!staysOpen) response.end(END);
}

const [port, key, certificate] = process.argv.slice(2);
const server = key
  ? https.createServer({ key: readFileSync(key), cert: readFileSync(certificate) })
  : http.createServer();
server.keepAliveTimeout = 0;
server.on('request', (request: http.IncomingMessage, response: http.ServerResponse) => {
  request.resume().on('end', () => {
    if (request.url?.startsWith('/v1'))
      response.setHeader('content-type', 'application/json').end(CHAT_ANSWER);
    else void stream(response, request.url?.startsWith('/open') ?? false);
  });
});
server.listen({ host: '127.0.0.1', port: +port, backlog: 4096 });
