#include "billing/export_rows.h"

#include <inttypes.h>

#include "base/amount.h"
#include "ledger/render.h"

/* Later figures go in `details`, so that a newer Stint can fill an older table. */
enum { COLUMN_FIGURES = FIGURE_UPSTREAM_MS + 1 };

enum column_type { COLUMN_TEXT, COLUMN_NUMBER, COLUMN_MONEY, COLUMN_TIME, COLUMN_JSON };

static const char *const type_names[][ROWS_JSON] = {
    [COLUMN_TEXT] = {"String", "text"},
    [COLUMN_NUMBER] = {"Int64", "bigint"},
    [COLUMN_MONEY] = {"Decimal(38, 9)", "numeric"},
    [COLUMN_TIME] = {"DateTime('UTC')", "timestamptz"},
    [COLUMN_JSON] = {"String", "jsonb"},
};

struct row {
    struct buffer *out;
    enum row_format format;
    enum { SHOWS_VALUES, SHOWS_NAMES, SHOWS_TYPES } shows;
    bool has_begun;
};

/* Returns whether the value must follow. */
static bool begin_column(struct row *row, const char *name, enum column_type type)
{
    bool is_tabbed = row->shows == SHOWS_VALUES && row->format != ROWS_JSON;
    if (row->has_begun)
        buffer_append_byte(row->out, is_tabbed ? '\t' : ',');
    row->has_begun = true;
    if (is_tabbed)
        return true;
    buffer_append_byte(row->out, '"');
    buffer_append(row->out, slice_of(name));
    buffer_append(row->out, row->shows == SHOWS_VALUES ? SLICE("\":") : SLICE("\""));
    if (row->shows == SHOWS_TYPES)
        buffer_format(row->out, " %s", type_names[type][row->format]);
    return row->shows == SHOWS_VALUES;
}

/* PostgreSQL refuses a zero byte or bad UTF-8, and one such name would stop the export for good. */
static void append_escaped(struct buffer *out, struct slice text)
{
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};
    g_autofree char *valid = NULL;
    if (text.length && !g_utf8_validate_len(text.data, text.length, NULL)) {
        valid = g_utf8_make_valid(text.data, (gssize)text.length);
        text = slice_of(valid);
    }
    for (size_t index = 0; index < text.length; index++) {
        unsigned char byte = (unsigned char)text.data[index];
        bool is_special = byte < sizeof letters && letters[byte];
        if (is_special)
            buffer_append_byte(out, '\\');
        buffer_append(out, (struct slice){is_special ? &letters[byte] : &text.data[index], 1});
    }
}

static void add_text(struct row *row, const char *name, struct slice text)
{
    if (!begin_column(row, name, COLUMN_TEXT))
        return;
    if (row->format == ROWS_JSON)
        json_append_string(row->out, text);
    else
        append_escaped(row->out, text);
}

static void add_number(struct row *row, const char *name, int64_t number)
{
    if (begin_column(row, name, COLUMN_NUMBER))
        buffer_append_integer(row->out, number);
}

static void append_quote(const struct row *row)
{
    if (row->format == ROWS_JSON)
        buffer_append_byte(row->out, '"');
}

static void add_money(struct row *row, const char *name, int64_t nanos)
{
    if (!begin_column(row, name, COLUMN_MONEY))
        return;
    append_quote(row);
    money_append(row->out, nanos);
    append_quote(row);
}

static void add_time(struct row *row, int64_t time_ms)
{
    if (!begin_column(row, "time", COLUMN_TIME))
        return;
    append_quote(row);
    if (row->format == ROWS_CLICKHOUSE)
        buffer_format(row->out, "%010" PRId64, CLAMP(time_ms / SECOND_MS, 0, UINT32_MAX));
    else
        time_append(row->out, time_ms);
    append_quote(row);
}

/* jsonb refuses \u0000. */
static void set_text(json_t *object, const char *name, struct slice text)
{
    g_autofree char *valid = text.length ? g_utf8_make_valid(text.data, (gssize)text.length) : NULL;
    if (valid)
        json_object_set_new(object, name, json_string(valid));
}

/* NULL for most events. */
static json_t *details_of(const struct event *event)
{
    int64_t rest[FIGURE_COUNT] = {0};
    bool any = event->named_count || event->author.length || event->reason.length ||
               event->dedup_id.length;
    for (size_t figure = COLUMN_FIGURES; figure < FIGURE_COUNT; figure++) {
        rest[figure] = figure_info[figure].style == STYLE_HIDDEN ? 0 : event->figures[figure];
        any = any || rest[figure];
    }
    if (!any)
        return NULL;
    json_t *details = json_object();
    render_figures(details, rest, false);
    set_text(details, "author", event->author);
    set_text(details, "reason", event->reason);
    set_text(details, "dedup_id", event->dedup_id);
    render_named(details, event->named, event->named_count);
    return details;
}

static void add_details(struct row *row, const struct event *event)
{
    if (!begin_column(row, "details", COLUMN_JSON))
        return;
    g_autoptr(json_t) details = details_of(event);
    struct buffer text = {0};
    if (details)
        json_append(&text, details);
    struct slice written = details ? buffer_slice(&text) : SLICE("{}");
    if (row->format == ROWS_JSON)
        buffer_append(row->out, written);
    else
        append_escaped(row->out, written);
    buffer_free(&text);
}

static void add_columns(struct row *row, const struct event *event, uint64_t node)
{
    enum { NODE_DIGITS = 16 };
    char id[NODE_DIGITS + sizeof "-18446744073709551615"];
    g_snprintf(id, sizeof id, "%016" PRIx64 "-%" PRIu64, node, event->hold ?: event->sequence);
    add_text(row, "id", slice_of(id));
    add_text(row, "node", (struct slice){id, NODE_DIGITS});
    add_number(row, "sequence", (int64_t)event->sequence);
    add_text(row, "kind", slice_of(event_kind_names[event->kind]));
    add_time(row, event->time_ms);
    add_number(row, "time_ms", event->time_ms);
    for (size_t label = 0; label < LABEL_COUNT; label++)
        add_text(row, label_names[label], event->labels[label]);
    add_text(row, "outcome", slice_of(outcome_names[event->outcome]));
    add_number(row, "status", event->status);
    add_number(row, "latency_us", event->latency_us);
    for (size_t figure = 0; figure < COLUMN_FIGURES; figure++) {
        const struct figure_info *info = &figure_info[figure];
        (info->style == STYLE_MONEY ? add_money : add_number)(row, info->name,
                                                              event->figures[figure]);
    }
    add_details(row, event);
}

void row_append(struct buffer *out, enum row_format format, const struct event *event,
                uint64_t node)
{
    if (format == ROWS_JSON)
        buffer_append_byte(out, '{');
    add_columns(&(struct row){.out = out, .format = format}, event, node);
    buffer_append(out, format == ROWS_JSON ? SLICE("}\n") : SLICE("\n"));
}

void row_append_columns(struct buffer *out, enum row_format format, bool with_types)
{
    struct row row = {out, format, .shows = with_types ? SHOWS_TYPES : SHOWS_NAMES};
    buffer_append_byte(out, '(');
    add_columns(&row, &(struct event){0}, 0);
    buffer_append_byte(out, ')');
}
