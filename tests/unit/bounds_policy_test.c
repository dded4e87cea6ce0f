/* The bounds of the config file, and of the parts that need a policy: tokens and alerts. */
#include <openssl/hmac.h>

#include "auth/identity.h"
#include "billing/alerts.h"
#include "policy/config.h"
#include "support/ledger_story.h"

#define SECRET "a-shared-secret-of-thirty-two-bytes"

/* Returns its path, for g_free. */
static char *write_config(const char *text)
{
    char *path = g_build_filename(story.directory, "stint.yaml", NULL);
    assert_true(g_file_set_contents(path, text, -1, NULL));
    return path;
}

static struct policy *policy_of(const char *text)
{
    g_autofree char *path = write_config(text);
    struct policy *policy = NULL;
    if (config_read(path, UNSET_IS_ERROR, &policy, &story.problem) != OK)
        fail_msg("%s", story.problem.message);
    return policy;
}

/* The list that aliases repeat is long enough for the bound on their share not to come first. */
static enum status read_values(int count)
{
    enum { LIST_VALUES = 100000 };
    g_autoptr(GString) text = g_string_new("[&list [");
    for (int value = 1; value < LIST_VALUES; value++)
        g_string_append(text, "~,");
    g_string_append(text, "]");
    for (count -= 1 + LIST_VALUES; count >= LIST_VALUES; count -= LIST_VALUES)
        g_string_append(text, ",*list");
    for (; count > 0; count--)
        g_string_append(text, ",~");
    g_autofree char *path = write_config(g_string_append(text, "]")->str);
    struct yaml_file *file = NULL;
    enum status status = yaml_file_read(path, UNSET_IS_ERROR, &file, &story.problem);
    g_clear_pointer(&file, yaml_file_free);
    return status;
}

/* Bound: Values in the file */
TEST(a_file_with_one_value_too_many_is_refused)
{
    enum { MOST = 20000000 };
    assert_int_equal(read_values(MOST), OK);
    assert_int_equal(read_values(MOST + 1), ERROR_INVALID);
    assert_non_null(strstr(story.problem.message, "more than 20000000 values"));
}

static void append_base64url(GString *out, const void *bytes, size_t count)
{
    g_autofree char *text = g_base64_encode(bytes, count);
    g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
    g_string_append_len(out, text, (gssize)strcspn(text, "="));
}

static enum status present_token(struct identifying *identifying, const struct policy *policy,
                                 int number)
{
    static const char header[] = "{\"alg\":\"HS256\"}";
    g_autofree char *claims = g_strdup_printf(
        "{\"iss\":\"id\",\"aud\":\"api\",\"tenant\":\"acme\",\"exp\":%d}", 1000 + number);
    g_autoptr(GString) token = g_string_new("");
    append_base64url(token, header, strlen(header));
    append_base64url(g_string_append_c(token, '.'), claims, strlen(claims));
    unsigned char signature[32];
    HMAC(EVP_sha256(), SECRET, strlen(SECRET), (unsigned char *)token->str, token->len, signature,
         NULL);
    append_base64url(g_string_append_c(token, '.'), signature, sizeof signature);
    return identify_secret(identifying, policy, slice_of(token->str), 0, &(struct facts){0},
                           &story.problem);
}

/* Bound: Tokens that a worker remembers */
TEST(the_longest_unused_token_is_checked_afresh)
{
    enum { MOST = 65536 };
    open_books();
    struct policy *policy =
        policy_of("jwt: { issuer: id, audience: api, secret: " SECRET " }\ntenants: { acme: {} }");
    struct source *source = source_create(policy, 1);
    struct registry registry = {.store = story.store, .source = source};
    struct arena arena = {0};
    struct identifying identifying = {
        .identifier = identifier_create(&registry, 1), .worker = worker_start(0), .arena = &arena};
    for (int number = 0; number < MOST; number++)
        assert_int_equal(present_token(&identifying, policy, number), OK);

    /* While the issuer has no key, only a token that is remembered can pass. */
    struct signing_keys *keys = (struct signing_keys *)&policy->site->issuers.items[0].keys;
    keys->count = 0;
    assert_int_equal(present_token(&identifying, policy, 0), OK);
    keys->count = 1;
    assert_int_equal(present_token(&identifying, policy, MOST), OK);
    keys->count = 0;
    assert_int_equal(present_token(&identifying, policy, 0), OK);
    assert_int_equal(present_token(&identifying, policy, 1), ERROR_INVALID_KEY);
    assert_int_equal(present_token(&identifying, policy, 2), OK);
    keys->count = 1;
    assert_int_equal(present_token(&identifying, policy, 1), OK);

    identifier_stop(identifying.identifier);
    worker_stop(identifying.worker);
    identifier_free(identifying.identifier);
    source_free(source);
    arena_free(&arena);
}

/* Stands in for the meter, whose clock is where the alerts' thread can be stalled. */
struct stand_in {
    _Atomic bool stalls;
    _Atomic bool is_stalled;
    _Atomic int64_t used;
    _Atomic int looks;
};

static int64_t tell_time(void *context)
{
    struct stand_in *meter = context;
    for (; meter->stalls; g_usleep(1000))
        meter->is_stalled = true;
    return DAY_MS;
}

static void look(void *context, struct claim *claim)
{
    struct stand_in *meter = context;
    claim->used = meter->used;
    meter->looks++;
}

/* Only the last of them has spent its quota. */
static void notice_counters(struct alerts *alerts, const struct owner *owner, uint64_t count)
{
    struct binding binding = {.owner = owner, .limit = &owner->limits.items[0]};
    for (uint64_t number = 1; number <= count; number++) {
        struct claim claim = {.counter = {number, 1},
                              .rule = &binding.limit->rule,
                              .period.end_ms = NEVER_MS,
                              .used = number == count};
        alerts_notice(alerts,
                      &(struct sighting){SIGHT_USED, &binding, &claim, &(struct facts){0}, DAY_MS});
    }
}

/* Has one alert raised from so many sightings, and returns whether the counter was read for it. */
static bool needs_survey(uint64_t sightings)
{
    run_sql("DELETE FROM alerts; DELETE FROM alert_marks");
    struct policy *policy = policy_of("limits: { ever: { quota: 1, per: lifetime, alerts: 100 } }");
    struct source *source = source_create(policy, 1);
    struct outbox *outbox = outbox_create(story.store, 0);
    struct stand_in meter = {0};
    struct alerts *alerts = alerts_create(
        (struct alert_parts){story.store, story.ledger, source, outbox, look, tell_time, &meter});
    alerts_start(alerts);
    EVENTUALLY(meter.looks);
    meter.stalls = true;
    EVENTUALLY(meter.is_stalled);
    meter.looks = 0;
    meter.used = 1;
    notice_counters(alerts, &policy->site->global, sightings);
    meter.stalls = false;
    EVENTUALLY(query_integer("SELECT count(*) FROM alerts"));
    alerts_free(alerts);
    assert_int_equal(query_integer("SELECT count(*) FROM alerts"), 1);
    outbox_free(outbox);
    source_free(source);
    return meter.looks > 0;
}

/* Bound: Crossings that wait to become alerts */
TEST(a_crossing_that_finds_no_room_is_found_in_its_counter)
{
    enum { MOST = 16384 };
    open_books();
    assert_false(needs_survey(MOST));
    assert_true(needs_survey(MOST + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(a_file_with_one_value_too_many_is_refused),
        STORY(the_longest_unused_token_is_checked_afresh),
        STORY(a_crossing_that_finds_no_room_is_found_in_its_counter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
