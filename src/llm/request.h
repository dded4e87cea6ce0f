/* request.h: what a call to a model asks for, read from its body in one pass.
 * Ownership: slices point into the body, the path or the arena; those of models never into the
 *            body.
 * Threads:   once read it never changes, so any thread may count it. */
#pragma once

#include "base/status.h"
#include "llm/api.h"
#include "llm/media.h"
#include "llm/usage.h"

#define NO_OUTPUT_CAP INT64_C(-1)

enum {
    REQUEST_MAX_OTHER_MODELS = 4,
    /* What is held for a server tool whose uses the request does not limit. */
    ASSUMED_TOOL_USES = 10,
};

/* Where edits go: whole values in the body, empty where the member is absent. */
struct request_places {
    struct slice root;
    struct slice model;
    struct slice cap;
    struct slice null_caps[2]; /* The API's word for the cap, and Chat's older one, where null. */
    struct slice config;
    struct slice stream_options;
    struct slice include_usage;
    bool cap_is_foreign;
};

struct llm_request {
    struct llm_endpoint endpoint;
    struct slice body;
    size_t spare; /* Readable bytes after the body. */

    struct slice model;      /* Empty if it names none, as a server with one model allows. */
    struct slice body_model; /* The same, unless the path names one. */
    struct slice other_models[REQUEST_MAX_OTHER_MODELS]; /* Advisors and fallbacks. */
    size_t other_model_count;
    int64_t output_cap; /* For each copy. Zero for embeddings. */
    int64_t copies;
    bool streams;
    bool hides_usage;   /* A Chat stream that did not ask for it. */
    bool in_background; /* The provider goes on when the connection is closed. */
    struct llm_service service;
    int64_t tool_uses[SERVER_TOOL_COUNT]; /* The most that it can make. */
    int64_t predicted_bytes;              /* Rejected predictions are billed as output. */

    int64_t builtin_tools; /* Run by the caller, and described to the model by the provider. */
    bool has_tools;
    bool has_unseen_input; /* Server tools, stored conversations, files. */
    bool writes_cache;
    bool writes_cache_for_an_hour;
    bool has_audio;
    bool wants_audio;
    int64_t text_bytes; /* At least its characters. */
    size_t media_bytes;
    struct media *media;
    size_t media_count;

    struct request_places places;
};

/* `endpoint` is metered or counts tokens. The body's spare capacity saves a copy when it is at
 * least JSON_SCAN_PADDING. */
MUST_USE enum status llm_request_read(struct llm_request *request, struct llm_endpoint endpoint,
                                      const struct buffer *body, struct arena *arena,
                                      struct problem *problem);

/* Compaction has output, and no way to cap it. */
static inline bool llm_request_takes_cap(const struct llm_request *request)
{
    return request->endpoint.operation != OPERATION_COMPACT &&
           request->endpoint.operation != OPERATION_EMBEDDINGS;
}
