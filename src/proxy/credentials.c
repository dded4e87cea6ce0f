#include "proxy/credentials.h"

bool credentials_replace(const struct upstream *upstream, struct slice name)
{
    for (size_t index = 0; index < upstream->query.count; index++) {
        if (slice_equal_folded(upstream->query.items[index].name, name))
            return true;
    }
    return false;
}

static bool names_a_credential(const struct upstream *upstream, struct slice parameter)
{
    g_autofree char *escaped = slice_duplicate(slice_cut(&parameter, '='));
    g_autofree char *name = g_uri_unescape_string(escaped, NULL);
    return credentials_replace(upstream, slice_of(name));
}

static void append_escaped(struct buffer *out, struct slice text)
{
    g_autofree char *escaped = g_uri_escape_string(text.data, NULL, FALSE);
    buffer_append(out, slice_of(escaped));
}

static struct slice query_with(const struct upstream *upstream, struct arena *arena,
                               struct slice sent)
{
    struct buffer query = {.arena = arena};
    for (struct slice rest = slice_skip(sent, 1); rest.length;) {
        struct slice parameter = slice_cut(&rest, '&');
        if (parameter.length == 0 || names_a_credential(upstream, parameter))
            continue;
        buffer_append_byte(&query, query.length ? '&' : '?');
        buffer_append(&query, parameter);
    }
    for (size_t index = 0; index < upstream->query.count; index++) {
        buffer_append_byte(&query, query.length ? '&' : '?');
        append_escaped(&query, upstream->query.items[index].name);
        buffer_append_byte(&query, '=');
        append_escaped(&query, upstream->query.items[index].value);
    }
    return buffer_slice(&query);
}

void credentials_add(const struct upstream *upstream, struct arena *arena,
                     struct request_head *head)
{
    for (size_t index = 0; index < upstream->headers.count; index++) {
        const struct pair *header = &upstream->headers.items[index];
        headers_remove(&head->headers, header->name);
        headers_add(&head->headers, arena, header->name, header->value);
    }
    if (upstream->query.count)
        head->query = query_with(upstream, arena, head->query);
}

static void conceal(struct arena *arena, struct headers *headers, struct slice secret)
{
    for (size_t index = 0; secret.length >= SHORTEST_SECRET && index < headers->count; index++) {
        struct slice *value = &headers->items[index].value;
        if (!slice_contains(*value, secret))
            continue;
        g_autoptr(GString) text = g_string_new_len(value->data, (gssize)value->length);
        g_string_replace(text, secret.data, "REDACTED", 0);
        *value = arena_copy(arena, (struct slice){text->str, text->len});
    }
}

void credentials_conceal(const struct upstream *upstream, struct arena *arena,
                         struct headers *headers)
{
    for (size_t index = 0; index < upstream->headers.count; index++) {
        /* Of "Bearer sk-1", the secret is the last word. */
        const struct pair *header = &upstream->headers.items[index];
        const char *space = strrchr(header->value.data, ' ');
        if (!slice_starts_folded(header->name, SLICE("Accept")) &&
            !slice_starts_folded(header->name, SLICE("Content-")))
            conceal(arena, headers, space ? slice_of(space + 1) : header->value);
    }
    for (size_t index = 0; index < upstream->query.count; index++) {
        struct buffer escaped = {.arena = arena};
        append_escaped(&escaped, upstream->query.items[index].value);
        conceal(arena, headers, upstream->query.items[index].value);
        conceal(arena, headers, slice_of(buffer_text(&escaped)));
    }
}
