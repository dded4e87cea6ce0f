/* lines.h: an invoice's lines as JSON. `lines` is always an array of struct line. */
#pragma once

#include "billing/worksheet.h"

/* Appends what the worksheet comes to beyond `billed`, and returns the new `billed`. That is empty
 * for a period that has never been billed; for any other the lines are late. */
struct slice lines_add_unbilled(GArray *lines, const struct worksheet *worksheet,
                                struct slice billed, struct arena *arena);

/* `closed_ms` is NEVER_MS for a preview. */
json_t *lines_to_invoice(const GArray *lines, struct slice tenant, struct billing_period period,
                         int64_t closed_ms);

json_t *line_description(const struct line *line);
