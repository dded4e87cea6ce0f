// The packages in clients/, in the same small application on Express and on FastAPI.
import http from 'node:http';
import { join } from 'node:path';
import express from 'express';

import { freePort } from '../../scripts/ports.ts';
import { metered, Stint as Client } from '../../clients/node/src/index.ts';
import {
  ADMIN_TOKEN,
  assert,
  assertHas,
  by,
  call,
  deadUrl,
  eventually,
  listen,
  ROOT,
  startDeciding,
  startUpstream,
  test,
} from './support/index.ts';
import { PYTHON, startProgram } from './support/programs.ts';

type Start = (url: string, whenAway: 'refuse' | 'allow', timeoutMs: number) => Promise<string>;

const APPLICATIONS: Record<string, Start> = {
  async Express(url, whenAway, timeoutMs) {
    const stint = new Client({ url, token: ADMIN_TOKEN, timeoutMs });
    const app = express().set('env', 'test');
    app.get('/plain', async (_, response) => {
      const checked = await stint.check({ tenant: 'acme', cost: 2 });
      await stint.release((await stint.hold({ tenant: 'acme' })).hold!);
      await stint.record([{ call: checked.call, usage: { usd: '0.5' } }]);
      response.json(checked.headers['x-quota-remaining']);
    });
    const ask = (request) => ({ route: request.path.slice(1) });
    app.use(metered(stint, { ask, whenAway, onError: () => {} }));
    app.get('/report', (request, response) => {
      request.stint.used = { cost: 3, usage: { images: 2 } };
      response.json(request.stint.verdict?.tenant ?? null);
    });
    app.get('/api', () => Promise.reject(new Error('on purpose')));
    return (await listen(http.createServer(app))).url;
  },
  async FastAPI(url, whenAway, timeoutMs) {
    const port = await freePort();
    return startProgram(
      [PYTHON, '-B', '-m', 'uvicorn', '--port', `${port}`, 'fastapi_app:app'],
      port,
      {
        PYTHONPATH: ['clients/python', 'tests/e2e/support']
          .map((path) => join(ROOT, path))
          .join(':'),
        STINT_URL: url,
        STINT_TOKEN: ADMIN_TOKEN,
        WHEN_AWAY: whenAway,
        TIMEOUT: `${timeoutMs / 1000}`,
      },
    );
  },
};

for (const [name, start] of Object.entries(APPLICATIONS)) {
  test(`${name} holds, settles by the status, and passes on headers and refusals`, async () => {
    const { stint, total } = await startDeciding({ monthly: { quota: 9, per: 'month' } });
    const origin = await start(stint.controlUrl, 'allow', 20_000);
    const report = await call(origin, '/report', by());
    assert.equal(report.json, 'acme');
    assertHas(report.headers, { 'x-quota-limit': '9', 'x-quota-remaining': '4' });
    assert.equal((await call(origin, '/api', { headers: { 'x-api-key': by().key } })).status, 500);
    await eventually(async () =>
      assertHas(await total(), { requests: 1, credits: 3, images: 2, errors_5xx: 1 }),
    );
    assert.equal((await call(origin, '/plain')).json, '4');
    assertHas(await total(), { requests: 2, credits: 5, usd: '0.5' });

    const refused = await call(origin, '/report', by());
    assertHas(refused.json, {
      status: 429,
      code: 'quota_exceeded',
      remaining: 4,
      limits: undefined,
    });
    assert.equal(refused.headers['retry-after'], `${refused.json.retry_after}`);
    const stranger = await call(origin, '/report', { headers: { origin: 'x'.repeat(300) } });
    assertHas(
      { ...stranger.json, ...stranger.headers },
      { status: 401, 'www-authenticate': 'Bearer' },
    );
    // A mistake of the application's is not Stint being away.
    assert.equal((await call(origin, '/no-such-route', by())).status, 500);
  });

  test(`${name} does as it is told when Stint is down or silent`, async () => {
    const silent = await startUpstream(() => {});
    const [closed, open] = [
      await start(silent.url, 'refuse', 100),
      await start(await deadUrl(), 'allow', 100),
    ];
    assertHas((await call(closed, '/report', by())).json, { status: 503, code: 'unavailable' });
    assertHas(await call(open, '/report', by()), { status: 200, text: 'null' });
  });
}

test('Express charges what the handler used after its caller left', async () => {
  const { stint, total } = await startDeciding();
  const client = new Client({ url: stint.controlUrl, token: ADMIN_TOKEN, timeoutMs: 20_000 });
  const app = express().use(metered(client, { ask: { tenant: 'acme', ttl: '1h' } }));
  app.get('/', (request, response) => {
    response.once('close', async () => {
      await total();
      request.stint.used = { cost: 30 };
      response.json('too late');
    });
    caller.destroy();
  });
  const caller = http.get((await listen(http.createServer(app))).url).on('error', () => {});
  await eventually(async () => assertHas(await total(), { requests: 1, credits: 30 }));
});
