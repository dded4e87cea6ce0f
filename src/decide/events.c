#include "decide/events.h"

#include "decide/cloud_events.h"
#include "meter/hindsight.h"

/* How far the sender's clock may be ahead of ours. */
enum { AHEAD_MAX_MS = 5 * 60 * 1000 };

struct entry {
    const struct event_round *round;
    struct call call;
    struct hindsight hindsight;
    bool is_duplicate;
};

static enum status resolve_alone(const struct question *question, const struct asker *asker,
                                 struct entry *entry, struct problem *problem)
{
    struct call *call = &entry->call;
    if (question->has_time && question->time_ms > asker->now_ms + AHEAD_MAX_MS)
        return problem_at(problem, ERROR_INVALID, "time",
                          "this time is more than 5 minutes in the future");
    if (question_resolve(question, asker, NULL, call, problem) != OK)
        return problem->status;
    if (call->refusal != OK)
        return problem_at(problem, ERROR_UNPROCESSABLE, question->key.length ? "key" : "tenant",
                          "%s",
                          question->key.length || question->tenant.length
                              ? call->detail
                              : "an event needs a tenant, a key or a call");
    call->admitted.time_ms =
        question->has_time ? MIN(question->time_ms, asker->now_ms) : asker->now_ms;
    entry->hindsight.event.kind = EVENT_CALL;
    entry->hindsight.status = question->status;
    entry->hindsight.event.latency_us = question->latency_ms * 1000;
    return OK;
}

static enum status resolve_addition(const struct question *question, const struct asker *asker,
                                    struct entry *entry, struct problem *problem)
{
    struct event *event = &entry->hindsight.event;
    struct event found;
    enum status status = foreign_calls_find(&entry->round->calls, asker->meter, question->call,
                                            asker->arena, &found, problem);
    if (status != OK && status != ERROR_NOT_FOUND)
        return status;
    if (status != OK || (principal_is_confined(&asker->principal) &&
                         !slice_equal(asker->principal.project.name, found.labels[LABEL_PROJECT])))
        return problem_at(problem, ERROR_UNPROCESSABLE, "call", "the ledger has no such call");
    if ((question->tenant.length && !slice_equal(question->tenant, found.labels[LABEL_TENANT])) ||
        (question->route.length && !slice_equal(question->route, found.labels[LABEL_ROUTE])))
        return problem_at(problem, ERROR_UNPROCESSABLE, "call",
                          "that call is of another tenant or route");
    if (stated_has(&question->usage, AMOUNT_REQUESTS))
        return problem_at(problem, ERROR_INVALID, "usage.requests", "a call is only one request");
    *event = (struct event){.kind = EVENT_ADDITION, .terms = question->call};
    memcpy(event->labels, found.labels, sizeof found.labels);
    if (question->model.length)
        event->labels[LABEL_MODEL] = question->model;
    entry->call = (struct call){.arena = asker->arena,
                                .policy = asker->policy,
                                .facts.address = question->address,
                                .expected.extra_requests = -1,
                                .lacks_address = !question->has_address,
                                .admitted.time_ms = found.time_ms};
    hindsight_follow(&entry->call, event->labels);
    return stated_apply(&question->usage, &entry->call, 0, found.time_ms, problem);
}

/* One pass over the events of a body. */
struct pass {
    const struct asker *asker;
    struct event_round *round;
    enum status (*step)(struct pass *pass, const struct question *question, struct slice source,
                        struct problem *problem);
    size_t count;
    size_t good;
    bool is_batch;
    struct entry *entries;
};

static enum status resolve(const struct pass *pass, const struct question *question,
                           struct slice source, struct entry *entry, struct problem *problem)
{
    const struct asker *asker = pass->asker;
    struct hindsight *hindsight = &entry->hindsight;
    *entry = (struct entry){.round = pass->round, .hindsight.call = &entry->call};
    if ((question->call.length ? resolve_addition : resolve_alone)(question, asker, entry,
                                                                   problem) != OK)
        return problem->status;
    hindsight->outcome = outcome_of_status(hindsight->status);
    const struct tenant *tenant = entry->call.facts.tenant;
    struct slice name = tenant ? tenant->owner.name : hindsight->event.labels[LABEL_TENANT];
    struct slice space = source.length
                             ? arena_format(asker->arena, "event %.*s", SLICE_PRINT(source))
                             : SLICE("event ");
    if (question->id.length)
        hindsight->once = once_of(space, asker_id_owner(asker, name), question->id,
                                  question_fingerprint(question));
    return OK;
}

/* What the cluster says of an id. RECEIPT_NEW leaves it to this node's receipts. */
static enum status heed_claim(const struct event_round *round, const struct receipt *receipt,
                              enum receipt_state *state, struct problem *problem)
{
    const struct errand *claim = g_hash_table_lookup(round->claims, &receipt->id);
    if (claim && claim_lacks_verdict(claim))
        return problem_at(problem, ERROR_UNAVAILABLE, "id", "%s", claim_lacks_verdict(claim));
    bool was_compared = claim && claim->receipt.fingerprint == receipt->fingerprint;
    if (!claim || (!was_compared && claim->state == RECEIPT_MISMATCH))
        return problem_at(problem, ERROR_UNAVAILABLE, "id", "this id could not be checked");
    *state = was_compared || claim->state == RECEIPT_NEW ? claim->state : RECEIPT_MISMATCH;
    return OK;
}

/* Only this thread takes events' ids, so one that is in flight came earlier in the batch. */
static enum status take_id(const struct asker *asker, struct entry *entry, struct problem *problem)
{
    struct once *once = &entry->hindsight.once;
    if (once->text.length == 0)
        return OK;
    enum receipt_state state = RECEIPT_NEW;
    if (entry->round->claims && heed_claim(entry->round, &once->receipt, &state, problem) != OK)
        return problem->status;
    state = state ?: once_take(asker->meter, asker->policy, once, asker->now_ms, 0);
    if (state == RECEIPT_MISMATCH)
        return problem_at(problem, ERROR_UNPROCESSABLE, "id", ID_CHANGED);
    if (state == RECEIPT_NO_ROOM)
        return problem_at(problem, ERROR_UNAVAILABLE, "id", IDS_FULL);
    entry->is_duplicate = state != RECEIPT_NEW;
    return OK;
}

/* `headers` is NULL unless they hold the event's attributes. */
static enum status read_event(struct pass *pass, const struct headers *headers,
                              const struct json_node *item, struct problem *problem)
{
    const struct asker *asker = pass->asker;
    struct question question = {.purpose = PURPOSE_EVENT};
    struct slice source = {0};
    enum status status =
        headers ? cloud_event_read_binary(&question, &source, asker, headers, item, problem)
        : node_is(item, NODE_OBJECT) && MEMBER(item, "specversion")
            ? cloud_event_read(&question, &source, asker, item, problem)
            : question_read(&question, asker, item, problem);
    return status == OK ? pass->step(pass, &question, source, problem) : status;
}

static enum status fail_at_item(const struct pass *pass, struct problem *problem)
{
    return pass->is_batch ? problem_in_item(problem, pass->good) : problem->status;
}

/* Stops at the first that fails. */
static enum status run_pass(struct pass *pass, const struct headers *headers,
                            const struct buffer *body, struct problem *problem)
{
    bool is_binary = cloud_event_is_binary(headers);
    const struct json_node *root = NULL;
    pass->count = 1;
    if (((body->length || !is_binary) && question_scan(body, &root, problem) != OK) ||
        (!is_binary && question_count(root, &pass->count, problem) != OK))
        return problem->status;
    bool is_batch = pass->is_batch = !is_binary && node_is(root, NODE_ARRAY);
    for (const struct json_node *item = is_batch ? root + 1 : root; pass->good < pass->count;
         pass->good++) {
        if (read_event(pass, is_binary ? headers : NULL, item, problem) != OK)
            return fail_at_item(pass, problem);
        item = is_batch ? item + item->size : NULL;
    }
    return OK;
}

static enum status want_call(struct pass *pass, const struct question *question,
                             G_GNUC_UNUSED struct slice source,
                             G_GNUC_UNUSED struct problem *problem)
{
    foreign_calls_want(&pass->round->calls, pass->asker->meter, question->call);
    return OK;
}

static enum status claim_id(struct pass *pass, const struct question *question, struct slice source,
                            struct problem *problem)
{
    struct entry entry;
    if (question->id.length == 0)
        return OK;
    if (resolve(pass, question, source, &entry, problem) != OK)
        return problem->status;
    const struct receipt *receipt = &entry.hindsight.once.receipt;
    if (g_hash_table_contains(pass->round->claims, &receipt->id))
        return OK;
    struct errand *claim = party_add(&pass->round->party, receipt, (struct addressee){0});
    g_hash_table_insert(pass->round->claims, &claim->id, claim);
    return OK;
}

/* What is wrong with an event is told when it is to be recorded. */
void events_want_calls(struct event_round *round, const struct asker *asker,
                       const struct headers *headers, const struct buffer *body)
{
    struct problem problem;
    run_pass(&(struct pass){asker, round, .step = want_call}, headers, body, &problem);
}

void events_claim_ids(struct event_round *round, const struct asker *asker,
                      const struct headers *headers, const struct buffer *body)
{
    struct problem problem;
    run_pass(&(struct pass){asker, round, .step = claim_id}, headers, body, &problem);
}

static enum status prepare_entry(struct pass *pass, const struct question *question,
                                 struct slice source, struct problem *problem)
{
    if (!pass->entries)
        pass->entries = arena_allocate(pass->asker->arena, pass->count * sizeof *pass->entries);
    struct entry *entry = &pass->entries[pass->good];
    if (resolve(pass, question, source, entry, problem) != OK)
        return problem->status;
    if (question->id.length)
        receipts_prefetch(meter_receipts(pass->asker->meter), entry->hindsight.once.receipt.id);
    return OK;
}

/* After the pass, in which their waits for memory overlapped. Leaves `good` at one that fails. */
static enum status take_ids(struct pass *pass, struct problem *problem)
{
    for (size_t index = 0; index < pass->good; index++) {
        if (take_id(pass->asker, &pass->entries[index], problem) != OK) {
            pass->good = index;
            return fail_at_item(pass, problem);
        }
    }
    return OK;
}

static enum status record_all(const struct asker *asker, struct entry *entries, size_t count,
                              struct intake_counts *counts, struct problem *problem)
{
    g_autoptr(GHashTable) past = g_hash_table_new_full(id_hash, id_match, g_free, g_free);
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        entry->hindsight.past = past;
        if (!entry->is_duplicate &&
            hindsight_record(asker->meter, &entry->hindsight, problem) != OK)
            return problem_set(problem, problem->status, "%s; the first %zu events were recorded",
                               problem->message, (size_t)(entry - entries));
        ++*(entry->is_duplicate ? &counts->duplicates : &counts->accepted);
    }
    return OK;
}

enum status events_record(struct event_round *round, const struct asker *asker,
                          const struct headers *headers, const struct buffer *body,
                          struct intake_counts *counts, struct problem *problem)
{
    struct pass pass = {asker, round, .step = prepare_entry};
    enum status status = run_pass(&pass, headers, body, problem);
    status = take_ids(&pass, problem) ?: status;
    if (status == OK && pass.count)
        status = record_all(asker, pass.entries, pass.count, counts, problem);
    for (size_t index = 0; index < pass.good; index++) {
        const struct entry *entry = &pass.entries[index];
        if (entry->hindsight.once.text.length && !entry->is_duplicate)
            receipts_close(meter_receipts(asker->meter), &entry->hindsight.once.receipt);
    }
    return status;
}
