/* The bounds of the ledger's sums and events, and of the histories in the store. */
#include "ledger/ledger_private.h"
#include "outbox/history.h"
#include "store/alerts.h"
#include "support/ledger_story.h"
#include "support/stores.h"

/* Bound: Named amounts of an event */
TEST(an_event_with_too_many_named_amounts_is_refused_whole)
{
    enum { MOST = 256 };
    struct named_amount named[MOST + 1];
    struct arena arena = {0};
    for (int index = 0; index <= MOST; index++)
        named[index] =
            (struct named_amount){GROUP_OVERAGE, false, arena_format(&arena, "n%d", index), 1};
    open_books();
    struct event event = call_of("acme", 0);
    event.named = named;
    event.named_count = MOST;
    append(event);
    event.named_count++;
    assert_int_equal(ledger_append(story.ledger, &event), ERROR_TOO_LARGE);

    struct report_query query = all_usage();
    g_autoptr(json_t) report = usage(&query);
    const json_t *total = json_object_get(report, "total");
    assert_int_equal(member(total, "requests"), 1);
    assert_int_equal(json_object_size(json_object_get(total, "overage")), MOST);
    arena_free(&arena);
}

/* Appends a group of calls, each with a new and long value for the label. */
static void append_strangers(enum label label)
{
    static int serial;
    for (int index = 0; index < GROUP_RECORDS; index++) {
        g_autofree char *name = g_strdup_printf("%0128d", serial++);
        struct event event = call_of("acme", 0);
        event.labels[label] = slice_of(name);
        append(event);
    }
}

/* Takes the fold's lock, so that nothing is committed, and folds until the sums have this size. */
static struct fold *fill_sums(enum label label, size_t bytes)
{
    struct fold *fold = &story.ledger->fold;
    pthread_mutex_lock(&fold->lock);
    while (tally_bytes(&fold->tally) < bytes) {
        assert_false(fold_is_full(fold));
        append_strangers(label);
        assert_true(fold_catch_up(fold));
    }
    assert_true(fold_is_full(fold));
    return fold;
}

static void fill_sums_while_the_store_fails(void)
{
    struct fold *fold = fill_sums(LABEL_TENANT, (size_t)192 << 20);
    size_t bytes = tally_bytes(&fold->tally);
    fold->commit_failed = true;
    append_strangers(LABEL_TENANT);
    assert_false(fold_catch_up(fold));
    assert_int_equal(tally_bytes(&fold->tally), bytes);
    assert_int_equal(journal_state(fold->journal).end.sequence, fold->folded + GROUP_RECORDS);
}

/* Bound: Sums that wait for the store */
TEST(full_sums_leave_usage_in_the_journal_while_the_store_fails)
{
    crash_after(fill_sums_while_the_store_fails);
}

TEST(the_sums_of_one_tenant_are_committed_at_a_quarter_of_that)
{
    open_books();
    struct fold *fold = fill_sums(LABEL_USER, (size_t)48 << 20);
    uint64_t full = fold->folded;
    append_strangers(LABEL_USER);
    assert_true(fold_catch_up(fold));
    assert_int_equal(fold->tally.rollups.count, GROUP_RECORDS);
    pthread_mutex_unlock(&fold->lock);
    EVENTUALLY(query_integer("SELECT sum(calls) FROM rollups WHERE level = 1") == (int64_t)full);
}

/* Copies the day's one stored call to this many further users. */
static void add_users(int count)
{
    GString *figures = g_string_new("");
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
        g_string_append_printf(figures, "%s, ", figure_info[figure].name);
    g_autofree char *script = g_strdup_printf(
        "CREATE TEMP TABLE model AS SELECT * FROM rollups WHERE level = %d;"
        "WITH RECURSIVE each (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < %d)"
        " INSERT INTO rollups SELECT level, slot_ms, tenant, bucket_ms, project, key_name,"
        " 10000000 + n, plan, route, upstream, model, node, calls, first_sequence, %s named,"
        " latencies FROM model, each",
        LEVEL_DAILY, count, figures->str);
    g_string_free(figures, true);
    run_sql(script);
}

/* Bound: Users of a report, summed over its rows and total */
TEST(a_report_with_one_user_too_many_is_refused)
{
    enum { MOST = 5000000 };
    if (slice_of(g_getenv("STINT_SANITIZE")).length)
        skip();
    skip_on_postgres();
    struct event event = call_of("acme", 0);
    event.labels[LABEL_USER] = SLICE("first");
    open_books();
    append(event);
    close_books();
    add_users(MOST / 2 - 1);

    open_books();
    struct report_query query = all_usage();
    query.by_label[LABEL_ROUTE] = true;
    g_autoptr(json_t) report = usage(&query);
    assert_int_equal(member(json_object_get(report, "total"), "active_users"), MOST / 2);
    event.labels[LABEL_ROUTE] = SLICE("another");
    append(event);
    json_t *none = NULL;
    assert_int_equal(report_usage(story.ledger, &query, &none, &story.problem),
                     ERROR_UNPROCESSABLE);
}

static void add_alert_and_prune(uint64_t number, int64_t now_ms)
{
    struct transaction *transaction = marks_begin(story.store, STORE_READ_WRITE);
    assert_true(marks_add(transaction, &(struct alert_mark){.id = {number, 1}},
                          &(struct stored_alert){.time_ms = now_ms}));
    assert_int_equal(marks_end(transaction, &story.problem), OK);
    assert_int_equal(alerts_prune(story.store, now_ms, &story.problem), OK);
}

/* Bound: Alerts that are kept */
TEST(the_oldest_alert_goes_for_one_too_many_and_all_after_ninety_days)
{
    open_books();
    /* Alerts are counted by their places, so those in between need not be there. */
    run_sql("INSERT INTO alerts VALUES (1, 0, '', '', '', ''), (2, 0, '', '', '', ''),"
            " (999999, 0, '', '', '', '')");
    add_alert_and_prune(1, 0);
    assert_int_equal(query_integer("SELECT min(place) FROM alerts"), 1);
    add_alert_and_prune(2, 90 * DAY_MS);
    assert_int_equal(query_integer("SELECT min(place) FROM alerts"), 2);
    assert_int_equal(alerts_prune(story.store, 90 * DAY_MS + 1, &story.problem), OK);
    assert_int_equal(query_integer("SELECT min(place) FROM alerts"), 1000001);
}

/* Adds the messages with these numbers, which are also their times. */
static void add_messages(enum delivery_state state, int first, int last)
{
    g_autofree char *script = g_strdup_printf(
        "WITH RECURSIVE each (n) AS (SELECT %d UNION ALL SELECT n + 1 FROM each WHERE n < %d)"
        " INSERT INTO deliveries SELECT %d * 10000000 + n, '', '', '', '', 0, %d, 0, 0, 0, 0, n,"
        " 0, 0, '', x'', x'' FROM each",
        first, last, state, state);
    run_sql(script);
}

/* Bound: Delivered messages that are kept, and failed ones */
TEST(the_oldest_message_goes_for_one_too_many_in_its_state)
{
    enum { MOST = 1000000 };
    open_books();
    add_messages(DELIVERY_DELIVERED, 1, 1);
    add_messages(DELIVERY_FAILED, 2, MOST + 1);
    for (int past = 0; past <= 1; past++) {
        if (past)
            add_messages(DELIVERY_FAILED, MOST + 2, MOST + 2);
        struct history history = {.stale = true};
        history_tend(&history, story.store, HOUR_MS);
        assert_int_equal(history.failed, MOST);
        assert_int_equal(query_integer("SELECT min(changed_ms) FROM deliveries WHERE state = 3"),
                         2 + past);
        assert_int_equal(query_integer("SELECT count(*) FROM deliveries WHERE state = 2"), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(an_event_with_too_many_named_amounts_is_refused_whole),
        STORY(full_sums_leave_usage_in_the_journal_while_the_store_fails),
        STORY(the_sums_of_one_tenant_are_committed_at_a_quarter_of_that),
        STORY(a_report_with_one_user_too_many_is_refused),
        STORY(the_oldest_alert_goes_for_one_too_many_and_all_after_ninety_days),
        STORY(the_oldest_message_goes_for_one_too_many_in_its_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
