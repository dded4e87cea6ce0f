/* waiting.h: calls that wait, in one line for each counter, first in and first out.
 * Only the head of a line tries again: when it is woken, when its time comes, and every so often.
 * Threads: a call joins, retries and leaves on its own worker; any thread may look and wake. */
#pragma once

#include "meter/meter.h"

struct waiting;

struct waiting *waiting_create(struct meter *meter);
void waiting_free(struct waiting *waiting);

/* Cheap, so that calls pay nothing for the lines while there are none. */
size_t waiting_count(const struct waiting *waiting);

struct line_size {
    int64_t calls;
    int64_t amount;
};
struct line_size waiting_look(struct waiting *waiting, struct id line);

struct wait {
    struct id line;
    int64_t amount;
    int64_t retry_ms;    /* From now, should the call be the head. */
    int64_t patience_ms; /* From now. It then tries a last time, wherever it stands. */
};

/* A call that is already in that line keeps its place. */
void waiting_join(struct waiting *waiting, struct call *call, struct wait wait);
void waiting_leave(struct waiting *waiting, struct call *call);
void waiting_wake(struct waiting *waiting, struct id line);
