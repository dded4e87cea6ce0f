#include "store/migrations.h"

#include "base/clock.h"
#include "store/driver.h"

/* A released script never changes, and a new one goes at the end. */
static const char *const scripts[] = {
    "CREATE TABLE migrations (version BIGINT PRIMARY KEY)",
    books_schema,
    notes_schema,
    objects_schema,
    deliveries_schema,
    queued_schema,
    accounts_schema,
    alerts_schema,
    sessions_schema,
    standings_schema,
    nodes_schema,
    shared_books_schema,
    shared_schema,
    parcels_schema,
    bundles_schema,
};

static size_t read_version(struct transaction *transaction)
{
    if (!sql_has_table(transaction, "migrations"))
        return 0;
    struct statement *query = sql_prepare(transaction, "SELECT max(version) FROM migrations");
    size_t version = 0;
    while (sql_step(query))
        version = (size_t)sql_integer(query);
    return version;
}

bool migrations_are_due(struct transaction *transaction)
{
    return migrations_check(transaction, STORE_READ_WRITE) < COUNT_OF(scripts);
}

size_t migrations_check(struct transaction *transaction, enum store_access access)
{
    size_t version = read_version(transaction);
    if (version > COUNT_OF(scripts))
        sql_fail(transaction, ERROR_CONFLICT,
                 "the store has format %zu, from a newer Stint; this one reads up to %zu", version,
                 COUNT_OF(scripts));
    if (version < COUNT_OF(scripts) && access == STORE_READ_ONLY)
        sql_fail(transaction, ERROR_CONFLICT,
                 "the store has the older format %zu; run `stint serve` once to upgrade it",
                 version);
    return version;
}

void migrations_apply(struct transaction *transaction)
{
    size_t version = migrations_check(transaction, STORE_READ_WRITE);
    if (version < COUNT_OF(scripts))
        sql_allow_silence(transaction, HOUR_MS);
    while (version < COUNT_OF(scripts)) {
        sql_script(transaction, scripts[version++]);
        struct statement *insert = sql_prepare(transaction, "INSERT INTO migrations VALUES ($1)");
        sql_bind_integer(insert, (int64_t)version);
        sql_run(insert);
    }
}
