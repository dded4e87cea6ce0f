#include "llm/count.h"

#include "llm/content.h"

enum { TOOL_EXCHANGE = 8, BUILTIN_TOOL = 2000, BOUND_SLACK = 16, SAMPLE_BYTES = 32768 };

static int64_t call_overhead(const struct llm_request *request, const struct family *family)
{
    if (request->endpoint.operation == OPERATION_EMBEDDINGS)
        return 0;
    return family->overhead->call + (request->has_tools ? family->overhead->tools : 0) +
           request->builtin_tools * BUILTIN_TOOL;
}

static int64_t media_tokens(const struct llm_request *request, const struct family *family,
                            bool audio_only)
{
    int64_t tokens = 0;
    for (size_t index = 0; index < request->media_count; index++) {
        if (!audio_only || request->media[index].kind == MEDIA_AUDIO)
            tokens += family_media_tokens(family, request->media[index]);
    }
    return tokens;
}

/* A turn's punctuation and keys take more bytes than its framing takes tokens. */
int64_t input_bound(const struct llm_request *request, const struct family *family)
{
    return (int64_t)(request->body.length - request->media_bytes) + BOUND_SLACK +
           call_overhead(request, family) + media_tokens(request, family, false);
}

int64_t input_audio_tokens(const struct llm_request *request, const struct family *family)
{
    return media_tokens(request, family, true);
}

struct counter {
    struct content_visitor visitor;
    const struct family *family; /* NULL counts characters. */
    struct buffer plain;
    int64_t stride; /* Above one, only that fraction of each text is counted. */
    size_t sampled_bytes;
    int64_t total;
};

static int64_t characters_in(struct slice text)
{
    int64_t count = 0;
    for (size_t index = 0; index < text.length; index++)
        count += (text.data[index] & 0xC0) != 0x80;
    return count;
}

static void count_text(struct content_visitor *visitor, enum text_kind kind, struct slice text)
{
    struct counter *counter = CONTAINER_OF(visitor, struct counter, visitor);
    if (!counter->family && kind != TEXT_WORDS && kind != TEXT_STRUCTURE)
        return;
    if (kind == TEXT_TOKEN || kind == TEXT_SEALED) {
        counter->total += kind == TEXT_TOKEN ? 1 : (int64_t)text.length / USUAL_BYTES_PER_TOKEN;
        return;
    }
    /* A body of countless short texts must not be counted whole. */
    if (counter->stride > 1 && counter->sampled_bytes > 2 * (size_t)SAMPLE_BYTES) {
        counter->total += (int64_t)text.length / USUAL_BYTES_PER_TOKEN;
        return;
    }
    int64_t scale = MAX(MIN(counter->stride, (int64_t)text.length / 16), 1);
    text.length /= (size_t)scale;
    counter->sampled_bytes += text.length;
    if (text.length && memchr(text.data, '\\', text.length)) {
        counter->plain.length = 0;
        json_unescape(&counter->plain, text);
        text = buffer_slice(&counter->plain);
    }
    counter->total +=
        counter->family ? scale * family_text_tokens(counter->family, text) : characters_in(text);
}

static void count_media(struct content_visitor *visitor, struct media media,
                        size_t encoded G_GNUC_UNUSED)
{
    struct counter *counter = CONTAINER_OF(visitor, struct counter, visitor);
    if (counter->family)
        counter->total += family_media_tokens(counter->family, media);
}

/* Counts all but the turns. */
static struct fields start_counting(struct counter *counter, const struct llm_request *request,
                                    const struct family *family, int64_t stride)
{
    struct fields fields;
    struct problem problem;
    REQUIRE(fields_find(&fields, request->endpoint.operation, request->body, request->spare,
                        &problem) == OK);
    *counter = (struct counter){.visitor = {.on_text = count_text, .on_media = count_media},
                                .family = family,
                                .stride = stride};
    content_visit_preamble(&counter->visitor, &fields);
    return fields;
}

int64_t input_characters(const struct llm_request *request)
{
    struct counter counter;
    struct fields fields = start_counting(&counter, request, NULL, 1);
    content_visit(&counter.visitor, fields.found[FIELD_TURNS]);
    buffer_free(&counter.plain);
    return counter.total;
}

struct turn {
    struct slice text;
    int64_t tokens;
    bool stays;
    bool may_be_first;
};

/* `open_calls` counts the tool calls that have no result yet. */
static struct turn count_turn(struct counter *counter, const struct json_node *node,
                              int64_t *open_calls)
{
    struct content_visitor *visitor = &counter->visitor;
    const struct json_node *role = MEMBER(node, "role");
    int64_t before = counter->total;
    visitor->tool_calls = visitor->tool_results = 0;
    content_visit(visitor, node);
    if (node->kind == NODE_OBJECT)
        counter->total += counter->family->overhead->turn + node_is_set(MEMBER(node, "name")) +
                          TOOL_EXCHANGE * (visitor->tool_calls + visitor->tool_results);

    bool from_user = node_equals(role, SLICE("user")) || (!role && MEMBER(node, "parts"));
    /* The call that this answers is in a conversation that the provider has stored. */
    bool answers_stored = !role && visitor->tool_results > *open_calls;
    struct turn turn = {
        .text = node_text(node),
        .tokens = counter->total - before,
        .stays = node_equals(role, SLICE("system")) || node_equals(role, SLICE("developer")) ||
                 answers_stored,
        .may_be_first = from_user && visitor->tool_results == 0 && *open_calls == 0,
    };
    /* Only Responses lets a result come after a later message; its items have no role. */
    if (!role)
        *open_calls = MAX(*open_calls + visitor->tool_calls - visitor->tool_results, 0);
    return turn;
}

static void drop_oldest(struct input_count *count, const struct turn *turns, size_t turn_count,
                        int64_t most)
{
    size_t first = 0;
    for (size_t next = 1; next < turn_count && count->tokens > most; next++) {
        for (; turns[next].may_be_first && first < next; first++) {
            if (turns[first].stays)
                continue;
            const char *start = turns[first].text.data;
            struct slice span = {start, (size_t)(turns[first + 1].text.data - start)};
            buffer_append(&count->spans, (struct slice){(const char *)&span, sizeof span});
            count->tokens -= turns[first].tokens;
            count->dropped++;
        }
    }
}

static struct input_count count_input(const struct llm_request *request,
                                      const struct family *family, int64_t most, int64_t stride)
{
    struct counter counter;
    struct fields fields = start_counting(&counter, request, family, stride);
    const struct json_node *list = fields.found[FIELD_TURNS];
    /* Text that stands alone becomes a message, with a role of one token. */
    int64_t unframed = node_is_set(fields.found[FIELD_SYSTEM]);
    g_autoptr(GArray) turns = g_array_new(false, false, sizeof(struct turn));
    if (request->endpoint.operation == OPERATION_EMBEDDINGS || !node_is(list, NODE_ARRAY)) {
        content_visit(&counter.visitor, list);
        unframed += request->endpoint.operation != OPERATION_EMBEDDINGS;
    } else {
        int64_t open_calls = 0;
        FOR_EACH_CHILD (node, list) {
            struct turn turn = count_turn(&counter, node, &open_calls);
            g_array_append_val(turns, turn);
        }
    }
    buffer_free(&counter.plain);
    struct input_count count = {.tokens = counter.total + call_overhead(request, family) +
                                          unframed * (family->overhead->turn + 1)};
    drop_oldest(&count, (const struct turn *)(void *)turns->data, turns->len, most);
    count.tokens = MIN(count.tokens, input_bound(request, family));
    return count;
}

struct input_count input_count(const struct llm_request *request, const struct family *family,
                               int64_t most)
{
    return count_input(request, family, most, 1);
}

int64_t input_sample(const struct llm_request *request, const struct family *family)
{
    return count_input(request, family, KEEP_ALL_TURNS, request->text_bytes / SAMPLE_BYTES).tokens;
}
