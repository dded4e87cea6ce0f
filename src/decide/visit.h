/* visit.h: one HTTP request to a door. Private to decide.
 * Ownership: it lives in its exchange's arena. Its handler ends it, at once or later, by one of
 *            visit_reply and visit_fail; if the caller goes while a decision waits, that ends it.
 * Threads:   its worker's, except while it is `away`. */
#pragma once

#include "auth/lookahead.h"
#include "decide/closure.h"
#include "decide/decision.h"
#include "decide/doors.h"

struct visit {
    struct doors *doors;
    struct exchange *exchange;
    struct lease *lease;
    struct asker asker;
    void (*handle)(struct visit *visit);
    struct slice rest; /* What the path's star stood for. */
    struct buffer body;
    struct headers headers; /* Of the answer. */
    struct decision *decisions;
    size_t prepared;
    size_t taken;
    size_t finished;
    struct closure *closure;
    bool is_batch;
    bool away; /* It is in a queue, from which it will be handed back. */
    bool is_gone;

    struct question question; /* The only one, where there is no batch. */
    struct lookahead lookahead;
    struct chore next_stage;
};

/* Finds the question's key in step with the worker's other requests, and then calls `handle`. */
void visit_look_ahead(struct visit *visit, struct slice secret,
                      void (*handle)(struct visit *visit));

void visit_reply(struct visit *visit, int status, struct slice type, struct slice body);
void visit_fail(struct visit *visit, const struct problem *problem);

static inline void visit_add_header(struct visit *visit, struct slice name, struct slice value)
{
    headers_add(&visit->headers, visit->asker.arena, name, value);
}

#define JSON_TYPE SLICE("application/json")

void visit_check(struct visit *visit);
void visit_hold(struct visit *visit);
void visit_settle(struct visit *visit);
void visit_release(struct visit *visit);
void visit_events(struct visit *visit);
void visit_forward_auth(struct visit *visit);
