#include "support/unit.h"

#include "base/zone.h"
#include "engine/calendar.h"

static void assert_period(const struct calendar *calendar, enum per per, const char *time,
                          const char *start, const char *end)
{
    struct period period = calendar_period(calendar, per, at(time));
    assert_int_equal(period.start_ms, at(start));
    assert_int_equal(period.end_ms, at(end));
}

TEST(months_come_from_the_anchor_and_are_clamped_to_short_ones)
{
    struct calendar calendar = {.anchor_local_ms = at("2027-01-31")};
    assert_period(&calendar, PER_MONTH, "2027-02-27T23:59:59.999Z", "2027-01-31", "2027-02-28");
    assert_period(&calendar, PER_MONTH, "2027-02-28", "2027-02-28", "2027-03-31");
    assert_period(&calendar, PER_MONTH, "2027-04-29", "2027-03-31", "2027-04-30");
    assert_period(&calendar, PER_MONTH, "2028-02-28", "2028-01-31", "2028-02-29");
    assert_period(&calendar, PER_MONTH, "2026-12-01", "2026-11-30", "2026-12-31");
}

TEST(a_leap_day_anchor_comes_back_in_leap_years)
{
    struct calendar calendar = {.anchor_local_ms = at("2024-02-29")};
    assert_period(&calendar, PER_YEAR, "2027-01-02", "2026-02-28", "2027-02-28");
    assert_period(&calendar, PER_YEAR, "2028-02-28", "2027-02-28", "2028-02-29");
}

TEST(weeks_start_on_monday_and_a_lifetime_never_ends)
{
    struct calendar calendar = {0};
    assert_period(&calendar, PER_WEEK, "2027-01-03T23:00:00Z", "2026-12-28", "2027-01-04");
    assert_period(&calendar, PER_YEAR, "2027-06-01", "2027-01-01", "2028-01-01");
    assert_true(calendar_period(&calendar, PER_LIFETIME, at("2027-01-02")).end_ms == NEVER_MS);
}

TEST(days_follow_local_midnight_through_summer_time)
{
    struct calendar berlin = {.zone = zone_find("europe/berlin")};
    assert_period(&berlin, PER_DAY, "2027-03-28T12:00:00Z", "2027-03-27T23:00:00Z",
                  "2027-03-28T22:00:00Z");
    assert_period(&berlin, PER_DAY, "2027-10-31T12:00:00Z", "2027-10-30T22:00:00Z",
                  "2027-10-31T23:00:00Z");
    assert_period(&berlin, PER_HOUR, "2027-10-31T01:30:00Z", "2027-10-31T01:00:00Z",
                  "2027-10-31T02:00:00Z");
}

TEST(a_midnight_that_is_skipped_or_repeated_starts_one_day)
{
    struct calendar havana = {.zone = zone_find("America/Havana")};
    assert_period(&havana, PER_DAY, "2024-03-10T12:00:00Z", "2024-03-10T05:00:00Z",
                  "2024-03-11T04:00:00Z");
    assert_period(&havana, PER_DAY, "2024-11-03T05:30:00Z", "2024-11-03T04:00:00Z",
                  "2024-11-04T05:00:00Z");
    struct calendar samoa = {.zone = zone_find("Pacific/Apia")};
    assert_period(&samoa, PER_DAY, "2011-12-30T10:00:00Z", "2011-12-30T10:00:00Z",
                  "2011-12-31T10:00:00Z");
}

TEST(only_names_from_the_zone_database_are_zones)
{
    assert_null(zone_find("UTC+3"));
    assert_null(zone_find("/etc/localtime"));
    assert_null(zone_find("../zoneinfo/UTC"));
    assert_null(zone_find(""));
}

TEST(every_instant_is_in_exactly_one_period_and_one_rollup)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    const char *const *names = zone_names();
    for (int round = 0; round < 300; round++) {
        int place = g_rand_int_range(random, 0, (int)g_strv_length((char **)names));
        struct calendar calendar = {
            .zone = zone_find(round < 10 ? "Australia/Lord_Howe" : names[place]),
            .anchor_local_ms = g_rand_int_range(random, 0, 2000000000) * SECOND_MS,
        };
        enum per per = g_rand_int_range(random, PER_HOUR, PER_LIFETIME);
        int64_t time_ms = at(round % 2 ? "2027-03-27" : "2027-10-02") +
                          g_rand_int_range(random, 0, 86400) * SECOND_MS;
        struct period period = calendar_period(&calendar, per, time_ms);
        for (int step = 0; step < 60; step++) {
            struct period last = calendar_period(&calendar, per, period.end_ms - 1);
            struct period next = calendar_period(&calendar, per, period.end_ms);
            assert_int_equal(last.start_ms, period.start_ms);
            assert_int_equal(next.start_ms, period.end_ms);
            assert_true(next.end_ms > next.start_ms);
            assert_int_equal(calendar_bucket(&calendar, next.start_ms), next.start_ms);
            period = next;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(months_come_from_the_anchor_and_are_clamped_to_short_ones),
        cmocka_unit_test(a_leap_day_anchor_comes_back_in_leap_years),
        cmocka_unit_test(weeks_start_on_monday_and_a_lifetime_never_ends),
        cmocka_unit_test(days_follow_local_midnight_through_summer_time),
        cmocka_unit_test(a_midnight_that_is_skipped_or_repeated_starts_one_day),
        cmocka_unit_test(only_names_from_the_zone_database_are_zones),
        cmocka_unit_test(every_instant_is_in_exactly_one_period_and_one_rollup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
