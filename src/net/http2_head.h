/* http2_head.h: heads and trailers between HTTP/2's fields and net's messages.
 * Incoming fields are spelled out as an HTTP/1.1 head, which http1_head.h then parses. So both
 * versions have one set of bounds and checks, and nothing can mean one thing here and another at an
 * HTTP/1.1 upstream. nghttp2 has refused CR, LF and NUL by then. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "net/http1_head.h"
#include "net/loop.h"

enum http2_part {
    HTTP2_METHOD,
    HTTP2_PATH,
    HTTP2_AUTHORITY,
    HTTP2_STATUS,
    HTTP2_COOKIE,
    HTTP2_FIELDS,
    HTTP2_PART_COUNT,
};

/* The fields of one header block, as they arrive. Zeroed, it is empty. */
struct http2_block {
    struct buffer parts[HTTP2_PART_COUNT];
    size_t size; /* As HTTP/1.1 would spell it. Nothing is kept beyond HEAD_SIZE_LIMIT. */
    bool has_length;
};

void http2_block_add(struct http2_block *block, struct worker *worker, struct slice name,
                     struct slice value);

/* Each appends the text that the http1_parse_ call of the same name takes. */
void http2_block_spell_request(const struct http2_block *block, bool has_body, struct buffer *out);
void http2_block_spell_response(const struct http2_block *block, struct buffer *out);
void http2_block_spell_trailers(const struct http2_block *block, struct buffer *out);

void http2_block_clear(struct http2_block *block, struct worker *worker);

/* Fields to send. The list lives in the arena. */
struct http2_fields {
    nghttp2_nv *items;
    size_t count;
};

/* These two borrow the head. `host` is used if it has none, and so is `date`, unless empty. */
struct http2_fields http2_request_fields(struct arena *arena, const struct request_head *head,
                                         struct slice host, bool secure);
struct http2_fields http2_response_fields(struct arena *arena, const struct response_head *head,
                                          struct slice date);

/* Copies the trailers. */
struct http2_fields http2_trailer_fields(struct arena *arena, const struct headers *trailers);
