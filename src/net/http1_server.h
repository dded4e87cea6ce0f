/* http1_server.h: a caller's HTTP/1 connection. http1_server.c reads its requests and keeps its
 * time; http1_answer.c writes what the handler says. */
#pragma once

#include "net/http1_reader.h"
#include "net/http1_writer.h"
#include "net/shard.h"

/* Takes the socket, which the shard has already counted, and `tls`, which may be NULL. */
void http1_serve(struct shard *shard, int descriptor, SSL *tls, struct address peer);

/* Sends a last answer straight to a socket, as far as it goes without waiting. */
void http1_refuse_socket(int descriptor, struct http1_fault fault);

/* An unwanted body up to this size is read and dropped to keep the connection. */
enum { HTTP1_DISCARD_LIMIT = 256 * 1024 };

/* What we are waiting for the caller to send. */
enum caller_wait { WAIT_NONE, WAIT_FIRST, WAIT_NEXT, WAIT_HEAD, WAIT_BODY, WAIT_CLOSE };

/* One request and its answer. */
struct caller_round {
    struct http1_terms terms;
    struct http1_writer writer;
    size_t discarded;
    bool is_head;
    bool awaits_continue;
    bool continued;
    bool reading; /* The handler wants the body. */
    bool responded;
    bool wants_drain;
    bool tunnel;
    bool abortive;
    bool must_close; /* By our choice, so the caller may still be sending. */
};

struct caller {
    struct exchange_slot *slot; /* NULL unless a handler still has a part in this round. */
    struct shard *shard;
    struct caller_round round;
    bool closing;
    bool has_served;
    enum caller_wait wait;
    int64_t wait_since_ms;
    struct deadline deadline;
    struct shard_member member;
    struct caller_address address;
    struct http1_reader reader;
    struct transport transport;
};

extern const struct exchange_operations http1_exchange_operations;

/* Parts the connection from its exchange, whose calls then do nothing. */
static inline struct exchange *caller_detach(struct caller *caller)
{
    struct exchange_slot *slot = caller->slot;
    caller->slot = NULL;
    slot->operations = NULL;
    return &slot->exchange;
}

/* Net's own answer to a request that it refuses. */
void caller_write_fault(struct caller *caller, struct http1_fault fault);
