import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { pipeline, type Writable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { WebSocket, WebSocketServer } from 'ws';

import {
  assert,
  assertHas,
  by,
  eventually,
  gate,
  gateway,
  head,
  KEY,
  listen,
  request,
  sleep,
  startGateway,
  startRawUpstream,
  startStint,
  startUpstream,
  test,
  waitFor,
} from './support/index.ts';

const FLOOD_BYTES = 96 << 20;
const BLOCK = Buffer.alloc(1 << 16);

/** Writes FLOOD_BYTES as fast as they are taken. */
function flood(sink: Writable) {
  const progress = { bytes: 0 };
  function* blocks() {
    for (; progress.bytes < FLOOD_BYTES; progress.bytes += BLOCK.length) yield BLOCK;
  }
  pipeline(blocks, sink, () => {});
  return progress;
}

async function assertStalls(progress: { bytes: number }) {
  for (let before = -1; before !== progress.bytes; await sleep(250)) before = progress.bytes;
  assert.ok(progress.bytes < FLOOD_BYTES / 2, `${progress.bytes} bytes were taken`);
}

async function lengthOf(stream: AsyncIterable<Buffer>) {
  let length = 0;
  for await (const chunk of stream) length += chunk.length;
  return length;
}

test('each server-sent event arrives before the next one is written', async () => {
  const { stint, upstream } = await startGateway();
  let stream;
  upstream.respond = (response) =>
    (stream = response.writeHead(200, { 'content-type': 'text/event-stream' })).flushHeaders();
  const events = (await stint.open('/', by()))[Symbol.asyncIterator]();
  for (const event of ['data: 1\n\n', 'data: 2\n\n', 'data: 3\n\n']) {
    stream.write(event);
    assert.equal(String((await events.next()).value), event);
  }
  stream.end();
  assert.ok((await events.next()).done);
  assertHas((await stint.usage()).total, { requests: 1, bytes_out: 27 });
});

test('a caller who does not read holds the upstream back, and then gets everything', async () => {
  const { stint, upstream } = await startGateway();
  let progress;
  upstream.respond = (response) => (progress = flood(response));
  const answer = await stint.open('/', by());
  await assertStalls(progress);
  assert.equal(await lengthOf(answer), FLOOD_BYTES);
});

test('an upstream that does not read holds the caller back, and then gets everything', async () => {
  const reading = gate();
  const server = http.createServer(async (call, response) => {
    await reading.opened;
    response.end(String(await lengthOf(call)));
  });
  const stint = await startStint(gateway((await listen(server)).url));
  const upload = http.request(stint.url, {
    method: 'POST',
    headers: { 'x-api-key': KEY },
    agent: false,
  });
  await assertStalls(flood(upload));
  reading.open();
  const [answer] = await once(upload, 'response');
  assert.equal(Number(await buffer(answer)), FLOOD_BYTES);
  assert.equal((await stint.usage()).total.bytes_in, FLOOD_BYTES);
});

test('a caller who hangs up in mid-stream ends the upstream call, and is billed', async () => {
  const { stint, upstream } = await startGateway();
  upstream.respond = (response) => response.write('data: 1\n\n');
  (await stint.open('/', by())).socket.resetAndDestroy();
  await waitFor(() => upstream.calls[0].socket.destroyed);
  await eventually(async () => assertHas((await stint.usage()).total, { requests: 1, unknown: 0 }));
});

test('a stream that falls silent is cut, never ended as if it were whole', async () => {
  const { url } = await startUpstream((response) => response.write('a third of it'));
  const stint = await startStint({
    ...gateway(url),
    upstreams: { app: { url, timeouts: { silence: '200ms' } } },
  });
  await assert.rejects(stint.call('/', by()), { code: 'ECONNRESET' });
});

test('a stream may last longer than every timeout, for as long as it moves', async () => {
  const { url } = await startUpstream(async (response) => {
    for (let count = 0; count < 30; count++) await sleep(50, response.write('.'));
    response.end();
  });
  const stint = await startStint({
    ...gateway(url),
    upstreams: { app: { url, timeouts: { answer: '1s', silence: '1s' } } },
    timeouts: { head: '1s', body: '1s', send: '1s', idle: '1s' },
  });
  assert.equal((await stint.call('/', by())).text.length, 30);
});

test('a WebSocket passes both ways, holds its slot while open, and is one call', async () => {
  const { stint, upstream } = await startGateway({ parallel: { concurrent: 1 } });
  new WebSocketServer({ server: upstream.server }).on('connection', (peer) => {
    peer.send('welcome');
    peer.on('message', (message) => peer.send(message));
  });
  const dial = (headers) => new WebSocket(stint.url.replace('http', 'ws'), { headers });
  const socket = dial({ 'x-api-key': KEY });
  assert.equal(String((await once(socket, 'message'))[0]), 'welcome');
  const message = randomBytes(1 << 20);
  socket.send(message);
  assert.ok(message.equals((await once(socket, 'message'))[0]));

  await assert.rejects(once(dial({ 'x-api-key': KEY }), 'open'), /429/);
  await assert.rejects(once(dial({}), 'open'), /401/);
  socket.close(1000);
  assert.equal((await once(socket, 'close'))[0], 1000);
  await eventually(async () => assertHas((await stint.usage()).total, { requests: 1, unknown: 0 }));
  assert.equal((await stint.limit('acme', 'parallel')).remaining, 1);
});

test('an upgrade that the upstream declines opens no tunnel around the limits', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 1, per: 'month' } });
  const caller = await stint.connect();
  caller.send(request('GET /', 'Connection: upgrade', 'Upgrade: websocket'));
  await caller.until(/ok$/);
  caller.send(request('GET /unmetered', 'Connection: close'));
  await caller.untilClosed();
  assert.equal(upstream.calls.length, 1);
});

test('an upgrade is ignored in HTTP/1.0', async () => {
  const { stint, upstream } = await startGateway();
  const caller = await stint.connect();
  caller.send(
    head('GET / HTTP/1.0', `X-API-Key: ${KEY}`, 'Connection: upgrade', 'Upgrade: websocket'),
  );
  assert.match(await caller.untilClosed(), /ok$/);
  assert.equal(upstream.calls[0].headers.upgrade, undefined);
});

test('a 101 for a protocol that was not offered opens no tunnel', async () => {
  const { url } = await startRawUpstream((socket) =>
    socket.write(head('HTTP/1.1 101 Switching Protocols', 'Connection: upgrade', 'Upgrade: h2c')),
  );
  const caller = await (await startStint(gateway(url))).connect();
  caller.send(request('GET /', 'Connection: upgrade', 'Upgrade: websocket'));
  await caller.until(/^HTTP\/1.1 502/);
});
