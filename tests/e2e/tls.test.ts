import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';

import {
  assert,
  assertHas,
  connectHttp2,
  defer,
  gateway,
  KEY,
  makeAuthority,
  request,
  startGateway,
  Stint,
  temporaryDirectory,
  test,
} from './support/index.ts';

const filesOf = ({ certFile, keyFile }) => ({ certificate: certFile, key: keyFile });
const secured = (files) => ({ address: '127.0.0.1:0', tls: files });
const secure = (url: string) => url.replace('http:', 'https:');

async function handshake(url: string, options: tls.ConnectionOptions = {}) {
  const address = { host: '127.0.0.1', port: Number(new URL(url).port) };
  const socket = tls.connect({ ...address, rejectUnauthorized: false, ...options });
  defer(() => socket.destroy());
  await once(socket, 'secureConnect');
  return socket.on('error', () => {});
}

async function namesAt(url: string, servername?: string) {
  return (await handshake(url, { servername })).getPeerCertificate().subjectaltname;
}

test('one TLS port serves HTTP/2 and HTTP/1.1, and tells the upstream of https', async () => {
  const { caFile, issue } = makeAuthority();
  const listen = secured(filesOf(issue('IP:127.0.0.1')));
  const { stint, upstream } = await startGateway({}, { listen });
  const ca = readFileSync(caFile);
  const { session, call } = await connectHttp2(secure(stint.url), { ca });
  assert.equal(session.alpnProtocol, 'h2');
  const big = 'x'.repeat(3_000_000);
  upstream.respond = (response, { body }) => response.end(body);
  assert.ok((await call({ 'x-api-key': KEY }, big)).text === big);

  const sent = https.request(secure(stint.url), { ca, method: 'PUT', auth: '', agent: false });
  const [answer] = await once(sent.setHeader('x-api-key', KEY).end(big), 'response');
  assert.ok((await text(answer)) === big);
  for (const { headers } of upstream.calls) assert.equal(headers['x-forwarded-proto'], 'https');
  assert.deepEqual(
    upstream.calls.map(({ headers }) => headers.via),
    ['2 stint', '1.1 stint'],
  );
});

test('a caller without TLS is told so, and one with an old TLS is refused', async () => {
  const listen = secured(filesOf(makeAuthority().issue('DNS:a.test')));
  const { stint } = await startGateway({}, { listen, timeouts: { head: '300ms' } });
  const answer = await stint.call();
  assert.equal(answer.status, 400);
  assert.match(answer.json.detail, /https:/);
  const old = { minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'ALL@SECLEVEL=0' } as const;
  await assert.rejects(handshake(stint.url, old), /protocol version/);
  assert.equal((await handshake(stint.url, { maxVersion: 'TLSv1.2' })).getProtocol(), 'TLSv1.2');
  assert.equal(await (await stint.connect()).untilClosed(), '');
});

test('a caller gets the certificate for the name that it asks for', async () => {
  const { issue } = makeAuthority();
  const all = ['DNS:a.test', 'DNS:*.b.test', 'DNS:c.test'].map((name) => filesOf(issue(name)));
  const { stint } = await startGateway({}, { listen: secured(all) });
  assert.equal(await namesAt(stint.url, 'x.b.test'), 'DNS:*.b.test');
  assert.equal(await namesAt(stint.url, 'C.test'), 'DNS:c.test');
  assert.equal(await namesAt(stint.url, 'other.test'), 'DNS:a.test');
  assert.equal(await namesAt(stint.url), 'DNS:a.test');
});

test('changed files are picked up, a bad one keeps the old, and connections go on', async () => {
  const { issue } = makeAuthority();
  const [first, second, third] = ['one', 'two', 'three'].map((name) => issue(`DNS:${name}.test`));
  const listen = secured(filesOf(first));
  const { stint, upstream } = await startGateway({}, { listen, control: listen });
  const early = await handshake(stint.url);

  copyFileSync(second.certFile, first.certFile);
  assert.match((await stint.waitForLog('certificate_failed')).message, /key does not belong/);
  assert.equal((await stint.tryReload()).event, 'reload_failed');
  assert.equal(await namesAt(stint.url), 'DNS:one.test');
  assert.equal((await stint.run('usage')).code, 0);

  const link = join(temporaryDirectory(), 'key');
  symlinkSync(second.keyFile, link);
  renameSync(link, first.keyFile);
  await stint.waitForLog('certificate_reloaded');
  assert.equal(await namesAt(stint.url), 'DNS:two.test');

  const other = secured(filesOf(third));
  await stint.reload({ ...gateway(upstream.url), listen: other, control: other });
  assert.equal(await namesAt(stint.controlUrl), 'DNS:three.test');
  assertHas(await stint.run('usage'), { code: 0, stderr: '' });
  early.write(request('GET /', 'Connection: close'));
  assert.match(await text(early), /^HTTP\/1.1 200/);

  const plain = await stint.tryReload({ ...gateway(upstream.url), control: other });
  assert.match(plain.message, /listen can change only with a restart/);
});

test('check says what is wrong with a certificate, and takes files as people save them', async () => {
  const { certFile, keyFile, cert, key } = makeAuthority().issue('DNS:a.test');
  const saved = (content: string | Buffer) => {
    const path = join(temporaryDirectory(), 'file.pem');
    writeFileSync(path, content);
    return path;
  };
  const check = (files) =>
    new Stint({ ...gateway('http://127.0.0.1:1'), listen: secured(files) }).run('check');
  const locked = execFileSync('openssl', [
    'pkey',
    '-in',
    keyFile,
    '-aes128',
    '-passout',
    'pass:abcd',
  ]);
  const cases: [unknown, RegExp][] = [
    [{ certificate: `${certFile}.gone`, key: keyFile }, /gone: No such file/],
    [{ certificate: keyFile, key: certFile }, /no PEM certificate/],
    [{ certificate: certFile }, /no PEM private key/],
    [{ certificate: certFile, key: saved(locked) }, /passphrase/],
    [{ certificate: saved(`${cert}${cert.subarray(0, 200)}`), key: keyFile }, /cut short/],
    [{ cert: certFile }, /certificate/],
    [null, /needs a certificate/],
  ];
  for (const [files, message] of cases) {
    const { code, stderr } = await check(files);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
  const both = saved(`\ufeff${key}${cert}`.replaceAll('\n', '\r\n'));
  assertHas(await check({ certificate: both }), { code: 0, stderr: '' });
});
