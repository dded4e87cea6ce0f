/* meter.h: admit and settle, for every door.
 * Lifetime: meter_admit, then meter_settle if the call was allowed, and always meter_end.
 * Threads:  a call's functions run on its worker, and never wait for the disk. */
#pragma once

#include "ledger/ledger.h"
#include "meter/call.h"
#include "policy/sighting.h"

struct counters;
struct meter;

/* Blocks. Starts the counters from the ledger. The ledger and the source outlive the meter. */
MUST_USE enum status meter_open(struct ledger *ledger, struct source *source, size_t worker_count,
                                struct meter **out, struct problem *problem);
void meter_free(struct meter *meter);

struct ledger *meter_ledger(const struct meter *meter);
struct source *meter_source(const struct meter *meter);
const struct counters *meter_counters(const struct meter *meter); /* For a lookahead. */
struct receipts *meter_receipts(const struct meter *meter);

/* From any thread. */
struct moment meter_now(struct meter *meter);

/* Before the first call. The watcher is shown each quota that passes a threshold or refuses. */
void meter_watch(struct meter *meter, sighting_function *watcher, void *context);

/* Fills in a claim's figures from its counter, and changes nothing. From any thread. */
void meter_look(struct meter *meter, struct claim *claim);

/* From any thread. Rises with each change of policy and each adjustment. */
uint64_t meter_epoch(const struct meter *meter);

/* Housekeeping, a few times a second, from one thread that is not a worker. */
void meter_tidy(struct meter *meter);

/* For a call that has passed facts_check.
 * Takes all of the call's limits or none, and journals the hold. After ADMISSION_PENDING the
 * decision comes to on_decided, unless meter_end comes first. */
MUST_USE enum admission meter_admit(struct meter *meter, struct call *call);

/* Judges the call's claims, and takes nothing. */
void meter_peek(struct meter *meter, struct call *call);

/* For a call that the door itself turns away: sets its refusal. */
void meter_refuse(struct call *call, enum status refusal, const char *detail);

/* The answer has begun, so this much is known before the settlement. What is now certain stops
 * being a mere hold, and the calls that wait for it learn their fate. */
void meter_foresee(struct meter *meter, struct call *call, enum outcome outcome);

struct settlement {
    enum outcome outcome;
    int status; /* What the caller was answered; 0 if nothing. */
    struct spending spent;
    bool estimated;
    int64_t saved_usd; /* What an answer from the cache had cost. */
};

/* Charges by the outcome, and journals that. Comes before the end of the answer is sent; if it
 * returns false the ledger has failed, and the answer must not be completed. */
bool meter_settle(struct meter *meter, struct call *call, const struct settlement *settlement);

/* Readies a call that was refused or settled for another attempt. Only its last refusal is counted,
 * and it pays its caller's rates once. */
void meter_restart(struct call *call);

/* Gives up a pending call, and lets go of a finished one. A refusal is counted here. */
void meter_end(struct meter *meter, struct call *call);

/* The id under which an admitted call is found in the ledger. */
struct slice meter_call_id(const struct meter *meter, const struct call *call);
