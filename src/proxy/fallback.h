/* fallback.h: tries what a limit or a route lists, in order, in place of a refusal or a failure.
 * Each is a new attempt, admitted afresh. One that is refused in turn may have fallbacks of its
 * own; when those run out, the earlier list goes on. */
#pragma once

#include "proxy/passage.h"

/* One list, and the call as it was when the list was begun. */
struct detour {
    struct fallbacks list;
    size_t next;
    struct id limit; /* The binding that refused; unset for a failure. */
    struct slice upstream;
    struct slice model;
    int64_t retry_after_ms;
    struct detour *earlier;
};

/* For a call that the meter has just refused. */
enum flow fallback_after_refusal(struct passage *passage);

/* Begins a list. The attempt that failed has been settled. */
enum flow fallback_begin(struct passage *passage, struct fallbacks list, struct id limit);

/* Also for a fallback that turns out to have nothing to offer. With none left, the passage's
 * `last_resort` answers. */
enum flow fallback_next(struct passage *passage);

/* For a fallback that will be used: ends the attempt before, puts the call back as the detour found
 * it, and lets it past the limits that rerouted it. The pipeline's next step starts an attempt. */
void fallback_take(struct passage *passage, const struct fallback *fallback);

/* Whether the request can go to an upstream once more: its body is still there, and a second
 * arrival would do no harm. */
bool fallback_may_send(const struct passage *passage);

/* The one that leads to the attempt's upstream; NULL if it is the route's own. */
const struct failover *fallback_failover(const struct passage *passage);
