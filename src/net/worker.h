/* worker.h: one event loop on one thread. Everything that net hands out belongs to one worker and
 * is touched only on its thread, unless its comment says otherwise. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "net/link.h"

struct worker;

/* `index` counts from zero, and lets other modules keep an array of state for each worker. */
struct worker *worker_start(size_t index);

/* From another thread: runs what is already posted, closes the rest, joins and frees. */
void worker_stop(struct worker *worker);

size_t worker_index(const struct worker *worker);

/* Embedded in whatever it works on, which must outlive the run. */
struct task {
    void (*run)(struct task *task);
    struct task *next;
};

/* From any thread. Tasks run in order, on a later turn of the loop. */
void worker_post(struct worker *worker, struct task *task);
/* Blocks until each of these running workers has returned to its loop. Not from a worker. */
void workers_await_turn(struct worker *const *workers, size_t count);

/* Work put off until the stack has unwound. Removing its link cancels it. */
struct chore {
    struct link link;
    void (*run)(struct chore *chore);
};

/* Runs the chore once the current batch of events is handled, unless it is already waiting. */
void worker_defer(struct worker *worker, struct chore *chore);

/* Embedded likewise. Zero it and set `fire`; the other members are the worker's. */
struct timer {
    void (*fire)(struct timer *timer);
    void *handle;
};

/* Fires once. Starting a running timer moves it. */
void timer_start(struct worker *worker, struct timer *timer, int64_t delay_ms);

/* Harmless when it is not running. Afterwards its memory may be freed at once. */
void timer_stop(struct timer *timer);

/* Work that may block. Embedded likewise; set `run` and `finish`. */
struct job {
    void (*run)(struct job *job);    /* On one of a few threads that all workers share. */
    void (*finish)(struct job *job); /* Afterwards, back on the worker. */
};

void worker_offload(struct worker *worker, struct job *job);
