// An HTTP client that sends a path exactly as it is given, and load made of such calls.
import http from 'node:http';
import { buffer } from 'node:stream/consumers';

import { inParallel } from '../../../scripts/process.ts';
import { defer } from './test.ts';

export interface CallOptions {
  method?: string;
  /** Sent as a bearer token. */
  key?: string;
  headers?: http.OutgoingHttpHeaders;
  body?: string | Buffer;
  /** A body, which makes the default method POST as `body` does. */
  json?: unknown;
  /** The loopback address to call from, such as 127.0.0.2. */
  from?: string;
  /** Without one, each call has a connection of its own. */
  agent?: http.Agent;
  signal?: AbortSignal;
}

/** Resolves at the answer's head, and leaves its body to be read. */
export function open(origin: string, path: string, options: CallOptions = {}) {
  const { key, json, from, signal, agent = new http.Agent({ keepAlive: true }) } = options;
  const body = json === undefined ? options.body : JSON.stringify(json);
  const method = options.method ?? (body === undefined ? 'GET' : 'POST');
  const headers = {
    ...(key !== undefined && { authorization: `Bearer ${key}` }),
    ...(json !== undefined && { 'content-type': 'application/json' }),
    ...options.headers,
  };
  return new Promise<http.IncomingMessage>((resolve, reject) => {
    const settings = { path, method, headers, agent, signal, localAddress: from };
    const request = http.request(origin, settings, resolve).on('error', reject);
    if (!options.agent) {
      request.on('close', () => agent.destroy());
      defer(() => agent.destroy());
    }
    request.end(body);
  });
}

/** Resolves once the whole answer has come, and rejects if it is cut short. */
export async function call(origin: string, path: string, options: CallOptions = {}) {
  const answer = await open(origin, path, options);
  const body = await buffer(answer);
  return {
    status: answer.statusCode as number,
    headers: answer.headers as Record<string, string>,
    trailers: answer.trailers,
    body,
    get text() {
      return body.toString();
    },
    get json() {
      return JSON.parse(body.toString());
    },
  };
}

export interface Load {
  calls: number;
  connections?: number;
  /** Makes call number `index`, passing `agent` on. */
  send: (index: number, agent: http.Agent) => Promise<{ status: number }>;
}

/** Makes the calls over kept-alive connections, and counts them by status: {200: 10, 429: 5}. */
export async function load({ calls, connections = 16, send }: Load) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: connections });
  defer(() => agent.destroy());
  const counts: Record<number, number> = {};
  const one = async (index: number) => {
    const { status } = await send(index, agent);
    counts[status] = (counts[status] ?? 0) + 1;
  };
  await inParallel([...Array(calls).keys()], one, connections);
  agent.destroy();
  return counts;
}
