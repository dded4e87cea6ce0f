#include "control/query.h"

#include <inttypes.h>

#include "policy/reader.h"

enum { PAGE_USUAL = 100, PAGE_MAX = 1000 };

static bool decode(struct arena *arena, struct slice text, struct slice *out)
{
    g_autofree char *escaped = g_strdelimit(slice_duplicate(text), "+", ' ');
    g_autofree char *decoded = g_uri_unescape_string(escaped, NULL);
    *out = arena_copy(arena, slice_of(decoded));
    return decoded && g_utf8_validate(decoded, -1, NULL);
}

static const struct pair *find(const struct query *query, struct slice name)
{
    for (size_t index = 0; index < query->pairs.count; index++) {
        if (slice_equal(query->pairs.items[index].name, name))
            return &query->pairs.items[index];
    }
    return NULL;
}

enum status query_read(struct arena *arena, struct slice text, const char *const *known,
                       struct query *out, struct problem *problem)
{
    known = known ? known : (const char *const[]){NULL};
    struct pair *pairs = ARENA_NEW(arena, struct pair, g_strv_length((char **)known));
    *out = (struct query){{pairs, 0}};
    for (text = slice_skip(text, slice_starts_with(text, SLICE("?"))); text.length;) {
        struct slice item = slice_cut(&text, '&');
        struct pair pair;
        if (item.length == 0)
            continue;
        if (!decode(arena, slice_cut(&item, '='), &pair.name) || !decode(arena, item, &pair.value))
            return problem_set(problem, ERROR_INVALID, "the query has a malformed escape");
        struct reader reader = {.problem = problem};
        reader_enter(&reader, pair.name.data);
        if (!g_strv_contains(known, pair.name.data)) {
            reader_fail_unknown(&reader, "parameter", pair.name, known);
            return problem->status;
        }
        if (find(out, pair.name))
            return problem_at(problem, ERROR_INVALID, pair.name.data,
                              "this parameter is given twice");
        pairs[out->pairs.count++] = pair;
    }
    return OK;
}

struct slice query_get(const struct query *query, const char *name)
{
    const struct pair *pair = find(query, slice_of(name));
    return pair ? pair->value : (struct slice){0};
}

enum status query_choice(const struct query *query, const char *name, const char *const *words,
                         unsigned *chosen, struct problem *problem)
{
    struct slice text = query_get(query, name);
    if (text.length == 0)
        return OK;
    struct reader reader = {.problem = problem};
    reader_enter(&reader, name);
    return parse_choice(&reader, text, words, chosen) ? OK : problem->status;
}

enum status query_flag(const struct query *query, const char *name, bool *flag,
                       struct problem *problem)
{
    unsigned chosen = *flag;
    enum status status =
        query_choice(query, name, (const char *const[]){"false", "true", NULL}, &chosen, problem);
    *flag = chosen;
    return status;
}

enum status query_count(const struct query *query, const char *name, int64_t least, int64_t most,
                        int64_t *count, struct problem *problem)
{
    struct slice text = query_get(query, name);
    if (text.length == 0 || (slice_to_integer(text, count) && *count >= least && *count <= most))
        return OK;
    return problem_at(problem, ERROR_INVALID, name, "must be a whole number from %lld to %lld",
                      (long long)least, (long long)most);
}

enum status query_time(const struct query *query, const char *name, GTimeZone *zone,
                       int64_t *time_ms, struct problem *problem)
{
    g_autofree char *text = slice_duplicate(query_get(query, name));
    /* The "+" of an offset arrives as a space unless it was escaped. */
    char *space = strrchr(text, ' ');
    if (space && space - text > (ptrdiff_t)strlen("2027-01-31T"))
        *space = '+';
    if (!*text || time_parse(text, zone, time_ms))
        return OK;
    return problem_at(problem, ERROR_INVALID, name,
                      "must be a date or time, such as 2027-01-31 or 2027-01-31T09:00:00Z");
}

enum status page_size(const struct query *query, int64_t *size, struct problem *problem)
{
    struct slice text = query_get(query, "limit");
    *size = PAGE_USUAL;
    if (text.length && !(slice_to_integer(text, size) && *size >= 1 && *size <= PAGE_MAX))
        return problem_at(problem, ERROR_INVALID, "limit", "must be from 1 to %d", PAGE_MAX);
    return OK;
}

json_t *cursor_to_json(int64_t time_ms, struct slice name)
{
    return json_sprintf("%" PRId64 ":%.*s", time_ms, SLICE_PRINT(name));
}

enum status cursor_read(const struct query *query, int64_t *time_ms, struct slice *name,
                        struct problem *problem)
{
    struct slice rest = query_get(query, "after");
    if (rest.length == 0)
        return OK;
    if (!slice_to_integer(slice_cut(&rest, ':'), time_ms) || rest.length == 0)
        return problem_at(problem, ERROR_INVALID, "after", "must be the `next` of a page");
    *name = rest;
    return OK;
}
