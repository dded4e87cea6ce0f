/* answer.h: what Stint adds to an answer, and the answers that it gives by itself. */
#pragma once

#include "proxy/passage.h"

/* Adds the limit and CORS headers, in place of any of the upstream's that would contradict them. */
void answer_dress(const struct passage *passage, struct headers *headers);

bool answer_is_limit_header(struct slice name);

/* Each of these settles if there is a hold, sends a whole answer and returns FLOW_END. */
enum flow answer_whole(struct passage *passage, int status, struct headers *headers,
                       struct slice type, struct slice body);

/* The refusal that the meter has put in the call. */
enum flow answer_refusal(struct passage *passage);

/* A refusal of the proxy's own. */
enum flow answer_refuse(struct passage *passage, enum status refusal, const char *detail);

/* For a call that was admitted, and then got no answer. */
enum flow answer_failure(struct passage *passage, enum status failure, const char *detail);
enum flow answer_fetch_failure(struct passage *passage, enum fetch_failure failure);

static inline enum status fetch_failure_status(enum fetch_failure failure)
{
    return failure == FETCH_TIMED_OUT ? ERROR_UPSTREAM_TIMEOUT : ERROR_UPSTREAM;
}
