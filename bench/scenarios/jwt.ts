import { createHmac } from 'node:crypto';

import { startHaproxy } from '../peers/haproxy.ts';
import type { Bench, Scenario } from '../support/bench.ts';
import { compareProxying } from '../support/proxying.ts';

const SECRET = 'a-secret-of-thirty-two-bytes-for-the-benchmark';
const [ISSUER, AUDIENCE] = ['https://id.example.com/', 'https://api.example.com'];

/** More than a worker remembers, so that each is new to it when its turn comes again. */
const FRESH_TOKENS = 70_000;

function tokenFor(index: number, tenants: number): string {
  const exp = Math.floor(Date.now() / 1000) + 86_400;
  const tenant = `tenant-${index % tenants}`;
  const claims = { iss: ISSUER, aud: AUDIENCE, exp, tenant, sub: 'service', jti: `${index}` };
  const signed = [{ alg: 'HS256', typ: 'JWT' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${signed}.${createHmac('sha256', SECRET).update(signed).digest('base64url')}`;
}

async function compareTokens(
  bench: Bench,
  length: number,
  goals: Record<string, number>,
): Promise<void> {
  const rule = `http-request deny unless { req.hdr(x-api-key),jwt_verify(HS256,${SECRET}) -m int 1 }`;
  await compareProxying(bench, {
    config: { jwt: { issuer: ISSUER, audience: AUDIENCE, secret: SECRET } },
    load: { keys: Array.from({ length }, (_, index) => tokenFor(index, bench.keys.length)) },
    contenders: (upstream) => ({ haproxy: () => startHaproxy(bench, upstream, rule) }),
    goals,
  });
}

export default [
  {
    title:
      'A proxied call with a repeated HS256 JWT, which Stint checks once, HAProxy each time and nginx never',
    run: (bench) => compareTokens(bench, bench.keys.length, { nginx: 1, haproxy: 1 }),
  },
  {
    title: 'The same with a token that Stint has not seen. HAProxy checks its signature alone',
    run: (bench) => compareTokens(bench, FRESH_TOKENS, { haproxy: 1 }),
  },
] satisfies Scenario[];
