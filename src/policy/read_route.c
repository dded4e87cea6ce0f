#include "policy/path.h"
#include "policy/route_index.h"
#include "policy/schema.h"

static const char *const methods[] = {
    "GET",   "HEAD",   "POST",   "PUT",    "PATCH",    "DELETE",    "OPTIONS", "TRACE",
    "PURGE", "SEARCH", "QUERY",  "REPORT", "PROPFIND", "PROPPATCH", "MKCOL",   "COPY",
    "MOVE",  "LOCK",   "UNLOCK", "LINK",   "UNLINK",   NULL};

static bool read_methods(struct reader *reader, struct slice text, struct texts *out)
{
    g_autofree char *upper_case = g_ascii_strup(text.data, (gssize)text.length);
    g_auto(GStrv) words = g_strsplit_set(upper_case, ", |\t", -1);
    struct slice *items = ARENA_NEW(reader->arena, struct slice, g_strv_length(words));
    out->items = items;
    for (char **word = words; *word; word++) {
        if (!**word || strcmp(*word, "*") == 0)
            continue;
        if (!g_strv_contains(methods, *word))
            return reader_fail_unknown(reader, "method", slice_of(*word), methods);
        items[out->count++] = arena_copy(reader->arena, slice_of(*word));
    }
    return true;
}

static bool read_readings(struct reader *reader, struct slice text, struct slice *readings)
{
    readings[READING_STRICT] = text;
    /* Between letters, a part such as "." is not taken for a whole segment. */
    struct slice padded = arena_format(reader->arena, "/a%.*sa", SLICE_PRINT(text));
    struct slice lenient = {0};
    if (path_lenient(reader->arena, padded, &lenient, reader->problem) != OK)
        return reader_fail(reader, "%s", reader->problem->message);
    lenient = slice_skip(lenient, 2);
    bool is_whole = lenient.length && !slice_contains(text, SLICE(";"));
    readings[READING_LENIENT] = slice_take(lenient, lenient.length - is_whole);
    return true;
}

static bool read_segment(struct reader *reader, struct slice text, struct path_segment *segment)
{
    if (slice_equal(text, SLICE("*")))
        text = SLICE("{any}");
    if (slice_contains(text, SLICE("*")))
        return reader_fail(reader, "a star must be a whole segment, as in /files/*");
    if (slice_starts_with(text, SLICE(":")))
        return reader_fail(reader, "write a parameter as {%.*s}", SLICE_PRINT(slice_skip(text, 1)));
    segment->is_parameter = slice_contains(text, SLICE("{"));
    bool closes = slice_contains(text, SLICE("}"));
    struct slice before = slice_cut(&text, '{');
    slice_cut(&text, '}');
    if (segment->is_parameter != closes || slice_contains(before, SLICE("}")) ||
        slice_contains(text, SLICE("{")))
        return reader_fail(reader, "a segment can have one parameter, written like {id}");
    return read_readings(reader, before, segment->before) &&
           read_readings(reader, text, segment->after);
}

static bool read_normal_path(struct reader *reader, struct slice typed, struct slice *path)
{
    if (path_normalise(reader->arena, path_prefix(reader->arena, typed), path, reader->problem) !=
        OK)
        return reader_fail(reader, "%s", reader->problem->message);
    return true;
}

static bool read_pattern(struct reader *reader, json_t *value, const struct field *field,
                         void *target)
{
    struct pattern *pattern = target;
    struct slice text = {0};
    if (!read_text(reader, value, field, &text))
        return false;
    const char *slash = strchr(text.data, '/');
    if (!slash || strstr(text.data, "://"))
        return reader_fail(reader, "must be a path with an optional method, such as /v1/* or "
                                   "\"POST /reports\"");
    if (strchr(slash, '?'))
        return reader_fail(reader, "routes match the path, and not the query");
    struct slice path = {0};
    if (!read_methods(reader, slice_take(text, (size_t)(slash - text.data)), &pattern->methods) ||
        !read_normal_path(reader, slice_trim(slice_of(slash)), &path))
        return false;
    struct path_segment *segments = ARENA_NEW(reader->arena, struct path_segment, path.length / 2);
    pattern->text = text;
    pattern->segments = segments;
    for (struct slice rest = slice_skip(path, 1); rest.length;) {
        struct slice part = slice_cut(&rest, '/');
        pattern->open_ended = rest.length == 0 && slice_equal(part, SLICE("*"));
        if (!pattern->open_ended &&
            !read_segment(reader, part, &segments[pattern->segment_count++]))
            return false;
    }
    return true;
}

static bool read_strip(struct reader *reader, json_t *value, const struct field *field,
                       void *target)
{
    struct route *route = target;
    struct slice typed = {0};
    if (!read_text(reader, value, field, &typed) || !read_normal_path(reader, typed, &route->strip))
        return false;
    bool is_prefix = slice_starts_with(typed, SLICE("/"));
    size_t index = 0;
    for (struct slice rest = slice_skip(route->strip, 1); is_prefix && rest.length; index++) {
        const struct path_segment *segment = &route->pattern.segments[index];
        is_prefix = index < route->pattern.segment_count && !segment->is_parameter &&
                    slice_equal(slice_cut(&rest, '/'), segment->before[READING_STRICT]);
    }
    return is_prefix || reader_fail(reader, "must be how the path in match begins, such as /openai "
                                            "for /openai/*");
}

static bool read_host(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct slice *host = target;
    if (!read_text(reader, value, field, host))
        return false;
    const char *name = host->data + (g_str_has_prefix(host->data, "*.") ? 2 : 0);
    return (*name && !strpbrk(name, name[0] == '[' ? "*/ " : "*/: ")) ||
           reader_fail(reader, "must be a host with no scheme or port, such as api.example.com or "
                               "*.example.com");
}

static bool read_auth(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    static const char *const words[] = {"none", "key", NULL};
    unsigned chosen = 0;
    bool good = read_choice(reader, value, &(struct field){.detail = words}, &chosen);
    *(bool *)target = chosen != 0;
    return good;
}

static const char *const idempotency_words[] = {"optional", "required", "off", NULL};
static const struct field host_item = {.read = read_host};

static const struct field route_fields[] = {
    ELSEWHERE("name"),
    FIELD("match", read_pattern, struct route, pattern),
    FIELD("host", read_texts, struct route, hosts, .least = 1, .detail = &host_item),
    FIELD("upstream", read_word, struct route, upstream_name),
    ELSEWHERE("strip"),
    FIELD("auth", read_auth, struct route, needs_key),
    FIELD("cost", read_amount, struct route, cost, .most = 1000000000000),
    FIELD("price", read_price, struct route, price),
    FIELD("models", read_model_list, struct route, models),
    FIELD("passthrough", read_flag, struct route, passthrough),
    MODEL_TERMS,
    FIELD("enforce", read_flag, struct route, enforce),
    FIELD("cache", read_cache, struct route, cache),
    FIELD("idempotency", read_choice, struct route, idempotency, .detail = idempotency_words),
    FIELD("on_error", read_on_error, struct route, on_error),
    FIELD("resend", read_flag, struct route, resend),
    FIELD("limits", read_limits, struct route, owner.limits),
    FIELD("anonymous", read_anonymous, struct route, anonymous),
    SCHEDULE_FIELDS,
    END_OF_FIELDS,
};

static bool link_upstream(struct reader *reader, const struct site *site, struct route *route)
{
    if (route->upstream_name.length == 0) {
        route->price = MAX(route->price, 0);
        return true;
    }
    route->upstream = site_upstream(site, route->upstream_name);
    if (route->upstream) {
        route->price = route->price < 0 ? route->upstream->price : route->price;
        struct safeguards *safeguards = (struct safeguards *)&route->upstream->safeguards;
        safeguards->breaker.enabled |= route->price > 0 && !safeguards->has_breaker_setting;
        return true;
    }
    reader_enter(reader, "upstream");
    return fail_unknown_upstream(reader, site, route->upstream_name);
}

static bool has_two_readings(const struct pattern *pattern)
{
    for (size_t index = 0; index < pattern->segment_count; index++) {
        const struct path_segment *segment = &pattern->segments[index];
        if (!slice_equal(segment->before[READING_STRICT], segment->before[READING_LENIENT]) ||
            !slice_equal(segment->after[READING_STRICT], segment->after[READING_LENIENT]))
            return true;
    }
    return false;
}

static bool read_route(struct reader *reader, json_t *value, const struct field *field,
                       void *target)
{
    struct site *site = (struct site *)field->detail;
    struct route *route = target;
    *route = (struct route){.cost = 1, .price = -1, .needs_key = true, .enforce = true};
    struct slice name = {0};
    if (!read_member(reader, value, &(struct field){.name = "name", .read = read_word}, &name))
        return false;
    owner_start(&route->owner, SCOPE_ROUTE, name);
    owner_start(&route->anonymous, SCOPE_ROUTE, name);
    route->anonymous.id = ID_OF(SLICE("anonymous"), name);
    if (!read_object(reader, value, route_fields, route))
        return false;
    if (!name.length || (route->upstream_name.length && !has_member(value, "match")))
        return reader_fail(reader, "a route needs a name, and with an upstream also a match");
    route->by_name_only = !has_member(value, "match");
    if (!g_hash_table_insert(site->routes_by_name, &route->owner.name, route))
        return reader_fail_at(reader, "name", "another route is already named \"%s\"", name.data);
    if (route->needs_key && route->anonymous.limits.count)
        return reader_fail_at(reader, "anonymous", "needs \"auth: none\"");
    if (!route->needs_key && route->idempotency == IDEMPOTENCY_REQUIRED)
        return reader_fail_at(reader, "idempotency",
                              "keys belong to tenants, and a route with \"auth: none\" has none");
    site->has_caches = site->has_caches || route->cache;
    site->has_lenient_routes = site->has_lenient_routes || has_two_readings(&route->pattern);
    return read_member(reader, value, &(struct field){.name = "strip", .read = read_strip},
                       route) &&
           read_schedule(reader, value, &route->owner) && link_upstream(reader, site, route) &&
           finish_llm_route(reader, value, route);
}

bool read_routes(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                 void *target)
{
    struct site *site = target;
    if (!json_is_array(value))
        return reader_fail(reader, "must be a list, since the first match wins; start each route "
                                   "with \"- \"");
    if (!read_list(reader, value, &(struct field){.read = read_route, .detail = site},
                   sizeof(struct route), (void **)&site->routes, &site->route_count))
        return false;
    for (enum reading reading = 0; reading < READING_COUNT; reading++)
        site->routes_by_path[reading] = route_index_create(site, reading);
    return true;
}
