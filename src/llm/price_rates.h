/* price_rates.h: the prices that are in force for one call, once all that is stated is combined.
 *
 * The operator's entry lies over the catalog's field by field. A price of the operator's keeps the
 * catalog's proportions for long context and for service tiers, unless the entry states its own
 * (`tiers: []` for none). A class with no price costs the same as the class that it is a kind of:
 * cached and audio input as input, audio and image output as output.
 * Threads: any. */
#pragma once

#include "llm/price.h"

struct rates {
    /* Nanodollars per million. NOT_STATED for a fee that isn't known, and for all input classes or
     * all output classes of a model that lacks that price. */
    int64_t prices[PRICE_COUNT];
    bool assumed; /* The service's factor isn't known, so the dearest usual one stands in. */
};

void rates_in_force(struct model model, struct llm_service service, int64_t input_tokens,
                    int64_t time_ms, struct rates *out);
