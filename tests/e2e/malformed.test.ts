import {
  assert,
  by,
  connect,
  eventually,
  head,
  KEY,
  request,
  sleep,
  startGateway,
  Stint,
  test,
  waitFor,
} from './support/index.ts';

const post = (...lines: string[]) => request('POST /', ...lines);
const CHUNKED = 'Transfer-Encoding: chunked';
const END = '0\r\n\r\n';

const BAD_HEADS: Record<string, [string, ...number[]]> = {
  'no HTTP at all': ['\x16\x03\x01\x02\x00\x01\r\n\r\n', 400],
  'a space in the target': [request('GET /a b'), 400],
  'no version': ['GET /\r\n\r\n', 400],
  'another version': [head('GET / HTTP/2.0', 'Host: a'), 400, 505],
  'another protocol': [head('GET / RTSP/1.0', 'Host: a'), 400],
  'no Host': [head('GET / HTTP/1.1', `X-API-Key: ${KEY}`), 400],
  'two Hosts': [request('GET /', 'Host: other'), 400],
  'a Host that is no host': [head('GET / HTTP/1.1', 'Host: a/b c', `X-API-Key: ${KEY}`), 400],
  'a space before the colon': [post('Content-Length : 0'), 400],
  'a folded header': [post('X-Folded: a', ' b'), 400],
  'a nameless header': [post(': a'), 400],
  'a NUL in a header': [post('X-A: a\0b'), 400],
  'a bare CR in a header': [post('X-A: a\rContent-Length: 5'), 400],
  'a bare LF in a header': [post('X-A: a\nContent-Length: 5'), 400],
  'both lengths': [post('Content-Length: 5', CHUNKED) + END, 400],
  'both lengths, chunked first': [post(CHUNKED, 'Content-Length: 5') + END, 400],
  'two lengths': [`${post('Content-Length: 1', 'Content-Length: 2')}ab`, 400],
  'a list of lengths': [`${post('Content-Length: 1, 2')}ab`, 400],
  'a signed length': [`${post('Content-Length: +1')}a`, 400],
  'a hexadecimal length': [`${post('Content-Length: 0x1')}a`, 400],
  'an empty length': [post('Content-Length:'), 400],
  'a length past 63 bits': [post('Content-Length: 18446744073709551615'), 400, 413],
  'a length past 64 bits': [post('Content-Length: 18446744073709551617'), 400],
  'an empty coding': [post('Transfer-Encoding:'), 400],
  'chunked not last': [post(`${CHUNKED}, gzip`) + END, 400],
  'chunked twice': [post(CHUNKED, CHUNKED) + END, 400, 501],
  'almost chunked': [post('Transfer-Encoding: xchunked') + END, 400, 501],
  'an unknown coding': [post('Transfer-Encoding: rot13, chunked') + END, 501],
  'chunked HTTP/1.0': [head('POST / HTTP/1.0', `X-API-Key: ${KEY}`, CHUNKED) + END, 400],
  'a tunnel': [request('CONNECT example.com:443'), 400, 405, 501],
  'a huge header': [post(`X-Long: ${'a'.repeat(200_000)}`), 431],
  'a huge target': [request(`GET /${'a'.repeat(200_000)}`), 414, 431],
  'endless headers': [post(...Array(30_000).fill('A: b')), 431],
};

const BAD_BODIES = {
  'a size that is no number': `z\r\na\r\n${END}`,
  'a size past 64 bits': `10000000000000001\r\na\r\n${END}`,
  'a chunk longer than its size': `1\r\nabc\r\n${END}`,
  'a bare LF after the size': `1\na\r\n${END}`,
  'a bare LF after the data': `1\r\na\n${END}`,
  'a bare LF in an extension': `1;x\ny\r\na\r\n${END}`,
};

/** Sends the text with a valid request behind it, which must never be served. */
async function statusesOf(stint: Stint, text: string) {
  const caller = await stint.connect();
  caller.send(text + request('GET /smuggled', 'Connection: close'));
  await caller.untilClosed();
  return caller.statuses();
}

test('a malformed or ambiguous head is refused and closed, and nothing is forwarded', async () => {
  const { stint, upstream } = await startGateway();
  const wrong = [];
  for (const [name, [text, ...allowed]] of Object.entries(BAD_HEADS)) {
    const statuses = await statusesOf(stint, text);
    if (statuses.length !== 1 || !allowed.includes(statuses[0])) wrong.push({ name, statuses });
  }
  assert.deepEqual(wrong, []);
  assert.equal(upstream.sockets.length, 0);
  assert.equal((await stint.usage()).total.requests, 0);
});

test('a malformed chunk is refused, and the upstream never sees a whole request', async () => {
  const { stint, upstream } = await startGateway({ parallel: { concurrent: 10 } });
  for (const [name, body] of Object.entries(BAD_BODIES))
    assert.deepEqual(await statusesOf(stint, post(CHUNKED) + body), [400], name);
  assert.equal(upstream.calls.length, 0);
  await eventually(async () => assert.equal((await stint.limit('acme', 'parallel')).remaining, 10));
});

test('the control port refuses malformed requests in the same way', async () => {
  const { stint } = await startGateway();
  const caller = await connect(stint.controlUrl);
  caller.send(BAD_HEADS['both lengths'][0]);
  assert.match(await caller.untilClosed(), /^HTTP\/1.1 400/);
});

test('a head that trickles times out, however steadily it trickles', async () => {
  const { stint } = await startGateway({}, { timeouts: { head: '300ms' } });
  const [silent, slow] = [await stint.connect(), await stint.connect()];
  slow.send('GET / HTTP/1.1\r\nX-Slow: ');
  await waitFor(() => (slow.send('a'), slow.received || slow.closed));
  assert.match(await slow.untilClosed(), /^HTTP\/1.1 408/);
  await silent.untilClosed();
});

test('a body that stops times out, and frees its slot', async () => {
  const { stint } = await startGateway(
    { parallel: { concurrent: 1 } },
    { timeouts: { body: '200ms' } },
  );
  const caller = await stint.connect();
  caller.send(`${post('Content-Length: 10')}half`);
  assert.match(await caller.untilClosed(), /^HTTP\/1.1 408/);
  await eventually(async () => assert.equal((await stint.call('/', by())).status, 200));
});

test('a caller who never reads is cut off', async () => {
  const { stint, upstream } = await startGateway({}, { timeouts: { send: '200ms' } });
  upstream.respond = (response) => response.end(Buffer.alloc(64 << 20));
  const caller = await stint.connect();
  caller.socket.pause();
  caller.send(request('GET /'));
  await waitFor(() => upstream.sockets[0]?.destroyed);
});

test('an idle connection is closed without a word', async () => {
  const { stint } = await startGateway({}, { timeouts: { idle: '200ms' } });
  const caller = await stint.connect();
  caller.send(request('GET /'));
  assert.match(await caller.untilClosed(), /ok$/);
});

test('bad and stalled callers disturb no other caller', async () => {
  const { stint } = await startGateway();
  for (let count = 0; count < 200; count++) (await stint.connect()).send('GET / HT');
  const good = stint.load(1000, '/', by());
  await Promise.all(Object.values(BAD_HEADS).map(([text]) => statusesOf(stint, text)));
  assert.deepEqual(await good, { 200: 1000 });
});

test('Stint serves again after it has run out of descriptors', async () => {
  const { stint } = await startGateway({}, {}, { wrapper: ['prlimit', '--nofile=128'] });
  const callers = await Promise.all(Array.from({ length: 200 }, () => stint.connect()));
  await sleep(200);
  for (const { socket } of callers) socket.destroy();
  await eventually(async () => assert.equal((await stint.call('/', by())).status, 200));
});
