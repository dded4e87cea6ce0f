/* Settlement: from holds to what was really used. */
#include "meter/booking.h"
#include "meter/charging.h"
#include "meter/tally.h"
#include "meter/waiting.h"
#include "meter/watch.h"

void meter_wake_lines(struct meter *meter, const struct claim *claims, size_t count)
{
    for (size_t index = 0; waiting_count(meter->waiting) && index < count; index++)
        waiting_wake(meter->waiting, claims[index].counter);
}

void meter_foresee(struct meter *meter, struct call *call, enum outcome outcome)
{
    call->outcome = outcome;
    for (struct claim *claim = call->claims; claim < call->claims + call->claim_count; claim++) {
        const struct binding *binding = call_binding(call, claim);
        /* However the answer ends from here, it is charged at least this. */
        if (rule_is_quota(claim->rule) && charging_is_fixed(binding->limit) &&
            charging_counts(binding, outcome))
            watch_spend(meter, call, claim, claim->spent + claim->amount, call->admitted);
    }
    meter_wake_lines(meter, call->claims, call->claim_count);
}

bool meter_settle(struct meter *meter, struct call *call, const struct settlement *settlement)
{
    REQUIRE(call->hold != 0);
    struct moment now = meter_now(meter);
    int64_t latency_us = MAX(now.steady_us - call->arrived.steady_us, 1);
    call->outcome = settlement->outcome;
    for (struct claim *claim = call->claims; claim < call->claims + call->claim_count; claim++)
        watch_spend(meter, call, claim, charging_total(call, claim, settlement), now);
    enum status status = booking_settle(meter, call, settlement, latency_us);
    /* Only now may another call have what was not used: until the settlement was journalled, a
     * crash would have charged the whole hold. */
    for (size_t index = 0; index < call->claim_count; index++)
        counters_release(meter->counters, &call->claims[index]);
    meter_wake_lines(meter, call->claims, call->claim_count);
    tally_outcome(meter->tallies, call, latency_us);
    return status == OK;
}
