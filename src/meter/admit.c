/* Admission: allow, refuse, or wait in line. */
#include "meter/booking.h"
#include "meter/claims.h"
#include "meter/leasing.h"
#include "meter/tally.h"
#include "meter/tokens.h"
#include "meter/turned_away.h"
#include "meter/waiting.h"
#include "meter/watch.h"

enum { OPENING_PATIENCE_MS = 30000 };

void meter_refuse(struct call *call, enum status refusal, const char *detail)
{
    call->refusal = refusal;
    call->detail = detail ? arena_copy(call->arena, slice_of(detail)).data : NULL;
}

static enum admission refuse(struct call *call, enum status refusal, const char *detail)
{
    meter_refuse(call, refusal, detail);
    return ADMISSION_REFUSED;
}

static enum admission refuse_for(struct meter *meter, struct call *call, const struct claim *claim,
                                 int64_t retry_after_ms)
{
    call->blocker = claim;
    call->retry_after_ms = retry_after_ms;
    /* What is kept for the queue is not yet spent, and like a hold sets off no alert. */
    bool is_kept = call->spoken_for && claim->amount <= claim_remaining(claim);
    if (claim->fit == FIT_NO && !is_kept && !call->dry_run)
        watch_show(meter, &(struct sighting){SIGHT_REFUSED, call_binding(call, claim), claim,
                                             &call->facts, call->admitted.time_ms});
    return refuse(call, claims_refusal(claim), claims_refusal_detail(call, claim));
}

static bool is_in_line(const struct call *call)
{
    return call->waiter && !call->only_asks;
}

/* The first claim that others already wait for. A newcomer goes behind them. */
static const struct claim *claim_with_line(struct meter *meter, const struct call *call)
{
    if (is_in_line(call) || call->unidentified || waiting_count(meter->waiting) == 0)
        return NULL;
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        if (claim->allowance < INT64_MAX && waiting_look(meter->waiting, claim->counter).calls)
            return claim;
    }
    return NULL;
}

static enum admission refuse_unleased(struct call *call)
{
    call->retry_after_ms = SECOND_MS;
    return refuse(call, ERROR_UNAVAILABLE, CANNOT_LEASE);
}

static enum admission wait_for_answer(struct meter *meter, struct call *call,
                                      const struct claim *claim)
{
    if (!call->never_pends)
        return leasing_wait(meter, call, claim) ? ADMISSION_PENDING : refuse_unleased(call);
    call->asking_since_us = call->admitted.steady_us;
    return refuse_unleased(call);
}

static enum admission wait_or_refuse(struct meter *meter, struct call *call,
                                     const struct claim *claim)
{
    const struct limit *limit = call_binding(call, claim)->limit;
    int64_t wait_ms = claim->wait_ms;
    bool has_room = !call->unidentified;
    if (claim->lack == LACK_STORE)
        return refuse_unleased(call);
    if (!is_in_line(call) && limit->excess == EXCESS_WAIT) {
        struct line_size ahead = waiting_look(meter->waiting, claim->counter);
        has_room = has_room && ahead.calls < limit->max_waiting;
        wait_ms = claims_wait_behind_ms(claim, ahead.amount);
    }
    int64_t patience = claims_patience_ms(call, claim);
    if (!has_room || wait_ms >= patience)
        return refuse_for(meter, call, claim, wait_ms);
    call->only_asks = false;
    call->asking_since_us = 0;
    waiting_join(meter->waiting, call,
                 (struct wait){claim->counter, claim->amount, claim->wait_ms, patience});
    return ADMISSION_PENDING;
}

static bool meets_unopened_quota(struct meter *meter, const struct call *call)
{
    if (call->policy->revision <= meter->opened_revision)
        return false;
    for (size_t index = 0; index < call->claim_count; index++) {
        if (call->claims[index].rule->form == FORM_QUOTA)
            return true;
    }
    return false;
}

static enum admission wait_for_opening(struct meter *meter, struct call *call)
{
    int64_t patience = call_patience_ms(call, OPENING_PATIENCE_MS);
    if (patience <= 0)
        return refuse(call, ERROR_UNAVAILABLE, "a new quota is still being set up");
    waiting_join(meter->waiting, call,
                 (struct wait){.line = OPENING_LINE, .patience_ms = patience});
    return ADMISSION_PENDING;
}

static enum admission hold(struct meter *meter, struct call *call)
{
    if (call->unidentified || call->unbooked || booking_hold(meter, call) == OK)
        return ADMISSION_ALLOWED;
    for (size_t index = 0; index < call->claim_count; index++)
        counters_undo(meter->counters, &call->claims[index], call->admitted);
    call->retry_after_ms = SECOND_MS;
    return refuse(call, ERROR_UNAVAILABLE, CANNOT_RECORD);
}

static void build_claims(const struct meter *meter, struct call *call)
{
    claims_build(call, call->admitted.time_ms);
    if (meter->leases)
        leasing_prepare(call);
}

/* The same limits apply afterwards, so each claim keeps its place. */
static bool shrinks(const struct meter *meter, struct call *call)
{
    if (!call->sizer || !call->sizer->shrink(call->sizer, call))
        return false;
    build_claims(meter, call);
    return true;
}

void meter_peek(struct meter *meter, struct call *call)
{
    struct moment now = meter_now(meter);
    claims_build(call, now.time_ms);
    if (call->claim_count > CLAIMS_MAX)
        call->claim_count = 0;
    counters_peek(meter->counters, call->claims, call->claim_count, now);
}

static enum admission try_dry(struct meter *meter, struct call *call)
{
    if (counters_peek(meter->counters, call->claims, call->claim_count, call->admitted))
        return ADMISSION_ALLOWED;
    const struct claim *awaited = leasing_awaited(call);
    if (awaited)
        return wait_for_answer(meter, call, awaited);
    const struct claim *worst = claims_worst(call);
    return refuse_for(meter, call, worst, worst->wait_ms);
}

static enum admission attempt(struct meter *meter, struct call *call)
{
    struct moment now = call->admitted;
    build_claims(meter, call);
    if (call->claim_count > CLAIMS_MAX) {
        call->claim_count = 0;
        return refuse(call, ERROR_INTERNAL, "the policy sets over 200 limits on this call");
    }
    if (meets_unopened_quota(meter, call)) {
        call->claim_count = 0;
        return wait_for_opening(meter, call);
    }
    if (call->dry_run)
        return try_dry(meter, call);
    const struct claim *lined = claim_with_line(meter, call);
    do {
        if (!lined && counters_take(meter->counters, call->claims, call->claim_count, now))
            return hold(meter, call);
        if (lined && counters_peek(meter->counters, call->claims, call->claim_count, now))
            return wait_or_refuse(meter, call, lined);
        const struct claim *awaited = leasing_awaited(call);
        if (awaited)
            return wait_for_answer(meter, call, awaited);
    } while (shrinks(meter, call));
    return wait_or_refuse(meter, call, claims_worst(call));
}

/* A limit that was added or changed, or a key that was revoked, also reaches the calls that came
 * before it and are not admitted yet. */
static enum status follow_policy(struct meter *meter, struct call *call, struct problem *problem)
{
    if (source_is_current(meter->source, call->policy))
        return OK;
    struct lease *lease = source_lease(meter->source, worker_index(call->worker));
    enum status status = facts_move(&call->facts, lease->policy, problem);
    if (status != OK) {
        lease_drop(lease);
        return status;
    }
    /* The door may still borrow from any policy under which it has had a decision. */
    if (call->moved_undecided) {
        lease_drop(call->later_policies->data);
        call->later_policies->data = lease;
    } else {
        call->later_policies = g_slist_prepend(call->later_policies, lease);
    }
    call->moved_undecided = true;
    call->policy = lease->policy;
    return OK;
}

/* For a call whose body or earlier attempt took long enough for the policy to change. If its route
 * has gone, it goes on under the policy that has it: a rename must fail no call. */
static enum admission catch_up_and_attempt(struct meter *meter, struct call *call)
{
    struct problem problem;
    call->claim_count = 0;
    if (follow_policy(meter, call, &problem) == ERROR_INVALID_KEY ||
        facts_check(call->policy, &call->facts, call->admitted.time_ms, &problem) != OK)
        return refuse(call, problem.status, problem.message);
    return attempt(meter, call);
}

enum admission meter_admit(struct meter *meter, struct call *call)
{
    call->arrived = call->admitted = call->is_timed ? call->arrived : meter_now(meter);
    call->is_timed = call->moved_undecided = call->only_asks = false;
    call->asking_since_us = 0;
    return source_is_current(meter->source, call->policy) ? attempt(meter, call)
                                                          : catch_up_and_attempt(meter, call);
}

void meter_retry(struct meter *meter, struct call *call)
{
    struct problem problem;
    call->admitted = meter_now(meter);
    call->claim_count = 0;
    if (call->sizer)
        call->sizer->renew(call->sizer, call);
    bool may_go_on =
        follow_policy(meter, call, &problem) == OK &&
        facts_check(call->policy, &call->facts, call->admitted.time_ms, &problem) == OK;
    enum admission admission =
        may_go_on ? attempt(meter, call) : refuse(call, problem.status, problem.message);
    if (admission == ADMISSION_PENDING)
        return;
    waiting_leave(meter->waiting, call);
    call->on_decided(call, admission);
}

void meter_restart(struct call *call)
{
    REQUIRE(call->hold == 0 && !call->waiter);
    call->rates_paid = call->rates_paid || call->outcome != OUTCOME_NONE;
    call->rates_only = false;
    call->sizer = NULL;
    call->refusal_figure = 0;
    call->from_cache = false;
    call->claim_count = 0;
    call->outcome = OUTCOME_NONE;
    call->refusal = OK;
    call->detail = NULL;
    call->blocker = NULL;
    call->retry_after_ms = 0;
}

static void count_refusal(struct meter *meter, const struct call *call)
{
    if (call->dry_run)
        return;
    tally_refusal(meter->tallies, call);
    /* A stranger's bad key or wrong path is nobody's usage. */
    if (!call->facts.tenant && !call->blocker)
        return;
    struct event event = {0};
    meter_label(&event, call->policy, &call->facts, meter_now(meter).time_ms);
    event.labels[LABEL_MODEL] = tokens_model_label(call->facts.model, false, event.time_ms);
    ledger_count_refusal(meter->ledger, event.labels, event.time_ms, event.bucket_ms);
    turned_away_note(meter->turned_away, call, &event);
    if (call->refusal_figure)
        ledger_count_cause(meter->ledger, event.labels, event.time_ms, event.bucket_ms,
                           call->refusal_figure);
}

void meter_end(struct meter *meter, struct call *call)
{
    REQUIRE(call->hold == 0);
    if (call->refusal != OK)
        count_refusal(meter, call);
    if (call->receipt)
        receipts_close(meter->receipts, call->receipt);
    waiting_leave(meter->waiting, call);
    g_clear_slist(&call->later_policies, (GDestroyNotify)lease_drop);
}
