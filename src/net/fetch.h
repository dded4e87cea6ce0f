/* fetch.h: one request to an origin and its answer.
 * Ownership: the starter owns the fetch until fetch_release, which it may call from any event.
 * Events:    come from the loop, never from inside a fetch_ or exchange_ call. */
#pragma once

#include "net/message.h"
#include "net/origin.h"
#include "net/worker.h"

enum fetch_failure {
    FETCH_UNREACHED, /* No byte of the request was sent, so the origin cannot have acted on it. */
    FETCH_TIMED_OUT,
    FETCH_BROKEN, /* Closed early, or answered with something that is not HTTP. */
};

struct fetch_events {
    /* A 1xx other than 101. The head is valid during the call. */
    void (*on_inform)(void *context, const struct response_head *head);
    /* The head lives in the request's arena, and may be changed. Pieces follow, ending with a
     * last one even where there is no body. */
    void (*on_head)(void *context, struct response_head *head);
    void (*on_body)(void *context, struct piece piece);
    /* There is room again after fetch_write returned false. */
    void (*on_drain)(void *context);
    /* `cause` is for the log. No event follows. */
    void (*on_failure)(void *context, enum fetch_failure failure, const char *cause);
};

struct fetch_request {
    struct origin *origin;
    /* Valid, like the arena, until fetch_release. An empty host stands for the endpoint's own. */
    const struct request_head *head;
    struct arena *arena;
    /* An idempotent request may go once more when a kept connection turns out to be closed.
     * Leave this false where a second arrival would cost money. */
    bool may_resend;
    const struct fetch_events *events;
    void *context;
};

struct fetch;

/* Pieces follow if the head's body_length is positive or unknown, and after a 101. */
struct fetch *fetch_start(struct worker *worker, const struct fetch_request *request);

/* Always takes the whole piece. False asks the starter to stop until on_drain. */
bool fetch_write(struct fetch *fetch, struct piece piece);

/* For the answer's body. Pieces that were already read may still arrive. */
void fetch_pause(struct fetch *fetch);
void fetch_resume(struct fetch *fetch);

/* Whether any of the request may have reached the origin. */
bool fetch_was_sent(const struct fetch *fetch);

/* Keeps the connection if both messages are complete, and otherwise closes it, sending no more. */
void fetch_release(struct fetch *fetch);
