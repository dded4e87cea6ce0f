/* Claims ids in the shared store, and files what came of them. */
#include <inttypes.h>

#include "meter/clerk_private.h"
#include "store/notes.h"

_Static_assert((int)RECEIPT_IN_FLIGHT == ID_CLAIMED, "the store has the states' numbers");

static struct shared_id row_of(const struct clerk *clerk, const struct receipt *receipt,
                               int64_t token, enum receipt_state state)
{
    return (struct shared_id){receipt->id,
                              clerk->node,
                              token,
                              (int)state,
                              receipt->fingerprint & FINGERPRINT_MASK,
                              .until_ms = receipt->until_ms};
}

static void note_queued(struct errand *claim, const struct shared_id *row)
{
    claim->queued = row->queued;
    claim->queued_fingerprint = row->queued_fingerprint;
}

const char *claim_lacks_verdict(const struct errand *claim)
{
    if (claim->problem.status != OK)
        return claim->problem.message;
    if (claim->state != RECEIPT_IN_FLIGHT)
        return NULL;
    return claim->holder_is_silent
               ? "an earlier attempt with this id is on a node that has stopped answering; whether "
                 "it was charged is known when that node is back or retired"
               : "an earlier attempt with this id has not been answered yet";
}

/* One transaction's claims. */
struct contest {
    struct clerk *clerk;
    struct transaction *transaction;
    int64_t now_ns;
    GHashTable *tried;   /* Claims, by their tokens. */
    GHashTable *waiting; /* A set of parties. */
};

static void on_won(void *tried, const struct shared_id *row)
{
    struct errand *claim = g_hash_table_lookup(tried, GSIZE_TO_POINTER(row->token));
    if (!claim)
        return;
    claim->is_done = true;
    claim->state = RECEIPT_NEW;
    note_queued(claim, row);
}

static bool is_worth_waiting_for(const struct contest *contest, const struct errand *claim,
                                 const struct shared_id *row)
{
    return row->state == ID_CLAIMED && row->node_is_live &&
           contest->now_ns < claim->patient_until_ns;
}

static bool party_waits(const struct contest *contest, const struct errand *claim)
{
    return g_hash_table_contains(contest->waiting, GSIZE_TO_POINTER(claim->party));
}

static void make_party_wait(struct contest *contest, struct errand *claim)
{
    claim->is_contested = claim->party && contest->now_ns < claim->patient_until_ns;
    if (claim->is_contested)
        g_hash_table_add(contest->waiting, GSIZE_TO_POINTER(claim->party));
}

/* Until the id that a party lost is decided, that is all that it asks about. */
static void look_again(struct contest *contest, struct errand *claim)
{
    struct shared_id row;
    if (!claim->is_contested || party_waits(contest, claim))
        return;
    claim->is_contested = false;
    if (shared_ids_find(contest->transaction, claim->id, &row) &&
        is_worth_waiting_for(contest, claim, &row))
        make_party_wait(contest, claim);
}

static void try_all(struct contest *contest, const GPtrArray *claims)
{
    int64_t lowest = INT64_MAX;
    int64_t highest = 0;
    for (guint index = 0; index < claims->len; index++) {
        struct errand *claim = claims->pdata[index];
        /* Its filing may have come and gone already. */
        claim->is_done = claim->is_dropped;
        if (claim->is_done || party_waits(contest, claim))
            continue;
        struct shared_id row =
            row_of(contest->clerk, &claim->receipt, claim->token, RECEIPT_IN_FLIGHT);
        shared_ids_add(contest->transaction, &row);
        g_hash_table_insert(contest->tried, GSIZE_TO_POINTER(claim->token), claim);
        lowest = MIN(lowest, claim->token);
        highest = MAX(highest, claim->token);
    }
    shared_ids_each_claim(contest->transaction, contest->clerk->node, lowest, highest, on_won,
                          contest->tried);
}

/* A batch may have an id twice. */
static bool is_with_own_party(const struct contest *contest, const struct errand *claim,
                              const struct shared_id *row)
{
    const struct errand *holder = g_hash_table_lookup(contest->tried, GSIZE_TO_POINTER(row->token));
    return row->node == contest->clerk->node && holder && holder->party == claim->party;
}

/* One that is left unfinished is tried again in a later round. */
static void judge_lost(struct contest *contest, struct errand *claim)
{
    struct shared_id row;
    if (!shared_ids_find(contest->transaction, claim->id, &row)) {
        make_party_wait(contest, claim);
        return;
    }
    if (row.state != ID_CLAIMED && row.until_ms <= meter_now(contest->clerk->meter).time_ms) {
        shared_ids_free(contest->transaction, row.id, row.until_ms);
        make_party_wait(contest, claim);
    } else if (!is_worth_waiting_for(contest, claim, &row)) {
        bool matches = row.fingerprint == (claim->receipt.fingerprint & FINGERPRINT_MASK);
        claim->is_done = true;
        claim->holder_is_silent = row.state == ID_CLAIMED && !row.node_is_live;
        claim->state = matches ? (enum receipt_state)row.state : RECEIPT_MISMATCH;
        claim->receipt.until_ms = row.until_ms;
        note_queued(claim, &row);
    } else if (!is_with_own_party(contest, claim, &row)) {
        make_party_wait(contest, claim);
    }
}

/* What is given back was never committed, so no other node has seen it. */
static void keep_or_give_back(struct contest *contest, struct errand *claim)
{
    if (claim->is_done && claim->state == RECEIPT_NEW && party_waits(contest, claim)) {
        struct shared_id row = row_of(contest->clerk, &claim->receipt, claim->token, RECEIPT_NEW);
        shared_ids_resolve(contest->transaction, &row);
        claim->is_done = false;
    } else if (claim->is_done && claim->state == RECEIPT_NEW) {
        g_hash_table_add(contest->clerk->claimed, GSIZE_TO_POINTER(claim->token));
    } else if (!party_waits(contest, claim)) {
        claim->party = 0;
    }
}

static bool was_tried(const struct contest *contest, const struct errand *claim)
{
    return g_hash_table_contains(contest->tried, GSIZE_TO_POINTER(claim->token));
}

enum status clerk_claim_ids(struct clerk *clerk, struct problem *problem)
{
    GPtrArray *claims = clerk->errands[ERRAND_CLAIM];
    if (claims->len == 0)
        return OK;
    errands_sort(claims);
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) waiting = g_hash_table_new(NULL, NULL);
    struct contest contest = {clerk, shared_begin(clerk->store, STORE_READ_WRITE),
                              clock_steady_ns(), tried, waiting};
    for (guint index = 0; index < claims->len; index++)
        look_again(&contest, claims->pdata[index]);
    try_all(&contest, claims);
    for (guint index = 0; index < claims->len; index++) {
        struct errand *claim = claims->pdata[index];
        if (was_tried(&contest, claim) && !claim->is_done)
            judge_lost(&contest, claim);
    }
    for (guint index = 0; index < claims->len; index++) {
        if (was_tried(&contest, claims->pdata[index]))
            keep_or_give_back(&contest, claims->pdata[index]);
    }
    return shared_end(contest.transaction, problem);
}

enum status clerk_file_all(struct clerk *clerk, struct problem *problem)
{
    GPtrArray *filings = clerk->errands[ERRAND_FILING];
    if (filings->len == 0)
        return OK;
    struct transaction *transaction = shared_begin(clerk->store, STORE_READ_WRITE);
    for (guint index = 0; index < filings->len; index++) {
        struct errand *filing = filings->pdata[index];
        struct shared_id row =
            row_of(clerk, &filing->receipt, filing->token, filing->receipt.journalled);
        if (filing->token)
            shared_ids_resolve(transaction, &row);
        if (id_is_set(filing->hold))
            clerk_publish_hold(clerk, transaction, filing->hold, true);
        if (filing->replay.content.length)
            replays_put(transaction, &filing->replay);
        clerk->has_new_replays |= filing->replay.content.length > 0;
        filing->is_done = true;
    }
    return shared_end(transaction, problem);
}

static void collect(void *rows, const struct shared_id *row)
{
    g_array_append_vals(rows, row, 1);
}

/* A data directory that served alone brings ids that no other node has heard of. */
static enum status introduce_ids(struct clerk *clerk, struct problem *problem)
{
    g_autofree char *name = g_strdup_printf("ids/%016" PRIx64, clerk->node);
    g_autoptr(GArray) receipts = g_array_new(false, false, sizeof(struct receipt));
    struct buffer note = {0};
    enum status status = notes_get(clerk->store, name, &note, problem);
    if (status == OK && note.length == 0)
        receipts_list(clerk->meter->receipts, receipts);
    bool is_new = status == OK && note.length == 0;
    buffer_free(&note);
    if (!is_new)
        return status;
    struct transaction *transaction = shared_begin(clerk->store, STORE_READ_WRITE);
    for (guint index = 0; index < receipts->len; index++) {
        const struct receipt *receipt = &g_array_index(receipts, struct receipt, index);
        struct shared_id row = row_of(clerk, receipt, 0, receipt->journalled);
        shared_ids_add(transaction, &row);
    }
    return shared_end(transaction, problem) ?: notes_put(clerk->store, name, SLICE("1"), problem);
}

enum status clerk_reconcile_ids(struct clerk *clerk, struct problem *problem)
{
    if (introduce_ids(clerk, problem) != OK)
        return problem->status;
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct shared_id));
    struct transaction *transaction = shared_begin(clerk->store, STORE_READ_WRITE);
    shared_ids_each_claim(transaction, clerk->node, 0, INT64_MAX, collect, rows);
    for (guint index = 0; index < rows->len; index++) {
        const struct shared_id *claim = &g_array_index(rows, struct shared_id, index);
        if (g_hash_table_contains(clerk->claimed, GSIZE_TO_POINTER(claim->token)))
            continue;
        struct receipt receipt =
            receipts_read(clerk->meter->receipts, claim->id, meter_now(clerk->meter).time_ms);
        struct shared_id row = row_of(clerk, &receipt, claim->token, receipt.journalled);
        shared_ids_resolve(transaction, &row);
    }
    return shared_end(transaction, problem);
}
