/* lookahead.h: finds a request's key in stages, each of which only asks the processor for memory.
 * With many keys, each link from a secret to its counters is a cache miss. A door that does one
 * stage for every call in a batch before the next lets those misses overlap. */
#pragma once

#include "engine/counters.h"
#include "net/message.h"
#include "policy/resolve.h"

/* Zeroed to begin with. */
struct lookahead {
    unsigned stage;
    struct slice secret;
    struct digest digest;
    const struct key *key;
    const struct tenant *tenant;
};

/* The secret that the request most likely means; may be empty. */
struct slice lookahead_secret(const struct headers *headers);

/* True while another stage follows. After the last, `key` is set if `secret` is a key's current
 * one. Every other case is left to caller_identify. */
bool lookahead_advance(struct lookahead *lookahead, const struct policy *policy,
                       const struct counters *counters);

/* For calls that are served one after another. Before each, in order from the first, this finishes
 * its lookahead and moves those just behind it a stage on, so that their memory arrives meanwhile.
 */
void lookaheads_reach(struct lookahead *lookaheads, size_t count, size_t next,
                      const struct policy *policy, const struct counters *counters);
