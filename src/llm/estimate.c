#include "llm/estimate.h"

#include "llm/family.h"

enum {
    REASONING_TOKENS_PER_SECOND = 100,
    /* Search results or a stored conversation of an ordinary size. */
    UNSEEN_INPUT_TOKENS = 16384,
};

static int64_t estimate_output(const struct answer_reader *answer, struct estimate_basis basis)
{
    if (answer->findings.in_background)
        return basis.most_output;
    /* An event holds at least one token, and with most providers just one. */
    int64_t seen = MAX(answer->text_events,
                       (answer->text_bytes + USUAL_BYTES_PER_TOKEN - 1) / USUAL_BYTES_PER_TOKEN);
    int64_t unseen = basis.silent_ms * REASONING_TOKENS_PER_SECOND / 1000;
    return MIN(seen + unseen, basis.most_output);
}

void answer_estimate(struct answer_reader *answer, const struct llm_request *request,
                     struct estimate_basis basis)
{
    struct usage *usage = &answer->findings.usage;
    int64_t *tokens = usage->parts[0].tokens;
    if (!answer->findings.has_usage) {
        int64_t input = basis.input_tokens;
        if (request->has_unseen_input)
            input = MAX(input, MIN(input + UNSEEN_INPUT_TOKENS, basis.most_input));
        usage->part_count = 1;
        tokens[TOKENS_AUDIO_INPUT] = MIN(basis.audio_tokens, input);
        tokens[TOKENS_INPUT] = input - tokens[TOKENS_AUDIO_INPUT];
    }
    tokens[TOKENS_OUTPUT] += MAX(estimate_output(answer, basis) - usage_output(usage), 0);
}
