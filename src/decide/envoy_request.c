/* A mistake in a descriptor refuses the call. Were it a gRPC error, Envoy would let the call
 * through, and whoever can shape a header could pass every limit. */
#include "auth/caller.h"
#include "decide/envoy.h"
#include "decide/grpc_unary.h"
#include "meter/hindsight.h"

/* What one descriptor's entries say. */
struct description {
    struct slice values[ENTRY_COUNT];
    bool any;
};

static struct description describe(const struct envoy_settings *settings,
                                   const Envoy__Descriptor *descriptor)
{
    struct description description = {0};
    for (size_t index = 0; index < descriptor->n_entries; index++) {
        const Envoy__Pair *pair = descriptor->entries[index];
        for (size_t entry = 0; entry < ENTRY_COUNT; entry++) {
            if (!texts_include(settings->entries[entry], slice_of_bytes(pair->key)))
                continue;
            description.any = true;
            if (description.values[entry].length == 0)
                description.values[entry] = slice_of_bytes(pair->value);
        }
    }
    struct slice secret = bearer_of(description.values[ENTRY_KEY]);
    if (secret.length)
        description.values[ENTRY_KEY] = secret;
    return description;
}

static bool names_call(const struct description *description)
{
    const struct slice *values = description->values;
    return values[ENTRY_KEY].length || values[ENTRY_TENANT].length || values[ENTRY_ROUTE].length;
}

/* An address or a user in a descriptor of its own belongs to the calls of the others. */
static void share_context(struct description *descriptions, size_t count)
{
    struct description *end = descriptions + count;
    bool has_call = false;
    for (const struct description *call = descriptions; call < end; call++)
        has_call |= names_call(call);
    for (struct description *context = descriptions; has_call && context < end; context++) {
        if (!context->any || names_call(context))
            continue;
        context->any = false;
        for (struct description *call = descriptions; call < end; call++) {
            for (size_t entry = ENTRY_IP; entry <= ENTRY_USER; entry++) {
                if (call->values[entry].length == 0)
                    call->values[entry] = context->values[entry];
            }
        }
    }
}

static enum status read_question(const struct asker *asker, const struct description *description,
                                 const Envoy__Hits *hits, struct question *question,
                                 struct problem *problem)
{
    *question = (struct question){.dry_run = hits && hits->value == 0};
    for (size_t entry = 0; entry <= ENTRY_USER; entry++) {
        if (description->values[entry].length &&
            question_set(question, asker, slice_of(entry_names[entry]), description->values[entry],
                         problem) != OK)
            return problem->status;
    }
    if (hits && hits->value > STATED_MAX)
        return problem_set(problem, ERROR_INVALID, "hits_addend must be at most 10^15");
    if (hits && hits->value)
        stated_set(&question->usage, AMOUNT_CREDITS, (int64_t)hits->value);
    return OK;
}

/* Usage that has happened: no limit refuses it, and it does not share the others' fate. */
static enum status record(const struct asker *asker, struct question *question,
                          struct problem *problem)
{
    struct call call;
    struct identifying identifying = {
        .identifier = asker->identifier, .worker = asker->worker, .arena = asker->arena};
    question->purpose = PURPOSE_EVENT;
    enum status status = question_resolve(question, asker, &identifying, &call, problem);
    identify_cancel(&identifying);
    if (status != OK)
        return status;
    if (call.refusal != OK)
        return problem_set(problem, call.refusal, "%s", call.detail);
    call.admitted.time_ms = asker->now_ms;
    struct hindsight hindsight = {
        .call = &call, .event.kind = EVENT_CALL, .outcome = OUTCOME_ANSWERED};
    return question->dry_run ? OK : hindsight_record(asker->meter, &hindsight, problem);
}

static const struct call *refused_call(const struct asker *asker, const struct problem *problem)
{
    struct call *call = ARENA_NEW(asker->arena, struct call, 1);
    *call = (struct call){.arena = asker->arena, .policy = asker->policy};
    meter_refuse(call, problem->status, problem->message);
    return call;
}

/* The decisions of one request. */
struct docket {
    struct decision *decisions;
    size_t count;
    bool has_mistake;
};

/* Returns the call whose verdict is the descriptor's, or NULL if it is simply OK. */
static const struct call *enter(struct docket *docket, const struct asker *asker,
                                const struct description *description, const Envoy__Hits *hits)
{
    struct decision *decision = &docket->decisions[docket->count];
    bool is_report = description->values[ENTRY_REPORT].length > 0;
    struct question question;
    struct problem problem;
    enum status status = read_question(asker, description, hits, &question, &problem);
    if (status == OK)
        status = is_report ? record(asker, &question, &problem)
                           : decision_prepare(decision, asker, &question, &problem);
    if (status != OK) {
        docket->has_mistake = true;
        return refused_call(asker, &problem);
    }
    docket->count += !is_report;
    return is_report ? NULL : &decision->call;
}

static void warn_if_unread(const struct description *descriptions, size_t count)
{
    static _Atomic int64_t logged_ns;
    for (size_t index = 0; index < count; index++) {
        if (descriptions[index].any)
            return;
    }
    if (log_due(&logged_ns, MINUTE_MS))
        log_message(LOG_WARNING, "envoy_unmapped",
                    "a request passed unlimited: none of its entries is named in envoy.entries");
}

/* Redis is being asked for some, and none is refused for good. */
static bool awaits_leases(const struct docket *docket)
{
    bool awaits = false;
    for (size_t index = 0; index < docket->count; index++) {
        const struct call *call = &docket->decisions[index].call;
        if (call->refusal != OK && !call->asking_since_us)
            return false;
        awaits = awaits || call->asking_since_us;
    }
    return awaits;
}

Envoy__Response *envoy_decide(const struct asker *asker, const Envoy__Request *request,
                              bool may_wait)
{
    size_t count = request->n_descriptors;
    struct description *descriptions = arena_allocate(asker->arena, count * sizeof *descriptions);
    for (size_t index = 0; index < count; index++)
        descriptions[index] =
            describe(&asker->policy->site->settings.envoy, request->descriptors[index]);
    warn_if_unread(descriptions, count);
    share_context(descriptions, count);

    const struct call *calls[ENVOY_DESCRIPTORS_MAX];
    struct docket docket = {.decisions =
                                arena_allocate(asker->arena, count * sizeof *docket.decisions)};
    Envoy__Hits shared = {.value = request->hits_addend};
    for (size_t index = 0; index < count; index++) {
        const Envoy__Descriptor *descriptor = request->descriptors[index];
        const Envoy__Hits *hits = descriptor->hits_addend ? descriptor->hits_addend
                                  : shared.value          ? &shared
                                                          : NULL;
        calls[index] = descriptions[index].any && !descriptor->is_negative_hits
                           ? enter(&docket, asker, &descriptions[index], hits)
                           : NULL;
    }
    if (!docket.has_mistake)
        decisions_take_together(docket.decisions, docket.count);
    bool waits = may_wait && awaits_leases(&docket);
    Envoy__Response *response = waits ? NULL : envoy_response(asker, calls, count);
    for (size_t index = 0; index < docket.count; index++) {
        /* So that no refusal is counted yet. */
        docket.decisions[index].call.dry_run |= waits;
        decision_end(&docket.decisions[index]);
    }
    return response;
}
