#include <stdio.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/replay.h"
#include "policy/config.h"
#include "policy/reader.h"

enum { ROWS_SHOWN = 25 };

static json_int_t count_of(const json_t *report, const char *name)
{
    return json_integer_value(json_object_get(report, name));
}

static void print_list(const json_t *report, const char *name, const char *const *columns)
{
    const json_t *all = json_object_get(report, name);
    g_autoptr(json_t) shown = json_array();
    for (size_t index = 0; index < MIN(json_array_size(all), ROWS_SHOWN); index++)
        json_array_append(shown, json_array_get(all, index));
    if (json_array_size(shown) == 0)
        return;
    putchar('\n');
    output_table(shown, columns);
    if (json_array_size(all) > ROWS_SHOWN)
        printf("... and %zu more, which --json lists\n", json_array_size(all) - ROWS_SHOWN);
}

static void print_report(const json_t *report)
{
    static const char *const notes[][2] = {
        {"delayed", "Calls that would have waited"},
        {"past_limit", "Calls let in past a limit"},
        {"unrouted", "Left out, since no route matches"},
        {"not_requests", "Left out, since the client sent no request"},
        {"late", "Lines too far out of order, replayed late (see --disorder)"},
        {"unreadable", "Lines that could not be read"},
    };
    if (!json_is_null(json_object_get(report, "from")))
        printf("From %s to %s\n", json_string_value(json_object_get(report, "from")),
               json_string_value(json_object_get(report, "to")));
    printf("Calls that would have been refused: %lld of %lld\n", count_of(report, "refused"),
           count_of(report, "calls"));
    for (size_t index = 0; index < COUNT_OF(notes); index++) {
        if (count_of(report, notes[index][0]))
            printf("%s: %lld\n", notes[index][1], count_of(report, notes[index][0]));
    }
    print_list(report, "affected",
               (const char *const[]){"caller", "result", "limit", "scope", "calls", "of", "first",
                                     "last", NULL});
    print_list(report, "hours", (const char *const[]){"hour", "calls", "refused", NULL});
    print_list(report, "unreadable_lines",
               (const char *const[]){"file", "line", "why", "text", NULL});
}

static enum status simulate(const struct invocation *invocation,
                            const struct replay_options *options, json_t **out,
                            struct problem *problem)
{
    struct policy *policy = NULL;
    if (config_read(invocation->config, UNSET_IS_PLACEHOLDER, &policy, problem) != OK)
        return problem->status;
    enum status status = options->plan.length && !policy_owner(policy, SCOPE_PLAN,
                                                               owner_id(SCOPE_PLAN, options->plan))
                             ? problem_at(problem, ERROR_INVALID, "--plan", "%s has no plan \"%s\"",
                                          invocation->config, options->plan.data)
                             : replay_logs(policy, invocation->words, options, out, problem);
    policy_free(policy);
    return status;
}

static bool read_choices(const char *tenant_by, const char *disorder,
                         struct replay_options *options, struct problem *problem)
{
    static const char *const ways[] = {"either", "user", "address", NULL};
    struct reader reader = {.problem = problem, .path = "--tenant-by"};
    if (tenant_by && !parse_choice(&reader, slice_of(tenant_by), ways, &options->tenant_by))
        return false;
    return !disorder || duration_parse(slice_of(disorder), &options->disorder_ms) ||
           problem_at(problem, ERROR_INVALID, "--disorder", "must be a duration, such as 5min") ==
               OK;
}

enum exit_code command_simulate(const struct command *command, int argc, char **argv)
{
    g_autofree char *tenant_by = NULL;
    g_autofree char *tenant = NULL;
    g_autofree char *plan = NULL;
    g_autofree char *host = NULL;
    g_autofree char *disorder = NULL;
    gboolean as_json = FALSE;
    const GOptionEntry entries[] = {
        {"tenant-by", 0, 0, G_OPTION_ARG_STRING, &tenant_by,
         "user, address, or either (the default): the remote user, or else the address", "WHAT"},
        {"tenant", 0, 0, G_OPTION_ARG_STRING, &tenant, "Take every line for this tenant's", "NAME"},
        {"plan", 0, 0, G_OPTION_ARG_STRING, &plan, "Put everyone on this plan", "NAME"},
        {"host", 0, 0, G_OPTION_ARG_STRING, &host, "The host of lines that name none", "HOST"},
        {"disorder", 0, 0, G_OPTION_ARG_STRING, &disorder,
         "How far lines may be out of order (default: 1min)", "DURATION"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, "ACCESS_LOG...", entries, argc, argv))
        return EXIT_MISUSED;
    if (!invocation.words[0]) {
        fputs("stint simulate: name an access log, or - for standard input\n", stderr);
        return EXIT_MISUSED;
    }
    struct replay_options options = {.tenant = slice_of(tenant),
                                     .plan = slice_of(plan),
                                     .host = slice_of(host),
                                     .disorder_ms = MINUTE_MS};
    g_autoptr(json_t) report = NULL;
    struct problem problem;
    if (!read_choices(tenant_by, disorder, &options, &problem)) {
        command_fail(&problem);
        return EXIT_MISUSED;
    }
    if (simulate(&invocation, &options, &report, &problem) != OK)
        return command_fail(&problem);
    (as_json ? output_json : print_report)(report);
    if (count_of(report, "lines") > count_of(report, "unreadable"))
        return EXIT_DONE;
    fputs("No line is in the common or combined log format.\n", stderr);
    return EXIT_FAILED;
}
