#include <stdio.h>

#include "cli/ask.h"
#include "cli/output.h"

static void print_adjustment(const json_t *answer)
{
    const json_t *limits = json_object_get(answer, "limits");
    printf("Booked as %s.%s\n", json_string_value(json_object_get(answer, "id")),
           json_array_size(limits) ? "\n" : " No quota was moved.");
    if (json_array_size(limits))
        output_table(limits,
                     (const char *const[]){"name", "unit", "limit", "used", "remaining", NULL});
}

enum exit_code command_adjust(const struct command *command, int argc, char **argv)
{
    static const struct member_option options[] = {
        {"amount", "amount", "AMOUNT", "Negative gives back"},
        {"unit", "unit", "UNIT", "Such as credits or usd; --limit implies it"},
        {"reason", "reason", "TEXT", "Why; it stays in the ledger"},
        {"affects", "affects", "WHAT", "quota, bill or both (the default)"},
        {"limit", "limit", "NAME", "Move only this quota"},
        {"reset", "reset", NULL, "Give back all that the quotas have used"},
    };
    const struct question question = {
        "/v1/adjustments", "TENANT",          (const char *const[]){"tenant", NULL},
        options,           COUNT_OF(options), print_adjustment};
    return ask(&question, command, argc, argv);
}
