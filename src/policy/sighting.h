/* sighting.h: a quota's counter as the meter has just seen it, for whoever sends alerts. */
#pragma once

#include "policy/resolve.h"

enum sight {
    SIGHT_USED,
    SIGHT_REFUSED,   /* It has turned a call away, however much is left. */
    SIGHT_TOPPED_UP, /* An adjustment has given usage back. */
};

/* Borrows everything, for the length of one call. */
struct sighting {
    enum sight sight;
    const struct binding *binding;
    const struct claim *claim;
    const struct facts *facts;
    int64_t now_ms;
};

/* Runs on any thread, workers included, and never blocks. */
typedef void sighting_function(void *context, const struct sighting *sighting);
