/* billing.h: the control port's calls for invoices, deliveries and Stripe. */
#pragma once

#include "control/api.h"

api_handler api_invoices, api_invoice;
api_handler api_deliveries, api_delivery, api_delivery_retry, api_deliveries_retry,
    api_delivery_dismiss;
api_handler api_stripe_event, api_stripe_comparison;

/* One row for each line of an invoice, or of an array of them, as CSV. If any invoice is partial,
 * a last column says which. */
void invoices_append_csv(struct buffer *out, json_t *invoices);
