/* sheet.h: reads CSV as spreadsheets save it: with commas, semicolons, tabs or bars, with a
 * byte-order mark, with titles above the header, and with empty rows. */
#pragma once

#include "base/status.h"

enum { SHEET_COLUMNS_MAX = 256 };

struct sheet_row {
    size_t number;             /* As a spreadsheet counts them. */
    const struct slice *cells; /* Trimmed, and valid during the visit. They may not be UTF-8. */
    size_t count;
};

struct sheet {
    struct slice text;
    const char *encoding; /* NULL is UTF-8. A byte-order mark overrides it. */
    const char *heading;  /* The header is the first row that has this cell, in any case. */
    enum status (*on_header)(void *context, const struct sheet_row *row, struct problem *problem);
    enum status (*on_row)(void *context, const struct sheet_row *row, struct problem *problem);
    void *context;
};

/* Stops at the first failure. */
MUST_USE enum status sheet_read(const struct sheet *sheet, struct problem *problem);
