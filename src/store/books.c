/* books.c: the ledger's schema, and all of its tables but the rollups. */
#include "store/books.h"

#include <glib.h>

#include "store/bundles.h"
#include "store/migrations.h"
#include "store/parcels.h"
#include "store/rows.h"

const char books_schema[] =
    "CREATE TABLE nodes ("
    "  node BIGINT PRIMARY KEY, sequence BIGINT NOT NULL, segment BIGINT NOT NULL,"
    "  segment_offset BIGINT NOT NULL, latest_ms BIGINT NOT NULL, pruned_ms BIGINT NOT NULL);"

    "CREATE TABLE segments ("
    "  node BIGINT, number BIGINT, first_sequence BIGINT NOT NULL, last_sequence BIGINT NOT NULL,"
    "  earliest_ms BIGINT NOT NULL, latest_ms BIGINT NOT NULL,"
    "  PRIMARY KEY (node, number)) CLUSTERED;"

    "CREATE TABLE open_holds ("
    "  node BIGINT, sequence BIGINT, record BYTEA NOT NULL,"
    "  PRIMARY KEY (node, sequence)) CLUSTERED;"

    "CREATE TABLE counters ("
    "  node BIGINT, until_ms BIGINT, counter_high BIGINT, counter_low BIGINT,"
    "  each_table BIGINT NOT NULL, kind BIGINT NOT NULL, amount BIGINT NOT NULL,"
    "  first_sequence BIGINT NOT NULL,"
    "  PRIMARY KEY (node, until_ms, counter_high, counter_low)) CLUSTERED;"

    /* Ordered by time first, so that a commit rewrites only the pages of the current hour and day.
     * `slot_ms` is the UTC hour of the bucket. */
    "CREATE TABLE rollups ("
    "  level BIGINT, slot_ms BIGINT, tenant TEXT, bucket_ms BIGINT, project TEXT, key_name TEXT,"
    "  user_name TEXT, plan TEXT, route TEXT, upstream TEXT, model TEXT, node BIGINT,"
    "  calls BIGINT, first_sequence BIGINT, requests BIGINT, credits BIGINT, refused BIGINT,"
    "  errors_4xx BIGINT, errors_5xx BIGINT, estimated BIGINT, unknown BIGINT, bytes_in BIGINT,"
    "  bytes_out BIGINT, input_tokens BIGINT, cached_input_tokens BIGINT,"
    "  cache_write_tokens BIGINT, output_tokens BIGINT, usd BIGINT, upstream_ms BIGINT,"
    "  upstream_requests BIGINT, upstream_credits BIGINT, unbilled_requests BIGINT,"
    "  unbilled_credits BIGINT, unbilled_input_tokens BIGINT, unbilled_output_tokens BIGINT,"
    "  unbilled_usd BIGINT, unpriced BIGINT, truncated BIGINT, oversized BIGINT,"
    "  blocked_model BIGINT, cache_hits BIGINT, saved_usd BIGINT, named BYTEA, latencies BYTEA,"
    "  PRIMARY KEY (level, slot_ms, tenant, bucket_ms, project, key_name, user_name, plan, route,"
    "               upstream, model, node)) CLUSTERED;"

    /* Where to look for one tenant's rollups: a bit for each hour of the day that has some. */
    "CREATE TABLE tenant_days ("
    "  tenant TEXT, day_ms BIGINT, hours BIGINT NOT NULL,"
    "  PRIMARY KEY (tenant, day_ms)) CLUSTERED";

/* An entry of PostgreSQL's indexes has no room for eight long labels, so rollups are found by their
 * hash. Each node has its own rows in `tenant_days` too, so that shipments never wait for each
 * other. Pages keep room for the next version of a row that changes every second. */
const char shared_books_schema[] = ONLY_SHARED
    "ALTER TABLE rollups DROP CONSTRAINT rollups_pkey, REPLICA IDENTITY FULL;"
    "ALTER TABLE rollups SET (fillfactor = 70);"
    "CREATE INDEX rollups_by_key ON rollups (level, slot_ms, tenant, bucket_ms, " ROLLUP_HASH ");"
    "ALTER TABLE counters SET (fillfactor = 70);"
    "CREATE INDEX counters_by_name ON counters (counter_high, counter_low, until_ms);"
    "ALTER TABLE tenant_days ADD node BIGINT NOT NULL DEFAULT 0,"
    "  DROP CONSTRAINT tenant_days_pkey, ADD PRIMARY KEY (tenant, day_ms, node);"

    "CREATE VIEW api_usage_daily AS SELECT nullif(tenant, '') AS tenant,"
    "  DATE '1970-01-01' + CAST(slot_ms / 86400000 AS integer) AS date,"
    "  nullif(route, '') AS endpoint, nullif(plan, '') AS plan, sum(requests) AS requests,"
    "  sum(bytes_in) AS bytes_in, sum(bytes_out) AS bytes_out, sum(errors_4xx) AS errors_4xx,"
    "  sum(errors_5xx) AS errors_5xx"
    " FROM rollups WHERE level = 3 GROUP BY slot_ms, rollups.tenant, route, rollups.plan";

struct books books_begin(struct store *store, enum store_access access, uint64_t node)
{
    return (struct books){
        access == STORE_READ_WRITE ? sql_begin_turn(store, node) : sql_begin(store, access), node};
}

enum status books_end(struct books *books, struct problem *problem)
{
    return sql_end(books->transaction, problem);
}

bool books_failed(const struct books *books)
{
    return sql_failed(books->transaction);
}

bool books_are_shared(const struct books *books)
{
    return sql_is_shared(books->transaction);
}

int64_t books_now_ms(struct books *books)
{
    return sql_now_ms(books->transaction);
}

void books_progress(struct books *books, struct progress *out)
{
    struct statement *query =
        sql_for_node(books->transaction, books->node,
                     "SELECT sequence, segment, segment_offset, latest_ms, pruned_ms FROM nodes"
                     " WHERE node = $1");
    while (sql_step(query)) {
        out->position.sequence = (uint64_t)sql_integer(query);
        out->position.segment = (uint64_t)sql_integer(query);
        out->position.offset = (size_t)sql_integer(query);
        out->latest_ms = sql_integer(query);
        out->pruned_ms = sql_integer(query);
    }
}

void books_advance(struct books *books, uint64_t previous, const struct progress *progress)
{
    struct statement *put = sql_for_node(
        books->transaction, books->node,
        "INSERT INTO nodes VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (node) DO UPDATE"
        " SET sequence = $2, segment = $3, segment_offset = $4, latest_ms = $5,"
        " pruned_ms = $6 WHERE nodes.sequence = $7");
    sql_bind_integer(put, (int64_t)progress->position.sequence);
    sql_bind_integer(put, (int64_t)progress->position.segment);
    sql_bind_integer(put, (int64_t)progress->position.offset);
    sql_bind_integer(put, progress->latest_ms);
    sql_bind_integer(put, progress->pruned_ms);
    sql_bind_integer(put, (int64_t)previous);
    if (sql_run(put) != 1)
        sql_fail(books->transaction, ERROR_CONFLICT,
                 "another process has folded this node's journal into the store");
}

void books_prune_counters(struct books *books, int64_t ended_by_ms)
{
    struct statement *prune = sql_for_node(
        books->transaction, books->node, "DELETE FROM counters WHERE node = $1 AND until_ms <= $2");
    sql_bind_integer(prune, ended_by_ms);
    sql_send(prune);
    books_prune_bundles(books, ended_by_ms);
}

void books_put_segment(struct books *books, const struct segment_summary *segment)
{
    struct statement *put = sql_for_node(
        books->transaction, books->node,
        "INSERT INTO segments VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (node, number)"
        " DO UPDATE SET last_sequence = $4, earliest_ms = $5, latest_ms = $6");
    sql_bind_integer(put, (int64_t)segment->number);
    sql_bind_integer(put, (int64_t)segment->first_sequence);
    sql_bind_integer(put, (int64_t)segment->last_sequence);
    sql_bind_integer(put, segment->earliest_ms);
    sql_bind_integer(put, segment->latest_ms);
    sql_send(put);
}

void books_forget_segments(struct books *books, uint64_t below_number)
{
    struct statement *forget = sql_for_node(books->transaction, books->node,
                                            "DELETE FROM segments WHERE node = $1 AND number < $2");
    sql_bind_integer(forget, (int64_t)below_number);
    sql_send(forget);
}

void books_each_segment(struct books *books,
                        void (*visit)(void *context, const struct segment_summary *segment),
                        void *context)
{
    struct statement *query = sql_for_node(
        books->transaction, books->node,
        "SELECT number, first_sequence, last_sequence, earliest_ms, latest_ms FROM segments"
        " WHERE node = $1 ORDER BY number");
    while (sql_step(query)) {
        struct segment_summary segment;
        segment.number = (uint64_t)sql_integer(query);
        segment.first_sequence = (uint64_t)sql_integer(query);
        segment.last_sequence = (uint64_t)sql_integer(query);
        segment.earliest_ms = sql_integer(query);
        segment.latest_ms = sql_integer(query);
        visit(context, &segment);
    }
}

void books_drop_hold(struct books *books, uint64_t sequence)
{
    struct statement *drop =
        sql_for_node(books->transaction, books->node,
                     "DELETE FROM open_holds WHERE node = $1 AND sequence = $2");
    sql_bind_integer(drop, (int64_t)sequence);
    sql_send(drop);
}

void books_put_hold(struct books *books, uint64_t sequence, struct slice record)
{
    struct statement *put =
        sql_for_node(books->transaction, books->node, "INSERT INTO open_holds VALUES ($1, $2, $3)");
    sql_bind_integer(put, (int64_t)sequence);
    sql_bind_bytes(put, record);
    sql_send(put);
}

void books_each_hold(struct books *books,
                     void (*visit)(void *context, uint64_t sequence, struct slice record),
                     void *context)
{
    struct statement *query = sql_for_node(
        books->transaction, books->node, "SELECT sequence, record FROM open_holds WHERE node = $1");
    while (sql_step(query)) {
        uint64_t sequence = (uint64_t)sql_integer(query);
        visit(context, sequence, sql_bytes(query));
    }
}

void books_add_counter(struct books *books, const struct counter_sum *sum)
{
    struct statement *add =
        sql_for_node(books->transaction, books->node,
                     "INSERT INTO counters VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
                     " ON CONFLICT (node, until_ms, counter_high, counter_low) DO UPDATE"
                     " SET each_table = $5, kind = $6, amount = CASE"
                     "  WHEN $7 > 0 AND counters.amount > 9223372036854775807 - abs($7)"
                     "   THEN 9223372036854775807"
                     "  WHEN $7 < 0 AND counters.amount < abs($7) - 9223372036854775807"
                     "   THEN -9223372036854775807"
                     "  ELSE counters.amount + $7 END");
    sql_bind_integer(add, sum->until_ms);
    sql_bind_integer(add, (int64_t)sum->counter.high);
    sql_bind_integer(add, (int64_t)sum->counter.low);
    sql_bind_integer(add, (int64_t)sum->table);
    sql_bind_integer(add, sum->kind);
    sql_bind_integer(add, sum->amount);
    sql_bind_integer(add, (int64_t)sum->first_sequence);
    sql_send(add);
}

#define SUM_COLUMNS "until_ms, counter_high, counter_low, each_table, kind, amount, first_sequence"

static struct counter_sum read_sum(struct statement *query)
{
    struct counter_sum sum;
    sum.until_ms = sql_integer(query);
    sum.counter.high = (uint64_t)sql_integer(query);
    sum.counter.low = (uint64_t)sql_integer(query);
    sum.table = (uint64_t)sql_integer(query);
    sum.kind = (int)sql_integer(query);
    sum.amount = sql_integer(query);
    sum.first_sequence = (uint64_t)sql_integer(query);
    return sum;
}

void books_each_counter(struct books *books, int64_t ending_after_ms, counter_visitor *visit,
                        void *context)
{
    struct statement *query =
        sql_for_node(books->transaction, books->node,
                     "SELECT " SUM_COLUMNS " FROM counters WHERE node = $1 AND until_ms > $2");
    sql_bind_integer(query, ending_after_ms);
    while (sql_step(query)) {
        struct counter_sum sum = read_sum(query);
        visit(context, &sum);
    }
    books_each_bundled(books, ending_after_ms, visit, context);
    books_each_parcelled_sum(books, &(struct sum_search){.ending_after_ms = ending_after_ms}, visit,
                             context);
}

static struct statement *prepare_search(struct books *books, const struct sum_search *search,
                                        size_t index)
{
    struct statement *query = sql_prepare(
        books->transaction,
        "SELECT " SUM_COLUMNS " FROM counters WHERE counter_high = $1 AND counter_low = $2"
        " AND until_ms > $3");
    sql_bind_integer(query, (int64_t)search->counters[index].high);
    sql_bind_integer(query, (int64_t)search->counters[index].low);
    sql_bind_integer(query, search->ending_after_ms);
    return query;
}

void books_each_sum_of(struct books *books, const struct sum_search *search, counter_visitor *visit,
                       void *context)
{
    for (size_t index = 0, foreseen = 0; index < search->count; index++) {
        if (index == foreseen) {
            while (foreseen < MIN(search->count, index + FORESEEN_MAX))
                sql_foresee(prepare_search(books, search, foreseen++));
        }
        for (struct statement *query = prepare_search(books, search, index); sql_step(query);) {
            struct counter_sum sum = read_sum(query);
            visit(context, &sum);
        }
    }
    if (search->count)
        books_each_parcelled_sum(books, search, visit, context);
}
