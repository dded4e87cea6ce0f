#include "llm/edit.h"

#include <stdlib.h>

enum { MAX_SETTINGS = 5 };

struct splice {
    struct slice old;
    struct slice new;
};

struct editor {
    const struct llm_request *request;
    struct arena *arena;
    struct splice *splices;
    size_t count;
    struct buffer additions; /* New members of the root, each after a comma. */
};

static void replace(struct editor *editor, struct slice old, struct slice new)
{
    editor->splices[editor->count++] = (struct splice){old, new};
}

/* `members` starts with a comma. They go last, where most parsers let a key win. */
static void extend(struct editor *editor, struct slice object, struct slice members)
{
    const char *close = object.data + object.length - 1;
    const char *last = close - 1;
    while (g_ascii_isspace(*last))
        last--;
    replace(editor, (struct slice){close, 0}, slice_skip(members, last == object.data));
}

static void append_member(struct buffer *out, struct slice name, struct slice value)
{
    buffer_append(out, SLICE(",\""));
    buffer_append(out, name);
    buffer_append(out, SLICE("\":"));
    buffer_append(out, value);
}

static void set_in_root(struct editor *editor, struct slice old, struct slice name,
                        struct slice value)
{
    if (old.length)
        replace(editor, old, value);
    else
        append_member(&editor->additions, name, value);
}

/* Adds a member to an object of the root, which may itself be null or absent. */
static void add_below(struct editor *editor, struct slice parent, struct slice parent_name,
                      struct slice name, struct slice value)
{
    struct buffer text = {.arena = editor->arena};
    append_member(&text, name, value);
    if (slice_starts_with(parent, SLICE("{"))) {
        extend(editor, parent, buffer_slice(&text));
        return;
    }
    text.data[0] = '{';
    buffer_append_byte(&text, '}');
    set_in_root(editor, parent, parent_name, buffer_slice(&text));
}

static void write_model(struct editor *editor, struct slice model)
{
    const struct llm_request *request = editor->request;
    struct buffer value = {.arena = editor->arena};
    if (request->endpoint.api == API_GEMINI)
        model = arena_format(editor->arena, "models/%.*s", SLICE_PRINT(model));
    json_append_string(&value, model);
    set_in_root(editor, request->places.model, SLICE("model"), buffer_slice(&value));
}

static void write_cap(struct editor *editor, int64_t cap, bool older_name)
{
    const struct request_places *places = &editor->request->places;
    enum operation operation = editor->request->endpoint.operation;
    struct slice value = arena_integer(editor->arena, cap);
    if (places->cap.length)
        replace(editor, places->cap, value);
    if (places->cap.length && !places->cap_is_foreign)
        return;
    if (operation == OPERATION_GENERATE && !places->null_caps[0].length)
        add_below(editor, places->config, SLICE("generationConfig"), SLICE("maxOutputTokens"),
                  value);
    else if (operation == OPERATION_MESSAGES || (operation == OPERATION_CHAT && older_name))
        set_in_root(editor, places->null_caps[1], SLICE("max_tokens"), value);
    else
        set_in_root(editor, places->null_caps[0],
                    operation == OPERATION_CHAT ? SLICE("max_completion_tokens")
                                                : SLICE("max_output_tokens"),
                    value);
}

static void ask_for_usage(struct editor *editor)
{
    const struct request_places *places = &editor->request->places;
    if (places->include_usage.length)
        replace(editor, places->include_usage, SLICE("true"));
    else
        add_below(editor, places->stream_options, SLICE("stream_options"), SLICE("include_usage"),
                  SLICE("true"));
}

static int by_place(const void *left, const void *right)
{
    const char *first = ((const struct splice *)left)->old.data;
    const char *second = ((const struct splice *)right)->old.data;
    return (first > second) - (first < second);
}

static struct body_parts assemble(struct editor *editor)
{
    struct slice body = editor->request->body;
    struct slice *items = ARENA_NEW(editor->arena, struct slice, 2 * editor->count + 1);
    struct body_parts parts = {.items = items, .length = body.length};
    qsort(editor->splices, editor->count, sizeof(struct splice), by_place);
    for (size_t index = 0; index < editor->count; index++) {
        struct splice splice = editor->splices[index];
        size_t before = (size_t)(splice.old.data - body.data);
        if (before)
            items[parts.count++] = slice_take(body, before);
        if (splice.new.length)
            items[parts.count++] = splice.new;
        body = slice_skip(body, before + splice.old.length);
        parts.length += splice.new.length - splice.old.length;
    }
    items[parts.count++] = body;
    return parts;
}

struct body_parts request_edit_body(const struct llm_request *request,
                                    const struct request_edit *edit, struct arena *arena)
{
    size_t dropped = edit->truncated ? (size_t)edit->truncated->dropped : 0;
    struct editor editor = {request, arena, ARENA_NEW(arena, struct splice, dropped + MAX_SETTINGS),
                            .additions = {.arena = arena}};
    for (size_t index = 0; index < dropped; index++)
        replace(&editor, ((const struct slice *)(void *)edit->truncated->spans.data)[index],
                (struct slice){0});
    struct slice named = !edit->model_is_in_path      ? request->body_model
                         : request->body_model.length ? request->model
                                                      : edit->model;
    if (edit->model.length && !slice_equal(edit->model, named))
        write_model(&editor, edit->model);
    bool uncapped = request->output_cap == NO_OUTPUT_CAP;
    if (llm_request_takes_cap(request) &&
        (uncapped ? edit->output_cap > 0 : request->places.cap_is_foreign))
        write_cap(&editor, uncapped ? edit->output_cap : request->output_cap, edit->older_cap_name);
    if (request->hides_usage)
        ask_for_usage(&editor);
    if (editor.additions.length)
        extend(&editor, request->places.root, buffer_slice(&editor.additions));
    return assemble(&editor);
}
