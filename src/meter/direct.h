/* direct.h: calls that Stint does not carry itself, and so journals in one record.
 * Lifetime: an `unbooked` call that was allowed goes, before its worker does anything else, to
 *           meter_charge, holds_open or meter_undo. meter_end follows as ever.
 * Threads:  a call's own worker. */
#pragma once

#include "meter/meter.h"

/* A caller's id for something that must be charged only once. Zeroed, there is none. */
struct once {
    struct slice text;
    struct receipt receipt;
};

/* `space` keeps apart the ids of different kinds and sources, as the tenant's name does. */
struct once once_of(struct slice space, struct slice tenant, struct slice text,
                    struct id fingerprint);

/* Takes the id for as long as the policy says, or a hold's until `until_ms` if that is not 0. */
MUST_USE enum receipt_state once_take(struct meter *meter, const struct policy *policy,
                                      struct once *once, int64_t now_ms, int64_t until_ms);

/* RECEIPT_NEW, RECEIPT_CHARGED or RECEIPT_MISMATCH, for the id of an unbooked call. */
enum receipt_state once_recall(struct meter *meter, struct once *once, int64_t now_ms);

#define ID_CHANGED "this id was used before, with another route, cost or usage"
#define IDS_FULL "this tenant has as many ids as idempotency.max_ids leaves room for"

/* Charges what the call expected. On failure, as when its id was charged meanwhile, its claims are
 * undone and it is refused. */
MUST_USE enum status meter_charge(struct meter *meter, struct call *call, struct once *once);

void meter_undo(struct meter *meter, struct call *call);

/* Journals the call, with `receipt` unless that is NULL. Returns why it could not, or NULL. */
typedef const char *once_writer(struct meter *meter, struct call *call, const struct once *once,
                                const struct charge *receipt, void *context);

/* What meter_charge and holds_open share: runs `write` if the id is still new. */
MUST_USE enum status once_book(struct meter *meter, struct call *call, struct once *once,
                               int64_t until_ms, once_writer *write, void *context);

/* Takes from a bucket that is in no policy and no ledger, or only looks if the amount is 0. */
bool meter_throttle(struct meter *meter, struct claim *claim, struct moment now);
