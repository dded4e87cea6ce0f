/* sql.c: hands statements to the transaction's driver, for as long as nothing has failed. */
#include <stdarg.h>

#include "store/driver.h"

#include "base/courtesy.h"

void sql_fail(struct transaction *transaction, enum status status, const char *format, ...)
{
    if (sql_failed(transaction))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    problem_set(&transaction->problem, status, "%s", message);
}

bool sql_failed(const struct transaction *transaction)
{
    return transaction->problem.status != OK;
}

bool sql_is_shared(const struct transaction *transaction)
{
    return transaction->driver == &postgres_driver;
}

void sql_allow_silence(struct transaction *transaction, int64_t wait_ms)
{
    if (transaction->driver->allow_silence)
        transaction->driver->allow_silence(transaction, wait_ms);
}

void sql_allow_pauses(struct transaction *transaction, int64_t wait_ms)
{
    if (!sql_is_shared(transaction))
        return;
    struct statement *set = sql_prepare(
        transaction, "SELECT set_config('idle_in_transaction_session_timeout', $1::text, true)");
    sql_bind_integer(set, wait_ms);
    sql_send(set);
}

void sql_script(struct transaction *transaction, const char *script)
{
    if (!sql_failed(transaction))
        transaction->driver->script(transaction, script);
}

bool sql_has_table(struct transaction *transaction, const char *name)
{
    struct statement *query = sql_prepare(transaction, transaction->driver->table_query);
    sql_bind_text(query, slice_of(name));
    return sql_step(query) && !sql_step(query);
}

int64_t sql_now_ms(struct transaction *transaction)
{
    struct statement *query = sql_prepare(transaction, transaction->driver->clock_query);
    return sql_step(query) ? sql_integer(query) : 0;
}

struct statement *sql_prepare(struct transaction *transaction, const char *text)
{
    return transaction->driver->prepare(transaction, text);
}

static const struct driver *driver_of(const struct statement *statement)
{
    return statement->transaction->driver;
}

void sql_bind_integer(struct statement *statement, int64_t value)
{
    if (!sql_failed(statement->transaction))
        driver_of(statement)->bind_integer(statement, value);
}

void sql_bind_text(struct statement *statement, struct slice text)
{
    if (!sql_failed(statement->transaction))
        driver_of(statement)->bind_text(statement, text.length ? text : SLICE(""));
}

void sql_bind_bytes(struct statement *statement, struct slice bytes)
{
    if (!sql_failed(statement->transaction))
        driver_of(statement)->bind_bytes(statement, bytes.length ? bytes : SLICE(""));
}

bool sql_step(struct statement *statement)
{
    courtesy_step();
    return !sql_failed(statement->transaction) && driver_of(statement)->step(statement);
}

int64_t sql_run(struct statement *statement)
{
    return sql_failed(statement->transaction) ? 0 : driver_of(statement)->run(statement);
}

void sql_send(struct statement *statement)
{
    if (!sql_failed(statement->transaction))
        driver_of(statement)->send(statement);
}

void sql_foresee(struct statement *statement)
{
    if (!sql_failed(statement->transaction) && driver_of(statement)->foresee)
        driver_of(statement)->foresee(statement);
}

int64_t sql_integer(struct statement *statement)
{
    return driver_of(statement)->integer(statement);
}

void sql_integers(struct statement *statement, int64_t *out, size_t count)
{
    if (sql_is_shared(statement->transaction)) {
        for (size_t index = 0; index < count; index++)
            out[index] = sql_integer(statement);
        return;
    }
    struct slice joined = sql_bytes(statement);
    REQUIRE(joined.length == count * sizeof *out);
    memcpy(out, joined.data, joined.length);
}

struct slice sql_text(struct statement *statement)
{
    return driver_of(statement)->text(statement);
}

struct slice sql_bytes(struct statement *statement)
{
    return driver_of(statement)->bytes(statement);
}
