import { startHaproxy } from '../peers/haproxy.ts';
import { proxying, startLimitingNginx, startUpstream } from '../peers/nginx.ts';
import { startRedisStack } from '../peers/redis.ts';
import { startRelay } from '../peers/relay.ts';
import type { Scenario } from '../support/bench.ts';
import { compare } from '../support/compare.ts';
import { printGoal } from '../support/report.ts';
import { meteredPolicy, startStint } from '../support/stint.ts';

export default {
  title: 'A proxied call: a small GET with a key, over kept connections',
  programs: ['relay'],
  async run(bench) {
    const upstream = await startUpstream(bench, '{"id":42,"name":"widget","in_stock":true}');
    const config = {
      ...meteredPolicy(bench.keys),
      upstreams: { app: { url: `http://127.0.0.1:${upstream}` } },
      routes: [{ name: 'api', match: '/*', upstream: 'app' }],
    };
    const entries = await compare(bench, {
      request: 'GET /v1/items/42 HTTP/1.1\r\nHost: api.example.com\r\nX-API-Key: {key}\r\n\r\n',
      contenders: {
        stint: () => startStint(bench, config),
        nginx: () => startLimitingNginx(bench, proxying(upstream)),
        haproxy: () => startHaproxy(bench, upstream),
        redis: () => startRedisStack(bench, proxying(upstream)),
        relay: () => startRelay(bench, upstream),
      },
      goals: { nginx: 0.85, redis: 1 / 3 },
    });
    const stint = entries.find(({ name }) => name === 'stint');
    if (stint) printGoal('MB resident when idle', stint.idleMegabytes, 30);
  },
} satisfies Scenario;
