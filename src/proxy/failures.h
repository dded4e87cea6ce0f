/* failures.h: failures that an answer's status does not show. */
#pragma once

#include "net/message.h"
#include "policy/site.h"

/* Whether the body must be seen before the answer can be judged. */
bool failure_may_hide_in(const struct upstream *upstream, const struct response_head *head);

/* An empty account at the provider, or a match of `error_if`. `body` is whole. */
bool failure_hides_in(const struct upstream *upstream, int status, const struct buffer *body);

/* The pause that a 429 or 503 asks for; 0 if none. */
int64_t failure_pause_ms(const struct response_head *head);
