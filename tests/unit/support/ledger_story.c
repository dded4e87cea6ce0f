#include "support/ledger_story.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "ledger/packing.h"
#include "ledger/verify.h"
#include "store/sql.h"
#include "support/stores.h"

struct story story;

static void assert_ok(enum status status)
{
    if (status != OK)
        fail_msg("%s", story.problem.message);
}

int story_begin(__attribute__((unused)) void **state)
{
    log_set_level(LOG_LEVEL_COUNT);
    story = (struct story){.directory = g_dir_make_tmp("stint-ledger-XXXXXX", NULL),
                           .retention = {.keep_ms = 36500 * DAY_MS, .max_bytes = INT64_MAX}};
    return 0;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *file,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

int story_end(__attribute__((unused)) void **state)
{
    close_books();
    int result = nftw(story.directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    g_free(story.directory);
    return result;
}

enum status try_open_books(void)
{
    enum status status =
        test_store_open(story.directory, STORE_READ_WRITE, &story.store, &story.problem);
    if (status == OK)
        status = ledger_open(story.directory, story.store, story.retention, &story.ledger,
                             &story.problem);
    if (status != OK)
        close_books();
    return status;
}

void open_books(void)
{
    assert_ok(try_open_books());
}

void open_books_read_only(void)
{
    assert_ok(test_store_open(story.directory, STORE_READ_ONLY, &story.store, &story.problem));
    assert_ok(ledger_open_read_only(story.directory, story.store, &story.ledger, &story.problem));
}

void close_books(void)
{
    ledger_close(g_steal_pointer(&story.ledger));
    store_close(g_steal_pointer(&story.store));
}

int start_process(void (*work)(void))
{
    assert_null(story.store);
    fflush(NULL);
    pid_t process = fork();
    assert_true(process >= 0);
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", true);
        signal(SIGABRT, SIG_DFL);
        open_books();
        work();
        raise(SIGKILL);
    }
    return process;
}

static void await_kill(int process)
{
    int status = 0;
    assert_int_equal(waitpid(process, &status, 0), process);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGKILL);
}

void kill_process(int process)
{
    kill(process, SIGKILL);
    await_kill(process);
}

void crash_after(void (*work)(void))
{
    await_kill(start_process(work));
}

struct event call_of(const char *tenant, int64_t time_ms)
{
    static _Thread_local struct charge charge;
    charge = (struct charge){.counter = {g_str_hash(tenant), 1}, .until_ms = NEVER_MS, .amount = 1};
    return (struct event){.kind = EVENT_CALL,
                          .time_ms = time_ms,
                          .bucket_ms = slot_start(time_ms, HOUR_MS),
                          .labels[LABEL_TENANT] = slice_of(tenant),
                          .outcome = OUTCOME_ANSWERED,
                          .status = 200,
                          .figures[FIGURE_REQUESTS] = 1,
                          .charges = &charge,
                          .charge_count = 1};
}

uint64_t append(struct event event)
{
    EVENTUALLY(ledger_append(story.ledger, &event) == OK);
    return event.sequence;
}

uint64_t append_settlement(const char *tenant, uint64_t hold)
{
    struct event event = call_of(tenant, at("2026-03-10T12:30:00Z"));
    event.hold = hold;
    return append(event);
}

uint64_t append_call(const char *tenant)
{
    return append_settlement(tenant, 0);
}

uint64_t append_hold(const char *tenant)
{
    struct event event = call_of(tenant, at("2026-03-10T12:30:00Z"));
    event.kind = EVENT_HOLD;
    event.figures[FIGURE_REQUESTS] = 0;
    event.figures[FIGURE_UNKNOWN] = 1;
    return append(event);
}

void sync_books(void)
{
    assert_ok(ledger_sync(story.ledger, &story.problem));
}

enum { LARGE_NAMES = 180 };

struct event large_call(int64_t time_ms)
{
    static char name[EVENT_TEXT_MAX];
    static struct named_amount named[LARGE_NAMES];
    memset(name, 'x', sizeof name);
    for (size_t index = 0; index < LARGE_NAMES; index++)
        named[index] = (struct named_amount){GROUP_OVERAGE, false, {name, sizeof name}, 1};
    struct event event = call_of("large", time_ms);
    event.named = named;
    event.named_count = LARGE_NAMES;
    return event;
}

int fill_segments(int count, int64_t time_ms)
{
    int calls = count * SEGMENT_BYTES / (LARGE_NAMES * EVENT_TEXT_MAX) + 1;
    for (int call = 0; call < calls; call++)
        append(large_call(time_ms));
    return calls;
}

struct report_query all_usage(void)
{
    return (struct report_query){.filter.to_ms = NEVER_MS};
}

json_t *usage(const struct report_query *query)
{
    json_t *report = NULL;
    assert_ok(report_usage(story.ledger, query, &report, &story.problem));
    return report;
}

int64_t member(const json_t *object, const char *name)
{
    assert_true(json_is_integer(json_object_get(object, name)));
    return json_integer_value(json_object_get(object, name));
}

int64_t total_of(const char *figure)
{
    struct report_query query = all_usage();
    g_autoptr(json_t) report = usage(&query);
    assert_true(json_is_false(json_object_get(report, "partial")));
    return member(json_object_get(report, "total"), figure);
}

static void add_charge(void *total, const struct charge *sum)
{
    *(int64_t *)total += sum->amount;
}

int64_t total_charged(void)
{
    int64_t total = 0;
    assert_ok(ledger_restore(story.ledger, 0, add_charge, &total, &story.problem));
    return total;
}

json_t *verdict(void)
{
    struct store *store = NULL;
    json_t *result = NULL;
    assert_ok(test_store_open(story.directory, STORE_READ_ONLY, &store, &story.problem));
    enum status status = ledger_verify(story.directory, store, &result, &story.problem);
    store_close(store);
    assert_ok(status);
    return result;
}

static void assert_verdict(bool ok, const char *part)
{
    g_autoptr(json_t) result = verdict();
    g_autofree char *text = json_dumps(result, 0);
    if (json_is_true(json_object_get(result, "ok")) != ok || !strstr(text, part))
        fail_msg("expected \"%s\" in %s", part, text);
}

void assert_books_agree(void)
{
    assert_verdict(true, "\"differences\": []");
}

void assert_books_differ(const char *part_of_a_difference)
{
    assert_verdict(false, part_of_a_difference);
}

static struct store *borrow_store(void)
{
    struct store *store = story.store;
    if (!store)
        assert_ok(test_store_open(story.directory, STORE_READ_WRITE, &store, &story.problem));
    return store;
}

static void finish_sql(struct store *store, struct transaction *transaction)
{
    assert_ok(sql_end(transaction, &story.problem));
    if (store != story.store)
        store_close(store);
}

void run_sql(const char *script)
{
    struct store *store = borrow_store();
    struct transaction *transaction = sql_begin(store, STORE_READ_WRITE);
    sql_script(transaction, script);
    finish_sql(store, transaction);
}

int64_t query_integer(const char *static_text)
{
    struct store *store = borrow_store();
    struct transaction *transaction = sql_begin(store, STORE_READ_ONLY);
    struct statement *query = sql_prepare(transaction, static_text);
    int64_t value = sql_step(query) ? sql_integer(query) : 0;
    finish_sql(store, transaction);
    return value;
}

char *path_of_segment(uint64_t number)
{
    g_autofree char *path = g_build_filename(story.directory, "journal", NULL);
    return segment_path(&(struct archive){.path = path}, number);
}

bool segment_exists(uint64_t number)
{
    g_autofree char *path = path_of_segment(number);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

struct position place_after(uint64_t sequence)
{
    struct archive archive;
    assert_ok(archive_open(story.directory, STORE_READ_ONLY, &archive, &story.problem));
    struct reader *reader = reader_new(&archive, JOURNAL_START);
    while (reader->at.sequence < sequence)
        assert_true(reader_next(reader, JOURNAL_UNBOUNDED));
    struct position place = reader->at;
    reader_free(reader);
    archive_close(&archive);
    return place;
}

void overwrite(struct position place, const void *bytes, size_t count)
{
    g_autofree char *path = path_of_segment(place.segment);
    int file = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(file, bytes, count, (off_t)place.offset), count);
    close(file);
}

void unpack_parcels(void)
{
    if (!store_is_shared(story.store))
        return;
    run_sql("UPDATE parcels SET made_ms = 0");
    while (packing_unpack(story.store, ledger_node(story.ledger)) != UNPACKED_NOTHING) {
    }
}
