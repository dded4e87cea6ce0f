/* model_spec.h: what one source says about a model: an entry of `models:`, or of the catalog.
 *
 *   input_per_million: 2.50            # USD; likewise every field of `price_fields`
 *   tiers: [{above: 200000, input_per_million: 5}]   # reprices a whole call with more input
 *   schedule:                          # whole price lists; the last that applies wins
 *     - {from: 2027-03-01, input_per_million: 2}
 *     - {daily_from: "16:30", daily_until: "00:30", input_per_million: 1}   # UTC
 *   priority: {input_per_million: 4}   # or flex, batch: prices, tiers and schedule, as above
 *   priority_factor: 2                 # or flex_, batch_, fast_, us_: multiplies token prices
 *   context_window: 128000
 *   max_output: 16384
 *   tokenizer: o200k                   # or cl100k, claude, gemini, other
 *
 * Every field is optional. A spec is immutable, so any thread may read it. */
#pragma once

#include "base/status.h"
#include "llm/usage.h"

/* A price is for a class of tokens (enum token_class), for a server tool, or for the call. */
enum {
    PRICE_FIRST_TOOL = TOKEN_CLASS_COUNT,
    PRICE_REQUEST = PRICE_FIRST_TOOL + SERVER_TOOL_COUNT,
    PRICE_COUNT
};

/* A factor is for a service tier (enum service_tier), or for one of these. */
enum { FACTOR_FAST = SERVICE_TIER_COUNT, FACTOR_US, FACTOR_COUNT };

enum { MODEL_MAX_TIERS = 8, MODEL_MAX_SCHEDULE = 16 };

#define NOT_STATED INT64_C(-1)
#define FACTOR_ONE NANOS_PER_DOLLAR

enum tokenizer_family {
    FAMILY_UNKNOWN,
    FAMILY_O200K,
    FAMILY_CL100K,
    FAMILY_CLAUDE,
    FAMILY_GEMINI,
    FAMILY_OTHER,
    FAMILY_COUNT
};

struct price_tier {
    int64_t above;               /* Input tokens, cached ones included. */
    int64_t prices[PRICE_COUNT]; /* Nanodollars per million units, or NOT_STATED. */
};

struct price_period {
    int64_t from_ms;       /* Each of the three may be NOT_STATED. */
    int64_t daily_from_ms; /* Since midnight. */
    int64_t daily_until_ms;
    bool states_tiers;        /* Even as an empty list. */
    size_t tier_count;        /* At least one: the base prices come first. */
    struct price_tier *tiers; /* Ascending. Each keeps the lower prices that it doesn't state. */
};

struct price_list {
    size_t period_count;          /* Zero if the list isn't stated. */
    struct price_period *periods; /* The first applies when no other does. */
};

struct model_spec {
    struct price_list lists[SERVICE_TIER_COUNT];
    int64_t factors[FACTOR_COUNT]; /* In units of 1 / FACTOR_ONE, or NOT_STATED. */
    int64_t context_window;        /* Zero if not stated, like max_output. */
    int64_t max_output;
    enum tokenizer_family family;
};

extern const char *const price_fields[PRICE_COUNT];
extern const char *const factor_fields[FACTOR_COUNT];
extern const char *const service_tier_names[SERVICE_TIER_COUNT];
extern const char *const tokenizer_family_names[FAMILY_COUNT];

/* A fee is written per thousand and kept per million. */
static inline int64_t price_field_scale(int price)
{
    return price < PRICE_FIRST_TOOL ? 1 : 1000;
}

/* Validates `json` and gives a spec for model_spec_free. A number may be a JSON number or a decimal
 * string, and null is the same as absent. On failure `problem->field` is relative to the object, as
 * in "tiers.0.above". */
MUST_USE enum status model_spec_read(const json_t *json, struct model_spec **out,
                                     struct problem *problem);
void model_spec_free(struct model_spec *spec);

/* What model_spec_read reads, with money as decimal strings. */
json_t *model_spec_to_json(const struct model_spec *spec);

/* An object of the stated ones among `prices`. */
json_t *model_prices_to_json(const int64_t prices[PRICE_COUNT]);
