// HTTP/2 at both ends: Node's own client and server, and bare frames for what they would not send.
import { once } from 'node:events';
import http2 from 'node:http2';

import { connect } from './raw.ts';
import { defer, waitFor } from './test.ts';
import { listen } from './upstream.ts';

export async function connectHttp2(origin: string, options: http2.SecureClientSessionOptions = {}) {
  const session = http2.connect(origin, { maxSendHeaderBlockLength: 1 << 20, ...options });
  defer(() => session.destroy());
  await once(session, 'remoteSettings');
  session.on('error', () => {});
  const open = (headers: http2.OutgoingHttpHeaders, settings = {}) =>
    session.request(headers, settings).on('error', () => {});
  const call = (headers: http2.OutgoingHttpHeaders, body?: string | Buffer) => {
    const stream = open({ ':method': body === undefined ? 'GET' : 'POST', ...headers });
    if (body !== undefined) stream.end(body);
    return collect(stream);
  };
  return { session, open, call };
}

/** Resolves when the stream closes, however it does. `reset` is 0 unless it was cut. */
export async function collect(stream: http2.Http2Stream) {
  const chunks: Buffer[] = [];
  let [headers, trailers]: any[] = [{}, {}];
  stream.on('response', (got) => (headers = got)).on('trailers', (got) => (trailers = got));
  stream.on('data', (chunk) => chunks.push(chunk as Buffer)).resume();
  await new Promise((resolve) => stream.on('close', resolve));
  const body = Buffer.concat(chunks);
  const text = body.toString('latin1');
  return { status: headers[':status'], headers, trailers, body, text, reset: stream.rstCode };
}

type Respond = (stream: http2.ServerHttp2Stream, headers: http2.IncomingHttpHeaders) => unknown;

/** Calls `respond` at each request's head. With a key among the options it speaks TLS. */
export async function startHttp2Upstream(respond: Respond, options: any = {}) {
  const server = options.key ? http2.createSecureServer(options) : http2.createServer(options);
  const calls: http2.IncomingHttpHeaders[] = [];
  server.on('stream', (stream, headers) => {
    calls.push(headers);
    respond(
      stream.on('error', () => {}),
      headers,
    );
  });
  const bound = await listen(server);
  const url = options.key ? bound.url.replace('http:', 'https:') : bound.url;
  return { ...bound, url, calls };
}

export const FRAME = {
  data: 0,
  headers: 1,
  priority: 2,
  reset: 3,
  settings: 4,
  ping: 6,
  goaway: 7,
  window: 8,
  continuation: 9,
};
export const END_STREAM = 1;
export const END_HEADERS = 4;

export function word(value: number) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

export function frame(type: number, flags: number, id: number, payload: Buffer = Buffer.alloc(0)) {
  const head = [word(payload.length).subarray(1), Buffer.from([type, flags]), word(id)];
  return Buffer.concat([...head, payload]);
}

/** HPACK literals, each name and value under 127 bytes. */
export const fields = (pairs: string[][]) =>
  Buffer.from(
    pairs
      .map((pair) => `\0${pair.map((text) => String.fromCharCode(text.length) + text).join('')}`)
      .join(''),
    'latin1',
  );

export const requestFields = (given: Record<string, string> = {}) => {
  const usual = { ':method': 'GET', ':scheme': 'http', ':authority': 'stint.test', ':path': '/' };
  return fields(Object.entries({ ...usual, ...given }));
};

function parseFrames(bytes: Buffer) {
  const frames: { type: number; flags: number; id: number; payload: Buffer }[] = [];
  while (bytes.length >= 9 && bytes.length >= 9 + bytes.readUIntBE(0, 3)) {
    const end = 9 + bytes.readUIntBE(0, 3);
    const [type, flags, id] = [bytes[3], bytes[4], bytes.readUInt32BE(5)];
    frames.push({ type, flags, id, payload: bytes.subarray(9, end) });
    bytes = bytes.subarray(end);
  }
  return frames;
}

export const PREFACE = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n';

export async function connectFrames(origin: string) {
  const connection = await connect(origin);
  const send = (...parts: Buffer[]) => connection.socket.write(Buffer.concat(parts));
  const frames = () => parseFrames(Buffer.from(connection.received, 'latin1'));
  const next = (type: number, id = 0) =>
    waitFor(() => frames().find((got) => got.type === type && got.id === id), `frame ${type}`);
  send(Buffer.from(PREFACE), frame(FRAME.settings, 0, 0));
  return {
    connection,
    send,
    frames,
    next,
    /** The error code with which the server ends the connection. */
    async farewell() {
      await connection.untilClosed();
      const last = frames().findLast(({ type }) => type === FRAME.goaway);
      return last?.payload.readUInt32BE(4);
    },
  };
}
