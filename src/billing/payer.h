/* payer.h: which usage a tenant pays for, and on which of its terms. Invoices and Stripe's meters
 * both go by this, so that nothing reaches both or neither. */
#pragma once

#include "ledger/totals.h"
#include "policy/limit.h"
#include "store/accounts.h"

struct member {
    struct slice tenant;
    struct term_list terms;
    struct key_plan_list key_plans;
};

struct payer {
    struct slice tenant;
    struct term_list terms;
    struct member *members; /* Itself among them. */
    size_t member_count;
};

/* In the arena of the accounts. */
struct payer *payer_load(struct accounts *accounts, struct slice tenant);

static inline bool payer_pays_on(const struct payer *payer, const struct term *term)
{
    return slice_equal(term->payer, payer->tenant);
}

/* A rollup of one of the members. */
struct payer_row {
    const struct usage_row *usage;
    const struct term *term; /* The payer's at the time. */
    bool is_paid;            /* If not, only its overage on the payer's own limits counts. */
};

/* Embedded in whatever adds the rows up. */
struct payer_scan {
    const struct payer *payer;
    int64_t from_ms;
    int64_t to_ms;
    bool hourly; /* Or else rows may be whole days. */
    void (*visit)(struct payer_scan *scan, const struct payer_row *row);
};

/* Blocks. Runs an array of pointers to scans, over usage that is on the disk when it returns. */
MUST_USE enum status payer_scan_all(struct ledger *ledger, const GPtrArray *scans,
                                    struct problem *problem);

/* What is billable of a unit: adjustments included, and failed or unknown calls left out.
 * Adjustments in usd are money and not usage, and row_adjustment gives them. */
int64_t row_quantity(const struct usage_row *row, struct slice unit);
int64_t row_adjustment(const struct usage_row *row, struct slice unit);
int64_t row_overage(const struct payer *payer, const struct usage_row *row, struct slice limit);

bool term_meters(const struct term *term, struct slice unit);
