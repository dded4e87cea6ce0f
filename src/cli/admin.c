/* Turns a command line into a call to the admin API, and prints the answer. */
#include "cli/admin.h"

#include <stdio.h>

#include "cli/client.h"
#include "cli/output.h"
#include "control/csv.h"
#include "policy/reader.h"

enum { OPTIONS_MAX = 16, SHARED_OPTIONS = 6 };

struct order {
    const struct verb *verb;
    const char *config;
    GStrv words;
    char *values[OPTIONS_MAX];
    gboolean switches[OPTIONS_MAX];
    char *url;
    char *token;
    char *data;
    char *if_match;
    GStrv unset;
    gboolean as_json;
    gboolean as_csv;
    bool is_misused;
    struct client client;
    struct buffer path;
    struct buffer body;
};

static void order_clear(struct order *order)
{
    for (size_t index = 0; index < OPTIONS_MAX; index++)
        g_free(order->values[index]);
    g_free(order->url);
    g_free(order->token);
    g_free(order->data);
    g_free(order->if_match);
    g_strfreev(order->unset);
    client_clear(&order->client);
    buffer_free(&order->path);
    buffer_free(&order->body);
}

enum status order_blame_arguments(struct order *order, enum status status)
{
    order->is_misused = true;
    return status;
}

static bool sends_json(const struct verb *verb)
{
    return verb->method[0] == 'P' && verb->form != VERB_UPLOAD && verb->form != VERB_QUERY;
}

static GOptionEntry text_entry(const char *name, char **value, const char *help, const char *shown)
{
    return (GOptionEntry){name, 0, 0, G_OPTION_ARG_STRING, (void *)value, help, shown};
}

static GOptionEntry switch_entry(const char *name, gboolean *value, const char *help)
{
    return (GOptionEntry){name, 0, 0, G_OPTION_ARG_NONE, value, help, NULL};
}

static void list_options(struct order *order, GOptionEntry *next)
{
    static const char *const shown[] = {"TEXT", "AMOUNT", "BOOLEAN", "LIST"};
    const struct verb *verb = order->verb;
    for (size_t index = 0; verb->options && verb->options[index].name; index++) {
        REQUIRE(index < OPTIONS_MAX);
        const struct admin_option *option = &verb->options[index];
        *next++ = option->form == OPTION_SWITCH
                      ? switch_entry(option->name, &order->switches[index], option->help)
                      : text_entry(option->name, &order->values[index], option->help,
                                   shown[option->form]);
    }
    if (sends_json(verb))
        *next++ = text_entry("data", &order->data, "Any other fields, as a JSON object", "JSON");
    if (strcmp(verb->method, "PATCH") == 0)
        *next++ = (GOptionEntry){
            "unset", 0, 0, G_OPTION_ARG_STRING_ARRAY, &order->unset, "Remove a field", "FIELD"};
    if (verb->form == VERB_OBJECT && strcmp(verb->method, "GET") != 0)
        *next++ =
            text_entry("if-match", &order->if_match, "Only if it still has this ETag", "ETAG");
    if (verb->form == VERB_REPORT)
        *next++ = switch_entry("csv", &order->as_csv, "Print CSV");
    *next++ = switch_entry("json", &order->as_json, "Print JSON");
    *next++ = text_entry("url", &order->url,
                         "The control port (default: $STINT_URL, or the config's)", "URL");
    *next = text_entry("token", &order->token, "A token (default: $STINT_TOKEN, or the config's)",
                       "TOKEN");
}

static void append_escaped(struct buffer *path, struct slice word)
{
    g_autofree char *escaped =
        g_uri_escape_bytes((const guint8 *)(word.data ?: ""), word.length, NULL);
    buffer_append(path, slice_of(escaped));
}

static bool append_owner(struct buffer *path, struct slice name)
{
    struct slice kind = slice_cut(&name, ':');
    const char *slash = name.length ? memrchr(name.data, '/', name.length) : NULL;
    if (slice_equal(kind, SLICE("key")) && slash) {
        buffer_append(path, SLICE("/v1/tenants/"));
        append_escaped(path, slice_take(name, (size_t)(slash - name.data)));
        buffer_append(path, SLICE("/keys/"));
        append_escaped(path, slice_of(slash + 1));
        return true;
    }
    buffer_format(path, "/v1/%.*ss/", SLICE_PRINT(kind));
    append_escaped(path, name);
    return name.length && (slice_equal(kind, SLICE("project")) ||
                           slice_equal(kind, SLICE("plan")) || slice_equal(kind, SLICE("tenant")));
}

/* Moves the order's words past those that the path takes. */
static enum status fill_path(struct order *order, struct problem *problem)
{
    for (struct slice rest = slice_of(order->verb->path); rest.length;) {
        buffer_append(&order->path, slice_cut(&rest, '{'));
        if (rest.length == 0)
            break;
        struct slice word = slice_of(*order->words++);
        if (word.length == 0 || slice_equal(word, SLICE(".")) || slice_equal(word, SLICE("..")))
            return problem_set(problem, ERROR_INVALID, "\"%.*s\" is not a name", SLICE_PRINT(word));
        if (slice_cut(&rest, '}').length == 0)
            append_escaped(&order->path, word);
        else if (!append_owner(&order->path, word))
            return problem_set(
                problem, ERROR_INVALID,
                "an owner is project:NAME, plan:NAME, tenant:NAME or key:TENANT/NAME");
    }
    return OK;
}

/* What is not of its form goes as text, for the server to refuse in its own words. */
static json_t *value_of(enum option_form form, const char *text)
{
    int64_t number = 0;
    if (form == OPTION_AMOUNT && slice_to_integer(slice_of(text), &number))
        return json_integer(number);
    if ((form == OPTION_FLAG || form == OPTION_SWITCH) &&
        (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
        return json_boolean(text[0] == 't');
    if (form != OPTION_LIST)
        return json_from_slice(slice_of(text));
    json_t *list = json_array();
    for (struct slice rest = slice_of(text); rest.length;)
        json_array_append_new(list, json_from_slice(slice_trim(slice_cut(&rest, ','))));
    return list;
}

/* The options that were given, under the API's names. */
static json_t *given_fields(const struct order *order)
{
    json_t *fields = json_object();
    const struct admin_option *options = order->verb->options;
    for (size_t index = 0; options && options[index].name; index++) {
        const char *text = order->switches[index] ? "true" : order->values[index];
        g_autofree char *name = g_strdelimit(g_strdup(options[index].name), "-", '_');
        if (text)
            json_object_set_new(
                fields, name,
                value_of(sends_json(order->verb) ? options[index].form : OPTION_TEXT, text));
    }
    if (order->verb->adapt)
        order->verb->adapt(fields, order->as_json);
    return fields;
}

static void add_words(const struct order *order, json_t *body)
{
    g_autofree char *lower = g_ascii_strdown(order->verb->words, -1);
    g_auto(GStrv) names = g_strsplit(g_strdelimit(lower, "[]", '\t'), " ", -1);
    char **name = names + g_strv_length(names) - g_strv_length(order->words);
    for (char **word = order->words; *word; word++, name++)
        json_object_set_new(body, g_strstrip(*name), json_from_slice(slice_of(*word)));
}

static enum status fill_body(struct order *order, json_t *fields, struct problem *problem)
{
    g_autoptr(json_t) body = json_loads(order->data ?: "{}", JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(body))
        return problem_at(problem, ERROR_INVALID, "--data", "must be a JSON object");
    json_object_update_new(body, json_loads(order->verb->body ?: "{}", 0, NULL));
    json_object_update(body, fields);
    for (char **name = order->unset; name && *name; name++)
        json_object_set_new(body, g_strdelimit(*name, "-", '_'), json_null());
    if (order->verb->form == VERB_NAMED)
        add_words(order, body);
    json_append(&order->body, body);
    return OK;
}

/* Finds the server at the first call. */
static enum status reach(struct order *order, struct problem *problem)
{
    if (order->client.url || order->client.file)
        return OK;
    if (client_seek(&order->client, order->config, order->url, order->token, problem) != OK)
        return order->url ? order_blame_arguments(order, problem->status) : problem->status;
    if (order->client.url || order->verb->from_disk)
        return OK;
    return problem_set(problem, ERROR_UNAVAILABLE,
                       "Stint is not running on %s; start it with `stint serve`, or give --url",
                       order->config);
}

static char *query_of(json_t *parameters)
{
    struct buffer query = {0};
    for (void *at = json_object_iter(parameters); at; at = json_object_iter_next(parameters, at)) {
        buffer_format(&query, "%c%s=", query.length ? '&' : '?', json_object_iter_key(at));
        append_escaped(&query, json_slice(json_object_iter_value(at)));
    }
    char *text = slice_duplicate(buffer_slice(&query));
    buffer_free(&query);
    return text;
}

static enum status ask(struct order *order, const char *path, json_t *parameters, struct slice body,
                       json_t **out, struct problem *problem)
{
    const struct verb *verb = order->verb;
    g_autofree char *query = query_of(parameters);
    if (reach(order, problem) != OK)
        return problem->status;
    if (!order->client.url)
        return verb->from_disk(order->client.file, slice_of(query), out, problem);
    g_autofree char *target = g_strconcat(path, query, NULL);
    g_autofree char *match =
        order->if_match ? g_strconcat("If-Match: ", order->if_match, NULL) : NULL;
    struct client_request request = {
        .method = verb->method,
        .path = target,
        .body = body,
        .type = verb->form == VERB_UPLOAD ? "text/csv" : NULL,
        .header = verb->form == VERB_NEW ? "If-None-Match: *" : match,
    };
    enum status status = client_send(&order->client, &request, out, problem);
    if (status != OK && strcmp(problem->field, "If-None-Match") == 0)
        problem->field[0] = '\0';
    return status;
}

enum status order_get(struct order *order, const char *path, json_t *parameters, json_t **out,
                      struct problem *problem)
{
    return ask(order, path, parameters, (struct slice){0}, out, problem);
}

/* The first page, with the `member` of all later ones added to its own. */
static enum status get_pages(struct order *order, const char *path, json_t *parameters,
                             const char *member, json_t **out, struct problem *problem)
{
    if (order_get(order, path, parameters, out, problem) != OK)
        return problem->status;
    while (has_member(*out, "next")) {
        json_object_set(parameters, "after", json_object_get(*out, "next"));
        g_autoptr(json_t) page = NULL;
        if (order_get(order, path, parameters, &page, problem) != OK)
            return problem->status;
        json_array_extend(json_object_get(*out, member), json_object_get(page, member));
        json_object_set(*out, "next", json_object_get(page, "next") ?: json_null());
    }
    return OK;
}

enum status order_get_all(struct order *order, const char *path, json_t *parameters,
                          const char *member, json_t **out, struct problem *problem)
{
    g_autoptr(json_t) pages = NULL;
    enum status status = get_pages(order, path, parameters, member, &pages, problem);
    *out = json_incref(json_object_get(pages, member));
    return status;
}

bool order_is_unaddressed(const struct order *order)
{
    return !order->url && !slice_of(g_getenv("STINT_URL")).length &&
           strcmp(order->config, "stint.yaml") == 0 &&
           !g_file_test(order->config, G_FILE_TEST_EXISTS);
}

/* Follows the pages, unless the order has a limit of its own. */
static enum status ask_list(struct order *order, const char *path, json_t *parameters, json_t **out,
                            struct problem *problem)
{
    if (!order->verb->options || json_object_get(parameters, "limit"))
        return order_get(order, path, parameters, out, problem);
    json_object_set_new(parameters, "limit", json_string("1000"));
    return get_pages(order, path, parameters, "items", out, problem);
}

static enum status upload(struct order *order, const char *path, json_t *parameters, json_t **out,
                          struct problem *problem)
{
    g_autofree char *text = NULL;
    gsize length = 0;
    g_autoptr(GError) error = NULL;
    const char *file = strcmp(*order->words, "-") == 0 ? "/dev/stdin" : *order->words;
    if (!g_file_get_contents(file, &text, &length, &error))
        return problem_set(problem, ERROR_INVALID, "%s", error->message);
    if (reach(order, problem) != OK)
        return problem->status;
    if (ask(order, path, parameters, (struct slice){text, length}, out, problem) == OK)
        return OK;
    return problem_set(problem, problem->status, "%s: %s", *order->words, problem->message);
}

static enum status carry_out(struct order *order, json_t **out, struct problem *problem)
{
    const struct verb *verb = order->verb;
    g_autoptr(json_t) fields = given_fields(order);
    if (verb->ask)
        return verb->ask(order, order->words, fields, out, problem);
    if (fill_path(order, problem) != OK ||
        (sends_json(verb) && fill_body(order, fields, problem) != OK))
        return order_blame_arguments(order, problem->status);
    const char *path = buffer_text(&order->path);
    if (verb->form == VERB_LIST)
        return ask_list(order, path, fields, out, problem);
    if (verb->form == VERB_UPLOAD)
        return upload(order, path, fields, out, problem);
    return ask(order, path, sends_json(verb) ? NULL : fields, buffer_slice(&order->body), out,
               problem);
}

static void print_object(json_t *object)
{
    g_autoptr(json_t) limits = json_incref(json_object_get(object, "limits_in_force"));
    json_object_del(object, "limits_in_force");
    g_autoptr(json_t) rows = json_array();
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        json_array_append_new(rows, json_pack("{s:s,s:O}", "field", json_object_iter_key(at),
                                              "value", json_object_iter_value(at)));
    output_table(rows, (const char *const[]){"field", "value", NULL});
    if (json_array_size(limits)) {
        puts("\nLimits in force:");
        output_table(limits, (const char *const[]){"name", "scope", "owner", "unit", "limit",
                                                   "used", "reset", NULL});
    }
    if (json_object_get(object, "secret"))
        puts("\nKeep the secret: it is not shown again.");
}

static enum exit_code print_csv(const struct verb *verb, json_t *report)
{
    struct buffer text = {0};
    struct problem problem;
    if (verb->append_csv)
        verb->append_csv(&text, report);
    else if (csv_append_report(&text, report, &problem) != OK)
        return command_fail(&problem);
    fputs(buffer_text(&text), stdout);
    buffer_free(&text);
    return EXIT_DONE;
}

static enum exit_code print_answer(const struct order *order, json_t *answer)
{
    const struct verb *verb = order->verb;
    if (order->as_csv)
        return print_csv(verb, answer);
    if (order->as_json)
        output_json(answer);
    else if (verb->print)
        verb->print(answer);
    else if (verb->columns)
        output_table(json_object_get(answer, "items") ?: json_object_get(answer, "limits"),
                     verb->columns);
    else if (json_object_size(answer))
        print_object(answer);
    return verb->is_failure && verb->is_failure(answer) ? EXIT_FAILED : EXIT_DONE;
}

static bool has_right_words(const struct verb *verb, GStrv words)
{
    g_auto(GStrv) wanted = g_strsplit(verb->words, " ", -1);
    guint least = 0;
    for (char **word = wanted; *word; word++)
        least += **word != '[';
    return g_strv_length(words) >= least && g_strv_length(words) <= g_strv_length(wanted);
}

static enum exit_code run_verb(const struct command *command, const struct verb *verb, int argc,
                               char **argv)
{
    __attribute__((cleanup(order_clear))) struct order order = {.verb = verb};
    g_autofree char *name = g_strchomp(g_strjoin(" ", command->name, verb->name, NULL));
    const struct command whole = {.name = name, .summary = verb->summary};
    if (verb->run)
        return verb->run(&whole, argc, argv);
    GOptionEntry options[OPTIONS_MAX + SHARED_OPTIONS + 1] = {0};
    list_options(&order, options);
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, &whole, *verb->words ? verb->words : NULL, options, argc,
                         argv))
        return EXIT_MISUSED;
    if (!has_right_words(verb, invocation.words)) {
        fprintf(stderr, "Usage: stint %s [OPTION...] %s\n", name, verb->words);
        return EXIT_MISUSED;
    }
    order.config = invocation.config;
    order.words = invocation.words;
    g_autoptr(json_t) answer = NULL;
    struct problem problem;
    if (carry_out(&order, &answer, &problem) != OK) {
        command_fail(&problem);
        return order.is_misused ? EXIT_MISUSED : EXIT_FAILED;
    }
    return print_answer(&order, answer);
}

enum exit_code admin_run(const struct command *command, const struct verb *verbs, int argc,
                         char **argv)
{
    if (verbs->name[0] == '\0')
        return run_verb(command, verbs, argc, argv);
    const char *word = argc > 1 ? argv[1] : "";
    for (const struct verb *verb = verbs; verb->name; verb++) {
        if (strcmp(word, verb->name) == 0)
            return run_verb(command, verb, argc - 1, argv + 1);
    }
    bool asked = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
    FILE *stream = asked ? stdout : stderr;
    fprintf(stream, "%s\n\nUsage: stint %s VERB [OPTION...]\n\n", command->summary, command->name);
    for (const struct verb *verb = verbs; verb->name; verb++)
        fprintf(stream, "  %-10s%-13s%s\n", verb->name, verb->words, verb->summary);
    return asked ? EXIT_DONE : EXIT_MISUSED;
}
