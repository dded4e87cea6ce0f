/* billing.h: the control port's calls for invoices, deliveries and Stripe. */
#pragma once

#include "control/api.h"

api_handler api_invoices, api_invoice;
api_handler api_deliveries, api_delivery, api_delivery_retry, api_deliveries_retry,
    api_delivery_dismiss;
api_handler api_stripe_event, api_stripe_comparison;

/* A page's `next` and the following page's `after`: the time and name of its last item. */
json_t *cursor_to_json(int64_t time_ms, struct slice name);

/* Absent, it leaves both as they are. */
MUST_USE enum status cursor_read(const struct query *query, int64_t *time_ms, struct slice *name,
                                 struct problem *problem);

/* One row for each line of an invoice, or of an array of them, as CSV. */
void invoices_append_csv(struct buffer *out, json_t *invoices);
