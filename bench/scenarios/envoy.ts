import { freePort } from '../../scripts/ports.ts';
import { type Scenario } from '../support/bench.ts';
import { compare } from '../support/compare.ts';
import { counted, http2Load, type Call } from '../support/http2_load.ts';
import { ADMIN_TOKEN, meteredPolicy, startStint } from '../support/stint.ts';

/** A protobuf field of text or of a message. */
const field = (number: number, text: string): string =>
  String.fromCharCode(number * 8 + 2) + counted(text);

function callWith(key: string): Call {
  const entries = Object.entries({ key, route: 'api', remote_address: '203.0.113.7' });
  const descriptor = entries.map(([name, value]) => field(1, field(1, name) + field(2, value)));
  return {
    headers: {
      ':method': 'POST',
      ':scheme': 'http',
      ':authority': 'stint',
      ':path': '/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit',
      'content-type': 'application/grpc',
      te: 'trailers',
      authorization: `Bearer ${ADMIN_TOKEN}`,
    },
    body: Buffer.from(
      `\0\0\0\0${counted(field(1, 'api') + field(2, descriptor.join('')))}`,
      'latin1',
    ),
  };
}

export default {
  title: "A decision by Envoy's rate limit service, 16 at once on each connection",
  async run(bench) {
    const port = await freePort();
    const config = {
      ...meteredPolicy(bench.keys),
      envoy: `127.0.0.1:${port}`,
      routes: [{ name: 'api' }],
    };
    await compare(bench, {
      request: '',
      load: http2Load(callWith, false),
      contenders: { stint: async () => ({ ...(await startStint(bench, config)), port }) },
      goals: {},
    });
  },
} satisfies Scenario;
