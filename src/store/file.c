#include "store/file.h"

#include <sqlite3.h>

#include "store/driver.h"
#include "store/migrations.h"

/* The stored answers have no migrations. Their format is SQLite's user_version, which starts at 0.
 */
enum { ANSWERS_FORMAT = 0, BUSY_TIMEOUT_MS = 10000 };

static void check_store(struct transaction *transaction)
{
    migrations_check(transaction, STORE_READ_WRITE);
}

static void check_answers(struct transaction *transaction)
{
    struct statement *query = sql_prepare(transaction, "PRAGMA user_version");
    if (sql_step(query) && sql_integer(query) > ANSWERS_FORMAT)
        sql_fail(transaction, ERROR_CONFLICT, "the stored answers are from a newer Stint");
}

static enum status check_file(const char *data_dir, const char *name,
                              void (*check)(struct transaction *transaction),
                              struct problem *problem)
{
    g_autofree char *path = g_build_filename(data_dir, name, NULL);
    struct transaction *transaction = sqlite_driver.connect(path, STORE_READ_ONLY);
    check(transaction);
    enum status status =
        transaction->problem.status == ERROR_CONFLICT
            ? problem_set(problem, ERROR_CONFLICT, "%s: %s", path, transaction->problem.message)
            : OK;
    sqlite_driver.disconnect(transaction);
    return status;
}

enum status store_files_check(const char *data_dir, struct problem *problem)
{
    return check_file(data_dir, STORE_FILE, check_store, problem)
               ?: check_file(data_dir, ANSWERS_FILE, check_answers, problem);
}

/* One step is one read transaction. In several, each write to the source would start it over. */
static int copy_pages(sqlite3 *source, sqlite3 *copy)
{
    sqlite3_busy_timeout(source, BUSY_TIMEOUT_MS);
    sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL);
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", source, "main");
    if (!backup)
        return sqlite3_errcode(copy);
    int stepped = sqlite3_backup_step(backup, -1);
    int finished = sqlite3_backup_finish(backup);
    return stepped == SQLITE_DONE ? finished : stepped;
}

enum status store_file_copy(const char *from, const char *to, struct problem *problem)
{
    sqlite3 *source = NULL;
    sqlite3 *copy = NULL;
    int result = sqlite3_open_v2(from, &source, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOFOLLOW, NULL)
                     ?: sqlite3_open_v2(to, &copy, SQLITE_OPEN_READWRITE, NULL)
                     ?: copy_pages(source, copy);
    sqlite3_close(copy);
    sqlite3_close(source);
    return result == SQLITE_OK ? OK
                               : problem_set(problem, ERROR_UNAVAILABLE, "cannot copy %s: %s", from,
                                             sqlite3_errstr(result));
}
