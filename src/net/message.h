/* message.h: the heads of requests and answers, in no particular HTTP version.
 * Lists of headers hold only end-to-end fields. Net takes out Host, Content-Length, Expect and
 * everything hop-by-hop as it reads, and writes its own framing. */
#pragma once

#include "base/arena.h"

struct header {
    struct slice name; /* In the sender's case. */
    struct slice value;
};

struct headers {
    struct header *items;
    size_t count;
    size_t capacity;
};

/* The value of the first header of that name, ignoring case. NULL if there is none. */
static inline const struct slice *headers_find(const struct headers *headers, struct slice name)
{
    for (size_t index = 0; index < headers->count; index++) {
        if (slice_equal_folded(headers->items[index].name, name))
            return &headers->items[index].value;
    }
    return NULL;
}

void headers_grow(struct headers *headers, struct arena *arena);

/* Borrows both slices, which must be valid header text. */
static inline void headers_add(struct headers *headers, struct arena *arena, struct slice name,
                               struct slice value)
{
    if (headers->count >= headers->capacity)
        headers_grow(headers, arena);
    headers->items[headers->count++] = (struct header){name, value};
}

/* Removes every header of that name. */
void headers_remove(struct headers *headers, struct slice name);

/* Whether a request with this method only reads. */
bool method_is_safe(struct slice method);
bool method_is_idempotent(struct slice method);

/* The length of a body that ends when its sender says so. */
#define LENGTH_UNKNOWN INT64_C(-1)
/* A request, or an answer to HEAD, that states no length and has no body. */
#define LENGTH_ABSENT INT64_C(-2)

static inline bool length_has_body(int64_t body_length)
{
    return body_length > 0 || body_length == LENGTH_UNKNOWN;
}

struct request_head {
    struct slice method;
    struct slice host;    /* With its port, as sent. */
    struct slice path;    /* As sent. Starts with "/", or is "*". */
    struct slice query;   /* As sent, with its "?"; or empty. */
    struct slice upgrade; /* "websocket" when that is offered; other offers are dropped. */
    struct slice version; /* As it arrived, such as "1.1". Unless empty, a fetch adds Via. */
    struct headers headers;
    int64_t body_length;
    bool expects_continue;
};

struct response_head {
    int status;
    struct slice upgrade; /* With 101. From then on both bodies carry the new protocol's bytes. */
    struct headers headers;
    int64_t body_length; /* For HEAD and 304, what the length would have been. */
};

/* A run of body bytes, valid only during the call that passes it. A body ends with exactly one
 * piece marked `last`, even if it is empty. Where the length was stated, that piece holds the
 * final byte, so a receiver can act before the body is complete at the next hop. */
struct piece {
    struct slice data;
    bool last;
    const struct headers *trailers; /* Only with `last`; may be NULL. */
};
