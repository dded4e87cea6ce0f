/* call.h: one call as the meter sees it, whichever door it came by.
 * Threads: its own worker's. */
#pragma once

#include "engine/timeline.h"
#include "ledger/event.h"
#include "meter/receipts.h"
#include "net/worker.h"
#include "policy/resolve.h"
#include "policy/source.h"

/* What a call uses, apart from being one request. */
struct spending {
    int64_t extra_requests; /* -1 for what is added to a call that is counted elsewhere. */
    int64_t credits;
    int64_t bytes_in;
    int64_t bytes_out;
    int64_t input_tokens; /* All input, of which the next two are parts. */
    int64_t cached_input_tokens;
    int64_t cache_write_tokens;
    int64_t output_tokens;
    int64_t usd;
    int64_t upstream_ms;
    const struct named_amount *custom;
    size_t custom_count;
    bool unpriced; /* `usd` leaves its tokens out. */
    bool truncated;
};

#define UNIT_BIT(unit) (1U << (unit))
#define TOKEN_UNITS \
    (UNIT_BIT(UNIT_TOKENS) | UNIT_BIT(UNIT_INPUT_TOKENS) | UNIT_BIT(UNIT_OUTPUT_TOKENS))
#define PROVIDER_UNITS (TOKEN_UNITS | UNIT_BIT(UNIT_USD))

/* The most limits that one call may meet, so that its entry in the ledger has a bound. */
enum { CLAIMS_MAX = 200 };

/* How long a queued call waits in the meter's lines, where fresh calls go behind it. */
enum { QUEUED_PATIENCE_MS = 2000 };

enum admission { ADMISSION_ALLOWED, ADMISSION_REFUSED, ADMISSION_PENDING };

/* A limit that has rerouted the call. It lets the call past up to its ceiling, or is replaced. */
struct escape {
    struct id binding;
    const struct limit *instead; /* May be NULL. */
};

struct call;

/* For a call whose worst case is open to choice. */
struct sizer {
    /* What to hold for a claim in tokens or dollars. */
    int64_t (*amount)(const struct sizer *sizer, const struct call *call,
                      const struct claim *claim);
    /* Its claims, just judged, did not all fit. True if it has lowered what it expects. */
    bool (*shrink)(const struct sizer *sizer, struct call *call);
    /* Undoes that, for a call that has waited: there may be more room now. */
    void (*renew)(const struct sizer *sizer, struct call *call);
};

struct call {
    /* The door zeroes the call and sets these. The arena and the policy outlive it. */
    struct arena *arena;
    struct worker *worker;
    const struct policy *policy;
    struct facts facts;
    struct spending expected; /* The worst case that can be bounded. */
    unsigned units;           /* A bit for each unit that the call can spend. */
    bool unidentified;        /* Its key was bad, so it only counts against address rates. */
    bool rates_only;          /* Its answer is free, so no quota applies. */
    bool from_cache;          /* It meets no limit of the upstream, and none on provider cost. */
    bool is_queued;           /* It pays no rate if it does not reach its upstream. */
    struct receipt *receipt;  /* One that the door has taken; may be NULL. */
    const struct escape *escapes;
    size_t escape_count;
    const struct sizer *sizer; /* May be NULL. */
    bool lacks_address;        /* Limits on each address pass it by. */
    bool dry_run;              /* It is judged, and nothing is taken, counted or journalled. */
    bool unbooked;             /* Admission journals no hold; see direct.h. */
    bool is_final;             /* If it is let in, it is charged at once what it expects. */
    bool never_pends;          /* If Redis must be asked it is refused, with `asking_since_us`. */
    bool bounds_wait;          /* It waits for `max_wait_ms` at most. */
    bool is_timed;             /* The door has just set `arrived`. Admission clears this. */
    int64_t max_wait_ms;
    /* What queued calls want of a claim's counter. May be NULL. */
    int64_t (*spoken_for)(const struct call *call, const struct claim *claim);
    void (*on_decided)(struct call *call, enum admission admission);

    /* The meter sets these. Admission may also move the policy and facts to a later policy. */
    struct binding *bindings;
    struct claim *claims;
    size_t claim_count;
    size_t claim_room;
    struct moment arrived;
    struct moment admitted;
    uint64_t hold;   /* The sequence of its hold in the ledger, until it is settled. */
    uint64_t record; /* The sequence under which an unbooked call was journalled. */
    enum outcome outcome;
    bool rates_paid; /* By an earlier attempt. */

    enum status refusal;
    const char *detail;          /* Of the refusal; may be NULL. */
    const struct claim *blocker; /* The claim that was refused; NULL if no limit was the cause. */
    int64_t retry_after_ms;

    enum figure refusal_figure; /* Counts the refusal beside FIGURE_REFUSED; zero if none does. */

    struct waiter *waiter;
    bool only_asks;          /* It waits for an answer from Redis, and in no line for a limit. */
    int64_t asking_since_us; /* 0 unless Redis is being asked for it. */
    GSList *later_policies;  /* Leases, the latest first. */
    bool moved_undecided;    /* The latest was taken since meter_admit was last called. */
};

static inline const struct binding *call_binding(const struct call *call, const struct claim *claim)
{
    return &call->bindings[claim - call->claims];
}
