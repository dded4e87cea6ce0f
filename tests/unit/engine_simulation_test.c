/* The engine against a model that keeps every call and adds them up again for each decision. */
#include "support/unit.h"

#include "base/zone.h"
#include "engine/counters.h"

enum { WORLDS = 400, STEPS = 400, LIMITS = 4, SUBJECTS = 3 };

struct model_limit {
    struct rule rule;
    struct calendar calendar;
    int anchor_day;
    __int128 tokens[SUBJECTS]; /* Of a rate, in units times microseconds of its span. */
    int64_t refilled_us[SUBJECTS];
};

struct model_call {
    int subject;
    bool open;
    int64_t time_ms;
    int64_t periods[LIMITS];
    int64_t held;
    int64_t spent;
    struct claim claims[LIMITS];
};

struct world {
    GRand *random;
    struct counters *counters;
    struct timeline timeline;
    int64_t wall_ms;
    struct moment now;
    struct model_limit limits[LIMITS];
    struct model_call calls[STEPS];
    int call_count;
    int refusals;
    GArray *journal;
};

static int64_t between(struct world *world, int least, int most)
{
    return g_rand_int_range(world->random, least, most + 1);
}

#define ONE_OF(world, choices) ((choices)[between(world, 0, COUNT_OF(choices) - 1)])

static void invent_limit(struct world *world, struct model_limit *limit)
{
    static const char *const zones[] = {"UTC",
                                        "Europe/Istanbul",
                                        "America/New_York",
                                        "Asia/Kathmandu",
                                        "Pacific/Kiritimati",
                                        "America/Santiago"};
    static const int64_t spans[] = {SECOND_MS, MINUTE_MS, HOUR_MS, DAY_MS};
    struct rule *rule = &limit->rule;
    rule->form = (enum form)between(world, FORM_RATE, FORM_CONCURRENT);
    rule->amount = between(world, 0, 30) ? between(world, 3, 200) : 0;
    rule->burst = rule->amount ? between(world, 1, 60) : 0;
    rule->per = (enum per)between(world, PER_MINUTE, PER_LIFETIME);
    rule->span_ms = ONE_OF(world, spans) * (rule->form == FORM_WINDOW ? between(world, 1, 90) : 1);
    limit->anchor_day = (int)between(world, 1, 31);
    limit->calendar.zone = zone_find(ONE_OF(world, zones));
    limit->calendar.anchor_local_ms = at("2027-01-01") + (limit->anchor_day - 1) * DAY_MS;
    for (int subject = 0; subject < SUBJECTS; subject++)
        limit->tokens[subject] = (__int128)rule->burst * rule->span_ms * 1000;
}

/* A number that two instants share if a person with a calendar would put them in one period. */
static int64_t period_label(const struct model_limit *limit, int64_t time_ms)
{
    g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(time_ms / SECOND_MS);
    g_autoptr(GDateTime) local = g_date_time_to_timezone(utc, limit->calendar.zone);
    int year = 0;
    int month = 0;
    int day = 0;
    g_date_time_get_ymd(local, &year, &month, &day);
    int first_day = MIN(limit->anchor_day, g_date_get_days_in_month(month, (GDateYear)year));
    int64_t months = year * INT64_C(12) + month - 1 - (day < first_day);
    const int64_t labels[PER_COUNT] = {
        [PER_MINUTE] = time_ms / MINUTE_MS,
        [PER_HOUR] = time_ms / MINUTE_MS - g_date_time_get_minute(local),
        [PER_DAY] = year * INT64_C(1000) + g_date_time_get_day_of_year(local),
        [PER_WEEK] = g_date_time_get_week_numbering_year(local) * INT64_C(100) +
                     g_date_time_get_week_of_year(local),
        [PER_MONTH] = months,
        [PER_YEAR] = months / 12,
    };
    return labels[limit->rule.per];
}

struct totals {
    int64_t used;
    int64_t used_at_most; /* A window may free an entry up to a slot late. */
    int64_t held;
};

static struct totals model_totals(struct world *world, int index, int subject, int64_t period)
{
    struct model_limit *limit = &world->limits[index];
    const struct rule *rule = &limit->rule;
    struct totals totals = {0};
    if (rule->form == FORM_RATE) {
        __int128 unit = (__int128)rule->span_ms * 1000;
        __int128 flowed =
            (__int128)(world->now.steady_us - limit->refilled_us[subject]) * rule->amount;
        limit->tokens[subject] = MIN(limit->tokens[subject] + flowed, rule->burst * unit);
        limit->refilled_us[subject] = world->now.steady_us;
        totals.used = totals.used_at_most = rule->burst - (int64_t)(limit->tokens[subject] / unit);
        return totals;
    }
    for (const struct model_call *call = world->calls; call < world->calls + world->call_count;
         call++) {
        if (call->subject != subject ||
            (rule->form == FORM_QUOTA && call->periods[index] != period))
            continue;
        totals.held += !call->open ? 0 : rule->form == FORM_CONCURRENT ? 1 : call->held;
        int64_t age_ms = rule->form == FORM_WINDOW ? world->now.time_ms - call->time_ms : 0;
        int64_t spent = rule->form == FORM_CONCURRENT ? 0 : call->spent;
        totals.used += age_ms < rule->span_ms ? spent : 0;
        totals.used_at_most += age_ms <= rule->span_ms + rule->span_ms / 62 + 1 ? spent : 0;
    }
    return totals;
}

static void prepare_call(struct world *world, struct model_call *call)
{
    *call = (struct model_call){.subject = (int)between(world, 0, SUBJECTS - 1),
                                .time_ms = world->now.time_ms,
                                .held = between(world, 0, 5) ? 1 : between(world, 2, 20)};
    for (int index = 0; index < LIMITS; index++) {
        const struct model_limit *limit = &world->limits[index];
        call->periods[index] = period_label(limit, call->time_ms);
        call->claims[index] = (struct claim){
            .rule = &limit->rule,
            .counter = id_pair((struct id){1, index}, (struct id){2, call->subject}),
            .table = index % 2 ? index : 0,
            .period = calendar_period(&limit->calendar, limit->rule.per, call->time_ms),
            .amount = limit->rule.form == FORM_CONCURRENT ? 1 : call->held,
            .allowance = rule_size(&limit->rule),
        };
    }
}

static enum fit model_fit(const struct claim *claim, int64_t used, int64_t held)
{
    if (used + held + claim->amount <= claim->allowance)
        return FIT_YES;
    return used + claim->amount <= claim->allowance && rule_is_quota(claim->rule) ? FIT_HELD
                                                                                  : FIT_NO;
}

static void arrive(struct world *world)
{
    struct model_call *call = &world->calls[world->call_count];
    prepare_call(world, call);
    struct claim looked[LIMITS];
    memcpy(looked, call->claims, sizeof looked);
    counters_peek(world->counters, looked, LIMITS, world->now);
    bool all_fit = true;
    for (int index = 0; index < LIMITS; index++) {
        struct totals totals = model_totals(world, index, call->subject, call->periods[index]);
        assert_in_range(looked[index].used, totals.used, totals.used_at_most);
        assert_int_equal(looked[index].held, totals.held);
        assert_int_equal(looked[index].fit,
                         model_fit(&looked[index], looked[index].used, totals.held));
        all_fit = all_fit && looked[index].fit == FIT_YES;
    }
    assert_int_equal(counters_take(world->counters, call->claims, LIMITS, world->now), all_fit);
    world->refusals += !all_fit;
    if (!all_fit)
        return;
    for (int index = 0; index < LIMITS; index++)
        world->limits[index].tokens[call->subject] -=
            (__int128)call->held * world->limits[index].rule.span_ms * 1000;
    call->open = true;
    world->call_count++;
}

/* Nothing, the hold, less or more. */
static void settle(struct world *world, struct model_call *call)
{
    const int64_t outcomes[] = {0, call->held, call->held, call->held / 2, call->held + 3};
    call->spent = ONE_OF(world, outcomes);
    call->open = false;
    for (struct claim *claim = call->claims; claim < call->claims + LIMITS; claim++) {
        if (rule_is_quota(claim->rule)) {
            counters_spend(world->counters, claim, call->spent, world->now);
            struct charge charge = claim_charge(claim, claim->spent);
            g_array_append_val(world->journal, charge);
        }
        counters_release(world->counters, claim);
    }
}

static void pass_time(struct world *world)
{
    static const int64_t strides[] = {1, 1, 50, 50, SECOND_MS, MINUTE_MS, HOUR_MS, 9 * DAY_MS};
    int64_t passed_ms = between(world, 0, 3) * ONE_OF(world, strides);
    int64_t step_ms = between(world, 0, 9) ? 0 : between(world, -2, 2) * ONE_OF(world, strides);
    int64_t before_ms = world->now.time_ms;
    world->wall_ms += passed_ms + step_ms;
    world->now = timeline_read(&world->timeline, world->wall_ms,
                               world->now.steady_us + passed_ms * 1000 + between(world, 0, 999));
    assert_true(world->now.time_ms >= MAX(before_ms + passed_ms / 2, world->wall_ms));
}

static int compare_charges(const void *left, const void *right)
{
    const struct charge *first = left;
    const struct charge *second = right;
    int order = memcmp(&first->counter, &second->counter, sizeof first->counter);
    return order ? order
                 : (first->until_ms > second->until_ms) - (first->until_ms < second->until_ms);
}

/* As the ledger does: sums by counter and end. Buckets start full again. */
static void restart(struct world *world)
{
    for (int index = 0; index < world->call_count; index++) {
        if (world->calls[index].open)
            settle(world, &world->calls[index]);
    }
    g_clear_pointer(&world->counters, counters_free);
    world->counters = counters_create((struct counter_bounds){SUBJECTS, 1000});
    g_array_sort(world->journal, compare_charges);
    for (guint next = 0; next < world->journal->len;) {
        struct charge sum = g_array_index(world->journal, struct charge, next++);
        for (; next < world->journal->len &&
               compare_charges(&sum, &g_array_index(world->journal, struct charge, next)) == 0;
             next++)
            sum.amount += g_array_index(world->journal, struct charge, next).amount;
        if (sum.until_ms > world->now.time_ms)
            counters_restore(world->counters, &sum);
    }
    for (struct model_limit *limit = world->limits; limit < world->limits + LIMITS; limit++) {
        for (int subject = 0; subject < SUBJECTS; subject++)
            limit->tokens[subject] = (__int128)limit->rule.burst * limit->rule.span_ms * 1000;
    }
}

static void take_step(struct world *world)
{
    int64_t dice = between(world, 0, 199);
    int recent = world->call_count - (int)between(world, 1, 12);
    if (dice < 90)
        arrive(world);
    else if (dice < 160 && recent >= 0 && world->calls[recent].open)
        settle(world, &world->calls[recent]);
    else if (dice >= 160 && dice < 192)
        pass_time(world);
    else if (dice >= 192 && dice < 199)
        counters_sweep(world->counters, world->now);
    else if (dice == 199)
        restart(world);
}

TEST(the_engine_agrees_with_a_naive_model)
{
    int admitted = 0;
    int refused = 0;
    for (guint32 seed = 1; seed <= WORLDS; seed++) {
        g_autofree struct world *world = g_new0(struct world, 1);
        world->random = g_rand_new_with_seed(seed);
        world->journal = g_array_new(FALSE, FALSE, sizeof(struct charge));
        world->wall_ms = at("2027-01-01") + between(world, 0, 500 * 24) * HOUR_MS - 2;
        for (int index = 0; index < LIMITS; index++)
            invent_limit(world, &world->limits[index]);
        pass_time(world);
        restart(world);
        for (int step = 0; step < STEPS; step++)
            take_step(world);
        admitted += world->call_count;
        refused += world->refusals;
        counters_free(world->counters);
        g_array_unref(world->journal);
        g_rand_free(world->random);
    }
    assert_true(admitted > 10000 && refused > 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_engine_agrees_with_a_naive_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
