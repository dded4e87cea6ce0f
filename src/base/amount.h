/* amount.h: counts and money. Money is integer nanodollars, never a float. */
#pragma once

#include "base/json.h"

#define NANOS_PER_DOLLAR INT64_C(1000000000)

/* Sums stop at the ends of the range rather than wrap: a full counter still refuses. */
static inline int64_t amount_add(int64_t left, int64_t right)
{
    int64_t sum = 0;
    if (__builtin_add_overflow(left, right, &sum))
        return right > 0 ? INT64_MAX : -INT64_MAX;
    return sum == INT64_MIN ? -INT64_MAX : sum;
}

/* Reads "12", "-0.005" or "1.5e-3" as a count of 10^-`places`. False if it is no number, does not
 * fit, or has more decimal places than that. */
bool decimal_parse(struct slice text, int places, int64_t *out);

static inline bool money_parse(struct slice text, int64_t *nanos)
{
    return decimal_parse(text, 9, nanos);
}

/* Dollars, with no trailing zeros: "50", "0.005". */
void money_append(struct buffer *out, int64_t nanos);

/* A number, or for money a decimal string. */
json_t *amount_to_json(int64_t amount, bool money);
