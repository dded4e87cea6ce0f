// Load over HTTP/2, in bare frames so that the client can keep a server busy.
import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';

import type { Bench } from './bench.ts';
import type { Served, Turn } from './load.ts';

/** The calls in flight are spread over connections, this many on each. */
const STREAMS = 16;
const [DATA, HEADERS, RESET, SETTINGS, GOAWAY, WINDOW_UPDATE] = [0, 1, 3, 4, 7, 8];
const [END_STREAM, ACK, END_HEADERS] = [1, 1, 4];
const STATUS_200 = 0x88;

export interface Call {
  /** Each name and value is under 127 bytes. */
  headers: Record<string, string>;
  body?: Buffer;
}

/** Text with its length before it, as both HPACK and protobuf write a short one. */
export const counted = (text: string): string => String.fromCharCode(text.length) + text;

function frame(type: number, flags: number, id: number, payload: Buffer): Buffer[] {
  const head = Buffer.allocUnsafe(9);
  head.writeUInt32BE(payload.length * 256 + type);
  head.writeUInt8(flags, 4);
  head.writeUInt32BE(id, 5);
  return [head, payload];
}

function framesFor({ headers, body }: Call): (id: number) => Buffer[] {
  const fields = Object.entries(headers).map((pair) => `\0${pair.map(counted).join('')}`);
  const block = Buffer.from(fields.join(''), 'latin1');
  return (id) => [
    ...frame(HEADERS, END_HEADERS | (body ? 0 : END_STREAM), id, block),
    ...(body ? frame(DATA, END_STREAM, id, body) : []),
  ];
}

/** Keeps STREAMS calls going until `endMs`, and adds the microseconds of each to `times`. */
async function drive(
  socket: net.Socket,
  next: (id: number) => Buffer[],
  { endMs, pauseMs, times }: { endMs: number; pauseMs: number; times: number[] },
): Promise<void> {
  const started = new Map<number, number>();
  let [lastId, running, unread] = [-1, STREAMS, Buffer.alloc(0)];
  const begin = (): Buffer[] => {
    started.set((lastId += 2), performance.now());
    return next(lastId);
  };
  const send = (parts: Buffer[]): unknown => parts.length && socket.write(Buffer.concat(parts));
  send([
    Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'),
    ...frame(SETTINGS, 0, 0, Buffer.alloc(0)),
    ...frame(WINDOW_UPDATE, 0, 0, Buffer.from([0x7f, 0, 0, 0])),
    ...Array.from({ length: STREAMS }, begin).flat(),
  ]);
  for await (const chunk of socket) {
    const out: Buffer[] = [];
    unread = Buffer.concat([unread, chunk as Buffer]);
    while (unread.length >= 9 && unread.length >= 9 + unread.readUIntBE(0, 3)) {
      const [type, flags, id] = [unread[3], unread[4], unread.readUInt32BE(5)];
      const isLast = type <= HEADERS && flags & END_STREAM;
      if (type === RESET || type === GOAWAY) throw new Error(`A frame of type ${type} came.`);
      if (type === HEADERS && !isLast && unread[9] !== STATUS_200)
        throw new Error('A call failed.');
      if (type === SETTINGS && !(flags & ACK))
        out.push(...frame(SETTINGS, ACK, 0, Buffer.alloc(0)));
      unread = unread.subarray(9 + unread.readUIntBE(0, 3));
      if (!isLast) continue;
      times.push((performance.now() - (started.get(id) ?? NaN)) * 1000);
      started.delete(id);
      if (performance.now() >= endMs) running--;
      else if (pauseMs) setTimeout(() => send(begin()), Math.random() * 2 * pauseMs);
      else out.push(...begin());
    }
    send(out);
    if (running === 0) return;
  }
  throw new Error('The server closed a connection.');
}

/** A `load` for `compare`, which makes `callWith` each key in turn. */
export function http2Load(
  callWith: (key: string) => Call,
  secure: boolean,
): (bench: Bench, turn: Turn) => Promise<Served> {
  return async (bench, { port, seconds, pauseMs = 0 }) => {
    const calls = bench.keys.map((key) => framesFor(callWith(key)));
    let made = 0;
    const next = (id: number): Buffer[] => calls[made++ % calls.length](id);
    const turn = { endMs: performance.now() + seconds * 1000, pauseMs, times: [] as number[] };
    const connection = async (): Promise<void> => {
      const address = { host: '127.0.0.1', port };
      const socket = secure
        ? tls.connect({ ...address, ALPNProtocols: ['h2'], rejectUnauthorized: false })
        : net.connect(address);
      await once(socket.setNoDelay(), secure ? 'secureConnect' : 'connect');
      await drive(socket, next, turn);
    };
    await Promise.all(
      Array.from({ length: Math.ceil(bench.settings.connections / STREAMS) }, connection),
    );
    const times = Float64Array.from(turn.times).sort();
    const [p50, p99] = [0.5, 0.99].map((share) => times[Math.floor(share * times.length)]);
    return { answers: times.length, perSecond: times.length / seconds, p50, p99 };
  };
}
