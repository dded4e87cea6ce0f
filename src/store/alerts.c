#include "store/alerts.h"

#include "base/clock.h"
#include "store/migrations.h"
#include "store/rows.h"

enum { KEPT_DAYS = 90, KEPT_MAX = 1000000 };

const char alerts_schema[] =
    "CREATE TABLE alerts (place BIGINT PRIMARY KEY, time_ms BIGINT NOT NULL, type TEXT NOT NULL,"
    " tenant TEXT NOT NULL, project TEXT NOT NULL, body TEXT NOT NULL) CLUSTERED;"
    "CREATE INDEX alerts_by_tenant ON alerts (tenant, place);"
    "CREATE INDEX alerts_by_project ON alerts (project, place);"
    "CREATE INDEX alerts_by_time ON alerts (time_ms);"
    "CREATE TABLE alert_marks (id BYTEA PRIMARY KEY, until_ms BIGINT NOT NULL) CLUSTERED;"
    "CREATE INDEX alert_marks_by_end ON alert_marks (until_ms)";

struct transaction *marks_begin(struct store *store, enum store_access access)
{
    return sql_begin(store, access);
}

enum status marks_end(struct transaction *transaction, struct problem *problem)
{
    return sql_end(transaction, problem);
}

bool marks_has(struct transaction *transaction, const struct alert_mark *mark)
{
    struct statement *query = sql_for_id(
        transaction, &mark->id, "SELECT 1 FROM alert_marks WHERE id = $1 AND until_ms > $2");
    sql_bind_integer(query, mark->from_ms);
    return sql_only_integer(query, 0);
}

void marks_remove(struct transaction *transaction, struct id mark)
{
    sql_run(sql_for_id(transaction, &mark, "DELETE FROM alert_marks WHERE id = $1"));
}

bool marks_add(struct transaction *transaction, const struct alert_mark *mark,
               const struct stored_alert *alert)
{
    struct statement *put = sql_prepare(
        transaction, "INSERT INTO alert_marks VALUES ($1, $2) ON CONFLICT (id) DO UPDATE"
                     " SET until_ms = excluded.until_ms WHERE alert_marks.until_ms <= $3");
    sql_bind_bytes(put, id_bytes(&mark->id));
    sql_bind_integer(put, mark->until_ms);
    sql_bind_integer(put, mark->from_ms);
    if (sql_run(put) == 0)
        return false;
    put = sql_prepare(transaction, "INSERT INTO alerts VALUES ((SELECT coalesce(max(place), 0) + 1"
                                   " FROM alerts), $1, $2, $3, $4, $5)");
    sql_bind_integer(put, alert->time_ms);
    sql_bind_text(put, alert->type);
    sql_bind_text(put, alert->tenant);
    sql_bind_text(put, alert->project);
    sql_bind_text(put, alert->body);
    sql_run(put);
    return true;
}

/* One statement for each index. */
#define ALERTS_QUERY(whose)                                                               \
    "SELECT place, body FROM alerts WHERE " whose " AND $3 IN ('', type) AND place < $4 " \
    "ORDER BY place DESC LIMIT $5"

enum status alerts_each(struct store *store, const struct alert_filter *filter,
                        void (*visit)(void *context, int64_t place, struct slice body),
                        void *context, struct problem *problem)
{
    const char *text = ALERTS_QUERY("$1 = '' AND $2 = ''");
    if (filter->tenant.length)
        text = ALERTS_QUERY("tenant = $1 AND $2 IN ('', project)");
    else if (filter->project.length)
        text = ALERTS_QUERY("$1 = '' AND project = $2");
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query = sql_prepare(transaction, text);
    sql_bind_text(query, filter->tenant);
    sql_bind_text(query, filter->project);
    sql_bind_text(query, filter->type);
    sql_bind_integer(query, filter->below);
    sql_bind_integer(query, filter->most);
    while (sql_step(query)) {
        int64_t place = sql_integer(query);
        visit(context, place, sql_text(query));
    }
    return sql_end(transaction, problem);
}

enum status alerts_prune(struct store *store, int64_t now_ms, struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    sql_run(sql_for_number(transaction, now_ms - DAY_MS,
                           "DELETE FROM alert_marks WHERE until_ms < $1"));
    sql_run(sql_for_number(transaction, now_ms - KEPT_DAYS * DAY_MS,
                           "DELETE FROM alerts WHERE time_ms < $1"));
    sql_run(
        sql_for_number(transaction, KEPT_MAX,
                       "DELETE FROM alerts WHERE place <= (SELECT max(place) FROM alerts) - $1"));
    return sql_end(transaction, problem);
}

enum status alerts_find_arrears(struct store *store, struct arrears *arrears,
                                struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query =
        sql_prepare(transaction, "SELECT count(*), min(queued_ms), max(reason) FROM deliveries"
                                 " WHERE state IN (0, 1, 3) AND changed_ms > $1 AND queued_ms <= $2"
                                 " AND kind LIKE 'stripe.%' AND reason <> ''");
    sql_bind_integer(query, arrears->tried_after_ms);
    sql_bind_integer(query, arrears->queued_by_ms);
    while (sql_step(query)) {
        arrears->count = sql_integer(query);
        arrears->since_ms = sql_integer(query);
        struct slice reason = sql_text(query);
        g_snprintf(arrears->reason, sizeof arrears->reason, "%.*s", SLICE_PRINT(reason));
    }
    return sql_end(transaction, problem);
}
