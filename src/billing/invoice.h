/* invoice.h: previews of open periods, and closing them. Both block. */
#pragma once

#include "billing/billing.h"

/* From any thread: the tenant's invoice for the period that holds a time, closed or not. */
MUST_USE enum status invoice_at(const struct billing_parts *parts, struct slice tenant,
                                int64_t time_ms, json_t **out, struct problem *problem);

/* For the billing thread: closes some of the periods that ended by then, in one commit with their
 * messages to Stripe. `more` says whether to call again. */
MUST_USE enum status invoices_close(const struct billing_parts *parts, int64_t ended_by_ms,
                                    bool to_stripe, bool *more, struct problem *problem);
