/* A route's `cache`: true, false, or a mapping. */
#include "policy/schema.h"

static const struct field fields[] = {
    FIELD("ttl", read_duration, struct cache_rules, ttl_ms, .least = 1),
    FIELD("stale", read_duration, struct cache_rules, stale_ms),
    FIELD("shared", read_flag, struct cache_rules, shared),
    FIELD("body", read_flag, struct cache_rules, body),
    FIELD("ignore", read_texts, struct cache_rules, ignore),
    FIELD("ignore_order", read_flag, struct cache_rules, ignore_order),
    FIELD("ignore_case", read_texts, struct cache_rules, ignore_case),
    FIELD("ignore_spaces", read_texts, struct cache_rules, ignore_spaces),
    END_OF_FIELDS,
};

bool read_cache(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct cache_rules *rules = ARENA_NEW(reader->arena, struct cache_rules, 1);
    bool is_on = true;
    if (!json_is_object(value) && !read_flag(reader, value, field, &is_on))
        return reader_fail(reader, "must be true, or a mapping such as { ttl: 1h }");
    *(const struct cache_rules **)target = is_on ? rules : NULL;
    return !json_is_object(value) || read_object(reader, value, fields, rules);
}
