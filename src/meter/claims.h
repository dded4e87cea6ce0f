/* claims.h: turns a call into its claims on counters. */
#pragma once

#include "meter/call.h"

/* Sets the call's bindings and claims, for the limits that apply to what it can spend. */
void claims_build(struct call *call, int64_t now_ms);

/* Sets what a plain request on the call's route is expected to spend, and in which units it can. */
void claims_expect_request(struct call *call, int64_t bytes_in);

static inline int64_t call_waited_ms(const struct call *call)
{
    return (call->admitted.steady_us - call->arrived.steady_us) / 1000;
}

/* How much longer the call will wait for this claim. */
int64_t claims_patience_ms(const struct call *call, const struct claim *claim);

/* Of judged claims that do not fit, the one with the longest wait, and of those that cannot be
 * waited for if there are any. NULL if all fit. */
const struct claim *claims_worst(const struct call *call);

/* What a call is told when this claim turns it away. */
enum status claims_refusal(const struct claim *claim);

/* Says so if the call can never fit, which the limit's figures alone would not show. Else NULL. */
const char *claims_refusal_detail(const struct call *call, const struct claim *claim);

/* How long a judged claim waits behind others that want `ahead` of the same counter. */
int64_t claims_wait_behind_ms(const struct claim *claim, int64_t ahead);

/* What is left of `most_ms`, or of the call's own bound if that is less. */
static inline int64_t call_patience_ms(const struct call *call, int64_t most_ms)
{
    return (call->bounds_wait ? MIN(most_ms, call->max_wait_ms) : most_ms) - call_waited_ms(call);
}
