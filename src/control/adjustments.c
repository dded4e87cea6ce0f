/* Credits, top-ups and resets. */
#include "base/amount.h"
#include "control/api.h"
#include "meter/adjust.h"
#include "policy/reader.h"

enum { ID_MAX_BYTES = 255 };

static const struct field fields[] = {
    FIELD("tenant", read_text, struct adjustment, tenant, .least = 1),
    FIELD("unit", read_word, struct adjustment, unit),
    FIELD("limit", read_word, struct adjustment, limit),
    FIELD("reset", read_flag, struct adjustment, resets),
    FIELD("affects", read_choice, struct adjustment, affects, .detail = affects_names),
    FIELD("reason", read_text, struct adjustment, reason, .least = 1, .most = EVENT_TEXT_MAX),
    FIELD("id", read_text, struct adjustment, id, .least = 1, .most = ID_MAX_BYTES),
    ELSEWHERE("amount"),
    END_OF_FIELDS,
};

static bool read_signed_amount(struct reader *reader, json_t *value,
                               G_GNUC_UNUSED const struct field *field, void *target)
{
    struct adjustment *adjustment = target;
    struct slice text = {0};
    if (!scalar_text(reader, value, &text))
        return false;
    bool gives_back = slice_starts_with(text, SLICE("-"));
    if (!parse_amount(reader, slice_skip(text, gives_back), unit_named(adjustment->unit),
                      &adjustment->amount))
        return false;
    if (adjustment->amount <= 0)
        return reader_fail(reader, "must be below zero to give back, or above it to charge");
    adjustment->amount *= gives_back ? -1 : 1;
    return true;
}

/* A quota that is named implies its unit. */
static bool settle_unit(struct reader *reader, const struct policy *policy,
                        const struct tenant *tenant, struct adjustment *adjustment)
{
    struct binding own[OWNER_BINDINGS_MAX];
    size_t count = adjustment->unit.length ? 0 : resolve_owner(policy, &tenant->owner, own);
    for (size_t index = 0; index < count; index++) {
        if (slice_equal(own[index].limit->name, adjustment->limit))
            adjustment->unit = own[index].limit->unit_name;
    }
    if (adjustment->unit.length == 0)
        return adjustment->limit.length
                   ? reader_fail_at(reader, "limit", "this tenant has no limit of that name")
                   : reader_fail_at(reader, "unit", "is needed, such as credits or usd");
    return unit_named(adjustment->unit) != UNIT_CUSTOM ||
           texts_include(policy->site->settings.units, adjustment->unit) ||
           reader_fail_at(reader, "unit", "\"%s\" is neither built in nor declared under units",
                          adjustment->unit.data);
}

static bool check_members(struct reader *reader, json_t *body, struct adjustment *adjustment)
{
    if (adjustment->tenant.length == 0)
        return reader_fail_at(reader, "tenant", "is needed");
    if (slice_trim(adjustment->reason).length == 0)
        return reader_fail_at(reader, "reason", "is needed, and stays in the ledger");
    if (adjustment->resets == has_member(body, "amount"))
        return reader_fail_at(reader, "amount", "give either an amount or \"reset\": true");
    if (adjustment->resets && !has_member(body, "affects"))
        adjustment->affects = AFFECTS_QUOTA;
    if (adjustment->resets && adjustment->affects != AFFECTS_QUOTA)
        return reader_fail_at(reader, "affects",
                              "a reset moves only quotas; credit the bill with an amount");
    return adjustment->affects != AFFECTS_BILL || adjustment->limit.length == 0 ||
           reader_fail_at(reader, "limit", "names a quota, but only the bill is affected");
}

enum status api_adjust(struct api_call *call, struct problem *problem)
{
    struct reader reader = {.arena = call->arena, .problem = problem};
    struct adjustment adjustment = {.author = call->principal.name};
    const struct tenant *tenant = NULL;
    g_autoptr(json_t) body = NULL;
    if (api_read_json(call, &body, problem) != OK ||
        !read_object(&reader, body, fields, &adjustment) ||
        !check_members(&reader, body, &adjustment) ||
        principal_find_tenant(call->policy, &call->principal, adjustment.tenant, REACH_OWN, &tenant,
                              problem) != OK ||
        !settle_unit(&reader, call->policy, tenant, &adjustment) ||
        !read_member(&reader, body, &(struct field){.name = "amount", .read = read_signed_amount},
                     &adjustment) ||
        meter_adjust(call->control->meter, &adjustment, &call->json, problem) != OK)
        return problem->status;
    call->status = has_member(call->json, "repeated") ? 200 : 201;
    return OK;
}
