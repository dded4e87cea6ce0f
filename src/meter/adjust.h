/* adjust.h: credits, top-ups and resets, as entries in the ledger.
 * Threads: blocks, and takes the source's write lock. */
#pragma once

#include "meter/meter.h"

enum affects { AFFECTS_BOTH, AFFECTS_QUOTA, AFFECTS_BILL };
extern const char *const affects_names[];

struct adjustment {
    struct slice tenant;
    struct slice unit;
    struct slice limit; /* One quota by name. Empty means all of the tenant's own in the unit. */
    int64_t amount;     /* Negative gives back. */
    bool resets;        /* In place of an amount: gives back all that each quota has used. */
    enum affects affects;
    struct slice author;
    struct slice reason;
    struct slice id; /* The caller's; may be empty. A repeat of it is not booked. */
};

/* On the disk when it returns OK. `out` gets {id, time, limits}, with the quotas as it left them,
 * or {repeated} if it had been booked before. */
MUST_USE enum status meter_adjust(struct meter *meter, const struct adjustment *adjustment,
                                  json_t **out, struct problem *problem);
