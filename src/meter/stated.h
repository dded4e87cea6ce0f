/* stated.h: usage as a door's caller states it, which leaves the rest to the route or the hold. */
#pragma once

#include "meter/call.h"

/* The members of `usage`, besides custom units. */
#define AMOUNTS(X)                                                               \
    X(AMOUNT_REQUESTS, "requests", extra_requests, UNIT_REQUESTS)                \
    X(AMOUNT_CREDITS, "credits", credits, UNIT_CREDITS)                          \
    X(AMOUNT_BYTES, "bytes", bytes_out, UNIT_BYTES)                              \
    X(AMOUNT_BYTES_IN, "bytes_in", bytes_in, UNIT_BYTES)                         \
    X(AMOUNT_BYTES_OUT, "bytes_out", bytes_out, UNIT_BYTES)                      \
    X(AMOUNT_TOKENS, "tokens", input_tokens, UNIT_TOKENS)                        \
    X(AMOUNT_INPUT, "input_tokens", input_tokens, UNIT_TOKENS)                   \
    X(AMOUNT_CACHED, "cached_input_tokens", cached_input_tokens, UNIT_TOKENS)    \
    X(AMOUNT_CACHE_WRITE, "cache_write_tokens", cache_write_tokens, UNIT_TOKENS) \
    X(AMOUNT_OUTPUT, "output_tokens", output_tokens, UNIT_TOKENS)                \
    X(AMOUNT_USD, "usd", usd, UNIT_USD)                                          \
    X(AMOUNT_UPSTREAM_MS, "upstream_ms", upstream_ms, UNIT_UPSTREAM_MS)
enum amount { AMOUNTS(AS_ENUM) AMOUNT_COUNT };

/* Sums of a few of these cannot overflow, and JavaScript holds them exactly. */
#define STATED_MAX INT64_C(1000000000000000)

/* Zeroed, it states nothing. */
struct stated {
    unsigned given; /* A bit for each amount. */
    int64_t amounts[AMOUNT_COUNT];
    struct named_amount *custom;
    size_t custom_count;
};

static inline void stated_set(struct stated *stated, enum amount amount, int64_t value)
{
    stated->given |= 1U << amount;
    stated->amounts[amount] = value;
}

static inline bool stated_has(const struct stated *stated, enum amount amount)
{
    return stated->given & 1U << amount;
}

/* Reads one unit and its number, which for usd is in dollars. The name must outlive `stated`. */
MUST_USE enum status stated_read(struct stated *stated, struct arena *arena,
                                 const struct settings *settings, struct slice unit,
                                 struct slice number, struct problem *problem);

/* Lays what was stated over the call's `expected`, has a model's tokens priced on top of `price`
 * unless dollars were stated, and sets the units that the call can spend. */
MUST_USE enum status stated_apply(const struct stated *stated, struct call *call, int64_t price,
                                  int64_t time_ms, struct problem *problem);

/* Changes with any amount, and not with their order. */
struct id stated_fingerprint(const struct stated *stated);
