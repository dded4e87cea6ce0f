#include "store/parcels.h"

#include <glib.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/varint.h"
#include "store/bundles.h"
#include "store/migrations.h"
#include "store/postgres_values.h"
#include "store/rows.h"

enum {
    UNPACK_AFTER_MS = 300000,
    ABANDONED_AFTER_MS = 360000,
    FULL_LINES = 16384,
    OVERFULL_LINES = 4 * FULL_LINES,
};

/* In the order of the view. */
static const size_t daily_figures[] = {STORED_REQUESTS, STORED_IN, STORED_OUT, STORED_4XX,
                                       STORED_5XX};

/* Parcels are not compressed, since most live for seconds. */
const char parcels_schema[] = ONLY_SHARED
    "CREATE TABLE parcels (node BIGINT, shelf BIGINT, sequence BIGINT, made_ms BIGINT NOT NULL,"
    "  lines BIGINT NOT NULL, rollups BYTEA NOT NULL, counters BYTEA NOT NULL,"
    "  daily BYTEA NOT NULL, PRIMARY KEY (node, shelf, sequence));"
    "ALTER TABLE parcels ALTER rollups SET STORAGE EXTERNAL, ALTER counters SET STORAGE EXTERNAL,"
    "  ALTER daily SET STORAGE EXTERNAL;"

    "CREATE OR REPLACE VIEW api_usage_daily AS SELECT nullif(tenant, '') AS tenant,"
    "  DATE '1970-01-01' + CAST(slot_ms / 86400000 AS integer) AS date,"
    "  nullif(route, '') AS endpoint, nullif(plan, '') AS plan, sum(requests) AS requests,"
    "  sum(bytes_in) AS bytes_in, sum(bytes_out) AS bytes_out, sum(errors_4xx) AS errors_4xx,"
    "  sum(errors_5xx) AS errors_5xx"
    " FROM (SELECT tenant, route, plan, slot_ms, requests, bytes_in, bytes_out, errors_4xx,"
    "   errors_5xx FROM rollups WHERE level = 3"
    "  UNION ALL SELECT line ->> 0, line ->> 1, line ->> 2, (line -> 3)::bigint,"
    "   (line -> 4)::bigint, (line -> 5)::bigint, (line -> 6)::bigint, (line -> 7)::bigint,"
    "   (line -> 8)::bigint FROM parcels,"
    "   jsonb_array_elements(('[' || convert_from(daily, 'UTF8') || ']')::jsonb) AS line) AS days"
    " GROUP BY slot_ms, days.tenant, route, days.plan";

int shelf_of_tenant(struct slice tenant)
{
    return shelf_of_counter(ID_OF(tenant));
}

int shelf_of_counter(struct id counter)
{
    return (int)(counter.low % SHELF_COUNT);
}

static void add_daily_line(struct buffer *out, const struct stored_rollup *row)
{
    static const size_t labels[] = {STORED_TENANT, STORED_ROUTE, STORED_PLAN};
    struct arena arena = {0};
    buffer_append(out, out->length ? SLICE(",[") : SLICE("["));
    for (size_t index = 0; index < COUNT_OF(labels); index++) {
        struct slice label = row->labels[labels[index]];
        json_append_string(out, label.length ? postgres_escape(&arena, label) : SLICE(""));
        buffer_append_byte(out, ',');
    }
    buffer_append_integer(out, slot_start(row->bucket_ms, DAY_MS));
    for (size_t index = 0; index < COUNT_OF(daily_figures); index++) {
        buffer_append_byte(out, ',');
        buffer_append_integer(out, row->figures[daily_figures[index]]);
    }
    buffer_append_byte(out, ']');
    arena_free(&arena);
}

void parcel_add_rollup(struct parcel *parcel, const struct stored_rollup *row)
{
    enum { OTHER_NUMBERS = 6 };
    size_t room = (size_t)(OTHER_NUMBERS + STORED_LABELS + STORED_FIGURES) * VARINT_MAX +
                  row->named.length + row->latencies.length;
    for (size_t label = 0; label < STORED_LABELS; label++)
        room += row->labels[label].length;
    uint64_t mask = 0;
    for (size_t figure = 0; figure < STORED_FIGURES; figure++)
        mask |= (uint64_t)(row->figures[figure] != 0) << figure;

    char *start = buffer_reserve(&parcel->rollups, room);
    char *end = put_signed(start, row->bucket_ms);
    for (size_t label = 0; label < STORED_LABELS; label++)
        end = put_text(end, row->labels[label]);
    end = put_unsigned(put_unsigned(put_signed(end, row->calls), row->first_sequence), mask);
    for (; mask; mask &= mask - 1)
        end = put_signed(end, row->figures[__builtin_ctzll(mask)]);
    end = put_text(put_text(end, row->named), row->latencies);
    parcel->rollups.length += (size_t)(end - start);
    add_daily_line(&parcel->daily, row);
    parcel->lines++;
}

static struct stored_rollup get_rollup(struct input *input)
{
    struct stored_rollup row = {.bucket_ms = get_signed(input)};
    for (size_t label = 0; label < STORED_LABELS; label++)
        row.labels[label] = get_text(input);
    row.calls = get_signed(input);
    row.first_sequence = get_unsigned(input);
    for (uint64_t mask = get_below(input, UINT64_C(1) << STORED_FIGURES); mask; mask &= mask - 1)
        row.figures[__builtin_ctzll(mask)] = get_signed(input);
    row.named = get_text(input);
    row.latencies = get_text(input);
    return row;
}

void parcel_add_counter(struct parcel *parcel, const struct counter_sum *sum)
{
    sum_pack(&parcel->counters, sum);
    parcel->lines++;
}

static bool check_input(struct books *books, const struct input *input)
{
    if (input->broken)
        sql_fail(books->transaction, ERROR_INTERNAL, "a row of the table parcels is damaged");
    return !input->broken;
}

static bool is_in_range(const struct rollup_range *range, const struct stored_rollup *row)
{
    return row->bucket_ms >= range->from_ms && row->bucket_ms < range->to_ms &&
           (!range->tenant || slice_equal(*range->tenant, row->labels[STORED_TENANT]));
}

/* A NULL range takes all. */
static void visit_rollups(struct books *books, struct slice bytes, const struct rollup_range *range,
                          rollup_visitor *visit, void *context)
{
    for (struct input input = input_of(bytes); input.left;) {
        struct stored_rollup row = get_rollup(&input);
        if (check_input(books, &input) && (!range || is_in_range(range, &row)))
            visit(context, &row);
    }
}

struct sum_filter {
    int64_t ending_after_ms;
    GHashTable *counters; /* NULL for all. */
};

static void visit_counters(struct books *books, struct slice bytes, struct sum_filter filter,
                           counter_visitor *visit, void *context)
{
    for (struct input input = input_of(bytes); input.left;) {
        struct counter_sum sum = sum_unpack(&input);
        if (check_input(books, &input) && sum.until_ms > filter.ending_after_ms &&
            (!filter.counters || g_hash_table_contains(filter.counters, &sum.counter)))
            visit(context, &sum);
    }
}

void books_put_parcel(struct books *books, struct parcel_label label, struct parcel *parcel)
{
    if (!parcel->lines)
        return;
    struct statement *put =
        sql_for_node(books->transaction, books->node,
                     "INSERT INTO parcels VALUES ($1, $2, $3, $4, $5, $6, $7, $8)");
    sql_bind_integer(put, label.shelf);
    sql_bind_integer(put, (int64_t)label.sequence);
    sql_bind_integer(put, label.made_ms);
    sql_bind_integer(put, parcel->lines);
    struct buffer *contents[] = {&parcel->rollups, &parcel->counters, &parcel->daily};
    for (size_t index = 0; index < COUNT_OF(contents); index++)
        sql_bind_bytes(put, buffer_slice(contents[index]));
    sql_send(put);
    for (size_t index = 0; index < COUNT_OF(contents); index++)
        buffer_free(contents[index]);
}

static int read_shelf(struct statement *query)
{
    return (int)((uint64_t)sql_integer(query) % SHELF_COUNT);
}

bool books_read_shelves(struct books *books, struct shelf shelves[SHELF_COUNT])
{
    struct statement *query = sql_for_node(books->transaction, books->node,
                                           "SELECT shelf, count(*), sum(lines), max(lines)"
                                           " FROM parcels WHERE node = $1 GROUP BY shelf");
    bool found = false;
    for (; sql_step(query); found = true) {
        struct shelf *shelf = &shelves[read_shelf(query)];
        shelf->parcels = sql_integer(query);
        shelf->lines = sql_integer(query);
        shelf->most_lines = sql_integer(query);
    }
    return found;
}

struct parcel_label books_clear_shelf(struct books *books, int shelf, rollup_visitor *visit_rollup,
                                      counter_visitor *visit_counter, void *context)
{
    struct statement *query = sql_for_node(
        books->transaction, books->node,
        "WITH taken AS (DELETE FROM parcels WHERE node = $1 AND shelf = $2 RETURNING"
        " sequence, made_ms, rollups, counters) SELECT * FROM taken ORDER BY sequence");
    sql_bind_integer(query, shelf);
    struct parcel_label label = {.shelf = shelf, .made_ms = NEVER_MS};
    while (sql_step(query)) {
        label.sequence = (uint64_t)sql_integer(query);
        int64_t made_ms = sql_integer(query);
        label.made_ms = MIN(label.made_ms, made_ms);
        visit_rollups(books, sql_bytes(query), NULL, visit_rollup, context);
        visit_counters(books, sql_bytes(query), (struct sum_filter){.ending_after_ms = INT64_MIN},
                       visit_counter, context);
    }
    return label;
}

bool books_find_due_shelf(struct books *books, struct due_shelf *out)
{
    struct statement *query = sql_for_node(
        books->transaction, books->node,
        "SELECT node, shelf, lines FROM parcels WHERE (node = $1 AND lines >= $2) "
        "OR " DATABASE_NOW_MS
        " - made_ms > CASE WHEN node = $1 THEN $3 ELSE $4 END ORDER BY lines DESC LIMIT 1");
    sql_bind_integer(query, FULL_LINES);
    sql_bind_integer(query, UNPACK_AFTER_MS);
    sql_bind_integer(query, ABANDONED_AFTER_MS);
    if (!sql_step(query))
        return false;
    out->node = (uint64_t)sql_integer(query);
    out->shelf = read_shelf(query);
    out->is_overfull = sql_integer(query) >= OVERFULL_LINES;
    return true;
}

#define ON_SHELVES                                                                       \
    " FROM parcels WHERE ($1 = 0 OR node = $1) AND $2 >> CAST(shelf AS integer) & 1 = 1" \
    " ORDER BY node, shelf, sequence"

void books_each_parcelled(struct books *books, const struct rollup_range *range, unsigned shelves,
                          rollup_visitor *visit, void *context)
{
    if (!sql_is_shared(books->transaction))
        return;
    struct statement *query = sql_for_node(books->transaction, range->own_node ? books->node : 0,
                                           "SELECT rollups" ON_SHELVES);
    sql_bind_integer(query, range->tenant ? 1U << shelf_of_tenant(*range->tenant) : shelves);
    while (sql_step(query))
        visit_rollups(books, sql_bytes(query), range, visit, context);
}

void books_each_parcelled_sum(struct books *books, const struct sum_search *search,
                              counter_visitor *visit, void *context)
{
    if (!sql_is_shared(books->transaction))
        return;
    g_autoptr(GHashTable) wanted = search->counters ? g_hash_table_new(id_hash, id_match) : NULL;
    unsigned shelves = wanted ? 0 : ALL_SHELVES;
    for (size_t index = 0; wanted && index < search->count; index++) {
        g_hash_table_add(wanted, (void *)&search->counters[index]);
        shelves |= 1U << shelf_of_counter(search->counters[index]);
    }
    struct statement *query =
        sql_for_node(books->transaction, wanted ? 0 : books->node, "SELECT counters" ON_SHELVES);
    sql_bind_integer(query, shelves);
    while (sql_step(query))
        visit_counters(books, sql_bytes(query),
                       (struct sum_filter){search->ending_after_ms, wanted}, visit, context);
}
