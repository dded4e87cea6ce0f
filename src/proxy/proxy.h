/* proxy.h: the reverse proxy, as a service for listeners. */
#pragma once

#include "auth/identity.h"
#include "meter/meter.h"
#include "net/listener.h"
#include "proxy/flights.h"
#include "proxy/own.h"
#include "stash/stash.h"

struct outbox;

/* Each worker's own. */
struct proxy_worker {
    alignas(64) GQueue orphans; /* Calls that go on although their callers have gone. */
    struct task cut;
};

/* Zero it and set what comes before `own_views`. */
struct proxy {
    struct meter *meter;
    struct stash *stash;
    struct flights *flights;
    struct identifier *identifier;
    own_view *own_view;
    struct control *control; /* For the view. */
    _Atomic int own_views;   /* That are being made. */
    struct breakers *breakers;
    struct call_queue *queue;
    struct outbox *outbox; /* These three are for the queue. */
    struct worker *const *runners;
    size_t runner_count;
    _Atomic bool cutting;
    _Atomic size_t buffered_bytes;
    struct proxy_worker workers[WORKERS_MAX];
};

/* Ends the calls that have no caller, and marks those that the listeners are about to cut as
 * Stint's doing and not their callers'. */
void proxy_cut(struct proxy *proxy, struct worker *const *workers, size_t count);

/* Starts the queue, whose calls then run on these workers. The list is borrowed. */
void proxy_run_queue(struct proxy *proxy, struct outbox *outbox, struct worker *const *workers,
                     size_t count);

struct service proxy_service(struct proxy *proxy);

/* Gives each upstream of a site that has just been read its origin. Touches no network. */
MUST_USE enum status proxy_adopt_site(struct site *site, size_t worker_count,
                                      struct problem *problem);
