/* decompress.h: undoes a Content-Encoding, piece by piece and within a bound.
 * Memory:  the format's window, at most 16 MiB, beside the output.
 * Threads: one at a time. */
#pragma once

#include "base/status.h"

struct decompressor;

/* For gzip, deflate, br or zstd, in any case. NULL for anything else. */
struct decompressor *decompressor_new(struct slice encoding);

/* Appends to `out`. ERROR_TOO_LARGE if that would grow past `most` bytes, ERROR_INVALID if the
 * input is damaged. */
MUST_USE enum status decompressor_feed(struct decompressor *decompressor, struct slice input,
                                       struct buffer *out, size_t most);

/* Whether the input so far ends where the format says it may. */
bool decompressor_is_complete(const struct decompressor *decompressor);

void decompressor_free(struct decompressor *decompressor);

/* All of the above, for a body that is whole. */
MUST_USE enum status decompress_whole(struct slice encoding, struct slice body, struct buffer *out,
                                      size_t most, struct problem *problem);
