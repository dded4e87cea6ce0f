/* shard.h: one worker's part of a listener: its connections, spare exchanges and counts.
 * Threads: the worker's, except that the atomic members may be used from any. */
#pragma once

#include <stdatomic.h>

#include "base/amount.h"
#include "net/listener.h"
#include "net/operations.h"
#include "net/transport.h"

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

/* Where a connection comes from, as its exchanges show it. */
struct caller_address {
    struct address peer;
    bool secure;
    size_t text_length;
    char text[ADDRESS_TEXT_SIZE];
};

/* When a caller that has stopped reading is given up. */
static inline int64_t shard_send_deadline(const struct shard *shard,
                                          const struct transport *transport)
{
    return transport->blocked ? amount_add(transport->sent_ms, shard->timeouts->send_ms) : NEVER_MS;
}

void shard_leave(struct shard *shard, struct shard_member *member);
void shard_drain(struct shard *shard);
void shard_cut(struct shard *shard);

/* The exchange has its worker and an empty arena. The rest is for the carrier to fill in. */
struct exchange_slot *shard_take_slot(struct shard *shard);
void shard_recycle_slot(struct exchange_slot *slot);
void shard_free_slots(struct shard *shard);

/* Gives an exchange whose head is filled in to the service. */
static inline void shard_present(struct exchange_slot *slot, const struct caller_address *address,
                                 const struct exchange_operations *operations, void *carrier)
{
    struct exchange *exchange = &slot->exchange;
    memcpy(slot->peer_text, address->text, sizeof slot->peer_text);
    exchange->peer = address->peer;
    exchange->peer_text = (struct slice){slot->peer_text, address->text_length};
    exchange->secure = address->secure;
    slot->operations = operations;
    slot->carrier = carrier;
    slot->shard->service.on_request(slot->shard->service.context, exchange);
}
