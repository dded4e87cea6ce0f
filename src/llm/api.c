#include "llm/api.h"

#include <glib.h>

#include "base/require.h"

const char *const llm_api_names[API_COUNT + 1] = {
    [API_OPENAI] = "openai", [API_ANTHROPIC] = "anthropic", [API_GEMINI] = "gemini"};

struct key_place api_provider_key_place(enum llm_api api, struct slice host, struct slice path)
{
    if (api == API_ANTHROPIC)
        return (struct key_place){.header = SLICE("x-api-key")};
    if (api == API_GEMINI)
        return (struct key_place){.header = SLICE("x-goog-api-key")};
    if (slice_contains(host, SLICE(".azure.")) || slice_contains(path, SLICE("/deployments/")))
        return (struct key_place){.header = SLICE("api-key")};
    return (struct key_place){SLICE("Authorization"), SLICE("Bearer ")};
}

const struct slice api_account_headers[] = {
    SLICE_INIT("OpenAI-Organization"),
    SLICE_INIT("OpenAI-Project"),
    SLICE_INIT("Anthropic-Organization-Id"),
    SLICE_INIT("X-Goog-User-Project"),
    {0},
};

/* A "*" stands for a model's name. */
static const struct known_path {
    enum llm_api api;
    struct slice method;
    struct slice pattern;
    enum operation operation;
    bool streams;
} known_paths[] = {
#define ROW(api, method, pattern, operation, streams)                    \
    {                                                                    \
        api, SLICE_INIT(method), SLICE_INIT(pattern), operation, streams \
    }
    ROW(API_OPENAI, "POST", "chat/completions", OPERATION_CHAT, false),
    ROW(API_OPENAI, "POST", "responses", OPERATION_RESPONSES, false),
    ROW(API_OPENAI, "POST", "responses/compact", OPERATION_COMPACT, false),
    ROW(API_OPENAI, "POST", "responses/input_tokens", OPERATION_COUNT_TOKENS, false),
    ROW(API_OPENAI, "POST", "embeddings", OPERATION_EMBEDDINGS, false),
    ROW(API_OPENAI, "POST", "deployments/*/chat/completions", OPERATION_CHAT, false),
    ROW(API_OPENAI, "POST", "deployments/*/embeddings", OPERATION_EMBEDDINGS, false),
    ROW(API_ANTHROPIC, "POST", "messages", OPERATION_MESSAGES, false),
    ROW(API_ANTHROPIC, "POST", "messages/count_tokens", OPERATION_COUNT_TOKENS, false),
    ROW(API_GEMINI, "POST", "models/*:generateContent", OPERATION_GENERATE, false),
    ROW(API_GEMINI, "POST", "models/*:streamGenerateContent", OPERATION_GENERATE, true),
    ROW(API_GEMINI, "POST", "models/*:countTokens", OPERATION_COUNT_TOKENS, false),
    ROW(API_NONE, "GET", "models", OPERATION_LIST_MODELS, false),
    ROW(API_NONE, "GET", "models/*", OPERATION_SHOW_MODEL, false),
#undef ROW
};

bool model_fits_path(struct slice model)
{
    for (size_t index = 0; index < model.length; index++) {
        char letter = model.data[index];
        if (!g_ascii_isalnum(letter) && (index == 0 || !letter || !strchr("._-@", letter)))
            return false;
    }
    return model.length > 0;
}

static bool matches(struct slice pattern, struct slice path, struct slice *model)
{
    if (!memchr(pattern.data, '*', pattern.length))
        return slice_equal(pattern, path);
    struct slice before = slice_cut(&pattern, '*');
    if (path.length <= before.length + pattern.length || !slice_starts_with(path, before) ||
        !slice_equal(slice_skip(path, path.length - pattern.length), pattern))
        return false;
    *model = slice_skip(slice_take(path, path.length - pattern.length), before.length);
    return model_fits_path(*model);
}

/* How many segments, from this one, only say which server or version is meant. Matching any prefix
 * would let "/v1/organization/projects/ID/models" pass for a free list. */
static int prefix_segments(enum llm_api api, struct slice segment)
{
    static const struct slice words[] = {SLICE_INIT("openai"), SLICE_INIT("api"),
                                         SLICE_INIT("anthropic"), SLICE_INIT("inference"),
                                         SLICE_INIT("compatible-mode")};
    static const struct slice vertex_pairs[] = {SLICE_INIT("projects"), SLICE_INIT("locations"),
                                                SLICE_INIT("publishers")};
    if (segment.length > 1 && segment.data[0] == 'v' && g_ascii_isdigit(segment.data[1]))
        return 1;
    for (size_t index = 0; index < COUNT_OF(words); index++) {
        if (slice_equal(segment, words[index]))
            return 1;
    }
    for (size_t index = 0; api == API_GEMINI && index < COUNT_OF(vertex_pairs); index++) {
        if (slice_equal(segment, vertex_pairs[index]))
            return 2;
    }
    return 0;
}

static struct slice without_prefix(enum llm_api api, struct slice path)
{
    for (;;) {
        struct slice rest = path;
        int segments = prefix_segments(api, slice_cut(&rest, '/'));
        if (segments == 0 || (segments == 2 && !model_fits_path(slice_cut(&rest, '/'))))
            return path;
        path = rest;
    }
}

struct llm_endpoint endpoint_find(enum llm_api api, struct slice method, struct slice path)
{
    path = without_prefix(api, slice_skip(path, slice_starts_with(path, SLICE("/"))));
    for (size_t index = 0; index < COUNT_OF(known_paths); index++) {
        const struct known_path *known = &known_paths[index];
        struct slice model = {0};
        if ((known->api == api || known->api == API_NONE) && slice_equal(known->method, method) &&
            matches(known->pattern, path, &model))
            return (struct llm_endpoint){api, known->operation, model, known->streams};
    }
    return (struct llm_endpoint){.api = api};
}

struct llm_endpoint endpoint_find_below(enum llm_api api, struct slice method, struct slice path,
                                        struct slice base)
{
    struct llm_endpoint endpoint = endpoint_find(api, method, path);
    if (endpoint.operation == OPERATION_UNKNOWN && base.length)
        return endpoint_find(api, method, slice_skip(path, base.length));
    return endpoint;
}

bool endpoint_seems_metered(enum llm_api api, struct slice method, struct slice path)
{
    path.length -= path.length && path.data[path.length - 1] == '/';
    for (const struct known_path *known = known_paths; known < known_paths + COUNT_OF(known_paths);
         known++) {
        struct slice end = known->pattern;
        if (slice_contains(end, SLICE("*")))
            slice_cut(&end, '*');
        if (known->api == api && operation_is_metered(known->operation) &&
            slice_equal_folded(known->method, method) && path.length >= end.length &&
            slice_equal_folded(slice_skip(path, path.length - end.length), end))
            return true;
    }
    return false;
}

struct slice endpoint_with_model(struct llm_endpoint endpoint, struct slice path,
                                 struct slice model, struct arena *arena)
{
    if (!endpoint.model.length || slice_equal(model, endpoint.model))
        return path;
    REQUIRE(model_fits_path(model));
    size_t start = (size_t)(endpoint.model.data - path.data);
    return arena_format(arena, "%.*s%.*s%.*s", SLICE_PRINT(slice_take(path, start)),
                        SLICE_PRINT(model),
                        SLICE_PRINT(slice_skip(path, start + endpoint.model.length)));
}
