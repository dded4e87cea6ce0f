#include "meter/direct.h"

#include <sched.h>

#include "meter/booking.h"
#include "meter/charging.h"
#include "meter/tally.h"
#include "meter/watch.h"

struct once once_of(struct slice space, struct slice tenant, struct slice text,
                    struct id fingerprint)
{
    return (struct once){text,
                         {.id = ID_OF(space, tenant, text),
                          .owner = owner_id(SCOPE_TENANT, tenant).low,
                          .fingerprint = fingerprint.low}};
}

enum receipt_state once_take(struct meter *meter, const struct policy *policy, struct once *once,
                             int64_t now_ms, int64_t until_ms)
{
    const struct idempotency_settings *settings = &policy->site->settings.idempotency;
    once->receipt.until_ms = until_ms ? until_ms : now_ms + settings->keep_ms;
    return receipts_take(meter->receipts, &once->receipt, settings->max_ids, now_ms);
}

/* Such an id is in flight only while another worker appends its record, so waiting is brief. */
enum receipt_state once_recall(struct meter *meter, struct once *once, int64_t now_ms)
{
    enum receipt_state state;
    while ((state = receipts_look(meter->receipts, &once->receipt, now_ms)) == RECEIPT_IN_FLIGHT)
        sched_yield();
    return state;
}

void meter_undo(struct meter *meter, struct call *call)
{
    for (size_t index = 0; index < call->claim_count; index++)
        counters_undo(meter->counters, &call->claims[index], call->admitted);
    meter_wake_lines(meter, call->claims, call->claim_count);
}

static const char *write_taken(struct meter *meter, struct call *call, struct once *once,
                               once_writer *write, void *context)
{
    struct charge receipt = receipt_charge(&once->receipt, RECEIPT_CHARGED);
    const char *failure = write(meter, call, once, &receipt, context);
    if (!failure)
        receipt_mark(&once->receipt, RECEIPT_CHARGED);
    receipts_close(meter->receipts, &once->receipt);
    return failure;
}

enum status once_book(struct meter *meter, struct call *call, struct once *once, int64_t until_ms,
                      once_writer *write, void *context)
{
    enum receipt_state state = RECEIPT_NEW;
    while (once->text.length &&
           (state = once_take(meter, call->policy, once, call->admitted.time_ms, until_ms)) ==
               RECEIPT_IN_FLIGHT)
        sched_yield();
    const char *failure = state == RECEIPT_NO_ROOM ? IDS_FULL
                          : state != RECEIPT_NEW   ? ID_CHANGED
                          : once->text.length      ? write_taken(meter, call, once, write, context)
                                                   : write(meter, call, once, NULL, context);
    if (!failure)
        return OK;
    meter_undo(meter, call);
    call->retry_after_ms = SECOND_MS;
    meter_refuse(call, ERROR_UNAVAILABLE, failure);
    return ERROR_UNAVAILABLE;
}

static const char *write_call(struct meter *meter, struct call *call, const struct once *once,
                              const struct charge *receipt, G_GNUC_UNUSED void *context)
{
    struct settlement settlement = {.outcome = OUTCOME_ANSWERED, .spent = call->expected};
    for (struct claim *claim = call->claims; claim < call->claims + call->claim_count; claim++)
        watch_spend(meter, call, claim, charging_total(call, claim, &settlement), call->admitted);
    struct event event = {.kind = EVENT_CALL, .dedup_id = once->text};
    booking_describe(&event, call, &settlement, receipt);
    if (ledger_append(meter->ledger, &event) != OK)
        return CANNOT_RECORD;
    call->record = event.sequence;
    return NULL;
}

enum status meter_charge(struct meter *meter, struct call *call, struct once *once)
{
    enum status status = once_book(meter, call, once, 0, write_call, NULL);
    if (status != OK)
        return status;
    for (size_t index = 0; index < call->claim_count; index++)
        counters_release(meter->counters, &call->claims[index]);
    meter_wake_lines(meter, call->claims, call->claim_count);
    call->outcome = OUTCOME_ANSWERED;
    tally_outcome(meter->tallies, call, 0);
    return OK;
}

bool meter_throttle(struct meter *meter, struct claim *claim, struct moment now)
{
    return claim->amount ? counters_take(meter->counters, claim, 1, now)
                         : counters_peek(meter->counters, claim, 1, now);
}
