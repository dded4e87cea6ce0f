#include "llm/service.h"

enum service_tier service_tier_named(const struct json_node *name)
{
    static const struct {
        struct slice name;
        enum service_tier tier;
    } tiers[] = {
        {SLICE_INIT("flex"), SERVICE_FLEX},
        {SLICE_INIT("on_demand_flex"), SERVICE_FLEX},
        {SLICE_INIT("batch"), SERVICE_BATCH},
        {SLICE_INIT("priority"), SERVICE_PRIORITY},
        {SLICE_INIT("fast"), SERVICE_PRIORITY},
        {SLICE_INIT("on_demand_priority"), SERVICE_PRIORITY},
        {SLICE_INIT("service_tier_priority"), SERVICE_PRIORITY},
    };
    struct word_room room;
    struct slice word = json_unescape_word(node_string(name), &room);
    for (size_t index = 0; index < COUNT_OF(tiers); index++) {
        if (slice_equal_folded(word, tiers[index].name))
            return tiers[index].tier;
    }
    return SERVICE_STANDARD;
}
