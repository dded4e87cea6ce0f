import type { Scenario } from '../support/bench.ts';
import { compareDecisions } from '../support/doors.ts';
import { ADMIN_TOKEN } from '../support/stint.ts';

export default {
  title: 'A decision over HTTP: POST /v1/check with a key, a route and an address',
  run(bench) {
    // The key is last, where LuaJIT's hash of the request sees it. Otherwise wrk is the bottleneck.
    const body = (key: string): string => JSON.stringify({ route: 'api', ip: '192.0.2.1', key });
    const request = (credential: string, key: string): string =>
      `POST /v1/check HTTP/1.1\r\nHost: stint\r\n${credential}\r\n` +
      `Content-Type: application/json\r\nContent-Length: ${body(bench.keys[0]).length}\r\n\r\n${body(key)}`;
    return compareDecisions(
      bench,
      request(`Authorization: Bearer ${ADMIN_TOKEN}`, '{key}'),
      request('X-API-Key: {key}', bench.keys[0]),
    );
  },
} satisfies Scenario;
