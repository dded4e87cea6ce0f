#include "control/sheet.h"

#include <csv.h>
#include <glib.h>

enum { HEADER_SEARCH_BYTES = 64 * 1024 };

struct parsing {
    const struct sheet *sheet;
    bool searching; /* Only looks for the header, and tells nobody. */
    bool has_header;
    int last_ending;
    size_t number;
    size_t count;
    struct slice cells[SHEET_COLUMNS_MAX];
    struct buffer bytes;
    enum status status;
    struct problem *problem;
};

/* Text that was pasted from a page brings no-break spaces with it. */
static struct slice trim(struct slice text)
{
    const struct slice space = SLICE("\u00a0");
    for (;;) {
        text = slice_trim(text);
        if (slice_starts_with(text, space))
            text = slice_skip(text, space.length);
        else if (text.length >= space.length &&
                 slice_equal(slice_skip(text, text.length - space.length), space))
            text.length -= space.length;
        else
            return text;
    }
}

static void end_cell(void *data, size_t length, void *context)
{
    struct parsing *parsing = context;
    struct slice cell = trim((struct slice){data, length});
    if (parsing->count < SHEET_COLUMNS_MAX) {
        parsing->cells[parsing->count++].length = cell.length;
        buffer_append(&parsing->bytes, cell);
    } else if (cell.length && parsing->status == OK && !parsing->searching) {
        parsing->status =
            problem_set(parsing->problem, ERROR_INVALID, "row %zu has more than %d columns",
                        parsing->number, SHEET_COLUMNS_MAX);
    }
}

static enum status visit_row(struct parsing *parsing)
{
    const struct sheet *sheet = parsing->sheet;
    struct sheet_row row = {parsing->number, parsing->cells, parsing->count};
    const char *next = parsing->bytes.data;
    bool is_header = false;
    for (struct slice *cell = parsing->cells; cell < parsing->cells + parsing->count; cell++) {
        cell->data = next;
        next += cell->length;
        is_header = is_header || slice_equal_folded(*cell, slice_of(sheet->heading));
    }
    if (parsing->has_header)
        return parsing->searching ? OK : sheet->on_row(sheet->context, &row, parsing->problem);
    parsing->has_header = is_header;
    return is_header && !parsing->searching
               ? sheet->on_header(sheet->context, &row, parsing->problem)
               : OK;
}

static void end_row(int ending, void *context)
{
    struct parsing *parsing = context;
    if (parsing->status == OK && parsing->bytes.length)
        parsing->status = visit_row(parsing);
    /* libcsv reports both halves of a CRLF. */
    parsing->number += parsing->count || parsing->last_ending != '\r' || ending != '\n';
    parsing->last_ending = ending;
    parsing->count = parsing->bytes.length = 0;
}

static void parse(struct parsing *parsing, struct slice text, char separator)
{
    struct csv_parser parser;
    REQUIRE(csv_init(&parser,
                     CSV_REPALL_NL | (parsing->searching ? 0 : CSV_STRICT | CSV_STRICT_FINI)) == 0);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, HEADER_SEARCH_BYTES);
    parsing->number = 1;
    bool good =
        csv_parse(&parser, text.data, text.length, end_cell, end_row, parsing) == text.length &&
        csv_fini(&parser, end_cell, end_row, parsing) == 0;
    if (!good && parsing->status == OK)
        parsing->status = problem_set(
            parsing->problem, ERROR_INVALID,
            "row %zu, column %zu: a quote is not closed, or is not doubled inside a quoted cell",
            parsing->number, parsing->count + 1);
    csv_free(&parser);
    buffer_free(&parsing->bytes);
}

static enum status read_decoded(const struct sheet *sheet, struct slice text,
                                struct problem *problem)
{
    for (const char *separator = ",;\t|"; *separator; separator++) {
        struct parsing parsing = {.sheet = sheet, .searching = true, .problem = problem};
        parse(&parsing, slice_take(text, HEADER_SEARCH_BYTES), *separator);
        if (!parsing.has_header)
            continue;
        parsing = (struct parsing){.sheet = sheet, .problem = problem};
        parse(&parsing, text, *separator);
        return parsing.status;
    }
    if (slice_starts_with(text, SLICE("PK\3\4")))
        return problem_set(problem, ERROR_INVALID, "this is a workbook; save its sheet as CSV");
    return problem_set(problem, ERROR_INVALID,
                       "the file needs a header row with a column named %s%s", sheet->heading,
                       text.length > HEADER_SEARCH_BYTES ? " in its first 64 KiB" : "");
}

enum status sheet_read(const struct sheet *sheet, struct problem *problem)
{
    const struct slice mark = SLICE("\xef\xbb\xbf");
    struct slice text = sheet->text;
    if (slice_starts_with(text, mark))
        return read_decoded(sheet, slice_skip(text, mark.length), problem);
    bool is_wide =
        slice_starts_with(text, SLICE("\xff\xfe")) || slice_starts_with(text, SLICE("\xfe\xff"));
    const char *encoding = is_wide ? "UTF-16" : sheet->encoding;
    if (!encoding || text.length == 0)
        return read_decoded(sheet, text, problem);
    g_autoptr(GError) error = NULL;
    gsize length = 0;
    g_autofree char *decoded =
        g_convert(text.data, (gssize)text.length, "UTF-8", encoding, NULL, &length, &error);
    if (!decoded)
        return problem_at(problem, ERROR_INVALID, "encoding", "%s", error->message);
    return read_decoded(sheet, (struct slice){decoded, length}, problem);
}
