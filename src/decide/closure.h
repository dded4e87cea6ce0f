/* closure.h: settling or releasing a hold, for every door, on one node or in a cluster.
 * Threads: the asker's worker. A closure does not move while it waits. */
#pragma once

#include "decide/question.h"
#include "meter/clerk.h"

/* Zero it, and set the closing's `hold` and the last two. */
struct closure {
    struct closing closing;
    struct problem problem; /* As holds_close would set it; its status is OK otherwise. */
    struct errand *errand;  /* While it waits. Dropping that gives up the wait. */
    void (*on_closed)(void *context);
    void *context;
};

/* Settles by the question, or with none releases. False if it waits: on_closed follows. */
MUST_USE bool closure_start(struct closure *closure, const struct asker *asker,
                            const struct question *question);
