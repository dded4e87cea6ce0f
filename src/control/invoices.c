/* Invoices, as JSON and CSV. */
#include "billing/invoice.h"
#include "control/billing.h"
#include "control/csv.h"
#include "store/accounts.h"

static json_t *csv_row(json_t *invoice, json_t *line)
{
    static const char *const columns[] = {
        "kind",     "plan",     "name",  "description", "late",           "from",     "to",
        "quantity", "included", "price", "per",         "markup_percent", "currency", "amount"};
    json_t *row =
        json_pack("{s:O?,s:O?,s:O?,s:O?,s:O?}", "invoice", json_object_get(invoice, "id"), "tenant",
                  json_object_get(invoice, "tenant"), "status", json_object_get(invoice, "status"),
                  "period_from", json_object_get(invoice, "from"), "period_to",
                  json_object_get(invoice, "to"));
    for (size_t index = 0; index < COUNT_OF(columns); index++)
        json_object_set(row, columns[index], json_object_get(line, columns[index]) ?: json_null());
    if (json_object_get(invoice, "partial"))
        json_object_set_new(row, "partial", json_true());
    return row;
}

void invoices_append_csv(struct buffer *out, json_t *invoices)
{
    g_autoptr(json_t) list =
        json_is_array(invoices) ? json_incref(invoices) : json_pack("[O]", invoices);
    g_autoptr(json_t) rows = json_array();
    for (size_t index = 0; index < json_array_size(list); index++) {
        json_t *invoice = json_array_get(list, index);
        json_t *lines = json_object_get(invoice, "lines");
        for (size_t line = 0; line < json_array_size(lines); line++)
            json_array_append_new(rows, csv_row(invoice, json_array_get(lines, line)));
    }
    g_autoptr(json_t) report = json_pack("{s:O,s:o}", "rows", rows, "total", csv_row(NULL, NULL));
    struct problem problem;
    REQUIRE(csv_append_report(out, report, &problem) == OK);
}

/* Takes the reference to `whole`, of which `invoices` is all or part. */
static enum status answer(struct api_call *call, json_t *whole, json_t *invoices,
                          struct problem *problem)
{
    unsigned as_csv = false;
    call->json = whole;
    if (query_choice(&call->query, "format", (const char *const[]){"json", "csv", NULL}, &as_csv,
                     problem) != OK)
        return problem->status;
    if (!as_csv)
        return OK;
    invoices_append_csv(&call->text, invoices);
    call->type = CSV_TYPE;
    struct slice next = json_slice(json_object_get(whole, "next"));
    g_autofree char *escaped = g_uri_escape_string(next.data ?: "", NULL, false);
    if (next.length)
        headers_add(&call->headers, call->arena, SLICE("Stint-Next"),
                    arena_copy(call->arena, slice_of(escaped)));
    g_clear_pointer(&call->json, json_decref);
    return OK;
}

/* A deleted tenant's invoices can still be read, but only from outside the projects. */
static bool may_see(const struct api_call *call, struct slice name)
{
    const struct tenant *tenant = policy_tenant_named(call->policy, name);
    return !principal_is_confined(&call->principal) ||
           (tenant && principal_reach(call->policy, &call->principal, &tenant->owner) == REACH_OWN);
}

static enum status no_such_tenant(struct slice name, struct problem *problem)
{
    return problem_set(problem, ERROR_NOT_FOUND, "there is no tenant \"%s\"", name.data);
}

enum status api_invoice(struct api_call *call, struct problem *problem)
{
    struct slice name = call->names[0];
    const struct tenant *tenant = policy_tenant_named(call->policy, name);
    int64_t time_ms = clock_wall_ms();
    if (!may_see(call, name))
        return no_such_tenant(name, problem);
    if (!slice_equal(call->names[1], SLICE("current")) &&
        !time_parse(call->names[1].data, tenant ? tenant->owner.schedule->calendar.zone : NULL,
                    &time_ms))
        return problem_set(
            problem, ERROR_INVALID,
            "name a period by a date or time in it, such as 2027-01-31, or by \"current\"");
    json_t *invoice = NULL;
    enum status status = invoice_at(call->control->billing, name, time_ms, &invoice, problem);
    if (status == ERROR_NOT_FOUND && !tenant)
        return no_such_tenant(name, problem);
    return status ?: answer(call, invoice, invoice, problem);
}

static enum status read_range(const struct api_call *call, struct closed_range *range,
                              struct problem *problem)
{
    *range = (struct closed_range){query_get(&call->query, "tenant"), .until_ms = NEVER_MS};
    if (range->tenant.length && !may_see(call, range->tenant))
        return no_such_tenant(range->tenant, problem);
    return query_time(&call->query, "from", NULL, &range->after_ms, problem)
               ?: query_time(&call->query, "to", NULL, &range->until_ms, problem)
               ?: cursor_read(&call->query, &range->after_ms, &range->after_tenant, problem)
               ?: page_size(&call->query, &range->limit, problem);
}

enum status api_invoices(struct api_call *call, struct problem *problem)
{
    struct closed_range range;
    if (read_range(call, &range, problem) != OK)
        return problem->status;
    g_autoptr(json_t) items = json_array();
    g_autoptr(json_t) next = NULL;
    struct arena arena = {0};
    struct accounts accounts = accounts_begin(call->control->store, STORE_READ_ONLY, &arena);
    /* Reads on past other projects' invoices, so that `next` never names one of their tenants. */
    for (bool more = true; more && !next;) {
        struct closed_list list = accounts_closed(&accounts, range);
        more = (int64_t)list.count == range.limit;
        for (size_t index = 0; index < list.count && !next; index++) {
            const struct closed_period *closed = &list.items[index];
            range.after_ms = closed->period.end_ms;
            range.after_tenant = closed->tenant;
            if (may_see(call, closed->tenant))
                json_array_append_new(items, json_loads(closed->invoice.data, 0, NULL));
            if ((int64_t)json_array_size(items) == range.limit)
                next = cursor_to_json(range.after_ms, range.after_tenant);
        }
        range.after_tenant = arena_copy(call->arena, range.after_tenant);
        arena_free(&arena);
    }
    if (accounts_end(&accounts, problem) != OK)
        return problem->status;
    if (range.tenant.length && json_array_size(items) == 0 &&
        !policy_tenant_named(call->policy, range.tenant))
        return no_such_tenant(range.tenant, problem);
    return answer(call, json_pack("{s:O,s:O?}", "items", items, "next", next), items, problem);
}
