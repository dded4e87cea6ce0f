/* errors.h: Stint's own errors, in the shape that each provider's SDK reads. */
#pragma once

#include "base/status.h"
#include "llm/api.h"

struct llm_error {
    enum status status;
    struct slice message;
    struct slice param;   /* The member of the request at fault; may be empty. */
    struct slice members; /* More members for the error object, each after a comma; may be empty. */
};

/* The body of an answer. The status's word is in the error's `code`; Gemini keeps that for the HTTP
 * status, and has the word in `reason`. */
void llm_error_append(struct buffer *out, enum llm_api api, const struct llm_error *error);

/* The event that ends a stream which went wrong. */
void llm_error_append_event(struct buffer *out, struct llm_endpoint endpoint,
                            const struct llm_error *error);
