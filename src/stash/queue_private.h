/* queue_private.h: what the queue's files share. */
#pragma once

#include <pthread.h>

#include "stash/queue_lines.h"

struct call_queue {
    struct store *store;
    uint64_t node;
    struct queue_hooks hooks;
    pthread_t keeper;
    pthread_cond_t changed;

    pthread_mutex_t lock; /* For all that follows. Only the keeper frees a place. */
    struct lines lines;
    struct queue_bounds bounds;
    GPtrArray *changes;
    int64_t last_place;
    int64_t result_bytes;
    bool is_draining;
    bool is_closing;
    uint64_t added;
    uint64_t tried;
    uint64_t turned_away;
    uint64_t ended[QUEUED_STATE_COUNT];
};

void *queue_keep(void *context);

/* With the lock: has the keeper end a call that is waiting, or that a crash cut off. */
void queue_withdraw(struct call_queue *queue, struct place *place, enum queued_state state);
