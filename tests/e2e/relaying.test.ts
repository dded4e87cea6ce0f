import { randomBytes } from 'node:crypto';

import {
  assert,
  assertHas,
  by,
  gateway,
  head,
  KEY,
  request,
  sleep,
  startGateway,
  startRawUpstream,
  startStint,
  startUpstream,
  test,
  waitFor,
  within,
} from './support/index.ts';

const echo = (response, { body }) => response.end(body);

async function startBefore(respond: Parameters<typeof startRawUpstream>[0]) {
  const upstream = await startRawUpstream(respond);
  return { upstream, stint: await startStint(gateway(upstream.url)) };
}

test('method, target, headers and body pass both ways unchanged', async () => {
  const { stint, upstream } = await startGateway();
  const body = randomBytes(300_000);
  upstream.respond = (response, call) =>
    response.writeHead(207, { 'set-cookie': ['a=1', 'b=2'], 'x-empty': '' }).end(call.body);
  const answer = await stint.call(
    '/a?b=c',
    by('acme', { method: 'PATCH', body, headers: { 'x-own': 'a, "b"' } }),
  );
  assertHas(upstream.calls[0], { method: 'PATCH', url: '/a?b=c' });
  assertHas(upstream.calls[0].headers, { 'x-own': 'a, "b"', 'content-length': '300000' });
  assert.equal(answer.status, 207);
  assertHas(answer.headers, { 'set-cookie': ['a=1', 'b=2'], 'x-empty': '' });
  assert.ok(answer.body.equals(body));
});

test('the upstream is told of the proxy and the caller, and gets its own Host', async () => {
  const { stint, upstream } = await startGateway();
  const headers = {
    host: 'api.example.com',
    'x-forwarded-proto': 'https',
    'x-forwarded-host': 'forged',
  };
  await stint.call('/', by('acme', { headers }));
  assertHas(upstream.calls[0].headers, {
    host: `127.0.0.1:${upstream.port}`,
    'x-forwarded-for': '127.0.0.1',
    'x-forwarded-proto': 'http',
    'x-forwarded-host': 'api.example.com',
  });
  assert.match(upstream.calls[0].headers.via, /^1\.1 stint$/i);

  await stint.reload({
    ...gateway(upstream.url),
    upstreams: { app: { url: upstream.url, preserve_host: true } },
  });
  await stint.call('/', by('acme', { headers }));
  assert.equal(upstream.calls[1].headers.host, 'api.example.com');
});

test('hop-by-hop headers, and those that Connection names, stop at Stint', async () => {
  const hops = [
    'Connection: X-Hop, keep-alive',
    'X-Hop: 1',
    'Keep-Alive: timeout=77',
    'Proxy-Connection: keep-alive',
    'Upgrade: h2c',
  ];
  const { stint, upstream } = await startBefore((socket) =>
    socket.write(`${head('HTTP/1.1 200 OK', ...hops, 'Content-Length: 2')}ok`),
  );
  const caller = await stint.connect();
  caller.send(request('GET /', ...hops, 'TE: gzip'));
  const passed = /x-hop|timeout=77|proxy-connection|upgrade|^te:/im;
  assert.doesNotMatch(await caller.until(/ok$/), passed);
  assert.doesNotMatch(upstream.heads[0], passed);
});

test('connections are kept alive on both sides, also past a refusal', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 5, per: 'month' } });
  const caller = await stint.connect();
  for (let turn = 1; turn <= 7; turn++) {
    caller.send(request('GET /'));
    await waitFor(() => caller.statuses().length === turn);
  }
  assert.deepEqual(caller.statuses(), [200, 200, 200, 200, 200, 429, 429]);
  assert.equal(upstream.sockets.length, 1);
});

test('pipelined requests are answered in order, refusals among them', async () => {
  const { stint, upstream } = await startGateway();
  upstream.respond = async (response, { url, body }) => {
    await sleep(url === '/slow' ? 50 : 0);
    response.end(`<${url}${body}>`);
  };
  const caller = await stint.connect();
  const keyless = `${head('POST /keyless HTTP/1.1', 'Host: a', 'Content-Length: 3')}abc`;
  caller.send(
    `${request('GET /slow')}${keyless}${request('POST /post', 'Content-Length: 2')}hi${request('GET /last')}`,
  );
  assert.match(await caller.until(/<\/last>/), /<\/slow>.*invalid_key.*<\/posthi>.*<\/last>/s);
  assert.deepEqual(caller.statuses(), [200, 401, 200, 200]);
});

test('a request that comes a byte at a time is read like any other', async () => {
  const { stint, upstream } = await startGateway();
  upstream.respond = echo;
  const caller = await stint.connect();
  for (const byte of `${request('POST /', 'Transfer-Encoding: chunked')}3;x=y\r\nabc\r\n2\r\nde\r\n0\r\n\r\n`) {
    caller.send(byte);
    await sleep(1);
  }
  await caller.until(/abcde$/);
});

test('chunk framing is written anew, and trailers are passed on', async () => {
  const { stint, upstream } = await startBefore((socket) =>
    socket.write(
      `${head('HTTP/1.1 200 OK', 'Transfer-Encoding: chunked')}002;ext=1\r\nok\r\n0\r\nX-Sum: 7\r\n\r\n`,
    ),
  );
  const answer = await stint.call('/', by());
  assert.deepEqual([answer.text, answer.trailers], ['ok', { 'x-sum': '7' }]);
  const caller = await stint.connect();
  caller.send(request('GET /'));
  assert.doesNotMatch(await caller.until(/X-Sum: 7\r\n\r\n/i), /ext=1/);
  assert.equal(upstream.heads.length, 2);
});

test('a trailer cannot carry a forged identity', async () => {
  const { stint, upstream } = await startGateway();
  const seen = [];
  upstream.server.on('request', (call) => call.on('end', () => seen.push(call.trailers)));
  const caller = await stint.connect();
  caller.send(
    `${request('POST /', 'Transfer-Encoding: chunked')}1\r\na\r\n0\r\nStint-Plan: enterprise\r\n\r\n`,
  );
  await caller.until(/ok$/);
  assert.equal(seen[0]['stint-plan'], undefined);
});

test('Expect: 100-continue is answered before the body is sent', async () => {
  const { stint, upstream } = await startGateway();
  upstream.respond = echo;
  const caller = await stint.connect();
  caller.send(request('POST /', 'Expect: 100-continue', 'Content-Length: 5'));
  await caller.until(/ 100 .*\r\n\r\n/);
  caller.send('hello');
  await caller.until(/hello$/);
  assert.deepEqual(caller.statuses(), [100, 200]);
});

test('a call that expects 100 is refused at once, and its body is never taken for a request', async () => {
  const { stint, upstream } = await startGateway();
  const inner = request('GET /inner');
  const caller = await stint.connect();
  caller.send(
    head('POST / HTTP/1.1', 'Host: a', 'Expect: 100-continue', `Content-Length: ${inner.length}`),
  );
  await caller.until(/invalid_key/);
  caller.send(inner + request('GET /next', 'Connection: close'));
  await caller.untilClosed();
  assert.equal(caller.statuses()[0], 401);
  assert.ok(upstream.calls.every(({ url }) => url === '/next'));
});

test('informational answers are relayed, except to HTTP/1.0', async () => {
  const { stint, upstream } = await startGateway();
  upstream.respond = (response) => {
    response.writeEarlyHints({ link: '</a.css>; rel=preload' });
    response.write('o');
    response.end('k');
  };
  const [modern, old] = [await stint.connect(), await stint.connect()];
  modern.send(request('GET /', 'Connection: close'));
  old.send(head('GET / HTTP/1.0', `X-API-Key: ${KEY}`));
  assert.match(await modern.untilClosed(), /^HTTP\/1.1 103 .*a\.css.* 200 /s);
  assert.match(await old.untilClosed(), /\r\n\r\nok$/);
  assert.deepEqual(old.statuses(), [200]);
  assert.doesNotMatch(old.received, /transfer-encoding/i);
});

test('HEAD, 204 and 304 have no body, and leave the connection in step', async () => {
  const answers = {
    '/head': head('HTTP/1.1 200 OK', 'Content-Length: 11'),
    '/204': head('HTTP/1.1 204 No Content', 'Content-Length: 0'),
    '/304': head('HTTP/1.1 304 Not Modified', 'Content-Length: 12'),
    '/last': `${head('HTTP/1.1 200 OK', 'Content-Length: 3')}end`,
  };
  const { stint } = await startBefore((socket, text) => socket.write(answers[text.split(' ')[1]]));
  const caller = await stint.connect();
  caller.send(head('HEAD /keyless HTTP/1.1', 'Host: a'));
  for (const line of ['HEAD /head', 'GET /204', 'GET /304', 'GET /last'])
    caller.send(request(line));
  const parts = (await caller.until(/end$/)).split('\r\n\r\n');
  assert.deepEqual(
    parts.map((part) => part.slice(0, 12)),
    [...[401, 200, 204, 304, 200].map((code) => `HTTP/1.1 ${code}`), 'end'],
  );
  assert.match(parts[1], /content-length: 11/i);
  assert.doesNotMatch(parts[2], /content-length|transfer-encoding/i);
});

test('an answer without a length runs until the upstream closes', async () => {
  const { stint } = await startBefore((socket) =>
    socket.end(`${head('HTTP/1.0 200 OK')}all of it`),
  );
  assert.equal((await stint.call('/', by())).text, 'all of it');
  assertHas((await stint.usage()).total, { requests: 1, unknown: 0 });
});

test('an answer that comes before the request body has ended is relayed', async () => {
  const { stint } = await startBefore((socket) =>
    socket.write(head('HTTP/1.1 413 Too Large', 'Content-Length: 0')),
  );
  const caller = await stint.connect();
  caller.send(`${request('POST /', 'Content-Length: 100000')}start`);
  await caller.until(/^HTTP\/1.1 413/);
  assert.equal((await stint.call('/', by())).status, 413, 'the half-used connection is not reused');
});

test('a broken answer becomes a 502, and its connection is closed', async () => {
  const answers = [
    'not HTTP at all\r\n\r\n',
    `${head('HTTP/1.1 200 OK', 'Content-Length: 2', 'Content-Length: 3')}abc`,
    `${head('HTTP/1.1 200 OK', 'Content-Length: -2')}ab`,
    `${head('HTTP/1.1 200 OK', 'Content-Length: 2', 'Transfer-Encoding: chunked')}0\r\n\r\n`,
    head('HTTP/1.1 200 OK', `X-Long: ${'a'.repeat(300_000)}`),
    head('HTTP/1.1 101 Switching Protocols', 'Connection: upgrade', 'Upgrade: websocket'),
  ];
  const { stint, upstream } = await startBefore((socket, text) => socket.write(answers[text[5]]));
  for (const [index, text] of answers.entries())
    assert.equal((await stint.call(`/${index}`, by())).status, 502, text.slice(0, 80));
  await waitFor(() => upstream.sockets.every((socket) => socket.destroyed));
});

test('bytes after the end of an answer never become the answer to another call', async () => {
  const answer = (body: string) => `${head('HTTP/1.1 200 OK', 'Content-Length: 4')}${body}`;
  const { stint } = await startBefore((socket) => socket.write(answer('mine') + answer('junk')));
  const caller = await stint.connect();
  caller.send(request('GET /') + request('GET /', 'Connection: close'));
  assert.match(await caller.untilClosed(), /mine.*mine$/s);
});

for (const [method, price, statuses, arrivals] of [
  ['GET', undefined, [200, 200], 3],
  ['POST', undefined, [200, 502], 2],
  ['GET', 0.01, [200, 502], 2],
] as const) {
  const kind = price ? `priced ${method}` : method;
  test(`a ${kind} on a kept connection that closes is ${arrivals === 3 ? 'sent once more' : 'never sent again'}`, async () => {
    const used = new Set();
    const { url, heads } = await startRawUpstream((socket) => {
      if (used.has(socket)) return socket.destroy();
      used.add(socket);
      socket.write(head('HTTP/1.1 200 OK', 'Content-Length: 0'));
    });
    const stint = await startStint({
      ...gateway(url),
      upstreams: { app: { url, price } },
      workers: 1,
    });
    assert.deepEqual(await stint.statuses(2, '/', by('acme', { method })), statuses);
    assert.equal(heads.length, arrivals);
  });
}

test('an unused upstream connection is closed after timeouts.keepalive', async () => {
  const { url, sockets } = await startUpstream();
  const stint = await startStint({
    ...gateway(url),
    upstreams: { app: { url, timeouts: { keepalive: '100ms' } } },
  });
  await stint.call('/', by());
  await within(
    3500,
    'the close',
    waitFor(() => sockets[0].destroyed),
  );
});
