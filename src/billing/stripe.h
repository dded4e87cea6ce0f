/* stripe.h: the messages that go to Stripe. The context of each kind is a struct billing_parts. */
#pragma once

#include "billing/billing.h"

extern const struct message_kind stripe_usage_kind, stripe_invoice_kind, stripe_report_kind;

struct usage_event {
    struct slice customer;
    const struct pair *meter; /* The unit, and the event's name. */
    int64_t time_ms;
    int64_t value;
    int64_t hour_before; /* What the meter shows for this UTC hour without the event. */
};

struct message stripe_usage_message(struct arena *arena, const struct usage_event *event,
                                    struct id id);

/* Blocks. Puts the event of this identifier on the failure list, so that a retry sends it under a
 * new one. ERROR_NOT_FOUND if it is none of ours. */
MUST_USE enum status stripe_usage_refused(struct store *store, const char *identifier,
                                          const char *code, const char *message,
                                          struct problem *problem);

/* An array of messages, one for each currency in which an invoice's `lines` have something to
 * collect. Their texts are in the arena. */
GArray *stripe_invoice_messages(struct arena *arena, const json_t *invoice, const GArray *lines,
                                struct slice customer);

/* Blocks. Takes an event that Stripe has posted, if its signature is good. */
MUST_USE enum status stripe_receive(const struct billing_parts *parts,
                                    const struct stripe_settings *stripe, struct slice signature,
                                    struct slice body, struct problem *problem);

/* Whole UTC hours. */
struct comparison_query {
    struct slice customer; /* Empty for a page of all of them. */
    struct slice after;
    int64_t from_ms;
    int64_t to_ms;
};

/* Blocks, also on Stripe. {rows, from, to, next}: each meter's sum beside the ledger's. */
MUST_USE enum status stripe_compare(const struct billing_parts *parts, struct pairs meters,
                                    const struct comparison_query *query, json_t **out,
                                    struct problem *problem);
