/* shard.h: one worker's part of a listener: its connections, spare exchanges and counts.
 * Threads: the worker's, except that the atomic members may be used from any. */
#pragma once

#include <stdatomic.h>

#include "net/listener.h"
#include "net/loop.h"
#include "net/operations.h"

/* Closing with input unread resets the connection, which can destroy an answer on its way. So we
 * first read until the caller closes or falls quiet. */
enum { LINGER_QUIET_MS = 2000, LINGER_LIMIT_MS = 30000 };

struct shared_timeouts {
    _Atomic int64_t head_ms;
    _Atomic int64_t body_ms;
    _Atomic int64_t send_ms;
    _Atomic int64_t idle_ms;
};

/* A connection, whatever it speaks. */
struct shard_member {
    struct link link;
    void (*drain)(struct shard_member *member); /* Must not close it during the call. */
    void (*cut)(struct shard_member *member);   /* Must leave the shard. */
};

struct shard {
    struct worker *worker;
    struct service service;
    const struct shared_timeouts *timeouts;
    struct link members;
    bool draining;
    struct exchange_slot *spare_slots;
    size_t spare_count;
    _Atomic uint64_t connections; /* Counted from accept, so that a burst is spread evenly. */
    _Atomic uint64_t exchanges;
    _Atomic uint64_t malformed;
};

void shard_leave(struct shard *shard, struct shard_member *member);
void shard_drain(struct shard *shard);
void shard_cut(struct shard *shard);

/* The exchange has its worker and an empty arena. The rest is for the carrier to fill in. */
struct exchange_slot *shard_take_slot(struct shard *shard);
void shard_recycle_slot(struct exchange_slot *slot);
void shard_free_slots(struct shard *shard);
