/* usage.h: what one LLM call used, in classes that do not overlap, whatever the provider's own
 * fields include. Plain values: a zeroed usage is empty, and no count is ever negative. */
#pragma once

#include "base/amount.h"

/* Every token is in exactly one class. Input classes come first. */
enum token_class {
    TOKENS_INPUT,          /* Neither cached nor audio. */
    TOKENS_CACHE_READ,     /* Without cached audio. */
    TOKENS_CACHE_WRITE,    /* Kept for five minutes, or for a time that the provider doesn't say. */
    TOKENS_CACHE_WRITE_1H, /* Kept for an hour. */
    TOKENS_AUDIO_INPUT,    /* Not cached. */
    TOKENS_AUDIO_CACHE_READ,
    TOKENS_OUTPUT, /* Reasoning included; neither audio nor image. */
    TOKENS_AUDIO_OUTPUT,
    TOKENS_IMAGE_OUTPUT,
    TOKEN_CLASS_COUNT
};

/* Tools that the provider runs and charges for by the use. */
enum server_tool {
    TOOL_WEB_SEARCH,
    TOOL_FILE_SEARCH,
    TOOL_CONTAINER,
    TOOL_IMAGE,
    SERVER_TOOL_COUNT
};

enum service_tier {
    SERVICE_STANDARD, /* Also "default", "auto", "scale" and any name not known. */
    SERVICE_FLEX,
    SERVICE_BATCH,
    SERVICE_PRIORITY,
    SERVICE_TIER_COUNT
};

/* How a call is served. Each of these multiplies the price of its tokens. */
struct llm_service {
    enum service_tier tier;
    bool fast;    /* Anthropic's `speed: fast`. OpenAI's tier "fast" is SERVICE_PRIORITY. */
    bool us_only; /* Anthropic's `inference_geo: us`. */
};

enum { USAGE_MAX_PARTS = 8, USAGE_MODEL_SIZE = 96 };

/* One pass of a model over a prompt. A long-context price is chosen by each part's own input. */
struct usage_part {
    int64_t tokens[TOKEN_CLASS_COUNT];
    char model[USAGE_MODEL_SIZE]; /* Terminated. Empty for the call's own model. */
};

/* Most calls have one part; Anthropic's `iterations` make several. A reader that meets more than
 * USAGE_MAX_PARTS adds the rest to an earlier part of the same model. */
struct usage {
    size_t part_count;
    struct usage_part parts[USAGE_MAX_PARTS];
    int64_t reasoning_tokens; /* For information: these are already in TOKENS_OUTPUT. */
    int64_t tool_uses[SERVER_TOOL_COUNT];
    struct llm_service service;
};

/* The classes from `first` to `last`, both included. */
static inline int64_t usage_part_sum(const struct usage_part *part, enum token_class first,
                                     enum token_class last)
{
    int64_t sum = 0;
    for (enum token_class kind = first; kind <= last; kind++)
        sum = amount_add(sum, part->tokens[kind]);
    return sum;
}

/* The same, over all parts. */
static inline int64_t usage_sum(const struct usage *usage, enum token_class first,
                                enum token_class last)
{
    int64_t sum = 0;
    for (size_t index = 0; index < usage->part_count; index++)
        sum = amount_add(sum, usage_part_sum(&usage->parts[index], first, last));
    return sum;
}

/* These four are the token columns of a usage row. */
static inline int64_t usage_input(const struct usage *usage)
{
    return usage_sum(usage, TOKENS_INPUT, TOKENS_AUDIO_CACHE_READ);
}

static inline int64_t usage_output(const struct usage *usage)
{
    return usage_sum(usage, TOKENS_OUTPUT, TOKENS_IMAGE_OUTPUT);
}

static inline int64_t usage_cached_input(const struct usage *usage)
{
    return amount_add(usage_sum(usage, TOKENS_CACHE_READ, TOKENS_CACHE_READ),
                      usage_sum(usage, TOKENS_AUDIO_CACHE_READ, TOKENS_AUDIO_CACHE_READ));
}

static inline int64_t usage_cache_write(const struct usage *usage)
{
    return usage_sum(usage, TOKENS_CACHE_WRITE, TOKENS_CACHE_WRITE_1H);
}
