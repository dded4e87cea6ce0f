/* transport.h: the bytes of one TCP connection, plain or TLS.
 * Events:    the owner has one, its turn. It comes from the loop whenever input arrives, a member
 *            below changes or the owner asked for it, and the owner then does all that it can.
 * Output:    is gathered, and sent when the loop has handled its batch of events.
 * Ownership: embedded in its owner, whose memory must last until on_closed. */
#pragma once

#include "base/address.h"
#include "net/backlog.h"
#include "net/tls.h"

enum {
    /* Reading stops while the owner leaves this much untaken. */
    TRANSPORT_INPUT_LIMIT = 64 * 1024,
    /* Writers are asked to stop while this much is unsent. */
    TRANSPORT_OUTPUT_LIMIT = 64 * 1024,
};

struct transport;

struct transport_events {
    /* The owner shortens `input` from the front. What it leaves is offered again next time. */
    void (*on_turn)(struct transport *transport, struct slice *input);
    void (*on_closed)(struct transport *transport);
};

struct transport {
    /* For the owner to read. */
    struct worker *worker;
    const char *failure; /* Static text. Nothing more can be sent, but input may be left. */
    int64_t received_ms;
    int64_t sent_ms;  /* When output last moved, or began to wait. */
    bool established; /* Connected, and through the TLS handshake. */
    bool hung_up;     /* The peer has stopped sending, but input may be left. */
    bool ended;       /* No input will come beyond what has been offered. */
    bool truncated;   /* The input ended by a failure, and not by the peer's choice. */
    bool blocked;     /* Output is waiting for the peer. */
    bool closed;
    bool has_sent; /* The owner may clear this. */

    /* The transport's own. */
    bool wants_turn;
    bool wants_read; /* Without waiting for the socket to say so. */
    bool reads_bulk; /* The last read was too large for a share of a batch. */
    bool ending_output;
    bool output_ended;
    int descriptor;
    int watched;
    const struct transport_events *events;
    SSL *tls;
    struct backlog input;
    struct backlog output;
    struct chore chore;
    struct link among_readers;
    struct link among_senders;
    uv_poll_t poll;
};

/* Both take a zeroed transport, and own `tls`, which may be NULL. */
void transport_adopt(struct transport *transport, struct worker *worker, int descriptor, SSL *tls,
                     const struct transport_events *events);

/* Returns an errno if the attempt cannot even begin, and then no event follows. */
MUST_USE int transport_connect(struct transport *transport, struct worker *worker,
                               struct address address, uint16_t port, SSL *tls,
                               const struct transport_events *events);

/* Moves an established connection with no unsent output to a zeroed transport, whose first turn
 * offers `input` again. The old one is then as if closed. */
void transport_take_over(struct transport *transport, struct transport *old, struct slice input,
                         const struct transport_events *events);

/* Asks for a turn. */
static inline void transport_wake(struct transport *transport)
{
    transport->wants_turn = true;
    worker_defer(transport->worker, &transport->chore);
}

/* Asks for a turn that includes whatever has reached the socket by then. */
void transport_wake_with_input(struct transport *transport);

/* For appending to, until the next call on the transport. */
struct buffer *transport_output(struct transport *transport);

/* Large data is sent at once, and only what the socket refuses is copied. */
void transport_write(struct transport *transport, struct slice data);

static inline struct slice transport_unsent(const struct transport *transport)
{
    return backlog_slice(&transport->output);
}

static inline bool transport_has_room(const struct transport *transport)
{
    return transport_unsent(transport).length < TRANSPORT_OUTPUT_LIMIT;
}

/* Sends what the socket will take now. */
void transport_flush(struct transport *transport);

/* Half-closes once everything is sent. */
void transport_end_output(struct transport *transport);

/* While this is on, any close is a reset, even one by the death of the process. */
void transport_set_abortive(struct transport *transport, bool abortive);

/* Drops unsent output. Only on_closed follows, and no other call may. */
void transport_close(struct transport *transport);
