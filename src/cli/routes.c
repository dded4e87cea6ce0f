/* Drafts a config's upstream and routes from an OpenAPI document. */
#include <stdio.h>

#include "cli/command.h"
#include "policy/path.h"
#include "policy/reader.h"
#include "policy/yaml_file.h"

enum { NAME_STEM_BYTES = 56, REFERENCES_MAX = 16 };

/* A route for GET also takes HEAD, so HEAD comes first. */
static const char *const methods[] = {"head",  "get",    "query",   "post", "put",
                                      "patch", "delete", "options", "trace"};

struct operation {
    struct slice match;
    struct slice rank; /* Sorts the particular before the general, segment by segment. */
    struct slice name;
    bool is_open;
};

struct draft {
    json_t *document;
    struct arena arena;
    GArray *operations;
    struct problem *problem;
};

/* JSON is read as JSON, since YAML parsers refuse its tabs and surrogate pairs. */
static json_t *read_document(const char *path, struct problem *problem)
{
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL)) {
        json_t *json = json_loads(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0),
                                  JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
        if (json)
            return json;
    }
    struct yaml_file *file = NULL;
    if (yaml_file_read(path, VARIABLES_ARE_TEXT, &file, problem) != OK)
        return NULL;
    json_t *root = json_incref(yaml_file_root(file));
    yaml_file_free(file);
    return root;
}

static const char *text_at(const json_t *object, const char *name, const char *otherwise)
{
    return json_string_value(json_object_get(object, name)) ?: otherwise;
}

/* NULL for a reference that leads nowhere in this document. */
static json_t *dereference(json_t *document, json_t *value)
{
    for (int count = 0; json_object_get(value, "$ref"); count++) {
        g_autofree char *pointer = g_uri_unescape_string(text_at(value, "$ref", ""), NULL);
        if (!pointer || !g_str_has_prefix(pointer, "#/") || count == REFERENCES_MAX)
            return NULL;
        value = document;
        for (struct slice rest = slice_of(pointer + 2); rest.length;) {
            struct slice part = slice_cut(&rest, '/');
            g_autoptr(GString) name = g_string_new_len(part.data, (gssize)part.length);
            g_string_replace(name, "~1", "/", 0);
            g_string_replace(name, "~0", "~", 0);
            value = json_object_get(value, name->str);
        }
    }
    return value;
}

/* The URL of the first server that `holder` names, or of a 2.0 document. It may be a path alone. */
static struct slice server_of(struct draft *draft, const json_t *holder, struct slice otherwise)
{
    if (json_object_get(holder, "swagger")) {
        const char *host = text_at(holder, "host", "");
        const json_t *scheme = json_array_get(json_object_get(holder, "schemes"), 0);
        const char *prefix =
            slice_equal(json_slice(scheme), SLICE("http")) ? "http://" : "https://";
        return arena_format(&draft->arena, "%s%s/%s", *host ? prefix : "", host,
                            text_at(holder, "basePath", ""));
    }
    const json_t *server = json_array_get(json_object_get(holder, "servers"), 0);
    struct buffer url = {.arena = &draft->arena};
    for (struct slice rest = slice_of(text_at(server, "url", "")); rest.length;) {
        buffer_append(&url, slice_cut(&rest, '{'));
        struct slice name = slice_cut(&rest, '}');
        json_t *variable = json_object_getn(json_object_get(server, "variables"),
                                            name.length ? name.data : "", name.length);
        json_t *usual = json_object_get(variable, "default");
        if (json_is_number(usual))
            buffer_append_integer(&url, (int64_t)CLAMP(json_number_value(usual), 0, INT32_MAX));
        buffer_append(&url, json_slice(usual));
    }
    return server ? slice_of(buffer_text(&url)) : otherwise;
}

/* The length of a URL's scheme and authority. */
static size_t origin_length(struct slice url)
{
    const char *mark = url.length ? strstr(url.data, "://") : NULL;
    return mark ? (size_t)(mark - url.data) + 3 + strcspn(mark + 3, "/") : 0;
}

/* A route's segment has at most one parameter, so several become one. */
static void add_segment(struct buffer *match, struct buffer *rank, struct slice text, bool is_last)
{
    const char *open = memchr(text.data, '{', text.length);
    const char *close = memrchr(text.data, '}', text.length);
    bool is_odd = text.data[0] == ':' || memchr(text.data, '*', text.length) || !open != !close ||
                  close < open || memrchr(text.data, '{', text.length) > (const void *)close ||
                  memchr(text.data, '}', text.length) < (const void *)open;
    size_t literal = text.length;
    buffer_append_byte(match, '/');
    if (is_last &&
        (slice_equal(text, SLICE("*")) || (open == text.data && close && close[-1] == '+'))) {
        buffer_append_byte(match, '*');
        buffer_append(rank, SLICE("~~~"));
        return;
    }
    if (is_odd) {
        buffer_append(match, SLICE("{any}"));
        literal = 0;
    } else if (open) {
        struct slice after = slice_skip(text, (size_t)(close - text.data) + 1);
        literal = (size_t)(open - text.data) + after.length;
        buffer_append(match, slice_cut(&text, '}'));
        buffer_append_byte(match, '}');
        buffer_append(match, after);
    } else {
        buffer_append(match, text);
    }
    buffer_format(rank, "%03zu", open || is_odd ? 999 - MIN(literal, 998) : 0);
}

static struct slice name_from(struct arena *arena, struct slice text)
{
    struct buffer name = {.arena = arena};
    bool has_gap = false;
    for (size_t index = 0; index < text.length && name.length < NAME_STEM_BYTES; index++) {
        char letter = text.data[index];
        bool fits = g_ascii_isalnum(letter) || letter == '_' || letter == '.';
        if (fits && has_gap && name.length)
            buffer_append_byte(&name, '-');
        if (fits)
            buffer_append_byte(&name, letter);
        has_gap = !fits;
    }
    return slice_of(buffer_text(&name));
}

static bool add_operation(struct draft *draft, const char *method, struct slice path,
                          const json_t *about)
{
    struct arena *arena = &draft->arena;
    struct buffer match = {.arena = arena};
    struct buffer rank = {.arena = arena};
    g_autofree char *upper_case = g_ascii_strup(method, -1);
    buffer_format(&match, "%s ", upper_case);
    for (struct slice rest = path; rest.length;) {
        struct slice segment = slice_cut(&rest, '/');
        if (segment.length && !slice_equal(segment, SLICE(".")))
            add_segment(&match, &rank, segment, rest.length == 0);
    }
    if (rank.length == 0)
        buffer_append_byte(&match, '/');
    struct slice normal = {0};
    if (path_normalise(arena, path_prefix(arena, path), &normal, draft->problem) != OK) {
        problem_set(draft->problem, ERROR_INVALID, "%.*s: %s", SLICE_PRINT(path),
                    draft->problem->message);
        return false;
    }
    const json_t *security =
        json_object_get(about, "security") ?: json_object_get(draft->document, "security");
    struct operation operation = {
        .match = slice_of(buffer_text(&match)),
        .rank = slice_of(buffer_text(&rank)),
        .name = name_from(arena, slice_of(text_at(about, "operationId", ""))),
        .is_open = json_is_array(security) && json_array_size(security) == 0,
    };
    if (operation.name.length == 0)
        operation.name = name_from(arena, arena_format(arena, "%s%s", method, path.data));
    g_array_append_val(draft->operations, operation);
    return true;
}

static bool add_path(struct draft *draft, const char *path, json_t *item, struct slice server)
{
    item = dereference(draft->document, item);
    if (!item)
        return problem_set(draft->problem, ERROR_INVALID,
                           "%s refers to something outside this file; bundle it into one first",
                           path) == OK;
    server = server_of(draft, item, server);
    for (size_t index = 0; index < COUNT_OF(methods); index++) {
        const json_t *about = json_object_get(item, methods[index]);
        struct slice url = server_of(draft, about, server);
        struct slice base = slice_skip(url, origin_length(url));
        struct slice whole = arena_format(&draft->arena, "/%.*s/%.*s", SLICE_PRINT(base),
                                          (int)strcspn(path, "?#"), path);
        if (about && !add_operation(draft, methods[index], whole, about))
            return false;
    }
    return true;
}

static int compare_operations(const void *left, const void *right)
{
    return strcmp(((const struct operation *)left)->rank.data,
                  ((const struct operation *)right)->rank.data);
}

static void print_quoted(const char *before, struct slice text)
{
    struct buffer json = {0};
    json_append_string(&json, text);
    g_autoptr(GString) quoted = g_string_new(buffer_text(&json));
    g_string_replace(quoted, "${", "$${", 0);
    printf("%s%s", before, quoted->str);
    buffer_free(&json);
}

static void print_draft(struct draft *draft, struct slice upstream, struct slice url)
{
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    print_quoted("upstreams:\n  ", upstream);
    print_quoted(": { url: ", url);
    puts(" }\n\nroutes: # the first match wins");
    g_array_sort(draft->operations, compare_operations);
    for (guint index = 0; index < draft->operations->len; index++) {
        const struct operation *operation =
            &g_array_index(draft->operations, struct operation, index);
        struct slice name = operation->name;
        for (guint number = index + 1; g_hash_table_contains(uses, name.data); number++)
            name = arena_format(&draft->arena, "%s-%u", operation->name.data, number);
        g_hash_table_add(uses, (char *)name.data);
        print_quoted("  - { name: ", name);
        print_quoted(", match: ", operation->match);
        print_quoted(", upstream: ", upstream);
        puts(operation->is_open ? ", auth: none }" : " }");
    }
}

static bool write_draft(struct draft *draft, const char *upstream, const char *url)
{
    json_t *document = draft->document;
    if (!json_object_get(document, "openapi") && !json_object_get(document, "swagger"))
        return problem_set(draft->problem, ERROR_INVALID,
                           "this is no OpenAPI document: it has neither openapi nor swagger") == OK;
    struct slice server = server_of(draft, document, SLICE(""));
    const char *path = NULL;
    json_t *item = NULL;
    json_object_foreach(json_object_get(document, "paths"), path, item)
    {
        if (!g_str_has_prefix(path, "x-") && !add_path(draft, path, item, server))
            return false;
    }
    if (draft->operations->len == 0)
        return problem_set(draft->problem, ERROR_INVALID, "there is no operation under paths") ==
               OK;
    struct slice origin = slice_take(server, origin_length(server));
    g_autofree char *named = slice_duplicate(origin);
    g_autoptr(GUri) uri = g_uri_parse(named, G_URI_FLAGS_NONE, NULL);
    if (!uri || !*g_uri_get_host(uri) || g_uri_get_userinfo(uri) ||
        !g_str_has_prefix(named, "http"))
        origin = SLICE("http://127.0.0.1:3000");
    print_draft(draft, slice_of(upstream), url ? slice_of(url) : origin);
    return true;
}

enum exit_code command_routes(const struct command *command, int argc, char **argv)
{
    g_autofree char *upstream = NULL;
    g_autofree char *url = NULL;
    const GOptionEntry options[] = {
        {"upstream", 0, 0, G_OPTION_ARG_STRING, &upstream, "Its name (default: app)", "NAME"},
        {"url", 0, 0, G_OPTION_ARG_STRING, &url, "Its origin (default: the first server's)", "URL"},
        G_OPTION_ENTRY_NULL,
    };
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, "OPENAPI_FILE", options, argc, argv))
        return EXIT_MISUSED;
    if (g_strv_length(invocation.words) != 1) {
        fputs("stint routes: name one OpenAPI file, in JSON or YAML\n", stderr);
        return EXIT_MISUSED;
    }
    struct problem problem;
    struct reader reader = {.problem = &problem, .path = "--upstream"};
    if (upstream && !check_word(&reader, slice_of(upstream)))
        return command_fail(&problem);
    g_autoptr(json_t) document = read_document(invocation.words[0], &problem);
    g_autoptr(GArray) operations = g_array_new(FALSE, FALSE, sizeof(struct operation));
    struct draft draft = {.document = document, .operations = operations, .problem = &problem};
    bool good = document && write_draft(&draft, upstream ?: "app", url);
    arena_free(&draft.arena);
    return good ? EXIT_DONE : command_fail(&problem);
}
