#include "decide/decision.h"

#include "policy/models.h"

enum { DEFAULT_TTL_MS = 60000 };

static enum status check_caller(const struct call *call, int64_t now_ms, struct problem *problem)
{
    const struct facts *facts = &call->facts;
    if (facts_check(call->policy, facts, now_ms, problem) != OK)
        return problem->status;
    if (facts->model.length == 0)
        return OK;
    struct call_terms terms;
    call_terms_find(call->policy, facts, &terms);
    if (!call_terms_allow(&terms, facts->model))
        return problem_set(problem, ERROR_FORBIDDEN, "this caller cannot use the model \"%.*s\"",
                           SLICE_PRINT(facts->model));
    const struct limit *budget =
        call->expected.unpriced ? budget_needing_price(call->policy, facts) : NULL;
    return budget ? problem_unpriced(problem, facts->model, budget) : OK;
}

static enum status prepare(struct decision *decision, const struct asker *asker,
                           const struct question *question, struct problem *problem)
{
    struct call *call = &decision->call;
    if (question_resolve(question, asker, &decision->identifying, call, problem) != OK)
        return problem->status;
    struct problem refusal;
    if (call->refusal == OK && check_caller(call, asker->now_ms, &refusal) != OK)
        meter_refuse(call, refusal.status, refusal.message);
    call->unbooked = true;
    call->dry_run = question->dry_run;
    call->bounds_wait = question->bounds_wait;
    call->max_wait_ms = question->wait_ms;
    call->admitted.time_ms = asker->now_ms;
    call->arrived = asker->instant;
    call->is_timed = asker->instant.time_ms != 0;

    decision->meter = asker->meter;
    decision->once = (struct once){0};
    decision->repeated = false;
    decision->hold = (struct id){0};
    decision->ttl_ms = question->purpose != PURPOSE_HOLD ? 0
                       : question->ttl_ms                ? question->ttl_ms
                                                         : DEFAULT_TTL_MS;
    if (question->id.length) {
        struct slice tenant = call->facts.tenant ? call->facts.tenant->owner.name : SLICE("");
        decision->once = once_of(SLICE("decision"), asker_id_owner(asker, tenant), question->id,
                                 question_fingerprint(question));
    }
    holds_expire(asker->meter, asker->now_ms);
    return OK;
}

/* What is needed to start again, under the later policy that has the JWT's tenant. */
struct postponed {
    struct question question;
    struct asker asker;
    struct lease *lease;
    bool is_due; /* decision_take has been called. */
};

static void on_identifiable(struct identifying *identifying)
{
    struct decision *decision = CONTAINER_OF(identifying, struct decision, identifying);
    struct postponed *postponed = decision->postponed;
    struct asker *asker = &postponed->asker;
    struct lease *earlier = postponed->lease;
    struct problem problem;
    postponed->lease = source_lease(meter_source(asker->meter), worker_index(asker->worker));
    asker->policy = postponed->lease->policy;
    asker->now_ms = meter_now(asker->meter).time_ms;
    asker->instant = (struct moment){0};
    if (prepare(decision, asker, &postponed->question, &problem) != OK) {
        identify_cancel(identifying);
        decision->call =
            (struct call){.arena = asker->arena, .worker = asker->worker, .policy = asker->policy};
        meter_refuse(&decision->call, problem.status, problem.message);
    }
    g_clear_pointer(&earlier, lease_drop);
    if (postponed->is_due && decision_take(decision))
        decision->on_decided(decision);
}

static void postpone(struct decision *decision, const struct asker *asker, struct question question)
{
    struct slice route = question.matched ? question.matched->owner.name : question.route;
    question.matched = NULL;
    question.route = arena_copy(asker->arena, route);
    question.key = arena_copy(asker->arena, question.key);
    question.tenant = arena_copy(asker->arena, question.tenant);
    decision->postponed = arena_allocate(asker->arena, sizeof *decision->postponed);
    *decision->postponed = (struct postponed){.question = question, .asker = *asker};
}

enum status decision_prepare(struct decision *decision, const struct asker *asker,
                             const struct question *question, struct problem *problem)
{
    decision->postponed = NULL;
    decision->claim = decision->filing = NULL;
    decision->awaits_errand = decision->is_in_batch = false;
    decision->identifying = (struct identifying){.identifier = asker->identifier,
                                                 .worker = asker->worker,
                                                 .arena = asker->arena,
                                                 .on_ready = on_identifiable};
    enum status status = prepare(decision, asker, question, problem);
    if (status != OK)
        identify_cancel(&decision->identifying);
    else if (decision->identifying.excursion)
        postpone(decision, asker, *question);
    return status;
}

static void forbid_waiting(struct call *call)
{
    call->bounds_wait = true;
    call->max_wait_ms = 0;
}

/* As at the proxy, guessing keys counts against the address's rates. */
static void refuse_stranger(struct decision *decision)
{
    struct call *call = &decision->call;
    const char *detail = call->detail;
    meter_restart(call);
    call->unidentified = true;
    call->facts.tenant = NULL;
    call->facts.key = NULL;
    forbid_waiting(call);
    if (meter_admit(decision->meter, call) == ADMISSION_ALLOWED)
        meter_refuse(call, ERROR_INVALID_KEY, detail);
}

/* Only an allowed call uses its id up, so the first verdict of a known id is always that. */
static bool answer_known(struct decision *decision, enum receipt_state state)
{
    struct call *call = &decision->call;
    if (state == RECEIPT_NEW)
        return false;
    meter_restart(call);
    call->dry_run = true;
    meter_peek(decision->meter, call);
    decision->repeated = state == RECEIPT_CHARGED;
    if (!decision->repeated)
        meter_refuse(call, ERROR_UNPROCESSABLE, ID_CHANGED);
    else if (decision->ttl_ms)
        decision->hold = hold_id_of(decision->meter, &decision->once);
    return true;
}

static bool answer_repeat(struct decision *decision)
{
    return answer_known(
        decision, once_recall(decision->meter, &decision->once, decision->call.admitted.time_ms));
}

static void refuse_for_now(struct decision *decision, const char *detail)
{
    decision->call.retry_after_ms = SECOND_MS;
    meter_refuse(&decision->call, ERROR_UNAVAILABLE, detail);
}

/* False if the id is this node's to use. */
static bool answer_claim(struct decision *decision)
{
    const struct errand *claim = decision->claim;
    if (claim_needs_filing(claim))
        return false;
    decision->once.receipt.until_ms = claim->receipt.until_ms;
    if (claim_lacks_verdict(claim))
        refuse_for_now(decision, claim_lacks_verdict(claim));
    else
        answer_known(decision, claim->state);
    return true;
}

static void on_errand_back(void *context)
{
    struct decision *decision = context;
    if (!decision->awaits_errand)
        return;
    decision->awaits_errand = decision->call.is_timed = false;
    if (decision->filing ? decision_finish(decision) : decision_take(decision))
        decision->on_decided(decision);
}

static struct addressee addressee_of(struct decision *decision)
{
    return (struct addressee){decision->call.worker, on_errand_back, decision};
}

static void claim_id(struct decision *decision)
{
    struct clerk *clerk = meter_clerk(decision->meter);
    if (clerk && !decision->claim)
        decision->claim =
            clerk_claim(clerk, &decision->once.receipt, TWIN_PATIENCE_MS, addressee_of(decision));
}

void decisions_join_batch(struct decision *decisions, size_t count)
{
    struct clerk *clerk = count ? meter_clerk(decisions->meter) : NULL;
    struct party party = {0};
    for (struct decision *decision = decisions; decision < decisions + count; decision++) {
        decision->is_in_batch = true;
        if (clerk && decision->once.text.length && decision->call.refusal == OK &&
            !decision->identifying.excursion)
            decision->claim = party_add(&party, &decision->once.receipt, addressee_of(decision));
    }
    party_send(&party, clerk);
}

bool decision_finish(struct decision *decision)
{
    const struct errand *filing = decision->filing;
    if (!filing || decision->call.refusal != OK)
        return true;
    decision->awaits_errand = !filing->is_back;
    if (filing->is_back && filing->problem.status != OK && id_is_set(filing->hold)) {
        decision->hold = (struct id){0};
        decision->call.record = 0;
        refuse_for_now(decision, filing->problem.message);
    }
    return filing->is_back;
}

/* Every node must know of the id and the hold before the caller does. Returns as decision_take. */
static bool file(struct decision *decision)
{
    bool has_new_hold = id_is_set(decision->hold) && !decision->repeated;
    if (!decision->claim && !(has_new_hold && meter_clerk(decision->meter)))
        return true;
    struct filing filing = {.claim = g_steal_pointer(&decision->claim),
                            .hold = has_new_hold ? decision->hold : (struct id){0}};
    decision->filing = clerk_file(meter_clerk(decision->meter), &filing, addressee_of(decision));
    return decision->is_in_batch || decision_finish(decision);
}

static enum status book(struct decision *decision)
{
    struct call *call = &decision->call;
    if (call->dry_run)
        return OK;
    return decision->ttl_ms ? holds_open(decision->meter, call, &decision->once, decision->ttl_ms,
                                         &decision->hold)
                            : meter_charge(decision->meter, call, &decision->once);
}

/* A twin with the same id may have been charged meanwhile, and even have taken the last place. */
static void conclude(struct decision *decision, enum admission admission)
{
    if ((admission == ADMISSION_REFUSED || book(decision) != OK) && decision->once.text.length)
        answer_repeat(decision);
}

static void on_decided(struct call *call, enum admission admission)
{
    struct decision *decision = CONTAINER_OF(call, struct decision, call);
    conclude(decision, admission);
    if (file(decision))
        decision->on_decided(decision);
}

static bool was_turned_away(struct decision *decision)
{
    if (decision->call.refusal == OK)
        return false;
    if (decision->call.refusal == ERROR_INVALID_KEY)
        refuse_stranger(decision);
    return true;
}

bool decision_take(struct decision *decision)
{
    if (decision->identifying.excursion) {
        decision->postponed->is_due = true;
        return false;
    }
    if (was_turned_away(decision))
        return true;
    if (decision->once.text.length) {
        claim_id(decision);
        decision->awaits_errand = decision->claim && !decision->claim->is_back;
        if (decision->awaits_errand)
            return false;
        if (decision->claim && answer_claim(decision))
            return true;
        if (answer_repeat(decision))
            return file(decision);
    }
    decision->call.is_final = decision->once.text.length == 0 && decision->ttl_ms == 0;
    decision->call.on_decided = on_decided;
    enum admission admission = meter_admit(decision->meter, &decision->call);
    if (admission == ADMISSION_PENDING)
        return false;
    conclude(decision, admission);
    return file(decision);
}

bool decisions_take_together(struct decision *decisions, size_t count)
{
    bool all_fit = true;
    for (struct decision *decision = decisions; decision < decisions + count; decision++) {
        REQUIRE(decision->once.text.length == 0 && decision->ttl_ms == 0);
        forbid_waiting(&decision->call);
        decision->call.never_pends = true;
        if (decision->identifying.excursion)
            meter_refuse(&decision->call, ERROR_UNAVAILABLE, "this token cannot be checked yet");
        identify_cancel(&decision->identifying);
        if (was_turned_away(decision) ||
            meter_admit(decision->meter, &decision->call) != ADMISSION_ALLOWED)
            all_fit = false;
    }
    for (struct decision *decision = decisions; decision < decisions + count; decision++) {
        if (all_fit)
            all_fit = book(decision) == OK;
        else if (decision->call.refusal == OK && !decision->call.dry_run)
            meter_undo(decision->meter, &decision->call);
    }
    return all_fit;
}

void decision_add_identity(const struct meter *meter, const struct call *call,
                           struct headers *headers)
{
    const struct facts *facts = &call->facts;
    const struct slice none = SLICE("");
    struct arena *arena = call->arena;
    headers_add(headers, arena, SLICE("Stint-Tenant"),
                facts->tenant ? facts->tenant->owner.name : none);
    headers_add(headers, arena, SLICE("Stint-Key"), facts->key ? facts->key->owner.name : none);
    headers_add(headers, arena, SLICE("Stint-Plan"), facts_plan(call->policy, facts));
    headers_add(headers, arena, SLICE("Stint-User"), facts->user);
    headers_add(headers, arena, SLICE("Stint-Call"),
                call->record ? meter_call_id(meter, call) : none);
}

void decision_end(struct decision *decision)
{
    if (decision->claim && claim_needs_filing(decision->claim)) {
        decision->is_in_batch = true;
        file(decision);
    }
    /* While its JWT waits, it has not been refused. */
    decision->call.dry_run |= decision->identifying.excursion != NULL;
    identify_cancel(&decision->identifying);
    meter_end(decision->meter, &decision->call);
    g_clear_pointer(&decision->claim, errand_drop);
    g_clear_pointer(&decision->filing, errand_drop);
    if (decision->postponed)
        g_clear_pointer(&decision->postponed->lease, lease_drop);
}
