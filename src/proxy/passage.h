/* passage.h: one request on its way through the pipeline. Private to the proxy.
 * Ownership: it lives in its exchange's arena, and passage_end releases both. Every way out,
 *            a hang-up included, goes through there, so no hold is ever left open.
 * Threads:   its worker's. */
#pragma once

#include "net/fetch.h"
#include "policy/routing.h"
#include "proxy/proxy.h"

struct passage {
    struct proxy *proxy;
    struct exchange *exchange;
    struct lease *lease;
    size_t step; /* The next to run. */
    struct call call;
    struct target target;
    struct slice secret; /* The caller's key; empty if it sent none that is known. */
    bool is_preflight;

    struct request_head outgoing;
    struct fetch *fetch;
    int64_t forwarded_ns;
    /* As the call would be settled if it ended now, from the moment that it is admitted. */
    struct settlement settlement;
};

enum flow {
    FLOW_NEXT,
    FLOW_WAIT, /* The step will call passage_run or passage_end. */
    FLOW_END,
};

void passage_run(struct passage *passage);
void passage_end(struct passage *passage);

/* Settles now, unless that is done or there is no hold. False if the answer must not go out. */
bool passage_settle(struct passage *passage);

enum flow step_route(struct passage *passage);
enum flow step_preflight(struct passage *passage);
enum flow step_identify(struct passage *passage);
enum flow step_admit(struct passage *passage);
enum flow step_reply(struct passage *passage);
enum flow step_forward(struct passage *passage);

/* The exchange's events, once the call is forwarded. */
void forward_request_body(void *context, struct piece piece);
void forward_caller_drained(void *context);
