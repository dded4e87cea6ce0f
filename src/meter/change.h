/* change.h: puts a new policy in force. Quotas that it adds or reshapes start from what the ledger
 * shows of their period, exactly, while calls go on.
 * Threads: blocks. The caller holds the source's write lock. */
#pragma once

#include "meter/meter.h"
#include "policy/roster.h"

/* Takes the draft, and frees it on failure. */
MUST_USE enum status meter_apply(struct meter *meter, const struct change *change,
                                 struct problem *problem);

/* Readies a site that has just been read, before the first draft that has it is applied. */
void meter_adopt_site(struct meter *meter, struct site *site);

/* Under the write lock. Borrows the workers before they admit a call, and is called with none
 * before they stop. */
void meter_set_workers(struct meter *meter, struct worker *const *workers, size_t count);
