#include <stdio.h>

#include "cli/admin.h"
#include "cli/output.h"

static void print_adjustment(json_t *answer)
{
    if (json_object_get(answer, "repeated")) {
        puts("This was booked before, and nothing has changed.");
        return;
    }
    const json_t *limits = json_object_get(answer, "limits");
    printf("Booked as %s.%s\n", json_string_value(json_object_get(answer, "id")),
           json_array_size(limits) ? "\n" : " No quota was moved.");
    if (json_array_size(limits))
        output_table(limits,
                     (const char *const[]){"name", "unit", "limit", "used", "remaining", NULL});
}

enum exit_code command_adjust(const struct command *command, int argc, char **argv)
{
    static const struct admin_option options[] = {
        {"amount", OPTION_AMOUNT, "Negative gives back"},
        {"unit", OPTION_TEXT, "Such as credits or usd; --limit implies it"},
        {"reason", OPTION_TEXT, "Why; it stays in the ledger"},
        {"affects", OPTION_TEXT, "quota, bill or both (the default)"},
        {"limit", OPTION_TEXT, "Move only this quota"},
        {"reset", OPTION_SWITCH, "Give back all that the quotas have used"},
        {"id", OPTION_TEXT, "Makes it safe to repeat: it is booked once"},
        {0},
    };
    const struct verb verb = {.name = "",
                              .words = "TENANT",
                              .summary = command->summary,
                              .method = "POST",
                              .path = "/v1/adjustments",
                              .form = VERB_NAMED,
                              .options = options,
                              .print = print_adjustment};
    return admin_run(command, &verb, argc, argv);
}
