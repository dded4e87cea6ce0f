/* stripe_call.h: what all calls to Stripe share. An attempt's context is a struct billing_parts. */
#pragma once

#include "billing/stripe.h"

#define STRIPE_KIND(word, prepare_it, judge_it)                                          \
    {                                                                                    \
        .name = (word), .prepare = (prepare_it), .judge = (judge_it), .width = 8,        \
        .longest_gap_ms = 10 * MINUTE_MS, .patience_ms = 35 * DAY_MS, .keeps_body = true \
    }

/* A message of this kind, whose body is `body`. It takes that reference. */
struct message stripe_message(struct arena *arena, const struct message_kind *kind, struct slice id,
                              json_t *body);

/* `fields` is a flat object of strings and integers, whose reference is taken; it may be NULL. They
 * go into a POST's body or a GET's query. */
enum attempt_outcome stripe_get(struct attempt *attempt, const char *path, json_t *fields);
enum attempt_outcome stripe_post(struct attempt *attempt, const char *path, json_t *fields);

/* `before`, the escaped `id`, and `after`. */
const char *stripe_path(struct attempt *attempt, const char *before, const char *id,
                        const char *after);

/* ATTEMPT_STEP for a success. `answer` is set whenever Stripe has sent JSON; the caller owns it. */
enum attempt_outcome stripe_judge(struct attempt *attempt, json_t **answer);

/* After a POST that did not succeed: notes the doubt if it may have taken effect all the same. */
void stripe_note_doubt(struct attempt *attempt);

/* A message's body and its progress. The caller owns them. */
json_t *stripe_body(const struct delivery *delivery);
json_t *stripe_progress(const struct delivery *delivery);

/* Sets a member of the progress, taking the reference. NULL removes it. */
void stripe_set_progress(struct delivery *delivery, const char *name, json_t *value);

/* Stripe has said that the message's customer does not exist, so nothing of it has been billed. */
void stripe_note_no_customer(struct delivery *delivery);

/* When such a message is retried, it is given the customer that its tenant has now, and a new
 * `round`. If this returns true, that must be saved by ATTEMPT_STEP before anything is sent. */
bool stripe_readdress(struct attempt *attempt);

/* Whatever is sent next gets a new identifier or idempotency key. */
void stripe_next_round(struct delivery *delivery);

/* These two go through Stripe's list of meters. The second adds the id of each active one to `ids`
 * under its event's name, and returns the `after` of the next page, or NULL. */
enum attempt_outcome stripe_get_meters(struct attempt *attempt, const char *after);
const char *stripe_read_meters(const json_t *page, json_t *ids);

/* Likewise for a customer's sum between two whole minutes. */
enum attempt_outcome stripe_get_sum(struct attempt *attempt, const char *meter_id,
                                    const char *customer, int64_t from_ms, int64_t to_ms);
int64_t stripe_read_sum(const json_t *page, bool money);

/* NULL unless the list has more. */
const char *stripe_next_page(const json_t *page);

static inline const char *text_in(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

/* Whether the answer is the error for an id that Stripe does not know. */
static inline bool stripe_is_missing(const json_t *answer)
{
    return g_strcmp0(text_in(json_object_get(answer, "error"), "code"), "resource_missing") == 0;
}

static inline int64_t integer_in(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}
