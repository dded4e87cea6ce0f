/* A meter event. Its identifier makes a repeat harmless for a day. After that, whether it has
 * arrived is read from the meter's sum. Its progress: `round`, which counts Stripe's late refusals,
 * and while it is reconciled `after` and `meter`. */
#include <inttypes.h>

#include "base/amount.h"
#include "billing/kept_json.h"
#include "billing/stripe_call.h"
#include "store/books.h"

#define REMEMBERED_MS (23 * HOUR_MS)
#define OLDEST_MS (35 * DAY_MS)

struct message stripe_usage_message(struct arena *arena, const struct usage_event *event,
                                    struct id id)
{
    bool money = unit_named(event->meter->name) == UNIT_USD;
    return stripe_message(
        arena, &stripe_usage_kind, arena_format(arena, "use_%s", id_text(arena, id).data),
        json_pack("{s:s,s:s,s:I,s:o,s:o}", "customer", event->customer.data, "event_name",
                  event->meter->value.data, "timestamp", (json_int_t)(event->time_ms / SECOND_MS),
                  "value", amount_to_json(event->value, money), "hour_before",
                  amount_to_json(event->hour_before, money)));
}

static const char *identifier_of(struct delivery *delivery)
{
    g_autoptr(json_t) progress = stripe_progress(delivery);
    return arena_format(&delivery->arena, "%s-%" PRId64, delivery->message.id.data,
                        integer_in(progress, "round"))
        .data;
}

static bool needs_reconciling(const struct attempt *attempt)
{
    int64_t doubt_ms = attempt->delivery->doubt_ms;
    return doubt_ms && attempt->now_ms - doubt_ms >= REMEMBERED_MS;
}

static enum attempt_outcome prepare(struct attempt *attempt)
{
    if (stripe_readdress(attempt))
        return ATTEMPT_STEP;
    g_autoptr(json_t) event = stripe_body(attempt->delivery);
    g_autoptr(json_t) progress = stripe_progress(attempt->delivery);
    int64_t time_ms = integer_in(event, "timestamp") * SECOND_MS;
    int64_t hour_ms = slot_start(time_ms, HOUR_MS);
    if (needs_reconciling(attempt))
        return text_in(progress, "meter")
                   ? stripe_get_sum(attempt, text_in(progress, "meter"), text_in(event, "customer"),
                                    hour_ms, hour_ms + HOUR_MS)
                   : stripe_get_meters(attempt, text_in(progress, "after"));
    if (attempt->now_ms - time_ms > OLDEST_MS)
        return attempt_end(attempt, ATTEMPT_FAILED, "Stripe takes no usage older than 35 days");
    return stripe_post(
        attempt, "/v1/billing/meter_events",
        json_pack("{s:s,s:s,s:I,s:s,s:O}", "event_name", text_in(event, "event_name"), "identifier",
                  identifier_of(attempt->delivery), "timestamp", (json_int_t)(time_ms / SECOND_MS),
                  "payload[stripe_customer_id]", text_in(event, "customer"), "payload[value]",
                  json_object_get(event, "value")));
}

static enum attempt_outcome find_meter(struct attempt *attempt, const json_t *event,
                                       const json_t *page)
{
    g_autoptr(json_t) ids = json_object();
    const char *after = stripe_read_meters(page, ids);
    json_t *id = json_object_get(ids, text_in(event, "event_name"));
    stripe_set_progress(attempt->delivery, "meter", json_incref(id));
    stripe_set_progress(attempt->delivery, "after", id ? NULL : json_string(after));
    return id || after
               ? ATTEMPT_STEP
               : attempt_end(attempt, ATTEMPT_FAILED, "Stripe has no active meter for \"%s\"",
                             text_in(event, "event_name"));
}

static int64_t amount_in(const json_t *event, const char *name)
{
    int64_t amount = integer_in(event, name);
    return text_in(event, name) && !money_parse(slice_of(text_in(event, name)), &amount) ? 0
                                                                                         : amount;
}

static enum attempt_outcome reconcile(struct attempt *attempt, const json_t *event,
                                      const json_t *page)
{
    bool money = text_in(event, "value") != NULL;
    int64_t sum = stripe_read_sum(page, money);
    int64_t before = amount_in(event, "hour_before");
    stripe_set_progress(attempt->delivery, "meter", NULL);
    if (sum == amount_add(before, amount_in(event, "value")))
        return ATTEMPT_DELIVERED;
    if (sum == before) {
        attempt->delivery->doubt_ms = 0;
        return ATTEMPT_STEP;
    }
    g_autoptr(json_t) shown = amount_to_json(sum, money);
    struct slice text = kept_json(attempt->arena, shown);
    return attempt_end(
        attempt, ATTEMPT_FAILED,
        "it may have arrived, and Stripe's sum of %.*s for its hour fits neither case",
        SLICE_PRINT(text));
}

static enum attempt_outcome judge(struct attempt *attempt)
{
    g_autoptr(json_t) answer = NULL;
    enum attempt_outcome outcome = stripe_judge(attempt, &answer);
    if (needs_reconciling(attempt)) {
        g_autoptr(json_t) event = stripe_body(attempt->delivery);
        g_autoptr(json_t) progress = stripe_progress(attempt->delivery);
        return outcome != ATTEMPT_STEP      ? outcome
               : text_in(progress, "meter") ? reconcile(attempt, event, answer)
                                            : find_meter(attempt, event, answer);
    }
    const json_t *error = json_object_get(answer, "error");
    if (outcome == ATTEMPT_STEP ||
        g_strcmp0(text_in(error, "code"), "duplicate_meter_event") == 0 ||
        g_str_has_prefix(text_in(error, "message") ?: "",
                         "An event already exists with identifier"))
        return ATTEMPT_DELIVERED;
    /* A refusal for good would have met an earlier copy too. */
    if (outcome != ATTEMPT_FAILED)
        stripe_note_doubt(attempt);
    return outcome;
}

const struct message_kind stripe_usage_kind = STRIPE_KIND("stripe.usage", prepare, judge);

enum status stripe_usage_refused(struct store *store, const char *identifier, const char *code,
                                 const char *message, struct problem *problem)
{
    struct slice rest = slice_of(identifier);
    struct delivery *delivery = NULL;
    if (deliveries_get(store, slice_cut(&rest, '-'), &delivery, problem) != OK)
        return problem->status;
    enum status status = OK;
    /* A report about an earlier round has been dealt with. */
    if (slice_equal(delivery->message.kind, slice_of(stripe_usage_kind.name)) &&
        strcmp(identifier, identifier_of(delivery)) == 0) {
        stripe_next_round(delivery);
        if (strcmp(code, "meter_event_customer_not_found") == 0)
            stripe_note_no_customer(delivery);
        if (delivery->state != DELIVERY_SENDING)
            delivery->state = DELIVERY_FAILED;
        delivery->reason =
            arena_format(&delivery->arena, "Stripe refused it later (%s): %s", code, message);
        delivery->changed_ms = clock_wall_ms();
        delivery->doubt_ms = 0;
        status = deliveries_amend(store, delivery, problem);
    }
    delivery_free(delivery);
    return status;
}
