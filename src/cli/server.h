/* server.h: all the parts of a serving Stint, wired together.
 * Threads: the main thread's. */
#pragma once

#include "cli/certificates.h"
#include "cli/ports.h"
#include "control/control.h"
#include "decide/doors.h"
#include "ledger/membership.h"
#include "proxy/proxy.h"

struct server {
    const char *config;
    int lock;
    struct store *store;
    struct outbox *outbox;
    struct ledger *ledger;
    struct membership *membership; /* NULL on a single node. */
    struct source *source;
    struct meter *meter;
    struct billing_parts billing_parts;
    struct billing *billing;
    struct alerts *alerts;
    struct exports *exports;
    GHashTable *breaker_openings; /* By upstream, as last seen. */
    struct registry registry;
    struct identifier *identifier;
    struct proxy proxy;
    struct control control;
    struct doors doors;
    size_t worker_count;
    GPtrArray *workers;
    GPtrArray *listeners; /* In the order of ports_list. */
    struct certificates *certificates;
    int64_t drain_ms;
};

/* Whether or not it succeeds, server_stop follows. */
MUST_USE enum status server_start(struct server *server, const char *config,
                                  struct problem *problem);

/* Reads the file again. On failure nothing has changed. */
MUST_USE enum status server_reload(struct server *server, struct problem *problem);

/* Puts a file that has been read in force, and frees it. */
MUST_USE enum status server_apply(struct server *server, struct policy *file,
                                  struct problem *problem);

/* Tells commands how to reach the control port: at the start, and when its keys change. */
void server_publish(const struct server *server);

struct stash_bounds server_stash_bounds(const struct settings *settings);
/* Publishes a draft, with the write lock held. It fits struct registry. */
MUST_USE enum status server_change(void *context, const struct change *change,
                                   struct problem *problem);

/* Stops taking new calls. */
void server_drain(struct server *server);
bool server_is_drained(const struct server *server);

/* Cuts what is left, settles it, closes the books and frees everything. It fails if a cluster's
 * node could not ship its journal or deregister. */
MUST_USE enum status server_stop(struct server *server, struct problem *problem);
