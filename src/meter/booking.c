#include "meter/booking.h"

#include "meter/charging.h"
#include "meter/meter_private.h"
#include "meter/tokens.h"

_Static_assert(2 * CLAIMS_MAX < EVENT_CHARGES_MAX, "a counter and a mark for each, and a receipt");
_Static_assert(CLAIMS_MAX + CUSTOM_UNITS_MAX <= EVENT_NAMED_MAX, "each claim may have overage");

void booking_describe(struct event *event, const struct call *call,
                      const struct settlement *settlement, const struct charge *receipt)
{
    meter_label(event, call->policy, &call->facts, call->admitted.time_ms);
    charging_describe(event, call, settlement);
    if (event->kind == EVENT_CALL)
        event->labels[LABEL_MODEL] =
            tokens_model_label(call->facts.model, settlement->status < 300, event->time_ms);
    struct charge *charges =
        arena_allocate(call->arena, (2 * call->claim_count + 1) * sizeof *charges);
    event->charges = charges;
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        if (!rule_is_quota(claim->rule))
            continue;
        int64_t total = charging_total(call, claim, settlement);
        if (total)
            charges[event->charge_count++] = claim_charge(claim, total);
        if (claim->marked)
            charges[event->charge_count++] = claim_mark_charge(claim);
    }
    if (receipt)
        charges[event->charge_count++] = *receipt;
}

/* Returns what the event says of the call's receipt. */
static enum receipt_state describe(struct event *event, const struct call *call,
                                   const struct settlement *settlement)
{
    bool is_open = call->receipt && call->receipt->journalled == RECEIPT_NEW;
    enum receipt_state state = is_open ? charging_receipt(settlement) : RECEIPT_NEW;
    struct charge receipt;
    if (state != RECEIPT_NEW)
        receipt = receipt_charge(call->receipt, state);
    booking_describe(event, call, settlement, state != RECEIPT_NEW ? &receipt : NULL);
    return state;
}

enum status booking_hold(struct meter *meter, struct call *call)
{
    struct event event = {.kind = EVENT_HOLD};
    describe(&event, call, &(struct settlement){.outcome = OUTCOME_LOST});
    enum status status = ledger_append(meter->ledger, &event);
    call->hold = status == OK ? event.sequence : 0;
    return status;
}

enum status booking_settle(struct meter *meter, struct call *call,
                           const struct settlement *settlement, int64_t latency_us)
{
    struct event event = {.kind = EVENT_CALL, .hold = call->hold, .latency_us = latency_us};
    enum receipt_state state = describe(&event, call, settlement);
    if (state != RECEIPT_NEW)
        receipt_mark(call->receipt, state);
    call->hold = 0;
    return ledger_append(meter->ledger, &event);
}
