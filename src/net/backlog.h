/* backlog.h: a buffer that is used up from the front, on memory that its worker lends. */
#pragma once

#include "net/loop.h"

struct backlog {
    struct buffer buffer;
    size_t start;
};

static inline struct slice backlog_slice(const struct backlog *backlog)
{
    return slice_skip(buffer_slice(&backlog->buffer), backlog->start);
}

/* For appending to. Moves the contents to the front only when that frees as much as it copies. */
static inline struct buffer *backlog_open(struct worker *worker, struct backlog *backlog)
{
    if (backlog->start && backlog->start >= backlog->buffer.length / 2) {
        backlog->buffer.length -= backlog->start;
        memmove(backlog->buffer.data, backlog->buffer.data + backlog->start,
                backlog->buffer.length);
        backlog->start = 0;
    }
    return worker_lend(worker, &backlog->buffer);
}

static inline void backlog_drop(struct worker *worker, struct backlog *backlog, size_t count)
{
    backlog->start += count;
    if (backlog->start == backlog->buffer.length) {
        worker_reclaim(worker, &backlog->buffer);
        backlog->start = 0;
    }
}

static inline void backlog_clear(struct worker *worker, struct backlog *backlog)
{
    backlog_drop(worker, backlog, backlog_slice(backlog).length);
}
