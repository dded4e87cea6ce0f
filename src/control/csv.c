#include "control/csv.h"

/* Where some spreadsheets end a cell. One that does not split at commas ignores the quotes too. */
#define OTHER_SEPARATORS ";\t\r\n"

static bool is_formula(const char *text)
{
    text += strspn(text, " \t\"");
    /* Money is a string, and may be negative. */
    if (*text == '-')
        return text[1 + strspn(text + 1, G_CSET_DIGITS ".")] != '\0';
    return *text && strchr("=+@", *text);
}

static void append_text(struct buffer *out, struct slice text)
{
    bool is_quoted = strpbrk(text.data, "\"," OTHER_SEPARATORS) != NULL;
    buffer_append(out, is_quoted ? SLICE("\"") : SLICE(""));
    for (size_t index = 0; index < text.length; index++) {
        bool may_begin_cell = index == 0 || strchr(OTHER_SEPARATORS, text.data[index - 1]);
        if (may_begin_cell && is_formula(text.data + index))
            buffer_append_byte(out, '\'');
        if (text.data[index] == '"')
            buffer_append_byte(out, '"');
        buffer_append_byte(out, text.data[index]);
    }
    buffer_append(out, is_quoted ? SLICE("\"") : SLICE(""));
}

/* Adds the row's cells to `cells`, by their columns' names. */
static void flatten(json_t *cells, json_t *row)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(row, name, value)
    {
        if (!json_is_object(value))
            json_object_set(cells, name, value);
        const char *inner_name = NULL;
        json_t *inner = NULL;
        json_object_foreach(value, inner_name, inner)
        {
            g_autofree char *whole = g_strconcat(name, ".", inner_name, NULL);
            json_object_set(cells, whole, inner);
        }
    }
}

/* With no cells, the line of names. */
static void append_line(struct buffer *out, json_t *columns, const json_t *cells)
{
    struct slice separator = {0};
    for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *cell = json_object_get(cells, name);
        buffer_append(out, separator);
        separator = SLICE(",");
        if (!cells || json_is_string(cell))
            append_text(out, cells ? json_slice(cell) : slice_of(name));
        else if (cell && !json_is_null(cell))
            json_append(out, cell);
    }
    buffer_append(out, SLICE("\r\n"));
}

enum status csv_append_report(struct buffer *out, json_t *report, struct problem *problem)
{
    const json_t *late = json_array_get(json_object_get(report, "nodes_behind"), 0);
    if (late)
        return problem_set(problem, ERROR_UNAVAILABLE,
                           "the report would be partial, since node %s is behind; try again",
                           json_string_value(json_object_get(late, "id")));
    if (json_is_true(json_object_get(report, "partial")) && json_object_get(report, "node"))
        return problem_at(problem, ERROR_UNPROCESSABLE, "node",
                          "each node has only its own events; ask for this one's with node=%s",
                          json_string_value(json_object_get(report, "node")));
    if (json_is_true(json_object_get(report, "partial")))
        return problem_set(problem, ERROR_UNAVAILABLE, "the report would be partial; try again");
    json_t *rows = json_object_get(report, "rows") ?: json_object_get(report, "events") ?: json_object_get(report, "items");
    g_autoptr(json_t) columns = json_object();
    for (size_t index = 0; index < json_array_size(rows); index++)
        flatten(columns, json_array_get(rows, index));
    if (json_array_size(rows) == 0)
        flatten(columns, json_object_get(report, "total"));
    if (json_object_size(columns))
        append_line(out, columns, NULL);
    for (size_t index = 0; index < json_array_size(rows); index++) {
        g_autoptr(json_t) cells = json_object();
        flatten(cells, json_array_get(rows, index));
        append_line(out, columns, cells);
    }
    return OK;
}
