#include "llm/model_spec.h"

#include "base/clock.h"

const char *const price_fields[PRICE_COUNT] = {
    [TOKENS_INPUT] = "input_per_million",
    [TOKENS_CACHE_READ] = "cached_input_per_million",
    [TOKENS_CACHE_WRITE] = "cache_write_per_million",
    [TOKENS_CACHE_WRITE_1H] = "cache_write_1h_per_million",
    [TOKENS_AUDIO_INPUT] = "audio_input_per_million",
    [TOKENS_AUDIO_CACHE_READ] = "cached_audio_input_per_million",
    [TOKENS_OUTPUT] = "output_per_million",
    [TOKENS_AUDIO_OUTPUT] = "audio_output_per_million",
    [TOKENS_IMAGE_OUTPUT] = "image_output_per_million",
    [PRICE_FIRST_TOOL + TOOL_WEB_SEARCH] = "web_search_per_thousand",
    [PRICE_FIRST_TOOL + TOOL_FILE_SEARCH] = "file_search_per_thousand",
    [PRICE_FIRST_TOOL + TOOL_CONTAINER] = "containers_per_thousand",
    [PRICE_FIRST_TOOL + TOOL_IMAGE] = "images_per_thousand",
    [PRICE_REQUEST] = "requests_per_thousand",
};

const char *const factor_fields[FACTOR_COUNT] = {
    [SERVICE_FLEX] = "flex_factor",
    [SERVICE_BATCH] = "batch_factor",
    [SERVICE_PRIORITY] = "priority_factor",
    [FACTOR_FAST] = "fast_factor",
    [FACTOR_US] = "us_factor",
};

const char *const service_tier_names[SERVICE_TIER_COUNT] = {"standard", "flex", "batch",
                                                            "priority"};

const char *const tokenizer_family_names[FAMILY_COUNT] = {
    "unknown", "o200k", "cl100k", "claude", "gemini", "other",
};

void model_spec_free(struct model_spec *spec)
{
    if (!spec)
        return;
    for (int service = 0; service < SERVICE_TIER_COUNT; service++) {
        struct price_list *list = &spec->lists[service];
        for (size_t index = 0; index < list->period_count; index++)
            g_free(list->periods[index].tiers);
        g_free(list->periods);
    }
    g_free(spec);
}

json_t *model_prices_to_json(const int64_t prices[PRICE_COUNT])
{
    json_t *object = json_object();
    for (int price = 0; price < PRICE_COUNT; price++) {
        if (prices[price] != NOT_STATED)
            json_object_set_new(object, price_fields[price],
                                amount_to_json(prices[price] / price_field_scale(price), true));
    }
    return object;
}

static json_t *time_of_day_to_json(int64_t time_ms)
{
    return json_sprintf("%02d:%02d", (int)(time_ms / HOUR_MS), (int)(time_ms / MINUTE_MS % 60));
}

static json_t *period_to_json(const struct price_period *period)
{
    json_t *object = model_prices_to_json(period->tiers[0].prices);
    if (period->from_ms != NOT_STATED)
        json_object_set_new(object, "from", time_to_json(period->from_ms));
    if (period->daily_from_ms != NOT_STATED) {
        json_object_set_new(object, "daily_from", time_of_day_to_json(period->daily_from_ms));
        json_object_set_new(object, "daily_until", time_of_day_to_json(period->daily_until_ms));
    }
    if (!period->states_tiers)
        return object;
    json_t *tiers = json_array();
    for (size_t index = 1; index < period->tier_count; index++) {
        json_t *tier = model_prices_to_json(period->tiers[index].prices);
        json_object_set_new(tier, "above", json_integer(period->tiers[index].above));
        json_array_append_new(tiers, tier);
    }
    json_object_set_new(object, "tiers", tiers);
    return object;
}

static json_t *list_to_json(const struct price_list *list)
{
    json_t *object = period_to_json(&list->periods[0]);
    if (list->period_count == 1)
        return object;
    json_t *schedule = json_array();
    for (size_t index = 1; index < list->period_count; index++)
        json_array_append_new(schedule, period_to_json(&list->periods[index]));
    json_object_set_new(object, "schedule", schedule);
    return object;
}

json_t *model_spec_to_json(const struct model_spec *spec)
{
    json_t *object = list_to_json(&spec->lists[SERVICE_STANDARD]);
    for (int service = SERVICE_FLEX; service < SERVICE_TIER_COUNT; service++) {
        const struct price_list *list = &spec->lists[service];
        if (list->period_count)
            json_object_set_new(object, service_tier_names[service], list_to_json(list));
    }
    for (int factor = SERVICE_FLEX; factor < FACTOR_COUNT; factor++) {
        int64_t value = spec->factors[factor];
        if (value != NOT_STATED)
            json_object_set_new(object, factor_fields[factor], amount_to_json(value, true));
    }
    if (spec->context_window)
        json_object_set_new(object, "context_window", json_integer(spec->context_window));
    if (spec->max_output)
        json_object_set_new(object, "max_output", json_integer(spec->max_output));
    if (spec->family)
        json_object_set_new(object, "tokenizer", json_string(tokenizer_family_names[spec->family]));
    return object;
}
