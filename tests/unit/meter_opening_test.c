/* A quota that is added while calls go on. */
#include "meter/change.h"
#include "meter/direct.h"
#include "policy/config.h"
#include "support/ledger_story.h"

static struct policy *policy_with(const char *limits)
{
    g_autofree char *path = g_build_filename(story.directory, "stint.yaml", NULL);
    g_autofree char *text =
        g_strdup_printf("routes: [{ name: api, auth: none }]\nlimits: { %s }\n", limits);
    assert_true(g_file_set_contents(path, text, -1, NULL));
    struct policy *policy = NULL;
    assert_int_equal(config_read(path, UNSET_IS_ERROR, &policy, &story.problem), OK);
    return policy;
}

struct slow_call {
    struct task task;
    struct meter *meter;
    struct worker *worker;
    _Atomic bool is_admitted;
    enum status charged;
};

/* Loses the processor between its admission and its record, until the new policy is in force. */
static void run_slowly(struct task *task)
{
    struct slow_call *slow = CONTAINER_OF(task, struct slow_call, task);
    struct source *source = meter_source(slow->meter);
    struct lease *lease = source_lease(source, 0);
    struct arena arena = {0};
    struct call call = {.arena = &arena,
                        .worker = slow->worker,
                        .policy = lease->policy,
                        .facts.route = site_route(lease->policy->site, SLICE("api")),
                        .expected.credits = 1,
                        .unbooked = true};
    REQUIRE(meter_admit(slow->meter, &call) == ADMISSION_ALLOWED);
    slow->is_admitted = true;
    while (source_is_current(source, lease->policy))
        g_usleep(1000);
    g_usleep(100000);
    slow->charged = meter_charge(slow->meter, &call, &(struct once){0});
    meter_end(slow->meter, &call);
    lease_drop(lease);
    arena_free(&arena);
}

static void put_in_force(struct meter *meter, struct policy *draft)
{
    struct roster *before = roster_create();
    struct roster *after = roster_create();
    roster_add_declared(before, source_lock(meter_source(meter)));
    roster_add_declared(after, draft);
    meter_adopt_site(meter, draft->site);
    struct change change = {.draft = draft, .before = before, .after = after};
    assert_int_equal(meter_apply(meter, &change, &story.problem), OK);
    source_unlock(meter_source(meter));
    roster_free(before);
    roster_free(after);
}

TEST(a_new_quota_counts_the_call_that_was_being_admitted)
{
    open_books();
    struct policy *first = policy_with("");
    struct policy *second = policy_with("ever: { quota: 10, per: lifetime }");
    struct source *source = source_create(first, 1);
    struct slow_call slow = {.task.run = run_slowly, .worker = worker_start(0)};
    assert_int_equal(meter_open(story.ledger, source, 1, &slow.meter, &story.problem), OK);
    meter_adopt_site(slow.meter, first->site);
    meter_set_workers(slow.meter, &slow.worker, 1);

    worker_post(slow.worker, &slow.task);
    EVENTUALLY(slow.is_admitted);
    put_in_force(slow.meter, second);
    worker_stop(slow.worker);

    struct binding bindings[OWNER_BINDINGS_MAX];
    struct claim claim;
    assert_int_equal(resolve_owner(second, &second->site->global, bindings), 1);
    binding_claim(second, bindings, &(struct facts){0}, clock_wall_ms(), &claim);
    meter_look(slow.meter, &claim);
    assert_int_equal(slow.charged, OK);
    assert_int_equal(claim.used, 1);
    meter_free(slow.meter);
    source_free(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_new_quota_counts_the_call_that_was_being_admitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
