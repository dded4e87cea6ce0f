/* One model of genai-prices. Its prices are USD per million tokens or per thousand uses. */
#include "llm/price_sources.h"

static const char *const genai_fields[PRICE_COUNT] = {
    [TOKENS_INPUT] = "input_mtok",
    [TOKENS_CACHE_READ] = "cache_read_mtok",
    [TOKENS_CACHE_WRITE] = "cache_write_mtok",
    [TOKENS_CACHE_WRITE_1H] = "cache_write_1h_mtok",
    [TOKENS_AUDIO_INPUT] = "input_audio_mtok",
    [TOKENS_AUDIO_CACHE_READ] = "cache_audio_read_mtok",
    [TOKENS_OUTPUT] = "output_mtok",
    [TOKENS_AUDIO_OUTPUT] = "output_audio_mtok",
    [TOKENS_IMAGE_OUTPUT] = "output_image_mtok",
    [PRICE_FIRST_TOOL + TOOL_WEB_SEARCH] = "web_searches_kcount",
    [PRICE_FIRST_TOOL + TOOL_FILE_SEARCH] = "storage_searches_kcount",
    [PRICE_REQUEST] = "requests_kcount",
};

static json_t *convert_prices(const json_t *prices)
{
    json_t *list = json_object();
    for (int price = 0; price < PRICE_COUNT; price++) {
        const json_t *value = json_object_get(prices, genai_fields[price]);
        source_set_price(list, 0, price,
                         json_is_object(value) ? json_object_get(value, "base") : value, 1);
        size_t index = 0;
        json_t *tier = NULL;
        json_array_foreach(json_object_get(value, "tiers"), index, tier)
        {
            int64_t above = json_integer_value(json_object_get(tier, "start"));
            source_set_price(list, above, price, json_object_get(tier, "price"), 1);
        }
    }
    return list;
}

/* "16:30:00Z" becomes "16:30". Seconds or another zone stay, to be refused. */
static void set_time_of_day(json_t *period, const char *field, const json_t *time)
{
    struct slice text = json_slice(time);
    if (slice_equal(slice_skip(text, 5), SLICE(":00Z")))
        text = slice_take(text, 5);
    if (time)
        json_object_set_new(period, field, json_from_slice(text));
}

/* The first period holds whenever no later one does, so its own constraint says nothing. */
static void add_period(json_t **list, const json_t *conditional)
{
    json_t *period = convert_prices(json_object_get(conditional, "prices"));
    const json_t *constraint = json_object_get(conditional, "constraint");
    if (!*list || !json_is_object(constraint)) {
        json_decref(*list);
        *list = period;
        return;
    }
    json_object_set(period, "from", json_object_get(constraint, "start_date"));
    set_time_of_day(period, "daily_from", json_object_get(constraint, "start_time"));
    set_time_of_day(period, "daily_until", json_object_get(constraint, "end_time"));
    if (!json_object_get(*list, "schedule"))
        json_object_set_new(*list, "schedule", json_array());
    json_array_append_new(json_object_get(*list, "schedule"), period);
}

/* Among variants the first that applies wins, so they are taken from the last. */
static json_t *convert_service(const json_t *variants, enum service_tier tier)
{
    const char *key = tier == SERVICE_BATCH ? "processing" : "service_tier";
    g_autoptr(json_t) when = json_pack("{ss}", key, service_tier_names[tier]);
    json_t *list = NULL;
    for (size_t left = json_array_size(variants); left > 0; left--) {
        const json_t *variant = json_array_get(variants, left - 1);
        if (json_equal(json_object_get(variant, "when"), when))
            add_period(&list, variant);
    }
    return list;
}

/* An empty price list means free there, but is also what a subscription's models have. */
static bool is_free(const json_t *model)
{
    const char *id = json_string_value(json_object_get(model, "id"));
    const json_t *prices = json_object_get(model, "prices");
    return id && (g_str_has_suffix(id, ":free") || g_str_has_suffix(id, "/free")) &&
           json_is_object(prices) && json_object_size(prices) == 0;
}

json_t *genai_model_to_spec(const json_t *model)
{
    const json_t *prices = json_object_get(model, "prices");
    json_t *spec = NULL;
    for (size_t index = 0; index < json_array_size(prices); index++)
        add_period(&spec, json_array_get(prices, index));
    if (!spec)
        spec = convert_prices(prices);
    if (is_free(model)) {
        json_object_set_new(spec, price_fields[TOKENS_INPUT], json_string("0"));
        json_object_set_new(spec, price_fields[TOKENS_OUTPUT], json_string("0"));
    }
    for (enum service_tier tier = SERVICE_FLEX; tier < SERVICE_TIER_COUNT; tier++) {
        json_t *list = convert_service(json_object_get(model, "price_variants"), tier);
        if (list)
            json_object_set_new(spec, service_tier_names[tier], list);
    }
    source_set_tokens(spec, "context_window", json_object_get(model, "context_window"));
    return spec;
}
