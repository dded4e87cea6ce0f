// A plain TCP connection, for what an HTTP client would refuse to send.
import { once } from 'node:events';
import net from 'node:net';

import { defer, waitFor } from './test.ts';

export async function connect(origin: string) {
  const { hostname, port } = new URL(origin);
  const socket = net.connect({ host: hostname.replace(/[[\]]/g, ''), port: +port, noDelay: true });
  defer(() => socket.destroy());
  await once(socket, 'connect');
  const connection = {
    socket,
    /** All that has come so far, a character for a byte. */
    received: '',
    closed: false,
    send: (text: string) => socket.write(text, 'latin1'),
    statuses: () => [...connection.received.matchAll(/HTTP\/1\.\d (\d{3}) /g)].map((m) => +m[1]),
    async until(pattern: RegExp) {
      await waitFor(() => pattern.test(connection.received) || connection.closed, pattern);
      if (pattern.test(connection.received)) return connection.received;
      throw new Error(`Closed before ${pattern}, after ${JSON.stringify(connection.received)}`);
    },
    async untilClosed() {
      await waitFor(() => connection.closed, 'the server to close the connection');
      return connection.received;
    },
  };
  socket.setEncoding('latin1').on('data', (text) => (connection.received += text));
  socket.on('error', () => {}).on('close', () => (connection.closed = true));
  return connection;
}

/** Joins lines into a message head. */
export const head = (...lines: string[]) => `${lines.join('\r\n')}\r\n\r\n`;
