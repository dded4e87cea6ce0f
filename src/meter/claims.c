#include "meter/claims.h"

#include <inttypes.h>

#include "base/amount.h"
#include "meter/charging.h"

static bool is_enforced(const struct call *call)
{
    return !call->facts.route || call->facts.route->enforce;
}

static bool applies(const struct call *call, const struct limit *limit)
{
    if (call->unidentified)
        return limit->rule.form == FORM_RATE && limit->unit == UNIT_REQUESTS &&
               (limit->each & EACH_IP);
    if (call->lacks_address && (limit->each & EACH_IP))
        return false;
    /* A route that is not enforced still uses up quotas, but must not take the rate or the slots
     * of the routes that are. */
    if (!is_enforced(call) && !rule_is_quota(&limit->rule))
        return false;
    if (call->rates_only)
        return limit->rule.form == FORM_RATE && limit->unit == UNIT_REQUESTS;
    return call->units & UNIT_BIT(limit->unit);
}

static const struct escape *escape_from(const struct call *call, const struct binding *binding)
{
    for (size_t index = 0; index < call->escape_count; index++) {
        if (id_equal(call->escapes[index].binding, binding_id(binding)))
            return &call->escapes[index];
    }
    return NULL;
}

static void size_claim(const struct call *call, const struct binding *binding, struct claim *claim)
{
    const struct limit *limit = binding->limit;
    bool is_sized = call->sizer && (PROVIDER_UNITS & UNIT_BIT(limit->unit));
    /* What cannot be bounded beforehand needs at least something to be left. */
    claim->amount = MAX(is_sized ? call->sizer->amount(call->sizer, call, claim)
                                 : charging_amount(limit, &call->expected),
                        1);
    /* There it is also only an estimate, and a rate goes into debt for the rest. */
    if (limit->rule.form == FORM_RATE && !charging_is_fixed(limit))
        claim->amount = MIN(claim->amount, MAX(limit->rule.burst, 1));
    if (limit->rule.form == FORM_RATE && charging_is_fixed(limit) && call->rates_paid &&
        binding->owner->scope != SCOPE_UPSTREAM)
        claim->amount = 0;
    if (!is_enforced(call))
        claim->allowance = INT64_MAX;
    claim->is_final = call->is_final && rule_is_quota(claim->rule) &&
                      claim->amount == charging_amount(limit, &call->expected);
}

/* Up to half of a quota is kept for its queue, which fresh calls would otherwise always outrun. */
static void leave_room_for_queue(const struct call *call, const struct limit *limit,
                                 struct claim *claim)
{
    if (!rule_is_quota(claim->rule) || claim->mark_use != MARK_NONE ||
        !fallbacks_include(limit->fallbacks, FALLBACK_QUEUE))
        return;
    int64_t wanted = call->spoken_for(call, claim);
    claim->allowance -= MIN(wanted, claim->allowance - claim->allowance / 2);
}

void claims_build(struct call *call, int64_t now_ms)
{
    struct binding found[BINDINGS_MAX];
    size_t found_count = resolve_call(call->policy, &call->facts, found);
    /* A waiting call comes here again and again, and must not grow its arena each time. */
    if (found_count > call->claim_room) {
        call->bindings = arena_allocate(call->arena, found_count * sizeof *call->bindings);
        call->claims = arena_allocate(call->arena, found_count * sizeof *call->claims);
        call->claim_room = found_count;
    }
    call->claim_count = 0;
    for (struct binding *binding = found; binding < found + found_count; binding++) {
        if (!applies(call, binding->limit) || (call->from_cache && charging_follows_cost(binding)))
            continue;
        const struct escape *escape = escape_from(call, binding);
        if (escape && escape->instead)
            binding->limit = escape->instead;
        struct claim *claim = &call->claims[call->claim_count];
        call->bindings[call->claim_count++] = *binding;
        binding_claim(call->policy, binding, &call->facts, now_ms, claim);
        /* Only a quota has a ceiling. */
        if (escape && !escape->instead)
            claim->allowance = rule_is_quota(claim->rule) ? binding->limit->ceiling : INT64_MAX;
        if (call->spoken_for && !escape)
            leave_room_for_queue(call, binding->limit, claim);
        size_claim(call, binding, claim);
    }
}

int64_t claims_patience_ms(const struct call *call, const struct claim *claim)
{
    const struct limit *limit = call_binding(call, claim)->limit;
    if (call->is_queued)
        return call_patience_ms(call, QUEUED_PATIENCE_MS);
    if (limit->excess == EXCESS_WAIT)
        return call_patience_ms(call, limit->max_wait_ms);
    /* The rest may be a dead node's, so only a call that already waits for holds waits on. */
    if (claim->lack == LACK_ELSEWHERE && (!call->waiter || call->only_asks))
        return 0;
    return claim->fit == FIT_NO ? 0
                                : call_patience_ms(call, call->policy->site->settings.hold_wait_ms);
}

const struct claim *claims_worst(const struct call *call)
{
    const struct claim *worst = NULL;
    bool worst_is_final = false;
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        if (claim->fit == FIT_YES)
            continue;
        bool is_final =
            claim->lack == LACK_STORE || claim->wait_ms >= claims_patience_ms(call, claim);
        int order = worst ? is_final - worst_is_final : 1;
        order = order ? order : (int)claim->fit - (int)worst->fit;
        if (order > 0 || (order == 0 && claim->wait_ms > worst->wait_ms)) {
            worst = claim;
            worst_is_final = is_final;
        }
    }
    return worst;
}

enum status claims_refusal(const struct claim *claim)
{
    static const enum status by_form[] = {
        [FORM_RATE] = ERROR_RATE_LIMITED,
        [FORM_QUOTA] = ERROR_QUOTA_EXCEEDED,
        [FORM_WINDOW] = ERROR_QUOTA_EXCEEDED,
        [FORM_CONCURRENT] = ERROR_TOO_MANY_CONCURRENT,
    };
    bool is_held = claim->fit != FIT_NO && rule_is_quota(claim->rule);
    return is_held ? ERROR_QUOTA_HELD : by_form[claim->rule->form];
}

const char *claims_refusal_detail(const struct call *call, const struct claim *claim)
{
    const struct binding *binding = call_binding(call, claim);
    if (binding->limit->unit != UNIT_CREDITS || claim->fit != FIT_NO || claim->allowance == 0 ||
        claim->amount <= claim->allowance || !binding_is_own(binding, &call->facts))
        return NULL;
    return arena_format(call->arena,
                        "this call costs %" PRId64 " credits, which is more than the whole limit",
                        claim->amount)
        .data;
}

void claims_expect_request(struct call *call, int64_t bytes_in)
{
    const struct route *route = call->facts.route;
    int64_t price = facts_price(&call->facts);
    call->expected = (struct spending){.credits = route->cost, .bytes_in = bytes_in, .usd = price};
    call->units = UNIT_BIT(UNIT_REQUESTS) | UNIT_BIT(UNIT_BYTES) | UNIT_BIT(UNIT_UPSTREAM_MS) |
                  UNIT_BIT(UNIT_CUSTOM) | (route->cost ? UNIT_BIT(UNIT_CREDITS) : 0) |
                  (price ? UNIT_BIT(UNIT_USD) : 0) |
                  (call->facts.user.length ? UNIT_BIT(UNIT_USERS) : 0);
}

int64_t claims_wait_behind_ms(const struct claim *claim, int64_t ahead)
{
    const struct rule *rule = claim->rule;
    if (rule->form != FORM_RATE || rule->amount == 0)
        return claim->wait_ms;
    __int128 drain_ms = (__int128)ahead * rule->span_ms / rule->amount;
    return amount_add(claim->wait_ms, (int64_t)MIN(drain_ms, NEVER_MS));
}
