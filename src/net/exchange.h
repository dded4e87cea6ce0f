/* exchange.h: one request from a caller and our answer to it.
 * Ownership: the handler owns the exchange until exchange_release, even after the caller has gone.
 *            Until then the head and the arena stay valid, and writes to a gone caller do nothing.
 * Events:    come from the loop, never from inside an exchange_ or fetch_ call. A handler may call
 *            anything from an event, exchange_release included. */
#pragma once

#include "base/address.h"
#include "base/status.h"
#include "net/message.h"
#include "net/worker.h"

struct exchange_events {
    /* The request's body, between exchange_resume and exchange_pause. */
    void (*on_body)(void *context, struct piece piece);
    /* There is room again after exchange_write returned false. */
    void (*on_drain)(void *context);
    /* The caller hung up, timed out or broke the body's framing. Net has told it what it could.
     * No event follows. */
    void (*on_gone)(void *context);
};

struct exchange {
    struct request_head request;
    struct arena arena;
    struct worker *worker;
    struct address peer;
    struct slice peer_text;
    bool secure;
    /* The handler sets these before it returns, unless it has already released the exchange. */
    const struct exchange_events *events;
    void *context;
};

/* The body starts paused. The first resume sends 100 Continue to a caller that waits for it, unless
 * exchange_inform did. A request with no body gives no piece, unless it is upgraded. */
void exchange_resume(struct exchange *exchange);
void exchange_pause(struct exchange *exchange);

/* A 1xx other than 101. Dropped for a caller that cannot take it. */
void exchange_inform(struct exchange *exchange, const struct response_head *head);

/* Once. The head is copied. Pieces follow, ending with a last one even where there is no body.
 * Adds Date if it is missing. */
void exchange_respond(struct exchange *exchange, const struct response_head *head);

/* Always takes the whole piece. False asks the handler to stop until on_drain. Bytes are dropped
 * where HTTP allows no body. */
bool exchange_write(struct exchange *exchange, struct piece piece);

/* Gives the exchange back. What was written is still delivered. An answer without its last piece is
 * cut so that the caller cannot take it for whole. An unread request body is discarded. */
void exchange_release(struct exchange *exchange);

/* A whole answer in one call; the exchange is not released. `headers` may be NULL, and gains the
 * Content-Type unless `type` is empty. */
void exchange_reply(struct exchange *exchange, int status, struct headers *headers,
                    struct slice type, struct slice body);

/* The same, as application/problem+json. */
void exchange_reply_problem(struct exchange *exchange, struct headers *headers,
                            const struct problem *problem);
