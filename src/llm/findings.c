#include "llm/findings.h"

#include "llm/service.h"

/* Far above any real count, and low enough that sums of a few cannot overflow. */
#define LARGEST_COUNT (INT64_C(1) << 48)

static int64_t count_of(const struct json_node *node)
{
    int64_t count = 0;
    return node_integer(node, &count) ? CLAMP(count, 0, LARGEST_COUNT) : 0;
}

#define COUNT(object, literal) count_of(MEMBER(object, literal))

/* Takes a detail out of the count that includes it. Some providers' details exceed their parent. */
static int64_t carve(int64_t *whole, int64_t detail)
{
    detail = CLAMP(detail, 0, *whole);
    *whole -= detail;
    return detail;
}

static void copy_name(char name[USAGE_MODEL_SIZE], const struct json_node *node)
{
    struct word_room room;
    struct slice text = json_unescape_word(node_string(node), &room);
    if (text.length == 0 || text.length >= USAGE_MODEL_SIZE)
        return;
    memcpy(name, text.data, text.length);
    name[text.length] = '\0';
}

static void read_tier(struct findings *findings, const struct json_node *name)
{
    if (!node_is(name, NODE_STRING) || node_equals(name, SLICE("auto")))
        return;
    findings->usage.service.tier = service_tier_named(name);
    findings->has_service = true;
}

static void read_error(struct findings *findings, const struct json_node *error)
{
    if (node_is(error, NODE_OBJECT) || node_string(error).length)
        findings->failed = findings->closed = true;
}

static int64_t *first_part(struct findings *findings)
{
    findings->has_usage = true;
    findings->usage.part_count = 1;
    return findings->usage.parts[0].tokens;
}

static const struct json_node *either(const struct json_node *first, const struct json_node *second)
{
    return node_is_set(first) ? first : second;
}

/* Chat, Responses and Embeddings: every detail is included in its parent. */
static bool read_openai_usage(struct findings *findings, const struct json_node *usage)
{
    const struct json_node *input =
        either(MEMBER(usage, "prompt_tokens"), MEMBER(usage, "input_tokens"));
    const struct json_node *output =
        either(MEMBER(usage, "completion_tokens"), MEMBER(usage, "output_tokens"));
    const struct json_node *total = MEMBER(usage, "total_tokens");
    if (!node_is(either(input, either(output, total)), NODE_NUMBER))
        return false;
    const struct json_node *input_details =
        either(MEMBER(usage, "prompt_tokens_details"), MEMBER(usage, "input_tokens_details"));
    const struct json_node *output_details =
        either(MEMBER(usage, "completion_tokens_details"), MEMBER(usage, "output_tokens_details"));
    int64_t *tokens = first_part(findings);

    int64_t *fresh = &tokens[TOKENS_INPUT];
    *fresh = node_is_set(input) ? count_of(input) : MAX(count_of(total) - count_of(output), 0);
    /* Some servers put reasoning only in the total. */
    int64_t *text = &tokens[TOKENS_OUTPUT];
    *text = MAX(count_of(output), count_of(total) - *fresh);
    int64_t unlisted = *text - count_of(output);

    int64_t cached =
        MAX(COUNT(input_details, "cached_tokens"), COUNT(usage, "prompt_cache_hit_tokens"));
    tokens[TOKENS_CACHE_READ] = carve(fresh, cached);
    tokens[TOKENS_CACHE_WRITE] = carve(fresh, COUNT(input_details, "cache_write_tokens"));
    tokens[TOKENS_AUDIO_INPUT] = carve(fresh, COUNT(input_details, "audio_tokens"));
    tokens[TOKENS_AUDIO_OUTPUT] = carve(text, COUNT(output_details, "audio_tokens"));
    tokens[TOKENS_IMAGE_OUTPUT] = carve(text, COUNT(output_details, "image_tokens"));
    int64_t reasoning = MAX(COUNT(output_details, "reasoning_tokens"), unlisted);
    findings->usage.reasoning_tokens = MIN(reasoning, *text);
    return true;
}

static bool read_chat(struct findings *findings, const struct json_node *root)
{
    bool has_choices = false;
    FOR_EACH_CHILD (choice, MEMBER(root, "choices")) {
        has_choices = true;
        findings->finished |= node_string(MEMBER(choice, "finish_reason")).length > 0;
    }
    copy_name(findings->model, MEMBER(root, "model"));
    read_tier(findings, MEMBER(root, "service_tier"));
    if (!read_openai_usage(findings,
                           either(MEMBER(root, "usage"), MEMBER(MEMBER(root, "x_groq"), "usage"))))
        return false;
    findings->finished |= !has_choices;
    findings->usage_is_final = findings->finished || findings->failed;
    return !has_choices && !findings->failed;
}

static void count_tool_calls(struct usage *usage, const struct json_node *response)
{
    int64_t searches = 0;
    int64_t file_searches = 0;
    int64_t images = 0;
    FOR_EACH_CHILD (item, MEMBER(response, "output")) {
        searches += node_equals(MEMBER(item, "type"), SLICE("web_search_call"));
        file_searches += node_equals(MEMBER(item, "type"), SLICE("file_search_call"));
        images += node_equals(MEMBER(item, "type"), SLICE("image_generation_call"));
        /* The fee is for the container, however often it runs. */
        usage->tool_uses[TOOL_CONTAINER] |=
            node_equals(MEMBER(item, "type"), SLICE("code_interpreter_call"));
    }
    const struct json_node *stated =
        MEMBER(MEMBER(MEMBER(response, "tool_usage"), "web_search"), "num_requests");
    int64_t *uses = usage->tool_uses;
    uses[TOOL_WEB_SEARCH] =
        node_is_set(stated) ? count_of(stated) : MAX(searches, uses[TOOL_WEB_SEARCH]);
    uses[TOOL_FILE_SEARCH] = MAX(file_searches, uses[TOOL_FILE_SEARCH]);
    uses[TOOL_IMAGE] = MAX(images, uses[TOOL_IMAGE]);
}

static void read_responses(struct findings *findings, const struct json_node *root)
{
    const struct json_node *type = MEMBER(root, "type");
    const struct json_node *response = either(MEMBER(root, "response"), root);
    if (node_equals(type, SLICE("error")))
        read_error(findings, root);
    read_error(findings, MEMBER(response, "error"));
    findings->failed |= node_equals(type, SLICE("response.failed"));
    findings->finished |= node_equals(type, SLICE("response.completed")) ||
                          node_equals(type, SLICE("response.incomplete"));
    findings->closed |= findings->finished || findings->failed;

    int64_t *uses = findings->usage.tool_uses;
    uses[TOOL_WEB_SEARCH] += node_equals(type, SLICE("response.web_search_call.completed"));
    uses[TOOL_FILE_SEARCH] += node_equals(type, SLICE("response.file_search_call.completed"));
    uses[TOOL_IMAGE] += node_equals(type, SLICE("response.image_generation_call.completed"));
    uses[TOOL_CONTAINER] |= node_equals(type, SLICE("response.code_interpreter_call.completed"));
    if (response == root && type)
        return;
    const struct json_node *status = MEMBER(response, "status");
    bool running =
        node_equals(status, SLICE("queued")) || node_equals(status, SLICE("in_progress"));
    findings->in_background = running && response == root;
    copy_name(findings->model, MEMBER(response, "model"));
    if (running && !findings->closed)
        return;
    read_tier(findings, MEMBER(response, "service_tier"));
    count_tool_calls(&findings->usage, response);
    findings->usage_is_final |= read_openai_usage(findings, MEMBER(response, "usage"));
}

static void overwrite(int64_t *count, const struct json_node *node)
{
    if (node_is(node, NODE_NUMBER))
        *count = count_of(node);
}

/* Counts are cumulative, a later event may leave some out, and none includes another. */
static void read_anthropic_counts(int64_t *tokens, const struct json_node *usage)
{
    const struct json_node *split = MEMBER(usage, "cache_creation");
    int64_t written = tokens[TOKENS_CACHE_WRITE] + tokens[TOKENS_CACHE_WRITE_1H];
    int64_t for_an_hour = tokens[TOKENS_CACHE_WRITE_1H];
    overwrite(&tokens[TOKENS_INPUT], MEMBER(usage, "input_tokens"));
    overwrite(&tokens[TOKENS_CACHE_READ], MEMBER(usage, "cache_read_input_tokens"));
    overwrite(&tokens[TOKENS_OUTPUT], MEMBER(usage, "output_tokens"));
    overwrite(&for_an_hour, MEMBER(split, "ephemeral_1h_input_tokens"));
    if (node_is_set(split))
        written = for_an_hour + COUNT(split, "ephemeral_5m_input_tokens");
    overwrite(&written, MEMBER(usage, "cache_creation_input_tokens"));
    tokens[TOKENS_CACHE_WRITE_1H] = carve(&written, for_an_hour);
    tokens[TOKENS_CACHE_WRITE] = written;
}

/* The last places are kept for models not yet seen, so that a long run of one crowds none out. */
static void add_part(struct usage *usage, const struct usage_part *part)
{
    struct usage_part *same = NULL;
    for (size_t index = 0; index < usage->part_count; index++) {
        if (strcmp(usage->parts[index].model, part->model) == 0)
            same = &usage->parts[index];
    }
    if (usage->part_count < (same ? USAGE_MAX_PARTS - 2 : USAGE_MAX_PARTS)) {
        usage->parts[usage->part_count++] = *part;
        return;
    }
    int64_t *tokens = (same ? same : usage->parts)->tokens;
    for (size_t kind = 0; kind < TOKEN_CLASS_COUNT; kind++)
        tokens[kind] = amount_add(tokens[kind], part->tokens[kind]);
}

static bool read_anthropic_usage(struct findings *findings, const struct json_node *report)
{
    if (!node_is(either(MEMBER(report, "input_tokens"), MEMBER(report, "output_tokens")),
                 NODE_NUMBER))
        return false;
    struct usage *usage = &findings->usage;
    read_anthropic_counts(first_part(findings), report);
    /* The top level leaves out compaction and advisors. */
    const struct json_node *iterations = MEMBER(report, "iterations");
    if (iterations && iterations->size > 1)
        usage->part_count = 0;
    FOR_EACH_CHILD (iteration, iterations) {
        struct usage_part part = {0};
        read_anthropic_counts(part.tokens, iteration);
        copy_name(part.model, MEMBER(iteration, "model"));
        add_part(usage, &part);
    }
    overwrite(&usage->reasoning_tokens,
              MEMBER(MEMBER(report, "output_tokens_details"), "thinking_tokens"));
    overwrite(&usage->tool_uses[TOOL_WEB_SEARCH],
              MEMBER(MEMBER(report, "server_tool_use"), "web_search_requests"));
    read_tier(findings, MEMBER(report, "service_tier"));
    usage->service.fast |= node_equals(MEMBER(report, "speed"), SLICE("fast"));
    usage->service.us_only |= node_equals(MEMBER(report, "inference_geo"), SLICE("us"));
    return true;
}

static void read_messages(struct findings *findings, const struct json_node *root)
{
    const struct json_node *type = MEMBER(root, "type");
    const struct json_node *message = either(MEMBER(root, "message"), root);
    copy_name(findings->model, MEMBER(message, "model"));
    if (read_anthropic_usage(findings, MEMBER(message, "usage")))
        findings->usage_is_final = message == root;
    findings->closed |= node_equals(type, SLICE("message_stop"));
}

static int64_t modality_count(const struct json_node *details, struct slice modality)
{
    FOR_EACH_CHILD (detail, details) {
        if (node_equals(MEMBER(detail, "modality"), modality))
            return COUNT(detail, "tokenCount");
    }
    return 0;
}

/* The latest report replaces the one before, even where it is lower. */
static void read_gemini_usage(struct findings *findings, const struct json_node *usage)
{
    read_tier(findings, either(MEMBER(usage, "serviceTier"), MEMBER(usage, "trafficType")));
    const struct json_node *prompt = MEMBER(usage, "promptTokenCount");
    if (!node_is(either(prompt, MEMBER(usage, "totalTokenCount")), NODE_NUMBER))
        return;
    int64_t *tokens = first_part(findings);
    int64_t *fresh = &tokens[TOKENS_INPUT];
    int64_t *text = &tokens[TOKENS_OUTPUT];
    findings->usage.reasoning_tokens = COUNT(usage, "thoughtsTokenCount");
    *fresh = count_of(prompt) + COUNT(usage, "toolUsePromptTokenCount");
    *text = MAX(COUNT(usage, "candidatesTokenCount") + findings->usage.reasoning_tokens,
                COUNT(usage, "totalTokenCount") - *fresh);

    int64_t audio = modality_count(MEMBER(usage, "promptTokensDetails"), SLICE("AUDIO"));
    tokens[TOKENS_CACHE_READ] = carve(fresh, COUNT(usage, "cachedContentTokenCount"));
    tokens[TOKENS_AUDIO_CACHE_READ] =
        carve(&tokens[TOKENS_CACHE_READ],
              modality_count(MEMBER(usage, "cacheTokensDetails"), SLICE("AUDIO")));
    tokens[TOKENS_AUDIO_INPUT] = carve(fresh, audio - tokens[TOKENS_AUDIO_CACHE_READ]);
    const struct json_node *details = MEMBER(usage, "candidatesTokensDetails");
    tokens[TOKENS_AUDIO_OUTPUT] = carve(text, modality_count(details, SLICE("AUDIO")));
    tokens[TOKENS_IMAGE_OUTPUT] = carve(text, modality_count(details, SLICE("IMAGE")));
    findings->usage_is_final = findings->finished;
}

static void read_generate(struct findings *findings, const struct json_node *root)
{
    copy_name(findings->model, MEMBER(root, "modelVersion"));
    findings->finished |= node_is_set(MEMBER(MEMBER(root, "promptFeedback"), "blockReason"));
    int64_t queries = 0;
    FOR_EACH_CHILD (candidate, MEMBER(root, "candidates")) {
        findings->finished |= node_is_set(MEMBER(candidate, "finishReason"));
        FOR_EACH_CHILD (query, MEMBER(MEMBER(candidate, "groundingMetadata"), "webSearchQueries"))
            queries += node_string(query).length > 0;
    }
    /* Before Gemini 3 the fee is for a grounded prompt, however many queries it makes. */
    bool per_prompt = g_str_has_prefix(findings->model, "gemini-2");
    if (queries)
        findings->usage.tool_uses[TOOL_WEB_SEARCH] = per_prompt ? 1 : queries;
    read_gemini_usage(findings, MEMBER(root, "usageMetadata"));
}

bool findings_read(struct findings *findings, enum operation operation,
                   const struct json_node *root)
{
    read_error(findings, MEMBER(root, "error"));
    switch (operation) {
    case OPERATION_RESPONSES:
    case OPERATION_COMPACT:
        read_responses(findings, root);
        return false;
    case OPERATION_MESSAGES:
        read_messages(findings, root);
        return false;
    case OPERATION_GENERATE:
        read_generate(findings, root);
        return false;
    default:
        return read_chat(findings, root);
    }
}
