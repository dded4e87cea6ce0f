/* cache_rules.h: what HTTP (RFC 9111) and a route's settings allow a cache to do. No state. */
#pragma once

#include "net/message.h"
#include "policy/cache.h"

/* Of Cache-Control. A time that is not given is negative. */
struct directives {
    int64_t max_age_ms;
    int64_t shared_max_age_ms;
    int64_t stale_if_error_ms;
    bool no_store;
    bool no_cache;
    bool is_private;
    bool is_public;
    bool must_revalidate;
    bool proxy_revalidate;
};

struct directives directives_of(const struct headers *headers);

/* Whether the request asks for something that a whole stored answer cannot give. */
bool cache_is_bypassed(const struct request_head *request);

struct lifetime {
    int64_t born_ms;
    int64_t fresh_until_ms;
    int64_t until_ms;
};

/* False if the answer may not be stored. `is_personal` says that the request carried credentials
 * which the key does not tell apart. */
bool cache_lifetime(const struct cache_rules *rules, const struct response_head *head,
                    bool is_personal, int64_t now_ms, struct lifetime *out);

/* The names of the request headers that chose this answer, with commas between. */
struct slice cache_vary(struct arena *arena, const struct headers *headers);

/* Makes a stored answer's head a 304 if the caller has that answer already. */
void cache_apply_conditions(const struct request_head *request, struct response_head *head);
