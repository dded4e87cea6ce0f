/* site.h: the part of a policy that lives in the file alone: settings, upstreams and routes.
 * Every slice here is terminated, and lives as long as the site. */
#pragma once

#include "base/log.h"
#include "engine/counters.h"
#include "llm/api.h"
#include "policy/cache.h"
#include "policy/cluster.h"
#include "policy/customer_page.h"
#include "policy/exports.h"
#include "policy/issuer.h"
#include "policy/owner.h"
#include "policy/queue.h"
#include "policy/safeguards.h"

struct endpoint {
    struct slice host;
    uint16_t port;
    bool secure;
};

/* An answer that Stint gives by itself. */
struct reply {
    int64_t status;
    struct pairs headers;
    struct slice type;
    struct slice body;
};

struct upstream {
    struct owner owner;
    const struct endpoint *endpoints;
    size_t endpoint_count;
    struct slice base_path;    /* With no closing slash. */
    const struct reply *reply; /* In place of endpoints. */
    struct pairs headers;      /* Credentials, like `query`. */
    struct pairs query;
    enum llm_api api;
    struct slice key;                /* Also among the headers. */
    const struct provider *provider; /* Whose prices apply; may be NULL. */
    int64_t price;
    bool forward_key;
    bool preserve_host;
    enum upstream_protocol { PROTOCOL_HTTP1, PROTOCOL_HTTP2 } protocol;
    struct slice ca_file;
    struct upstream_timeouts {
        int64_t connect_ms;
        int64_t answer_ms;
        int64_t silence_ms;
        int64_t keepalive_ms;
    } timeouts;
    struct safeguards safeguards;
    /* The proxy's, set before the site is published. The breaker may be NULL. */
    struct origin *origin;
    struct breaker *breaker;
};

static inline bool upstream_has_credentials(const struct upstream *upstream)
{
    return upstream->headers.count > 0 || upstream->query.count > 0;
}

static inline bool upstream_is_priced(const struct upstream *upstream)
{
    return upstream->price > 0 || upstream->api != API_NONE;
}

/* A path is read in two ways: as the standard has it, and as the most lenient servers do. */
enum reading { READING_STRICT, READING_LENIENT, READING_COUNT };

/* One segment of a route's path: `before`, then for a parameter anything, then `after`. */
struct path_segment {
    struct slice before[READING_COUNT];
    struct slice after[READING_COUNT];
    bool is_parameter;
};

struct pattern {
    struct slice text;    /* As it was written. */
    struct texts methods; /* Empty means all. */
    const struct path_segment *segments;
    size_t segment_count;
    bool open_ended; /* It ends in a star. */
};

enum idempotency { IDEMPOTENCY_OPTIONAL, IDEMPOTENCY_REQUIRED, IDEMPOTENCY_OFF };

struct route {
    struct owner owner;
    struct owner anonymous; /* Limits for calls that have no tenant. */
    struct pattern pattern;
    struct texts hosts;  /* Empty means all. */
    struct texts models; /* Likewise. */
    struct slice strip;
    struct slice upstream_name;
    const struct upstream *upstream; /* NULL if it is only for decisions. */
    int64_t cost;
    int64_t price; /* Its own, or else its upstream's. */
    bool has_own_price;
    bool passthrough;          /* For what cannot be metered at an LLM provider. */
    struct fallbacks on_error; /* In place of its upstream's. */
    bool resend;               /* A call that may have arrived can be sent again. */
    bool by_name_only;         /* It has no pattern, and only decisions can name it. */
    bool needs_key;
    bool enforce;
    enum idempotency idempotency;
    const struct cache_rules *cache; /* NULL if it caches nothing. */
    struct route_tally *tally;       /* The meter's, set before the site is published. */
};

enum dialect { DIALECT_6, DIALECT_7, DIALECT_8, DIALECT_12, DIALECT_NONE };

enum { WORKERS_MAX = 256 };

struct certificate_files {
    struct slice certificate;
    struct slice key;
};

struct listening {
    struct slice address; /* Empty if the port is off. */
    const struct certificate_files *certificates;
    size_t certificate_count; /* 0 without TLS. */
};

struct listenings {
    const struct listening *items;
    size_t count;
};

struct stripe_settings {
    struct slice key; /* Empty if Stripe is not used. */
    struct slice url; /* With no closing slash, and not terminated. */
    struct slice webhook_secret;
    struct pairs meters; /* Units, and the names of their events. */
    int64_t every_ms;
};

/* What an entry of an Envoy descriptor can mean. All but the last are named as in a decision. */
enum envoy_entry {
    ENTRY_KEY,
    ENTRY_TENANT,
    ENTRY_ROUTE,
    ENTRY_IP,
    ENTRY_USER,
    ENTRY_REPORT,
    ENTRY_COUNT
};
extern const char *const entry_names[ENTRY_COUNT];

struct envoy_settings {
    struct listening port;
    enum envoy_auth { ENVOY_AUTH_TOKEN, ENVOY_AUTH_NONE } auth;
    struct texts entries[ENTRY_COUNT]; /* The entry keys for each meaning. */
};

struct settings {
    struct listenings listen;
    struct listening control;
    struct listening resp; /* With no address, the Redis protocol is off. */
    struct envoy_settings envoy;
    struct slice data_dir;
    struct slice admin_token;
    int64_t workers; /* 0 is one for each core. */
    struct address_ranges trusted_proxies;
    struct texts resolvers;
    int64_t ipv6_prefix;
    int64_t max_retry_after_ms;
    int64_t hold_wait_ms;
    int64_t max_llm_body;
    int64_t buffer_bytes;
    enum dialect dialect;
    struct texts units;
    struct reference default_plan;
    struct caller_timeouts {
        int64_t head_ms;
        int64_t body_ms;
        int64_t send_ms;
        int64_t idle_ms;
        int64_t drain_ms;
    } timeouts;
    struct cors {
        struct texts origins; /* Empty if Stint leaves CORS to the upstream. */
        bool credentials;
        int64_t max_age_ms;
    } cors;
    struct ledger_settings {
        int64_t keep_ms;
        int64_t max_bytes;
    } ledger;
    struct cache_settings {
        int64_t memory_bytes;
        int64_t disk_bytes;
        int64_t max_body_bytes;
        int64_t max_answer_bytes;
    } cache;
    struct idempotency_settings {
        int64_t keep_ms;
        int64_t max_ids;
        int64_t max_body_bytes;
        int64_t max_answer_bytes;
        int64_t disk_bytes;
    } idempotency;
    struct alert_settings alerts;
    struct export_list exports;
    struct queue_settings queue;
    struct counter_bounds counters;
    struct billing_settings {
        int64_t close_after_ms;
    } billing;
    struct stripe_settings stripe;
    struct cluster_settings cluster;
    struct customer_page customer_page;
    struct slice notice; /* For the top of every web page. */
    int64_t max_holds;
    int64_t max_connections; /* On each port. */
    struct log_settings {
        enum log_level level;
        bool calls;
    } log;
};

struct site {
    struct settings settings;
    struct digest admin_digest; /* Of the admin token; set before the site is published. */
    struct issuers issuers;
    struct owner global;
    struct owner anonymous;
    struct upstream *upstreams;
    size_t upstream_count;
    struct route *routes;
    size_t route_count;
    GHashTable *routes_by_name;
    struct route_index *routes_by_path[READING_COUNT]; /* NULL where there are no routes. */
    bool has_caches;
    bool has_lenient_routes; /* Some route's path differs between the two readings. */
    bool has_llm_upstreams;
    void (*on_free)(struct site *site);
    uint32_t references; /* Counted by whoever holds the policy's write lock. */
    struct arena arena;
};

/* NULL if there is none. */
const struct route *site_route(const struct site *site, struct slice name);
const struct upstream *site_upstream(const struct site *site, struct slice name);

void site_release(struct site *site);
