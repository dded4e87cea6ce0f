/* ledger_story.h: a ledger on real files in a temporary directory, and what tests do to it. */
#pragma once

#include "ledger/reader.h"
#include "ledger/report.h"
#include "support/unit.h"

extern struct story {
    char *directory;
    struct store *store;
    struct ledger *ledger;
    struct ledger_retention retention;
    struct problem problem;
} story;

/* The books are not open yet when a test begins, and may be left open. */
int story_begin(void **state);
int story_end(void **state);
#define STORY(name) cmocka_unit_test_setup_teardown(name, story_begin, story_end)

enum status try_open_books(void);
void open_books(void);
void open_books_read_only(void);
void close_books(void);

/* Opens the books in a new process, which does `work` and is then killed. They must be closed. */
void crash_after(void (*work)(void));

/* The same in two steps, for killing it at another time. */
int start_process(void (*work)(void));
void kill_process(int process);

/* Waits for a condition, and fails after a minute. */
#define EVENTUALLY(condition)                           \
    for (int tries = 0; !(condition); g_usleep(2000)) { \
        assert_true(++tries < 30000);                   \
    }

/* One request of the tenant's, charged to a lifetime counter of its own. The charge is valid until
 * this thread's next call. */
struct event call_of(const char *tenant, int64_t time_ms);

/* Each returns the sequence. They wait out a stalled sync. */
uint64_t append(struct event event);
uint64_t append_call(const char *tenant);
uint64_t append_hold(const char *tenant);
uint64_t append_settlement(const char *tenant, uint64_t hold);
void sync_books(void);

/* A call of about 90 KB. */
struct event large_call(int64_t time_ms);

/* Appends large calls until the journal has moved `count` segments on. Returns how many. */
int fill_segments(int count, int64_t time_ms);

struct report_query all_usage(void);
json_t *usage(const struct report_query *query);
int64_t member(const json_t *object, const char *name);

/* A figure over all usage, and the sum of all counters. */
int64_t total_of(const char *figure);
int64_t total_charged(void);

/* With the books open or closed. */
json_t *verdict(void);
void assert_books_agree(void);
void assert_books_differ(const char *part_of_a_difference);

/* In PostgreSQL, large commits reach the other tables only when their parcels are old. */
void unpack_parcels(void);

void run_sql(const char *script);
int64_t query_integer(const char *static_text);

/* For g_free. */
char *path_of_segment(uint64_t number);
bool segment_exists(uint64_t number);

/* Where the record after `sequence` starts. It reads from the first segment. */
struct position place_after(uint64_t sequence);
void overwrite(struct position place, const void *bytes, size_t count);
