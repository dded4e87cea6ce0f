/* receipts.h: the ids under which calls were charged, so that a repeated id is charged once.
 * An id is journalled in the same record as its charge, and so survives exactly when that does.
 * None is forgotten before its time. An owner gets a new one only while it has fewer than are still
 * free, so however many the busiest have, room is left for the others.
 * Lifetime: receipts_take, and if that says RECEIPT_NEW, receipts_close. For a receipt that is set
 *           as a call's `receipt`, the meter does the journalling and meter_end closes it.
 * Threads:  any. */
#pragma once

#include <glib.h>

#include "engine/charge.h"

#define FINGERPRINT_MASK ((UINT64_C(1) << 61) - 1)

enum receipt_state {
    RECEIPT_NEW,     /* Nothing has been charged under the id. */
    RECEIPT_CHARGED, /* And billed. */
    RECEIPT_UNKNOWN, /* Its call was cut off: counted against quotas, but not billed. */
    RECEIPT_IN_FLIGHT,
    RECEIPT_MISMATCH, /* The id is in use with another fingerprint. */
    RECEIPT_NO_ROOM,
};

struct receipt {
    struct id id;         /* Of the door, the tenant and the caller's own id together. */
    uint64_t owner;       /* Whose share of the table it takes: a word of the tenant's id. */
    uint64_t fingerprint; /* A hash of what was asked. The low 61 bits count. */
    int64_t until_ms;
    enum receipt_state journalled; /* Set by receipt_mark. */
};

struct receipts;

struct receipts *receipts_create(void);
void receipts_free(struct receipts *receipts);

/* RECEIPT_NEW if the id is now the caller's, and in flight for everyone else. Where it was already
 * known, `until_ms` becomes that of the first use. `most` bounds the whole table. */
MUST_USE enum receipt_state receipts_take(struct receipts *receipts, struct receipt *receipt,
                                          int64_t most, int64_t now_ms);

/* Asks the processor for the memory that a search for this id will read. */
void receipts_prefetch(struct receipts *receipts, struct id id);

/* What receipts_take would say, given room. Takes nothing. */
enum receipt_state receipts_look(struct receipts *receipts, struct receipt *receipt,
                                 int64_t now_ms);

/* What has been journalled under the id; `journalled` is RECEIPT_NEW if nothing has. */
struct receipt receipts_read(struct receipts *receipts, struct id id, int64_t now_ms);

/* Appends every struct receipt that has been journalled. */
void receipts_list(struct receipts *receipts, GArray *out);

/* The charge that remembers the id as RECEIPT_CHARGED or RECEIPT_UNKNOWN. Of the events that
 * count, only one may carry it. */
struct charge receipt_charge(const struct receipt *receipt, enum receipt_state state);

/* Says that an event with that charge has been journalled. */
static inline void receipt_mark(struct receipt *receipt, enum receipt_state state)
{
    receipt->journalled = state;
}

/* Ends the flight. An id that was not marked is free again. */
void receipts_close(struct receipts *receipts, const struct receipt *receipt);

/* Frees a charged id. `withdrawal` is the opposite of its charge, and has been journalled. */
void receipts_withdraw(struct receipts *receipts, const struct charge *withdrawal);

void receipts_restore(struct receipts *receipts, const struct charge *sum);

/* Frees some of the ids whose time is up. From one thread. */
void receipts_sweep(struct receipts *receipts, int64_t now_ms);
