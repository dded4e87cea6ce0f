/* stream.h: a caller's connection as plain bytes, for protocols other than HTTP.
 * Ownership: net's. A stream is valid until on_gone, which comes exactly once, however it ends.
 * Events:    come from the loop, never from inside a stream_ call.
 * Bounds:    no input is offered while much output is unsent, so a caller that does not read stops
 *            being served. A message must fit in STREAM_MESSAGE_LIMIT, or its end never arrives.
 * Time:      the listener's head_ms bounds each message, and send_ms a caller that does not read.
 * Draining:  a stream is closed once it is neither paused nor in the middle of a message. */
#pragma once

#include "base/address.h"
#include "net/worker.h"

enum { STREAM_MESSAGE_LIMIT = 64 * 1024 };

struct stream_events {
    /* `input` is never empty. The handler shortens it from the front, by one message or by several,
     * and is called again while it does so. What it leaves is offered again with what follows. */
    void (*on_input)(void *context, struct slice *input);
    void (*on_gone)(void *context);
};

struct stream {
    struct worker *worker;
    struct address peer;
    /* The handler sets these two before on_stream returns. */
    const struct stream_events *events;
    void *context;
    /* Until the handler sets this, the stream is closed head_ms after it was accepted. From then on
     * it may be silent between messages for any time. */
    bool trusted;
};

/* For appending to, until the handler returns to the loop or makes another stream_ call. */
struct buffer *stream_output(struct stream *stream);

/* While it is paused, no input is offered, and a caller that has only stopped sending is kept. */
void stream_pause(struct stream *stream);
void stream_resume(struct stream *stream);

/* Delivers what was written, then closes. No more input is offered. */
void stream_close(struct stream *stream);
