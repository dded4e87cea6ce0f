/* passage.h: one request on its way through the pipeline. Private to the proxy.
 * Ownership: it lives in its exchange's arena, and FLOW_END releases both. Every way out,
 *            a hang-up included, goes through one function, so no hold is ever left open.
 * Threads:   its worker's. */
#pragma once

#include "auth/lookahead.h"
#include "net/fetch.h"
#include "policy/routing.h"
#include "proxy/proxy.h"

/* The pipeline. The steps from STEP_PRICE on make one attempt, and a fallback runs them again.
 * Only the `queue` fallback leads to the last. */
#define STEPS(X)                                         \
    X(STEP_LOOK_AHEAD, "look ahead", step_look_ahead)    \
    X(STEP_ROUTE, "route", step_route)                   \
    X(STEP_PREFLIGHT, "preflight", step_preflight)       \
    X(STEP_DIALECT, "dialect", step_dialect)             \
    X(STEP_IDENTIFY, "identify", step_identify)          \
    X(STEP_OWN_VIEW, "own_view", step_own_view)          \
    X(STEP_MODEL, "model", step_model)                   \
    X(STEP_IDEMPOTENCY, "idempotency", step_idempotency) \
    X(STEP_PRICE, "price", step_price)                   \
    X(STEP_KEEP_BODY, "keep body", step_keep_body)       \
    X(STEP_CACHE, "cache", step_cache)                   \
    X(STEP_SIZE, "size", step_size)                      \
    X(STEP_YIELD, "yield", step_yield)                   \
    X(STEP_ADMIT, "admit", step_admit)                   \
    X(STEP_MARK, "mark", step_mark)                      \
    X(STEP_STORED, "stored", step_stored)                \
    X(STEP_LIST, "list", step_list)                      \
    X(STEP_REPLY, "reply", step_reply)                   \
    X(STEP_GUARD, "guard", step_guard)                   \
    X(STEP_FORWARD, "forward", step_forward)             \
    X(STEP_ENQUEUE, "enqueue", step_enqueue)
enum step { STEPS(AS_ENUM) STEP_COUNT };

enum flow {
    FLOW_NEXT,
    FLOW_WAIT, /* Something will call passage_follow. */
    FLOW_END,
};

/* What starts afresh with each attempt. */
struct upstream_attempt {
    const struct fallback *fallback; /* NULL for the first. */
    const struct reply *reply;       /* Given in place of the upstream's answer. */
    const struct stored *stored;     /* Likewise. */
    struct slice unsent;             /* What relay_whole has yet to send. */
    bool carries_error;   /* In a body whose status says otherwise. It is charged, but not kept. */
    bool caller_is_full;  /* Until it has drained. */
    struct headers notes; /* Added to whatever answer the caller gets. */
    struct request_head outgoing;
    struct slice outgoing_body; /* Where the body is buffered. */
    struct fetch *fetch;
    int64_t forwarded_ns;
    int64_t sent_ns;              /* When the request was all there to send. */
    bool request_sent;            /* To its last byte. */
    bool outlives_caller;         /* The answer is then awaited even if the caller hangs up. */
    unsigned awaited_for;         /* So it is while a recording has its bit here. */
    struct settlement settlement; /* As the call would be settled if it ended now. */
};

struct passage {
    struct proxy *proxy;
    struct exchange *exchange;
    struct lease *lease;
    enum step step; /* The next to run. */
    struct chore next_stage;
    struct lookahead lookahead;
    struct call call;
    struct target target;
    struct slice secret; /* The caller's key; empty if it sent none that is known. */
    bool is_preflight;
    struct llm_call *llm; /* See llm.h. NULL unless the route leads to an LLM provider. */
    struct identifying identifying;
    struct own_visit *own_visit; /* A call under /_stint/ has this, and no route. */

    struct upstream_attempt attempt;
    struct filter *filters; /* See relay.h. */
    enum flow relayed;      /* What is to happen once the filters have returned. */
    bool responded;
    struct detour *detour; /* See fallback.h. */
    size_t detour_count;
    struct destination *destinations; /* Of its failovers. */
    bool may_have_arrived;            /* At an upstream, in an attempt that failed. */
    struct guard *last_failure;
    enum flow (*last_resort)(struct passage *passage);
    /* Writes Stint's own errors where problem+json will not do; returns the media type. */
    struct slice (*shape_error)(struct passage *passage, enum status status, const char *detail,
                                struct headers *headers, struct slice *body);

    struct buffer body; /* See body.h. */
    size_t body_max;
    bool body_is_whole;
    bool body_was_streamed; /* And so cannot be sent again. */

    struct id *body_digest; /* See stored.h, as for `kept`. */
    struct kept *kept;
    struct keyed *keyed;   /* Its Idempotency-Key's state. */
    struct lookup *lookup; /* The cache's latest. */

    struct enqueuing *enqueuing; /* On its way into the queue. */
    struct run *run;             /* Out of it; see queue.h. */

    struct job job;
    void (*work)(struct passage *passage);
    enum flow (*after_work)(struct passage *passage);
    bool caller_gone;
    GList orphan_link;
};

#define AS_STEP_FUNCTION(id, name, function) enum flow function(struct passage *passage);
STEPS(AS_STEP_FUNCTION)

/* Takes the exchange. passage_follow begins it. */
struct passage *passage_create(struct proxy *proxy, struct exchange *exchange);

/* For one that has no caller: proxy_cut will end it. */
void passage_adopt(struct passage *passage);

/* Goes on as `flow` says. The passage may be gone afterwards. */
void passage_follow(struct passage *passage, enum flow flow);

/* For a step that has waited: the next to run is that step again. */
static inline enum flow passage_repeat_step(struct passage *passage)
{
    passage->step--;
    return FLOW_NEXT;
}

/* Settles now, unless that is done or there is no hold. False if the answer must not go out. */
bool passage_settle(struct passage *passage);

/* Settles and ends this attempt, and makes the next step begin another. */
void passage_restart(struct passage *passage);

/* Runs `work` off the worker, and then `after` on it. Meanwhile only `work` touches the passage's
 * arena, and a hang-up waits. Returns FLOW_WAIT. Not while a fetch is under way. */
enum flow passage_offload(struct passage *passage, void (*work)(struct passage *passage),
                          enum flow (*after)(struct passage *passage));

/* The same for work that another thread does, and that ends with passage_resume on the worker. */
enum flow passage_suspend(struct passage *passage, enum flow (*after)(struct passage *passage));
void passage_resume(struct passage *passage);

/* What is to be tried if the attempt's upstream fails. */
struct fallbacks guard_on_error(const struct passage *passage);

/* The exchange's events, once the call is forwarded. */
void forward_request_body(struct passage *passage, struct piece piece);
void forward_caller_drained(void *context);
