/* store.c: lends connections to transactions: one writer, and as many readers as are asked for. */
#include <pthread.h>
#include <stdarg.h>

#include "store/driver.h"
#include "store/migrations.h"

enum { IDLE_READERS_MAX = 2 };

struct store {
    char *path;
    pthread_mutex_t writer_lock;
    struct transaction *writer; /* NULL if the store is read-only. */
    pthread_mutex_t readers_lock;
    struct transaction *idle_readers[IDLE_READERS_MAX];
    size_t idle_count;
};

/* Takes the path. */
static struct store *store_new(char *path)
{
    struct store *store = g_new0(struct store, 1);
    store->path = path;
    pthread_mutex_init(&store->readers_lock, NULL);
    pthread_mutex_init(&store->writer_lock, NULL);
    return store;
}

static enum status connect_writer(struct store *store, struct problem *problem)
{
    store->writer = driver_connect(store->path, STORE_READ_WRITE);
    if (sql_failed(store->writer))
        *problem = store->writer->problem;
    return store->writer->problem.status;
}

static enum status open_writer(struct store *store, struct problem *problem)
{
    /* A reader looks first, since a writer changes the file merely by opening and closing it. */
    struct transaction *look = sql_begin(store, STORE_READ_ONLY);
    migrations_check(look, STORE_READ_WRITE);
    if (sql_end(look, problem) == ERROR_CONFLICT)
        return ERROR_CONFLICT;

    if (connect_writer(store, problem) != OK)
        return problem->status;
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    migrations_apply(transaction);
    return sql_end(transaction, problem);
}

static enum status open_reader(struct store *store, struct problem *problem)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    migrations_check(transaction, STORE_READ_ONLY);
    return sql_end(transaction, problem);
}

enum status store_open(const char *data_dir, enum store_access access, struct store **out,
                       struct problem *problem)
{
    struct store *store = store_new(g_build_filename(data_dir, "stint.db", NULL));
    struct problem failure = {0};
    enum status status =
        access == STORE_READ_WRITE ? open_writer(store, &failure) : open_reader(store, &failure);
    if (status != OK) {
        store_close(store);
        *problem = failure;
        return status;
    }
    *out = store;
    return OK;
}

enum status store_open_apart(const char *path, const char *schema, struct store **out,
                             struct problem *problem)
{
    *out = store_new(g_strdup(path));
    enum status status = connect_writer(*out, problem);
    if (status == OK) {
        struct transaction *transaction = sql_begin(*out, STORE_READ_WRITE);
        sql_script(transaction, schema);
        status = sql_end(transaction, problem);
    }
    if (status != OK)
        g_clear_pointer(out, store_close);
    return status;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    /* The writer goes last: only it can move the log into the database file. */
    while (store->idle_count)
        driver_disconnect(store->idle_readers[--store->idle_count]);
    if (store->writer)
        driver_disconnect(store->writer);
    pthread_mutex_destroy(&store->readers_lock);
    pthread_mutex_destroy(&store->writer_lock);
    g_free(store->path);
    g_free(store);
}

static struct transaction *borrow_reader(struct store *store)
{
    pthread_mutex_lock(&store->readers_lock);
    struct transaction *reader =
        store->idle_count ? store->idle_readers[--store->idle_count] : NULL;
    pthread_mutex_unlock(&store->readers_lock);
    return reader ? reader : driver_connect(store->path, STORE_READ_ONLY);
}

static void return_reader(struct store *store, struct transaction *reader)
{
    pthread_mutex_lock(&store->readers_lock);
    bool kept = !sql_failed(reader) && store->idle_count < IDLE_READERS_MAX;
    if (kept)
        store->idle_readers[store->idle_count++] = reader;
    pthread_mutex_unlock(&store->readers_lock);
    if (!kept)
        driver_disconnect(reader);
}

struct transaction *sql_begin(struct store *store, enum store_access access)
{
    struct transaction *transaction = NULL;
    if (access == STORE_READ_WRITE) {
        REQUIRE(store->writer);
        pthread_mutex_lock(&store->writer_lock);
        transaction = store->writer;
        transaction->problem.status = OK;
    } else {
        transaction = borrow_reader(store);
    }
    transaction->store = store;
    driver_begin(transaction);
    return transaction;
}

enum status sql_end(struct transaction *transaction, struct problem *problem)
{
    struct store *store = transaction->store;
    driver_end(transaction);
    enum status status = transaction->problem.status;
    if (status != OK)
        *problem = transaction->problem;
    if (transaction->access == STORE_READ_WRITE)
        pthread_mutex_unlock(&store->writer_lock);
    else
        return_reader(store, transaction);
    return status;
}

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
