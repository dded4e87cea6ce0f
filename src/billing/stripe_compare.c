/* Reads Stripe's meters while the caller waits, and sets them beside the ledger. */
#include "base/amount.h"
#include "billing/payer.h"
#include "billing/stripe_call.h"

enum { PAGE_CUSTOMERS = 25 };

struct customer_scan {
    struct payer_scan scan;
    struct slice customer;
    struct pairs meters;
    int64_t *sums; /* For each meter. The customer's tenants share them. */
};

static void add_row(struct payer_scan *scan, const struct payer_row *row)
{
    struct customer_scan *own = CONTAINER_OF(scan, struct customer_scan, scan);
    if (!row->is_paid || !slice_equal(row->term->customer, own->customer))
        return;
    for (size_t meter = 0; meter < own->meters.count; meter++) {
        struct slice unit = own->meters.items[meter].name;
        if (term_meters(row->term, unit))
            own->sums[meter] = amount_add(own->sums[meter], row_quantity(row->usage, unit));
    }
}

struct comparison {
    const struct billing_parts *parts;
    const struct comparison_query *query;
    struct pairs meters;
    struct arena arena;
    struct name_list customers;
    int64_t *sums; /* By customer, and then by meter. */
    json_t *meter_ids;
};

static enum status read_ledger(struct comparison *comparison, struct problem *problem)
{
    const struct comparison_query *query = comparison->query;
    struct arena *arena = &comparison->arena;
    g_autoptr(GPtrArray) scans = g_ptr_array_new();
    struct accounts accounts = accounts_begin(comparison->parts->store, STORE_READ_ONLY, arena);
    struct name_list customers = comparison->customers =
        query->customer.length ? (struct name_list){(struct slice *)&query->customer, 1}
                               : accounts_customers(&accounts, query->after, PAGE_CUSTOMERS);
    comparison->sums = ARENA_NEW(arena, int64_t, customers.count * comparison->meters.count);
    for (size_t index = 0; index < customers.count; index++) {
        struct name_list tenants = accounts_of_customer(&accounts, customers.items[index]);
        for (size_t tenant = 0; tenant < tenants.count; tenant++) {
            struct customer_scan *scan = ARENA_NEW(arena, struct customer_scan, 1);
            *scan = (struct customer_scan){{payer_load(&accounts, tenants.items[tenant]),
                                            query->from_ms, query->to_ms, .visit = add_row},
                                           customers.items[index],
                                           comparison->meters,
                                           comparison->sums + index * comparison->meters.count};
            g_ptr_array_add(scans, &scan->scan);
        }
    }
    return accounts_end(&accounts, problem)
               ?: payer_scan_all(comparison->parts->ledger, scans, problem);
}

static struct attempt *begin_call(struct comparison *comparison)
{
    struct attempt *attempt = ARENA_NEW(&comparison->arena, struct attempt, 1);
    attempt->delivery = g_new0(struct delivery, 1);
    attempt->arena = &attempt->delivery->arena;
    attempt->context = (void *)comparison->parts;
    attempt_begin(attempt);
    return attempt;
}

static enum status end_call(struct attempt *attempt, enum attempt_outcome outcome, json_t **answer,
                            struct problem *problem)
{
    if (outcome == ATTEMPT_SEND) {
        attempt->result = curl_easy_perform(attempt->curl);
        curl_easy_getinfo(attempt->curl, CURLINFO_RESPONSE_CODE, &attempt->status);
        outcome = stripe_judge(attempt, answer);
    }
    enum status status =
        outcome == ATTEMPT_STEP
            ? OK
            : problem_set(problem, ERROR_UPSTREAM, "Stripe could not be read: %.*s",
                          SLICE_PRINT(attempt->delivery->reason));
    attempt_release(attempt);
    return status;
}

static enum status read_meter_ids(struct comparison *comparison, struct problem *problem)
{
    const char *after = NULL;
    do {
        g_autoptr(json_t) page = NULL;
        struct attempt *attempt = begin_call(comparison);
        if (end_call(attempt, stripe_get_meters(attempt, after), &page, problem) != OK)
            return problem->status;
        after = arena_copy(&comparison->arena,
                           slice_of(stripe_read_meters(page, comparison->meter_ids)))
                    .data;
    } while (*after);
    return OK;
}

static enum status add_compared_row(struct comparison *comparison, size_t place, json_t *rows,
                                    struct problem *problem)
{
    const char *customer = comparison->customers.items[place / comparison->meters.count].data;
    const struct pair *meter = &comparison->meters.items[place % comparison->meters.count];
    const char *id = text_in(comparison->meter_ids, meter->value.data);
    if (!id)
        return problem_set(problem, ERROR_UPSTREAM, "Stripe has no active meter for \"%s\"",
                           meter->value.data);
    g_autoptr(json_t) page = NULL;
    struct attempt *attempt = begin_call(comparison);
    enum attempt_outcome outcome =
        stripe_get_sum(attempt, id, customer, comparison->query->from_ms, comparison->query->to_ms);
    enum status status = end_call(attempt, outcome, &page, problem);
    /* A customer that Stripe does not know has been billed nothing, and must not hide the others.
     */
    if (status != OK && !stripe_is_missing(page))
        return status;
    bool money = unit_named(meter->name) == UNIT_USD;
    int64_t ours = comparison->sums[place];
    int64_t theirs = stripe_read_sum(page, money);
    json_array_append_new(
        rows,
        json_pack("{s:o,s:s,s:s,s:o,s:o,s:o,s:b}", "customer", json_from_slice(slice_of(customer)),
                  "unit", meter->name.data, "meter", meter->value.data, "ledger",
                  amount_to_json(ours, money), "stripe", amount_to_json(theirs, money), "missing",
                  amount_to_json(amount_add(ours, -theirs), money), "agrees", ours == theirs));
    return OK;
}

enum status stripe_compare(const struct billing_parts *parts, struct pairs meters,
                           const struct comparison_query *query, json_t **out,
                           struct problem *problem)
{
    if (meters.count == 0)
        return problem_set(problem, ERROR_CONFLICT, "the config has no stripe.meters");
    g_autoptr(json_t) meter_ids = json_object();
    g_autoptr(json_t) rows = json_array();
    struct comparison comparison = {parts, query, meters, .meter_ids = meter_ids};
    enum status status = read_ledger(&comparison, problem) ?: read_meter_ids(&comparison, problem);
    struct name_list customers = comparison.customers;
    for (size_t place = 0; status == OK && place < customers.count * meters.count; place++)
        status = add_compared_row(&comparison, place, rows, problem);
    if (status == OK)
        *out = json_pack(
            "{s:O,s:o,s:o,s:s?}", "rows", rows, "from", time_to_json(query->from_ms), "to",
            time_to_json(query->to_ms), "next",
            customers.count == PAGE_CUSTOMERS ? customers.items[PAGE_CUSTOMERS - 1].data : NULL);
    arena_free(&comparison.arena);
    return status;
}
