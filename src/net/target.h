/* target.h: what one worker knows of one endpoint: its addresses, their health and their idle
 * connections. */
#pragma once

#include "net/origin.h"
#include "net/resolver.h"
#include "net/tls.h"

/* A connection that can take a fetch, whatever it speaks. `close` lets its fetches finish. */
struct idler {
    struct link link;
    void (*close)(struct idler *idler);
    struct peer *peer;
};

struct peer {
    struct address address;
    struct link idlers; /* The most recently used is last. */
    size_t idle_count;
    int failures;     /* In a row. */
    int64_t retry_ms; /* Passed over until then. */
};

struct target {
    struct worker *worker;
    const struct origin_endpoint *endpoint;
    const char *resolvers;
    struct buffer authority; /* For the Host header. */
    struct tls_memory tls;

    struct peer *peers[LOOKUP_ADDRESS_LIMIT];
    size_t peer_count;
    size_t turn;

    struct lookup *lookup;
    struct link waiters;        /* Chores, deferred when the lookup ends. */
    const char *lookup_failure; /* Of the latest lookup. */
    int64_t looked_up_ms;
    int64_t refresh_ms; /* From then on, a use starts a lookup. */
    int64_t expires_ms; /* From then on, the addresses are stale. */
};

/* Borrows `endpoint` and `resolvers`. The target must not move afterwards. */
void target_start(struct target *target, struct worker *worker,
                  const struct origin_endpoint *endpoint, const char *resolvers);
void target_close_idlers(struct target *target);
void target_finish(struct target *target);

/* Starts a lookup if one is due and none is running. */
void target_refresh(struct target *target);

/* The outcome of an attempt to connect. */
void target_note_success(struct target *target, struct address address);
void target_note_failure(struct target *target, struct address address);

/* The peer's turn has come. One that has been failing gets this one try before its next rest. */
void target_note_use(struct target *target, struct peer *peer);

/* False if the name no longer has that address, or enough connections to it are idle. */
MUST_USE bool target_keep_idler(struct target *target, struct address address, struct idler *idler);

void peer_keep_idler(struct peer *peer, struct idler *idler);

/* NULL if there is none. */
struct idler *peer_take_idler(struct peer *peer);

/* Harmless if it is not being kept. */
void peer_forget_idler(struct idler *idler);
