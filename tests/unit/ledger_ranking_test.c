#include "ledger/ranking.h"
#include "ledger/sheets.h"
#include "support/ledger_story.h"

enum { TENANTS = 40, HOURS = 24 * 30 };

static const int64_t start_ms = INT64_C(1772323200000);

static void append_random_calls(GRand *random, int count)
{
    static const char *const names[] = {"", "one", "two"};
    while (count--) {
        int number = g_rand_int_range(random, 0, TENANTS);
        g_autofree char *tenant = number ? g_strdup_printf("t%d", number) : g_strdup("");
        struct event event =
            call_of(tenant, start_ms + g_rand_int_range(random, 0, HOURS) * HOUR_MS);
        event.bucket_ms += g_rand_int_range(random, 0, 2) * 30 * MINUTE_MS;
        event.labels[LABEL_PROJECT] = g_rand_boolean(random) ? SLICE("red") : SLICE("");
        for (int subject = SUBJECT_USERS; subject < SUBJECT_COUNT; subject++)
            event.labels[subject_labels[subject]] =
                slice_of(names[g_rand_int_range(random, 0, COUNT_OF(names))]);
        event.figures[FIGURE_INPUT_TOKENS] = g_rand_int_range(random, 0, 3) * INT64_C(1000000);
        event.figures[FIGURE_OUTPUT_TOKENS] = g_rand_int_range(random, 0, 2);
        event.latency_us = g_rand_int_range(random, 1, 100000);
        append(event);
    }
}

static struct report_query random_query(GRand *random)
{
    struct report_query query = all_usage();
    query.filter.from_ms = start_ms + g_rand_int_range(random, -48, HOURS) * HOUR_MS;
    query.filter.to_ms = query.filter.from_ms +
                         g_rand_int_range(random, 1, g_rand_boolean(random) ? HOURS : 30) * HOUR_MS;
    query.filter.labels[LABEL_PROJECT] = g_rand_boolean(random) ? SLICE("red") : SLICE("");
    query.by_label[LABEL_TENANT] = true;
    for (int more = g_rand_int_range(random, 1, 3); more; more--)
        query.by_label[subject_labels[g_rand_int_range(random, 0, SUBJECT_COUNT)]] = true;
    query.order = g_rand_boolean(random) ? 1 << FIGURE_REQUESTS
                                         : 1 << FIGURE_INPUT_TOKENS | 1 << FIGURE_OUTPUT_TOKENS;
    query.offset = (size_t)g_rand_int_range(random, 0, 3) * 7;
    query.limit = (size_t)g_rand_int_range(random, 1, 12);
    return query;
}

/* Grouped by tenant, report_usage reads neither sheets nor pooled rollups. */
static void assert_rankings_agree(GRand *random)
{
    for (int round = 0; round < 40; round++) {
        struct report_query query = random_query(random);
        g_autoptr(json_t) expected = usage(&query);
        g_autoptr(json_t) ranked = NULL;
        assert_int_equal(report_ranked(story.ledger, &query, &ranked, &story.problem), OK);
        json_object_del(expected, "as_of");
        json_object_del(ranked, "as_of");
        if (!json_equal(expected, ranked))
            fail_msg("%s\nis not\n%s", json_dumps(ranked, 0), json_dumps(expected, 0));
    }
}

TEST(a_ranking_from_sheets_is_the_one_that_the_rollups_give)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    for (int count = 1000; count >= 10; count /= 4) {
        open_books();
        if (count < 100)
            unpack_parcels();
        append_random_calls(random, count);
        assert_rankings_agree(random);
        close_books();
    }
    assert_true(query_integer("SELECT max(height) FROM standings") > 0);
    assert_books_agree();
}

TEST(sheets_do_not_pile_up_with_commits)
{
    for (int commit = 0; commit < 5; commit++) {
        open_books();
        append(call_of("acme", start_ms));
        close_books();
    }
    assert_int_equal(query_integer("SELECT count(*) FROM standings WHERE subject = 0"),
                     SHEET_LENGTH_COUNT);
}

TEST(books_from_before_the_sheets_are_indexed_at_the_next_start)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(10);
    open_books();
    append_random_calls(random, 500);
    close_books();
    run_sql("DELETE FROM rollups WHERE level > 3; DELETE FROM standings;"
            "INSERT INTO unpooled_nodes SELECT node FROM nodes");
    assert_books_agree();
    open_books_read_only();
    assert_int_equal(total_of("requests"), 500);
    assert_rankings_agree(random);
    close_books();

    open_books();
    assert_int_equal(query_integer("SELECT count(*) FROM unpooled_nodes"), 0);
    assert_rankings_agree(random);
    assert_books_agree();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_ranking_from_sheets_is_the_one_that_the_rollups_give),
        STORY(sheets_do_not_pile_up_with_commits),
        STORY(books_from_before_the_sheets_are_indexed_at_the_next_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
