/* One model of LiteLLM. Its prices are USD per token or per use, in fields that are named
 * BASE[_above_200k_tokens][_SERVICE]. */
#include "llm/price_sources.h"

enum { TOKENS_PER_PRICE = 1000000, USES_PER_FEE = 1000 };

static const struct {
    const char *name;
    int price;
} bases[] = {
    {"input_cost_per_token", TOKENS_INPUT},
    {"cache_read_input_token_cost", TOKENS_CACHE_READ},
    {"input_cost_per_token_cache_hit", TOKENS_CACHE_READ},
    {"cache_creation_input_token_cost", TOKENS_CACHE_WRITE},
    {"cache_creation_input_token_cost_above_1hr", TOKENS_CACHE_WRITE_1H},
    {"input_cost_per_audio_token", TOKENS_AUDIO_INPUT},
    {"cache_read_input_audio_token_cost", TOKENS_AUDIO_CACHE_READ},
    {"cache_read_input_token_cost_per_audio_token", TOKENS_AUDIO_CACHE_READ},
    {"output_cost_per_token", TOKENS_OUTPUT},
    {"output_cost_per_audio_token", TOKENS_AUDIO_OUTPUT},
    {"output_cost_per_image_token", TOKENS_IMAGE_OUTPUT},
    {"input_cost_per_request", PRICE_REQUEST},
};

static const char *const service_suffixes[SERVICE_TIER_COUNT] = {"", "_flex", "_batches",
                                                                 "_priority"};

/* Takes "_above_200k_tokens" off the front of `rest`. Zero if it isn't there. */
static int64_t take_threshold(const char **rest)
{
    if (!g_str_has_prefix(*rest, "_above_"))
        return 0;
    char *end = NULL;
    uint64_t thousands = g_ascii_strtoull(*rest + strlen("_above_"), &end, 10);
    if (thousands > INT32_MAX || !g_str_has_prefix(end, "k_tokens"))
        return 0;
    *rest = end + strlen("k_tokens");
    return (int64_t)thousands * 1000;
}

static json_t *list_for(json_t *spec, enum service_tier tier)
{
    if (tier == SERVICE_STANDARD)
        return spec;
    if (!json_object_get(spec, service_tier_names[tier]))
        json_object_set_new(spec, service_tier_names[tier], json_object());
    return json_object_get(spec, service_tier_names[tier]);
}

static void convert_field(json_t *spec, const char *field, const json_t *value, int64_t above)
{
    for (size_t index = 0; index < COUNT_OF(bases); index++) {
        if (!g_str_has_prefix(field, bases[index].name))
            continue;
        const char *rest = field + strlen(bases[index].name);
        int64_t threshold = take_threshold(&rest);
        int price = bases[index].price;
        for (enum service_tier tier = 0; tier < SERVICE_TIER_COUNT; tier++) {
            if (g_str_equal(rest, service_suffixes[tier]))
                source_set_price(list_for(spec, tier), MAX(above, threshold), price, value,
                                 price < PRICE_FIRST_TOOL ? TOKENS_PER_PRICE : USES_PER_FEE);
        }
    }
}

static void convert_fields(json_t *spec, const json_t *fields, int64_t above)
{
    const char *field = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)fields, field, value) convert_field(spec, field, value, above);
}

/* `max_input_tokens` is the whole window for most models, but only the input's share of it for
 * some, such as gpt-5. So the catalog's window is kept where there is one: see price_import.c. */
json_t *litellm_model_to_spec(const json_t *model)
{
    json_t *spec = json_object();
    convert_fields(spec, model, 0);
    size_t index = 0;
    json_t *tier = NULL;
    json_array_foreach(json_object_get(model, "tiered_pricing"), index, tier)
    {
        double start = json_number_value(json_array_get(json_object_get(tier, "range"), 0));
        convert_fields(spec, tier, (int64_t)CLAMP(start, 0, INT32_MAX));
    }
    const json_t *search = json_object_get(model, "search_context_cost_per_query");
    source_set_price(spec, 0, PRICE_FIRST_TOOL + TOOL_WEB_SEARCH,
                     json_object_get(search, "search_context_size_medium"), USES_PER_FEE);
    source_set_tokens(spec, "context_window", json_object_get(model, "max_input_tokens"));
    source_set_tokens(spec, "max_output", json_object_get(model, "max_output_tokens"));
    return spec;
}
