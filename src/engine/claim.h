/* claim.h: what one call asks of one counter, and what became of that. */
#pragma once

#include "engine/calendar.h"
#include "engine/charge.h"

enum form { FORM_RATE, FORM_QUOTA, FORM_WINDOW, FORM_CONCURRENT };

/* The arithmetic of a limit. A counter stores only what was used, so its rule may change. */
struct rule {
    enum form form;
    enum per per;    /* Of a quota. */
    int64_t amount;  /* For a rate, what flows back in `span_ms`. */
    int64_t span_ms; /* Of a rate, at most a day; or of a window. */
    int64_t burst;   /* The size of a rate's bucket. */
};

static inline int64_t rule_size(const struct rule *rule)
{
    return rule->form == FORM_RATE ? rule->burst : rule->amount;
}

static inline bool rule_is_quota(const struct rule *rule)
{
    return rule->form == FORM_QUOTA || rule->form == FORM_WINDOW;
}

enum fit {
    FIT_YES,
    FIT_HELD, /* It would fit, but for what calls in flight hold. */
    FIT_NO,
};

/* A second counter that a quota reads and sets in the same step, once in a period. */
enum mark_use {
    MARK_NONE,
    MARK_DISTINCT, /* The claim is free if the mark is set. If not, it is spent at once. */
    MARK_GRACE,    /* The mark is when the allowance was first passed. */
};

/* In a cluster, why a claim that might fit cannot be taken. Its fit is then FIT_HELD. */
enum lack {
    LACK_NONE,
    LACK_ANSWER,    /* The store is being asked. */
    LACK_ELSEWHERE, /* The rest is leased to other nodes, which have not returned it. */
    LACK_STORE,     /* The store is away, or is rebuilding the counter. */
};

/* In a cluster, what lets a claim be taken. */
enum funding {
    FUNDED_AFTERWARDS, /* Nothing caps it, so it is only reported. */
    FUNDED_BY_LEASE,
    FUNDED_BY_SHARE, /* The node's share of the limit, while the store is away. */
};

/* Where the engine last found a counter. It is checked before use, so any value is harmless. */
typedef _Atomic uint32_t counter_hint;

struct claim {
    /* The caller sets these. */
    const struct rule *rule;
    struct id counter;
    counter_hint *hint; /* May be NULL. Borrowed for as long as the rule. */
    uint64_t table;     /* Not 0 where strangers choose the counter, so their number is bounded. */
    struct period period; /* Of a quota. For a window the engine sets the end. */
    int64_t amount;       /* To take. From then on, what is still held. */
    int64_t allowance;    /* The most that this node may let used and held reach. */
    enum mark_use mark_use;
    bool
        is_final; /* The amount is certain to be used, so a single node spends it as it takes it. */
    bool has_overage; /* In a cluster: the point at which the quota is passed must be exact. */
    bool cannot_wait; /* In a cluster: a rate with no lease goes by what was last heard. */
    bool has_asked;   /* In a cluster: it is not a new claim on what is being asked for. */
    bool wants_news;  /* In a cluster: even a look must not go by that. */
    bool is_forfeit;  /* In a cluster: another node may have spent what it holds. */
    struct id mark;
    int64_t grace_ms;
    int64_t grace_ceiling;
    int64_t alarm_from; /* In a cluster; 0 for none. See shares_take_alarm. */

    /* The engine sets these. */
    enum fit fit;
    enum lack lack : 8;
    enum funding funding : 8;
    bool beyond;  /* Let in past the rule's size, and not only for other calls' holds. */
    int64_t used; /* The counter, after the last step. */
    int64_t held;
    int64_t wait_ms;  /* With FIT_NO. NEVER_MS where waiting cannot help. */
    int64_t reset_ms; /* When there is more again; NEVER_MS if no time can be named. */
    int64_t spent;
    int64_t overage; /* The part of `spent` that lies past the rule's size. */
    int64_t marked;  /* What this call set its mark to; 0 if it did not. */
    struct counter *found;
    struct counter *found_mark;
    struct share *share; /* NULL on a single node, like the next. */
    struct share *mark_share;
};

/* For a copy that outlives what the claim borrows: its rule moves to `home`. */
static inline void claim_detach(struct claim *claim, struct rule *home)
{
    *home = *claim->rule;
    claim->rule = home;
    claim->hint = NULL;
}

static inline int64_t rule_remaining(const struct rule *rule, int64_t used, int64_t held)
{
    __int128 left = (__int128)rule_size(rule) - used - held;
    return (int64_t)CLAMP(left, 0, INT64_MAX);
}

static inline int64_t claim_remaining(const struct claim *claim)
{
    return rule_remaining(claim->rule, claim->used, claim->held);
}

/* The charge that makes `amount` of a quota's or window's claim durable. */
struct charge claim_charge(const struct claim *claim, int64_t amount);

/* The same for a mark that it set. */
struct charge claim_mark_charge(const struct claim *claim);
