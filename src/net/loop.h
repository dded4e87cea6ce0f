/* loop.h: what a worker offers to the rest of net. All of it is for the worker's own thread. */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "base/clock.h"
#include "net/batch.h"
#include "net/link.h"
#include "net/pace.h"
#include "net/worker.h"

enum { READ_SIZE = 128 * 1024, SMALL_READ_SIZE = READ_SIZE / BATCH_MAX, SPARE_BUFFER_LIMIT = 256 };

/* Transports that wait to read, or to write, together. */
struct queue {
    struct link transports;
    struct chore chore;
};

/* A time limit that costs a store to move, and expires up to 50 ms late. */
struct deadline {
    struct link link;
    int64_t at_ms;
    void (*expire)(struct deadline *deadline);
};

struct worker {
    uv_loop_t loop;
    size_t index;
    pthread_t thread;

    uv_prepare_t before_poll;
    struct link chores;
    struct link farewells;

    uv_timer_t sweeper;
    struct link deadlines;
    int64_t sweep_ms;

    struct queue readers;
    struct queue senders;
    struct io_uring *ring;
    struct pace pace;
    char *read_space; /* READ_SIZE bytes, shared by every connection. */
    struct buffer spares[SPARE_BUFFER_LIMIT];
    size_t spare_count;

    char date[sizeof "Thu, 01 Jan 1970 00:00:00 GMT"];
    int64_t date_until_ms;

    uv_async_t bell;
    pthread_mutex_t lock; /* For the three members below. */
    struct task *first_task;
    struct task *last_task;
    bool stopping;
};

/* Steady time as of this turn of the loop. */
static inline int64_t worker_now(const struct worker *worker)
{
    return (int64_t)uv_now(&worker->loop);
}

/* Runs the chore when the worker stops. It must close the handles that its owner has open. */
static inline void worker_on_stop(struct worker *worker, struct chore *chore)
{
    list_append(&worker->farewells, &chore->link);
}

/* Gives memory to a buffer that has none, and takes it back, so that idle owners hold none. */
static inline struct buffer *worker_lend(struct worker *worker, struct buffer *buffer)
{
    if (!buffer->data && worker->spare_count)
        *buffer = worker->spares[--worker->spare_count];
    return buffer;
}
void worker_reclaim(struct worker *worker, struct buffer *buffer);

/* The value of a Date header. */
struct slice worker_date(struct worker *worker);

/* NEVER_MS suspends it. */
void deadline_set(struct worker *worker, struct deadline *deadline, int64_t at_ms);

/* Afterwards its memory may be freed. */
static inline void deadline_cancel(struct deadline *deadline)
{
    link_remove(&deadline->link);
}
