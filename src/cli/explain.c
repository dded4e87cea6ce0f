#include <stdio.h>

#include "cli/ask.h"
#include "cli/output.h"

static void print_explanation(const json_t *answer)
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

enum exit_code command_explain(const struct command *command, int argc, char **argv)
{
    static const struct member_option options[] = {
        {"tenant", "tenant", "NAME", "Who calls"},
        {"key", "key_name", "NAME", "With this key of the tenant's"},
        {"secret", "key", "SECRET", "Or with the key that has this secret"},
        {"host", "host", "HOST", "The request's host"},
        {"ip", "ip", "ADDRESS", "The caller's address (default: 127.0.0.1)"},
        {"user", "user", "NAME", "The caller's user"},
        {"origin", "origin", "ORIGIN", "The page that calls"},
    };
    const struct question question = {
        "/v1/explain", "[METHOD] PATH",   (const char *const[]){"method", "path", NULL},
        options,       COUNT_OF(options), print_explanation};
    return ask(&question, command, argc, argv);
}
