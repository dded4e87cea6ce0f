#include "billing/stripe.h"
#include "control/billing.h"
#include "store/books.h"

enum status api_stripe_event(struct api_call *call, struct problem *problem)
{
    const struct slice *signature =
        headers_find(&call->request->headers, SLICE("Stripe-Signature"));
    if (stripe_receive(call->control->billing, &call->policy->site->settings.stripe,
                       signature ? *signature : SLICE(""), call->body, problem) != OK)
        return problem->status;
    call->json = json_pack("{s:b}", "received", true);
    return OK;
}

static enum status read_hours(const struct query *query, struct comparison_query *comparison,
                              struct problem *problem)
{
    static struct calendar utc;
    comparison->to_ms = clock_wall_ms();
    if (query_time(query, "to", NULL, &comparison->to_ms, problem) != OK)
        return problem->status;
    comparison->from_ms = calendar_period(&utc, PER_MONTH, comparison->to_ms - 1).start_ms;
    if (query_time(query, "from", NULL, &comparison->from_ms, problem) != OK)
        return problem->status;
    if (comparison->from_ms >= comparison->to_ms)
        return problem_at(problem, ERROR_INVALID, "to", "must be after from");
    comparison->from_ms = slot_start(comparison->from_ms, HOUR_MS);
    comparison->to_ms = slot_start(comparison->to_ms - 1, HOUR_MS) + HOUR_MS;
    return OK;
}

enum status api_stripe_comparison(struct api_call *call, struct problem *problem)
{
    struct comparison_query comparison = {.after = query_get(&call->query, "after")};
    struct slice name = query_get(&call->query, "tenant");
    const struct tenant *tenant = policy_tenant_named(call->policy, name);
    if (name.length && (!tenant || tenant->stripe_customer.length == 0))
        return problem_at(problem, ERROR_NOT_FOUND, "tenant",
                          "there is no tenant \"%s\" with a stripe_customer", name.data);
    if (name.length)
        comparison.customer = tenant->stripe_customer;
    return read_hours(&call->query, &comparison, problem)
               ?: stripe_compare(call->control->billing, call->policy->site->settings.stripe.meters,
                                 &comparison, &call->json, problem);
}
