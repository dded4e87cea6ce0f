#include "proxy/cache_key.h"

#include "auth/caller.h"
#include "proxy/credentials.h"
#include "proxy/fallback.h"

struct parameter {
    struct slice name; /* Decoded. */
    struct slice text; /* As it counts in the key. */
};

static void append_counted(struct buffer *out, struct slice text)
{
    buffer_append(out, (struct slice){(const char *)&text.length, sizeof text.length});
    buffer_append(out, text);
}

/* As a form's field is. A malformed escape stays as it is. */
static struct slice decoded(struct arena *arena, struct slice text)
{
    char *bytes = arena_allocate(arena, text.length);
    size_t length = 0;
    for (size_t index = 0; index < text.length; index++) {
        const char *next = &text.data[index];
        if (*next == '%' && index + 2 < text.length && g_ascii_isxdigit(next[1]) &&
            g_ascii_isxdigit(next[2])) {
            bytes[length++] =
                (char)(g_ascii_xdigit_value(next[1]) << 4 | g_ascii_xdigit_value(next[2]));
            index += 2;
        } else {
            bytes[length++] = (char)(*next == '+' ? ' ' : *next);
        }
    }
    return (struct slice){bytes, length};
}

static struct slice in_lower_case(struct arena *arena, struct slice text)
{
    if (text.length == 0 || !g_utf8_validate_len(text.data, text.length, NULL))
        return text;
    g_autofree char *lower = g_utf8_strdown(text.data, (gssize)text.length);
    return arena_copy(arena, slice_of(lower));
}

static struct slice with_single_spaces(struct arena *arena, struct slice text)
{
    struct buffer words = {.arena = arena};
    for (struct slice rest = text; rest.length;) {
        struct slice word = slice_trim(slice_cut(&rest, ' '));
        if (word.length && words.length)
            buffer_append_byte(&words, ' ');
        buffer_append(&words, word);
    }
    return buffer_slice(&words);
}

/* False if the parameter is no part of the key. */
static bool read_parameter(const struct passage *passage, const struct route *route,
                           struct slice text, struct parameter *out)
{
    const struct cache_rules *rules = route->cache;
    struct arena *arena = passage->call.arena;
    struct slice value = text;
    *out = (struct parameter){decoded(arena, slice_cut(&value, '=')), text};
    if (text.length == 0 || credentials_replace(passage->call.facts.upstream, out->name))
        return false;
    /* Some servers take a semicolon to begin another parameter, which must not go unseen. */
    if (slice_contains(text, SLICE(";")))
        return true;
    if (texts_include(rules->ignore, out->name))
        return false;
    /* The upstream sees the parameter, so only the key itself is left out. */
    if (value.length && slice_equal(value, passage->secret)) {
        out->text = SLICE("");
        return true;
    }
    bool folds = texts_include(rules->ignore_case, out->name);
    bool trims = texts_include(rules->ignore_spaces, out->name);
    if (folds || trims) {
        value = decoded(arena, value);
        value = folds ? in_lower_case(arena, value) : value;
        /* No query holds a space, so this cannot be the text of another. */
        struct buffer marked = {.arena = arena};
        buffer_append_byte(&marked, ' ');
        buffer_append(&marked, trims ? with_single_spaces(arena, value) : value);
        out->text = buffer_slice(&marked);
    }
    return true;
}

static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    return slice_compare(((const struct parameter *)left)->name,
                         ((const struct parameter *)right)->name);
}

static struct slice normal_query(const struct passage *passage, const struct route *route)
{
    struct slice rest = slice_skip(passage->exchange->request.query, 1);
    size_t most = 1;
    for (size_t index = 0; index < rest.length; index++)
        most += rest.data[index] == '&';
    struct parameter *parameters = arena_allocate(passage->call.arena, most * sizeof *parameters);
    size_t count = 0;
    while (rest.length)
        count += read_parameter(passage, route, slice_cut(&rest, '&'), &parameters[count]);
    /* The sort is stable: the order of a repeated parameter's values often matters. */
    if (route->cache->ignore_order)
        g_qsort_with_data(parameters, (int)count, sizeof *parameters, compare_names, NULL);
    struct buffer query = {.arena = passage->call.arena};
    for (size_t index = 0; index < count; index++) {
        append_counted(&query, parameters[index].name);
        append_counted(&query, parameters[index].text);
    }
    return buffer_slice(&query);
}

struct id cache_target(const struct passage *passage, const struct route *route)
{
    return ID_OF(route->owner.name, passage->target.path, normal_query(passage, route));
}

/* The values of all headers of that name. One that is absent differs from one that is empty. */
static void append_values(struct buffer *out, const struct passage *passage,
                          const struct headers *headers, struct slice name)
{
    for (size_t index = 0; index < headers->count; index++) {
        const struct header *header = &headers->items[index];
        if (!slice_equal_folded(header->name, name))
            continue;
        bool is_key =
            passage->secret.length && slice_equal(caller_secret_in(header), passage->secret);
        const struct key *key = passage->call.facts.key;
        if (is_key && key) {
            buffer_append_byte(out, 'k');
            buffer_append(out, id_bytes(&key->owner.id));
        } else {
            buffer_append_byte(out, 'v');
            append_counted(out, header->value);
        }
    }
    buffer_append_byte(out, '.');
}

static struct slice host_name(struct slice host)
{
    const char *colon = host.length ? memrchr(host.data, ':', host.length) : NULL;
    bool has_port = colon && host.data[host.length - 1] != ']';
    return has_port ? slice_take(host, (size_t)(colon - host.data)) : host;
}

static void append_failover(struct buffer *out, const struct failover *failover)
{
    if (!failover || (failover->path.length == 0 && failover->parameters.count == 0))
        return;
    struct pairs names = failover->parameters;
    append_counted(out, failover->path);
    for (size_t index = 0; index < names.count; index++) {
        append_counted(out, names.items[index].name);
        append_counted(out, names.items[index].value);
    }
}

static void append_upstream(struct buffer *out, const struct passage *passage)
{
    const struct route *route = passage->call.facts.route;
    const struct upstream *upstream = passage->call.facts.upstream;
    buffer_append(out, id_bytes(&upstream->owner.id));
    /* A name that is pointed at another server does not keep its answers. */
    append_counted(out, upstream->endpoints[0].host);
    buffer_append_integer(out, upstream->endpoints[0].port);
    buffer_append_byte(out, '.');
    append_counted(out, upstream->base_path);
    append_counted(out, route->strip);
    bool sees_host = upstream->preserve_host || !upstream_has_credentials(upstream);
    append_counted(out, sees_host ? host_name(passage->exchange->request.host) : SLICE(""));
}

struct id cache_resource(const struct passage *passage, struct id target, bool with_body)
{
    enum { USUAL_BYTES = 192 };
    const struct request_head *request = &passage->exchange->request;
    const struct facts *facts = &passage->call.facts;
    bool is_own = facts->tenant && !facts->route->cache->shared;
    struct buffer key = {.arena = passage->call.arena};
    buffer_reserve(&key, USUAL_BYTES);
    buffer_append(&key, id_bytes(&target));
    append_upstream(&key, passage);
    append_counted(&key, facts->model);
    append_counted(&key, is_own ? id_bytes(&facts->tenant->owner.id) : SLICE(""));
    append_counted(&key, is_own ? facts->user : SLICE(""));
    /* What was stored for all is not given out as one's own once the route stops sharing. */
    buffer_append_byte(&key, facts->route->cache->shared ? 's' : 'p');
    if (with_body) {
        append_counted(&key, request->method);
        buffer_append(&key, id_bytes(passage->body_digest));
        append_values(&key, passage, &request->headers, SLICE("Content-Type"));
        append_values(&key, passage, &request->headers, SLICE("Content-Encoding"));
    }
    append_failover(&key, fallback_failover(passage));
    struct digest digest = digest_of(buffer_slice(&key));
    return id_from_digest(&digest);
}

/* Stint's credentials for the upstream are not the caller's doing. */
static bool is_callers(const struct passage *passage, const struct header *header)
{
    const struct headers *own = &passage->exchange->request.headers;
    for (size_t index = 0; index < own->count; index++) {
        if (own->items[index].name.data == header->name.data)
            return true;
    }
    return false;
}

struct id cache_variant(const struct passage *passage, struct id resource, struct slice vary,
                        const struct headers *sent)
{
    struct headers chosen = {0};
    bool is_provider = upstream_has_credentials(passage->call.facts.upstream);
    for (const struct header *header = sent->items; header < sent->items + sent->count; header++) {
        if (!is_provider || is_callers(passage, header))
            headers_add(&chosen, passage->call.arena, header->name, header->value);
    }
    struct buffer values = {.arena = passage->call.arena};
    for (struct slice rest = vary; rest.length;)
        append_values(&values, passage, &chosen, slice_cut(&rest, ','));
    return ID_OF(id_bytes(&resource), vary, buffer_slice(&values));
}

bool cache_is_personal(const struct passage *passage, const struct headers *sent)
{
    const struct facts *facts = &passage->call.facts;
    /* A token that names no user may still be one person's. */
    bool key_is_known = (facts->key || facts->user.length) && !facts->route->cache->shared;
    for (const struct header *header = sent->items; header < sent->items + sent->count; header++) {
        struct slice secret = caller_secret_in(header);
        bool is_credential = secret.length || slice_equal_folded(header->name, SLICE("Cookie")) ||
                             slice_equal_folded(header->name, SLICE("Authorization"));
        if (is_credential && is_callers(passage, header) &&
            !(key_is_known && slice_equal(secret, passage->secret)))
            return true;
    }
    return false;
}
