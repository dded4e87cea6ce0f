/* http1_writer.h: writes heads and body framing as HTTP/1.1. */
#pragma once

#include "net/http1_head.h"
#include "net/transport.h"

static inline void http1_write_field(struct buffer *out, struct slice name, struct slice value)
{
    size_t length = name.length + value.length + 4;
    char *next = mempcpy(buffer_reserve(out, length), name.data, name.length);
    next = mempcpy(next, ": ", 2);
    if (value.length)
        next = mempcpy(next, value.data, value.length);
    next[0] = '\r';
    next[1] = '\n';
    out->length += length;
}

/* `host` is used if the head has none. */
void http1_write_request(struct buffer *out, const struct request_head *head, struct slice host);

/* `date` is added if the head has none, unless it is empty. */
void http1_write_response(struct buffer *out, const struct response_head *head,
                          const struct http1_terms *terms, struct slice date);

/* How far a body has been written. */
struct http1_writer {
    enum http1_framing framing;
    uint64_t remaining; /* Of a counted body. */
    bool complete;
};

static inline struct http1_writer http1_writer_for(enum http1_framing framing, int64_t length)
{
    return (struct http1_writer){.framing = framing,
                                 .remaining = framing == HTTP1_COUNTED ? (uint64_t)length : 0};
}

/* Frames the piece for `transport` and for `copy`, of which either may be NULL. A counted body
 * whose last piece falls short never becomes complete. */
void http1_write_piece(struct http1_writer *writer, struct piece piece, struct transport *transport,
                       struct buffer *copy);
