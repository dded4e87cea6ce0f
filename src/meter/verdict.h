/* verdict.h: a decision as the caller is told it, in headers and in a refusal's body.
 * Figures are shown only for counters that are the caller's own. All text is in the call's arena.
 */
#pragma once

#include "meter/call.h"
#include "net/message.h"

/* Adds the limit headers, and Retry-After to a refusal that has a wait. */
void verdict_add_headers(const struct call *call, struct headers *headers);

/* Whole seconds, at least 1 and at most the setting. */
int64_t verdict_retry_after(const struct call *call);

/* The members of a refusal that say which limit it was, each after a comma. */
void verdict_append_blocker(struct buffer *body, const struct call *call);

/* The refusal as application/problem+json. */
struct slice verdict_problem(const struct call *call);

/* A JSON array of {name, scope, unit, limit, used, held, remaining, reset}. */
void verdict_append_limits(struct buffer *out, const struct call *call);

/* The limit that refused, or else the one that leaves the fewest such calls; NULL if none of them
 * is the caller's own. What remains of money is given as a number of such calls. */
const struct claim *verdict_tightest(const struct call *call, int64_t *remaining);

/* For Access-Control-Expose-Headers. */
extern const struct slice verdict_header_names;
