#include "meter/tokens.h"
#include "support/unit.h"

static bool keeps(const char *name, bool served, int64_t time_ms)
{
    return slice_equal(tokens_model_label(slice_of(name), served, time_ms), slice_of(name));
}

/* Bound: Names of models in a day's reports */
TEST(made_up_models_fill_neither_the_ledger_nor_the_room_of_real_ones)
{
    int64_t today = at("2027-03-01T12:00:00Z");
    int kept = 0;
    for (int index = 0; index < 100000; index++) {
        g_autofree char *name = g_strdup_printf("made-up-%d", index);
        kept += keeps(name, false, today);
    }
    assert_in_range(kept, 3000, 4096);
    assert_false(keeps("gpt-4o", false, today));
    assert_true(keeps("gpt-4o", true, today));
    assert_true(keeps("gpt-4o", false, today));
    assert_true(keeps("another", false, today + DAY_MS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(made_up_models_fill_neither_the_ledger_nor_the_room_of_real_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
