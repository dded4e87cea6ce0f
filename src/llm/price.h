/* price.h: what an LLM call costs, and the most that one can cost. All amounts are nanodollars.
 * Threads: any. Nothing allocates once a model has been found.
 *
 *   struct model model = model_find(overrides, provider, name);
 *   struct cost hold = price_hold(model, &bound, admitted_ms);
 *   struct cost charge = price_usage(model, &usage, overrides, provider, admitted_ms);
 *
 * Prices change with the date and the hour, so give both the same time: that of admission. */
#pragma once

#include "llm/model.h"

/* From best to worst. */
enum cost_kind {
    COST_EXACT,
    /* A tool's fee, a service's factor or the model of one part isn't known. The dearest usual fee
     * or factor, or the call's own model, stands in. Book it as an estimate. */
    COST_ESTIMATED,
    COST_OVERFLOW, /* `nanos` is INT64_MAX, which no budget admits. */
    COST_UNPRICED, /* Input, or output that is used, has no price. `nanos` means nothing. */
};

struct cost {
    enum cost_kind kind;
    int64_t nanos;
};

/* Whether it has a price for input. Embedding models have none for output, so ask for that only
 * where there can be some. */
bool model_is_priced(struct model model, bool needs_output, int64_t time_ms);

/* Rounded once, to the nearest nanodollar. `overrides` and `provider` are those that `model` was
 * found with, and serve for parts that name a model of their own. */
struct cost price_usage(struct model model, const struct usage *usage,
                        const struct model_overrides *overrides, const struct provider *provider,
                        int64_t time_ms);

/* The most that a request can use. */
struct usage_bound {
    int64_t input_tokens;
    int64_t output_tokens; /* The cap times the copies. */
    int64_t tool_uses[SERVER_TOOL_COUNT];
    struct llm_service service; /* As asked for. The provider may still serve it as standard. */
    /* Set this only if the provider writes to its cache on request, and there is none: Anthropic
     * with no `cache_control`. OpenAI writes unasked. */
    bool never_writes_cache;
    bool writes_cache_1h;
    bool audio_input;
    bool audio_output;
};

/* No usage within the bound costs more. */
struct cost price_hold(struct model model, const struct usage_bound *bound, int64_t time_ms);

/* The largest `output_tokens` (the bound's own is ignored) whose hold is at most `nanos`. INT64_MAX
 * if output is free; -1 if the input alone costs more, or the model is unpriced. */
int64_t price_output_within(struct model model, const struct usage_bound *bound, int64_t nanos,
                            int64_t time_ms);

/* The lowest long-context threshold that is at least `input_tokens`, or INT64_MAX: a call with more
 * input than the threshold has other prices. So where the threshold from 0 is below a loose bound
 * on the input, an exact count may make the hold much smaller. */
int64_t price_next_threshold(struct model model, enum service_tier tier, int64_t input_tokens,
                             int64_t time_ms);

/* For `stint prices list`: the standard prices in force, as a flat object in the shape of a
 * `models:` entry, with `tiers`, `context_window`, `max_output` and `tokenizer` where there are
 * any. */
json_t *price_describe(struct model model, int64_t time_ms);
