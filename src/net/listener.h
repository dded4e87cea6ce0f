/* listener.h: accepts callers on one address and spreads them evenly over the workers.
 * Threads: these calls are for the thread that started the workers. */
#pragma once

#include "net/exchange.h"
#include "net/identity.h"
#include "net/stream.h"

struct listener_timeouts {
    int64_t head_ms; /* For a whole head, however it trickles. */
    int64_t body_ms; /* Between bytes of a request body that we are reading. */
    int64_t send_ms; /* For a caller to take more of its answer. */
    int64_t idle_ms; /* Between requests. */
};

struct service {
    /* Called on the exchange's worker when a valid head has arrived. */
    void (*on_request)(void *context, struct exchange *exchange);
    void *context;
    /* In place of on_request, for a protocol other than HTTP: called for each new connection. */
    void (*on_stream)(void *context, struct stream *stream);
    struct slice when_full; /* With on_stream: what a caller is told that finds no room. */
};

struct listener;

/* Binds "host:port", "[v6]:port" or ":port". Port 0 takes a free one. */
MUST_USE enum status listener_open(const char *address, struct listener **out,
                                   struct problem *problem);

/* Takes a socket that is listening already. */
struct listener *listener_adopt(int descriptor);

/* Borrowed, and only until listener_serve. */
int listener_descriptor(const struct listener *listener);

/* As bound, with the real port. */
const char *listener_address(const struct listener *listener);

/* Before listener_serve, and again whenever they change. */
void listener_set_timeouts(struct listener *listener, struct listener_timeouts timeouts);

/* At any time. Callers past this many open connections are told so and turned away. */
void listener_set_room(struct listener *listener, uint64_t connections);

/* Takes the identity. New connections speak TLS with it, or do without if it is NULL. */
void listener_set_identity(struct listener *listener, SSL_CTX *identity);

void listener_serve(struct listener *listener, struct worker *const *workers, size_t count,
                    struct service service);

/* Stops accepting and closes idle connections. Busy ones close after their answer. */
void listener_drain(struct listener *listener);

/* Cuts every connection that is left. Their handlers get on_gone. */
void listener_cut(struct listener *listener);

struct listener_counts {
    uint64_t connections; /* Open now. */
    uint64_t exchanges;   /* Not yet released. */
    uint64_t accepted;
    uint64_t malformed; /* Requests that net itself refused. */
};

/* From any thread. */
struct listener_counts listener_counts(const struct listener *listener);

/* After the workers have stopped. */
void listener_free(struct listener *listener);
