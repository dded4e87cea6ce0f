/* hindsight.h: usage that has already happened. No limit refuses it. It belongs to the period and
 * the rollup of its own time, and moves a live counter only while that period lasts.
 * Threads: any. */
#pragma once

#include "meter/direct.h"

/* The call has its arena, policy and facts, `admitted.time_ms`, and in `expected` what it used. */
struct hindsight {
    struct call *call;
    struct event event; /* Its kind, hold and terms. Labels that are set here win. */
    enum outcome outcome;
    int status;
    struct once once;                /* The caller has taken its receipt, and closes it. */
    const struct charge *withdrawal; /* Journalled if there is no `once`; may be NULL. */
    const struct claim *taken;       /* What a hold took for it. */
    size_t taken_count;
    /* Remembers what periods that have ended had used, for their overage: counters' ids to sums,
     * both for g_free. With it the books may be read, which blocks. */
    GHashTable *past;
};

MUST_USE enum status hindsight_record(struct meter *meter, struct hindsight *hindsight,
                                      struct problem *problem);

/* Points the call's facts at whatever the labels name that is still in its policy. */
void hindsight_follow(struct call *call, const struct slice labels[LABEL_COUNT]);

/* Blocks. The labels and time of the call with this id, as meter_call_id gave it; or
 * ERROR_NOT_FOUND. */
MUST_USE enum status hindsight_find(struct meter *meter, struct slice id, struct arena *arena,
                                    struct event *out, struct problem *problem);
