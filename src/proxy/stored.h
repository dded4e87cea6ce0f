/* stored.h: answers on their way into the stash and out of it. */
#pragma once

#include "proxy/relay.h"

/* A copy of an answer, made by a filter as it passes. Zero it, and set the first two. */
struct recording {
    enum shelf shelf;
    size_t max_bytes;
    enum { RECORDING_IDLE, RECORDING_RUNNING, RECORDING_WHOLE } stage;
    int status;
    struct headers headers;
    struct buffer body;
};

/* From on_request: the answer is awaited even if the caller hangs up, until recording_stop. */
void recording_await(const struct recording *recording, struct passage *passage);

/* Leaves out cookies, and what is said of limits at this moment. Does not pass the head on. */
void recording_start(struct recording *recording, struct passage *passage,
                     const struct response_head *head);

/* Also passes the piece on to `next`. Stops where the answer turns out to be too large. */
void recording_relay(struct recording *recording, struct passage *passage, struct filter *next,
                     struct piece piece);

/* Adds the recorded answer and the call's route and path to `answer`, and puts that in the stash.
 * False, and nothing is put, if it is not whole or it holds a secret. */
bool recording_put(const struct recording *recording, struct passage *passage,
                   struct stored *answer, uint64_t revision);

/* Frees what it has. It may be started again. */
void recording_stop(struct recording *recording, struct passage *passage);

/* Takes over the reference, if there is one, until the passage ends. Returns `stored`. */
const struct stored *stored_keep(struct passage *passage, const struct stored *stored);
void stored_release_kept(struct passage *passage);

/* Makes admission the next step, after which `stored` is the answer. The caller sets `rates_only`
 * or `from_cache` on the call. */
enum flow stored_serve(struct passage *passage, const struct stored *stored);

/* Reads the body as body_read does, and sets passage->body_digest. */
enum flow body_digest(struct passage *passage, size_t max_bytes);
