#include "llm/fields.h"

#include <glib.h>

enum scope {
    CHAT = 1 << OPERATION_CHAT,
    RESPONSES = 1 << OPERATION_RESPONSES | 1 << OPERATION_COMPACT,
    EMBEDDINGS = 1 << OPERATION_EMBEDDINGS,
    MESSAGES = 1 << OPERATION_MESSAGES,
    GENERATE = 1 << OPERATION_GENERATE,
    COUNTING = 1 << OPERATION_COUNT_TOKENS,
    IN_CONFIG = GENERATE << 1,
    IN_STREAM_OPTIONS = GENERATE << 2,
    CONVERSATIONS = CHAT | RESPONSES | MESSAGES,
};

static const struct spelling {
    struct slice name;
    enum field field;
    unsigned native;  /* Where it is the API's own word. */
    unsigned foreign; /* Where only some servers take it. */
} spellings[] = {
#define ROW(name, field, native, foreign)        \
    {                                            \
        SLICE_INIT(name), field, native, foreign \
    }
    ROW("model", FIELD_MODEL, CONVERSATIONS | EMBEDDINGS | GENERATE | COUNTING, 0),
    ROW("messages", FIELD_TURNS, CHAT | MESSAGES | EMBEDDINGS, 0),
    ROW("input", FIELD_TURNS, RESPONSES | EMBEDDINGS, 0),
    ROW("contents", FIELD_TURNS, GENERATE, 0),
    ROW("stream", FIELD_STREAM, CONVERSATIONS, 0),
    ROW("max_tokens", FIELD_CAP, CHAT | MESSAGES, RESPONSES),
    ROW("max_completion_tokens", FIELD_CAP, CHAT, RESPONSES | MESSAGES),
    ROW("max_output_tokens", FIELD_CAP, RESPONSES | IN_CONFIG, CHAT | MESSAGES),
    ROW("maxOutputTokens", FIELD_CAP, IN_CONFIG, 0),
    ROW("n_predict", FIELD_CAP, 0, CONVERSATIONS),
    ROW("max_new_tokens", FIELD_CAP, 0, CONVERSATIONS),
    ROW("n", FIELD_COPIES, CONVERSATIONS, 0),
    ROW("n_cmpl", FIELD_COPIES, CONVERSATIONS, 0),
    ROW("candidateCount", FIELD_COPIES, IN_CONFIG, 0),
    ROW("candidate_count", FIELD_COPIES, IN_CONFIG, 0),
    ROW("best_of", FIELD_BEST_OF, CHAT, 0),
    ROW("stream_options", FIELD_STREAM_OPTIONS, CHAT, 0),
    ROW("include_usage", FIELD_INCLUDE_USAGE, IN_STREAM_OPTIONS, 0),
    ROW("generationConfig", FIELD_CONFIG, GENERATE, 0),
    ROW("generation_config", FIELD_CONFIG, GENERATE, 0),
    ROW("service_tier", FIELD_TIER, CONVERSATIONS | GENERATE, 0),
    ROW("serviceTier", FIELD_TIER, GENERATE, 0),
    ROW("speed", FIELD_SPEED, MESSAGES, 0),
    ROW("inference_geo", FIELD_REGION, MESSAGES, 0),
    ROW("system", FIELD_SYSTEM, MESSAGES, 0),
    ROW("instructions", FIELD_SYSTEM, RESPONSES, 0),
    ROW("systemInstruction", FIELD_SYSTEM, GENERATE, 0),
    ROW("system_instruction", FIELD_SYSTEM, GENERATE, 0),
    ROW("tools", FIELD_TOOLS, CONVERSATIONS | GENERATE, 0),
    ROW("functions", FIELD_FUNCTIONS, CHAT, 0),
    ROW("response_format", FIELD_FORMAT, CHAT, 0),
    ROW("text", FIELD_FORMAT, RESPONSES, 0),
    ROW("output_config", FIELD_FORMAT, MESSAGES, 0),
    ROW("responseSchema", FIELD_FORMAT, IN_CONFIG, 0),
    ROW("response_schema", FIELD_FORMAT, IN_CONFIG, 0),
    ROW("responseJsonSchema", FIELD_DOCUMENTS, IN_CONFIG, 0),
    ROW("response_json_schema", FIELD_DOCUMENTS, IN_CONFIG, 0),
    ROW("output_format", FIELD_DOCUMENTS, MESSAGES, 0),
    ROW("documents", FIELD_DOCUMENTS, CHAT, 0),
    ROW("prediction", FIELD_PREDICTION, CHAT, 0),
    ROW("modalities", FIELD_MODALITIES, CHAT, 0),
    ROW("responseModalities", FIELD_MODALITIES, IN_CONFIG, 0),
    ROW("response_modalities", FIELD_MODALITIES, IN_CONFIG, 0),
    ROW("cache_control", FIELD_CACHE_CONTROL, CONVERSATIONS, 0),
    ROW("background", FIELD_BACKGROUND, RESPONSES, 0),
    ROW("max_tool_calls", FIELD_MAX_TOOL_CALLS, RESPONSES, 0),
    ROW("web_search_options", FIELD_SEARCH, CHAT, 0),
    ROW("models", FIELD_MODEL, 0, CONVERSATIONS),
    ROW("fallbacks", FIELD_FALLBACKS, CONVERSATIONS, 0),
    ROW("context_management", FIELD_CONTEXT_EDITS, RESPONSES | MESSAGES, 0),
    ROW("previous_response_id", FIELD_STORED, RESPONSES, 0),
    ROW("conversation", FIELD_STORED, RESPONSES, 0),
    ROW("prompt", FIELD_STORED, RESPONSES, 0),
    ROW("cachedContent", FIELD_STORED, GENERATE, 0),
    ROW("cached_content", FIELD_STORED, GENERATE, 0),
    ROW("mcp_servers", FIELD_STORED, MESSAGES, 0),
    ROW("container", FIELD_STORED, MESSAGES, 0),
    ROW("data_sources", FIELD_STORED, CHAT, 0),
    ROW("plugins", FIELD_STORED, CONVERSATIONS, 0),
#undef ROW
};
G_STATIC_ASSERT(COUNT_OF(spellings) <= 64);

/* The next letter, as the most lenient parser sees it; zero at the end. Go's folds the Kelvin sign
 * and the long s into ASCII. */
static char take_letter(struct slice *text)
{
    while (text->length && (text->data[0] == '_' || text->data[0] == '-'))
        *text = slice_skip(*text, 1);
    if (text->length == 0)
        return 0;
    bool kelvin = slice_starts_with(*text, SLICE("\u212A"));
    bool long_s = slice_starts_with(*text, SLICE("\u017F"));
    char letter = text->data[0];
    *text = slice_skip(*text, kelvin ? 3 : long_s ? 2 : 1);
    if (kelvin || long_s)
        return kelvin ? 'k' : 's';
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

static bool resembles(struct slice key, struct slice name)
{
    char letter = 0;
    do {
        letter = take_letter(&key);
        if (letter != take_letter(&name))
            return false;
    } while (letter);
    return true;
}

static const struct spelling *find_spelling(struct slice key, unsigned scope)
{
    const struct spelling *end = spellings + COUNT_OF(spellings);
    for (const struct spelling *row = spellings; row < end; row++) {
        if (((row->native | row->foreign) & scope) && slice_equal(key, row->name))
            return row;
    }
    struct slice rest = key;
    char first = take_letter(&rest);
    for (const struct spelling *row = spellings; row < end; row++) {
        if (row->name.data[0] == first && ((row->native | row->foreign) & scope) &&
            resembles(key, row->name))
            return row;
    }
    return NULL;
}

static enum status named_twice(const struct spelling *row, const struct json_node *first,
                               const struct json_node *second, struct problem *problem)
{
    const char *what = row->field == FIELD_MODEL ? "its model"
                       : row->field == FIELD_CAP ? "its output cap"
                                                 : "one setting";
    return problem_at(problem, ERROR_INVALID, row->name.data,
                      "The request names %s twice, as \"%.*s\" and \"%.*s\". Send only one.", what,
                      SLICE_PRINT(slice_take(node_key(first), 64)),
                      SLICE_PRINT(slice_take(node_key(second), 64)));
}

static enum status find_in(struct fields *fields, const struct json_node *object, unsigned scope,
                           struct problem *problem)
{
    uint64_t seen = 0;
    FOR_EACH_CHILD (member, object) {
        struct word_room room;
        struct slice key = json_unescape_word(node_key(member), &room);
        const struct spelling *row = find_spelling(key, scope);
        if (!row)
            continue;
        const struct json_node **slot = &fields->found[row->field];
        uint64_t bit = UINT64_C(1) << (row - spellings);
        /* SDKs write null for each spelling that they don't use. */
        bool both_set = node_is_set(*slot) && node_is_set(member) && row->field != FIELD_STORED;
        if ((seen & bit) || both_set)
            return named_twice(row, *slot, member, problem);
        if (!slice_equal(key, row->name))
            return problem_at(problem, ERROR_INVALID, row->name.data,
                              "Servers disagree about the key \"%.*s\". Write it as \"%s\".",
                              SLICE_PRINT(slice_take(key, 64)), row->name.data);
        seen |= bit;
        if (node_is_set(*slot))
            continue;
        *slot = member;
        if (row->field == FIELD_CAP)
            fields->cap_is_foreign = !(row->native & scope);
    }
    return OK;
}

static enum status find_below(struct fields *fields, enum field parent, unsigned scope,
                              struct problem *problem)
{
    const struct json_node *object = fields->found[parent];
    if (node_is_set(object) && object->kind != NODE_OBJECT)
        return problem_set(problem, ERROR_INVALID, "\"%.*s\" must be an object.",
                           SLICE_PRINT(node_key(object)));
    return find_in(fields, object, scope, problem);
}

enum status fields_find(struct fields *fields, enum operation operation, struct slice body,
                        size_t spare, struct problem *problem)
{

    const char *fault = NULL;
    *fields = (struct fields){.root = json_scan(body.data, body.length, spare, &fault)};
    if (!node_is(fields->root, NODE_OBJECT))
        return problem_set(problem, ERROR_INVALID, "The request body is not a JSON object: %s.",
                           fault ? fault : "it is an array");
    enum status status = find_in(fields, fields->root, 1U << operation, problem);
    if (status == OK)
        status = find_below(fields, FIELD_CONFIG, IN_CONFIG, problem);
    if (status == OK)
        status = find_below(fields, FIELD_STREAM_OPTIONS, IN_STREAM_OPTIONS, problem);
    return status;
}
