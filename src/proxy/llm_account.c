/* A filter for any call to an LLM provider: what belongs to the operator's account stays behind. */
#include "proxy/llm.h"

/* Anything shorter is a placeholder, such as a local server takes, and would match by chance. */
enum { SHORTEST_KEY = 8 };

struct guard {
    struct filter filter;
    bool conceals;
    struct buffer pending; /* What may be the start of the key. */
};

static struct guard *guard_of(struct filter *filter)
{
    return CONTAINER_OF(filter, struct guard, filter);
}

static void on_request(G_GNUC_UNUSED struct filter *filter, struct passage *passage)
{
    struct headers *headers = &passage->attempt.outgoing.headers;
    headers_remove(headers, SLICE("Accept-Encoding"));
    headers_add(headers, passage->call.arena, SLICE("Accept-Encoding"), SLICE("identity"));
}

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    const struct upstream *upstream = passage->call.facts.upstream;
    guard_of(filter)->conceals = head->status >= 300 && upstream->key.length >= SHORTEST_KEY;
    for (const struct slice *name = api_account_headers; name->length; name++)
        headers_remove(&head->headers, *name);
    relay_head(passage, filter->next, head);
}

/* Providers quote a key in the errors that concern it. Stars keep the body's length. */
static void on_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    struct buffer *pending = &guard_of(filter)->pending;
    if (!guard_of(filter)->conceals) {
        relay_piece(passage, filter->next, piece);
        return;
    }
    struct slice key = passage->call.facts.upstream->key;
    buffer_append(pending, piece.data);
    char *end = buffer_reserve(pending, 1);
    for (char *found = pending->data;
         (found = memmem(found, (size_t)(end - found), key.data, key.length));)
        memset(found, '*', key.length);
    size_t kept = piece.last ? 0 : MIN(pending->length, key.length - 1);
    piece.data = (struct slice){pending->data, pending->length - kept};
    relay_piece(passage, filter->next, piece);
    memmove(pending->data, end - kept, kept);
    pending->length = kept;
}

static void on_end(struct filter *filter, G_GNUC_UNUSED struct passage *passage)
{
    buffer_free(&guard_of(filter)->pending);
}

void llm_guard_account(struct passage *passage)
{
    struct guard *guard = ARENA_NEW(passage->call.arena, struct guard, 1);
    guard->filter = (struct filter){
        .on_request = on_request, .on_head = on_head, .on_piece = on_piece, .on_end = on_end};
    relay_add(passage, &guard->filter);
}
