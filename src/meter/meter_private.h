/* meter_private.h: what the meter's own files share. */
#pragma once

#include "engine/counters.h"
#include "meter/meter.h"

struct meter {
    struct ledger *ledger;
    struct source *source;
    struct counters *counters;
    struct receipts *receipts;
    struct waiting *waiting;
    struct tallies *tallies;
    struct holds *holds;
    struct turned_away *turned_away;
    struct leases *leases;         /* NULL on a single node. */
    struct clerk *clerk;           /* NULL on a single node. */
    struct worker *const *workers; /* Those that run. Under the source's write lock. */
    size_t worker_count;
    struct timeline timeline;
    sighting_function *watcher; /* May be NULL. */
    void *watcher_context;
    char call_prefix[sizeof "0123456789abcdef-"];
    /* Quotas of a later policy than this are still being started from earlier usage. */
    _Atomic uint64_t opened_revision;
    _Atomic uint64_t epoch;
    _Atomic int64_t clock_warned_ns;
};

#define CANNOT_RECORD "usage cannot be recorded at the moment"

/* The line in which calls wait for that. */
#define OPENING_LINE ((struct id){0, 1})

/* Decides a waiting call again, and tells its door if that ends the wait. */
void meter_retry(struct meter *meter, struct call *call);

/* Tells the calls that wait for these claims' counters to try again. */
void meter_wake_lines(struct meter *meter, const struct claim *claims, size_t count);

/* Fills in when the event happened and whose it is. */
void meter_label(struct event *event, const struct policy *policy, const struct facts *facts,
                 int64_t time_ms);
