#include "llm/price.h"

#include "llm/price_rates.h"

#define MILLION INT64_C(1000000)

/* Beyond this a sum can't become an int64_t. Stopping here keeps it from wrapping. */
#define TOO_MUCH ((__int128)INT64_MAX * MILLION)

/* Per million uses, where a model states none. The call is then marked as an estimate. */
static const int64_t assumed_fees[SERVER_TOOL_COUNT] = {
    [TOOL_WEB_SEARCH] = 10000 * NANOS_PER_DOLLAR,
    [TOOL_FILE_SEARCH] = 2500 * NANOS_PER_DOLLAR,
    [TOOL_CONTAINER] = 30000 * NANOS_PER_DOLLAR,
    [TOOL_IMAGE] = 250000 * NANOS_PER_DOLLAR,
};

struct sum {
    __int128 millionths; /* Of a nanodollar. */
    enum cost_kind kind;
};

static void worsen(struct sum *sum, enum cost_kind kind)
{
    sum->kind = MAX(sum->kind, kind);
}

static void add(struct sum *sum, int64_t count, int64_t price)
{
    if (count <= 0)
        return;
    if (price == NOT_STATED)
        worsen(sum, COST_UNPRICED);
    else if (sum->millionths <= TOO_MUCH)
        sum->millionths += (__int128)count * price;
}

static void add_fees(struct sum *sum, const struct rates *rates, const int64_t *tool_uses)
{
    for (int tool = 0; tool < SERVER_TOOL_COUNT; tool++) {
        int64_t fee = rates->prices[PRICE_FIRST_TOOL + tool];
        if (fee == NOT_STATED && tool_uses[tool] > 0)
            worsen(sum, COST_ESTIMATED);
        add(sum, tool_uses[tool], fee == NOT_STATED ? assumed_fees[tool] : fee);
    }
    add(sum, 1, MAX(rates->prices[PRICE_REQUEST], 0));
}

static void note_rates(struct sum *sum, const struct rates *rates)
{
    if (rates->assumed)
        worsen(sum, COST_ESTIMATED);
    if (rates->prices[TOKENS_INPUT] == NOT_STATED)
        worsen(sum, COST_UNPRICED);
}

static struct cost rounded(struct sum sum)
{
    if (sum.kind == COST_UNPRICED)
        return (struct cost){COST_UNPRICED, 0};
    if (sum.millionths > TOO_MUCH)
        return (struct cost){COST_OVERFLOW, INT64_MAX};
    return (struct cost){sum.kind, (int64_t)((sum.millionths + MILLION / 2) / MILLION)};
}

bool model_is_priced(struct model model, bool needs_output, int64_t time_ms)
{
    struct rates rates;
    rates_in_force(model, (struct llm_service){0}, 0, time_ms, &rates);
    return rates.prices[TOKENS_INPUT] != NOT_STATED &&
           (!needs_output || rates.prices[TOKENS_OUTPUT] != NOT_STATED);
}

struct cost price_usage(struct model model, const struct usage *usage,
                        const struct model_overrides *overrides, const struct provider *provider,
                        int64_t time_ms)
{
    struct sum sum = {0};
    struct rates rates;
    int64_t longest_input = 0;
    for (const struct usage_part *part = usage->parts; part < usage->parts + usage->part_count;
         part++) {
        struct model used = model;
        if (part->model[0]) {
            struct model named = model_find(overrides, provider, slice_of(part->model));
            if (model_is_priced(named, true, time_ms))
                used = named;
            else
                worsen(&sum, COST_ESTIMATED);
        }
        int64_t input = usage_part_sum(part, TOKENS_INPUT, TOKENS_AUDIO_CACHE_READ);
        longest_input = MAX(longest_input, input);
        rates_in_force(used, usage->service, input, time_ms, &rates);
        note_rates(&sum, &rates);
        for (int kind = 0; kind < TOKEN_CLASS_COUNT; kind++)
            add(&sum, part->tokens[kind], rates.prices[kind]);
    }
    /* Fees are those of the call's own model, whose rates the usual call has just found. */
    if (usage->part_count != 1 || usage->parts[0].model[0]) {
        rates_in_force(model, usage->service, longest_input, time_ms, &rates);
        note_rates(&sum, &rates);
    }
    add_fees(&sum, &rates, usage->tool_uses);
    return rounded(sum);
}

static void raise_to(struct rates *dearest, struct model model, struct llm_service service,
                     int64_t input_tokens, int64_t time_ms)
{
    for (int64_t input = 0;; input++) {
        struct rates rates;
        rates_in_force(model, service, input, time_ms, &rates);
        dearest->assumed |= rates.assumed;
        for (int price = 0; price < PRICE_COUNT; price++)
            dearest->prices[price] = MAX(dearest->prices[price], rates.prices[price]);
        input = price_next_threshold(model, service.tier, input, time_ms);
        if (input >= input_tokens)
            return;
    }
}

static bool can_use(const struct usage_bound *bound, enum token_class kind)
{
    switch (kind) {
    case TOKENS_CACHE_WRITE:
        return !bound->never_writes_cache;
    case TOKENS_CACHE_WRITE_1H:
        return bound->writes_cache_1h;
    case TOKENS_AUDIO_INPUT:
    case TOKENS_AUDIO_CACHE_READ:
        return bound->audio_input;
    case TOKENS_AUDIO_OUTPUT:
        return bound->audio_output;
    default:
        return true;
    }
}

/* All of a hold but its output, whose dearest price is left in `output_price`. */
static struct sum hold_before_output(struct model model, const struct usage_bound *bound,
                                     int64_t time_ms, int64_t *output_price)
{
    struct rates dearest = {0};
    for (int price = 0; price < PRICE_COUNT; price++)
        dearest.prices[price] = NOT_STATED;
    struct llm_service service = bound->service;
    raise_to(&dearest, model, service, bound->input_tokens, time_ms);
    if (service.tier != SERVICE_STANDARD) {
        service.tier = SERVICE_STANDARD;
        raise_to(&dearest, model, service, bound->input_tokens, time_ms);
    }
    int64_t input_price = NOT_STATED;
    *output_price = NOT_STATED;
    for (enum token_class kind = 0; kind < TOKEN_CLASS_COUNT; kind++) {
        int64_t *price = kind < TOKENS_OUTPUT ? &input_price : output_price;
        if (can_use(bound, kind))
            *price = MAX(*price, dearest.prices[kind]);
    }
    struct sum sum = {0};
    note_rates(&sum, &dearest);
    add(&sum, bound->input_tokens, input_price);
    add_fees(&sum, &dearest, bound->tool_uses);
    return sum;
}

struct cost price_hold(struct model model, const struct usage_bound *bound, int64_t time_ms)
{
    int64_t output_price = 0;
    struct sum sum = hold_before_output(model, bound, time_ms, &output_price);
    add(&sum, bound->output_tokens, output_price);
    return rounded(sum);
}

int64_t price_output_within(struct model model, const struct usage_bound *bound, int64_t nanos,
                            int64_t time_ms)
{
    int64_t output_price = 0;
    struct sum sum = hold_before_output(model, bound, time_ms, &output_price);
    __int128 rounds_down_to_nanos = (__int128)nanos * MILLION + MILLION / 2 - 1;
    __int128 room = MIN(rounds_down_to_nanos, TOO_MUCH) - sum.millionths;
    if (sum.kind == COST_UNPRICED || output_price == NOT_STATED || room < 0)
        return -1;
    return output_price ? (int64_t)MIN(room / output_price, INT64_MAX) : INT64_MAX;
}

static json_t *describe_rates(struct model model, int64_t input_tokens, int64_t time_ms)
{
    struct rates rates;
    rates_in_force(model, (struct llm_service){0}, input_tokens, time_ms, &rates);
    return model_prices_to_json(rates.prices);
}

json_t *price_describe(struct model model, int64_t time_ms)
{
    json_t *object = describe_rates(model, 0, time_ms);
    g_autoptr(json_t) tiers = json_array();
    int64_t above = -1;
    while ((above = price_next_threshold(model, SERVICE_STANDARD, above + 1, time_ms)) <
           INT64_MAX) {
        json_t *tier = describe_rates(model, above + 1, time_ms);
        json_object_set_new(tier, "above", json_integer(above));
        json_array_append_new(tiers, tier);
    }
    if (json_array_size(tiers))
        json_object_set(object, "tiers", tiers);
    if (model_context_window(model))
        json_object_set_new(object, "context_window", json_integer(model_context_window(model)));
    if (model_max_output(model))
        json_object_set_new(object, "max_output", json_integer(model_max_output(model)));
    enum tokenizer_family family = model_tokenizer(model);
    if (family)
        json_object_set_new(object, "tokenizer", json_string(tokenizer_family_names[family]));
    return object;
}
