#include "decide/question_json.h"

enum status question_scan(const struct buffer *body, const struct json_node **root,
                          struct problem *problem)
{
    struct slice text = slice_without_byte_order_mark(buffer_slice(body));
    const char *fault = "it is empty";
    *root = text.length ? json_scan(text.data, text.length, body->capacity - body->length, &fault)
                        : NULL;
    return *root ? OK : problem_set(problem, ERROR_INVALID, "the body is not JSON: %s", fault);
}

enum status question_count(const struct json_node *root, size_t *count, struct problem *problem)
{
    *count = root->kind != NODE_ARRAY;
    FOR_EACH_CHILD (item, root->kind == NODE_ARRAY ? root : NULL)
        ++*count;
    return *count <= BATCH_MAX ? OK
                               : problem_set(problem, ERROR_TOO_LARGE,
                                             "a batch can have at most %d members", BATCH_MAX);
}

static struct slice unescaped(struct arena *arena, struct slice text)
{
    if (text.length == 0 || !memchr(text.data, '\\', text.length))
        return text;
    struct buffer plain = {.arena = arena};
    json_unescape(&plain, text);
    return buffer_slice(&plain);
}

struct slice question_scalar(struct arena *arena, const struct json_node *node)
{
    if (node_is(node, NODE_STRING))
        return unescaped(arena, node_string(node));
    return node_is_set(node) && node->kind < NODE_ARRAY ? node_text(node) : (struct slice){0};
}

static enum status read_usage(struct question *question, const struct asker *asker,
                              const struct json_node *usage, struct problem *problem)
{
    FOR_EACH_CHILD (member, usage) {
        if (member->kind != NODE_NULL &&
            stated_read(&question->usage, asker->arena, &asker->policy->site->settings,
                        unescaped(asker->arena, node_key(member)),
                        question_scalar(asker->arena, member), problem) != OK)
            return problem->status;
    }
    return OK;
}

enum status question_read(struct question *question, const struct asker *asker,
                          const struct json_node *object, struct problem *problem)
{
    if (!node_is(object, NODE_OBJECT))
        return problem_set(problem, ERROR_INVALID, "expected a JSON object");
    FOR_EACH_CHILD (member, object) {
        struct slice name = unescaped(asker->arena, node_key(member));
        bool is_usage = member->kind == NODE_OBJECT && slice_equal(name, SLICE("usage"));
        if (is_usage ? read_usage(question, asker, member, problem) != OK
                     : question_set(question, asker, name, question_scalar(asker->arena, member),
                                    problem) != OK)
            return problem->status;
        if (!is_usage && member->kind >= NODE_ARRAY)
            return problem_at(problem, ERROR_INVALID, arena_copy(asker->arena, name).data,
                              "%.*s cannot be %s", SLICE_PRINT(name),
                              member->kind == NODE_ARRAY ? "a list" : "an object");
    }
    return OK;
}

enum status problem_in_item(struct problem *problem, size_t index)
{
    char field[sizeof problem->field + 32];
    g_snprintf(field, sizeof field, "[%zu]%s%s", index, problem->field[0] ? "." : "",
               problem->field);
    return problem_at(problem, problem->status, field, "%s", problem->message);
}
