/* schema.h: the shapes that the file and the API share, and those of the file alone.
 * These check each object by itself; policy_check looks at what it refers to. */
#pragma once

#include "policy/reader.h"
#include "policy/site.h"

read_function read_limits;    /* struct limits */
read_function read_on_exceed; /* struct limit */
read_function read_on_error;  /* struct fallbacks */
read_function read_error_if;  /* struct error_signs */
read_function read_pairs;     /* struct pairs */
read_function read_anonymous; /* struct owner, from {limits}. */

/* Where a limit lists warn, overage or wait after a fallback, leaves it blocking up to there, and
 * makes the softened limit for the rest. */
void split_at_excess(struct arena *arena, struct limit *limit, int64_t reroute_ceiling);

/* Reads `timezone` and `anchor` out of an owner's object. */
bool read_schedule(struct reader *reader, json_t *object, struct owner *owner);

#define SCHEDULE_FIELDS ELSEWHERE("timezone"), ELSEWHERE("anchor")

read_function read_model_list; /* struct texts */
read_function read_model_map;  /* struct model_map, from a mapping or one name for all. */
read_function read_model_term; /* struct owner */
read_function read_unpriced;   /* bool */
read_function read_api;        /* enum llm_api */
read_function read_provider;   /* const struct provider * */

/* For a table whose target starts with its owner. */
/* clang-format off */
#define MODEL_TERM(word) {.name = (word), .read = read_model_term}
/* clang-format on */
#define MODEL_TERMS                                                                 \
    MODEL_TERM("allow_models"), MODEL_TERM("deny_models"), MODEL_TERM("max_input"), \
        MODEL_TERM("unpriced")

/* Only checks: a model is kept as its document. */
bool read_model_spec(struct reader *reader, json_t *value);

/* Once the rest of `object` has been read. */
bool finish_llm_upstream(struct reader *reader, json_t *object, struct upstream *upstream);
bool finish_llm_route(struct reader *reader, json_t *object, struct route *route);

/* A project, plan, tenant, token or model, with one reference; NULL if it is refused. A tenant's
 * `keys` are left to the caller. The reader's arena is not used. */
struct owner *read_owner(struct reader *reader, enum scope scope, struct slice name, json_t *value);

/* Likewise. It needs `secret` or `sha256`. */
struct key *read_key(struct reader *reader, struct id tenant, struct slice name, json_t *value);

/* Once the limit has its amount. */
bool read_thresholds(struct reader *reader, json_t *object, struct limit *limit);

read_function
    read_service_url;      /* struct slice; `detail` is its scheme, to which "s" may be added. */
read_function read_alerts; /* struct alert_settings */
read_function read_tenant_alerts; /* struct tenant_alerts * */
read_function read_exports;       /* struct export_list */

/* That the owner's channels have what they need of the site. */
bool check_channels(struct reader *reader, const struct site *site, const struct owner *owner);

read_function read_issuers;    /* struct issuers */
read_function read_listening;  /* struct listening */
read_function read_listenings; /* struct listenings */
read_function read_pricing;    /* struct plan, once it has its limits. */
read_function read_envoy;      /* struct envoy_settings */
read_function read_cluster;    /* struct cluster_settings */
read_function read_postgres;   /* struct slice: a connection string. */
read_function read_stripe;     /* struct stripe_settings */

read_function read_upstreams; /* struct site */
read_function read_routes;    /* struct site, once it has its upstreams. */
read_function read_reply;     /* const struct reply * */
read_function read_cache;     /* const struct cache_rules * */
read_function read_price;     /* int64_t, for one call. */

read_function read_webhook_secret; /* struct slice */

extern const struct field queue_fields[], customer_page_fields[]; /* struct queue_settings */

/* For an upstream that is otherwise complete: lists its secrets, and reads its breaker. */
bool finish_safeguards(struct reader *reader, json_t *object, struct upstream *upstream);

bool fail_unknown_upstream(struct reader *reader, const struct site *site, struct slice name);

/* The whole file but for its projects, plans and tenants. NULL if it is refused. */
struct site *read_site(struct reader *reader, json_t *document);
