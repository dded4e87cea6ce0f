import { constants } from 'node:http2';

import { bound, edge, letters, named, padded, times } from './support/bounds.ts';
import {
  assert,
  by,
  connect,
  connectFrames,
  connectHttp2,
  connectRedis,
  END_HEADERS,
  END_STREAM,
  eventually,
  frame,
  FRAME,
  gateway,
  head,
  KEY,
  redisAddress,
  request,
  requestFields,
  shared,
  startDns,
  startGateway,
  startHttp2Upstream,
  startRawUpstream,
  startStint,
  startUpstream,
  waitFor,
  word,
} from './support/index.ts';

const CHUNKED = { 'transfer-encoding': 'chunked' };
const WHOLE = END_HEADERS | END_STREAM;
const OK = 'HTTP/1.1 200 OK';

/** Each upstream has the route /NAME/*. */
const world = shared(async () => {
  const app = await startUpstream();
  const failing = await startUpstream((response, { url }) => {
    const length = Number(url.split('/').at(-1));
    response.writeHead(500, { 'content-length': length }).end(letters(length));
  });
  const raw = await startRawUpstream((socket, text) => {
    const size = Number(/\/raw\/(\d+)/.exec(text)[1]);
    socket.write(padded(size, (pad) => head(OK, 'Content-Length: 0', `X: ${pad}`)));
  });
  const upstreams = {
    app: { url: app.url },
    fixed: { reply: { status: 200, body: 'ok' } },
    raw: { url: raw.url },
    silent: { url: (await startRawUpstream(() => {})).url },
    failing: { url: failing.url, on_error: { failover: 'app' }, breaker: false },
  };
  const routes = Object.keys(upstreams).map((name) => ({
    name,
    match: `/${name}/*`,
    upstream: name,
  }));
  return startStint({ ...gateway(''), upstreams, routes });
});

const call = async (path: string, options = {}) => (await world()).call(path, by('acme', options));

/** The answer to these bytes, from its status on. */
async function answerTo(text: string) {
  const caller = await (await world()).connect();
  caller.send(text);
  return (await caller.until(/\r\n\r\n(ok|.*\})?$/s)).slice('HTTP/1.1 '.length);
}

const chunked = (body: string) => request('POST /app', 'Transfer-Encoding: chunked') + body;

async function overHttp2(headers: object) {
  const { call } = await connectHttp2((await world()).url);
  return call({ ':path': '/fixed', ':authority': 'a', 'x-api-key': KEY, ...headers });
}

/** A head of this size as HTTP/2 counts it: each field as a line of HTTP/1. */
function http2Head(size: number) {
  const lines = [':method: GET', ':scheme: http', ':path: /fixed', ':authority: a', 'x: '];
  return { x: letters(size - `${lines.join('\r\n')}\r\nx-api-key: ${KEY}\r\n`.length) };
}

bound('Connections on a port', async () => {
  const { stint } = await startGateway({}, { max_connections: 3, resp: '127.0.0.1:0' });
  const callers = await Promise.all(times(3, () => stint.connect()));
  for (const caller of callers) {
    caller.send(request('GET /'));
    await caller.until(/^HTTP\/1.1 200/);
    assert.equal(await (await connectRedis(stint)).command('PING'), 'PONG');
  }
  assert.match(await (await stint.connect()).untilClosed(), /^HTTP\/1.1 503[^]*too many conn/);
  const redis = await connect(`tcp://${redisAddress(stint)}`);
  assert.equal(await redis.untilClosed(), '-ERR max number of clients reached\r\n');
  await stint.waitForLog('connections_full');
  callers[0].socket.destroy();
  await eventually(async () => assert.equal((await stint.call('/', by())).status, 200));
});

edge(
  "A request's head",
  { past: /64 KiB/ },
  (size) => answerTo(padded(size, (pad) => request('GET /fixed', `X: ${pad}`))),
  (size) => overHttp2(http2Head(size)),
);

// Two of them are Host and the key.
edge(
  'Headers of a request',
  { past: /200 headers/ },
  (count) => answerTo(request('GET /fixed', ...times(count - 2, (index) => `X${index}: 1`))),
  (count) => overHttp2(named(count - 2, () => '1')),
);

edge('Trailers', { past: /16 KiB/ }, (size) =>
  answerTo(chunked(`0\r\n${padded(size, (pad) => head(`X: ${pad}`))}`)),
);

edge("An upstream's head", { past: /upstream_failed/ }, (size) =>
  answerTo(request(`GET /raw/${size}`)).then((text) => text.slice(0, 500)),
);

edge('Headers that `Connection` names', { past: /32 headers/ }, (count) =>
  answerTo(request('GET /fixed', `Connection: ${times(count, (index) => `x${index}`)}`)),
);

edge("A chunk's size line", { past: /4 KiB/ }, (size) =>
  answerTo(chunked(`${padded(size, (pad) => `1;${pad}\r\n`)}a\r\n0\r\n\r\n`)),
);

edge('Headers that are tried as a key', { past: /not known/ }, (count) =>
  answerTo(
    head(
      'GET /fixed HTTP/1.1',
      'Host: a',
      ...times(count - 1, () => 'API-Key: another'),
      `X-API-Key: ${KEY}`,
    ),
  ),
);

edge(
  "A user's name",
  { past: /128 bytes/ },
  (size) => call('/fixed', { headers: { 'stint-user': letters(size) } }),
  async (size) => (await world()).control('/v1/check', { json: { key: KEY, user: letters(size) } }),
);

edge(
  'Unread body of a refused call',
  { at: /^404(?![^]*connection: close)/i, past: /connection: close/i },
  (size) => answerTo(request('POST /nowhere', `Content-Length: ${size}`)),
);

edge(
  'All bodies that are held whole',
  { set: 5000, past: /bodies are in memory/ },
  async (size) => {
    const { stint } = await startGateway({}, { buffers: 5000 });
    return stint.call(
      '/',
      by('acme', { body: letters(size), headers: { 'idempotency-key': 'a' } }),
    );
  },
);

bound('Addresses of a name', async (most) => {
  const hosts = times(most + 1, (index) => `127.0.0.${index + 1}`);
  const servers = [await startUpstream()];
  const { port } = servers[0];
  for (const host of hosts.slice(1)) servers.push(await startUpstream(undefined, { host, port }));
  const { resolvers } = await startDns({ 'app.test': hosts }, 200);
  const stint = await startStint({ ...gateway(`http://app.test:${port}`), resolvers, workers: 1 });
  await stint.statuses(2 * hosts.length, '/', by());
  assert.equal(servers.filter(({ calls }) => calls.length).length, most);
});

bound('Idle connections of a worker to an address', async (most) => {
  const upstream = await startRawUpstream(() => {});
  const upstreams = {
    app: { url: upstream.url, timeouts: { keepalive: '5min', connect: '1min' } },
  };
  const stint = await startStint({ ...gateway(''), upstreams, workers: 1 });
  const callers = await Promise.all(times(Math.ceil(most / 100), () => connectHttp2(stint.url)));
  const calls = times(most + 1, (index) =>
    callers[index % callers.length].call({ 'x-api-key': KEY }),
  );
  await waitFor(() => upstream.heads.length > most);
  upstream.sockets.forEach((socket) => socket.write(head(OK, 'Content-Length: 0')));
  await Promise.all(calls);
  await eventually(() =>
    assert.equal(upstream.sockets.filter(({ closed }) => !closed).length, most),
  );
});

edge(
  'A body that is sent again when a kept connection closes',
  { past: /upstream_failed/ },
  async (size) => {
    const { stint, upstream } = await startGateway({}, { workers: 1 });
    upstream.respond = (response, { socket }) =>
      upstream.calls.length === 2 ? socket.destroy() : response.end();
    await stint.call('/', by());
    return stint.call('/', by('acme', { method: 'PUT', body: letters(size) }));
  },
);

edge(
  'A body that is kept for a fallback',
  { past: /^(500 x|413 .*33554432 bytes)/ },
  ...[{}, CHUNKED].map(
    (headers) => (size) => call('/failing/1', { method: 'PUT', body: Buffer.alloc(size), headers }),
  ),
);

edge('A failed answer that a fallback replaces', { past: /^500 x/ }, (size) =>
  call(`/failing/${size}`),
);

edge('Lists of fallbacks that one call goes through', { past: /^500 / }, async (count) => {
  const { url } = await startUpstream((response, call) =>
    response.writeHead(call.url === '/good/' ? 200 : 500).end(),
  );
  const upstreams = {
    ...named(count, (index) => ({ url, on_error: { failover: `n${index + 1}` } })),
    [`n${count}`]: { url: `${url}/good` },
  };
  const routes = [{ name: 'api', match: '/*', upstream: 'n0' }];
  return (await startStint({ ...gateway(''), upstreams, routes })).call('/', by());
});

const opening = (index: number, flags = WHOLE) =>
  frame(
    FRAME.headers,
    flags,
    2 * index + 1,
    requestFields({ ':path': '/silent', 'x-api-key': KEY }),
  );
const PING = frame(FRAME.ping, 0, 0, Buffer.from('last one'));

/** Sends the frames and a ping. The code that ends the connection, or 0 if the ping is answered. */
async function errorAfter(frames: Buffer[]) {
  const caller = await connectFrames((await world()).url);
  caller.send(...frames, PING);
  const isLast = ({ type }) => type === FRAME.ping || type === FRAME.goaway;
  const last = await waitFor(() => caller.frames().find(isLast));
  caller.connection.socket.destroy();
  return last.type === FRAME.ping ? 0 : last.payload.readUInt32BE(4);
}

/** An allowance refills while the frames arrive, so one too many is tried until it comes in time. */
async function assertAllowance(most: number, frames: (count: number) => Buffer[]) {
  assert.equal(await errorAfter(frames(most)), 0);
  let count = most;
  await eventually(async () =>
    assert.equal(await errorAfter(frames(++count)), constants.NGHTTP2_ENHANCE_YOUR_CALM),
  );
}

bound('Streams at once on a connection', async (most) => {
  const caller = await connectFrames((await world()).url);
  caller.send(...times(most + 1, opening));
  const { payload } = await caller.next(FRAME.reset, 2 * most + 1);
  assert.equal(payload.readUInt32BE(), constants.NGHTTP2_REFUSED_STREAM);
  assert.equal(caller.frames().filter(({ type }) => type === FRAME.reset).length, 1);
});

bound('Unread body of a stream', async (most) => {
  // This upstream takes nothing until its window is opened.
  let [received, session] = [0, undefined];
  const upstream = await startHttp2Upstream(
    (stream) => {
      session = stream.session;
      stream.on('data', (chunk) => (received += chunk.length));
    },
    { settings: { initialWindowSize: 0 } },
  );
  const upstreams = { app: { url: upstream.url, protocol: 'http2' } };
  const caller = await connectFrames((await startStint({ ...gateway(''), upstreams })).url);
  const head = requestFields({ ':method': 'POST', 'x-api-key': KEY });
  caller.send(frame(FRAME.headers, END_HEADERS, 1, head));
  let [sent, pings, widest] = [0, 0, 0];
  const ofType = (wanted: number) => caller.frames().filter(({ type }) => type === wanted);
  const room = () =>
    ofType(FRAME.window)
      .filter(({ id }) => id === 1)
      .reduce((sum, { payload }) => sum + payload.readUInt32BE(), 65535 - sent);
  async function send(size: number) {
    sent += size;
    caller.send(frame(FRAME.data, 0, 1, Buffer.alloc(size)));
    caller.send(frame(FRAME.ping, 0, 0, Buffer.alloc(8)));
    pings++;
    await waitFor(() => ofType(FRAME.ping).length === pings);
  }
  await waitFor(() => session);
  await send(1);
  await waitFor(() => room() > 65535);
  assert.equal(room(), most - 1);
  while (room() > 0) {
    await send(Math.min(room(), 16384));
    widest = Math.max(widest, room());
    assert.ok(widest <= most && sent < 2 * most, `room for ${widest} after ${sent} bytes`);
  }
  session.settings({ initialWindowSize: 65535 });
  await waitFor(() => received === sent && room() > 0);
  caller.connection.socket.destroy();
});

edge('A head that leaves its connection open', { at: /^0$/, past: /^11$/ }, (size) => {
  // One field goes into the table of HPACK, so that each further byte stands for a line of 128.
  const line = Buffer.from(`\x40\x01x\x7b${letters(123)}`);
  const fixed = ':method: GET\r\n:scheme: http\r\n:authority: stint.test\r\n:path: /\r\ny: \r\n'
    .length;
  const lines = Math.floor((size - fixed) / 128);
  const block = [
    requestFields({ y: letters((size - fixed) % 128) }),
    line,
    Buffer.alloc(lines - 1, 0x80 | 62),
  ];
  return errorAfter([frame(FRAME.headers, WHOLE, 1, Buffer.concat(block))]);
});

edge('`CONTINUATION` frames of a head', { at: /^0$/, past: /^11$/ }, (count) =>
  errorAfter([
    opening(0, END_STREAM),
    ...times(count, (index) => frame(FRAME.continuation, index === count - 1 ? END_HEADERS : 0, 1)),
  ]),
);

bound('Streams that are reset before their answer', (most) =>
  assertAllowance(most, (count) =>
    times(count, (index) => [opening(index), frame(FRAME.reset, 0, 2 * index + 1, word(8))]).flat(),
  ),
);

// The first settings and the last ping are two of them.
bound('Frames that carry nothing, such as pings', (most) =>
  assertAllowance(most, (count) => times(count - 2, () => frame(FRAME.window, 0, 0, word(1)))),
);

async function beforeHttp2Upstream(respond) {
  const upstream = await startHttp2Upstream(respond);
  const upstreams = { app: { url: upstream.url, protocol: 'http2' } };
  return { upstream, stint: await startStint({ ...gateway(''), upstreams, workers: 1 }) };
}

bound('Calls on a connection to an upstream', async (most) => {
  const { stint, upstream } = await beforeHttp2Upstream(
    (stream, headers) => headers[':path'] === '/first' && stream.respond({}, { endStream: true }),
  );
  // Until an upstream has sent its settings, it is taken to allow 100.
  await stint.call('/first', by());
  for (const [count, connections] of [
    [most, 1],
    [1, 2],
  ]) {
    const { open } = await connectHttp2(stint.url);
    const expected = upstream.calls.length + count;
    times(count, () => open({ 'x-api-key': KEY }));
    await waitFor(() => upstream.calls.length === expected);
    assert.equal(upstream.sockets.length, connections);
  }
});

edge(
  'Resends of a call that an upstream turns down unread',
  { past: /upstream_failed/ },
  async (count) => {
    const { stint } = await beforeHttp2Upstream((stream) =>
      count-- > 0
        ? stream.close(constants.NGHTTP2_REFUSED_STREAM)
        : stream.respond({ ':status': 200 }, { endStream: true }),
    );
    return stint.call('/', by());
  },
);
