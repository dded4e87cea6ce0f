/* sqlite.c: the driver for a file in the data directory. */
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "store/driver.h"

enum { BUSY_TIMEOUT_MS = 10000, CHECKPOINT_PAGES = 1000, LONG_LOG_PAGES = 4096 };

struct connection {
    struct transaction transaction;
    char *path;
    sqlite3 *database;
    GHashTable *statements; /* By the address of their text. */
};

struct prepared {
    struct statement statement;
    sqlite3_stmt *compiled;
    int parameter;
    int column;
    /* Parameters outlast a step, and most of a rollup's are 0 every time. */
    uint64_t zeros;
};

static struct connection *connection_of(struct transaction *transaction)
{
    return CONTAINER_OF(transaction, struct connection, transaction);
}

static struct prepared *prepared_of(struct statement *statement)
{
    return CONTAINER_OF(statement, struct prepared, statement);
}

static void check(struct transaction *transaction, int result)
{
    if (result == SQLITE_OK || result == SQLITE_DONE || result == SQLITE_ROW)
        return;
    struct connection *connection = connection_of(transaction);
    bool passing = result == SQLITE_FULL || result == SQLITE_IOERR || result == SQLITE_BUSY ||
                   result == SQLITE_CANTOPEN;
    sql_fail(transaction, passing ? ERROR_UNAVAILABLE : ERROR_INTERNAL, "%s: %s", connection->path,
             sqlite3_errmsg(connection->database));
}

static char *in_dialect(const char *text)
{
    GString *translated = g_string_new(text);
    const char *shared = strstr(text, ONLY_SHARED);
    if (shared)
        g_string_truncate(translated, (size_t)(shared - text));
    g_string_replace(translated, "$", "?", 0);
    g_string_replace(translated, " CLUSTERED", " WITHOUT ROWID", 0);
    g_string_replace(translated, INTEGERS_BEGIN, "join_integers(", 0);
    g_string_replace(translated, INTEGERS_END, ")", 0);
    return g_string_free(translated, false);
}

static void join_integers(sqlite3_context *context, int count, sqlite3_value **values)
{
    int64_t integers[64];
    REQUIRE((size_t)count <= COUNT_OF(integers));
    for (int index = 0; index < count; index++)
        integers[index] = sqlite3_value_int64(values[index]);
    sqlite3_result_blob(context, integers, count * (int)sizeof *integers, SQLITE_TRANSIENT);
}

static void free_statement(void *statement)
{
    sqlite3_finalize(((struct prepared *)statement)->compiled);
    g_free(statement);
}

/* SQLite would make the file readable by all, and gives its log files the same mode. An existing
 * file is not opened: closing it would drop the locks of this process's other connections. */
static bool find_file(const char *path, bool create)
{
    if (access(path, F_OK) == 0)
        return true;
    int file = create ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    return file >= 0 && close(file) == 0;
}

/* SQLite's own checkpoint leaves a long log for the next write to cut, and after a crash to copy
 * again. So the write that made it long empties it, unless a reader is still in it. */
static int checkpoint(G_GNUC_UNUSED void *context, sqlite3 *database, const char *name, int pages)
{
    if (pages < CHECKPOINT_PAGES)
        return SQLITE_OK;
    int mode = pages > LONG_LOG_PAGES ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_PASSIVE;
    sqlite3_busy_timeout(database, 0);
    sqlite3_wal_checkpoint_v2(database, name, mode, NULL, NULL);
    sqlite3_busy_timeout(database, BUSY_TIMEOUT_MS);
    return SQLITE_OK;
}

static void set_up_writer(struct connection *connection)
{
    /* With its log files left in place, the store opens on a full disk too. */
    int persist = 1;
    sqlite3_file_control(connection->database, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    sql_script(&connection->transaction, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                                         "PRAGMA journal_size_limit = 16777216;"
                                         "PRAGMA foreign_keys = ON");
    if (!sql_failed(&connection->transaction))
        sqlite3_wal_hook(connection->database, checkpoint, NULL);
}

/* To count its memory, SQLite would take one lock, for all threads, at every allocation. */
__attribute__((constructor)) static void configure(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static struct transaction *connect_to(void *path, enum store_access access)
{
    struct connection *connection = g_new0(struct connection, 1);
    struct transaction *transaction = &connection->transaction;
    *transaction = (struct transaction){.driver = &sqlite_driver, .access = access};
    connection->path = g_strdup(path);
    connection->statements = g_hash_table_new_full(NULL, NULL, NULL, free_statement);

    bool writes = access == STORE_READ_WRITE;
    if (!find_file(connection->path, writes)) {
        bool is_missing = errno == ENOENT;
        sql_fail(transaction, is_missing ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE, "%s: %s",
                 connection->path,
                 is_missing && !writes ? "there are no books here yet; \"stint serve\" starts them"
                                       : g_strerror(errno));
        return transaction;
    }
    int flags = SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    check(transaction, sqlite3_open_v2(connection->path, &connection->database, flags, NULL));
    sqlite3_busy_timeout(connection->database, BUSY_TIMEOUT_MS);
    if (!sql_failed(transaction))
        check(transaction, sqlite3_create_function(connection->database, "join_integers", -1,
                                                   SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL,
                                                   join_integers, NULL, NULL));
    if (writes)
        set_up_writer(connection);
    return transaction;
}

static void disconnect(struct transaction *transaction)
{
    struct connection *connection = connection_of(transaction);
    g_hash_table_destroy(connection->statements);
    sqlite3_close(connection->database);
    g_free(connection->path);
    g_free(connection);
}

static bool is_usable(struct transaction *transaction)
{
    return !sql_failed(transaction);
}

static void begin(struct transaction *transaction, G_GNUC_UNUSED uint64_t turn)
{
    bool writes = transaction->access == STORE_READ_WRITE;
    sql_run(sql_prepare(transaction, writes ? "BEGIN IMMEDIATE" : "BEGIN"));
}

static void end(struct transaction *transaction)
{
    sqlite3 *database = connection_of(transaction)->database;
    if (!database)
        return;
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(database, each));)
        sqlite3_reset(each);
    sql_run(sql_prepare(transaction, "COMMIT"));
    if (!sqlite3_get_autocommit(database))
        sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
}

static void run_script(struct transaction *transaction, const char *script)
{
    g_autofree char *text = in_dialect(script);
    check(transaction, sqlite3_exec(connection_of(transaction)->database, text, NULL, NULL, NULL));
}

static struct statement *prepare(struct transaction *transaction, const char *text)
{
    struct connection *connection = connection_of(transaction);
    struct prepared *prepared = g_hash_table_lookup(connection->statements, text);
    if (!prepared) {
        prepared = g_new0(struct prepared, 1);
        prepared->statement.transaction = transaction;
        g_hash_table_insert(connection->statements, (void *)text, prepared);
    }
    if (!prepared->compiled && !sql_failed(transaction)) {
        g_autofree char *translated = in_dialect(text);
        check(transaction,
              sqlite3_prepare_v3(connection->database, translated, -1, SQLITE_PREPARE_PERSISTENT,
                                 &prepared->compiled, NULL));
    }
    sqlite3_reset(prepared->compiled);
    prepared->parameter = 0;
    return &prepared->statement;
}

/* False if it is the number 0, and is to be so again. */
static bool next_parameter(struct prepared *prepared, bool is_zero)
{
    uint64_t bit = ++prepared->parameter < 64 ? UINT64_C(1) << prepared->parameter : 0;
    bool was_zero = prepared->zeros & bit;
    prepared->zeros = is_zero ? prepared->zeros | bit : prepared->zeros & ~bit;
    return !is_zero || !was_zero;
}

static void bind_integer(struct statement *statement, int64_t value)
{
    struct prepared *prepared = prepared_of(statement);
    if (next_parameter(prepared, value == 0))
        check(statement->transaction,
              sqlite3_bind_int64(prepared->compiled, prepared->parameter, value));
}

static void bind_text(struct statement *statement, struct slice text)
{
    struct prepared *prepared = prepared_of(statement);
    next_parameter(prepared, false);
    check(statement->transaction,
          sqlite3_bind_text64(prepared->compiled, prepared->parameter, text.data, text.length,
                              SQLITE_STATIC, SQLITE_UTF8));
}

static void bind_bytes(struct statement *statement, struct slice bytes)
{
    struct prepared *prepared = prepared_of(statement);
    next_parameter(prepared, false);
    check(statement->transaction, sqlite3_bind_blob64(prepared->compiled, prepared->parameter,
                                                      bytes.data, bytes.length, SQLITE_STATIC));
}

static bool step(struct statement *statement)
{
    struct prepared *prepared = prepared_of(statement);
    int result = sqlite3_step(prepared->compiled);
    check(statement->transaction, result);
    prepared->column = 0;
    return result == SQLITE_ROW;
}

static void send_only(struct statement *statement)
{
    step(statement);
}

static int64_t run(struct statement *statement)
{
    step(statement);
    if (sql_failed(statement->transaction))
        return 0;
    return sqlite3_changes64(connection_of(statement->transaction)->database);
}

static int64_t read_integer(struct statement *statement)
{
    struct prepared *prepared = prepared_of(statement);
    return sqlite3_column_int64(prepared->compiled, prepared->column++);
}

static struct slice read_bytes(struct statement *statement)
{
    struct prepared *prepared = prepared_of(statement);
    sqlite3_value *value = sqlite3_column_value(prepared->compiled, prepared->column++);
    const char *data = sqlite3_value_blob(value);
    return (struct slice){data, (size_t)sqlite3_value_bytes(value)};
}

const struct driver sqlite_driver = {
    .connect = connect_to,
    .disconnect = disconnect,
    .is_usable = is_usable,
    .free_database = g_free,
    .idle_max = 2,
    .begin = begin,
    .end = end,
    .script = run_script,
    .table_query = "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = $1",
    .clock_query = "SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS BIGINT)",
    .prepare = prepare,
    .bind_integer = bind_integer,
    .bind_text = bind_text,
    .bind_bytes = bind_bytes,
    .step = step,
    .run = run,
    .send = send_only,
    .integer = read_integer,
    .text = read_bytes,
    .bytes = read_bytes,
};
