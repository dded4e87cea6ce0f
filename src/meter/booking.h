/* booking.h: a call's entries in the ledger. */
#pragma once

#include "meter/meter.h"

/* Fills in the event's labels, figures and charges. `receipt` may be NULL. */
void booking_describe(struct event *event, const struct call *call,
                      const struct settlement *settlement, const struct charge *receipt);

/* Journals the claims that were just taken, as they will count should Stint die with them held. */
MUST_USE enum status booking_hold(struct meter *meter, struct call *call);

/* Journals what the claims have spent. */
MUST_USE enum status booking_settle(struct meter *meter, struct call *call,
                                    const struct settlement *settlement, int64_t latency_us);
