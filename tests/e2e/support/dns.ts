// A DNS server on loopback that knows only the A records that a test gives it.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';

import { defer } from './test.ts';

const HEADER_BYTES = 12;
const TYPE_A = 1;

function answer(query: Buffer, records: Record<string, string[]>, ttl: number) {
  const labels = [];
  let at = HEADER_BYTES;
  for (; query[at]; at += query[at] + 1)
    labels.push(query.toString('latin1', at + 1, at + 1 + query[at]));
  const known = records[labels.join('.').toLowerCase()];
  const addresses = known && query.readUInt16BE(at + 1) === TYPE_A ? known : [];
  const flags = [0x81, known ? 0x80 : 0x83];
  // Each record points back at the question's name.
  const record = (address) => [
    0xc0,
    HEADER_BYTES,
    0,
    TYPE_A,
    0,
    1,
    0,
    0,
    0,
    ttl,
    0,
    4,
    ...address.split('.').map(Number),
  ];
  return Buffer.from([
    ...[query[0], query[1], ...flags, 0, 1, 0, addresses.length, 0, 0, 0, 0],
    ...query.subarray(HEADER_BYTES, at + 5),
    ...addresses.flatMap(record),
  ]);
}

/** `records` may be changed while it runs. While `silent` is set, it answers nothing. */
export async function startDns(records: Record<string, string[]>, ttl = 1) {
  const socket = createSocket('udp4').bind(0, '127.0.0.1');
  await once(socket, 'listening');
  defer(() => socket.close());
  const dns = {
    resolvers: [`127.0.0.1:${socket.address().port}`],
    records,
    silent: false,
    queries: 0,
  };
  socket.on('message', (query, peer) => {
    dns.queries++;
    if (!dns.silent) socket.send(answer(query, records, ttl), peer.port, peer.address);
  });
  return dns;
}
