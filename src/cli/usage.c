#include "control/usage.h"

#include <stdio.h>

#include "cli/client.h"
#include "cli/command.h"
#include "cli/output.h"
#include "control/csv.h"
#include "policy/config.h"
#include "registry/registry.h"

static enum status report_from_books(const struct policy *policy, struct slice text, json_t **out,
                                     struct problem *problem)
{
    const char *data_dir = policy->site->settings.data_dir.data;
    struct arena arena = {0};
    struct query query;
    struct store *store = NULL;
    struct policy *whole = NULL;
    struct usage_request request = {.arena = &arena, .query = &query, .now_ms = clock_wall_ms()};
    bool good = query_read(&arena, text, usage_parameters, &query, problem) == OK &&
                store_open(data_dir, STORE_READ_ONLY, &store, problem) == OK &&
                registry_load_with(store, policy, &whole, problem) == OK &&
                ledger_open_read_only(data_dir, store, &request.ledger, problem) == OK;
    request.policy = whole;
    good = good && usage_report(&request, out, problem) == OK;
    g_clear_pointer(&request.ledger, ledger_close);
    g_clear_pointer(&whole, policy_free);
    g_clear_pointer(&store, store_close);
    arena_free(&arena);
    return good ? OK : problem->status;
}

static enum status get_report(const char *config, struct slice query, json_t **out,
                              struct problem *problem)
{
    struct policy *policy = NULL;
    if (config_read(config, UNSET_IS_PLACEHOLDER, &policy, problem) != OK)
        return problem->status;
    struct client client = {0};
    g_autofree char *path = g_strdup_printf("/v1/usage%.*s", SLICE_PRINT(query));
    enum status status = client_find(&client, &policy->site->settings, problem);
    if (status == OK)
        status = client.url ? client_get(&client, path, out, problem)
                            : report_from_books(policy, query, out, problem);
    client_clear(&client);
    policy_free(policy);
    return status;
}

static bool is_zero(const json_t *value)
{
    return json_is_string(value) ? slice_equal(json_slice(value), SLICE("0"))
                                 : json_number_value(value) == 0;
}

/* What the rows are grouped by, and then the figures that are not zero throughout. */
static GPtrArray *choose_columns(json_t *first_row, json_t *total)
{
    static const char *const always[] = {"requests", "credits", "refused", NULL};
    GPtrArray *columns = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(first_row, name, value)
    {
        if (!json_object_get(total, name) && !json_is_object(value))
            g_ptr_array_add(columns, g_strdup(name));
    }
    json_object_foreach(total, name, value)
    {
        if (g_strv_contains(always, name) || !is_zero(value))
            g_ptr_array_add(columns, g_strdup(name));
        const char *inner_name = NULL;
        json_t *inner = NULL;
        json_object_foreach(value, inner_name, inner)
        {
            if (!is_zero(inner))
                g_ptr_array_add(columns, g_strconcat(name, ".", inner_name, NULL));
        }
    }
    return columns;
}

static void print_report(json_t *report)
{
    json_t *rows = json_object_get(report, "rows");
    json_t *total = json_object_get(report, "total");
    g_autoptr(GPtrArray) columns = choose_columns(json_array_get(rows, 0), total);
    if (json_array_size(rows) > 1)
        json_object_set_new(total, columns->pdata[0], json_string("(total)"));
    if (json_array_size(rows) != 1)
        json_array_append(rows, total);
    printf("Usage from %s until %s\n\n", json_string_value(json_object_get(report, "from")),
           json_string_value(json_object_get(report, "to")));
    output_table(rows, (const char *const *)columns->pdata);
}

static enum exit_code print_csv(json_t *report)
{
    struct buffer text = {0};
    struct problem problem;
    if (csv_append_report(&text, report, &problem) != OK)
        return command_fail(&problem);
    fputs(buffer_text(&text), stdout);
    buffer_free(&text);
    return EXIT_DONE;
}

enum exit_code command_usage(const struct command *command, int argc, char **argv)
{
    static const struct {
        const char *option;
        const char *parameter;
        const char *value;
        const char *help;
    } passed[] = {
        {"group-by", "group_by", "LIST",
         "Any of project, tenant, key, user, plan, route, upstream and model, and one of hour, day "
         "and period (default in a table: tenant)"},
        {"tenant", "tenant", "NAME", "Only this tenant and its descendants"},
        {"from", "from", "TIME", "A date or time (default: the start of the month)"},
        {"to", "to", "TIME", "The first date or time to leave out (default: the month's end)"},
        {"timezone", "timezone", "WHICH", "tenant (the default) or utc"},
        {"descendants", "descendants", "BOOLEAN", "false leaves a tenant's descendants out"},
        {"project", "project", "NAME", "Only this project"},
        {"key", "key", "NAME", "Only keys of this name"},
        {"user", "user", "NAME", "Only this user"},
        {"plan", "plan", "NAME", "Only calls under this plan"},
        {"route", "route", "NAME", "Only this route"},
        {"upstream", "upstream", "NAME", "Only this upstream"},
        {"model", "model", "NAME", "Only this model"},
    };
    char *values[COUNT_OF(passed)] = {0};
    gboolean as_json = FALSE;
    gboolean as_csv = FALSE;
    GOptionEntry options[COUNT_OF(passed) + 3] = {
        {"csv", 0, 0, G_OPTION_ARG_NONE, &as_csv, "Print CSV", NULL},
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL}};
    for (size_t index = 0; index < COUNT_OF(passed); index++)
        options[index + 2] = (GOptionEntry){
            passed[index].option, 0, 0, G_OPTION_ARG_STRING, &values[index], passed[index].help,
            passed[index].value};
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, NULL, options, argc, argv))
        return EXIT_MISUSED;
    if (!values[0] && !as_json)
        values[0] = g_strdup("tenant");
    struct buffer query = {0};
    for (size_t index = 0; index < COUNT_OF(passed); index++) {
        client_add_parameter(&query, passed[index].parameter, values[index]);
        g_free(values[index]);
    }
    g_autoptr(json_t) report = NULL;
    struct problem problem;
    enum status status = get_report(invocation.config, buffer_slice(&query), &report, &problem);
    buffer_free(&query);
    if (status != OK)
        return command_fail(&problem);
    if (as_csv)
        return print_csv(report);
    if (as_json)
        output_json(report);
    else
        print_report(report);
    return EXIT_DONE;
}
