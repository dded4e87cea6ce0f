/* Stripe answers 200 to a meter event and refuses it later, in an event that it posts to us. That
 * event is thin, so the outbox fetches its details. */
#include <inttypes.h>

#include "billing/stripe_call.h"

#define TOLERANCE_MS (5 * MINUTE_MS)

static bool is_signed(struct slice secret, struct slice header, struct slice body)
{
    int64_t seconds = 0;
    for (struct slice rest = header; rest.length;) {
        struct slice value = slice_trim(slice_cut(&rest, ','));
        if (slice_equal(slice_cut(&value, '='), SLICE("t")) && !slice_to_integer(value, &seconds))
            return false;
    }
    int64_t now_ms = clock_wall_ms();
    if (seconds < (now_ms - TOLERANCE_MS) / SECOND_MS ||
        seconds > (now_ms + TOLERANCE_MS) / SECOND_MS)
        return false;
    g_autofree char *head = g_strdup_printf("%" PRId64 ".", seconds);
    struct digest expected = digest_signed(secret, slice_of(head), body);
    for (struct slice rest = header; rest.length;) {
        struct slice value = slice_trim(slice_cut(&rest, ','));
        struct digest given;
        if (slice_equal(slice_cut(&value, '='), SLICE("v1")) && digest_parse(value, &given) &&
            digest_equal(&given, &expected))
            return true;
    }
    return false;
}

enum status stripe_receive(const struct billing_parts *parts, const struct stripe_settings *stripe,
                           struct slice signature, struct slice body, struct problem *problem)
{
    static const char *const reports[] = {"v1.billing.meter.error_report_triggered",
                                          "v1.billing.meter.no_meter_found", NULL};
    if (stripe->webhook_secret.length == 0)
        return problem_set(problem, ERROR_NOT_FOUND, "the config has no stripe.webhook_secret");
    if (!is_signed(stripe->webhook_secret, signature, body))
        return problem_set(problem, ERROR_INVALID,
                           "Stripe-Signature is missing, wrong or more than 5 minutes off");
    g_autoptr(json_t) event = body.length ? json_loadb(body.data, body.length, 0, NULL) : NULL;
    if (!text_in(event, "id") || !text_in(event, "type"))
        return problem_set(problem, ERROR_INVALID, "the body is not an event");
    if (!g_strv_contains(reports, text_in(event, "type")))
        return OK;
    struct arena arena = {0};
    struct message message =
        stripe_message(&arena, &stripe_report_kind, slice_of(text_in(event, "id")),
                       json_pack("{s:s}", "type", text_in(event, "type")));
    enum status status = outbox_send(parts->outbox, &message, 1, problem);
    arena_free(&arena);
    return status;
}

static enum attempt_outcome prepare(struct attempt *attempt)
{
    return stripe_get(
        attempt, stripe_path(attempt, "/v2/core/events/", attempt->delivery->message.id.data, ""),
        NULL);
}

/* Counts the samples that were traced to their messages. */
static enum status list_samples(struct attempt *attempt, const json_t *type, int64_t *listed,
                                struct problem *problem)
{
    struct store *store = ((struct billing_parts *)attempt->context)->store;
    size_t index = 0;
    json_t *sample = NULL;
    json_array_foreach(json_object_get(type, "sample_errors"), index, sample)
    {
        const char *identifier = text_in(json_object_get(sample, "request"), "identifier") ?: "";
        enum status status =
            stripe_usage_refused(store, identifier, text_in(type, "code") ?: "no code",
                                 text_in(sample, "error_message") ?: "", problem);
        if (status != OK && status != ERROR_NOT_FOUND)
            return status;
        *listed += status == OK;
    }
    return OK;
}

static enum attempt_outcome judge(struct attempt *attempt)
{
    g_autoptr(json_t) event = NULL;
    enum attempt_outcome outcome = stripe_judge(attempt, &event);
    if (outcome != ATTEMPT_STEP)
        return outcome;
    const json_t *data = json_object_get(event, "data");
    const json_t *reason = json_object_get(data, "reason");
    int64_t listed = 0;
    size_t index = 0;
    json_t *type = NULL;
    json_array_foreach(json_object_get(reason, "error_types"), index, type)
    {
        struct problem problem;
        if (list_samples(attempt, type, &listed, &problem) != OK)
            return attempt_end(attempt, ATTEMPT_RETRY, "%s", problem.message);
    }
    int64_t unlisted = integer_in(reason, "error_count") - listed;
    if (unlisted <= 0)
        return ATTEMPT_DELIVERED;
    return attempt_end(attempt, ATTEMPT_FAILED,
                       "Stripe refused %" PRId64
                       " more events, which `stint stripe compare` can find: %s",
                       unlisted, text_in(data, "developer_message_summary") ?: "");
}

const struct message_kind stripe_report_kind = STRIPE_KIND("stripe.report", prepare, judge);
