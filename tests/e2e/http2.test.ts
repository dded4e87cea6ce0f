import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { constants } from 'node:http2';

import { capture } from '../../scripts/process.ts';
import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  collect,
  connectHttp2,
  eventually,
  gateway,
  KEY,
  listen,
  startGateway,
  startRawUpstream,
  startStint,
  waitFor,
  test,
} from './support/index.ts';

const KEYED = { 'x-api-key': KEY };
const POST = { ...KEYED, ':method': 'POST' };

test('streams on one connection spend a quota exactly, and are booked like any call', async () => {
  const { stint } = await startGateway({ monthly: { quota: 200, per: 'month' } });
  const { call } = await connectHttp2(stint.url);
  const answers = await Promise.all(Array.from({ length: 300 }, () => call(KEYED)));
  assert.equal(answers.filter(({ text }) => text === 'ok').length, 200);
  const refused = answers.filter(({ status }) => status === 429);
  assert.equal(refused.length, 100);
  assertHas(JSON.parse(refused[0].text), { limit: 'monthly' });
  assert.equal((await call({})).status, 401);

  const control = await connectHttp2(stint.controlUrl);
  assert.equal((await control.call({ ':path': '/v1/usage' })).status, 401);
  await eventually(async () => {
    const usage = await control.call({ ':path': '/v1/usage', 'stint-token': ADMIN_TOKEN });
    assertHas(JSON.parse(usage.text).total, { requests: 200, bytes_out: 400 });
  });
});

test('the upstream gets an ordinary request, with its cookies joined', async () => {
  const { stint, upstream } = await startGateway();
  const { call } = await connectHttp2(stint.url);
  upstream.respond = (response) =>
    response.writeHead(200, { 'Set-Cookie': ['a=1', 'b=2'], 'Content-Length': 2 }).end('ok');
  const cookie = Array.from({ length: 250 }, (_, index) => `c${index}=1`);
  const answer = await call({ ...KEYED, ':path': '/a?b=c', cookie, 'stint-tenant': 'other' });
  assertHas(answer.headers, { 'set-cookie': ['a=1', 'b=2'], 'content-length': '2' });
  assertHas(upstream.calls[0], { method: 'GET', url: '/a?b=c' });
  assertHas(upstream.calls[0].headers, {
    cookie: cookie.join('; '),
    'stint-tenant': 'acme',
    'transfer-encoding': undefined,
    'x-forwarded-host': new URL(stint.url).host,
  });
  const head = await call({ ...KEYED, ':method': 'HEAD' });
  assert.deepEqual([head.text, head.headers['content-length'], head.reset], ['', '2', 0]);
});

test('large bodies and trailers pass both ways, with or without a length', async () => {
  const echo = http.createServer((request, response) => {
    request.on('end', () => response.addTrailers({ sum: request.trailers.sum ?? 'none' }));
    request.pipe(response);
  });
  const stint = await startStint(gateway((await listen(echo)).url));
  const { open, call } = await connectHttp2(stint.url);
  const body = randomBytes(5_000_000);
  assert.ok((await call({ ...KEYED, 'content-length': body.length }, body)).body.equals(body));
  const stream = open(POST, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ sum: '42' })).end(body);
  const answer = await collect(stream);
  assert.ok(answer.body.equals(body));
  assert.equal(answer.trailers.sum, '42');
});

test('100 Continue comes only for a call that is admitted', async () => {
  const { stint, upstream } = await startGateway({ monthly: { quota: 1, per: 'month' } });
  const { open } = await connectHttp2(stint.url);
  const send = () => {
    const stream = open({ ...POST, expect: '100-continue' });
    return collect(stream.on('continue', () => stream.end('late')));
  };
  assert.equal((await send()).status, 200);
  assertHas(await send(), { status: 429, reset: 0 });
  assert.deepEqual(
    upstream.calls.map(({ body }) => String(body)),
    ['late'],
  );
});

test('curl sees a refusal that comes while it is still uploading', async () => {
  const { stint } = await startGateway();
  const upload = ['--data-binary', `@${process.execPath}`, '--noproxy', '*', stint.url];
  const curl = await capture('curl', ['-sS', '--http2-prior-knowledge', ...upload]);
  assertHas(curl, { code: 0, stderr: '' });
  assert.equal(JSON.parse(curl.stdout).code, 'invalid_key');
});

test('heads have the bounds and checks of HTTP/1.1, and the connection goes on', async () => {
  const { stint, upstream } = await startGateway();
  const { call } = await connectHttp2(stint.url);
  const many = Object.fromEntries(Array.from({ length: 201 }, (_, index) => [`x-${index}`, '1']));
  const cases: [object, number][] = [
    [{ a: 'a'.repeat(40_000), b: 'b'.repeat(40_000) }, 431],
    [many, 431],
    [{ ':authority': 'a.test', host: 'b.test' }, 400],
    [{ ':authority': 'user@a.test' }, 400],
    [{ ':path': '/a#b' }, 400],
    [{ ':path': '/caf\xe9' }, 400],
    [{ expect: 'miracle' }, 417],
    [{ ':authority': 'a.test', host: 'a.test' }, 200],
  ];
  for (const [headers, status] of cases)
    assert.equal((await call({ ...KEYED, ...headers })).status, status, Object.keys(headers)[0]);
  assert.equal(upstream.calls.length, 1);
});

test('an answer that breaks off is reset after what had come', async () => {
  const upstream = await startRawUpstream((socket) =>
    socket.end('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n'),
  );
  const stint = await startStint(gateway(upstream.url));
  const answer = await (await connectHttp2(stint.url)).call(KEYED);
  assertHas(answer, { status: 200, text: 'half', reset: constants.NGHTTP2_INTERNAL_ERROR });
});

test('a caller that cancels frees its place, and is charged', async () => {
  const limits = { parallel: { concurrent: 1 }, monthly: { quota: 9, per: 'month' } };
  const { stint, upstream } = await startGateway(limits);
  const release = upstream.hold();
  const { open, call } = await connectHttp2(stint.url);
  const stream = open(KEYED);
  await upstream.waitForCalls(1);
  stream.close(constants.NGHTTP2_CANCEL);
  await waitFor(() => upstream.calls[0].socket.destroyed);
  release();
  assertHas(await call(KEYED), { status: 200 });
  assertHas(await stint.limit('acme', 'monthly'), { used: 2, held: 0 });
});

test('a stalled body, an unread answer and an idle connection each time out', async () => {
  const timeouts = { body: '200ms', send: '200ms', idle: '1s' };
  const { stint, upstream } = await startGateway({}, { timeouts });
  upstream.respond = (response) => response.end(Buffer.alloc(2_000_000));
  const { session, open } = await connectHttp2(stint.url);
  const [closed, stalled, unread] = [once(session, 'close'), open(POST), open(KEYED).pause()];
  stalled.write('some');
  assert.equal((await collect(stalled)).status, 408);
  await waitFor(() => unread.closed);
  assert.equal(unread.rstCode, constants.NGHTTP2_CANCEL);
  unread.destroy();
  await closed;
});

test('a drain says GOAWAY, and finishes the calls that had begun', async () => {
  const { stint, upstream } = await startGateway();
  const release = upstream.hold();
  const [busy] = [await connectHttp2(stint.url), await connectHttp2(stint.url)];
  const answer = busy.call(KEYED);
  await upstream.waitForCalls(1);
  const stopped = stint.stop();
  const [code] = await once(busy.session, 'goaway');
  assert.equal(code, 0);
  release();
  assertHas(await answer, { text: 'ok', reset: 0 });
  await stopped;
});

test('a drain that runs out of time cuts its streams and settles them', async () => {
  const { stint, upstream } = await startGateway({}, { timeouts: { drain: '50ms' } });
  upstream.hold();
  const answer = (await connectHttp2(stint.url)).call(KEYED);
  await upstream.waitForCalls(1);
  await stint.stop();
  assert.equal((await answer).status, undefined);
});
