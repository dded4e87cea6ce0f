// A paid provider behind a route that caches.
import { keyed, startStint, type Stint, type StintOptions } from './stint.ts';
import { waitFor } from './test.ts';
import { startUpstream } from './upstream.ts';

export const PROVIDER_KEY = 'the-provider-credential';
export const NOON = { time: '2027-03-10T12:00:00Z' };

export interface Caching extends StintOptions {
  /** Laid over the upstream, the route and the whole config. */
  upstream?: object;
  route?: object;
  config?: object;
}

/** Resolves once Stint has this many calls on its hands. */
export const inFlight = (stint: Stint, count: number) =>
  waitFor(async () =>
    (await stint.control('/metrics')).text.includes(`\nstint_calls_in_flight ${count}\n`),
  );

/** The provider numbers its answers, and gives them the headers in `provider.headers`. */
export async function startCache(cache: unknown, options: Caching = {}) {
  const upstream = await startUpstream((response) =>
    response.writeHead(provider.status, provider.headers).end(`answer ${upstream.calls.length}`),
  );
  const provider = Object.assign(upstream, { status: 200, headers: {} });
  const config = {
    upstreams: {
      maps: { url: provider.url, query: { key: PROVIDER_KEY }, price: 0.005, ...options.upstream },
    },
    routes: [{ name: 'geocode', match: '/*', upstream: 'maps', cache, ...options.route }],
    tenants: { acme: keyed('acme'), ann: keyed('ann') },
    ...options.config,
  };
  return { provider, config, stint: await startStint(config, options) };
}
