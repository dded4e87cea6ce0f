#include "support/unit.h"

#include <pthread.h>

#include "engine/counters.h"

static const struct counter_bounds roomy = {1000000, 1000000};
static const struct period forever = {0, NEVER_MS};

static struct moment after(int64_t passed_ms)
{
    return (struct moment){at("2027-01-02") + passed_ms, (passed_ms + 1) * 1000};
}

static struct claim claim_of(const struct rule *rule, uint64_t subject, int64_t amount)
{
    return (struct claim){.rule = rule,
                          .counter = id_pair((struct id){rule->form, subject}, (struct id){0}),
                          .period = forever,
                          .amount = amount,
                          .allowance = rule_size(rule)};
}

static bool spend(struct counters *counters, struct claim *claim, struct moment now)
{
    int64_t amount = claim->amount;
    if (!counters_take(counters, claim, 1, now))
        return false;
    counters_spend(counters, claim, amount, now);
    return true;
}

TEST(a_bucket_has_room_exactly_when_it_said)
{
    struct counters *counters = counters_create(roomy);
    const struct rule rule = {FORM_RATE, .amount = 7, .span_ms = MINUTE_MS, .burst = 2};
    struct claim claim = claim_of(&rule, 1, 2);
    assert_true(spend(counters, &claim, after(0)));
    claim = claim_of(&rule, 1, 1);
    assert_false(spend(counters, &claim, after(0)));
    assert_int_equal(claim.wait_ms, 8572);
    assert_false(spend(counters, &claim, after(8571)));
    assert_true(spend(counters, &claim, after(8572)));
    claim = claim_of(&rule, 1, 3);
    assert_false(spend(counters, &claim, after(DAY_MS)));
    assert_true(claim.wait_ms == NEVER_MS);
    counters_free(counters);
}

TEST(a_hint_that_is_stale_or_another_counters_changes_no_count)
{
    struct counters *counters = counters_create(roomy);
    const struct rule rule = {FORM_QUOTA, .per = PER_LIFETIME, .amount = 100};
    counter_hint hints[3] = {0, UINT32_MAX, 12345};
    for (int64_t round = 1; round <= 3; round++) {
        for (uint64_t subject = 0; subject < 20000; subject++) {
            struct claim claim = claim_of(&rule, subject, 1);
            claim.hint = &hints[subject % COUNT_OF(hints)];
            counters_prefetch(counters, claim.hint);
            assert_true(spend(counters, &claim, after(0)));
            assert_int_equal(claim.used, round);
        }
    }
    assert_int_equal(counters_census(counters).live, 20000);
    counters_free(counters);
}

TEST(a_busy_window_frees_late_by_less_than_a_slot_and_never_early)
{
    struct counters *counters = counters_create(roomy);
    const struct rule rule = {FORM_WINDOW, .amount = 500000, .span_ms = 62 * SECOND_MS};
    for (int64_t passed_ms = 0; passed_ms < 5 * MINUTE_MS; passed_ms += 10) {
        struct claim claim = claim_of(&rule, 1, 1);
        assert_true(spend(counters, &claim, after(passed_ms)));
        int64_t exact = MIN(passed_ms / 10 + 1, 6200);
        assert_in_range(claim.used, exact, exact + 100);
    }
    counters_free(counters);
}

TEST(newcomers_to_a_full_table_share_one_counter_until_there_is_room)
{
    struct counters *counters = counters_create((struct counter_bounds){10, 1000});
    const struct rule rule = {FORM_RATE, .amount = 3, .span_ms = SECOND_MS, .burst = 3};
    for (int64_t round = 0; round < 2; round++) {
        int admitted = 0;
        for (uint64_t subject = 0; subject < 100; subject++) {
            struct claim claim = claim_of(&rule, round * 100 + subject, 1);
            claim.table = 7;
            admitted += spend(counters, &claim, after(round * MINUTE_MS));
        }
        assert_int_equal(admitted, 13);
        assert_int_equal(counters_census(counters).live, 11);
        counters_sweep(counters, after(round * MINUTE_MS + 10 * SECOND_MS));
        assert_int_equal(counters_census(counters).live, 0);
    }
    counters_free(counters);
}

TEST(an_undone_call_leaves_no_trace)
{
    struct counters *counters = counters_create(roomy);
    const struct rule rate = {FORM_RATE, .amount = 1, .span_ms = DAY_MS, .burst = 1};
    const struct rule users = {FORM_QUOTA, .per = PER_LIFETIME, .amount = 1};
    for (uint64_t user = 1; user <= 2; user++) {
        struct claim claims[] = {claim_of(&rate, 1, 1), claim_of(&users, 1, 1)};
        claims[1].mark_use = MARK_DISTINCT;
        claims[1].mark = (struct id){user, user};
        assert_true(counters_take(counters, claims, 2, after(0)));
        assert_int_equal(claims[1].used, 1);
        counters_undo(counters, &claims[0], after(0));
        counters_undo(counters, &claims[1], after(0));
    }
    counters_free(counters);
}

TEST(usage_that_could_not_be_recorded_leaves_a_quota_and_a_window_as_they_were)
{
    struct counters *counters = counters_create(roomy);
    const struct rule rules[] = {{FORM_QUOTA, .per = PER_LIFETIME, .amount = 10},
                                 {FORM_WINDOW, .span_ms = HOUR_MS, .amount = 10}};
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        struct claim kept = claim_of(rule, 1, 3);
        struct claim undone = claim_of(rule, 1, 6);
        assert_true(spend(counters, &kept, after(0)));
        assert_true(spend(counters, &undone, after(MINUTE_MS)));
        counters_undo(counters, &undone, after(MINUTE_MS));
        struct claim rest = claim_of(rule, 1, 8);
        assert_false(spend(counters, &rest, after(MINUTE_MS)));
        rest = claim_of(rule, 1, 7);
        assert_true(spend(counters, &rest, after(MINUTE_MS)));
    }
    counters_free(counters);
}

TEST(sums_stop_at_the_end_of_the_range)
{
    struct counters *counters = counters_create(roomy);
    const struct rule rule = {FORM_QUOTA, .per = PER_LIFETIME, .amount = 10};
    struct claim first = claim_of(&rule, 1, 1);
    struct claim second = claim_of(&rule, 1, 1);
    assert_true(counters_take(counters, &first, 1, after(0)));
    assert_true(counters_take(counters, &second, 1, after(0)));
    counters_spend(counters, &first, INT64_MAX, after(0));
    counters_spend(counters, &second, INT64_MAX, after(0));
    struct claim third = claim_of(&rule, 1, 1);
    assert_false(counters_take(counters, &third, 1, after(0)));
    assert_int_equal(claim_remaining(&third), 0);
    counters_free(counters);
}

enum { THREADS = 4, TRIES = 20000, SHARED_QUOTA = 30000 };

struct racer {
    struct counters *counters;
    uint64_t number;
    int admitted;
};

static void *race(void *context)
{
    static const struct rule shared = {FORM_QUOTA, .per = PER_LIFETIME, .amount = SHARED_QUOTA};
    static const struct rule own = {FORM_WINDOW, .amount = TRIES, .span_ms = DAY_MS};
    const struct moment now = {DAY_MS, 1};
    struct racer *racer = context;
    for (int try = 0; try < TRIES; try++) {
        struct claim claims[] = {claim_of(&shared, 0, 1),
                                 claim_of(&own, racer->number + try % 9, 1)};
        if (!counters_take(racer->counters, claims, 2, now))
            continue;
        racer->admitted++;
        counters_spend(racer->counters, &claims[0], 1, now);
        counters_release(racer->counters, &claims[1]);
        if (racer->number == 0 && try % 100 == 0)
            counters_sweep(racer->counters, now);
    }
    return NULL;
}

TEST(threads_admit_exactly_the_quota)
{
    struct counters *counters = counters_create(roomy);
    struct racer racers[THREADS];
    pthread_t threads[THREADS];
    for (uint64_t index = 0; index < THREADS; index++) {
        racers[index] = (struct racer){counters, index, 0};
        assert_int_equal(pthread_create(&threads[index], NULL, race, &racers[index]), 0);
    }
    int admitted = 0;
    for (size_t index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
        admitted += racers[index].admitted;
    }
    assert_int_equal(admitted, SHARED_QUOTA);
    counters_free(counters);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_has_room_exactly_when_it_said),
        cmocka_unit_test(a_hint_that_is_stale_or_another_counters_changes_no_count),
        cmocka_unit_test(a_busy_window_frees_late_by_less_than_a_slot_and_never_early),
        cmocka_unit_test(newcomers_to_a_full_table_share_one_counter_until_there_is_room),
        cmocka_unit_test(an_undone_call_leaves_no_trace),
        cmocka_unit_test(usage_that_could_not_be_recorded_leaves_a_quota_and_a_window_as_they_were),
        cmocka_unit_test(sums_stop_at_the_end_of_the_range),
        cmocka_unit_test(threads_admit_exactly_the_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
