/* http1_reader.h: finds the head and the body's pieces of one HTTP/1 message in a run of bytes.
 * Each call shortens `input` by what it has finished with. A head, a chunk's size line and the
 * trailers stay in the input until they are whole, so the reader itself holds no bytes. */
#pragma once

#include <llhttp.h>

#include "net/http1_head.h"

enum http1_stage {
    HTTP1_AT_HEAD,
    HTTP1_AT_COUNTED_DATA,
    HTTP1_AT_CHUNK_SIZE,
    HTTP1_AT_CHUNK_DATA,
    HTTP1_AT_TRAILERS,
    HTTP1_AT_OPEN_DATA,
    HTTP1_AT_END,
};

enum http1_result { HTTP1_NEEDS_INPUT, HTTP1_FOUND, HTTP1_FAULTY };

struct http1_reader {
    enum http1_stage stage;
    uint64_t remaining;       /* Of a counted body, or of a chunk. */
    struct http1_fault fault; /* After HTTP1_FAULTY. */
    size_t scanned;
    bool after_chunk;
    llhttp_t parser;
};

/* Before each message. */
void http1_reader_start(struct http1_reader *reader, llhttp_type_t type);

enum http1_result http1_read_head(struct http1_reader *reader, struct slice *input,
                                  struct slice *text);

/* After the head. HTTP1_NO_BODY gives one empty last piece. */
void http1_reader_expect(struct http1_reader *reader, enum http1_framing framing, int64_t length);

/* `ended` says that the sender has closed after this input. The piece borrows the input, and its
 * trailers live in `scratch`. */
enum http1_result http1_read_piece(struct http1_reader *reader, struct slice *input, bool ended,
                                   struct arena *scratch, struct piece *piece);
