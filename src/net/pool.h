/* pool.h: one worker's share of an origin, and the route that a fetch takes through its endpoints.
 * Ownership: a pool keeps its origin's memory, and lasts while any route is in it. So a fetch
 *            touches nothing that another thread writes. */
#pragma once

#include <stdatomic.h>

#include "net/target.h"
#include "net/transport.h"

struct origin {
    struct origin_settings settings; /* Without `ca_file` and `resolvers`. */
    struct arena arena;
    const char *resolvers; /* Joined with commas, or NULL. */
    SSL_CTX *trust;
    _Atomic size_t holders; /* Each pool, and its creator. */
    pthread_mutex_t lock;   /* For `released` and changes to `pools`. */
    bool released;
    struct pool **pools;
};

void origin_drop_holder(struct origin *origin);

struct pool {
    struct origin *origin;
    struct worker *worker;
    struct link routes;
    size_t turn;
    bool retired;
    bool stopping;
    struct task retire;
    struct chore farewell;
    struct target targets[];
};

struct route {
    struct link link;
    struct pool *pool; /* NULL after route_leave. */
    /* The starter's. `proceed` runs after a lookup; `abort` when the worker stops, and leaves. */
    struct chore proceed;
    void (*abort)(struct route *route);

    struct target *target; /* The latest one chosen or passed over. */
    const char *cause;     /* Why the latest attempt failed. Static text. */
    size_t first;
    struct arena *arena;
    const struct attempt *tried;
    struct deadline patience;
};

/* Takes a route that is zeroed but for the starter's members. */
void route_enter(struct route *route, struct origin *origin, struct worker *worker,
                 struct arena *arena);
void route_leave(struct route *route);

/* Keeps the pool and the target of `other` for a connection, which may outlive that route. */
void route_accompany(struct route *route, const struct route *other);

/* Offers addresses in turn to `use`, which returns an errno or 0, preferring those that have not
 * been failing. `peer` belongs to the route's target, and is valid until the loop turns.
 * False if there is nowhere left to try, and no lookup to wait for. */
MUST_USE bool route_find(struct route *route, int (*use)(struct route *route, struct peer *peer));

/* Starts connecting to an address of the route's target. Returns an errno, or 0. */
MUST_USE int route_connect(const struct route *route, struct address address,
                           struct transport *transport, const struct transport_events *events);

/* Puts the target's name before a cause, in text that outlasts the route. */
enum { ROUTE_CAUSE_SIZE = 384 };
void route_explain(const struct route *route, const char *cause, char text[ROUTE_CAUSE_SIZE]);

/* The route will not choose this address of its target again. */
void route_rule_out(struct route *route, struct address address, const char *cause);
