/* limit.h: a limit as the operator wrote it, apart from who owns it. */
#pragma once

#include "base/status.h"
#include "engine/claim.h"
#include "policy/fallback.h"
#include "policy/thresholds.h"

#define UNITS(X)                           \
    X(UNIT_REQUESTS, "requests")           \
    X(UNIT_CREDITS, "credits")             \
    X(UNIT_BYTES, "bytes")                 \
    X(UNIT_TOKENS, "tokens")               \
    X(UNIT_INPUT_TOKENS, "input_tokens")   \
    X(UNIT_OUTPUT_TOKENS, "output_tokens") \
    X(UNIT_USD, "usd")                     \
    X(UNIT_UPSTREAM_MS, "upstream_ms")     \
    X(UNIT_USERS, "users")
enum unit { UNITS(AS_ENUM) UNIT_CUSTOM };

/* Ends with NULL, like every list of words here. */
extern const char *const unit_names[UNIT_CUSTOM + 1];

/* UNIT_CUSTOM for any name that is not built in. */
enum unit unit_named(struct slice name);

enum each {
    EACH_IP = 1 << 0,
    EACH_TENANT = 1 << 1,
    EACH_KEY = 1 << 2,
    EACH_USER = 1 << 3,
    EACH_ROUTE = 1 << 4,
    EACH_MODEL = 1 << 5,
    /* Values that callers choose, so there may be any number of them. */
    EACH_UNBOUNDED = EACH_IP | EACH_USER | EACH_MODEL,
    /* Values that give a caller a counter that no other tenant shares. */
    EACH_CALLER = EACH_IP | EACH_TENANT | EACH_KEY | EACH_USER,
};
extern const char *const each_names[];

/* What happens to a call that does not fit, before it is refused. */
enum excess { EXCESS_BLOCK, EXCESS_WARN, EXCESS_OVERAGE, EXCESS_WAIT, EXCESS_COUNT };
extern const char *const excess_names[];

struct texts {
    const struct slice *items;
    size_t count;
};

bool texts_include(struct texts texts, struct slice text);

struct limit {
    struct slice name;
    /* Covers the name and the shape, and not the amount: a limit that is raised or lowered keeps
     * its counters, and one that counts something else gets new ones. */
    struct id id;
    struct rule rule;
    struct thresholds thresholds;
    enum unit unit;
    struct slice unit_name;
    unsigned each;
    struct texts routes; /* Empty means all. */
    struct texts models; /* Likewise. */
    int64_t hold_output; /* The most output tokens to hold for a call; 0 holds all. */
    bool allows_unpriced;
    enum excess excess;
    struct fallbacks fallbacks; /* Tried in order, for a call that is refused all the same. */
    int64_t ceiling;            /* For grace, warn, overage and rerouted calls. */
    int64_t grace_ms;
    int64_t max_wait_ms;
    int64_t max_waiting;
};

enum { LIMITS_MAX = 24, CUSTOM_UNITS_MAX = 32 };

struct limits {
    const struct limit *items;
    size_t count;
};

const struct limit *limits_find(struct limits limits, struct slice name);
