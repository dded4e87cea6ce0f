import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

import {
  BUFFERED_LOG,
  keptUpstream,
  LIMIT_ZONES,
  LIMITS,
  startNginx,
  startUpstream,
} from '../peers/nginx.ts';
import type { Scenario } from '../support/bench.ts';
import { compare } from '../support/compare.ts';
import { http2Load, type Call } from '../support/http2_load.ts';
import { meteredPolicy, startStint } from '../support/stint.ts';

const callWith = (key: string): Call => ({
  headers: {
    ':method': 'GET',
    ':scheme': 'https',
    ':authority': 'api.example.com',
    ':path': '/v1/items/42',
    'x-api-key': key,
  },
});

export default {
  title: 'A proxied call over HTTP/2 and TLS, 16 at once on each connection',
  async run(bench) {
    const upstream = await startUpstream(bench, '{"id":42,"name":"widget","in_stock":true}');
    const [certificate, key] = ['cert.pem', 'key.pem'].map((name) => join(bench.directory, name));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=bench';
    execFileSync('openssl', [...request.split(' '), '-out', certificate, '-keyout', key], {
      stdio: 'pipe',
    });
    const config = {
      ...meteredPolicy(bench.keys),
      upstreams: { app: { url: `http://127.0.0.1:${upstream}` } },
      routes: [{ name: 'api', match: '/*', upstream: 'app' }],
    };
    const tls = `ssl_protocols TLSv1.3; ssl_certificate ${certificate}; ssl_certificate_key ${key};`;
    await compare(bench, {
      request: '',
      load: http2Load(callWith, true),
      contenders: {
        stint: () => startStint(bench, config, { certificate, key }),
        nginx: () =>
          startNginx(bench, {
            listen: 'ssl http2',
            http: tls + BUFFERED_LOG + LIMIT_ZONES + keptUpstream(upstream),
            location: `${LIMITS} proxy_pass http://app;`,
          }),
      },
      goals: {},
    });
  },
} satisfies Scenario;
