import { randomBytes } from 'node:crypto';
import { constants } from 'node:http2';
import { buffer } from 'node:stream/consumers';

import {
  assert,
  assertHas,
  by,
  deadUrl,
  gate,
  gateway,
  makeAuthority,
  SANITIZED,
  startHttp2Upstream,
  startStint,
  startUpstream,
  waitFor,
  test,
} from './support/index.ts';

const MONTHLY = { monthly: { quota: 1000, per: 'month' } };
const configFor = (url: string | string[], settings = {}) => ({
  ...gateway('', MONTHLY),
  workers: 1,
  upstreams: { app: { url, protocol: 'http2', ...settings } },
});
const answer = (stream, body: string | Buffer = 'ok') => {
  stream.respond({ ':status': 200 });
  stream.end(body);
};

test('calls share one connection, and open more only as the upstream demands', async () => {
  for (const [maxConcurrentStreams, connections] of [
    [100, 1],
    [8, 3],
  ]) {
    const { open, opened } = gate();
    const upstream = await startHttp2Upstream((stream) => opened.then(() => answer(stream)), {
      settings: { maxConcurrentStreams },
    });
    const stint = await startStint(configFor(upstream.url));
    const counts = stint.load(100, '/a?b', by('acme', { connections: 24 } as object));
    await waitFor(() => upstream.calls.length === 24);
    open();
    assert.deepEqual(await counts, { 200: 100 });
    assert.equal(upstream.sockets.length, connections);
    assertHas(upstream.calls[0], { ':path': '/a?b', 'stint-tenant': 'acme', via: '1.1 stint' });
  }
});

test('large bodies and trailers pass over TLS, chosen by ALPN', async () => {
  const { caFile, issue } = makeAuthority();
  const { key, cert } = issue('IP:127.0.0.1');
  const upstream = await startHttp2Upstream(
    (stream) => {
      stream.additionalHeaders({ ':status': 103, link: '</a>' });
      stream.respond({ ':status': 200 }, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ sum: '42' })).pipe(stream);
    },
    { key, cert },
  );
  const stint = await startStint(configFor(upstream.url, { ca_file: caFile }));
  const body = randomBytes(5_000_000);
  const echoed = await stint.call('/', by('acme', { body }));
  assert.ok(echoed.body.equals(body));
  assert.equal(echoed.trailers.sum, '42');
  assertHas(upstream.calls[0], { ':scheme': 'https', 'content-length': '5000000' });
});

test('a caller that does not read holds up no other on the shared connection', async () => {
  const body = Buffer.alloc(48 << 20);
  const upstream = await startHttp2Upstream(
    (stream, headers) => answer(stream, headers[':path'] === '/big' ? body : 'ok'),
    { maxSessionMemory: 1000 },
  );
  const stint = await startStint(configFor(upstream.url));
  const before = stint.residentBytes();
  const unread = await stint.open('/big', by());
  assert.deepEqual(await stint.load(100, '/', by()), { 200: 100 });
  assert.equal(upstream.sockets.length, 1);
  assert.equal((await buffer(unread)).length, body.length);
  assert.ok(SANITIZED || stint.residentBytes('VmHWM') - before < 12 << 20);
});

test('a refused stream is sent again with its body, and one that was taken is not', async () => {
  const upstream = await startHttp2Upstream((stream, headers) => {
    const refuses = upstream.calls.length === 1 || headers[':path'] === '/never';
    if (refuses) stream.close(constants.NGHTTP2_REFUSED_STREAM);
    else if (headers[':path'] === '/crash') stream.session?.destroy();
    else stream.once('data', (body) => answer(stream, body));
  });
  const stint = await startStint(configFor(upstream.url));
  const post = (path: string) => stint.call(path, by('acme', { body: 'again' }));
  assertHas(await post('/'), { status: 200, text: 'again' });
  assert.match((await post('/never')).json.detail, /could not be reached/);
  assert.match((await post('/crash')).json.detail, /no valid answer/);
  assert.equal(upstream.calls.length, 2 + 4 + 1);
  assertHas(await stint.limit('acme', 'monthly'), { used: 1, held: 0 });
});

test('no call is lost while the upstream keeps saying GOAWAY, or across a reload', async () => {
  const upstream = await startHttp2Upstream((stream) => {
    answer(stream);
    if (upstream.calls.length % 25 === 0) stream.session?.close();
  });
  const stint = await startStint(configFor([await deadUrl(), upstream.url]));
  const [counts] = await Promise.all([
    stint.load(300, '/', by('acme', { body: 'x' })),
    waitFor(() => upstream.calls.length > 50).then(() => stint.reload()),
  ]);
  assert.deepEqual(counts, { 200: 300 });
  assert.equal(upstream.calls.length, 300);
});

test('a silent upstream times out, a cut answer is cut, and idle connections close', async () => {
  const streams: any[] = [];
  const upstream = await startHttp2Upstream((stream, headers) => {
    streams.push(stream);
    if (headers[':path'] === '/silent') return;
    stream.respond({ ':status': 200 });
    stream.write('half', () => headers[':path'] === '/cut' && stream.destroy(new Error('cut')));
  });
  const timeouts = { answer: '300ms', silence: '300ms', keepalive: '100ms' };
  const stint = await startStint(configFor(upstream.url, { timeouts }));
  assert.equal((await stint.call('/silent', by())).status, 504);
  await waitFor(() => streams[0].rstCode === constants.NGHTTP2_CANCEL);
  await assert.rejects(stint.call('/stalled', by()));
  await assert.rejects(stint.call('/cut', by()));
  await waitFor(() => upstream.sockets.every((socket) => socket.destroyed));
});

test('an upstream that speaks only HTTP/1.1 is named as such, and nothing is charged', async () => {
  const stint = await startStint(configFor((await startUpstream()).url));
  assert.equal((await stint.call('/', by())).status, 502);
  assert.match((await stint.waitForLog('upstream_failed')).message, /does not speak HTTP\/2/);
  assertHas(await stint.limit('acme', 'monthly'), { used: 0, held: 0 });
});
