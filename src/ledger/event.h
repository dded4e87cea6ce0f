/* event.h: one entry of the ledger. The meter decides what an event is worth; the ledger keeps it
 * and adds it up. Numbers in these enums are stored, so new ones go at the end. */
#pragma once

#include "base/status.h"
#include "engine/charge.h"

/* What usage can be grouped by. An empty label means none. */
#define LABELS(X)                 \
    X(LABEL_PROJECT, "project")   \
    X(LABEL_TENANT, "tenant")     \
    X(LABEL_KEY, "key")           \
    X(LABEL_USER, "user")         \
    X(LABEL_PLAN, "plan")         \
    X(LABEL_ROUTE, "route")       \
    X(LABEL_UPSTREAM, "upstream") \
    X(LABEL_MODEL, "model")
enum label { LABELS(AS_ENUM) LABEL_COUNT };
extern const char *const label_names[LABEL_COUNT];

enum figure_style {
    STYLE_NUMBER,
    STYLE_MONEY,
    STYLE_HIDDEN, /* Not in reports. Kept so that a new quota can start from the rollups. */
};

/* What is added up. */
#define FIGURES(X)                                                           \
    X(FIGURE_REQUESTS, "requests", STYLE_NUMBER)                             \
    X(FIGURE_CREDITS, "credits", STYLE_NUMBER)                               \
    X(FIGURE_REFUSED, "refused", STYLE_NUMBER)                               \
    X(FIGURE_ERRORS_4XX, "errors_4xx", STYLE_NUMBER)                         \
    X(FIGURE_ERRORS_5XX, "errors_5xx", STYLE_NUMBER)                         \
    X(FIGURE_ESTIMATED, "estimated", STYLE_NUMBER)                           \
    X(FIGURE_UNKNOWN, "unknown", STYLE_NUMBER)                               \
    X(FIGURE_BYTES_IN, "bytes_in", STYLE_NUMBER)                             \
    X(FIGURE_BYTES_OUT, "bytes_out", STYLE_NUMBER)                           \
    X(FIGURE_INPUT_TOKENS, "input_tokens", STYLE_NUMBER)                     \
    X(FIGURE_CACHED_INPUT_TOKENS, "cached_input_tokens", STYLE_NUMBER)       \
    X(FIGURE_CACHE_WRITE_TOKENS, "cache_write_tokens", STYLE_NUMBER)         \
    X(FIGURE_OUTPUT_TOKENS, "output_tokens", STYLE_NUMBER)                   \
    X(FIGURE_USD, "usd", STYLE_MONEY)                                        \
    X(FIGURE_UPSTREAM_MS, "upstream_ms", STYLE_NUMBER)                       \
    X(FIGURE_UPSTREAM_REQUESTS, "upstream_requests", STYLE_HIDDEN)           \
    X(FIGURE_UPSTREAM_CREDITS, "upstream_credits", STYLE_HIDDEN)             \
    X(FIGURE_UNBILLED_REQUESTS, "unbilled_requests", STYLE_HIDDEN)           \
    X(FIGURE_UNBILLED_CREDITS, "unbilled_credits", STYLE_HIDDEN)             \
    X(FIGURE_UNBILLED_INPUT_TOKENS, "unbilled_input_tokens", STYLE_HIDDEN)   \
    X(FIGURE_UNBILLED_OUTPUT_TOKENS, "unbilled_output_tokens", STYLE_HIDDEN) \
    X(FIGURE_UNBILLED_USD, "unbilled_usd", STYLE_HIDDEN)                     \
    X(FIGURE_UNPRICED, "unpriced", STYLE_NUMBER)                             \
    X(FIGURE_TRUNCATED, "truncated", STYLE_NUMBER)                           \
    X(FIGURE_OVERSIZED, "oversized", STYLE_NUMBER)                           \
    X(FIGURE_BLOCKED_MODEL, "blocked_model", STYLE_NUMBER)                   \
    X(FIGURE_CACHE_HITS, "cache_hits", STYLE_NUMBER)                         \
    X(FIGURE_SAVED_USD, "saved_usd", STYLE_MONEY)
enum figure { FIGURES(AS_ENUM) FIGURE_COUNT };

struct figure_info {
    const char *name;
    enum figure_style style;
};
extern const struct figure_info figure_info[FIGURE_COUNT];

/* Sums whose names come from the policy. A report shows custom units beside the figures, and each
 * other group as an object of that name. */
#define GROUPS(X)                                                             \
    X(GROUP_CUSTOM, "units")                       /* By custom unit. */      \
    X(GROUP_OVERAGE, "overage")                    /* By the limit's name. */ \
    X(GROUP_BILL_ADJUSTMENT, "adjustments")        /* By unit. */             \
    X(GROUP_QUOTA_ADJUSTMENT, "quota_adjustments") /* UNIT or UNIT/LIMIT. */  \
    X(GROUP_EXCESS, "excess")                      /* Past a limit in any other way, by its name. */
enum group { GROUPS(AS_ENUM) GROUP_COUNT };
extern const char *const group_names[GROUP_COUNT];

struct named_amount {
    enum group group;
    bool money;
    struct slice name;
    int64_t amount;
};

int64_t named_sum(const struct named_amount *named, size_t count, enum group group,
                  struct slice name);

#define EVENT_KINDS(X)                                                                         \
    /* A call is about to go out. Counts for nothing while it is open; if Stint dies first, it \
     * is settled at the next start with its own figures and charges, as OUTCOME_LOST. */      \
    X(EVENT_HOLD, "hold")                                                                      \
    X(EVENT_CALL, "call")                                                                      \
    /* A count of refused calls with the same labels. */                                       \
    X(EVENT_REFUSALS, "refusals")                                                              \
    X(EVENT_ADJUSTMENT, "adjustment")                                                          \
    /* Charges alone, which start new quotas from earlier usage. Makes no rollup. */           \
    X(EVENT_OPENING, "opening")                                                                \
    /* A hold with a deadline, which stays open over a restart. Its charges count at once. Its \
     * figures are what it expects, and make no rollup. */                                     \
    X(EVENT_RESERVATION, "reservation")                                                        \
    /* More usage of a call that is counted elsewhere. */                                      \
    X(EVENT_ADDITION, "addition")
enum event_kind { EVENT_KINDS(AS_ENUM) EVENT_KIND_COUNT };
extern const char *const event_kind_names[EVENT_KIND_COUNT];

/* The rows of the charging table. */
#define OUTCOMES(X)                       \
    X(OUTCOME_NONE, "none")               \
    X(OUTCOME_ANSWERED, "answered")       \
    X(OUTCOME_FAILED, "failed")           \
    X(OUTCOME_TIMED_OUT, "timed_out")     \
    X(OUTCOME_UNREACHED, "unreached")     \
    X(OUTCOME_LOCAL, "local")             \
    X(OUTCOME_REPLAYED, "replayed")       \
    X(OUTCOME_HUNG_UP, "hung_up")         \
    X(OUTCOME_CUT, "cut")                 \
    X(OUTCOME_LOST, "lost")               \
    X(OUTCOME_SUBSTITUTED, "substituted") \
    X(OUTCOME_RELEASED, "released")
enum outcome { OUTCOMES(AS_ENUM) OUTCOME_COUNT };
extern const char *const outcome_names[OUTCOME_COUNT];

static inline enum outcome outcome_of_status(int status)
{
    return status == 429 || status >= 500 ? OUTCOME_FAILED : OUTCOME_ANSWERED;
}

/* Bounds that the meter keeps to, so that every event fits a record. */
enum { EVENT_TEXT_MAX = 512, EVENT_NAMED_MAX = 256, EVENT_CHARGES_MAX = 1024 };

/* Borrows everything that it points to. */
struct event {
    enum event_kind kind;
    uint64_t sequence; /* From 1, with no gaps. The ledger sets it. */
    uint64_t hold;     /* The sequence of the hold that this call settles; 0 if it had none. */
    int64_t time_ms;   /* When the call was admitted. */
    int64_t bucket_ms; /* The start of its rollup. */
    struct slice labels[LABEL_COUNT];
    enum outcome outcome;
    int status;         /* What the caller was answered; 0 if nothing. */
    int64_t latency_us; /* 0 if it was not measured. */
    int64_t figures[FIGURE_COUNT];
    const struct named_amount *named;
    size_t named_count;
    const struct charge *charges;
    size_t charge_count;
    struct slice dedup_id;
    struct slice author; /* Of an adjustment, like the reason. */
    struct slice reason;
    /* The meter's own bytes in a reservation and its settlement. In an addition, the call's id. */
    struct slice terms;
};
