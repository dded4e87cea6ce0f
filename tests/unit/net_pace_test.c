#include "support/unit.h"

#include "net/pace.h"

/* Reads `messages` a millisecond from `sockets` in turn, two on each turn of the loop. */
static int pauses_with(int sockets, int messages)
{
    struct pace pace = {0};
    int64_t last_read_ms[100] = {0};
    int pauses = 0;
    for (int message = 0; message < 10 * messages; message++) {
        int64_t now_ms = 1 + message / messages;
        pace_note_read(&pace, now_ms, last_read_ms[message % sockets]);
        last_read_ms[message % sockets] = now_ms;
        pauses += message % 2 && pace_wants_pause(&pace);
    }
    assert_false(pace_wants_pause(&pace));
    return pauses;
}

TEST(only_many_busy_callers_make_a_worker_pause)
{
    assert_int_equal(pauses_with(4, 200), 0);
    assert_int_equal(pauses_with(100, 20), 0);
    assert_int_equal(pauses_with(100, 80), 9 * 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_many_busy_callers_make_a_worker_pause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
