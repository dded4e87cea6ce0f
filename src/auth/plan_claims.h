/* plan_claims.h: for each tenant, when the newest token that named its plan was issued. Most such
 * tokens change nothing, so no call waits for this to be saved: a thread does that once a second.
 * Threads: any. */
#pragma once

#include "base/digest.h"
#include "store/store.h"

struct plan_claims;

struct plan_claims *plan_claims_create(struct store *store);

/* Saves what is left. */
void plan_claims_free(struct plan_claims *claims);

void plan_claims_note(struct plan_claims *claims, struct id tenant, int64_t issued_ms);

/* 0 if none has been noted or recalled. */
int64_t plan_claims_newest(struct plan_claims *claims, struct id tenant);

/* Blocks. Adds what earlier runs saved of this tenant. */
MUST_USE enum status plan_claims_recall(struct plan_claims *claims, struct id tenant,
                                        struct problem *problem);
