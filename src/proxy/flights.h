/* flights.h: lets one call fetch an answer while others that want the same one wait.
 * Threads: the table is shared. A seat belongs to its worker, and is woken there. */
#pragma once

#include "base/digest.h"
#include "net/worker.h"

struct flights;

/* Embedded in a call's own state. Zero it, and set the first two. */
struct seat {
    struct worker *worker;
    /* `may_rejoin` unless the wait ran out, or showed that waiting again would be no use. */
    void (*wake)(struct seat *seat, bool may_rejoin);
    struct flight *led;
    struct flight_ticket *ticket;
    struct timer timer;
};

struct flights *flights_create(void);
void flights_free(struct flights *flights);

/* True if the seat now leads. Otherwise it is woken once, unless it leaves first. */
bool flights_join(struct flights *flights, struct seat *seat, struct id id, int64_t patience_ms);

/* A leader's waiters are woken, with `may_rejoin`. Harmless for a seat in no flight. */
void flights_leave(struct flights *flights, struct seat *seat, bool may_rejoin);
