/* rehearsal.h: calls that have already happened, put through a policy's limits on counters of their
 * own. Nothing is journalled, and each call ends in the instant in which it is admitted.
 * Threads: one. */
#pragma once

#include "meter/meter.h"

struct past_call {
    int64_t time_ms;
    const struct tenant *tenant; /* NULL on a route that needs a key is a call without one. */
    const struct route *route;
    struct address address;
    enum outcome outcome;
    int64_t bytes_out;
    void *tag; /* The caller's own. */
};

struct ruling {
    enum status refusal;
    const struct binding *binding; /* That refused it, held it up or was passed; may be NULL. */
    int64_t waited_ms;
};

struct rehearsal;

/* Calls may come out of order by `disorder_ms`, and reach `on_ruling` in order. The policy outlives
 * the rehearsal, and may gain tenants meanwhile. */
struct rehearsal *rehearsal_create(const struct policy *policy, int64_t disorder_ms,
                                   void (*on_ruling)(void *context, const struct past_call *call,
                                                     struct ruling ruling),
                                   void *context);

/* False if later calls have already been ruled on, so that this one counts as made just now. */
bool rehearsal_add(struct rehearsal *rehearsal, const struct past_call *call);

/* Rules on the calls that are left, and frees. */
void rehearsal_finish(struct rehearsal *rehearsal);
