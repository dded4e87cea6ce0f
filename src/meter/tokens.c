#include "meter/tokens.h"

#include <stdatomic.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "policy/models.h"

enum { LABEL_SLOTS = 4096, LABEL_PROBES = 8 };

void tokens_spend(struct spending *spending, const struct usage *usage)
{
    spending->input_tokens = usage_input(usage);
    spending->cached_input_tokens = usage_cached_input(usage);
    spending->cache_write_tokens = usage_cache_write(usage);
    spending->output_tokens = usage_output(usage);
}

enum status tokens_price(const struct policy *policy, const struct facts *facts, int64_t time_ms,
                         struct spending *spending, struct problem *problem)
{
    struct usage usage = {.part_count = 1};
    int64_t *tokens = usage.parts[0].tokens;
    int64_t cached = amount_add(spending->cached_input_tokens, spending->cache_write_tokens);
    tokens[TOKENS_INPUT] = MAX(spending->input_tokens - cached, 0);
    tokens[TOKENS_CACHE_READ] = spending->cached_input_tokens;
    tokens[TOKENS_CACHE_WRITE] = spending->cache_write_tokens;
    tokens[TOKENS_OUTPUT] = spending->output_tokens;
    struct cost cost = price_usage(policy_model(policy, facts->upstream, facts->model), &usage,
                                   NULL, NULL, time_ms);
    spending->unpriced = cost.kind == COST_UNPRICED;
    if (!spending->unpriced) {
        spending->usd = amount_add(spending->usd, cost.nanos);
        return OK;
    }
    const struct limit *budget = budget_needing_price(policy, facts);
    return budget ? problem_unpriced(problem, facts->model, budget) : OK;
}

/* A slot holds a name's hash above the day on which it was last seen. */
static bool has_slot(_Atomic uint64_t *slots, uint64_t hash, uint16_t day, bool may_take)
{
    uint64_t mark = hash << 16 | day;
    for (size_t probe = 0; probe < LABEL_PROBES; probe++) {
        _Atomic uint64_t *slot = &slots[((hash >> 48) + probe) % LABEL_SLOTS];
        uint64_t found = *slot;
        if (found == mark ||
            (may_take && (uint16_t)found != day &&
             (atomic_compare_exchange_strong(slot, &found, mark) || found == mark)))
            return true;
    }
    return false;
}

struct slice tokens_model_label(struct slice model, bool served, int64_t time_ms)
{
    static _Atomic uint64_t served_names[LABEL_SLOTS];
    static _Atomic uint64_t other_names[LABEL_SLOTS];
    if (model.length == 0)
        return model;
    uint64_t hash = XXH3_64bits(model.data, model.length);
    uint16_t day = (uint16_t)(time_ms / DAY_MS);
    return has_slot(served_names, hash, day, served) || has_slot(other_names, hash, day, true)
               ? model
               : SLICE("other");
}
