/* books_rollups.c: the rollups, and their index by tenant. */
#include "base/clock.h"
#include "store/books.h"
#include "store/migrations.h"

#define NAMES "bucket_ms, project, tenant, key_name, user_name, plan, route, upstream, model"
#define FIGURES                                                                                 \
    "requests, credits, refused, errors_4xx, errors_5xx, estimated,"                            \
    " unknown, bytes_in, bytes_out, input_tokens, cached_input_tokens, cache_write_tokens,"     \
    " output_tokens, usd, upstream_ms, upstream_requests, upstream_credits, unbilled_requests," \
    " unbilled_credits, unbilled_input_tokens, unbilled_output_tokens, unbilled_usd, unpriced," \
    " truncated, oversized, blocked_model, cache_hits, saved_usd"
#define SUMS "calls, first_sequence, " FIGURES ", named, latencies"
#define READ_SUMS "calls, first_sequence, " INTEGERS_BEGIN FIGURES INTEGERS_END ", named, latencies"
#define KEY "level, slot_ms, node, " NAMES
#define KEY_VALUES "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12"
#define SUM_VALUES                                                                          \
    "$13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, " \
    "$30, $31, $32, $33, $34, $35, $36, $37, $38, $39, $40, $41, $42, $43, $44"

#define WITH_KEY " WHERE (" KEY ") = (" KEY_VALUES ")"
#define WITH_HASH                                                                          \
    WITH_KEY " AND " ROLLUP_HASH " = hashtextextended($5 || '/' || $7 || '/' || $8 || '/'" \
             " || $9 || '/' || $10 || '/' || $11 || '/' || $12, $3)"
#define FIND "SELECT " READ_SUMS " FROM rollups"
#define INTO " INTO rollups (" KEY ", " SUMS ") VALUES (" KEY_VALUES ", " SUM_VALUES ")"
#define UPDATE "UPDATE rollups SET (" SUMS ") = (" SUM_VALUES ")"

#define SELECT_ROWS(source) "SELECT " NAMES ", " READ_SUMS " FROM " source
#define SELECT_USERS(source) \
    "SELECT " NAMES ", calls FROM " source " AND user_name <> '' AND calls > 0"
#define IN_RANGE "level = $1 AND bucket_ms >= $2 AND bucket_ms < $3 AND ($4 = 0 OR node = $4)"
#define OF_EVERYONE "rollups WHERE " IN_RANGE " AND slot_ms >= $5 AND slot_ms < $3"
#define OF_TENANT "rollups WHERE " IN_RANGE " AND slot_ms = $5 AND tenant = $6"
/* The same in one round trip for all of the tenant's slots from $5 on; a daily level has one a day.
 * OFFSET keeps the planner from reading the whole level instead of looking each slot up. */
#define OF_TENANT_AT_ONCE                                                                         \
    "(SELECT DISTINCT day_ms + hour * 3600000 AS start_ms FROM tenant_days, generate_series(0,"   \
    " CASE WHEN $1 & 2 = 0 THEN 23 ELSE 0 END) AS hour WHERE tenant = $6 AND day_ms > $5 -"       \
    " 86400000 AND day_ms < $3 AND ($1 & 2 <> 0 OR hours >> hour & 1 = 1)) AS slots, LATERAL"     \
    " (SELECT * FROM rollups WHERE " IN_RANGE " AND slot_ms = start_ms AND tenant = $6 OFFSET 0)" \
    " AS found WHERE start_ms BETWEEN $5 AND $3"

enum { DAY_HOURS = 24 };

const enum level stored_levels[LEVEL_COUNT] = {
    LEVEL_DETAIL,
    LEVEL_SUMMARY,
    LEVEL_DAILY,
    LEVEL_DAILY | LEVEL_SUMMARY,
    LEVEL_POOLED | LEVEL_SUMMARY,
    LEVEL_POOLED | LEVEL_DAILY | LEVEL_SUMMARY,
};

static struct statement *prepare_for_key(struct books *books, const char *text, enum level level,
                                         const struct stored_rollup *row)
{
    struct statement *statement = sql_prepare(books->transaction, text);
    sql_bind_integer(statement, level);
    sql_bind_integer(statement, slot_start(row->bucket_ms, HOUR_MS));
    sql_bind_integer(statement, (int64_t)books->node);
    sql_bind_integer(statement, row->bucket_ms);
    for (size_t label = 0; label < STORED_LABELS; label++)
        sql_bind_text(statement, row->labels[label]);
    return statement;
}

static void read_sums(struct statement *query, struct stored_rollup *row)
{
    row->calls = sql_integer(query);
    row->first_sequence = (uint64_t)sql_integer(query);
    sql_integers(query, row->figures, STORED_FIGURES);
    row->named = sql_bytes(query);
    row->latencies = sql_bytes(query);
}

static struct statement *prepare_find(struct books *books, enum level level,
                                      const struct stored_rollup *key)
{
    return prepare_for_key(
        books, sql_is_shared(books->transaction) ? FIND WITH_HASH : FIND WITH_KEY, level, key);
}

void books_foresee_rollup(struct books *books, enum level level, const struct stored_rollup *key)
{
    if (sql_is_shared(books->transaction))
        sql_foresee(prepare_find(books, level, key));
}

bool books_find_rollup(struct books *books, enum level level, const struct stored_rollup *key,
                       rollup_visitor *visit, void *context)
{
    struct statement *query = prepare_find(books, level, key);
    bool found = false;
    while (sql_step(query)) {
        struct stored_rollup row = *key;
        read_sums(query, &row);
        visit(context, &row);
        found = true;
    }
    return found;
}

static struct statement *prepare_for_hour(struct books *books, const char *text,
                                          const struct stored_rollup *row)
{
    struct statement *statement = sql_prepare(books->transaction, text);
    int64_t day_ms = slot_start(row->bucket_ms, DAY_MS);
    sql_bind_text(statement, row->labels[STORED_TENANT]);
    sql_bind_integer(statement, day_ms);
    sql_bind_integer(statement, INT64_C(1) << ((row->bucket_ms - day_ms) / HOUR_MS));
    return statement;
}

#define ADD_HOUR " DO UPDATE SET hours = tenant_days.hours | $3"

static void list_hour(struct books *books, const struct stored_rollup *row)
{
    bool is_shared = sql_is_shared(books->transaction);
    struct statement *put =
        prepare_for_hour(books,
                         is_shared ? "INSERT INTO tenant_days VALUES ($1, $2, $3, $4)"
                                     " ON CONFLICT (tenant, day_ms, node)" ADD_HOUR
                                   : "INSERT INTO tenant_days VALUES ($1, $2, $3)"
                                     " ON CONFLICT (tenant, day_ms)" ADD_HOUR,
                         row);
    if (is_shared)
        sql_bind_integer(put, (int64_t)books->node);
    sql_send(put);
}

static struct statement *prepare_for_row(struct books *books, const char *text, enum level level,
                                         const struct stored_rollup *row)
{
    struct statement *put = prepare_for_key(books, text, level, row);
    sql_bind_integer(put, row->calls);
    sql_bind_integer(put, (int64_t)row->first_sequence);
    for (size_t figure = 0; figure < STORED_FIGURES; figure++)
        sql_bind_integer(put, row->figures[figure]);
    sql_bind_bytes(put, row->named);
    sql_bind_bytes(put, row->latencies);
    return put;
}

void books_put_rollup(struct books *books, enum level level, const struct stored_rollup *row,
                      bool exists)
{
    const char *update = sql_is_shared(books->transaction) ? UPDATE WITH_HASH : "REPLACE" INTO;
    sql_send(prepare_for_row(books, exists ? update : "INSERT" INTO, level, row));
    if (!exists && level == LEVEL_SUMMARY)
        list_hour(books, row);
}

bool books_try_new_rollup(struct books *books, enum level level, const struct stored_rollup *row)
{
    bool is_new = !sql_is_shared(books->transaction) &&
                  sql_run(prepare_for_row(books, "INSERT OR IGNORE" INTO, level, row)) == 1;
    if (is_new && level == LEVEL_SUMMARY)
        list_hour(books, row);
    return is_new;
}

bool books_lists_rollup(struct books *books, const struct stored_rollup *row)
{
    return sql_step(prepare_for_hour(
        books, "SELECT 1 FROM tenant_days WHERE tenant = $1 AND day_ms = $2 AND (hours & $3) <> 0",
        row));
}

/* Visits every slot from this one on; but in a file, of one tenant only this slot. */
static void visit_slots(struct books *books, const struct rollup_range *range, int64_t slot_ms,
                        rollup_visitor *visit, void *context)
{
    static const char *const texts[2][3] = {
        {SELECT_ROWS(OF_EVERYONE), SELECT_ROWS(OF_TENANT), SELECT_ROWS(OF_TENANT_AT_ONCE)},
        {SELECT_USERS(OF_EVERYONE), SELECT_USERS(OF_TENANT), SELECT_USERS(OF_TENANT_AT_ONCE)},
    };
    size_t form = range->tenant ? 1 + sql_is_shared(books->transaction) : 0;
    struct statement *query = sql_prepare(books->transaction, texts[range->users_only][form]);
    sql_bind_integer(query, range->level);
    sql_bind_integer(query, range->from_ms);
    sql_bind_integer(query, range->to_ms);
    sql_bind_integer(query, range->own_node ? (int64_t)books->node : 0);
    sql_bind_integer(query, slot_ms);
    if (range->tenant)
        sql_bind_text(query, *range->tenant);
    struct stored_rollup row = {0};
    while (sql_step(query)) {
        row.bucket_ms = sql_integer(query);
        for (size_t label = 0; label < STORED_LABELS; label++)
            row.labels[label] = sql_text(query);
        if (range->users_only)
            row.calls = sql_integer(query);
        else
            read_sums(query, &row);
        visit(context, &row);
    }
}

void books_each_rollup(struct books *books, const struct rollup_range *range, rollup_visitor *visit,
                       void *context)
{
    if (range->from_ms >= range->to_ms)
        return;
    int64_t first_ms = slot_start(MAX(range->from_ms, -BOOKS_TIME_MAX), HOUR_MS);
    if (!range->tenant || sql_is_shared(books->transaction)) {
        visit_slots(books, range, first_ms, visit, context);
        return;
    }
    struct statement *days =
        sql_prepare(books->transaction, "SELECT day_ms, hours FROM tenant_days"
                                        " WHERE tenant = $1 AND day_ms >= $2 AND day_ms < $3");
    sql_bind_text(days, *range->tenant);
    sql_bind_integer(days, slot_start(first_ms, DAY_MS));
    sql_bind_integer(days, range->to_ms);
    while (sql_step(days)) {
        int64_t day_ms = sql_integer(days);
        int64_t hours = range->level & LEVEL_DAILY ? 1 : sql_integer(days);
        for (int hour = 0; hour < DAY_HOURS; hour++) {
            int64_t slot_ms = day_ms + hour * HOUR_MS;
            if (hours >> hour & 1 && slot_ms >= first_ms && slot_ms < range->to_ms)
                visit_slots(books, range, slot_ms, visit, context);
        }
    }
}

int64_t books_next_day(struct books *books, int64_t from_ms)
{
    int64_t next_ms = NEVER_MS;
    for (int level = 0; level < LEVEL_COUNT; level++) {
        struct statement *query = sql_prepare(
            books->transaction, "SELECT slot_ms FROM rollups WHERE level = $1 AND slot_ms >= $2"
                                " ORDER BY slot_ms LIMIT 1");
        sql_bind_integer(query, stored_levels[level]);
        sql_bind_integer(query, from_ms);
        if (sql_step(query)) {
            int64_t day_ms = slot_start(sql_integer(query), DAY_MS);
            next_ms = MIN(next_ms, day_ms);
        }
    }
    return next_ms;
}
