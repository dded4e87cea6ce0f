/* pricing.h: what a plan costs. Prices are billionths of the currency's whole unit. */
#pragma once

#include "policy/currency.h"
#include "policy/limit.h"

enum tariff_kind { TARIFF_USAGE, TARIFF_OVERAGE, TARIFF_COST };

struct tier {
    int64_t up_to; /* Counted from the end of what is included. INT64_MAX in the last. */
    int64_t price;
};

enum { TIERS_MAX = 20, MARKUP_WHOLE = 10000 };

/* The price of one quantity. A quantity of usd is in nanodollars. */
struct tariff {
    enum tariff_kind kind;
    struct slice name; /* The unit's, or for overage the limit's. */
    enum unit unit;
    int64_t included;
    int64_t per; /* A price is for this many. */
    const struct tier *tiers;
    size_t tier_count;
    int64_t markup; /* In hundredths of a percent. */
};

struct pricing {
    struct currency currency;
    int64_t base;
    int64_t exchange_rate; /* The price of a dollar. */
    struct tariff *tariffs;
    size_t tariff_count;
    bool is_fixed; /* It has a base fee or overage, and so is not pay-per-use. */
};
