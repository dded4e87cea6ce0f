/* runaway.h: notices when a tenant's or an upstream's last minute is far above its recent level.
 * Memory goes only to those that spent in the last minutes; their levels come from the rollups.
 * Threads: the alerts' own. */
#pragma once

#include "billing/herald.h"
#include "ledger/ledger.h"

enum { PACE_CREDITS, PACE_USD, PACE_UNITS };

struct runaways;

struct runaways *runaways_create(void);
void runaways_free(struct runaways *runaways);

/* Usage that has just been settled. */
void runaways_add(struct runaways *runaways, const struct slice labels[LABEL_COUNT],
                  const int64_t spent[PACE_UNITS], int64_t now_ms);

MUST_USE enum status runaways_judge(struct runaways *runaways, struct herald *herald,
                                    struct ledger *ledger, int64_t now_ms, struct problem *problem);
