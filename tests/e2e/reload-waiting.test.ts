// Reloads that meet a call between its arrival and its admission.
import { setTimeout as sleep } from 'node:timers/promises';

import {
  assert,
  by,
  eventually,
  gateway,
  keyed,
  request,
  SANITIZED,
  startGateway,
  Stint,
  test,
  waitFor,
} from './support/index.ts';

const ONE_AT_A_TIME = { one: { concurrent: 1, on_exceed: 'wait', max_wait: '5min' } };

const untilOneWaits = (stint: Stint) =>
  waitFor(async () => /^stint_calls_waiting 1$/m.test((await stint.control('/metrics')).text));

/** One call is held at the upstream until `release`, and a second waits behind it. */
async function startWaiting(config = {}, options = by()) {
  const { stint, upstream } = await startGateway({}, { limits: ONE_AT_A_TIME, ...config });
  const release = upstream.hold();
  const first = stint.call('/', options);
  await upstream.waitForCalls(1);
  const waiting = stint.call('/', options);
  waiting.catch(() => {}); // An earlier failure is the one to report.
  await untilOneWaits(stint);
  const usual = { ...gateway(upstream.url), limits: ONE_AT_A_TIME };
  return { stint, upstream, usual, waiting, release: () => (release(), first) };
}

/** With an Idempotency-Key, the body is read before the call is admitted. */
async function startUpload(stint: Stint) {
  const caller = await stint.connect();
  caller.send(request('POST /', 'Idempotency-Key: 1', 'Content-Length: 2', 'Expect: 100-continue'));
  await caller.until(/100 Continue/);
  return async () => {
    caller.send('{}');
    await caller.until(/HTTP\/1.1 [2-5]\d\d /);
    return caller.statuses().at(-1);
  };
}

test('a slow upload does not slip past a quota that was added meanwhile', async () => {
  const { stint, upstream } = await startGateway();
  const finish = await startUpload(stint);
  await stint.reload(gateway(upstream.url, { monthly: { quota: 1, per: 'month' } }));
  await stint.call('/', by());
  assert.equal(await finish(), 429);
});

test('a slow upload does not outlive its key', async () => {
  const { stint, upstream } = await startGateway();
  const finish = await startUpload(stint);
  await stint.reload(gateway(upstream.url, {}, keyed('acme', { revoked: true })));
  assert.equal(await finish(), 401);
  assert.equal(upstream.calls.length, 0);
});

test('renaming a route fails no call that is on its way in', async () => {
  const { stint, upstream } = await startGateway();
  const finish = await startUpload(stint);
  const routes = [{ name: 'renamed', match: '/*', upstream: 'app' }];
  await stint.reload({ ...gateway(upstream.url), routes });
  assert.equal(await finish(), 200);
});

test('a waiting call whose upstream became a fixed reply is told to come again', async () => {
  const { stint, usual, waiting, release } = await startWaiting();
  await stint.reload({ ...usual, upstreams: { app: { reply: { body: 'closed' } } } });
  await release();
  assert.equal((await waiting).status, 503);
  assert.equal((await stint.call('/', by())).text, 'closed');
});

test('a waiting call without a key is refused once its route needs one', async () => {
  const routes = [{ name: 'api', match: '/*', upstream: 'app', auth: 'none' }];
  const { stint, upstream, usual, waiting, release } = await startWaiting({ routes }, {});
  await stint.reload(usual);
  await release();
  assert.equal((await waiting).status, 401);
  assert.equal(upstream.calls.length, 1);
});

test(
  'a waiting call does not keep every policy that it has seen',
  async () => {
    const MEGABYTE = 1 << 20;
    const { stint, usual, waiting, release } = await startWaiting({ workers: 1 });
    const bulk = { reply: { body: 'x'.repeat(2 * MEGABYTE) } };
    stint.configure({ ...usual, workers: 1, upstreams: { ...usual.upstreams, bulk } });
    const before = stint.residentBytes('RssAnon');
    for (let turn = 0; turn < 12; turn++) {
      await stint.reload();
      await sleep(220); // Nothing shows when the call has looked at the policy again.
    }
    await eventually(() => assert.ok(stint.residentBytes('RssAnon') - before < 16 * MEGABYTE));
    await release();
    assert.equal((await waiting).status, 200);
  },
  { skip: SANITIZED && 'a sanitizer has its own allocator' },
);
