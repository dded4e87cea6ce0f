/* decision.h: from a question to a verdict, for every door but the proxy.
 * Lifetime: decision_prepare; if that gave OK, decision_take or decisions_take_together, and always
 *           decision_end. A decision does not move in between.
 * Verdict:  `call.refusal` is OK if it was allowed. meter/verdict.h puts it into words.
 * Threads:  the asker's worker. Nothing here blocks, and a check allocates only from the arena. */
#pragma once

#include "decide/question.h"
#include "meter/clerk.h"

struct decision {
    struct call call;
    struct meter *meter;
    struct once once;
    int64_t ttl_ms; /* 0 unless it is to hold. */
    bool repeated;  /* Its id was charged before, and nothing was now. */
    struct id hold; /* Set if one was made, now or under the same id. */

    struct identifying identifying;
    struct postponed *postponed; /* Set if its JWT had to wait. */

    /* In a cluster: for its id before it is judged, and for its id and hold afterwards. */
    struct errand *claim;
    struct errand *filing;
    bool awaits_errand;
    bool is_in_batch;

    /* For a decision that waits. Set them after decision_prepare. */
    void (*on_decided)(struct decision *decision);
    void *context;
};

/* Changes nothing. A failure is a mistake in the question, such as an unknown route. The question
 * may go afterwards, but its user, model, origin, id and units' names must stay. */
MUST_USE enum status decision_prepare(struct decision *decision, const struct asker *asker,
                                      const struct question *question, struct problem *problem);

/* Judges and charges or holds. False if it waits: on_decided follows, unless decision_end comes
 * first. An id that was used for something else is refused as ERROR_UNPROCESSABLE. */
MUST_USE bool decision_take(struct decision *decision);

/* So that a batch shares its commits in a cluster: this first, then decision_take for each member,
 * and then decision_finish for each, which waits as decision_take does. */
void decisions_join_batch(struct decision *decisions, size_t count);
MUST_USE bool decision_finish(struct decision *decision);

/* Charges all of these checks or none, and returns which. None waits, and none may have an id. When
 * one is refused, those that would have fitted keep OK as their refusal. In a cluster, one
 * whose call has `asking_since_us` may fit in a moment. */
bool decisions_take_together(struct decision *decisions, size_t count);

/* Adds what an application is told of an allowed call: five Stint- headers, empty where unknown. */
void decision_add_identity(const struct meter *meter, const struct call *call,
                           struct headers *headers);

void decision_end(struct decision *decision);
