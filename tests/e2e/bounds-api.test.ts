import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

import { startAlerting, startReceiver } from './support/alerts.ts';
import { startExporting } from './support/exports.ts';
import { bound, edge, letters, named, padded, times, UNSANITIZED } from './support/bounds.ts';
import {
  ADMIN_TOKEN,
  assert,
  collect,
  connectHttp2,
  defer,
  eventually,
  KEY,
  request,
  shared,
  startGateway,
  startUpstream,
  waitFor,
} from './support/index.ts';

const THREADS = 4; // Those of libuv's pool.
const ADMIN = { authorization: `Bearer ${ADMIN_TOKEN}` };
const world = shared(async () => (await startGateway({ cap: { quota: 9, per: 'day' } })).stint);
const api = async (path: string, options = {}) => (await world()).control(path, options);

/** Opens `count` streams, a hundred to a connection, and returns once Stint has read their heads. */
async function openMany(origin: string, count: number, headers: object) {
  const [streams, answers] = [[], []];
  while (streams.length < count) {
    const { session, open } = await connectHttp2(origin);
    for (let room = 100; room > 0 && streams.length < count; room--) streams.push(open(headers));
    answers.push(...streams.slice(answers.length).map(collect));
    // A ping overtakes the heads that were queued with it, but not those before.
    for (let pings = 0; pings < 2; pings++) await new Promise((resolve) => session.ping(resolve));
  }
  return { streams, answers };
}

/** Keeps Stint's writes waiting, and with them its threads, until the result is called. */
async function lockStore(stint) {
  const shell = spawn('sqlite3', [join(stint.dataDirectory, 'stint.db')]);
  defer(() => shell.kill());
  shell.stdin.write('.timeout 10000\nBEGIN IMMEDIATE; SELECT 1;\n');
  await once(shell.stdout, 'data');
  return () => shell.stdin.end();
}

/** One more than `most` of these calls are made while no thread is free: only one is refused. */
async function assertUnderWay(origin: string, most: number, headers: object, cause: RegExp) {
  const stint = await world();
  const unlock = await lockStore(stint);
  const write = { ...ADMIN, ':method': 'DELETE', ':path': '/v1/links' };
  const writes = await openMany(stint.controlUrl, THREADS, write);
  const { answers } = await openMany(origin, most + 1, headers);
  unlock();
  const refused = (await Promise.all(answers)).filter(({ status }) => status !== 200);
  assert.equal(refused.length, 1);
  assert.match(`${refused[0].status} ${refused[0].text}`, cause);
  await Promise.all(writes.answers);
}

bound('Calls to the API that are under way', async (most) => {
  const read = { ...ADMIN, ':path': '/v1/plans' };
  await assertUnderWay((await world()).controlUrl, most - THREADS, read, /^503 .*under way/);
});

bound("Tenants' own reports that are under way", async (most) => {
  const view = { 'x-api-key': KEY, ':path': '/_stint/usage' };
  await assertUnderWay((await world()).url, most, view, /^503 .*too many reports/);
});

bound('Events that wait to be recorded', async (most, { status }) => {
  const stint = await world();
  const send = (size: number) =>
    stint.control('/v1/events', { body: '{"tenant":"acme","cost":0}'.padEnd(size) });
  await stint.admin('/v1/plans/brief', { method: 'PUT', json: {} });
  const unlock = await lockStore(stint);
  // A write that waits for the store has the lock that recording needs.
  const write = { ...ADMIN, ':method': 'DELETE', ':path': '/v1/plans/brief' };
  const writes = await openMany(stint.controlUrl, 1, write);
  const answers = times(most / 2 ** 20 + 1, () => send(2 ** 20));
  await Promise.race(answers);
  const small = await send(0);
  unlock();
  assert.match(`${small.status} ${small.text}`, new RegExp(`^${status} .*too many events wait`));
  const refused = (await Promise.all(answers)).filter((answer) => answer.status !== 200);
  assert.equal(refused.length, 1);
  await Promise.all(writes.answers);
  assert.equal((await send(2 ** 20)).status, 200);
});

bound('Events from Stripe that are being received', async (most) => {
  const event = { ':method': 'POST', ':path': '/stripe/events' };
  const { streams, answers } = await openMany((await world()).controlUrl, most + 1, event);
  streams.forEach((stream) => stream.end());
  const refused = (await Promise.all(answers)).filter(({ status }) => status === 503);
  assert.equal(refused.length, 1);
  assert.match(refused[0].text, /too many signed events/);
});

edge('The body of an API call', { past: /1048576 bytes/ }, (size) =>
  api('/v1/plans/spacious', { method: 'PUT', body: '{}'.padEnd(size) }),
);

edge('One object, as JSON', { past: /65536 bytes/ }, (size) => {
  const plan = (body) => ({
    limits: { a: { rate: '1/s', on_exceed: { reply: { status: 200, body } } } },
  });
  return api('/v1/plans/large', {
    method: 'PUT',
    body: padded(size, (pad) => JSON.stringify(plan(pad))),
  });
});

/** The text, and blank lines up to `size`. */
function filled(text: string, size: number) {
  const body = Buffer.alloc(size, `${' '.repeat(4095)}\n`);
  body.write(text);
  return { body };
}

edge(
  'A CSV file to import',
  { past: /268435456 bytes/, timeout: 300_000, ...UNSANITIZED },
  (size) => api('/v1/import?dry_run=true', filled('tenant\nann\n', size)),
);

edge('Its columns', { past: /more than 256 columns/ }, (count) => {
  const others = times(count - 1, (index) => `n${index}`);
  return api(`/v1/import?dry_run=true&ignore=${others}`, {
    body: `tenant,${others}\nann,${others}\n`,
  });
});

edge('Its titles and header', { past: /in its first 64 KiB/ }, (size) =>
  api('/v1/import?dry_run=true', { body: `${padded(size, (pad) => `${pad}\ntenant`)}\nann\n` }),
);

edge('A price file to import', { past: /33554432 bytes/ }, (size) => {
  const model = {
    litellm_provider: 'openai',
    mode: 'chat',
    input_cost_per_token: 1e-6,
    output_cost_per_token: 1e-6,
  };
  return api('/v1/prices/import', filled(JSON.stringify({ model }), size));
});

edge(
  'A page of a list or a report',
  { past: /to 1000/ },
  ...['tenants', 'audit', 'usage'].map((list) => (size) => api(`/v1/${list}?limit=${size}`)),
);

edge('A page of events', { past: /to 10000/ }, (size) => api(`/v1/events?limit=${size}`));

edge("A report's `offset`", { past: /to 10000000/ }, (size) =>
  api(`/v1/usage?limit=1&offset=${size}`),
);

edge("An adjustment's reason", { past: /512/ }, (size) =>
  api('/v1/adjustments', {
    json: { tenant: 'acme', unit: 'credits', amount: 1, reason: letters(size) },
  }),
);

edge("A customer link's `ttl`", { past: /at most 30d/ }, (ms) =>
  api('/v1/tenants/acme/links', { json: { ttl: `${ms}ms` } }),
);

bound('Sessions of a token', async (most) => {
  async function signIn() {
    const { headers, json } = await api('/v1/session', { method: 'POST' });
    const proof = { cookie: headers['set-cookie'][0].split(';')[0], 'stint-session': json.proof };
    return async () => (await api('/v1/session', { key: undefined, headers: proof })).status;
  }
  const statusOfOldest = await signIn();
  for (let count = 1; count < most; count++) await signIn();
  assert.equal(await statusOfOldest(), 200);
  await signIn();
  assert.equal(await statusOfOldest(), 401);
});

edge('The window of the live series', { past: /window/ }, (ms) => api(`/v1/live?window=${ms}ms`));

bound('Projects in one step of it', async (most) => {
  const config = {
    projects: named(most + 1, () => ({})),
    tenants: named(most + 1, (index) => ({ project: `n${index}` })),
  };
  const { stint } = await startGateway({}, config, { time: '2027-03-10T10:00Z' });
  const time = '2027-03-10T09:59:55Z';
  await stint.admin('/v1/events', {
    json: times(most + 1, (index) => ({ tenant: `n${index}`, time })),
  });
  const callsOf = async (query: string) =>
    (await stint.admin(`/v1/live?${query}`)).points.reduce((sum, { calls }) => sum + calls, 0);
  await eventually(async () => assert.equal(await callsOf(''), most + 1));
  assert.deepEqual(
    [await callsOf(`project=n${most - 1}`), await callsOf(`project=n${most}`)],
    [1, 0],
  );
});

bound('Quotas that are examined for concentration', async (most) => {
  const { stint } = await startGateway(
    {},
    {
      routes: [{ name: 'one' }, { name: 'other' }],
      tenants: named(most + 1, () => ({ limits: { cap: { quota: 9, per: 'month', alerts: [] } } })),
    },
    { time: '2027-03-10T10:00Z' },
  );
  const json = times(most + 1, (index) => ({
    tenant: `n${index}`,
    route: 'one',
    cost: index ? 9 : 8,
  }));
  await stint.admin('/v1/check', { json });
  const { items } = await stint.admin('/v1/limits/concentrated?limit=1000');
  assert.deepEqual([items.length, items.some(({ tenant }) => tenant === 'n0')], [most, false]);
});

/** Stint with these tenants, whose every call is refused. */
async function startRefusing(count: number) {
  const plans = { none: { limits: { cap: { quota: 0, per: 'day', alerts: [] } } } };
  const { stint } = await startGateway(
    {},
    { plans, tenants: named(count, () => ({ plan: 'none' })) },
  );
  const refuse = (tenant: string, users: string[]) =>
    stint.admin('/v1/check', { json: users.map((user) => ({ tenant, user })) });
  const usersOf = async (tenant: string) =>
    (await stint.admin(`/v1/refusals?tenant=${tenant}`)).items.map(({ user }) => user);
  return { stint, refuse, usersOf };
}

bound('Recent refusals of a tenant', async (most) => {
  const { refuse, usersOf } = await startRefusing(1);
  const users = times(most + 1, (index) => `n${index}`);
  await refuse('n0', users.slice(0, most));
  assert.deepEqual((await usersOf('n0')).reverse(), users.slice(0, most));
  await refuse('n0', users.slice(most));
  assert.deepEqual((await usersOf('n0')).reverse(), users.slice(1));
});

bound('Recent refusals in all', async (most) => {
  const users = times(16, (index) => `n${index}`);
  const { stint, refuse, usersOf } = await startRefusing(most / users.length);
  const all = times(most / users.length, (index) =>
    users.map((user) => ({ tenant: `n${index}`, user })),
  ).flat();
  while (all.length) await stint.admin('/v1/check', { json: all.splice(0, 1000) });
  assert.equal((await usersOf('n0')).length, users.length);
  await refuse('n1', ['another']);
  assert.equal((await usersOf('n0')).length, users.length - 1);
});

bound('Alerts in an hour from a limit by address, user or model', async (most) => {
  const limits = { each: { quota: 1, per: 'day', each: 'user', alerts: 100 } };
  const { stint, settled } = await startAlerting(limits, {}, { time: '2027-03-10T10:00Z' });
  await stint.admin('/v1/check', {
    json: times(most + 1, (index) => ({ key: KEY, user: `n${index}` })),
  });
  assert.equal((await settled()).length, most);
  assert.match((await stint.control('/metrics')).text, /^stint_alerts_withheld_total 1$/m);
});

/** Of one more than `most` messages, the last is sent only once the receiver answers. */
async function assertInFlight(stint, receiver, most: number, release: () => void) {
  const count = async (state) =>
    (await stint.admin(`/v1/deliveries?state=${state}&limit=1000`)).items.length;
  await receiver.waitForCalls(most);
  await eventually(async () =>
    assert.deepEqual([await count('sending'), await count('waiting')], [most, 1]),
  );
  release();
  await receiver.waitForCalls(most + 1);
}

bound('Messages in flight to one webhook', async (most) => {
  const alerts = times(most + 1, (index) => index + 1);
  const { stint, ops, spend } = await startAlerting({ cap: { quota: 9, per: 'lifetime', alerts } });
  const release = ops.server.hold();
  await spend(9);
  await assertInFlight(stint, ops.server, most, release);
});

bound('Messages in flight in all', async (most) => {
  const { server, channel } = await startReceiver();
  const release = server.hold();
  const tenants = named(most + 1, () => ({
    limits: { cap: { quota: 1, per: 'lifetime', alerts: 100 } },
    alerts: { channels: { own: channel } },
  }));
  const { stint } = await startGateway({}, { tenants });
  await stint.admin('/v1/check', { json: Object.keys(tenants).map((tenant) => ({ tenant })) });
  await assertInFlight(stint, server, most, release);
});

bound('Log lines that wait for their reader', async (most) => {
  const upstreams = { app: { reply: { status: 200, body: 'ok' } } };
  const { stint } = await startGateway({}, { upstreams, log: { calls: true } });
  const logged = () => stint.logs.filter(({ event }) => event === 'call').length;
  async function callUnread(count: number) {
    stint.process.stderr.pause();
    const caller = await stint.connect();
    caller.send(
      request('GET /', `Stint-User: ${letters(128)}`).repeat(count - 1) +
        request('GET /', 'Connection: close'),
    );
    await caller.untilClosed();
    stint.process.stderr.resume();
  }
  await callUnread(2);
  await waitFor(() => logged() === 2);
  const lineBytes = Math.max(
    ...stint.stderr
      .split('\n')
      .filter((line) => line.includes('"call"'))
      .map((line) => line.length),
  );
  // A line grows by a few digits as the calls are numbered.
  const fitting = Math.floor(most / (lineBytes + 10));
  await callUnread(fitting);
  await waitFor(() => logged() === 2 + fitting);
  // The writer may have taken up to as much again before it stalls.
  await callUnread(Math.ceil(2.2 * fitting));
  assert.match((await stint.waitForLog('log_dropped')).message, /^\d+ lines/);
});

bound('A batch of an export', async (most) => {
  let open;
  const gate = new Promise((resolve) => (open = resolve));
  const sink = await startUpstream((response) => gate.then(() => response.end()));
  const { stint, caughtUp } = await startExporting({ clickhouse: sink.url });
  const thousands = 25;
  for (let thousand = 0; thousand < thousands; thousand++) {
    const event = (index) => ({ tenant: 'acme', id: `${thousand}-${index}-${letters(240)}` });
    await stint.admin('/v1/events', { json: times(1000, event) });
  }
  open();
  await caughtUp();
  const [first, rest] = sink.calls
    .filter(({ body }) => body.length)
    .map(({ body }) => body.toString().split(/^/m));
  assert.ok(first.join('').length >= most && first.slice(0, -1).join('').length < most);
  assert.equal(new Set([...first, ...rest]).size, thousands * 1000);
});
