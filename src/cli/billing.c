/* The commands for invoices and Stripe. */
#include "control/billing.h"

#include <stdio.h>

#include "cli/admin.h"
#include "cli/output.h"

static const struct admin_option range_options[] = {
    {"tenant", OPTION_TEXT, "Only this tenant"},
    {"from", OPTION_TEXT, "From this date or time"},
    {"to", OPTION_TEXT, "Until this date or time"},
    {0},
};

/* One invoice, or an array of them. */
static enum status ask_invoices(struct order *order, GStrv words, json_t *fields, json_t **out,
                                struct problem *problem)
{
    if (!words[0])
        return order_get_all(order, "/v1/invoices", fields, "items", out, problem);
    if (json_object_size(fields))
        return order_blame_arguments(
            order, problem_set(problem, ERROR_INVALID,
                               "name a tenant and a date for one invoice, or give --tenant, --from "
                               "and --to for a list of closed ones, but not both"));
    g_autofree char *tenant = g_uri_escape_string(words[0], NULL, false);
    g_autofree char *time = g_uri_escape_string(words[1] ?: "current", NULL, false);
    g_autofree char *path = g_strdup_printf("/v1/tenants/%s/invoices/%s", tenant, time);
    return order_get(order, path, NULL, out, problem);
}

static void warn_if_partial(const json_t *invoice)
{
    const json_t *nodes = json_object_get(invoice, "behind");
    for (size_t index = 0; index < json_array_size(nodes); index++)
        printf("%s is partial: it may lack usage of node %s.\n",
               json_string_value(json_object_get(invoice, "id")),
               json_string_value(json_object_get(json_array_get(nodes, index), "id")));
}

static void print_invoice(json_t *invoice)
{
    g_autoptr(json_t) head = json_pack("[O]", invoice);
    output_table(head, (const char *const[]){"tenant", "from", "to", "status", "id", NULL});
    putchar('\n');
    json_t *lines = json_object_get(invoice, "lines");
    const char *currency = NULL;
    json_t *total = NULL;
    json_object_foreach(json_object_get(invoice, "total"), currency, total)
        json_array_append_new(lines, json_pack("{s:s,s:O,s:s}", "description", "Total", "amount",
                                               total, "currency", currency));
    output_table(lines, (const char *const[]){"description", "quantity", "included", "price", "per",
                                              "amount", "currency", NULL});
    warn_if_partial(invoice);
}

static void print_invoices(json_t *answer)
{
    if (!json_is_array(answer)) {
        print_invoice(answer);
        return;
    }
    output_table(answer, (const char *const[]){"tenant", "from", "to", "total", "id", NULL});
    for (size_t index = 0; index < json_array_size(answer); index++)
        warn_if_partial(json_array_get(answer, index));
}

enum exit_code command_invoice(const struct command *command, int argc, char **argv)
{
    const struct verb verb = {.name = "",
                              .words = "[TENANT [DATE]]",
                              .summary = command->summary,
                              .method = "GET",
                              .form = VERB_REPORT,
                              .options = range_options,
                              .print = print_invoices,
                              .append_csv = invoices_append_csv,
                              .ask = ask_invoices};
    return admin_run(command, &verb, argc, argv);
}

static enum status ask_sums(struct order *order, G_GNUC_UNUSED GStrv words, json_t *fields,
                            json_t **out, struct problem *problem)
{
    return order_get_all(order, "/v1/stripe/comparison", fields, "rows", out, problem);
}

static json_t *differing_sums(const json_t *sums)
{
    json_t *differing = json_array();
    for (size_t index = 0; index < json_array_size(sums); index++) {
        if (!json_is_true(json_object_get(json_array_get(sums, index), "agrees")))
            json_array_append(differing, json_array_get(sums, index));
    }
    return differing;
}

static bool any_differs(const json_t *sums)
{
    g_autoptr(json_t) differing = differing_sums(sums);
    return json_array_size(differing) > 0;
}

static void print_sums(json_t *sums)
{
    g_autoptr(json_t) differing = differing_sums(sums);
    printf("%zu sums compared, %zu differ.\n", json_array_size(sums), json_array_size(differing));
    if (json_array_size(differing))
        output_table(differing, (const char *const[]){"customer", "meter", "ledger", "stripe",
                                                      "missing", NULL});
}

enum exit_code command_stripe(const struct command *command, int argc, char **argv)
{
    static const struct verb verbs[] = {
        {"compare", "", "Compare each customer's sums, and fail if any differ", "GET",
         .form = VERB_QUERY, .options = range_options, .print = print_sums,
         .is_failure = any_differs, .ask = ask_sums},
        {0},
    };
    return admin_run(command, verbs, argc, argv);
}
