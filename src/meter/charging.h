/* charging.h: what a call is charged, by its outcome. Pure arithmetic on the design's table. */
#pragma once

#include "meter/meter.h"

/* How much of the limit's unit that is. */
int64_t charging_amount(const struct limit *limit, const struct spending *spending);

/* Whether the amount is known before the call is made, as requests and credits are. */
bool charging_is_fixed(const struct limit *limit);

/* Whether the binding counts what the provider may charge, and not what the caller received. */
bool charging_follows_cost(const struct binding *binding);

/* What becomes of the call's id. RECEIPT_NEW leaves it free for a retry. */
enum receipt_state charging_receipt(const struct settlement *settlement);

/* Whether this outcome counts against the binding's quota at all. */
bool charging_counts(const struct binding *binding, enum outcome outcome);

/* What the claim must have spent in the end. */
int64_t charging_total(const struct call *call, const struct claim *claim,
                       const struct settlement *settlement);

/* Fills in the event's outcome, figures and named amounts, in the call's arena. */
void charging_describe(struct event *event, const struct call *call,
                       const struct settlement *settlement);

/* The other way round: how much of the binding's quota these rollups used. */
int64_t charging_from_rollup(const struct binding *binding, const struct usage_row *row);
