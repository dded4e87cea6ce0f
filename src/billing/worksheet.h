/* worksheet.h: one period of one payer, added up and priced. The same usage always gives the same
 * lines, since terms and prices are taken from their history. */
#pragma once

#include "billing/payer.h"
#include "policy/pricing.h"

/* Plans as they once stood, each read once. It must outlive the worksheets that used it. */
GHashTable *price_book_new(void);

/* All the time of a period that was spent on one priced plan. */
struct stay {
    struct slice plan;
    const struct pricing *pricing;
    int64_t from_ms;
    int64_t to_ms;
    int64_t length_ms;
    int64_t *quantities; /* For each tariff. */
    int64_t *metered;    /* How much of each went to Stripe's meters. */
    int64_t adjusted_usd;
};

struct worksheet {
    struct payer_scan scan;
    struct billing_period period;
    struct stay *stays;
    size_t stay_count;
};

/* In the arena of the accounts. Its scan must then be run. NULL if old prices cannot be read. */
struct worksheet *worksheet_begin(struct accounts *accounts, GHashTable *price_book,
                                  const struct payer *payer, struct billing_period period,
                                  struct problem *problem);

enum line_kind { LINE_USAGE, LINE_OVERAGE, LINE_COST, LINE_BASE, LINE_ADJUSTMENT };

/* Amounts are in the currency's minor unit. */
struct line {
    enum line_kind kind;
    const struct stay *stay;
    const struct tariff *tariff; /* NULL for a base fee or an adjustment. */
    int64_t quantity;
    int64_t included;
    int64_t amount;
    int64_t collected; /* What a Stripe invoice should charge: no base fee and nothing metered. */
    bool late;
};

/* Appends to an array of struct line. */
void worksheet_lines(const struct worksheet *worksheet, GArray *lines);

/* How much of what is beyond the included amount falls into a tier. */
int64_t tier_quantity(const struct tariff *tariff, size_t tier, int64_t beyond);
