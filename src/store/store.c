/* store.c: lends connections to transactions: one writer, and as many readers as are asked for. */
#include <pthread.h>
#include <stdarg.h>

#include "store/driver.h"
#include "store/migrations.h"

enum { IDLE_READERS_MAX = 2 };

struct store {
    char *data_dir;
    pthread_mutex_t writer_lock;
    struct transaction *writer; /* NULL if the store is read-only. */
    GAsyncQueue *idle_readers;
};

static enum status open_writer(struct store *store, struct problem *problem)
{
    /* A reader looks first, since a writer changes the file merely by opening and closing it. */
    struct transaction *look = sql_begin(store, STORE_READ_ONLY);
    migrations_check(look, STORE_READ_WRITE);
    if (sql_end(look, problem) == ERROR_CONFLICT)
        return ERROR_CONFLICT;

    store->writer = driver_connect(store->data_dir, STORE_READ_WRITE);
    if (sql_failed(store->writer)) {
        *problem = store->writer->problem;
        return problem->status;
    }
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
    struct store *store = g_new0(struct store, 1);
    store->data_dir = g_strdup(data_dir);
    store->idle_readers = g_async_queue_new();
    pthread_mutex_init(&store->writer_lock, NULL);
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

void store_close(struct store *store)
{
    if (!store)
        return;
    /* The writer goes last: only it can move the log into the database file. */
    for (struct transaction *reader; (reader = g_async_queue_try_pop(store->idle_readers));)
        driver_disconnect(reader);
    if (store->writer)
        driver_disconnect(store->writer);
    g_async_queue_unref(store->idle_readers);
    pthread_mutex_destroy(&store->writer_lock);
    g_free(store->data_dir);
    g_free(store);
}

struct transaction *sql_begin(struct store *store, enum store_access access)
{
    struct transaction *transaction = NULL;
    if (access == STORE_READ_WRITE) {
        REQUIRE(store->writer);
        pthread_mutex_lock(&store->writer_lock);
        transaction = store->writer;
        transaction->problem.status = OK;
    } else if (!(transaction = g_async_queue_try_pop(store->idle_readers))) {
        transaction = driver_connect(store->data_dir, STORE_READ_ONLY);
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
    else if (status == OK && g_async_queue_length(store->idle_readers) < IDLE_READERS_MAX)
        g_async_queue_push_front(store->idle_readers, transaction);
    else
        driver_disconnect(transaction);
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
