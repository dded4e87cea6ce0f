/* export_rows.h: an event as one flat row, with the same columns everywhere. */
#pragma once

#include "ledger/event.h"

enum row_format {
    ROWS_CLICKHOUSE, /* TabSeparated. */
    ROWS_POSTGRES,   /* COPY's text. */
    ROWS_JSON,
};

/* With its line end. */
void row_append(struct buffer *out, enum row_format format, const struct event *event,
                uint64_t node);

/* The columns in brackets, in the order of the rows: for CREATE TABLE, or only their names. */
void row_append_columns(struct buffer *out, enum row_format format, bool with_types);
