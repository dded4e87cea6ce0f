/* count.h: the size of a request's input, and which turns to drop to make it smaller. Input that is
 * not in the body is not counted.
 * Threads: any. All but input_bound take time in proportion to the body, and scan it again. */
#pragma once

#include "llm/family.h"
#include "llm/request.h"

/* Never below input_count, and costs nothing: a token takes at least a byte. */
int64_t input_bound(const struct llm_request *request, const struct family *family);

/* The part of that which is sound. */
int64_t input_audio_tokens(const struct llm_request *request, const struct family *family);

/* Unicode code points in the messages, system text, tools and schemas. */
int64_t input_characters(const struct llm_request *request);

/* Close to input_count, in a millisecond or so: it counts the start of each text, and scales. */
int64_t input_sample(const struct llm_request *request, const struct family *family);

struct input_count {
    int64_t tokens;      /* Of what is left. */
    int64_t dropped;     /* Messages. */
    struct buffer spans; /* The `struct slice`s of the body that they take up, in order. */
};

#define KEEP_ALL_TURNS INT64_MAX

/* Exact for OpenAI's plain text, and with a margin otherwise. Drops the oldest turns until no more
 * than `most` tokens are left, or nothing more may go: system messages and the last user turn stay,
 * and a tool exchange stays or goes whole. Free the result's `spans`. */
struct input_count input_count(const struct llm_request *request, const struct family *family,
                               int64_t most);
