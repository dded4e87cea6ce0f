/* metering.h: queues for Stripe's meters what the ledger has and they have not been sent. */
#pragma once

#include "billing/billing.h"

/* For the billing thread. It leaves the rest for the next time once `stopping` is set. */
MUST_USE enum status metering_sweep(const struct billing_parts *parts,
                                    const struct stripe_settings *stripe,
                                    const _Atomic bool *stopping, struct problem *problem);
