/* terms.h: writes down how each tenant is billed whenever the policy changes that, since an invoice
 * needs to know what held at every time of its period. */
#pragma once

#include "billing/billing.h"
#include "store/accounts.h"

/* Blocks. `recorded` is the policy of the previous call, or NULL to look at every tenant. */
MUST_USE enum status terms_record(const struct billing_parts *parts, const struct policy *recorded,
                                  const struct policy *policy, struct problem *problem);

/* A time zone that cannot be loaded fails the transaction, here and in account_period. */
void account_calendar(struct accounts *accounts, const struct account *account,
                      struct calendar *out);

/* The period that holds a time, cut so as to start no earlier than `from_ms`. */
struct billing_period account_period(struct accounts *accounts, const struct account *account,
                                     int64_t time_ms, int64_t from_ms);
