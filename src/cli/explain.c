#include <stdio.h>

#include "cli/admin.h"
#include "cli/output.h"

static void print_explanation(json_t *answer)
{
    const char *detail = json_string_value(json_object_get(answer, "detail"));
    const json_t *limits = json_object_get(answer, "limits");
    g_autoptr(json_t) one_row = json_pack("[O]", answer);
    output_table(one_row, (const char *const[]){"verdict", "code", "retry_after", "route",
                                                "upstream", "tenant", "key", "plan", NULL});
    putchar('\n');
    if (json_array_size(limits))
        output_table(limits,
                     (const char *const[]){"name", "scope", "owner", "unit", "limit", "used",
                                           "needs", "calls_left", "reset", "binds", NULL});
    else
        puts(detail ?: "It meets no limit.");
}

static void move_member(json_t *fields, const char *from, const char *to)
{
    if (json_object_get(fields, from))
        json_object_set(fields, to, json_object_get(fields, from));
    json_object_del(fields, from);
}

/* To the API `key` is a secret, and to the commands a name. */
static void rename_keys(json_t *fields, G_GNUC_UNUSED bool as_json)
{
    move_member(fields, "key", "key_name");
    move_member(fields, "secret", "key");
}

enum exit_code command_explain(const struct command *command, int argc, char **argv)
{
    static const struct admin_option options[] = {
        {"tenant", OPTION_TEXT, "Who calls"},
        {"key", OPTION_TEXT, "With the tenant's key of this name"},
        {"secret", OPTION_TEXT, "Or with the key that has this secret"},
        {"host", OPTION_TEXT, "The request's host"},
        {"ip", OPTION_TEXT, "The caller's address (default: 127.0.0.1)"},
        {"user", OPTION_TEXT, "The caller's user"},
        {"origin", OPTION_TEXT, "The page that calls"},
        {0},
    };
    const struct verb verb = {.name = "",
                              .words = "[METHOD] PATH",
                              .summary = command->summary,
                              .method = "POST",
                              .path = "/v1/explain",
                              .form = VERB_NAMED,
                              .options = options,
                              .adapt = rename_keys,
                              .print = print_explanation};
    return admin_run(command, &verb, argc, argv);
}
