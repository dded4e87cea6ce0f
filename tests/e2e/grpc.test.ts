import { once } from 'node:events';
import grpc from '@grpc/grpc-js';

import {
  assert,
  assertHas,
  deadUrl,
  defer,
  eventually,
  gateway,
  KEY,
  sleep,
  startStint,
  waitFor,
  test,
} from './support/index.ts';

const method = (name: string, requestStream: boolean, responseStream: boolean) => ({
  path: `/test.Echo/${name}`,
  requestStream,
  responseStream,
  requestSerialize: (text: string) => Buffer.from(text),
  responseSerialize: (text: string) => Buffer.from(text),
  requestDeserialize: String,
  responseDeserialize: String,
});
const SERVICE = {
  say: method('Say', false, false),
  gather: method('Gather', true, false),
  spell: method('Spell', false, true),
  chat: method('Chat', true, true),
};
const Client = grpc.makeGenericClientConstructor(SERVICE, 'Echo');
const metadata = (pairs: Record<string, string>) => grpc.Metadata.fromHttp2Headers(pairs);
const keyed = () => metadata({ authorization: `Bearer ${KEY}` });

/** A message that is a number asks for that status: at once from `say`, and last from `spell`. */
async function startServer() {
  const server = new grpc.Server();
  const chats: any[] = [];
  server.addService(SERVICE, {
    say: ({ request, metadata: sent }, reply) =>
      Number(request)
        ? reply({ code: Number(request), details: 'as asked' })
        : reply(null, request, metadata({ tenant: sent.get('stint-tenant')[0] })),
    gather(call, reply) {
      let all = '';
      call.on('data', (text) => (all += text)).on('end', () => reply(null, all));
    },
    spell(call) {
      for (const letter of call.request) call.write(letter);
      if (Number(call.request)) call.emit('error', { code: Number(call.request) });
      else call.end();
    },
    chat(call) {
      chats.push(call);
      call.on('data', (text) => call.write(text.toUpperCase())).on('end', () => call.end());
    },
  });
  const port = await new Promise((resolve) =>
    server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, got) =>
      resolve(got),
    ),
  );
  defer(() => server.forceShutdown());
  return { url: `http://127.0.0.1:${port}`, chats };
}

async function start(url: string, quota = 100, config = {}) {
  const stint = await startStint({
    ...gateway(url, { monthly: { quota, per: 'month' } }),
    upstreams: { app: { url, protocol: 'http2' } },
    routes: [{ name: 'echo', match: 'POST /test.Echo/*', upstream: 'app' }],
    ...config,
  });
  const client: any = new Client(new URL(stint.url).host, grpc.credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
  });
  defer(() => client.close());
  const say = (text: string, sent = keyed()) => outcome((done) => client.say(text, sent, done));
  return { stint, client, say };
}

/** Starts a call, and resolves with its status, messages and both sets of metadata. */
async function outcome(begin: (done) => any) {
  const messages: string[] = [];
  let headers = {};
  const call = begin((_, message) => message && messages.push(message));
  call.on('error', () => {}).on('data', (message) => messages.push(message));
  call.on('metadata', (got) => (headers = got.getMap()));
  const status: any = await new Promise((resolve) => call.on('status', resolve));
  await sleep(0);
  return { ...status, messages, headers, trailers: status.metadata.getMap() };
}

test('calls of all four kinds pass through, with their trailers', async () => {
  const { stint, client, say } = await start((await startServer()).url);
  const said = await say('hello');
  assertHas(said, { code: 0, messages: ['hello'], trailers: { tenant: 'acme' } });
  assertHas(said.headers, { 'x-quota-remaining': '99' });
  const big = 'x'.repeat(3_000_000);
  assert.ok((await say(big)).messages[0] === big);

  const gathered = await outcome((done) => {
    const call = client.gather(keyed(), done);
    for (const text of ['a', 'b', 'c']) call.write(text);
    return call.end();
  });
  assertHas(gathered, { code: 0, messages: ['abc'] });
  const spelled = await outcome(() => client.spell('abc', keyed()));
  assertHas(spelled, { code: 0, messages: ['a', 'b', 'c'] });
  const chatted = await outcome(() => {
    const call = client.chat(keyed());
    call.write('a');
    return call.on('data', (text) => (text.length < 3 ? call.write(`${text}a`) : call.end()));
  });
  assertHas(chatted, { code: 0, messages: ['A', 'AA', 'AAA'] });
  assertHas(await stint.limit('acme', 'monthly'), { used: 5, held: 0 });
});

test("Stint's own refusals are gRPC statuses that explain themselves", async () => {
  const { client, say } = await start((await startServer()).url, 1);
  assert.equal((await say('hello')).code, 0);
  const refused = await say('hello');
  assert.equal(refused.code, grpc.status.RESOURCE_EXHAUSTED);
  assertHas(JSON.parse(refused.details), { code: 'quota_exceeded', limit: 'monthly' });
  assert.ok(Number(refused.trailers['retry-after']) >= 1);
  assert.equal((await say('hello', metadata({}))).code, grpc.status.UNAUTHENTICATED);
  const lost = await outcome((done) =>
    client.makeUnaryRequest('/other.Thing/Do', Buffer.from, String, '', keyed(), done),
  );
  assert.equal(lost.code, grpc.status.UNIMPLEMENTED);
  const away = await start(await deadUrl());
  assert.equal((await away.say('hello')).code, grpc.status.UNAVAILABLE);
});

test("a server's failure is not charged, and a caller's mistake or deadline is", async () => {
  const { stint, client, say } = await start((await startServer()).url);
  const { INTERNAL, UNAVAILABLE, NOT_FOUND, DEADLINE_EXCEEDED } = grpc.status;
  assertHas(await say(`${INTERNAL}`), { code: INTERNAL, details: 'as asked' });
  const late = await outcome(() => client.spell(`${UNAVAILABLE}`, keyed()));
  assertHas(late, { code: UNAVAILABLE, messages: ['1', '4'] });
  assertHas(await stint.limit('acme', 'monthly'), { used: 0, held: 0 });

  assert.equal((await say(`${NOT_FOUND}`)).code, NOT_FOUND);
  const deadline = Date.now() + 60_000;
  await outcome(() => client.spell(`${DEADLINE_EXCEEDED}`, keyed(), { deadline }));
  assertHas(await stint.limit('acme', 'monthly'), { used: 2, held: 0 });
  await eventually(async () =>
    assertHas((await stint.usage()).total, { requests: 2, errors_4xx: 2, errors_5xx: 2 }),
  );
});

test('an open stream may be quiet, and its cancellation reaches the server', async () => {
  const server = await startServer();
  const { client } = await start(server.url, 100, { timeouts: { body: '500ms' } });
  const call = client.chat(keyed()).on('error', () => {});
  call.write('a');
  await once(call, 'data');
  await sleep(800);
  call.write('b');
  assert.deepEqual(await once(call, 'data'), ['B']);
  call.cancel();
  await waitFor(() => server.chats[0].cancelled);
});
