// The way into the queue: after other fallbacks, and with a caller that leaves.
import {
  assert,
  by,
  gateway,
  request,
  startStint,
  startUpstream,
  test,
  waitFor,
} from './support/index.ts';
import { DAY_MS, FRIDAY, queueMetric, reaches } from './support/queue.ts';

const LIST = [{ failover: 'spare' }, 'queue'];

/** The spare's quota for the year is spent by one call. */
async function startWithSpare(app: object) {
  const upstream = await startUpstream();
  const upstreams = {
    app: { url: upstream.url, ...app },
    spare: { reply: { body: 'spare' }, limits: { yearly: { quota: 1, per: 'year' } } },
  };
  return { upstream, stint: await startStint({ ...gateway(''), upstreams }, { time: FRIDAY }) };
}

test("a queued call waits for its own upstream's quota, and not for its failover's", async () => {
  const limits = { daily: { quota: 1, per: 'day', on_exceed: LIST } };
  const { stint } = await startWithSpare({ limits });
  assert.deepEqual(await stint.statuses(2, '/', by()), [200, 200]);
  const { status, headers } = await stint.call('/', by());
  assert.equal(status, 202);
  assert.ok(Math.abs(+headers['retry-after'] - 14 * 3600) < 120, headers['retry-after']);
  stint.clock.advance(DAY_MS);
  assert.equal((await reaches(stint, headers.location, 'done')).response.body, 'ok');
});

test("a call queued for a failure does not wait for its failover's quota", async () => {
  const { stint, upstream } = await startWithSpare({ on_error: LIST });
  upstream.respond = (response) => response.writeHead(upstream.calls.length > 2 ? 200 : 500).end();
  assert.equal((await stint.call('/', by())).text, 'spare');
  const { status, headers } = await stint.call('/', by());
  assert.deepEqual([status, headers['retry-after']], [202, '1']);
  await reaches(stint, headers.location, 'done');
});

test('a caller may hang up while its call is read or saved, and only whole calls run', async () => {
  const limits = { daily: { quota: 0, per: 'day', on_exceed: 'queue' } };
  const upstream = await startUpstream();
  const stint = await startStint(gateway(upstream.url, limits));
  for (let index = 0; index < 20; index++) {
    const caller = await stint.connect();
    const body = index % 2 ? 'whole' : 'wh';
    caller.socket.write(request('POST /', 'Content-Length: 5') + body, () =>
      caller.socket.destroy(),
    );
  }
  const last = await stint.call('/', by('acme', { body: 'whole' }));
  await stint.reload(gateway(upstream.url));
  await reaches(stint, last.headers.location, 'done');
  await waitFor(async () => (await queueMetric(stint, 'calls')) === 0);
  assert.deepEqual(new Set(upstream.calls.map(({ body }) => `${body}`)), new Set(['whole']));
});
