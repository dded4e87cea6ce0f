/* An invoice at Stripe: a draft, its items one by one, and then finalizing it.
 *
 * Stripe forgets an idempotency key after a day, and until then replays even a 500. So a step that
 * is in doubt is first looked for, and one that Stripe has answered with an error gets a new key.
 * The progress: `invoice`, the number of `items` added, `round`, and `after` in a list. */
#include <inttypes.h>

#include "billing/lines.h"
#include "billing/stripe_call.h"

/* Stripe writes two currencies that have no minor unit with two zeros, and takes the three-digit
 * ones only in tens. */
static int64_t stripe_amount(struct currency currency, int64_t minor)
{
    minor = CLAMP(minor, -INT64_MAX / 1000, INT64_MAX / 1000);
    if (g_strv_contains((const char *const[]){"isk", "ugx", NULL}, currency.code))
        return minor * 100;
    return currency.digits == 3 ? (minor + (minor < 0 ? -5 : 5)) / 10 * 10 : minor;
}

GArray *stripe_invoice_messages(struct arena *arena, const json_t *invoice, const GArray *lines,
                                struct slice customer)
{
    g_autoptr(json_t) by_currency = json_object();
    for (guint index = 0; index < lines->len; index++) {
        const struct line *line = &g_array_index(lines, struct line, index);
        const char *code = line->stay->pricing->currency.code;
        int64_t amount = stripe_amount(line->stay->pricing->currency, line->collected);
        if (amount == 0)
            continue;
        if (!json_object_get(by_currency, code))
            json_object_set_new(by_currency, code, json_array());
        json_array_append_new(json_object_get(by_currency, code),
                              json_pack("{s:I,s:o,s:I,s:I}", "amount", (json_int_t)amount,
                                        "description", line_description(line), "period[start]",
                                        (json_int_t)(line->stay->from_ms / SECOND_MS),
                                        "period[end]",
                                        (json_int_t)(line->stay->to_ms / SECOND_MS)));
    }
    GArray *messages = g_array_new(false, false, sizeof(struct message));
    const char *code = NULL;
    json_t *items = NULL;
    json_object_foreach(by_currency, code, items)
    {
        /* The customer is in the id too, since two Stints may share a Stripe account. */
        struct message message = stripe_message(
            arena, &stripe_invoice_kind,
            arena_format(arena, "%s_%s_%s", text_in(invoice, "id"), code, customer.data),
            json_pack("{s:s,s:s,s:O}", "customer", customer.data, "currency", code, "items",
                      items));
        message.lane = customer;
        message.tenant = arena_copy(arena, slice_of(text_in(invoice, "tenant")));
        g_array_append_val(messages, message);
    }
    return messages;
}

struct state {
    struct attempt *attempt;
    json_t *body;
    json_t *progress;
    const char *invoice; /* NULL until there is a draft. */
    int64_t added;
    json_t *item; /* The next to add; NULL after the last. */
};

static enum attempt_outcome with_state(struct attempt *attempt,
                                       enum attempt_outcome (*run)(const struct state *state))
{
    g_autoptr(json_t) body = stripe_body(attempt->delivery);
    g_autoptr(json_t) progress = stripe_progress(attempt->delivery);
    int64_t added = integer_in(progress, "items");
    return run(&(struct state){attempt, body, progress, text_in(progress, "invoice"), added,
                               json_array_get(json_object_get(body, "items"), (size_t)added)});
}

static enum attempt_outcome look_for_step(const struct state *state)
{
    struct attempt *attempt = state->attempt;
    if (state->invoice && !state->item)
        return stripe_get(attempt, stripe_path(attempt, "/v1/invoices/", state->invoice, ""), NULL);
    return stripe_get(attempt, state->invoice ? "/v1/invoiceitems" : "/v1/invoices",
                      json_pack("{s:s,s:s*,s:i,s:s*}", "customer", text_in(state->body, "customer"),
                                "invoice", state->invoice, "limit", 100, "starting_after",
                                text_in(state->progress, "after")));
}

/* What the next draft or item is marked with. */
static const char *mark_of(const struct state *state)
{
    const char *id = state->attempt->delivery->message.id.data;
    return state->invoice
               ? arena_format(state->attempt->arena, "%s-%" PRId64, id, state->added).data
               : id;
}

static enum attempt_outcome take_step(const struct state *state)
{
    struct attempt *attempt = state->attempt;
    if (attempt->delivery->doubt_ms)
        return look_for_step(state);
    attempt_header(attempt, "Idempotency-Key: %s-r%" PRId64, mark_of(state),
                   integer_in(state->progress, "round"));
    if (state->invoice && !state->item)
        return stripe_post(attempt,
                           stripe_path(attempt, "/v1/invoices/", state->invoice, "/finalize"),
                           json_pack("{s:s}", "auto_advance", "true"));
    json_t *fields =
        json_pack("{s:s,s:s,s:s}", "customer", text_in(state->body, "customer"), "currency",
                  text_in(state->body, "currency"), "metadata[stint]", mark_of(state));
    if (!state->invoice) {
        json_object_set_new(fields, "pending_invoice_items_behavior", json_string("exclude"));
        return stripe_post(attempt, "/v1/invoices", fields);
    }
    json_object_set_new(fields, "invoice", json_string(state->invoice));
    json_object_update(fields, state->item);
    return stripe_post(attempt, "/v1/invoiceitems", fields);
}

/* `made` is what the step has made. */
static enum attempt_outcome step_is_done(const struct state *state, const json_t *made)
{
    struct delivery *delivery = state->attempt->delivery;
    if (!state->invoice)
        stripe_set_progress(delivery, "invoice", json_string(text_in(made, "id")));
    else if (state->item)
        stripe_set_progress(delivery, "items", json_integer(state->added + 1));
    else
        return ATTEMPT_DELIVERED;
    return ATTEMPT_STEP;
}

static enum attempt_outcome judge_look(const struct state *state, const json_t *answer)
{
    struct delivery *delivery = state->attempt->delivery;
    const json_t *found = NULL;
    if (state->invoice && !state->item && g_strcmp0(text_in(answer, "status"), "draft") != 0)
        found = answer;
    size_t index = 0;
    json_t *each = NULL;
    json_array_foreach(json_object_get(answer, "data"), index, each)
    {
        if (g_strcmp0(text_in(json_object_get(each, "metadata"), "stint"), mark_of(state)) == 0)
            found = each;
    }
    const char *after = found ? NULL : stripe_next_page(answer);
    stripe_set_progress(delivery, "after", json_string(after));
    if (!after)
        delivery->doubt_ms = 0;
    return found ? step_is_done(state, found) : ATTEMPT_STEP;
}

static enum attempt_outcome judge_step(const struct state *state)
{
    struct attempt *attempt = state->attempt;
    g_autoptr(json_t) answer = NULL;
    enum attempt_outcome outcome = stripe_judge(attempt, &answer);
    if (!state->invoice && stripe_is_missing(answer))
        stripe_note_no_customer(attempt->delivery);
    if (attempt->delivery->doubt_ms)
        return outcome == ATTEMPT_STEP ? judge_look(state, answer) : outcome;
    if (outcome == ATTEMPT_STEP)
        return step_is_done(state, answer);
    stripe_note_doubt(attempt);
    if (json_object_get(answer, "error") && (outcome == ATTEMPT_FAILED || attempt->status == 500))
        stripe_next_round(attempt->delivery);
    return outcome;
}

static enum attempt_outcome prepare(struct attempt *attempt)
{
    return stripe_readdress(attempt) ? ATTEMPT_STEP : with_state(attempt, take_step);
}

static enum attempt_outcome judge(struct attempt *attempt)
{
    return with_state(attempt, judge_step);
}

const struct message_kind stripe_invoice_kind = STRIPE_KIND("stripe.invoice", prepare, judge);
