// The config's fields, as src/policy/read_*.c reads them. tests/e2e/package-schema.test.ts holds
// the two together. Rules between fields are left to `stint check`.
import {
  amount,
  choice,
  count,
  duration,
  either,
  flag,
  listOf,
  mapOf,
  money,
  named,
  object,
  rate,
  share,
  size,
  some,
  text,
  texts,
} from './schema-parts.mjs';

const pairs = mapOf(text);
const modelMap = either(text, pairs);
const unpriced = choice('refuse allow');
const reply = named('reply', object({ status: count, headers: pairs, body: {} }));
const failover = object(
  { 'upstream path': text, models: modelMap, parameters: pairs, uncapped: flag },
  'upstream',
);
const reroute = named(
  'reroute',
  object({ reply, failover: either(text, failover), downgrade: modelMap }),
);
const onError = some(either(choice('block stale queue'), reroute));

const limit = named(
  'limit',
  object({
    rate,
    'burst quota': amount,
    per: choice('minute hour day week month year lifetime'),
    'concurrent hold_output max_waiting': count,
    'over grace max_wait': duration,
    ceiling: either(amount, share),
    alerts: some(count),
    unit: text,
    each: some(choice('ip tenant key user route model')),
    'routes models': texts,
    unpriced,
    on_exceed: some(either(choice('block warn overage wait stale queue'), reroute)),
  }),
);
const limits = mapOf(limit);
const calendar = { 'timezone anchor': text };
const anonymous = named('anonymous', object({ limits, ...calendar }));
const modelTerms = {
  'allow_models deny_models': texts,
  max_input: named(
    'inputCap',
    object({
      characters: count,
      tokens: either(count, { const: 'auto' }),
      on_exceed: choice('block truncate'),
    }),
  ),
  unpriced,
};

const breaker = object({
  'min_calls probes': count,
  'failure_rate slow_rate': share,
  'slow open': duration,
});
const upstream = named(
  'upstream',
  object({
    url: texts,
    reply,
    'headers query': pairs,
    price: money,
    api: choice('openai anthropic gemini'),
    'key provider ca_file': text,
    'forward_key preserve_host': flag,
    protocol: choice('http1 http2'),
    timeouts: object({ 'connect answer silence keepalive': duration }),
    on_error: onError,
    error_if: mapOf(some(either(text, flag))),
    breaker: either(flag, breaker),
    limits,
    ...calendar,
    ...modelTerms,
  }),
);

const caching = object({
  'ttl stale': duration,
  'shared body ignore_order': flag,
  'ignore ignore_case ignore_spaces': texts,
});
const route = named(
  'route',
  object(
    {
      'name match upstream strip': text,
      'host models': texts,
      auth: choice('none key'),
      cost: count,
      price: money,
      'passthrough enforce resend': flag,
      cache: either(flag, caching),
      idempotency: choice('optional required off'),
      on_error: onError,
      anonymous,
      limits,
      ...calendar,
      ...modelTerms,
    },
    'name',
  ),
);

const tariff = named(
  'tariff',
  object({
    'included per': amount,
    price: money,
    tiers: some(object({ up_to: amount, price: money }, 'price')),
  }),
);
const pricing = object({
  currency: text,
  'base exchange_rate': money,
  'usage overage': mapOf(tariff),
  cost: object({ markup: share, included: money }),
});

const channels = mapOf(
  named(
    'channel',
    object({
      'webhook slack': text,
      'email secret': texts,
      types: some(
        choice(
          'quota.threshold quota.forecast spending.runaway breaker.opened export.stuck period.waiting alert.test',
        ),
      ),
    }),
  ),
);

const key = object({
  'secret sha256 plan expires previous_sha256 previous_until': text,
  revoked: flag,
  'addresses origins routes': texts,
  limits,
  ...modelTerms,
});
const tenant = object({
  'plan parent project plan_claimed stripe_customer': text,
  'inherit suspended': flag,
  alerts: object({ channels }),
  keys: mapOf(key),
  limits,
  ...calendar,
  ...modelTerms,
});
const token = object(
  {
    'secret sha256 project expires': text,
    role: choice('system_admin project_admin viewer decide_only'),
  },
  'role',
);

/** @param {string} names @param {string} ending */
const each = (names, ending) => names.replace(/\S+/g, `$&_${ending}`);
const prices = {
  [each('input cached_input cache_write cache_write_1h output', 'per_million')]: money,
  [each('audio_input cached_audio_input audio_output image_output', 'per_million')]: money,
  [each('web_search file_search containers images requests', 'per_thousand')]: money,
};
const period = {
  ...prices,
  tiers: listOf(named('priceTier', object({ above: count, ...prices }))),
};
const priceList = {
  ...period,
  schedule: listOf(
    named('pricePeriod', object({ 'from daily_from daily_until': text, ...period })),
  ),
};
const model = named(
  'model',
  object({
    ...priceList,
    'flex batch priority': named('priceList', object(priceList)),
    [each('flex batch priority fast us', 'factor')]: money,
    'context_window max_output': count,
    tokenizer: choice('o200k cl100k claude gemini other'),
  }),
);

const port = {
  address: text,
  tls: some(named('certificate', object({ 'certificate key': text }, 'certificate'))),
};
const listener = named('listener', either(text, object(port, 'address')));
const envoy = object(
  {
    ...port,
    auth: choice('token none'),
    entries: object({ 'key tenant route ip user report': texts }),
  },
  'address',
);

const issuer = named(
  'issuer',
  object(
    {
      'issuer secret public_key jwks ca_file tenant_prefix project': text,
      audience: texts,
      'refresh leeway': duration,
      claims: object({ 'tenant plan user': text }),
      create_tenants: flag,
    },
    'issuer',
    'audience',
  ),
);

const cluster = named(
  'cluster',
  object(
    {
      redis: texts,
      'postgres username password prefix ca_file certificate key': text,
      'sentinel sentinel_username sentinel_password': text,
      'timeout retire_after': duration,
      on_store_failure: choice('refuse share'),
    },
    'redis',
    'postgres',
  ),
);

const sink = either(
  object({ 'clickhouse table username password ca_file': text, every: duration }, 'clickhouse'),
  object({ 'postgres table': text, every: duration }, 'postgres'),
  object({ directory: text, rotate_size: size, 'rotate_after every': duration }, 'directory'),
);

export const config = object({
  listen: some(listener),
  'control resp': listener,
  envoy: either(text, envoy),
  'data_dir admin_token default_plan notice': text,
  'workers ipv6_prefix max_holds max_connections': count,
  'trusted_proxies resolvers units': texts,
  'max_retry_after hold_wait': duration,
  'buffers max_llm_body': size,
  ratelimit_headers: choice('draft-6 draft-7 draft-8 draft-12 none'),
  timeouts: object({ 'head body send idle drain': duration }),
  cors: object({ origins: texts, credentials: flag, max_age: duration }, 'origins'),
  ledger: object({ keep: duration, max_size: size }),
  cache: object({ 'memory disk max_body max_answer': size }),
  idempotency: object({ keep: duration, max_ids: count, 'max_body max_answer disk': size }),
  billing: object({ close_after: duration }),
  stripe: object({ 'key url webhook_secret': text, meters: pairs, every: duration }, 'key'),
  cluster,
  alerts: object({
    channels,
    allow_internal: flag,
    stuck_after: duration,
    smtp: object({ 'url from username password ca_file': text, tls: flag }, 'url', 'from'),
    runaway: object({ 'factor credits': count, usd: money }),
  }),
  export: mapOf(sink),
  queue: object({
    'max_calls max_tenant_calls running attempts': count,
    'max_size max_tenant_size max_body max_answer results': size,
    'max_age keep': duration,
    webhook: some(
      named('queueWebhook', object({ 'url secret': text, tenants: texts }, 'url', 'secret')),
    ),
  }),
  counters: object({ 'per_limit total': count }),
  customer_page: object({ 'name logo color url': text, 'embed_origins routes': texts }),
  log: object({ level: choice('debug info warning error'), calls: flag }),
  jwt: some(issuer),
  anonymous,
  limits,
  ...calendar,
  ...modelTerms,
  upstreams: mapOf(upstream),
  routes: listOf(route),
  projects: mapOf(object({ limits, ...calendar, ...modelTerms })),
  plans: mapOf(object({ project: text, pricing, limits, ...modelTerms })),
  tenants: mapOf(tenant),
  tokens: mapOf(token),
  models: mapOf(model),
});
