/* identity.h: who a secret stands for, whether it is a key or a JWT. A JWT may have to wait, for
 * its issuer's keys or for its tenant to be made or given its plan.
 * Threads: a struct identifying belongs to its worker. */
#pragma once

#include "net/worker.h"
#include "policy/resolve.h"
#include "registry/registry.h"

struct identifier;

struct identifier *identifier_create(struct registry *registry, size_t worker_count);

/* For each site that comes into force. */
void identifier_follow(struct identifier *identifier, const struct site *site);

/* The first comes before the workers stop, and the second after. */
void identifier_stop(struct identifier *identifier);
void identifier_free(struct identifier *identifier);

/* One call's attempts to learn who it is from. The door zeroes it and sets the first four. */
struct identifying {
    struct identifier *identifier;
    struct worker *worker;
    struct arena *arena; /* Takes the user's name. */
    /* The wait is over: lease the policy anew, and call identify_secret again with this struct. */
    void (*on_ready)(struct identifying *identifying);

    struct excursion *excursion; /* Not NULL while the call waits. */
    bool has_fetched;
    bool has_enrolled;
    struct problem *failure; /* Of the excursion. */
};

/* Sets the tenant of `facts`, and the key or the user; facts_check still follows. If `excursion` is
 * set afterwards the status means nothing yet, and on_ready follows unless identify_cancel comes
 * first. */
MUST_USE enum status identify_secret(struct identifying *identifying, const struct policy *policy,
                                     struct slice secret, int64_t now_ms, struct facts *facts,
                                     struct problem *problem);

/* Harmless when the call does not wait. */
void identify_cancel(struct identifying *identifying);

/* Whether this claims to be a JWT of one of the policy's issuers. Checks nothing else. */
bool identity_claims_issuer(const struct policy *policy, struct slice secret);
