#include <glib/gstdio.h>

#include "store/nodes.h"
#include "store/sql.h"
#include "support/stores.h"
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
    assert_int_equal(test_store_open(directory, STORE_READ_WRITE, &store, &problem), OK);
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

/* The pieces are those that PostgreSQL's text cannot hold, and those that it is escaped with. */
TEST(any_bytes_are_text)
{
    enum { COUNT = 3000, PIECES_MAX = 6 };
    static const struct slice pieces[] = {
        SLICE_INIT("a"),    SLICE_INIT("\0"),   SLICE_INIT("\xee"),   SLICE_INIT("\xbc"),
        SLICE_INIT("\x80"), SLICE_INIT("\xff"), SLICE_INIT("\uef00"), SLICE_INIT("\uefff"),
        SLICE_INIT("é"),    SLICE_INIT("\\"),   SLICE_INIT("\ueeff"), SLICE_INIT("\xed\xa0\x80"),
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    for (int index = 0; index < COUNT; index++) {
        struct buffer text = {0};
        for (int left = g_rand_int_range(random, 0, PIECES_MAX); left > 0; left--)
            buffer_append(&text, pieces[g_rand_int_range(random, 0, COUNT_OF(pieces))]);
        struct statement *put =
            sql_prepare(transaction, "INSERT INTO scraps VALUES ($1, $2) ON CONFLICT (name) DO"
                                     " UPDATE SET body = 'clash' WHERE scraps.body <> $2");
        sql_bind_text(put, buffer_slice(&text));
        sql_bind_bytes(put, buffer_slice(&text));
        sql_send(put);
        buffer_free(&text);
    }
    int count = 0;
    for (struct statement *row = sql_prepare(transaction, "SELECT name, body FROM scraps");
         sql_step(row); count++) {
        struct slice name = sql_text(row);
        assert_true(slice_equal(name, sql_bytes(row)));
    }
    assert_int_equal(sql_end(transaction, &problem), OK);
    assert_true(count > COUNT / 3);
}

TEST(sums_and_truths_are_integers)
{
    const int64_t values[] = {0, -1, 10000, -20000000, 123456789012345678, INT64_MAX, -INT64_MAX};
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    for (size_t index = 0; index < COUNT_OF(values); index++) {
        struct statement *query = sql_prepare(transaction, "SELECT $1, sum($1), $1 < 0, -7, NULL");
        sql_bind_integer(query, values[index]);
        assert_true(sql_step(query));
        const int64_t expected[] = {values[index], values[index], values[index] < 0, -7, 0};
        for (size_t column = 0; column < COUNT_OF(expected); column++)
            assert_int_equal(sql_integer(query), expected[column]);
    }
    assert_int_equal(sql_end(transaction, &problem), OK);
}

TEST(a_query_goes_on_around_other_statements)
{
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    const char *const names[] = {"B", "a", "é"};
    for (size_t index = COUNT_OF(names); index-- > 0;)
        add_note(transaction, slice_of(names[index]), SLICE(""));
    struct statement *query = sql_prepare(transaction, "SELECT name FROM scraps ORDER BY name");
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        assert_true(sql_step(query));
        assert_int_equal(count_notes(transaction), COUNT_OF(names));
        assert_slice_equal(sql_text(query), names[index]);
    }
    assert_false(sql_step(query));
    assert_int_equal(sql_end(transaction, &problem), OK);
}

static void note_calls(void *calls, const struct stored_rollup *row)
{
    *(int64_t *)calls = row->calls;
}

TEST(a_rollup_may_have_eight_long_labels)
{
    char bytes[STORED_LABELS][512];
    random_fill(bytes, sizeof bytes);
    struct stored_rollup row = {0};
    for (size_t label = 0; label < STORED_LABELS; label++)
        row.labels[label] = (struct slice){bytes[label], sizeof bytes[label]};
    struct books books = books_begin(store, STORE_READ_WRITE, UINT64_MAX);
    for (int64_t round = 0; round < 3; round++) {
        books_foresee_rollup(&books, LEVEL_SUMMARY, &row);
        int64_t calls = 0;
        bool exists = books_find_rollup(&books, LEVEL_SUMMARY, &row, note_calls, &calls);
        assert_int_equal(calls, round);
        row.calls = calls + 1;
        books_put_rollup(&books, LEVEL_SUMMARY, &row, exists);
    }
    assert_int_equal(books_end(&books, &problem), OK);
}

static enum status enrol(uint64_t known_boot, uint64_t attempt, uint64_t place, uint64_t *boot)
{
    struct registration registration = {7, "host", known_boot, attempt, place, 1000};
    return nodes_register(store, &registration, boot, &(struct node_record){0}, &problem);
}

TEST(a_boot_only_rises_and_only_for_the_latest_copy)
{
    uint64_t boot = 0;
    assert_int_equal(enrol(0, 11, 1, &boot), OK);
    /* Its answer was lost. */
    assert_int_equal(enrol(0, 11, 1, &boot), OK);
    assert_int_equal(boot, 2);
    assert_int_equal(enrol(1, 12, 1, &boot), ERROR_CONFLICT);
    assert_int_equal(enrol(2, 13, 2, &boot), ERROR_IN_FLIGHT);
    /* The database has gone back in time. */
    assert_int_equal(enrol(9, 14, 1, &boot), OK);
    assert_int_equal(boot, 10);
    struct heartbeat beat = {.node = 7, .boot = 2};
    assert_int_equal(nodes_beat(store, &beat, &problem), ERROR_CONFLICT);
    beat = (struct heartbeat){.node = 7, .boot = 10, .leaving = true};
    assert_int_equal(nodes_beat(store, &beat, &problem), OK);
    assert_int_equal(enrol(10, 15, 2, &boot), OK);
}

TEST(ids_of_a_node_that_has_long_gone_are_pruned_once_they_have_ended)
{
    if (!store_is_shared(store))
        skip();
    uint64_t boot = 0;
    assert_int_equal(enrol(0, 11, 1, &boot), OK);
    run_script(
        "UPDATE node_register SET state = 1, ended_ms = 1;"
        "INSERT INTO bundles VALUES (7, 1, 1, ''), (7, 2, 9000000000000, ''), (8, 4, 1, '')");
    assert_int_equal(nodes_prune_departed(store, &problem), OK);
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query = sql_prepare(transaction, "SELECT sum(number) FROM bundles");
    assert_true(sql_step(query));
    assert_int_equal(sql_integer(query), 2 + 4);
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
    assert_non_null(strcasestr(problem.message, "unique"));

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
    skip_on_postgres();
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
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return g_bytes_new(NULL, 0);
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
    assert_int_equal(test_store_open(directory, STORE_READ_WRITE, &store, &problem),
                     ERROR_CONFLICT);
    assert_non_null(strstr(problem.message, "newer Stint"));
    assert_int_equal(test_store_open(directory, STORE_READ_ONLY, &store, &problem), ERROR_CONFLICT);
    g_autoptr(GBytes) after = database_bytes();
    assert_true(g_bytes_equal(before, after));
}

TEST(a_missing_or_foreign_file_is_named)
{
    skip_on_postgres();
    store_close(g_steal_pointer(&store));
    g_autofree char *elsewhere = path_of("elsewhere");
    assert_int_equal(test_store_open(elsewhere, STORE_READ_ONLY, &store, &problem),
                     ERROR_NOT_FOUND);
    assert_non_null(strstr(problem.message, "elsewhere/stint.db"));

    g_autofree char *path = path_of("stint.db");
    assert_true(g_file_set_contents(path, "This is some other program's file.", -1, NULL));
    assert_int_equal(test_store_open(directory, STORE_READ_WRITE, &store, &problem),
                     ERROR_INTERNAL);
    assert_non_null(strstr(problem.message, "not a database"));
}

TEST(a_large_write_leaves_no_long_log_for_the_next)
{
    skip_on_postgres();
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
        STORE_TEST(any_bytes_are_text),
        STORE_TEST(sums_and_truths_are_integers),
        STORE_TEST(a_query_goes_on_around_other_statements),
        STORE_TEST(a_rollup_may_have_eight_long_labels),
        STORE_TEST(a_boot_only_rises_and_only_for_the_latest_copy),
        STORE_TEST(ids_of_a_node_that_has_long_gone_are_pruned_once_they_have_ended),
        STORE_TEST(the_first_failure_undoes_the_whole_transaction),
        STORE_TEST(a_reader_keeps_its_snapshot_and_waits_for_no_writer),
        STORE_TEST(a_large_write_leaves_no_long_log_for_the_next),
        STORE_TEST(only_the_owner_can_read_the_files),
        STORE_TEST(a_newer_format_is_refused_untouched),
        STORE_TEST(a_missing_or_foreign_file_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
