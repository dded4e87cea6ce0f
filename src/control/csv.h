/* csv.h: rows of a report as CSV (RFC 4180). */
#pragma once

#include "base/json.h"
#include "base/status.h"

#define CSV_TYPE SLICE("text/csv; charset=utf-8")

/* The `rows` of a usage report, or the `events` or `items` of a page. The columns are all of their
 * members, with "outer.inner" for those of a nested object. Text that a spreadsheet would run as a
 * formula gets an apostrophe before it. Refuses a partial report, since CSV could not say that it
 * is one.
 */
MUST_USE enum status csv_append_report(struct buffer *out, json_t *report, struct problem *problem);
