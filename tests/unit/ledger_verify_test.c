/* Verification, and the retention that it has to allow for. */
#include <glib/gstdio.h>
#include <unistd.h>

#include "support/ledger_story.h"

static void write_some_books(void)
{
    open_books();
    append_settlement("acme", append_hold("acme"));
    struct event event = call_of("zeta", at("2026-03-12T00:00:00Z"));
    event.latency_us = 500;
    event.named = &(struct named_amount){.name = SLICE("pages"), .amount = 3};
    event.named_count = 1;
    append(event);
    append_hold("acme");
    close_books();
}

TEST(untouched_books_agree)
{
    write_some_books();
    g_autoptr(json_t) result = verdict();
    g_autofree char *text = json_dumps(result, JSON_COMPACT);
    assert_string_equal(text, "{\"ok\":true,\"events\":4,\"calls\":2,\"open_holds\":1,"
                              "\"rollups\":12,\"counters\":2,\"skipped\":0,\"differences\":[]}");
}

TEST(each_figure_is_in_the_column_of_its_name)
{
    open_books();
    struct event event = call_of("acme", 0);
    g_autoptr(GString) script = g_string_new("DELETE FROM rollups WHERE tenant IN ('acme', '')");
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        event.figures[figure] = figure;
        g_string_append_printf(script, " AND %s = %d", figure_info[figure].name, figure);
    }
    append(event);
    close_books();
    assert_int_equal(query_integer("SELECT count(*) FROM rollups"), LEVEL_COUNT);
    run_sql(script->str);
    assert_int_equal(query_integer("SELECT count(*) FROM rollups"), 0);
}

TEST(any_change_to_the_store_is_found)
{
    static const struct {
        const char *change, *difference;
    } cases[] = {
        {"UPDATE rollups SET requests = 2 WHERE level = 0", "requests 2 in the store and 1"},
        {"UPDATE rollups SET usd = 1 WHERE level = 1", "hourly summary rollup of 2026-03-10"},
        {"UPDATE rollups SET calls = 0 WHERE level = 2", "daily detail"},
        {"UPDATE rollups SET latencies = '' WHERE level = 3", "latencies"},
        {"UPDATE rollups SET credits = 9 WHERE level = 7", "daily pooled"},
        {"UPDATE rollups SET named = 'z'", "units"},
        {"UPDATE rollups SET first_sequence = 0", "which calls"},
        {"UPDATE rollups SET tenant = 'thief' WHERE tenant = 'acme'", "tenant thief has no events"},
        {"UPDATE rollups SET slot_ms = 0, bucket_ms = 0 WHERE tenant = 'acme'", "1970"},
        {"DELETE FROM rollups WHERE tenant = 'zeta'", "tenant zeta is missing from the store"},
        {"DELETE FROM tenant_days", "index"},
        {"UPDATE counters SET amount = 0", "the store has 0, the journal 1"},
        {"UPDATE counters SET counter_low = 9", "no charge"},
        {"DELETE FROM counters", "no row"},
        {"DELETE FROM open_holds", "hold 4 is missing"},
        {"UPDATE open_holds SET sequence = 1", "the store has 1 as an open hold"},
        {"UPDATE nodes SET segment_offset = 5000", "position"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        write_some_books();
        run_sql(cases[index].change);
        assert_books_differ(cases[index].difference);
        story_end(NULL);
        story_begin(NULL);
    }
}

TEST(a_changed_record_is_found_even_with_a_good_checksum)
{
    open_books();
    append_call("acme");
    close_books();
    char body[256], record[256];
    struct event event = call_of("acme", at("2026-03-10T12:30:00Z"));
    event.figures[FIGURE_REQUESTS] = 2;
    struct frame frame = {.sequence = 1, .body = body_encode(body, &event)};
    frame_write(record, &frame, body_hash(frame.body));
    overwrite(JOURNAL_START, record, FRAME_BYTES + frame.body.length);
    assert_books_differ("requests 1 in the store and 2 in the journal");

    frame_write(record, &frame, 0);
    overwrite(JOURNAL_START, record, FRAME_BYTES);
    assert_books_differ("damaged: record 1");
}

TEST(a_hold_settled_twice_is_found_before_it_is_committed)
{
    open_books();
    uint64_t hold = append_hold("acme");
    append_settlement("acme", hold);
    assert_books_agree();
    append_settlement("acme", hold);
    assert_books_differ("record 3 settles 1");
}

TEST(a_gap_between_segments_is_found)
{
    open_books();
    fill_segments(2, 0);
    close_books();
    g_autofree char *path = path_of_segment(2);
    assert_int_equal(g_remove(path), 0);
    assert_books_differ("2.journal is missing");
}

TEST(old_segments_go_and_their_sums_and_holds_stay)
{
    open_books();
    int64_t now_ms = clock_wall_ms();
    append_hold("acme");
    int calls = fill_segments(2, now_ms - 40 * DAY_MS) + fill_segments(1, now_ms - 2 * DAY_MS);
    ledger_set_retention(story.ledger, (struct ledger_retention){35 * DAY_MS, INT64_MAX});
    EVENTUALLY(!segment_exists(2));
    assert_int_equal(total_of("requests"), calls);
    close_books();
    assert_true(!segment_exists(1) && segment_exists(3));

    g_autoptr(json_t) result = verdict();
    assert_true(json_is_true(json_object_get(result, "ok")));
    assert_int_equal(member(result, "skipped"), LEVEL_COUNT + 1);
    assert_int_equal(member(result, "rollups"), LEVEL_COUNT);
    open_books();
    assert_int_equal(total_of("unknown"), 1);
    assert_int_equal(total_charged(), calls + 1);
    close_books();
    assert_books_agree();
    run_sql("UPDATE rollups SET requests = 0 WHERE tenant = 'large'");
    assert_books_differ("requests 0 in the store");
}

TEST(the_journal_keeps_to_its_size_except_while_it_is_verified)
{
    story.retention.max_bytes = 1;
    open_books();
    struct archive archive;
    int pin = -1;
    assert_int_equal(archive_open(story.directory, STORE_READ_ONLY, &archive, &story.problem), OK);
    assert_int_equal(archive_pin(&archive, &pin, &story.problem), OK);
    int calls = fill_segments(2, 0);
    EVENTUALLY(query_integer("SELECT segment FROM nodes") > 1);
    assert_true(segment_exists(1));
    close(pin);
    archive_close(&archive);

    ledger_set_retention(story.ledger, story.retention);
    EVENTUALLY(!segment_exists(2));
    assert_true(segment_exists(3));
    assert_int_equal(total_of("requests"), calls);
    close_books();
    assert_books_agree();
}

TEST(counter_sums_are_pruned_once_they_have_ended)
{
    int64_t now_ms = clock_wall_ms();
    const int64_t times[] = {now_ms - 2 * DAY_MS, now_ms, now_ms + 400 * DAY_MS};
    for (size_t index = 0; index < COUNT_OF(times); index++) {
        open_books();
        struct event event = call_of("acme", times[index]);
        event.charges = &(struct charge){.until_ms = times[index] + DAY_MS, .amount = 1};
        append(event);
        close_books();
        assert_int_equal(query_integer("SELECT count(*) FROM counters"), index < 2 ? 1 : 2);
        assert_books_agree();
    }
}

static void append_receipts(int64_t time_ms, uint64_t count, int64_t amount)
{
    open_books();
    for (uint64_t id = 1; id <= count; id++) {
        struct event event = call_of("acme", time_ms);
        event.charges = &(struct charge){{id, id}, 7, time_ms + DAY_MS, amount, CHARGE_RECEIPT};
        append(event);
    }
    close_books();
    open_books();
    unpack_parcels();
    close_books();
    assert_books_agree();
}

TEST(ids_are_stored_in_bundles_until_they_have_ended)
{
    int64_t now_ms = clock_wall_ms();
    append_receipts(now_ms - 2 * DAY_MS, 10, 5);
    append_receipts(now_ms, 3000, 5);
    assert_int_equal(query_integer("SELECT count(*) FROM counters"), 0);
    assert_in_range(query_integer("SELECT count(*) FROM bundles"), 2, 50);
    assert_in_range(query_integer("SELECT min(until_ms) FROM bundles"), now_ms, INT64_MAX);

    append_receipts(now_ms, 1000, -5);
    open_books();
    assert_int_equal(total_charged(), 2000 * 5);
    close_books();

    run_sql("DELETE FROM bundles");
    assert_books_differ("no row");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(untouched_books_agree),
        STORY(each_figure_is_in_the_column_of_its_name),
        STORY(any_change_to_the_store_is_found),
        STORY(a_changed_record_is_found_even_with_a_good_checksum),
        STORY(a_hold_settled_twice_is_found_before_it_is_committed),
        STORY(a_gap_between_segments_is_found),
        STORY(old_segments_go_and_their_sums_and_holds_stay),
        STORY(the_journal_keeps_to_its_size_except_while_it_is_verified),
        STORY(counter_sums_are_pruned_once_they_have_ended),
        STORY(ids_are_stored_in_bundles_until_they_have_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
