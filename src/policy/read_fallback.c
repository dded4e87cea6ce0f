/* `on_exceed` and `on_error`: a word, a mapping with one member, or a list of those. */
#include "policy/path.h"
#include "policy/schema.h"

static bool read_target_path(struct reader *reader, json_t *value, const struct field *field,
                             void *target)
{
    struct slice typed = {0};
    if (!read_text(reader, value, field, &typed))
        return false;
    if (typed.data[0] != '/' || strpbrk(typed.data, "?#{}"))
        return reader_fail(reader, "must be a path with no query, such as /v2/search");
    struct slice path = path_prefix(reader->arena, typed);
    *(struct slice *)target = arena_format(reader->arena, "%s%s", path.data,
                                           g_str_has_suffix(typed.data, "/") ? "/" : "");
    return true;
}

static bool read_failover(struct reader *reader, json_t *value,
                          G_GNUC_UNUSED const struct field *field, void *target)
{
    static const struct field fields[] = {
        FIELD("upstream", read_word, struct failover, upstream),
        FIELD("models", read_model_map, struct failover, models),
        FIELD("path", read_target_path, struct failover, path),
        FIELD("parameters", read_pairs, struct failover, parameters),
        FIELD("uncapped", read_flag, struct failover, uncapped),
        END_OF_FIELDS,
    };
    struct failover *failover = target;
    if (!json_is_object(value))
        return read_word(reader, value, NULL, &failover->upstream);
    return read_object(reader, value, fields, failover) &&
           (failover->upstream.length || reader_fail(reader, "needs an upstream"));
}

/* In the order of their kinds. A row with no reader is written as a bare word. */
static const struct field kinds[] = {
    [FALLBACK_REPLY] = FIELD("reply", read_reply, struct fallback, reply),
    [FALLBACK_FAILOVER] = FIELD("failover", read_failover, struct fallback, failover),
    [FALLBACK_DOWNGRADE] = FIELD("downgrade", read_model_map, struct fallback, downgrade),
    [FALLBACK_STALE] = {.name = "stale"},
    [FALLBACK_QUEUE] = {.name = "queue"},
    [FALLBACK_SOFTEN] = END_OF_FIELDS,
};

bool fallbacks_include(struct fallbacks list, enum fallback_kind kind)
{
    for (size_t index = 0; index < list.count; index++) {
        if (list.items[index].kind == kind)
            return true;
    }
    return false;
}

const char *fallback_name(const struct fallback *fallback)
{
    return kinds[fallback->kind].name ?: excess_names[fallback->softened->excess];
}

/* An item of the list: an excess, or else a fallback. */
struct item {
    bool is_excess;
    enum excess excess;
    struct fallback fallback;
};

static bool read_item(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    struct item *item = target;
    const char *words[EXCESS_COUNT + FALLBACK_KIND_COUNT] = {0};
    memcpy(words, excess_names, EXCESS_COUNT * sizeof *words);
    for (size_t kind = 0; kinds[kind].name; kind++)
        words[EXCESS_COUNT + kind] = kinds[kind].name;
    if (!json_is_string(value) && json_object_size(value) != 1)
        return reader_fail(reader,
                           "must be a word such as block, or a mapping with one member such "
                           "as { failover: NAME }");
    const char *word = json_string_value(value) ?: json_object_iter_key(json_object_iter(value));
    unsigned chosen = 0;
    if (!parse_choice(reader, slice_of(word), words, &chosen))
        return false;
    item->is_excess = chosen < EXCESS_COUNT;
    item->excess = item->is_excess ? chosen : EXCESS_BLOCK;
    item->fallback.kind = item->is_excess ? FALLBACK_SOFTEN : chosen - EXCESS_COUNT;
    const struct field *kind = &kinds[item->fallback.kind];
    if (!kind->read)
        return json_is_string(value) || reader_fail(reader, "write %s as a word by itself", word);
    if (!has_member(value, kind->name))
        return reader_fail(reader, "write this as { %s: ... }", kind->name);
    return read_member(reader, value, kind, &item->fallback);
}

bool read_on_exceed(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                    void *target)
{
    struct limit *limit = target;
    struct item *items = NULL;
    size_t count = 0;
    if (!read_list(reader, value, &(struct field){.read = read_item}, sizeof *items,
                   (void **)&items, &count))
        return false;
    count -= count && items[count - 1].is_excess && items[count - 1].excess == EXCESS_BLOCK;
    if (count > FALLBACKS_MAX)
        return reader_fail(reader, "can list at most %d things to try", FALLBACKS_MAX);
    struct fallback *fallbacks = ARENA_NEW(reader->arena, struct fallback, count);
    limit->fallbacks.items = fallbacks;
    for (size_t index = 0; index < count; index++) {
        if (items[index].is_excess && items[index].excess == EXCESS_BLOCK)
            return reader_fail(reader, "nothing can follow block");
        if (items[index].is_excess && limit->excess != EXCESS_BLOCK)
            return reader_fail(reader, "can have only one of warn, overage and wait");
        limit->excess = items[index].is_excess ? items[index].excess : limit->excess;
        if (index > 0 || !items[index].is_excess)
            fallbacks[limit->fallbacks.count++] = items[index].fallback;
    }
    return true;
}

bool read_on_error(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct limit as_limit = {0};
    if (!read_on_exceed(reader, value, field, &as_limit))
        return false;
    *(struct fallbacks *)target = as_limit.fallbacks;
    return as_limit.excess == EXCESS_BLOCK ||
           reader_fail(reader, "%s is for a limit, and cannot answer a failure",
                       excess_names[as_limit.excess]);
}

void split_at_excess(struct arena *arena, struct limit *limit, int64_t reroute_ceiling)
{
    for (size_t index = 0; index < limit->fallbacks.count; index++) {
        struct fallback *fallback = (struct fallback *)&limit->fallbacks.items[index];
        if (fallback->kind != FALLBACK_SOFTEN)
            continue;
        struct limit *softened = ARENA_NEW(arena, struct limit, 1);
        *softened = *limit;
        softened->fallbacks = (struct fallbacks){fallback + 1, limit->fallbacks.count - index - 1};
        fallback->softened = softened;
        limit->excess = EXCESS_BLOCK;
        limit->fallbacks.count = index + 1;
        limit->ceiling = reroute_ceiling;
    }
}
