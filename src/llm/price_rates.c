#include "llm/price_rates.h"

#include "base/clock.h"

static const int64_t assumed_factors[FACTOR_COUNT] = {
    [SERVICE_FLEX] = FACTOR_ONE,         [SERVICE_BATCH] = FACTOR_ONE,
    [SERVICE_PRIORITY] = 2 * FACTOR_ONE, [FACTOR_FAST] = 6 * FACTOR_ONE,
    [FACTOR_US] = FACTOR_ONE * 11 / 10,
};

/* Tried in order, each where the price is still missing. */
static const struct {
    enum token_class missing;
    enum token_class stand_in;
} fallbacks[] = {
    {TOKENS_AUDIO_CACHE_READ, TOKENS_CACHE_READ}, {TOKENS_CACHE_READ, TOKENS_INPUT},
    {TOKENS_CACHE_WRITE, TOKENS_INPUT},           {TOKENS_CACHE_WRITE_1H, TOKENS_CACHE_WRITE},
    {TOKENS_AUDIO_INPUT, TOKENS_INPUT},           {TOKENS_AUDIO_CACHE_READ, TOKENS_AUDIO_INPUT},
    {TOKENS_AUDIO_OUTPUT, TOKENS_OUTPUT},         {TOKENS_IMAGE_OUTPUT, TOKENS_OUTPUT},
};

static bool applies(const struct price_period *period, int64_t time_ms)
{
    if (time_ms < period->from_ms)
        return false;
    if (period->daily_from_ms == NOT_STATED)
        return true;
    bool begun = time_ms % DAY_MS >= period->daily_from_ms;
    bool unfinished = time_ms % DAY_MS < period->daily_until_ms;
    bool spans_midnight = period->daily_until_ms < period->daily_from_ms;
    return spans_midnight ? begun || unfinished : begun && unfinished;
}

/* NULL if the spec is, or has no such list. */
static const struct price_period *period_at(const struct model_spec *spec, enum service_tier tier,
                                            int64_t time_ms)
{
    if (!spec || spec->lists[tier].period_count == 0)
        return NULL;
    const struct price_list *list = &spec->lists[tier];
    size_t index = list->period_count - 1;
    while (index > 0 && !applies(&list->periods[index], time_ms))
        index--;
    return &list->periods[index];
}

/* Writes over `prices` those that the period states for this much input. */
static void lay_over(int64_t *prices, const struct price_period *period, int64_t input_tokens)
{
    for (size_t index = 0; period && index < period->tier_count; index++) {
        const struct price_tier *tier = &period->tiers[index];
        if (index > 0 && input_tokens <= tier->above)
            break;
        for (int price = 0; price < PRICE_COUNT; price++)
            prices[price] = tier->prices[price] == NOT_STATED ? prices[price] : tier->prices[price];
    }
}

static void clear(int64_t *prices)
{
    for (int price = 0; price < PRICE_COUNT; price++)
        prices[price] = NOT_STATED;
}

static int64_t scaled(int64_t price, int64_t numerator, int64_t denominator)
{
    if (price <= 0 || numerator == denominator)
        return price;
    __int128 result = ((__int128)price * numerator + denominator / 2) / denominator;
    return (int64_t)MIN(result, INT64_MAX);
}

static void apply_factor(struct rates *rates, struct model model, int factor)
{
    int64_t value = model.own ? model.own->factors[factor] : NOT_STATED;
    if (value == NOT_STATED && model.listed)
        value = model.listed->factors[factor];
    if (value == NOT_STATED) {
        value = assumed_factors[factor];
        rates->assumed = true;
    }
    for (int price = 0; price < TOKEN_CLASS_COUNT; price++)
        rates->prices[price] = scaled(rates->prices[price], value, FACTOR_ONE);
}

/* `prices` has the catalog's for this call, and `base` its prices for a short, standard one. */
static void lay_own_over(int64_t *prices, const struct price_period *base,
                         const struct price_period *own, int64_t input_tokens)
{
    int64_t stated[PRICE_COUNT];
    clear(stated);
    lay_over(stated, own, input_tokens);
    for (int price = 0; price < PRICE_COUNT; price++) {
        if (stated[price] == NOT_STATED)
            continue;
        /* A price that the catalog lacks moves with that of plain input or output. */
        int guide = price;
        if (base && base->tiers[0].prices[price] <= 0 && price < TOKEN_CLASS_COUNT)
            guide = price < TOKENS_OUTPUT ? TOKENS_INPUT : TOKENS_OUTPUT;
        if (base && base->tiers[0].prices[guide] > 0)
            stated[price] = scaled(stated[price], prices[guide], base->tiers[0].prices[guide]);
    }
    /* Free input is free when cached too, whatever the catalog asks for that. */
    for (int price = 0; price < TOKEN_CLASS_COUNT; price++) {
        if (stated[price < TOKENS_OUTPUT ? TOKENS_INPUT : TOKENS_OUTPUT] == 0)
            prices[price] = 0;
    }
    for (int price = 0; price < PRICE_COUNT; price++)
        prices[price] = stated[price] == NOT_STATED ? prices[price] : stated[price];
}

/* The periods that bear on a call. Each may be NULL. */
struct layers {
    const struct price_period *listed;
    const struct price_period *listed_service;
    const struct price_period *own;
    const struct price_period *own_service;
};

static struct layers layers_at(struct model model, enum service_tier tier, int64_t time_ms)
{
    struct layers layers = {
        .listed = period_at(model.listed, SERVICE_STANDARD, time_ms),
        .own = period_at(model.own, SERVICE_STANDARD, time_ms),
    };
    if (tier == SERVICE_STANDARD)
        return layers;
    layers.own_service = period_at(model.own, tier, time_ms);
    if (!model.own || (!layers.own_service && model.own->factors[tier] == NOT_STATED))
        layers.listed_service = period_at(model.listed, tier, time_ms);
    return layers;
}

void rates_in_force(struct model model, struct llm_service service, int64_t input_tokens,
                    int64_t time_ms, struct rates *out)
{
    struct layers layers = layers_at(model, service.tier, time_ms);
    int64_t listed_input = layers.own && layers.own->states_tiers ? 0 : input_tokens;
    out->assumed = false;
    clear(out->prices);
    lay_over(out->prices, layers.listed, listed_input);
    lay_over(out->prices, layers.listed_service, listed_input);
    if (layers.own)
        lay_own_over(out->prices, layers.listed, layers.own, input_tokens);
    lay_over(out->prices, layers.own_service, input_tokens);
    if (service.tier != SERVICE_STANDARD && !layers.own_service && !layers.listed_service)
        apply_factor(out, model, (int)service.tier);
    if (service.fast)
        apply_factor(out, model, FACTOR_FAST);
    if (service.us_only)
        apply_factor(out, model, FACTOR_US);
    for (size_t index = 0; index < COUNT_OF(fallbacks); index++) {
        int64_t *price = &out->prices[fallbacks[index].missing];
        if (*price == NOT_STATED)
            *price = out->prices[fallbacks[index].stand_in];
    }
}

static int64_t next_threshold(const struct price_period *period, int64_t input_tokens)
{
    for (size_t index = 1; period && index < period->tier_count; index++) {
        if (period->tiers[index].above >= input_tokens)
            return period->tiers[index].above;
    }
    return INT64_MAX;
}

int64_t price_next_threshold(struct model model, enum service_tier tier, int64_t input_tokens,
                             int64_t time_ms)
{
    struct layers layers = layers_at(model, tier, time_ms);
    if (layers.own && layers.own->states_tiers)
        layers.listed = layers.listed_service = NULL;
    const struct price_period *periods[] = {layers.listed, layers.listed_service, layers.own,
                                            layers.own_service};
    int64_t lowest = INT64_MAX;
    for (size_t index = 0; index < COUNT_OF(periods); index++) {
        int64_t threshold = next_threshold(periods[index], input_tokens);
        lowest = MIN(lowest, threshold);
    }
    return lowest;
}
