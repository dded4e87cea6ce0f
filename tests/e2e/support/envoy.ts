// A client of the Envoy door, on the official gRPC library.
import { join } from 'node:path';
import grpc from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';

import { ADMIN_TOKEN, type Stint } from './stint.ts';
import { defer, ROOT } from './test.ts';

export const RATE_LIMIT_METHOD = '/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit';

const messages: any = loadSync(join(ROOT, 'src/decide/envoy_messages.proto'), {
  keepCase: true,
  defaults: true,
  longs: Number,
  enums: String,
  bytes: String,
});
const encoded = (text: string | Buffer) => Buffer.from(text);
const decoded = (base64: string) => Buffer.from(base64, 'base64').toString();
const named = (pairs) =>
  Object.fromEntries(pairs.map(({ key, value }) => [decoded(key).toLowerCase(), decoded(value)]));

/** A descriptor's entries. `hits` and `negative` stand for its own two fields. */
function descriptorOf({ hits, negative, ...entries }: Record<string, any>) {
  return {
    entries: Object.entries(entries)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => ({ key: encoded(key), value: encoded(value) })),
    hits_addend: hits === undefined ? null : { value: hits },
    is_negative_hits: negative,
  };
}

function readable(response) {
  return {
    code: response.overall_code,
    codes: response.statuses.map(({ code }) => code),
    limits: response.statuses.map(
      ({ current_limit: limit, limit_remaining: remaining, duration_until_reset: reset }) =>
        limit && { ...limit, name: decoded(limit.name), remaining, reset: reset?.seconds },
    ),
    headers: named(response.response_headers_to_add),
    forUpstream: named(response.request_headers_to_add),
    problem: response.raw_body ? JSON.parse(decoded(response.raw_body)) : undefined,
  };
}

export const envoyAddress = (stint: Stint): string =>
  stint.logs.find(({ event }) => event === 'ready').envoy;

/** Returns a function that asks about some descriptors. An empty `token` sends none. */
export function envoyClient(stint: Stint, credentials = grpc.credentials.createInsecure()) {
  const client = new grpc.Client(envoyAddress(stint), credentials, {
    'grpc.enable_http_proxy': 0,
    'grpc.ssl_target_name_override': 'stint.test',
  });
  defer(() => client.close());
  return (descriptors: object[], { token = ADMIN_TOKEN, hits = 0 } = {}) =>
    new Promise<ReturnType<typeof readable>>((resolve, reject) =>
      client.makeUnaryRequest(
        RATE_LIMIT_METHOD,
        messages['envoy.Request'].serialize,
        messages['envoy.Response'].deserialize,
        { domain: encoded('api'), descriptors: descriptors.map(descriptorOf), hits_addend: hits },
        grpc.Metadata.fromHttp2Headers(token ? { authorization: `Bearer ${token}` } : {}),
        (error, response) => (error ? reject(error) : resolve(readable(response))),
      ),
    );
}
