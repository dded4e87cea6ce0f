/* cache.h: what a route says about caching its answers. */
#pragma once

#include "policy/owner.h"

struct cache_rules {
    int64_t ttl_ms;   /* 0 leaves it to the upstream's headers. */
    int64_t stale_ms; /* How long after that an answer is kept for the stale fallback. */
    bool shared;
    bool body; /* A POST is a question, and its body is part of the key. */
    bool ignore_order;
    struct texts ignore; /* These three name parameters of the query. */
    struct texts ignore_case;
    struct texts ignore_spaces;
};
