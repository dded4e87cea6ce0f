/* api.h: the providers' APIs: what each path does, and where keys travel.
 * Threads: any. Slices in results point into the arguments. */
#pragma once

#include "base/arena.h"

/* API_OPENAI covers Azure and the compatible servers. */
enum llm_api { API_NONE, API_OPENAI, API_ANTHROPIC, API_GEMINI, API_COUNT };

/* As the configuration writes them. API_NONE has none, and NULL ends them. */
extern const char *const llm_api_names[API_COUNT + 1];

/* A place for a key. */
struct key_place {
    struct slice header;
    struct slice prefix; /* What stands before the key in the header's value. */
};

/* Where this provider expects its own key. */
struct key_place api_provider_key_place(enum llm_api api, struct slice host, struct slice path);

/* Headers that choose, or tell, which of the provider's accounts pays. An empty one ends them. */
extern const struct slice api_account_headers[];

enum operation {
    OPERATION_UNKNOWN, /* Might spend in a way that cannot be metered. */
    OPERATION_LIST_MODELS,
    OPERATION_SHOW_MODEL,
    OPERATION_COUNT_TOKENS,
    /* The rest are metered. */
    OPERATION_CHAT,
    OPERATION_RESPONSES,
    OPERATION_COMPACT,
    OPERATION_EMBEDDINGS,
    OPERATION_MESSAGES,
    OPERATION_GENERATE,
};

static inline bool operation_is_metered(enum operation operation)
{
    return operation >= OPERATION_CHAT;
}

struct llm_endpoint {
    enum llm_api api;
    enum operation operation;
    struct slice model; /* Where the path names it, or an Azure deployment. Else empty. */
    bool streams;       /* The path itself asks for a stream. */
};

/* `path` is normalised, has no query, and is what will be appended to the upstream's URL. */
struct llm_endpoint endpoint_find(enum llm_api api, struct slice method, struct slice path);

/* The same for a path that starts with `base`, the path of the upstream's URL, which may be
 * anything. */
struct llm_endpoint endpoint_find_below(enum llm_api api, struct slice method, struct slice path,
                                        struct slice base);

/* Whether the path ends as a metered one does, in any case and after any prefix. */
bool endpoint_seems_metered(enum llm_api api, struct slice method, struct slice path);

/* The `path` that the endpoint was found in, with `model` for any that it names. */
struct slice endpoint_with_model(struct llm_endpoint endpoint, struct slice path,
                                 struct slice model, struct arena *arena);

/* Whether a name can stand for a model in a path without changing which endpoint that is. */
bool model_fits_path(struct slice model);
