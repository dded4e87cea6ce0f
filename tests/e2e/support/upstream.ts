// Upstreams on loopback: one that speaks HTTP and records its calls, and one that speaks bytes.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';

import { defer, gate, waitFor } from './test.ts';

export interface Received {
  method: string;
  url: string;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
  socket: net.Socket;
}

export interface ListenOptions {
  host?: string;
  port?: number;
}

/** Starts any server, and closes it and its connections when the test ends. */
export async function listen(server: net.Server, { host = '127.0.0.1', port }: ListenOptions = {}) {
  const sockets: net.Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen({ host, port: port ?? 0, backlog: 1024 }), 'listening');
  const bound = (server.address() as net.AddressInfo).port;
  const close = () => {
    server.close();
    sockets.forEach((socket) => socket.destroy());
  };
  defer(close);
  const scheme = server instanceof https.Server ? 'https' : 'http';
  const url = `${scheme}://${net.isIPv6(host) ? `[${host}]` : host}:${bound}`;
  return { url, port: bound, sockets, close };
}

type Respond = (response: http.ServerResponse, call: Received) => unknown;

/** Reads each call whole, adds it to `calls`, and answers with `respond`, which may be replaced. */
export async function startUpstream(
  respond: Respond = (response) => response.end('ok'),
  options: ListenOptions & { tls?: https.ServerOptions } = {},
) {
  const calls: Received[] = [];
  const server = options.tls ? https.createServer(options.tls) : http.createServer();
  server.keepAliveTimeout = 0;
  server.on('request', async (request, response) => {
    const { method, url, headers, socket } = request;
    const body = await buffer(request).catch(() => null);
    if (!body) return;
    const call = { method, url, headers, body, socket } as Received;
    calls.push(call);
    await upstream.respond(response, call);
  });
  const upstream = {
    ...(await listen(server, options)),
    server,
    calls,
    respond,
    /** Keeps answers back until the function that it returns is called. */
    hold() {
      const { open, opened } = gate();
      const usual = upstream.respond;
      upstream.respond = (...call) => opened.then(() => usual(...call));
      return open;
    },
    waitForCalls: (count: number) =>
      waitFor(() => calls.length >= count, `${count} upstream calls`),
  };
  return upstream;
}

/** Calls `respond` for each request head that arrives, with the socket to write any bytes to. */
export async function startRawUpstream(respond: (socket: net.Socket, head: string) => unknown) {
  const heads: string[] = [];
  const server = net.createServer((socket) => {
    let pending = '';
    socket.setEncoding('latin1').on('data', (text) => {
      const parts = (pending + text).split('\r\n\r\n');
      pending = parts.pop() as string;
      for (const head of parts) {
        heads.push(head);
        respond(socket, head);
      }
    });
  });
  return { ...(await listen(server)), heads };
}

/** An address that refuses connections. A connection from it keeps others from taking the port. */
export async function deadUrl() {
  const { port } = await listen(net.createServer());
  const holder = net.connect({ port, host: '127.0.0.1', localAddress: '127.0.0.1' });
  defer(() => holder.destroy());
  await once(
    holder.on('error', () => {}),
    'connect',
  );
  return `http://127.0.0.1:${holder.localPort}`;
}
