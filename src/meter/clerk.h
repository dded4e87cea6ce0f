/* clerk.h: makes ids and holds count once across the nodes that share a store.
 *
 * A node claims an id with a unique insert, judges and journals the call as a single node would,
 * and then files what its journal says. The claim keeps every other node out meanwhile, so after a
 * crash on either side of the append the journal alone decides, when the node is back.
 * One thread does all that has gathered in a few commits.
 * Ownership: an errand is its asker's until errand_drop, which may come before it is back.
 * Threads:   any; an errand stays with its asker's. Nothing blocks unless it says so. */
#pragma once

#include <semaphore.h>

#include "meter/holds.h"
#include "store/shared_ids.h"

struct clerk;

/* With no worker, the asker waits in errand_await. */
struct addressee {
    struct worker *worker;
    void (*on_back)(void *context);
    void *context;
};

struct errand {
    /* The rest is to be read only once it is back. */
    bool is_back;
    struct problem problem; /* Its status is OK, or nothing else was learnt. */

    /* Of a claim. The state is RECEIPT_NEW if the id is now this node's, and RECEIPT_IN_FLIGHT if
     * another attempt has kept it for all of the patience. */
    enum receipt_state state;
    struct receipt receipt; /* With the end of the first use. */
    bool holder_is_silent;
    struct id queued; /* The unfinished queued call that has the id, if any. */
    uint64_t queued_fingerprint;

    /* Of a closing. */
    bool repeated;
    bool late;

    /* The clerk's own. */
    enum errand_kind { ERRAND_CLAIM, ERRAND_FILING, ERRAND_CLOSING, ERRAND_KINDS } kind;
    struct addressee addressee;
    struct task task;
    sem_t returned;
    _Atomic bool is_dropped;
    bool is_done;
    int64_t patient_until_ns;
    struct id id;
    int64_t token;
    int64_t party;     /* 0 for a claim that waits alone. */
    bool is_contested; /* It is what its party waits for. */
    struct id hold;
    struct replay_row replay;
    struct slice closing;
    struct slice project;
    bool has_closed;
    struct arena arena;
};

/* Blocks. After holds_resume, and before anything is served. The meter then has it as its clerk. */
void clerk_start(struct meter *meter, struct store *store);

/* Blocks. Once every errand has been dropped: leaves the node's holds to the others. Harmless if
 * the meter has no clerk. False if the store has not heard what became of some ids or holds. The
 * node must then stay registered, or the others would charge those again. */
MUST_USE bool clerk_stop(struct meter *meter);

/* NULL on a single node. */
struct clerk *meter_clerk(const struct meter *meter);
struct store *clerk_store(const struct clerk *clerk);

/* How long a door waits for another attempt with the same id. */
enum { TWIN_PATIENCE_MS = 2000 };

/* Waits up to `patience_ms` for an attempt that is under way. clerk_file follows, unless the claim
 * is back and has failed or found the id in use. */
struct errand *clerk_claim(struct clerk *clerk, const struct receipt *receipt, int64_t patience_ms,
                           struct addressee addressee);

/* The claims of one batch. While it waits for one of its ids it has none of the others, or two
 * batches that each got a part could wait for each other. Zeroed, it is empty. */
struct party {
    GPtrArray *claims;
};

/* As clerk_claim with TWIN_PATIENCE_MS, but nothing happens until the party is sent. */
struct errand *party_add(struct party *party, const struct receipt *receipt,
                         struct addressee addressee);
/* Leaves it empty. Takes an empty one, and then also a NULL clerk. */
void party_send(struct party *party, struct clerk *clerk);

static inline bool claim_needs_filing(const struct errand *claim)
{
    return !claim->is_back || (claim->problem.status == OK && claim->state == RECEIPT_NEW);
}

/* Why a claim that is back can tell nothing of the id; NULL if it can. */
const char *claim_lacks_verdict(const struct errand *claim);

struct filing {
    struct errand *claim; /* Is dropped. May be NULL. */
    /* What has been journalled under the id; NULL if the node's receipts already say. */
    const struct receipt *receipt;
    struct id hold;           /* One that has been made, if it is set. */
    struct replay_row replay; /* Is copied, if it has content and there is room. */
};

/* If it fails, the hold has been released; the id is filed when the store is back. */
struct errand *clerk_file(struct clerk *clerk, const struct filing *filing,
                          struct addressee addressee);

/* Ends any node's hold, with the results and failures of holds_close. */
struct errand *clerk_close(struct clerk *clerk, const struct closing *closing,
                           struct addressee addressee);

/* Blocks. */
void errand_await(struct errand *errand);

/* One without a worker must be back. A filing or a closing is done all the same. */
void errand_drop(struct errand *errand);
