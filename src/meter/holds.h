/* holds.h: holds with a deadline, which belong to no connection and outlive the process.
 * Lifetime: a hold ends once, settled or released. At its deadline it gives back what it holds, but
 *           can still be settled for HOLD_LATE_MS, unless newer holds need its place.
 * Threads:  any. */
#pragma once

#include "meter/direct.h"
#include "meter/stated.h"

#define HOLD_TTL_MAX_MS DAY_MS
#define HOLD_LATE_MS DAY_MS

struct holds;

struct holds *holds_create(void);
void holds_destroy(struct holds *holds);
uint64_t holds_count(const struct holds *holds);

/* Blocks. Takes again what the last process's holds held, once a policy is in force. */
void holds_resume(struct meter *meter);

/* Gives back what has expired. Costs one load while nothing has. */
void holds_expire(struct meter *meter, int64_t now_ms);
void holds_tidy(struct meter *meter, struct moment now);

/* A hold's id carries its deadline and a checksum, so that one which is no longer known can still
 * be told from one that never was. */
int64_t hold_deadline_s(struct id hold);

/* The hold that was made under an id that has been recalled. */
struct id hold_id_of(const struct meter *meter, const struct once *once);

/* Keeps the claims of an unbooked call. Fails as meter_charge does. */
MUST_USE enum status holds_open(struct meter *meter, struct call *call, struct once *once,
                                int64_t ttl_ms, struct id *hold);

struct closing {
    struct slice hold; /* Its id, as text. */
    bool releases;
    struct stated usage; /* What it leaves out was used as it was held. */
    struct slice model;  /* If not the hold's. */
    int status;          /* What the caller was answered; may be 0. */
    /* Unless empty, a hold of a tenant outside this project is not found. */
    struct slice project;
    const struct once *once; /* Journalled with it, if it is set. */

    /* The result. */
    bool repeated; /* The hold had ended before, so nothing was done. */
    bool late;
};

/* On a single node; clerk.h has the cluster's. The call has its arena, worker and policy, and is
 * left as the settled one. */
MUST_USE enum status holds_close(struct meter *meter, struct call *call, struct closing *closing,
                                 struct problem *problem);
