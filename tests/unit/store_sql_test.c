#include <glib/gstdio.h>

#include "store/sql.h"
#include "support/unit.h"

static char *directory;
static struct store *store;
static struct problem problem;

static char *path_of(const char *name)
{
    return g_build_filename(directory, name, NULL);
}

static void run_script(const char *script)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    sql_script(transaction, script);
    assert_int_equal(sql_end(transaction, &problem), OK);
}

static int set_up(__attribute__((unused)) void **state)
{
    directory = g_dir_make_tmp("stint-store-XXXXXX", NULL);
    assert_int_equal(store_open(directory, STORE_READ_WRITE, &store, &problem), OK);
    run_script("CREATE TABLE scraps (name TEXT PRIMARY KEY, body BYTEA) CLUSTERED");
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    store_close(g_steal_pointer(&store));
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = path_of(name);
        g_remove(path);
    }
    g_remove(directory);
    g_free(directory);
    return 0;
}

static void add_note(struct transaction *transaction, struct slice name, struct slice body)
{
    struct statement *insert = sql_prepare(transaction, "INSERT INTO scraps VALUES ($1, $2)");
    sql_bind_text(insert, name);
    sql_bind_bytes(insert, body);
    sql_run(insert);
}

static int64_t count_notes(struct transaction *transaction)
{
    struct statement *query = sql_prepare(transaction, "SELECT count(*) FROM scraps");
    assert_true(sql_step(query));
    return sql_integer(query);
}

TEST(values_come_back_as_they_went_in)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    add_note(transaction, SLICE("'; -- $1 \xff"), SLICE("a\0b"));
    struct statement *query = sql_prepare(transaction, "SELECT name, body FROM scraps");
    assert_true(sql_step(query));
    assert_slice_equal(sql_text(query), "'; -- $1 \xff");
    assert_true(slice_equal(sql_bytes(query), SLICE("a\0b")));
    assert_int_equal(sql_end(transaction, &problem), OK);
}

TEST(the_first_failure_undoes_the_whole_transaction)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    add_note(transaction, SLICE("one"), SLICE(""));
    add_note(transaction, SLICE("one"), SLICE(""));
    add_note(transaction, SLICE("two"), SLICE(""));
    sql_fail(transaction, ERROR_CONFLICT, "later");
    assert_int_equal(sql_end(transaction, &problem), ERROR_INTERNAL);
    assert_non_null(strstr(problem.message, "UNIQUE"));

    transaction = sql_begin(store, STORE_READ_WRITE);
    assert_int_equal(count_notes(transaction), 0);
    assert_int_equal(sql_end(transaction, &problem), OK);
}

TEST(a_reader_keeps_its_snapshot_and_waits_for_no_writer)
{
    struct transaction *writer = sql_begin(store, STORE_READ_WRITE);
    add_note(writer, SLICE("one"), SLICE(""));
    struct transaction *reader = sql_begin(store, STORE_READ_ONLY);
    assert_int_equal(count_notes(reader), 0);
    assert_int_equal(sql_end(writer, &problem), OK);
    assert_int_equal(count_notes(reader), 0);
    assert_int_equal(sql_end(reader, &problem), OK);

    reader = sql_begin(store, STORE_READ_ONLY);
    assert_int_equal(count_notes(reader), 1);
    assert_int_equal(sql_end(reader, &problem), OK);
}

TEST(only_the_owner_can_read_the_files)
{
    const char *names[] = {"stint.db", "stint.db-wal", "stint.db-shm"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        g_autofree char *path = path_of(names[index]);
        GStatBuf file;
        assert_int_equal(g_stat(path, &file), 0);
        assert_int_equal(file.st_mode & 0777, 0600);
    }
}

static GBytes *database_bytes(void)
{
    g_autofree char *path = path_of("stint.db");
    char *bytes = NULL;
    size_t length = 0;
    assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    return g_bytes_new_take(bytes, length);
}

TEST(a_newer_format_is_refused_untouched)
{
    run_script("INSERT INTO migrations VALUES (1000)");
    store_close(g_steal_pointer(&store));
    g_autoptr(GBytes) before = database_bytes();
    assert_int_equal(store_open(directory, STORE_READ_WRITE, &store, &problem), ERROR_CONFLICT);
    assert_non_null(strstr(problem.message, "newer Stint"));
    assert_int_equal(store_open(directory, STORE_READ_ONLY, &store, &problem), ERROR_CONFLICT);
    g_autoptr(GBytes) after = database_bytes();
    assert_true(g_bytes_equal(before, after));
}

TEST(a_missing_or_foreign_file_is_named)
{
    store_close(g_steal_pointer(&store));
    g_autofree char *elsewhere = path_of("elsewhere");
    assert_int_equal(store_open(elsewhere, STORE_READ_ONLY, &store, &problem), ERROR_NOT_FOUND);
    assert_non_null(strstr(problem.message, "elsewhere/stint.db"));

    g_autofree char *path = path_of("stint.db");
    assert_true(g_file_set_contents(path, "This is some other program's file.", -1, NULL));
    assert_int_equal(store_open(directory, STORE_READ_WRITE, &store, &problem), ERROR_INTERNAL);
    assert_non_null(strstr(problem.message, "not a database"));
}

TEST(a_large_write_leaves_no_long_log_for_the_next)
{
    enum { LARGE_BYTES = 20 * 1024 * 1024 };
    g_autofree char *body = g_malloc0(LARGE_BYTES);
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    add_note(transaction, SLICE("large"), (struct slice){body, LARGE_BYTES});
    assert_int_equal(sql_end(transaction, &problem), OK);
    g_autofree char *path = path_of("stint.db-wal");
    GStatBuf log;
    assert_int_equal(g_stat(path, &log), 0);
    assert_int_equal(log.st_size, 0);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(values_come_back_as_they_went_in),
        STORE_TEST(the_first_failure_undoes_the_whole_transaction),
        STORE_TEST(a_reader_keeps_its_snapshot_and_waits_for_no_writer),
        STORE_TEST(a_large_write_leaves_no_long_log_for_the_next),
        STORE_TEST(only_the_owner_can_read_the_files),
        STORE_TEST(a_newer_format_is_refused_untouched),
        STORE_TEST(a_missing_or_foreign_file_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
