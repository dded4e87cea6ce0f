#include "base/log.h"
#include "ledger/ledger_private.h"
#include "ledger/membership.h"
#include "ledger/pooling.h"

enum { REFUSALS_FLUSH_MS = 500 };

static void ledger_free(struct ledger *ledger)
{
    if (ledger->journal)
        journal_close(ledger->journal);
    refusals_free(&ledger->refusals);
    fold_free(&ledger->fold);
    archive_close(&ledger->archive);
    g_free(ledger);
}

static int compare_holds(const void *left, const void *right)
{
    uint64_t first = ((const struct open_hold *)left)->sequence;
    uint64_t second = ((const struct open_hold *)right)->sequence;
    return (first > second) - (first < second);
}

/* A read-only ledger only adds the settlements up. */
static enum status settle_open_holds(struct ledger *ledger, struct problem *problem)
{
    struct fold *fold = &ledger->fold;
    struct decoded *lost = &fold->reader->decoded;
    g_autoptr(GList) holds = g_list_sort(g_hash_table_get_values(fold->holds), compare_holds);
    unsigned count = 0;
    for (GList *each = holds; each; each = each->next) {
        const struct open_hold *hold = each->data;
        if (body_is_reservation(hold_body(hold)))
            continue;
        count++;
        REQUIRE(body_decode(hold_body(hold), hold->sequence, lost));
        lost->event.kind = EVENT_CALL;
        lost->event.outcome = OUTCOME_LOST;
        lost->event.hold = hold->sequence;
        fold->progress.latest_ms = MAX(fold->progress.latest_ms, lost->event.time_ms);
        if (!ledger->journal) {
            tally_add_usage(&fold->tally, lost);
            counters_add_charges(&fold->tally.counters, &lost->event, INT64_MIN);
            g_hash_table_remove(fold->holds, GSIZE_TO_POINTER(hold->sequence));
        } else if (journal_append(ledger->journal, &lost->event) != OK) {
            return problem_set(problem, ERROR_UNAVAILABLE,
                               "%s has no room to settle the calls that were in flight",
                               ledger->archive.path);
        }
    }
    if (count && ledger->journal)
        log_message(LOG_WARNING, "holds_lost",
                    "%u calls were in flight when Stint stopped, and are booked as unknown.",
                    count);
    return OK;
}

void ledger_each_reservation(struct ledger *ledger,
                             void (*visit)(void *context, const struct event *event), void *context)
{
    struct fold *fold = &ledger->fold;
    struct decoded *decoded = &fold->reader->decoded;
    pthread_mutex_lock(&fold->lock);
    g_autoptr(GList) holds = g_list_sort(g_hash_table_get_values(fold->holds), compare_holds);
    for (GList *each = holds; each; each = each->next) {
        const struct open_hold *hold = each->data;
        if (!body_is_reservation(hold_body(hold)))
            continue;
        REQUIRE(body_decode(hold_body(hold), hold->sequence, decoded));
        visit(context, &decoded->event);
    }
    pthread_mutex_unlock(&fold->lock);
}

static enum status recover(const char *data_dir, struct store *store, enum store_access access,
                           struct ledger **out, struct problem *problem)
{
    struct archive archive = {0};
    bool has_journal =
        access == STORE_READ_WRITE || !store_is_shared(store) || membership_has_joined(data_dir);
    enum status status = has_journal ? archive_open(data_dir, access, &archive, problem) : OK;
    if (status != OK)
        return status;
    struct ledger *ledger = g_new0(struct ledger, 1);
    ledger->archive = archive;
    ledger->refusals = REFUSALS_EMPTY;
    if (access == STORE_READ_WRITE)
        pooling_catch_up(store, archive.node);
    struct journal_start start;
    status = fold_recover(&ledger->fold, &ledger->archive, store, access, &start, problem);
    if (status == OK && access == STORE_READ_WRITE)
        status = journal_open(&ledger->archive, start, &ledger->journal, problem);
    if (status == OK)
        status = settle_open_holds(ledger, problem);
    if (status != OK) {
        ledger_free(ledger);
        return status;
    }
    ledger->latest_ms = ledger->fold.progress.latest_ms;
    *out = ledger;
    return OK;
}

static bool after_sync(void *context)
{
    struct ledger *ledger = context;
    bell_ring(ledger->fold.bell);
    return refusals_flush(&ledger->refusals, ledger->journal, REFUSALS_FLUSH_MS);
}

enum status ledger_open(const char *data_dir, struct store *store,
                        struct ledger_retention retention, struct ledger **out,
                        struct problem *problem)
{
    enum status status = recover(data_dir, store, STORE_READ_WRITE, out, problem);
    if (status != OK)
        return status;
    struct ledger *ledger = *out;
    ledger_set_retention(ledger, retention);
    journal_run(ledger->journal, after_sync, ledger);
    fold_run(&ledger->fold, ledger->journal);
    return OK;
}

enum status ledger_open_read_only(const char *data_dir, struct store *store, struct ledger **out,
                                  struct problem *problem)
{
    return recover(data_dir, store, STORE_READ_ONLY, out, problem);
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    if (ledger->journal) {
        refusals_flush(&ledger->refusals, ledger->journal, 0);
        fold_stop(&ledger->fold);
        journal_stop(ledger->journal);
    }
    ledger_free(ledger);
}

void ledger_set_retention(struct ledger *ledger, struct ledger_retention retention)
{
    ledger->fold.keep_ms = retention.keep_ms;
    ledger->fold.max_bytes = retention.max_bytes;
    bell_ring(ledger->fold.bell);
}

uint64_t ledger_node(const struct ledger *ledger)
{
    return ledger->archive.node;
}

bool ledger_is_shared(const struct ledger *ledger)
{
    return store_is_shared(ledger->fold.store);
}

int64_t ledger_latest_ms(const struct ledger *ledger)
{
    return ledger->latest_ms;
}

enum status ledger_append(struct ledger *ledger, struct event *event)
{
    return ledger->journal ? journal_append(ledger->journal, event) : ERROR_UNAVAILABLE;
}

void ledger_count_refusal(struct ledger *ledger, const struct slice labels[LABEL_COUNT],
                          int64_t time_ms, int64_t bucket_ms)
{
    ledger_count_cause(ledger, labels, time_ms, bucket_ms, FIGURE_REFUSED);
}

void ledger_count_cause(struct ledger *ledger, const struct slice labels[LABEL_COUNT],
                        int64_t time_ms, int64_t bucket_ms, enum figure cause)
{
    if (ledger->journal && refusals_count(&ledger->refusals, labels, time_ms, bucket_ms, cause, 1))
        journal_poke(ledger->journal);
}

enum status ledger_sync(struct ledger *ledger, struct problem *problem)
{
    return ledger->journal ? journal_sync(ledger->journal, problem) : OK;
}

struct ledger_health ledger_health(struct ledger *ledger)
{
    uint64_t folded = ledger->fold.folded;
    uint64_t first_segment = ledger->fold.first_segment;
    struct journal_state state = {.end.sequence = folded,
                                  .synced = folded,
                                  .last_segment = ledger->archive.highest,
                                  .trouble = "the ledger is open for reading only"};
    if (ledger->journal)
        state = journal_state(ledger->journal);
    return (struct ledger_health){
        .trouble = state.trouble,
        .appended = state.end.sequence,
        .synced = state.synced,
        .folded = folded,
        .journal_bytes = (int64_t)(state.last_segment - first_segment + 1) * SEGMENT_BYTES,
    };
}
