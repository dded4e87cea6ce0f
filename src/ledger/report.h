/* report.h: usage, added up. These calls block, and include all that was appended before them. */
#pragma once

#include "base/json.h"
#include "engine/calendar.h"
#include "ledger/ledger.h"

/* Which usage is meant. */
struct usage_filter {
    const struct slice *tenants; /* NULL for all usage, anonymous calls included. */
    size_t tenant_count;
    struct slice labels[LABEL_COUNT]; /* Each that is not empty must match. */
    int64_t from_ms;
    int64_t to_ms; /* Not included. */
};

struct report_query {
    struct usage_filter filter;
    bool by_label[LABEL_COUNT];
    bool by_time;
    enum per per;                    /* Hour, day or month, with by_time. */
    const char *time_name;           /* The member that holds a row's start, such as "day". */
    const struct calendar *calendar; /* Whose hours, days or months they are. */
    const struct slice *units;       /* Custom units to show even where they are zero. */
    size_t unit_count;
};

/* {rows, total, from, to, as_of, partial}. A rollup counts whole if it starts in the range. */
MUST_USE enum status report_usage(struct ledger *ledger, const struct report_query *query,
                                  json_t **out, struct problem *problem);

/* {events, next}: up to `limit` calls and adjustments that are still retained, oldest first, with
 * sequences above `after`. `next` is the `after` of the following page, or null. A page that had to
 * pass over damaged records also has `damaged: true`. */
MUST_USE enum status report_events(struct ledger *ledger, const struct usage_filter *filter,
                                   uint64_t after, size_t limit, json_t **out,
                                   struct problem *problem);
