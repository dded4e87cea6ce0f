/* gauge.h: a copy of a quota's counter that outlives its policy, and the alerts that it is due. */
#pragma once

#include "billing/herald.h"
#include "policy/sighting.h"

struct gauge;

/* One allocation, for g_free. Cheap enough for a worker. */
struct gauge *gauge_copy(const struct sighting *sighting);

/* Bounds the alerts of limits whose counters callers choose. Zeroed, it is ready. */
struct rations {
    int64_t hour;
    GHashTable *spent; /* By binding. */
    int64_t withheld;
};

MUST_USE enum status gauge_raise_thresholds(const struct gauge *gauge, struct herald *herald,
                                            struct rations *rations, struct problem *problem);

/* Which forecast a counter is due, if it has not had it. */
enum outlook { OUTLOOK_NONE, OUTLOOK_PACE, OUTLOOK_PERIOD_ENDING };
enum outlook outlook_of(const struct sighting *sighting);
void gauge_raise_forecast(const struct gauge *gauge, struct herald *herald, enum outlook outlook);
