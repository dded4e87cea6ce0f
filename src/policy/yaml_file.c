#include "policy/yaml_file.h"

#include <errno.h>
#include <yaml.h>

#include "base/courtesy.h"

/* Aliases can make a small file stand for a vast or endless one. */
enum { DEPTH_MAX = 64, VALUES_MAX = 20000000, VALUES_FOR_EACH_NODE = 200 };

struct yaml_file {
    char *path;
    struct slice text;
    yaml_document_t document;
    json_t *root;
    enum unset_variables unset;
    size_t values_left;
    struct problem *problem; /* While it is being read. */
};

PRINTF_LIKE(3)
static json_t *fail(struct yaml_file *file, const yaml_node_t *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    problem_set(file->problem, ERROR_INVALID, "%s:%zu: %s", file->path, node->start_mark.line + 1,
                message);
    return NULL;
}

static struct slice text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE
               ? (struct slice){(const char *)node->data.scalar.value, node->data.scalar.length}
               : (struct slice){0};
}

/* Appends the value of "NAME" or "NAME:-default". */
static bool append_variable(struct yaml_file *file, const yaml_node_t *node, struct slice inside,
                            struct buffer *out)
{
    g_autofree char *name = slice_duplicate(inside);
    char *fallback = strstr(name, ":-");
    if (fallback) {
        *fallback = '\0';
        fallback += 2;
    }
    const char *value = g_getenv(name);
    value = (value && *value) || !fallback ? value : fallback;
    if (!value && file->unset == UNSET_IS_ERROR)
        return fail(file, node, "the environment variable %s is not set", name);
    if (value)
        buffer_append(out, slice_of(value));
    else
        buffer_format(out, UNSET_PLACEHOLDER "%s", name);
    return true;
}

static bool expand(struct yaml_file *file, const yaml_node_t *node, struct buffer *out)
{
    struct slice rest = text_of(node);
    while (file->unset != VARIABLES_ARE_TEXT && slice_contains(rest, SLICE("$"))) {
        buffer_append(out, slice_cut(&rest, '$'));
        if (!slice_starts_with(rest, SLICE("{"))) {
            buffer_append_byte(out, '$');
            rest = slice_skip(rest, slice_starts_with(rest, SLICE("${")));
            continue;
        }
        if (!slice_contains(rest, SLICE("}")))
            return fail(file, node,
                        "\"${\" has no closing brace; write \"$${\" for the text itself");
        if (!append_variable(file, node, slice_skip(slice_cut(&rest, '}'), 1), out))
            return false;
    }
    buffer_append(out, rest);
    return true;
}

static bool is_one_of(struct slice text, const char *words)
{
    for (struct slice rest = slice_of(words); rest.length;) {
        if (slice_equal_folded(text, slice_cut(&rest, ' ')))
            return true;
    }
    return false;
}

static json_t *convert_plain(struct slice text)
{
    int64_t number = 0;
    if (is_one_of(text, "true false"))
        return json_boolean(text.length == strlen("true"));
    /* With a leading zero it is an identifier, and keeps its spelling. */
    if (slice_to_integer(text, &number) && (text.data[0] != '0' || text.length == 1))
        return json_integer(number);
    return json_from_slice(text);
}

static json_t *convert_scalar(struct yaml_file *file, const yaml_node_t *node)
{
    struct slice written = text_of(node);
    bool plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (plain && (written.length == 0 || is_one_of(written, "null ~")))
        return json_null();
    struct buffer text = {0};
    json_t *value = NULL;
    if (expand(file, node, &text))
        value = plain ? convert_plain(buffer_slice(&text)) : json_from_slice(buffer_slice(&text));
    buffer_free(&text);
    return value;
}

static json_t *convert(struct yaml_file *file, int index, int depth);

static json_t *convert_sequence(struct yaml_file *file, const yaml_node_t *node, int depth)
{
    g_autoptr(json_t) list = json_array();
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++) {
        if (json_array_append_new(list, convert(file, *item, depth + 1)) != 0)
            return NULL;
    }
    return g_steal_pointer(&list);
}

/* "<<: *name", or a list of such, of which the earlier wins. */
static bool merge(json_t *object, json_t *merged)
{
    if (!json_is_array(merged))
        return json_object_update_missing(object, merged) == 0;
    for (size_t index = 0; index < json_array_size(merged); index++) {
        if (json_object_update_missing(object, json_array_get(merged, index)) != 0)
            return false;
    }
    return true;
}

static json_t *convert_mapping(struct yaml_file *file, const yaml_node_t *node, int depth)
{
    g_autoptr(json_t) object = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&file->document, pair->key);
        const char *name = text_of(key).data;
        if (!name || strlen(name) != text_of(key).length)
            return fail(file, key,
                        "a key must be plain text; put quotes around a value with braces");
        if (json_object_get(object, name))
            return fail(file, key, "\"%s\" is given twice; remove one, or join them", name);
        if (json_object_set_new(object, name, convert(file, pair->value, depth + 1)) != 0)
            return NULL;
    }
    g_autoptr(json_t) merged = json_incref(json_object_get(object, "<<"));
    json_object_del(object, "<<");
    if (merged && !merge(object, merged))
        return fail(file, node, "\"<<\" must merge a mapping");
    return g_steal_pointer(&object);
}

static json_t *convert(struct yaml_file *file, int index, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(&file->document, index);
    if (depth > DEPTH_MAX)
        return fail(file, node, "this is nested more than %d deep", DEPTH_MAX);
    if (file->values_left-- == 0)
        return fail(file, node,
                    "with its aliases spelled out, the file has more than %d values, or more than "
                    "%d for each that is written",
                    VALUES_MAX, VALUES_FOR_EACH_NODE);
    if (node->type == YAML_SCALAR_NODE)
        return convert_scalar(file, node);
    return node->type == YAML_SEQUENCE_NODE ? convert_sequence(file, node, depth)
                                            : convert_mapping(file, node, depth);
}

/* Lines count from 0. */
static struct slice line_of(const struct yaml_file *file, size_t line)
{
    struct slice rest = file->text;
    for (size_t passed = 0; passed < line; passed++)
        slice_cut(&rest, '\n');
    return slice_cut(&rest, '\n');
}

/* Text from a web page has these, and nobody can see them. The parser may notice a line late. */
static const char *advice_on_spaces(const struct yaml_file *file, size_t line)
{
    if (slice_contains(line_of(file, line), SLICE("\u00a0")))
        return "; replace this line's no-break spaces with plain ones";
    return line && slice_contains(line_of(file, line - 1), SLICE("\u00a0"))
               ? "; replace the no-break spaces of the line before with plain ones"
               : "";
}

static enum status fail_to_parse(struct yaml_file *file, const yaml_parser_t *parser)
{
    struct slice text = file->text;
    size_t line = parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t index = 0; index < MIN(parser->problem_offset, text.length); index++)
            line += text.data[index] == '\n';
        return problem_set(file->problem, ERROR_INVALID, "%s:%zu: %s; save the file as UTF-8",
                           file->path, line + 1, parser->problem);
    }
    struct slice culprit = line_of(file, line);
    const char *advice = advice_on_spaces(file, line);
    if (slice_contains(culprit, SLICE("\t")))
        advice = "; indent with spaces, not tabs";
    else if (slice_starts_with(culprit, SLICE("```")))
        advice = "; remove the lines of backticks";
    else if (!*advice &&
             (slice_contains(culprit, SLICE("${")) || slice_contains(culprit, SLICE("/{"))))
        advice = "; put quotes around a value with braces";
    return problem_set(file->problem, ERROR_INVALID, "%s:%zu: invalid YAML: %s%s%s%s", file->path,
                       line + 1, parser->problem, parser->context ? " " : "",
                       parser->context ? parser->context : "", advice);
}

/* In small pieces, since this is the only place where a long parse comes back to us. */
static int feed_parser(void *context, unsigned char *room, size_t size, size_t *length)
{
    enum { PIECE_BYTES = 2048 };
    struct slice *unread = context;
    struct slice piece = slice_take(*unread, MIN(size, PIECE_BYTES));
    courtesy_pause();
    if (piece.length)
        memcpy(room, piece.data, piece.length);
    *length = piece.length;
    *unread = slice_skip(*unread, piece.length);
    return true;
}

static enum status parse(struct yaml_file *file)
{
    yaml_parser_t parser;
    yaml_document_t second = {0};
    REQUIRE(yaml_parser_initialize(&parser));
    struct slice unread = file->text;
    yaml_parser_set_input(&parser, feed_parser, &unread);
    enum status status = OK;
    if (!yaml_parser_load(&parser, &file->document) || !yaml_parser_load(&parser, &second))
        status = fail_to_parse(file, &parser);
    const yaml_node_t *more = yaml_document_get_root_node(&second);
    if (more && (more->type != YAML_SCALAR_NODE || text_of(more).length)) {
        fail(file, more, "a second document starts here; remove the \"---\" before it");
        status = ERROR_INVALID;
    }
    yaml_document_delete(&second);
    yaml_parser_delete(&parser);
    return status;
}

static enum status read_file(struct yaml_file *file)
{
    char *text = NULL;
    gsize length = 0;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(file->path, &text, &length, &error))
        return problem_set(file->problem, ERROR_NOT_FOUND, "%s", error->message);
    file->text = (struct slice){text, length};
    if (parse(file) != OK)
        return file->problem->status;
    /* An editor that is saving may leave it so for a moment, and a reload must not act on that. */
    size_t nodes = (size_t)(file->document.nodes.top - file->document.nodes.start);
    if (nodes == 0)
        return problem_set(file->problem, ERROR_INVALID, "%s:1: the file is empty", file->path);
    file->values_left = MIN(nodes * VALUES_FOR_EACH_NODE, VALUES_MAX);
    file->root = convert(file, 1, 0);
    return file->root ? OK : file->problem->status;
}

enum status yaml_file_read(const char *path, enum unset_variables unset, struct yaml_file **out,
                           struct problem *problem)
{
    struct yaml_file *file = g_new0(struct yaml_file, 1);
    *file = (struct yaml_file){.path = g_strdup(path), .unset = unset, .problem = problem};
    enum status status = read_file(file);
    if (status != OK)
        g_clear_pointer(&file, yaml_file_free);
    *out = file;
    return status;
}

json_t *yaml_file_root(const struct yaml_file *file)
{
    return file->root;
}

/* Follows the start of `*field` one step down from `node`. NULL if the file has no such member. */
static const yaml_node_t *step_down(struct yaml_file *file, const yaml_node_t *node,
                                    struct slice *field, size_t *line)
{
    int64_t index = 0;
    if (node->type == YAML_SEQUENCE_NODE) {
        const yaml_node_item_t *items = node->data.sequence.items.start;
        if (!slice_to_integer(slice_skip(slice_cut(field, ']'), 1), &index) || index < 0 ||
            index >= node->data.sequence.items.top - items)
            return NULL;
        node = yaml_document_get_node(&file->document, items[index]);
        *line = node->start_mark.line;
        return node;
    }
    if (node->type != YAML_MAPPING_NODE)
        return NULL;
    /* Names may hold dots, so the longest that fits is the one meant. */
    struct slice rest = slice_skip(*field, slice_starts_with(*field, SLICE(".")));
    const yaml_node_t *found = NULL;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&file->document, pair->key);
        struct slice after = slice_skip(rest, text_of(key).length);
        if (!slice_starts_with(rest, text_of(key)) || (found && after.length >= field->length) ||
            (after.length && after.data[0] != '.' && after.data[0] != '['))
            continue;
        *field = after;
        *line = key->start_mark.line;
        found = yaml_document_get_node(&file->document, pair->value);
    }
    return found;
}

enum status yaml_file_locate(struct yaml_file *file, struct problem *problem)
{
    const yaml_node_t *node = yaml_document_get_root_node(&file->document);
    size_t line = node->start_mark.line;
    for (struct slice field = slice_of(problem->field); node && field.length;)
        node = step_down(file, node, &field, &line);
    /* With no space after its colon, a value is part of its key, and may be a secret. */
    struct slice path = slice_of(problem->field);
    if (node && node->type == YAML_SCALAR_NODE && text_of(node).length == 0)
        path = slice_cut(&(struct slice){path.data, path.length}, ':');
    return problem_set(problem, problem->status, "%s:%zu: %.*s%s%s%s", file->path, line + 1,
                       SLICE_PRINT(path), path.length ? ": " : "", problem->message,
                       advice_on_spaces(file, line));
}

void yaml_file_free(struct yaml_file *file)
{
    json_decref(file->root);
    yaml_document_delete(&file->document);
    g_free((char *)file->text.data);
    g_free(file->path);
    g_free(file);
}
