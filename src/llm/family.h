/* family.h: how a family of models turns text, images and sound into tokens.
 * Threads: any. */
#pragma once

#include "llm/media.h"
#include "llm/model_spec.h"
#include "llm/tokenizer.h"

/* For text that is not counted. */
enum { USUAL_BYTES_PER_TOKEN = 4 };

/* Tokens that a provider puts around the caller's text. */
struct overhead {
    int turn;
    int call;
    int tools; /* Once, if the call has any. */
};

struct family {
    struct slice mark; /* Found in the model's name. */
    enum encoding encoding;
    int margin_percent; /* Added to that encoding's count. Zero where it is the model's own. */
    int64_t (*image_tokens)(const struct family *family, struct media image);
    int image_figures[2]; /* That rule's parameters. */
    int audio_tokens_per_second;
    const struct overhead *overhead;
};

/* By the model's name, or where that says nothing, as for an alias, by its `tokenizer` in the
 * catalog or the configuration. Never NULL: an unknown model gets cautious rules. */
const struct family *family_of(struct slice model, enum tokenizer_family tokenizer);

static inline bool family_is_openai(const struct family *family)
{
    return family->margin_percent == 0;
}

/* Exact for OpenAI's models, and with a margin for the rest. Never above the length in bytes. */
int64_t family_text_tokens(const struct family *family, struct slice text);
int64_t family_media_tokens(const struct family *family, struct media media);
