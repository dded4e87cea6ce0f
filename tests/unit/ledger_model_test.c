/* Seeded random events, and every way of reading them back against a plain sum. */
#include "support/ledger_story.h"

enum { EVENTS = 3000, DAYS = 40, COUNTERS = 6, ENDS = 3 };

static const char *const choices[] = {"", "a", "b", "c"};
static struct event events[EVENTS];
static struct charge charges[EVENTS];
static struct named_amount pages[EVENTS];
static size_t event_count;
static GRand *dice;
static struct calendar calendars[3];

static int roll(int sides)
{
    return g_rand_int_range(dice, 0, sides);
}

static int64_t any_time(void)
{
    return at("2026-02-25T00:00:00Z") + roll(DAYS * 24 * 4) * (15 * MINUTE_MS);
}

static void add_event(void)
{
    size_t index = event_count++;
    struct event *event = &events[index];
    *event = (struct event){.kind = 1 + roll(4), .time_ms = any_time(), .charges = &charges[index]};
    event->bucket_ms = calendar_bucket(&calendars[roll(3)], event->time_ms);
    for (size_t label = 0; label < LABEL_COUNT; label++)
        event->labels[label] = slice_of(choices[roll(label % 2 ? 4 : 2)]);
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
        event->figures[figure] = roll(3) ? 0 : roll(2000) - 100;
    pages[index] = (struct named_amount){.name = SLICE("pages"), .amount = roll(9)};
    event->named = &pages[index];
    event->named_count = (size_t)roll(2);
    event->latency_us = roll(100000);
    charges[index] = (struct charge){.counter.low = (uint64_t)roll(COUNTERS),
                                     .until_ms = NEVER_MS - roll(ENDS),
                                     .amount = roll(50) - 5};
    event->charge_count = (size_t)roll(2);
    if (event->kind == EVENT_CALL && roll(2))
        event->hold = append_hold("a");
    append(*event);
}

static bool selects(const struct usage_filter *filter, const struct event *event)
{
    bool tenant_matches = !filter->tenants;
    for (size_t index = 0; index < filter->tenant_count; index++)
        tenant_matches |= slice_equal(filter->tenants[index], event->labels[LABEL_TENANT]);
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (filter->labels[label].length &&
            !slice_equal(filter->labels[label], event->labels[label]))
            return false;
    }
    return tenant_matches && event->kind != EVENT_OPENING && event->bucket_ms >= filter->from_ms &&
           event->bucket_ms < filter->to_ms;
}

static bool is_in_row(const struct report_query *query, const json_t *row, int64_t start_ms,
                      const struct event *event)
{
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (query->by_label[label] &&
            !slice_equal(json_slice(json_object_get(row, label_names[label])),
                         event->labels[label]))
            return false;
    }
    return !query->by_time ||
           calendar_period(query->calendar, query->per, event->bucket_ms).start_ms == start_ms;
}

static size_t choice_of(struct slice label)
{
    return label.length ? (size_t)(label.data[0] - 'a' + 1) : 0;
}

/* Returns how many events it has. */
static size_t check_row(const struct report_query *query, const json_t *row, bool is_total)
{
    int64_t figures[FIGURE_COUNT] = {0}, page_count = 0;
    unsigned users = 0;
    size_t count = 0;
    int64_t start_ms =
        query->by_time && !is_total ? at(json_string_value(json_object_get(row, "start"))) : 0;
    for (const struct event *event = events; event < events + event_count; event++) {
        if (!selects(&query->filter, event) ||
            !(is_total || is_in_row(query, row, start_ms, event)))
            continue;
        count++;
        for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
            figures[figure] += event->figures[figure];
        page_count += event->named_count ? event->named->amount : 0;
        if (event->kind == EVENT_CALL && event->labels[LABEL_USER].length)
            users |= 1U << (4 * choice_of(event->labels[LABEL_TENANT]) +
                            choice_of(event->labels[LABEL_USER]));
    }
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figure_info[figure].style == STYLE_NUMBER)
            assert_int_equal(member(row, figure_info[figure].name), figures[figure]);
    }
    assert_int_equal(member(row, "pages"), page_count);
    assert_int_equal(member(row, "active_users"), __builtin_popcount(users));
    return count;
}

static const struct slice some_tenants[] = {SLICE_INIT("a"), SLICE_INIT("c"), SLICE_INIT("a")};

static void check_a_report(void)
{
    struct report_query query = {.by_time = roll(2),
                                 .per = (enum per[]){PER_HOUR, PER_DAY, PER_MONTH}[roll(3)],
                                 .time_name = "start",
                                 .calendar = &calendars[roll(3)],
                                 .units = &SLICE("pages"),
                                 .unit_count = 1};
    struct usage_filter *filter = &query.filter;
    filter->from_ms = roll(4) ? any_time() : 0;
    filter->to_ms = roll(4) ? any_time() + roll(20) * DAY_MS : NEVER_MS;
    filter->tenant_count = (size_t)roll(4);
    filter->tenants = filter->tenant_count ? some_tenants : NULL;
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        query.by_label[label] = roll(6) == 0;
        filter->labels[label] = roll(12) ? SLICE("") : SLICE("a");
    }
    g_autoptr(json_t) report = usage(&query);
    const json_t *rows = json_object_get(report, "rows");
    size_t in_rows = 0;
    for (size_t index = 0; index < json_array_size(rows); index++)
        in_rows += check_row(&query, json_array_get(rows, index), false);
    assert_int_equal(in_rows, check_row(&query, json_object_get(report, "total"), true));
}

static void subtract_row(void *credits, const struct usage_row *row)
{
    *(int64_t *)credits -= row->figures[FIGURE_UPSTREAM_CREDITS] * (row->bucket_ms / MINUTE_MS);
    *(int64_t *)credits -= row->named_count ? row->named->amount : 0;
}

static void check_a_scan(void)
{
    int64_t credits = 0;
    struct usage_filter filter = {some_tenants, 3, .from_ms = any_time(), .to_ms = NEVER_MS};
    for (const struct event *event = events; event < events + event_count; event++) {
        if (selects(&filter, event))
            credits += event->figures[FIGURE_UPSTREAM_CREDITS] * (event->bucket_ms / MINUTE_MS) +
                       (event->named_count ? event->named->amount : 0);
    }
    struct usage_scan scan = {some_tenants, 3, filter.from_ms, subtract_row, &credits, 0};
    assert_int_equal(ledger_scan(story.ledger, &scan, &story.problem), OK);
    assert_int_equal(credits, 0);
}

static int64_t last_end[COUNTERS];

static void subtract_sum(void *context, const struct charge *sum)
{
    int64_t(*sums)[ENDS] = context;
    assert_true(sum->until_ms > last_end[sum->counter.low]);
    last_end[sum->counter.low] = sum->until_ms;
    sums[sum->counter.low][NEVER_MS - sum->until_ms] -= sum->amount;
}

static void check_counters(void)
{
    int64_t sums[COUNTERS][ENDS] = {0};
    memset(last_end, 0, sizeof last_end);
    for (size_t index = 0; index < event_count; index++)
        sums[charges[index].counter.low][NEVER_MS - charges[index].until_ms] +=
            events[index].charge_count ? charges[index].amount : 0;
    assert_int_equal(ledger_restore(story.ledger, 0, subtract_sum, sums, &story.problem), OK);
    assert_true(bytes_are_zero((const char *)sums, sizeof sums));
}

/* Each round reads what earlier ones committed together with its own pending events. */
TEST(the_books_equal_a_plain_sum)
{
    dice = g_rand_new_with_seed(11);
    calendars[1].zone = g_time_zone_new_identifier("Asia/Kathmandu");
    calendars[2].zone = g_time_zone_new_identifier("America/New_York");
    calendars[2].anchor_local_ms = at("2026-01-17T09:30:00Z");
    while (event_count < EVENTS) {
        open_books();
        for (int index = 0; index < EVENTS / 4; index++)
            add_event();
        check_counters();
        for (int index = 0; index < 30; index++) {
            check_a_report();
            check_a_scan();
        }
        close_books();
        assert_books_agree();
    }
    g_rand_free(dice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORY(the_books_equal_a_plain_sum)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
