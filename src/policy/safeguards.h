/* safeguards.h: how an upstream's failures are recognised, and when it is left alone. */
#pragma once

#include "policy/limit.h"

/* A member of a JSON answer, and the values that make the answer a failure. */
struct error_sign {
    struct slice path;   /* Names, with dots between them. */
    struct texts values; /* A star stands for any but null and false. */
};

struct error_signs {
    const struct error_sign *items;
    size_t count;
};

/* A breaker judges by at most this many of the latest calls. */
enum { BREAKER_MEMORY = 100 };

struct breaker_settings {
    bool enabled;
    int64_t min_calls;
    int64_t failure_percent;
    int64_t slow_percent;
    int64_t slow_ms;
    int64_t open_ms;
    int64_t probes;
};

/* Anything shorter is a placeholder, and would match by chance. */
enum { SHORTEST_SECRET = 8 };

struct safeguards {
    struct fallbacks on_error;
    struct error_signs error_if;
    struct breaker_settings breaker;
    bool has_breaker_setting;
    struct texts secrets; /* Each spelling of each credential that must not come back. */
};
