#include "proxy/credentials.h"

#include "net/grpc.h"
#include "proxy/relay.h"

static const struct pair *pair_named(struct pairs pairs, struct slice name)
{
    for (size_t index = 0; index < pairs.count; index++) {
        if (slice_equal_folded(pairs.items[index].name, name))
            return &pairs.items[index];
    }
    return NULL;
}

bool credentials_replace(const struct upstream *upstream, struct slice name)
{
    return pair_named(upstream->query, name) != NULL;
}

const struct pair *parameter_among(struct pairs pairs, struct slice parameter)
{
    g_autofree char *escaped = slice_duplicate(slice_cut(&parameter, '='));
    g_autofree char *name = g_uri_unescape_string(escaped, NULL);
    return pair_named(pairs, slice_of(name));
}

void query_append_escaped(struct buffer *out, struct slice text)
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
        if (parameter.length == 0 || parameter_among(upstream->query, parameter))
            continue;
        buffer_append_byte(&query, query.length ? '&' : '?');
        buffer_append(&query, parameter);
    }
    for (size_t index = 0; index < upstream->query.count; index++) {
        buffer_append_byte(&query, query.length ? '&' : '?');
        query_append_escaped(&query, upstream->query.items[index].name);
        buffer_append_byte(&query, '=');
        query_append_escaped(&query, upstream->query.items[index].value);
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

static bool holds_a_secret(struct texts secrets, struct slice text)
{
    for (size_t index = 0; index < secrets.count; index++) {
        if (slice_contains(text, secrets.items[index]))
            return true;
    }
    return false;
}

/* In place, and with as many letters, so that a stated length stays true. */
static void blank(struct texts secrets, char *text, size_t length)
{
    for (const struct slice *secret = secrets.items; secret < secrets.items + secrets.count;
         secret++) {
        for (char *found = text;
             (found = memmem(found, length - (size_t)(found - text), secret->data, secret->length));
             found += secret->length)
            memset(found, '*', secret->length);
    }
}

void credentials_conceal(const struct upstream *upstream, struct arena *arena,
                         struct headers *headers)
{
    struct texts secrets = upstream->safeguards.secrets;
    for (size_t index = 0; secrets.count && index < headers->count; index++) {
        struct slice *value = &headers->items[index].value;
        if (!holds_a_secret(secrets, *value))
            continue;
        *value = arena_copy(arena, *value);
        blank(secrets, (char *)value->data, value->length);
    }
}

/* The length of the longest end of `text` that may be the start of a secret. */
static size_t unfinished_secret(struct texts secrets, struct slice text)
{
    size_t longest = 0;
    for (const struct slice *secret = secrets.items; secret < secrets.items + secrets.count;
         secret++) {
        struct slice end = slice_skip(text, text.length - MIN(text.length, secret->length - 1));
        while (end.length > longest && !slice_starts_with(*secret, end)) {
            const char *next = memchr(end.data + 1, secret->data[0], end.length - 1);
            end = slice_skip(end, next ? (size_t)(next - end.data) : end.length);
        }
        longest = MAX(longest, end.length);
    }
    return longest;
}

struct screen {
    struct filter filter;
    struct texts secrets;
    struct buffer carried; /* What may be the start of a secret, from the piece before. */
    /* A message of a dialogue may end in a secret's first letter, and nothing follows it until it
     * has been answered. There, only what arrives in one piece is blanked. */
    bool is_dialogue;
};

static void screen_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    struct screen *screen = CONTAINER_OF(filter, struct screen, filter);
    struct buffer copy = {0};
    struct slice text = piece.data;
    if (screen->carried.length || holds_a_secret(screen->secrets, text)) {
        buffer_reserve(&copy, screen->carried.length + text.length);
        buffer_append(&copy, buffer_slice(&screen->carried));
        buffer_append(&copy, text);
        blank(screen->secrets, copy.data, copy.length);
        text = buffer_slice(&copy);
    }
    size_t carried =
        piece.last || screen->is_dialogue ? 0 : unfinished_secret(screen->secrets, text);
    piece.data = slice_take(text, text.length - carried);
    screen->carried.length = 0;
    buffer_append(&screen->carried, slice_skip(text, piece.data.length));
    if (piece.data.length || piece.last)
        relay_piece(passage, filter->next, piece);
    buffer_free(&copy);
}

void credentials_screen(struct passage *passage)
{
    struct texts secrets = passage->call.facts.upstream->safeguards.secrets;
    if (secrets.count == 0)
        return;
    struct screen *screen = ARENA_NEW(passage->call.arena, struct screen, 1);
    *screen = (struct screen){
        .filter.on_piece = screen_piece, .secrets = secrets, .carried.arena = passage->call.arena};
    const struct request_head *request = &passage->exchange->request;
    screen->is_dialogue = request->upgrade.length || grpc_is_call(request);
    relay_add(passage, &screen->filter);
}
