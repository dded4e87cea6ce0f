/* currency.h: the currencies that a plan can be priced in. */
#pragma once

#include "base/json.h"

struct currency {
    char code[4]; /* ISO 4217, in lower case. */
    int digits;   /* Of its minor unit. */
};

/* In any case. */
bool currency_find(struct slice code, struct currency *out);

/* Minor units as a decimal string with all of the currency's digits: "49.00", "500", "1.250". */
json_t *currency_to_json(struct currency currency, int64_t minor);

/* Minor units in one whole unit. */
int64_t currency_scale(struct currency currency);
