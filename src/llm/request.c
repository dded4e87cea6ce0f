#include "llm/request.h"

#include "llm/catalog.h"
#include "llm/content.h"
#include "llm/service.h"

#define LARGEST_NUMBER (INT64_C(1) << 31)

struct reading {
    struct llm_request *request;
    struct arena *arena;
    struct problem *problem;
    struct fields fields;
    struct content_visitor visitor;
    struct buffer media;
};

static enum status wrong_value(struct reading *reading, const struct json_node *member,
                               const char *expected)
{
    struct slice key = arena_copy(reading->arena, node_key(member));
    return problem_at(reading->problem, ERROR_INVALID, key.data, "\"%s\" must be %s.", key.data,
                      expected);
}

static enum status read_name(struct reading *reading, const struct json_node *member,
                             struct slice *name)
{
    struct word_room room;
    struct slice text = json_unescape_word(node_string(member), &room);
    bool usable = member->kind == NODE_STRING && text.length <= MODEL_NAME_MAX;
    for (size_t index = 0; usable && index < text.length; index++)
        usable = (unsigned char)text.data[index] >= ' ';
    /* A server that trims the name would serve a model that no list has been checked for. */
    if (!usable || slice_trim(text).length != text.length)
        return wrong_value(reading, member, "the name of one model, in at most 200 bytes");
    *name = arena_copy(reading->arena, text);
    return OK;
}

static enum status read_model(struct reading *reading)
{
    struct llm_request *request = reading->request;
    const struct json_node *member = reading->fields.found[FIELD_MODEL];
    struct slice in_path = request->endpoint.model;
    struct slice name = {0};
    request->places.model = node_text(member);
    if (node_is_set(member) && read_name(reading, member, &name) != OK)
        return ERROR_INVALID;
    request->body_model = name;
    request->model = in_path.length ? in_path : name;
    /* Azure goes by the deployment alone, and its SDKs send any name beside it. */
    if (!in_path.length || !name.length || request->endpoint.api != API_GEMINI)
        return OK;
    if (slice_starts_with(name, SLICE("models/")))
        slice_cut(&name, '/');
    if (slice_equal(name, in_path))
        return OK;
    return problem_at(
        reading->problem, ERROR_INVALID, "model",
        "The request names its model twice, in the path and in the body. Send only one.");
}

static enum status add_other_model(struct reading *reading, const struct json_node *member)
{
    struct llm_request *request = reading->request;
    if (!node_is_set(member))
        return OK;
    if (request->other_model_count == REQUEST_MAX_OTHER_MODELS)
        return problem_set(reading->problem, ERROR_INVALID,
                           "The request names more than %d advisor and fallback models.",
                           REQUEST_MAX_OTHER_MODELS);
    reading->visitor.has_unseen_input = true;
    return read_name(reading, member, &request->other_models[request->other_model_count++]);
}

/* Gemini and the Python servers take a number in quotes. Leaves `out` alone if it is not set. */
static enum status read_number(struct reading *reading, enum field field, int64_t *out)
{
    const struct json_node *member = reading->fields.found[field];
    if (!node_is_set(member))
        return OK;
    if (!node_integer(member, out) && !slice_to_integer(node_string(member), out))
        return wrong_value(reading, member, "a whole number");
    *out = MIN(*out, LARGEST_NUMBER);
    return OK;
}

static void find_null_caps(struct reading *reading)
{
    enum operation operation = reading->request->endpoint.operation;
    const struct json_node *root = reading->fields.root;
    const struct json_node *newer = reading->fields.found[FIELD_CAP];
    if (operation != OPERATION_GENERATE)
        newer = operation == OPERATION_CHAT       ? MEMBER(root, "max_completion_tokens")
                : operation == OPERATION_MESSAGES ? MEMBER(root, "max_tokens")
                                                  : MEMBER(root, "max_output_tokens");
    reading->request->places.null_caps[0] = node_text(newer);
    reading->request->places.null_caps[1] = node_text(MEMBER(root, "max_tokens"));
}

static enum status read_output(struct reading *reading)
{
    struct llm_request *request = reading->request;
    const struct json_node *const *found = reading->fields.found;
    int64_t best_of = 1;
    if (read_number(reading, FIELD_CAP, &request->output_cap) != OK ||
        read_number(reading, FIELD_COPIES, &request->copies) != OK ||
        read_number(reading, FIELD_BEST_OF, &best_of) != OK)
        return ERROR_INVALID;
    request->copies = MAX(MAX(request->copies, best_of), 1);
    /* Only Anthropic means none by zero. Others take it, or -1, for no limit. */
    if (request->output_cap < (request->endpoint.api == API_ANTHROPIC ? 0 : 1) ||
        request->endpoint.operation == OPERATION_COMPACT)
        request->output_cap = NO_OUTPUT_CAP;
    if (request->endpoint.operation == OPERATION_EMBEDDINGS)
        request->output_cap = 0;

    if (node_is_set(found[FIELD_CAP])) {
        request->places.cap = node_text(found[FIELD_CAP]);
        request->places.cap_is_foreign = reading->fields.cap_is_foreign;
    }
    if (found[FIELD_CAP] && (!request->places.cap.length || request->places.cap_is_foreign))
        find_null_caps(reading);
    request->places.config = node_text(found[FIELD_CONFIG]);
    request->predicted_bytes = (int64_t)node_text(found[FIELD_PREDICTION]).length;
    FOR_EACH_CHILD (modality, found[FIELD_MODALITIES])
        request->wants_audio |= slice_equal_folded(node_string(modality), SLICE("audio"));
    return OK;
}

static enum status read_stream(struct reading *reading)
{
    struct llm_request *request = reading->request;
    const struct json_node *const *found = reading->fields.found;
    if (found[FIELD_STREAM] && found[FIELD_STREAM]->kind > NODE_TRUE)
        return wrong_value(reading, found[FIELD_STREAM], "true or false");
    request->streams = request->endpoint.streams || node_is(found[FIELD_STREAM], NODE_TRUE);
    request->hides_usage = request->streams && request->endpoint.operation == OPERATION_CHAT &&
                           !node_is(found[FIELD_INCLUDE_USAGE], NODE_TRUE);
    request->in_background = node_is(found[FIELD_BACKGROUND], NODE_TRUE);
    request->places.stream_options = node_text(found[FIELD_STREAM_OPTIONS]);
    request->places.include_usage = node_text(found[FIELD_INCLUDE_USAGE]);
    return OK;
}

static bool is_described_in_body(struct slice type)
{
    return type.length == 0 || slice_starts_with(type, SLICE("function")) ||
           slice_starts_with(type, SLICE("custom")) || slice_starts_with(type, SLICE("namespace"));
}

/* Any other type, known or not, is taken to run at the provider. */
static bool runs_at_caller(struct slice type)
{
    static const struct slice prefixes[] = {
        SLICE_INIT("local_shell"), SLICE_INIT("apply_patch"), SLICE_INIT("computer"),
        SLICE_INIT("bash_2"),      SLICE_INIT("memory_2"),    SLICE_INIT("text_editor_2"),
    };
    for (size_t index = 0; index < COUNT_OF(prefixes); index++) {
        if (slice_starts_with(type, prefixes[index]))
            return true;
    }
    return is_described_in_body(type);
}

static void note_tool(struct reading *reading, struct slice escaped, const struct json_node *limit)
{
    struct word_room room;
    struct slice type = json_unescape_word(escaped, &room);
    if (runs_at_caller(type)) {
        reading->request->builtin_tools += !is_described_in_body(type);
        return;
    }
    reading->visitor.has_unseen_input = true;
    int64_t uses = 0;
    if (!node_integer(limit, &uses) || uses < 1)
        uses = ASSUMED_TOOL_USES;
    if (slice_starts_with(type, SLICE("file_search")))
        reading->request->tool_uses[TOOL_FILE_SEARCH] += MIN(uses, LARGEST_NUMBER);
    else if (slice_equal(type, SLICE("image_generation")))
        reading->request->tool_uses[TOOL_IMAGE] += MIN(uses, LARGEST_NUMBER);
    else if (slice_equal(type, SLICE("code_interpreter")))
        reading->request->tool_uses[TOOL_CONTAINER] = 1;
    else if (slice_contains(type, SLICE("web_search")) || slice_starts_with(type, SLICE("google")))
        reading->request->tool_uses[TOOL_WEB_SEARCH] += MIN(uses, LARGEST_NUMBER);
}

static enum status read_tool(struct reading *reading, const struct json_node *tool)
{
    reading->request->has_tools = true;
    if (reading->request->endpoint.api == API_GEMINI) {
        FOR_EACH_CHILD (member, tool)
            note_tool(reading, node_is_set(member) ? node_key(member) : (struct slice){0}, NULL);
        return OK;
    }
    const struct json_node *limit = MEMBER(tool, "max_uses");
    const struct json_node *type = MEMBER(tool, "type");
    note_tool(reading, node_string(type),
              limit ? limit : reading->fields.found[FIELD_MAX_TOOL_CALLS]);
    content_visit_cache_control(&reading->visitor, MEMBER(tool, "cache_control"));
    return add_other_model(reading, type ? MEMBER(tool, "model") : NULL);
}

static enum status read_tools(struct reading *reading)
{
    const struct json_node *const *found = reading->fields.found;
    /* Gemini takes one object for a list of one. */
    if (node_is(found[FIELD_TOOLS], NODE_OBJECT))
        return read_tool(reading, found[FIELD_TOOLS]);
    FOR_EACH_CHILD (tool, found[FIELD_TOOLS]) {
        if (read_tool(reading, tool) != OK)
            return ERROR_INVALID;
    }
    return OK;
}

static enum status read_fallbacks(struct reading *reading)
{
    FOR_EACH_CHILD (fallback, reading->fields.found[FIELD_FALLBACKS]) {
        if (add_other_model(reading, fallback->kind == NODE_OBJECT ? MEMBER(fallback, "model")
                                                                   : fallback) != OK)
            return ERROR_INVALID;
    }
    return OK;
}

static bool searches_unasked(struct slice model)
{
    static const struct slice marks[] = {SLICE_INIT("search"), SLICE_INIT("compound"),
                                         SLICE_INIT("sonar"), SLICE_INIT(":online")};
    for (size_t index = 0; index < COUNT_OF(marks); index++) {
        if (slice_contains(model, marks[index]))
            return true;
    }
    return false;
}

static void survey_text(struct content_visitor *visitor, enum text_kind kind G_GNUC_UNUSED,
                        struct slice text)
{
    CONTAINER_OF(visitor, struct reading, visitor)->request->text_bytes += (int64_t)text.length;
}

static void survey_media(struct content_visitor *visitor, struct media media, size_t encoded)
{
    struct reading *reading = CONTAINER_OF(visitor, struct reading, visitor);
    buffer_append(&reading->media, (struct slice){(const char *)&media, sizeof media});
    reading->request->media_bytes += encoded;
    reading->request->has_audio |= media.kind == MEDIA_AUDIO;
}

static void survey_input(struct reading *reading)
{
    struct llm_request *request = reading->request;
    struct content_visitor *visitor = &reading->visitor;
    const struct json_node *const *found = reading->fields.found;
    content_visit_preamble(visitor, &reading->fields);
    content_visit(visitor, found[FIELD_TURNS]);
    content_visit_cache_control(visitor, found[FIELD_CACHE_CONTROL]);
    if (node_is_set(found[FIELD_SEARCH]) || searches_unasked(request->model)) {
        request->tool_uses[TOOL_WEB_SEARCH] = MAX(request->tool_uses[TOOL_WEB_SEARCH], 1);
        visitor->has_unseen_input = true;
    }
    request->has_unseen_input =
        visitor->has_unseen_input || node_is_set(found[FIELD_STORED]) ||
        slice_contains(node_text(found[FIELD_CONTEXT_EDITS]), SLICE("compact"));
    request->has_tools |= node_is_set(found[FIELD_FUNCTIONS]);
    request->writes_cache = visitor->writes_cache;
    request->writes_cache_for_an_hour = visitor->writes_cache_for_an_hour;
    request->media = (struct media *)(void *)reading->media.data;
    request->media_count = reading->media.length / sizeof(struct media);
    request->service = (struct llm_service){
        .tier = service_tier_named(found[FIELD_TIER]),
        .fast = node_equals(found[FIELD_SPEED], SLICE("fast")),
        .us_only = node_equals(found[FIELD_REGION], SLICE("us")),
    };
}

enum status llm_request_read(struct llm_request *request, struct llm_endpoint endpoint,
                             const struct buffer *body, struct arena *arena,
                             struct problem *problem)
{
    static enum status (*const steps[])(struct reading *) = {read_model, read_output, read_stream,
                                                             read_tools, read_fallbacks};
    *request = (struct llm_request){.endpoint = endpoint,
                                    .body = buffer_slice(body),
                                    .spare = body->capacity - body->length,
                                    .output_cap = NO_OUTPUT_CAP};
    /* Some providers take a body with the mark. */
    request->body = slice_without_byte_order_mark(request->body);
    struct reading reading = {request, arena, problem,
                              .visitor = {.on_text = survey_text, .on_media = survey_media},
                              .media = {.arena = arena}};
    enum status status =
        fields_find(&reading.fields, endpoint.operation, request->body, request->spare, problem);
    for (size_t index = 0; status == OK && index < COUNT_OF(steps); index++)
        status = steps[index](&reading);
    if (status != OK)
        return status;
    request->places.root = node_text(reading.fields.root);
    survey_input(&reading);
    return OK;
}
