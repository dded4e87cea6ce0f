#include "llm/price_sources.h"

#include <math.h>

static json_t *tier_above(json_t *list, int64_t above)
{
    if (!json_object_get(list, "tiers"))
        json_object_set_new(list, "tiers", json_array());
    json_t *tiers = json_object_get(list, "tiers");
    size_t index = 0;
    /* More tiers than this are refused later; there is no need to sort them. */
    for (; index < json_array_size(tiers) && index <= MODEL_MAX_TIERS; index++) {
        json_t *tier = json_array_get(tiers, index);
        int64_t start = json_integer_value(json_object_get(tier, "above"));
        if (start == above || index == MODEL_MAX_TIERS)
            return tier;
        if (start > above)
            break;
    }
    json_array_insert_new(tiers, index, json_pack("{sI}", "above", (json_int_t)above));
    return json_array_get(tiers, index);
}

void source_set_price(json_t *list, int64_t above, int price, const json_t *dollars, double scale)
{
    if (!dollars || json_is_null(dollars))
        return;
    double nanos = json_number_value(dollars) * scale * (double)NANOS_PER_DOLLAR;
    bool usable = json_is_number(dollars) && fabs(nanos) < 1e18;
    /* Too small to keep is not free. */
    int64_t kept = !usable ? 0 : nanos > 0 && nanos < 1 ? 1 : llround(nanos);
    json_object_set_new(above ? tier_above(list, above) : list, price_fields[price],
                        usable ? amount_to_json(kept, true) : json_false());
}

void source_set_tokens(json_t *spec, const char *field, const json_t *tokens)
{
    double count = json_number_value(tokens);
    if (count >= 1 && count < 1e18)
        json_object_set_new(spec, field, json_integer((json_int_t)count));
}
