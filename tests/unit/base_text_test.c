#include "support/unit.h"

#include "base/address.h"
#include "base/amount.h"
#include "base/clock.h"
#include "base/zone.h"

TEST(money_is_read_and_written_without_rounding)
{
    static const struct {
        const char *text;
        int64_t nanos;
        const char *written;
    } good[] = {
        {"0.005", 5000000, "0.005"},
        {"50", 50000000000, "50"},
        {"-1.50000000000000", -1500000000, "-1.5"},
        {"1.3e-8", 13, "0.000000013"},
        {".5E+2", 50000000000, "50"},
        {"0.000", 0, "0"},
        {"9223372036.854775807", INT64_MAX, "9223372036.854775807"},
    };
    for (size_t index = 0; index < COUNT_OF(good); index++) {
        int64_t nanos = -1;
        assert_true(money_parse(slice_of(good[index].text), &nanos));
        assert_int_equal(nanos, good[index].nanos);
        g_autoptr(json_t) written = amount_to_json(nanos, true);
        assert_slice_equal(json_slice(written), good[index].written);
    }
    static const char *const bad[] = {"",   "-",  ".",   "1,5",          "1.2.3",
                                      "$5", "e5", "NaN", "0.0000000001", "9223372036.854775808"};
    for (size_t index = 0; index < COUNT_OF(bad); index++)
        assert_false(money_parse(slice_of(bad[index]), &(int64_t){0}));
}

TEST(durations_need_a_unit_that_means_one_thing)
{
    int64_t duration_ms = 0;
    assert_true(duration_parse(SLICE("90d"), &duration_ms));
    assert_int_equal(duration_ms, 7776000000);
    assert_true(duration_parse(SLICE("1.5 Hours"), &duration_ms));
    assert_int_equal(duration_ms, 5400000);
    static const char *const bad[] = {"", "5", "5m", "-1s", "0.5ms", "s", "99999999999999999d"};
    for (size_t index = 0; index < COUNT_OF(bad); index++)
        assert_false(duration_parse(slice_of(bad[index]), &duration_ms));
}

TEST(a_time_without_an_offset_is_read_in_the_zone)
{
    GTimeZone *istanbul = zone_find("Europe/Istanbul");
    int64_t time_ms = 0;
    assert_true(time_parse("2027-01-31", istanbul, &time_ms));
    assert_int_equal(time_ms, 1801342800000);
    assert_true(time_parse("2027-01-31 02:00:00.250+05:00", istanbul, &time_ms));
    g_autoptr(json_t) written = time_to_json(time_ms);
    assert_slice_equal(json_slice(written), "2027-01-30T21:00:00.250Z");
    assert_false(time_parse("2027-02-30", NULL, &time_ms));
    assert_false(time_parse("01/02/2027", NULL, &time_ms));
}

TEST(addresses_lose_their_ports_and_keep_one_form)
{
    static const char *const pairs[][2] = {{"198.51.100.7:50001", "198.51.100.7"},
                                           {"::ffff:198.51.100.7", "198.51.100.7"},
                                           {"[2001:DB8::1]:443", "2001:db8::1"},
                                           {"fe80::1%eth0", "fe80::1"}};
    struct address address;
    for (size_t index = 0; index < COUNT_OF(pairs); index++) {
        struct buffer text = {0};
        assert_true(address_parse(slice_of(pairs[index][0]), &address));
        address_append(&text, address);
        assert_slice_equal(buffer_slice(&text), pairs[index][1]);
        buffer_free(&text);
    }
    struct address_range range;
    assert_true(address_range_parse(SLICE("172.16.5.5/12"), &range));
    assert_true(address_parse(SLICE("172.31.255.255"), &address));
    assert_true(address_in_ranges(address, &range, 1));
    assert_true(address_parse(SLICE("172.32.0.0"), &address));
    assert_false(address_in_ranges(address, &range, 1));
    assert_false(address_range_parse(SLICE("10.0.0.0/33"), &range));
    assert_false(address_parse(SLICE("unknown"), &address));
}

TEST(integers_are_written_as_printf_writes_them)
{
    for (uint64_t power = 1; power <= INT64_MAX; power *= 10) {
        const int64_t values[] = {(int64_t)power - 1, (int64_t)power, -(int64_t)power, INT64_MIN};
        for (size_t index = 0; index < COUNT_OF(values); index++) {
            struct arena arena = {0};
            assert_slice_equal(arena_integer(&arena, values[index]),
                               arena_format(&arena, "%lld", (long long)values[index]).data);
            arena_free(&arena);
        }
    }
}

TEST(only_letters_are_folded)
{
    assert_true(slice_equal_folded(SLICE("X-API-Key"), SLICE("X-APi-key")));
    assert_false(slice_equal_folded(SLICE("X-API-[ey"), SLICE("X-API-{ey")));
    assert_false(slice_equal_folded(SLICE("X-API-Key"), SLICE("X-API\rKey")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(money_is_read_and_written_without_rounding),
        cmocka_unit_test(durations_need_a_unit_that_means_one_thing),
        cmocka_unit_test(a_time_without_an_offset_is_read_in_the_zone),
        cmocka_unit_test(integers_are_written_as_printf_writes_them),
        cmocka_unit_test(only_letters_are_folded),
        cmocka_unit_test(addresses_lose_their_ports_and_keep_one_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
