/* estimate.h: what a call is taken to have used when its answer doesn't say, or not to the end. */
#pragma once

#include "llm/answer.h"
#include "llm/request.h"

struct estimate_basis {
    int64_t input_tokens; /* Counted. Needed only if the answer has no usage at all. */
    int64_t audio_tokens; /* The part of that which is sound. */
    int64_t most_input;   /* What was held. */
    int64_t most_output;
    int64_t silent_ms; /* Spent waiting for text, in which the model may have reasoned unseen. */
};

static inline bool answer_needs_estimate(const struct answer_reader *answer)
{
    const struct findings *findings = &answer->findings;
    return !findings->has_usage || !(findings->usage_is_final || answer->state == ANSWER_WHOLE);
}

/* Completes the answer's usage. It keeps whatever was reported, and never lowers it. */
void answer_estimate(struct answer_reader *answer, const struct llm_request *request,
                     struct estimate_basis basis);
