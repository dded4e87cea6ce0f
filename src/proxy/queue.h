/* queue.h: the `queue` fallback, and the runs that a queued call later makes through the pipeline.
 * Private to the proxy. */
#pragma once

#include "net/unattended.h"
#include "proxy/relay.h"

enum flow enqueue_try(struct passage *passage, const struct fallback *fallback);

/* The 202 for a call that is in the queue. */
enum flow enqueue_answer(struct passage *passage, struct id id);

/* For the refusal that the passage's call has. */
struct queue_wait enqueue_wait(const struct passage *passage);

/* The request's head without its secrets, in the arena. Empty if it needs one to succeed. */
struct slice queued_head_write(const struct passage *passage);

/* Borrows `bytes`. Sets the request, the peer and `secure`; false if they are damaged. */
bool queued_head_read(struct slice bytes, struct unattended *unattended);

/* One try of a queued call. It is the keeper's, then its worker's, then the keeper's again. */
struct run {
    struct proxy *proxy;
    struct worker *worker;
    struct arena arena;
    struct queue_change change;
    struct unattended unattended;
    struct passage *passage;
    struct filter filter;
    struct task task;
    struct job job;
    struct buffer result;
};

/* In place of the key that the call came with: sets the tenant, key and user of `facts`. */
MUST_USE enum status run_identify(const struct passage *passage, struct facts *facts,
                                  struct problem *problem);
