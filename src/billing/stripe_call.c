#include "billing/stripe_call.h"

#include <math.h>

#include "base/amount.h"
#include "billing/kept_json.h"

#define STRIPE_VERSION "2026-07-29.dahlia"

struct message stripe_message(struct arena *arena, const struct message_kind *kind, struct slice id,
                              json_t *body)
{
    struct message message = {.id = id,
                              .kind = slice_of(kind->name),
                              .destination = SLICE("stripe"),
                              .body = kept_json(arena, body)};
    json_decref(body);
    return message;
}

static struct slice form_of(struct arena *arena, json_t *fields)
{
    struct buffer form = {.arena = arena};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(fields, name, value)
    {
        struct slice plain = json_is_integer(value)
                                 ? arena_integer(arena, json_integer_value(value))
                                 : json_slice(value);
        g_autofree char *text = g_uri_escape_bytes((const guint8 *)plain.data, plain.length, NULL);
        buffer_format(&form, "%s%s=%s", form.length ? "&" : "", name, text);
    }
    json_decref(fields);
    return buffer_slice(&form);
}

/* Adds the credentials in force. NULL if there are none. */
static const char *address(struct attempt *attempt, const char *path, struct slice query)
{
    const struct policy *policy = source_hold(((struct billing_parts *)attempt->context)->source);
    const struct stripe_settings *stripe = &policy->site->settings.stripe;
    const char *url = NULL;
    if (stripe->key.length) {
        attempt_header(attempt, "Authorization: Bearer %s", stripe->key.data);
        attempt_header(attempt, "Stripe-Version: " STRIPE_VERSION);
        url = arena_format(attempt->arena, "%.*s%s%s%.*s", SLICE_PRINT(stripe->url), path,
                           query.length ? "?" : "", SLICE_PRINT(query))
                  .data;
    }
    source_drop(policy);
    return url;
}

static enum attempt_outcome wait_for_config(struct attempt *attempt)
{
    attempt->congested = true;
    return attempt_end(attempt, ATTEMPT_RETRY, "the config has no stripe block");
}

enum attempt_outcome stripe_get(struct attempt *attempt, const char *path, json_t *fields)
{
    const char *url = address(attempt, path, form_of(attempt->arena, fields));
    return url ? attempt_get(attempt, url) : wait_for_config(attempt);
}

enum attempt_outcome stripe_post(struct attempt *attempt, const char *path, json_t *fields)
{
    struct slice form = form_of(attempt->arena, fields);
    const char *url = address(attempt, path, (struct slice){0});
    return url ? attempt_post(attempt, url, "application/x-www-form-urlencoded", form)
               : wait_for_config(attempt);
}

const char *stripe_path(struct attempt *attempt, const char *before, const char *id,
                        const char *after)
{
    g_autofree char *escaped = g_uri_escape_string(id ?: "", NULL, false);
    return arena_format(attempt->arena, "%s%s%s", before, escaped, after).data;
}

enum attempt_outcome stripe_judge(struct attempt *attempt, json_t **answer)
{
    long status = attempt->status;
    enum attempt_outcome outcome = attempt_judge_http(attempt);
    if (attempt->result != CURLE_OK)
        return outcome;
    *answer = attempt->answer.length
                  ? json_loadb(attempt->answer.data, attempt->answer.length, 0, NULL)
                  : NULL;
    if (outcome == ATTEMPT_DELIVERED)
        return text_in(*answer, "object")
                   ? ATTEMPT_STEP
                   : attempt_end(attempt, ATTEMPT_RETRY, "the answer is not Stripe's");
    /* These messages quote part of the key. The operator can mend both, so nothing is given up. */
    if (status == 401 || status == 403) {
        attempt->congested = true;
        return attempt_end(attempt, ATTEMPT_RETRY, "HTTP %ld: stripe.key %s", status,
                           status == 401 ? "is refused" : "lacks a permission");
    }
    const char *message = text_in(json_object_get(*answer, "error"), "message");
    if (!message)
        return ATTEMPT_RETRY;
    bool passing =
        status >= 500 || status == 409 || status == 429 ||
        slice_equal(attempt_answer_header(attempt, "Stripe-Should-Retry"), SLICE("true"));
    return attempt_end(attempt, passing ? ATTEMPT_RETRY : ATTEMPT_FAILED, "HTTP %ld: %s", status,
                       message);
}

void stripe_note_doubt(struct attempt *attempt)
{
    long sent_bytes = 0;
    curl_easy_getinfo(attempt->curl, CURLINFO_REQUEST_SIZE, &sent_bytes);
    /* Even a refusal leaves doubt: libcurl silently repeats a request whose connection died. */
    if (sent_bytes > 0 && attempt->delivery->doubt_ms == 0)
        attempt->delivery->doubt_ms = attempt->now_ms;
}

json_t *stripe_body(const struct delivery *delivery)
{
    return json_loads(delivery->message.body.data, 0, NULL);
}

json_t *stripe_progress(const struct delivery *delivery)
{
    struct slice text = delivery->progress;
    return text.length ? json_loadb(text.data, text.length, 0, NULL) : json_object();
}

void stripe_set_progress(struct delivery *delivery, const char *name, json_t *value)
{
    g_autoptr(json_t) progress = stripe_progress(delivery);
    if (value)
        json_object_set_new(progress, name, value);
    else
        json_object_del(progress, name);
    delivery->progress = kept_json(&delivery->arena, progress);
}

void stripe_next_round(struct delivery *delivery)
{
    g_autoptr(json_t) progress = stripe_progress(delivery);
    stripe_set_progress(delivery, "round", json_integer(integer_in(progress, "round") + 1));
}

void stripe_note_no_customer(struct delivery *delivery)
{
    stripe_set_progress(delivery, "no_customer", json_true());
}

bool stripe_readdress(struct attempt *attempt)
{
    struct delivery *delivery = attempt->delivery;
    g_autoptr(json_t) progress = stripe_progress(delivery);
    if (!json_object_get(progress, "no_customer"))
        return false;
    g_autoptr(json_t) body = stripe_body(delivery);
    const struct policy *policy = source_hold(((struct billing_parts *)attempt->context)->source);
    const struct tenant *tenant = policy_tenant_named(policy, delivery->message.tenant);
    if (tenant && tenant->stripe_customer.length)
        json_object_set_new(body, "customer", json_from_slice(tenant->stripe_customer));
    source_drop(policy);
    json_object_del(body, "hour_before");
    delivery->message.body = kept_json(attempt->arena, body);
    delivery->doubt_ms = 0;
    stripe_set_progress(delivery, "no_customer", NULL);
    stripe_next_round(delivery);
    return true;
}

const char *stripe_next_page(const json_t *page)
{
    const json_t *items = json_object_get(page, "data");
    return json_is_true(json_object_get(page, "has_more"))
               ? text_in(json_array_get(items, json_array_size(items) - 1), "id")
               : NULL;
}

enum attempt_outcome stripe_get_meters(struct attempt *attempt, const char *after)
{
    return stripe_get(
        attempt, "/v1/billing/meters",
        json_pack("{s:s,s:i,s:s*}", "status", "active", "limit", 100, "starting_after", after));
}

const char *stripe_read_meters(const json_t *page, json_t *ids)
{
    size_t index = 0;
    json_t *meter = NULL;
    json_array_foreach(json_object_get(page, "data"), index, meter)
        json_object_set(ids, text_in(meter, "event_name"), json_object_get(meter, "id"));
    return stripe_next_page(page);
}

enum attempt_outcome stripe_get_sum(struct attempt *attempt, const char *meter_id,
                                    const char *customer, int64_t from_ms, int64_t to_ms)
{
    return stripe_get(
        attempt, stripe_path(attempt, "/v1/billing/meters/", meter_id, "/event_summaries"),
        json_pack("{s:s,s:I,s:I}", "customer", customer, "start_time",
                  (json_int_t)(from_ms / SECOND_MS), "end_time", (json_int_t)(to_ms / SECOND_MS)));
}

int64_t stripe_read_sum(const json_t *page, bool money)
{
    int64_t sum = 0;
    size_t index = 0;
    json_t *summary = NULL;
    json_array_foreach(json_object_get(page, "data"), index, summary)
    {
        double value = json_number_value(json_object_get(summary, "aggregated_value"));
        sum = amount_add(sum, llround(money ? value * NANOS_PER_DOLLAR : value));
    }
    return sum;
}
