/* PostgreSQL and TimescaleDB. A batch is copied in together with its position, in one transaction,
 * so each event arrives once and the table needs no unique index. */
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdarg.h>

#include "base/clock.h"
#include "billing/sink.h"

enum { POLL_MS = 100 };

static enum status fail(struct problem *problem, const char *message)
{
    return problem_set(problem, ERROR_UNAVAILABLE, "%.*s", (int)strcspn(message, "\n"), message);
}

static int64_t deadline_in(int64_t span_ms)
{
    return clock_steady_ns() + span_ms * MILLISECOND_NS;
}

static enum status await(struct sink *sink, short events, int64_t deadline_ns,
                         struct problem *problem)
{
    struct pollfd wanted = {.fd = PQsocket(sink->connection), .events = events};
    while (wanted.fd >= 0 && poll(&wanted, 1, POLL_MS) <= 0) {
        if (*sink->stopping || clock_steady_ns() > deadline_ns)
            return fail(problem, "PostgreSQL did not answer in time");
    }
    return OK;
}

/* NULL after a statement's last result. */
static enum status next_result(struct sink *sink, PGresult **result, struct problem *problem)
{
    PGconn *connection = sink->connection;
    int64_t deadline_ns = deadline_in(SINK_PATIENCE_MS);
    for (int unsent; (unsent = PQflush(connection)) || PQisBusy(connection);) {
        if (unsent > 0 || PQisBusy(connection)) {
            if (await(sink, unsent > 0 ? POLLIN | POLLOUT : POLLIN, deadline_ns, problem) != OK)
                return problem->status;
        }
        if (unsent < 0 || !PQconsumeInput(connection))
            return fail(problem, PQerrorMessage(connection));
    }
    *result = PQgetResult(connection);
    return OK;
}

/* What a script is given, and the first value of the last query in it that had a row. */
struct script {
    struct slice rows;
    bool has_value;
    int64_t value;
};

static enum status take_result(struct sink *sink, const PGresult *result, struct script *script,
                               struct problem *problem)
{
    switch (PQresultStatus(result)) {
    case PGRES_COPY_IN:
        if (PQputCopyData(sink->connection, script->rows.data, (int)script->rows.length) != 1 ||
            PQputCopyEnd(sink->connection, NULL) != 1)
            return fail(problem, PQerrorMessage(sink->connection));
        return OK;
    case PGRES_TUPLES_OK:
        script->has_value = PQntuples(result) > 0 &&
                            slice_to_integer(slice_of(PQgetvalue(result, 0, 0)), &script->value);
        return OK;
    case PGRES_COMMAND_OK:
        return OK;
    default:
        return fail(problem, PQresultErrorMessage(result));
    }
}

/* All that is put into the text is a number, or has been checked to be a plain word. */
PRINTF_LIKE(4)
static enum status run(struct sink *sink, struct script *script, struct problem *problem,
                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!PQsendQuery(sink->connection, text))
        return fail(problem, PQerrorMessage(sink->connection));
    PGresult *result = NULL;
    enum status status = OK;
    while (status == OK && (status = next_result(sink, &result, problem)) == OK && result) {
        status = take_result(sink, result, script, problem);
        PQclear(result);
    }
    return status;
}

static void ignore_notice(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *message)
{
}

static enum status connect_to(struct sink *sink, struct problem *problem)
{
    const char *address = sink->settings->address.data;
    /* libpq's own complaint would quote the password. */
    PQconninfoOption *options = PQconninfoParse(address, NULL);
    if (!options)
        return fail(problem, "postgres is not a connection URL; escape any \"%\" or \"@\" in it");
    PQconninfoFree(options);
    PGconn *connection = sink->connection = PQconnectStartParams(
        (const char *const[]){"dbname", "client_encoding", "fallback_application_name", NULL},
        (const char *const[]){address, "UTF8", "stint", NULL}, true);
    REQUIRE(connection);
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    int64_t deadline_ns = deadline_in(SINK_CONNECT_MS);
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = PQconnectPoll(connection)) {
        if (step == PGRES_POLLING_FAILED || PQstatus(connection) == CONNECTION_BAD)
            return fail(problem, PQerrorMessage(connection));
        if (await(sink, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline_ns, problem) !=
            OK)
            return problem->status;
    }
    return PQsetnonblocking(connection, true) == 0 ? OK : fail(problem, PQerrorMessage(connection));
}

/* It looks first, since a role that may fill the tables need not be allowed to make any. */
static enum status make_table(struct sink *sink, const char *suffix, const char *columns,
                              struct problem *problem)
{
    const char *table = sink->settings->table.data;
    struct script script = {0};
    if (run(sink, &script, problem, "SELECT to_regclass('%s%s')::oid", table, suffix) != OK)
        return problem->status;
    return script.has_value ? OK
                            : run(sink, &script, problem, "CREATE TABLE IF NOT EXISTS %s%s %s",
                                  table, suffix, columns);
}

/* The update waits for a commit that an earlier connection may still have under way. */
static enum status open_tables(struct sink *sink, struct problem *problem)
{
    struct buffer columns = {0};
    row_append_columns(&columns, ROWS_POSTGRES, true);
    struct script script = {0};
    enum status status =
        connect_to(sink, problem)
            ?: make_table(sink, "", buffer_text(&columns), problem)
            ?: make_table(sink, "_position", "(node text PRIMARY KEY, sequence bigint NOT NULL)", problem)
            ?: run(sink, &script, problem,
                   "SET idle_in_transaction_session_timeout = %d;"
                   "INSERT INTO %s_position VALUES ('%016" PRIx64 "', %" PRIu64 ") ON CONFLICT (node)"
                   " DO UPDATE SET node = excluded.node RETURNING sequence",
                   SINK_PATIENCE_MS, sink->settings->table.data, sink->node, sink->bookmark.sequence);
    buffer_free(&columns);
    if (status == OK)
        sink->bookmark.sequence = (uint64_t)script.value;
    return status;
}

static enum status copy_rows(struct sink *sink, struct slice rows, uint64_t last,
                             struct problem *problem)
{
    const char *table = sink->settings->table.data;
    struct script script = {.rows = rows};
    if (run(sink, &script, problem,
            "BEGIN; UPDATE %s_position SET sequence = %" PRIu64 " WHERE node = '%016" PRIx64 "'"
            " AND sequence <= %" PRIu64 " RETURNING sequence",
            table, last, sink->node, sink->bookmark.sequence) != OK)
        return problem->status;
    if (!script.has_value)
        return fail(problem, "somebody else has moved this node's position in the table");
    struct buffer columns = {0};
    row_append_columns(&columns, ROWS_POSTGRES, false);
    enum status status =
        run(sink, &script, problem, "COPY %s %s FROM STDIN; COMMIT", table, buffer_text(&columns));
    buffer_free(&columns);
    return status;
}

static void disconnect(struct sink *sink)
{
    g_clear_pointer(&sink->connection, PQfinish);
}

const struct sink_driver postgres_sink = {ROWS_POSTGRES, open_tables, copy_rows,
                                          .close = disconnect};
