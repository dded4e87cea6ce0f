/* A disk that fills, fails and stalls, by standing in for the C library's calls; and many threads.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/ledger_story.h"

static _Atomic bool syncs_fail, syncs_stall, disk_is_full, allocations_lag;
static _Atomic int syncs, refused_allocations, uncachings;

int faulty_msync(void *address, size_t length, int flags) __asm__("msync");
int faulty_allocate(int descriptor, off_t offset, off_t length) __asm__("posix_fallocate");
/* Its name under _FILE_OFFSET_BITS=64, which a library's flags may set. */
int faulty_allocate64(int descriptor, off_t offset, off_t length) __asm__("posix_fallocate64")
    __attribute__((alias("posix_fallocate")));

int counted_advise(int descriptor, off_t offset, off_t length, int advice) __asm__("posix_fadvise");
int counted_advise64(int descriptor, off_t offset, off_t length,
                     int advice) __asm__("posix_fadvise64") __attribute__((alias("posix_fadvise")));

int counted_advise(int descriptor, off_t offset, off_t length, int advice)
{
    uncachings += advice == POSIX_FADV_DONTNEED;
    return syscall(SYS_fadvise64, descriptor, offset, length, advice) ? errno : 0;
}

int faulty_msync(void *address, size_t length, int flags)
{
    syncs++;
    while (syncs_stall)
        g_usleep(1000);
    errno = EIO;
    return syncs_fail ? -1 : (int)syscall(SYS_msync, address, length, flags);
}

int faulty_allocate(int descriptor, off_t offset, off_t length)
{
    if (allocations_lag)
        g_usleep(100 * 1000);
    if (disk_is_full) {
        refused_allocations++;
        return ENOSPC;
    }
    return fallocate(descriptor, 0, offset, length) ? errno : 0;
}

static enum status try_append(struct event event)
{
    return ledger_append(story.ledger, &event);
}

/* A refusal is not final before an allocation has failed: a segment may be on its way. */
static int fill_the_disk(void)
{
    enum { CALLS_MAX = 5000 }; /* Or else a stand-in that is not called would fill the real one. */
    refused_allocations = 0;
    disk_is_full = true;
    for (int calls = 0;; g_usleep(1000)) {
        bool final = refused_allocations > 0;
        while (try_append(large_call(0)) == OK)
            assert_true(++calls < CALLS_MAX);
        const char *trouble = ledger_health(story.ledger).trouble;
        if (final && trouble && strstr(trouble, "no room"))
            return calls;
    }
}

TEST(a_full_disk_refuses_new_calls_settles_old_ones_and_recovers)
{
    enum { HOLDS = 30000 };
    open_books();
    for (int hold = 0; hold < HOLDS; hold++)
        append_hold("acme");
    int calls = fill_the_disk();
    assert_int_equal(try_append(call_of("acme", 0)), ERROR_UNAVAILABLE);
    ledger_count_refusal(story.ledger, (struct slice[LABEL_COUNT]){0}, 0, 0);
    assert_int_equal(total_of("refused"), 0);
    for (uint64_t hold = 1; hold <= HOLDS; hold++) {
        struct event event = call_of("acme", 0);
        event.hold = hold;
        assert_int_equal(try_append(event), OK);
    }
    disk_is_full = false;
    EVENTUALLY(!ledger_health(story.ledger).trouble);
    append_call("acme");
    assert_int_equal(total_of("requests"), HOLDS + calls + 1);
    assert_int_equal(total_of("refused"), 1);
    close_books();
    assert_books_agree();
}

/* Only a stall may refuse a call here, and that takes a second. */
TEST(a_burst_that_outruns_the_making_of_segments_is_not_refused)
{
    open_books();
    allocations_lag = true;
    int64_t start_us = g_get_monotonic_time();
    enum status status = OK;
    for (int call = 0; call < 300 && status == OK; call++)
        status = try_append(large_call(0));
    allocations_lag = false;
    assert_true(status == OK || g_get_monotonic_time() - start_us >= G_USEC_PER_SEC);
}

static void hold_and_fill_the_disk(void)
{
    append_hold("acme");
    fill_the_disk();
}

/* No file can grow or be written beyond its first pages, so SQLite fails as well. */
static void limit_files(rlim_t size)
{
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

TEST(it_starts_on_a_full_disk)
{
    crash_after(hold_and_fill_the_disk);
    limit_files(32 * 1024);
    enum status opened = try_open_books();
    enum status appended = opened == OK ? try_append(call_of("acme", 0)) : opened;
    limit_files(RLIM_INFINITY);
    assert_int_equal(opened, OK);
    assert_int_equal(appended, ERROR_UNAVAILABLE);
    assert_int_equal(total_of("unknown"), 1);
    append_call("acme");
    close_books();
    assert_books_agree();
}

TEST(a_failed_sync_is_owned_up_to_and_done_again)
{
    open_books();
    syncs_fail = true;
    uint64_t hold = append_hold("acme");
    assert_int_equal(ledger_sync(story.ledger, &story.problem), ERROR_UNAVAILABLE);
    assert_int_equal(try_append(call_of("acme", 0)), ERROR_UNAVAILABLE);
    append_settlement("acme", hold);
    assert_int_equal(ledger_health(story.ledger).synced, 0);
    syncs_fail = false;
    EVENTUALLY(ledger_health(story.ledger).synced == 2);
    assert_null(ledger_health(story.ledger).trouble);
}

TEST(records_that_a_failed_sync_lost_are_never_called_synced)
{
    open_books();
    syncs_fail = true;
    append_call("acme");
    assert_int_equal(total_of("requests"), 1);
    assert_int_equal(ledger_sync(story.ledger, &story.problem), ERROR_UNAVAILABLE);
    syncs_stall = true;
    int before = syncs;
    EVENTUALLY(syncs > before);
    overwrite(JOURNAL_START, (char[FRAME_BYTES]){0}, FRAME_BYTES);
    syncs_fail = syncs_stall = false;
    assert_int_equal(ledger_sync(story.ledger, &story.problem), ERROR_UNAVAILABLE);
    close_books();
    assert_int_equal(query_integer("SELECT count(*) FROM rollups"), 0);
}

TEST(folded_segments_leave_the_cache_only_once_they_are_synced)
{
    enum { CALLS = 400 };
    open_books();
    for (int hold = 0; hold < CALLS; hold++)
        append_hold("acme");
    sync_books();
    syncs_fail = true;
    uncachings = 0;
    for (uint64_t hold = 1; hold <= CALLS; hold++) {
        struct event event = large_call(0);
        event.hold = hold;
        append(event);
    }
    assert_int_equal(total_of("requests"), CALLS);
    int before = syncs;
    EVENTUALLY(syncs > before + 3);
    int early = uncachings;
    syncs_fail = false;
    assert_int_equal(early, 0);
    EVENTUALLY(uncachings > 0);
    assert_int_equal(total_of("requests"), CALLS);
}

static void settle_into_the_next_segment_unsynced(void)
{
    enum { CALLS = 100 };
    for (int hold = 0; hold < CALLS; hold++)
        append_hold("acme");
    sync_books();
    syncs_fail = true;
    for (uint64_t hold = 1; hold <= CALLS; hold++) {
        struct event event = large_call(0);
        event.hold = hold;
        append(event);
    }
}

TEST(a_restart_does_not_take_a_failed_sync_for_done)
{
    crash_after(settle_into_the_next_segment_unsynced);
    assert_int_equal(place_after(200).segment, 2);
    syncs_fail = true;
    open_books();
    uint64_t synced = ledger_health(story.ledger).synced;
    syncs_fail = false;
    assert_in_range(synced, 0, 100);
    EVENTUALLY(ledger_health(story.ledger).synced == 200);
}

TEST(a_stalled_sync_pauses_admission)
{
    open_books();
    syncs_stall = true;
    uint64_t hold = append_hold("acme");
    EVENTUALLY(try_append(call_of("acme", 0)) == ERROR_UNAVAILABLE);
    assert_non_null(strstr(ledger_health(story.ledger).trouble, "stalled"));
    append_settlement("acme", hold);
    syncs_stall = false;
    EVENTUALLY(!ledger_health(story.ledger).trouble);
}

TEST(a_failed_commit_keeps_everything_and_is_tried_again)
{
    story.retention.max_bytes = 1;
    open_books();
    run_sql("ALTER TABLE counters RENAME TO away");
    int calls = fill_segments(2, 0);
    sync_books();
    assert_int_equal(total_of("requests"), calls);
    close_books();
    assert_true(segment_exists(1));

    open_books();
    append_call("acme");
    assert_int_equal(total_of("requests"), calls + 1);
    run_sql("ALTER TABLE away RENAME TO counters");
    EVENTUALLY(!segment_exists(2));
    assert_int_equal(total_of("requests"), calls + 1);
    close_books();
    assert_books_agree();
}

enum { WRITERS = 3, CALLS_EACH = 20000 };
static _Atomic int64_t begun, finished;

static void *write_calls(void *tenant)
{
    static char padding[EVENT_TEXT_MAX];
    for (int call = 0; call < CALLS_EACH; call++) {
        struct event event = call_of(tenant, call % 50 * HOUR_MS);
        event.hold = append_hold(tenant);
        event.reason = (struct slice){padding, sizeof padding};
        begun++;
        append(event);
        finished++;
        ledger_count_refusal(story.ledger, event.labels, event.time_ms, event.bucket_ms);
        if (call % 5000 == 0)
            sync_books();
    }
    return NULL;
}

/* The size bound forces a commit and a deletion for each segment. */
TEST(reports_stay_exact_amid_appends_commits_and_retention)
{
    story.retention.max_bytes = 1;
    open_books();
    pthread_t threads[WRITERS];
    static char tenants[WRITERS][2] = {"a", "b", "c"};
    for (int index = 0; index < WRITERS; index++)
        assert_int_equal(pthread_create(&threads[index], NULL, write_calls, tenants[index]), 0);
    for (int round = 0; finished < WRITERS * CALLS_EACH; round++) {
        int64_t at_least = finished;
        int64_t counted = round % 2 ? total_of("requests") : total_charged();
        assert_in_range(counted, at_least, begun);
        if (round % 200 == 50)
            assert_books_agree();
        g_usleep(500);
    }
    for (int index = 0; index < WRITERS; index++)
        pthread_join(threads[index], NULL);
    assert_int_equal(total_of("requests"), WRITERS * CALLS_EACH);
    assert_int_equal(total_of("refused"), WRITERS * CALLS_EACH);
    close_books();
    assert_books_agree();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_full_disk_refuses_new_calls_settles_old_ones_and_recovers),
        STORY(a_burst_that_outruns_the_making_of_segments_is_not_refused),
        STORY(it_starts_on_a_full_disk),
        STORY(a_failed_sync_is_owned_up_to_and_done_again),
        STORY(records_that_a_failed_sync_lost_are_never_called_synced),
        STORY(folded_segments_leave_the_cache_only_once_they_are_synced),
        STORY(a_restart_does_not_take_a_failed_sync_for_done),
        STORY(a_stalled_sync_pauses_admission),
        STORY(a_failed_commit_keeps_everything_and_is_tried_again),
        STORY(reports_stay_exact_amid_appends_commits_and_retention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
