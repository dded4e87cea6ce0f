/* http2_client.h: fetches over HTTP/2. http2_client.c keeps the connections, which fetches share;
 * http2_fetch.c finds each fetch one, and speaks on its stream. */
#pragma once

#include "net/http2_wire.h"
#include "net/operations.h"
#include "net/pool.h"

struct fetch *http2_fetch_start(struct worker *worker, const struct fetch_request *request);

/* A connection to an origin. It is among its peer's idlers whenever it can take another stream. */
struct http2_client {
    struct route route; /* Keeps the pool, and names the target. */
    struct address address;
    struct idler idler;
    struct link waiters; /* For the origin's settings, which say how many streams it takes. */
    size_t waiter_count;
    bool ready;
    bool retired; /* It takes no new stream, and closes after its last. */
    int64_t idle_ms;
    struct deadline deadline;
    struct http2_wire wire;
};

/* A fetch that has a place on a connection that is not ready. */
struct http2_waiter {
    struct link link;
    struct http2_client *client;
    /* Called once, unless the waiter has left. `cause` is static text, and NULL when the connection
     * is ready; `client` is then valid during the call. */
    void (*resume)(struct http2_waiter *waiter, struct http2_client *client, const char *cause);
};

/* Finds or starts a connection to a peer of the route's target. Returns an errno, or 0. */
MUST_USE int http2_client_find(const struct route *route, struct peer *peer,
                               struct http2_client **out);

bool http2_client_has_room(const struct http2_client *client);

/* One of these two follows http2_client_find. */
void http2_client_wait(struct http2_client *client, struct http2_waiter *waiter);
void http2_client_submit(struct http2_client *client, struct http2_lane *lane,
                         struct http2_fields head, bool has_body);

/* Harmless if it is not waiting. */
void http2_waiter_leave(struct http2_waiter *waiter);

void http2_client_retire(struct http2_client *client);
