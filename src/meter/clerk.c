/* The clerk's thread, and how errands reach it and come back. */
#include "meter/clerk_private.h"
#include "meter/foreign_calls.h"
#include "meter/hold_copies.h"
#include "store/call_lookups.h"
#include "store/shared_holds.h"

enum {
    WAITING_MAX = 100000,
    TOKENS_IN_MS = 100000,
    REPLAY_BYTES_MAX = 64 * 1024 * 1024,
    /* How often it looks for news: for an errand, for the holds that it keeps, and otherwise. */
    WAITING_POLL_MS = 5,
    KEEPING_POLL_MS = 25,
    IDLE_POLL_MS = 250,
    TIDY_EVERY_MS = 1000,
    TRIM_EVERY_MS = 30000,
    KEEPER_PATIENCE_MS = 1000,
    HAND_OVER_MS = 5000,
};

static int64_t ns_after(int64_t wait_ms)
{
    return clock_steady_ns() + wait_ms * MILLISECOND_NS;
}

static void errand_free(struct errand *errand)
{
    sem_destroy(&errand->returned);
    arena_free(&errand->arena);
    g_free(errand);
}

static void arrive(struct task *task)
{
    struct errand *errand = CONTAINER_OF(task, struct errand, task);
    errand->is_back = true;
    if (errand->is_dropped)
        errand_free(errand);
    else
        errand->addressee.on_back(errand->addressee.context);
}

static void send_back(struct clerk *clerk, struct errand *errand)
{
    clerk->waiting--;
    clerk->replay_bytes -= errand->replay.content.length;
    if (errand->addressee.worker)
        worker_post(errand->addressee.worker, &errand->task);
    else
        sem_post(&errand->returned);
}

void errand_await(struct errand *errand)
{
    while (!errand->is_back)
        errand->is_back = sem_wait(&errand->returned) == 0;
}

void errand_drop(struct errand *errand)
{
    if (errand->is_back)
        errand_free(errand);
    else
        errand->is_dropped = true;
}

static struct errand *errand_new(enum errand_kind kind, struct addressee addressee)
{
    struct errand *errand = g_new0(struct errand, 1);
    errand->kind = kind;
    errand->addressee = addressee;
    errand->task.run = arrive;
    sem_init(&errand->returned, 0, 0);
    return errand;
}

/* They reach the same round. A filing is always taken: those are bounded by the claims and holds
 * that there are. */
static void submit_all(struct clerk *clerk, struct errand **errands, size_t count)
{
    pthread_mutex_lock(&clerk->lock);
    bool is_first = clerk->inbox->len == 0;
    bool is_taken = clerk->waiting < WAITING_MAX || errands[0]->kind == ERRAND_FILING;
    clerk->waiting += count;
    for (size_t index = 0; is_taken && index < count; index++)
        g_ptr_array_add(clerk->inbox, errands[index]);
    pthread_mutex_unlock(&clerk->lock);
    for (size_t index = 0; !is_taken && index < count; index++) {
        problem_set(&errands[index]->problem, ERROR_UNAVAILABLE,
                    "too many calls wait for PostgreSQL");
        send_back(clerk, errands[index]);
    }
    if (is_first)
        bell_ring(clerk->bell);
}

static struct errand *submit(struct clerk *clerk, struct errand *errand)
{
    submit_all(clerk, &errand, 1);
    return errand;
}

static struct errand *claim_new(const struct receipt *receipt, struct addressee addressee)
{
    struct errand *claim = errand_new(ERRAND_CLAIM, addressee);
    claim->id = receipt->id;
    claim->receipt = *receipt;
    return claim;
}

struct errand *clerk_claim(struct clerk *clerk, const struct receipt *receipt, int64_t patience_ms,
                           struct addressee addressee)
{
    struct errand *claim = claim_new(receipt, addressee);
    claim->token = ++clerk->last_token;
    claim->patient_until_ns = ns_after(patience_ms);
    return submit(clerk, claim);
}

struct errand *party_add(struct party *party, const struct receipt *receipt,
                         struct addressee addressee)
{
    struct errand *claim = claim_new(receipt, addressee);
    party->claims = party->claims ?: g_ptr_array_new();
    g_ptr_array_add(party->claims, claim);
    return claim;
}

void party_send(struct party *party, struct clerk *clerk)
{
    g_autoptr(GPtrArray) members = g_steal_pointer(&party->claims);
    if (!members)
        return;
    struct errand **claims = (struct errand **)members->pdata;
    int64_t patient_until_ns = ns_after(TWIN_PATIENCE_MS);
    for (guint index = 0; index < members->len; index++) {
        claims[index]->token = ++clerk->last_token;
        claims[index]->party = claims[0]->token;
        claims[index]->patient_until_ns = patient_until_ns;
    }
    submit_all(clerk, claims, members->len);
}

static bool take_replay_room(struct clerk *clerk, size_t length)
{
    pthread_mutex_lock(&clerk->lock);
    bool has_room = clerk->replay_bytes + length <= REPLAY_BYTES_MAX;
    if (has_room)
        clerk->replay_bytes += length;
    pthread_mutex_unlock(&clerk->lock);
    return has_room;
}

struct errand *clerk_file(struct clerk *clerk, const struct filing *filing,
                          struct addressee addressee)
{
    struct errand *errand = errand_new(ERRAND_FILING, addressee);
    errand->hold = filing->hold;
    if (filing->claim) {
        errand->id = filing->claim->id;
        errand->token = filing->claim->token;
        errand->receipt = filing->receipt ? *filing->receipt
                                          : receipts_read(clerk->meter->receipts, errand->id,
                                                          meter_now(clerk->meter).time_ms);
        errand_drop(filing->claim);
    }
    size_t length = filing->replay.content.length;
    if (length && take_replay_room(clerk, length)) {
        errand->replay = filing->replay;
        errand->replay.content = arena_copy(&errand->arena, filing->replay.content);
    }
    return submit(clerk, errand);
}

struct errand *clerk_close(struct clerk *clerk, const struct closing *closing,
                           struct addressee addressee)
{
    struct errand *errand = errand_new(ERRAND_CLOSING, addressee);
    if (!id_parse(closing->hold, &errand->id))
        errand->id = (struct id){0};
    errand->closing = closing_encode(closing, &errand->arena);
    errand->project = arena_copy(&errand->arena, closing->project);
    errand->patient_until_ns = ns_after(KEEPER_PATIENCE_MS);
    return submit(clerk, errand);
}

static int compare_errands(const void *left, const void *right)
{
    return slice_compare(id_bytes(&(*(struct errand *const *)left)->id),
                         id_bytes(&(*(struct errand *const *)right)->id));
}

void errands_sort(GPtrArray *errands)
{
    g_ptr_array_sort(errands, compare_errands);
}

static void take_inbox(struct clerk *clerk)
{
    pthread_mutex_lock(&clerk->lock);
    g_autoptr(GPtrArray) inbox = clerk->inbox;
    clerk->inbox = g_ptr_array_new();
    pthread_mutex_unlock(&clerk->lock);
    for (guint index = 0; index < inbox->len; index++) {
        struct errand *errand = inbox->pdata[index];
        g_ptr_array_add(clerk->errands[errand->kind], errand);
        if (errand->kind == ERRAND_FILING)
            g_hash_table_remove(clerk->claimed, GSIZE_TO_POINTER(errand->token));
    }
}

static void send_back_done(struct clerk *clerk, enum errand_kind kind)
{
    GPtrArray *errands = clerk->errands[kind];
    guint kept = 0;
    for (guint index = 0; index < errands->len; index++) {
        struct errand *errand = errands->pdata[index];
        if (errand->is_done)
            send_back(clerk, errand);
        else
            errands->pdata[kept++] = errand;
    }
    g_ptr_array_set_size(errands, (gint)kept);
}

/* A closing that has been committed stands, and is booked later. */
static void fail_errand(void *item, void *context)
{
    struct errand *errand = item;
    struct clerk *clerk = context;
    errand->is_done = true;
    if (errand->has_closed)
        return;
    problem_set(&errand->problem, ERROR_UNAVAILABLE,
                "ids and holds are kept in PostgreSQL, which cannot be written at the moment");
    if (errand->kind == ERRAND_CLAIM)
        g_hash_table_remove(clerk->claimed, GSIZE_TO_POINTER(errand->token));
    if (id_is_set(errand->hold))
        holds_surrender(clerk->meter, errand->hold);
}

static void note_failure(struct clerk *clerk, const struct problem *problem)
{
    clerk->is_reconciled = false;
    clerk->has_unfiled |= clerk->errands[ERRAND_FILING]->len > 0;
    clerk->news_due_ns = 0;
    if (log_due(&clerk->complained_ns, MINUTE_MS))
        log_message(LOG_ERROR, "ids_unavailable", "Calls with ids, and holds, get 503: %s.",
                    problem->message);
    for (enum errand_kind kind = 0; kind < ERRAND_KINDS; kind++) {
        g_ptr_array_foreach(clerk->errands[kind], fail_errand, clerk);
        send_back_done(clerk, kind);
    }
}

static enum status tidy(struct clerk *clerk, struct problem *problem)
{
    if (clock_steady_ns() < clerk->tidy_due_ns)
        return OK;
    /* A minute's grace is for the other nodes' clocks. */
    int64_t ended_ms = meter_now(clerk->meter).time_ms - MINUTE_MS;
    struct transaction *transaction = shared_begin(clerk->store, STORE_READ_WRITE);
    bool more = shared_ids_tidy(transaction, ended_ms);
    more |= shared_holds_tidy(transaction, ended_ms);
    call_lookups_tidy(transaction);
    clerk->tidy_due_ns = ns_after(more ? KEEPING_POLL_MS : TIDY_EVERY_MS);
    return shared_end(transaction, problem);
}

static enum status trim(struct clerk *clerk, struct problem *problem)
{
    if (!clerk->has_new_replays || clock_steady_ns() < clerk->trim_due_ns)
        return OK;
    clerk->has_new_replays = false;
    clerk->trim_due_ns = ns_after(TRIM_EVERY_MS);
    const struct policy *policy = source_hold(clerk->meter->source);
    int64_t most_bytes = policy->site->settings.idempotency.disk_bytes;
    source_drop(policy);
    return replays_trim(clerk->store, most_bytes, problem);
}

static int64_t poll_ms(const struct clerk *clerk)
{
    return holds_are_kept(clerk->meter) ? KEEPING_POLL_MS : IDLE_POLL_MS;
}

static enum status follow_news(struct clerk *clerk, bool is_due, struct problem *problem)
{
    bool has_news = clerk->errands[ERRAND_CLOSING]->len > 0;
    is_due |= clock_steady_ns() >= clerk->news_due_ns;
    if (is_due)
        clerk->news_due_ns = ns_after(poll_ms(clerk));
    if (has_news && clerk_tend_holds(clerk, problem) != OK)
        return problem->status;
    if (!is_due)
        return OK;
    struct transaction *transaction = shared_begin(clerk->store, STORE_READ_ONLY);
    has_news = shared_holds_have_news(transaction, clerk->node);
    if (shared_end(transaction, problem) != OK || !has_news)
        return problem->status;
    clerk->news_due_ns = ns_after(WAITING_POLL_MS);
    return clerk_tend_holds(clerk, problem)
               ?: foreign_calls_answer(clerk->meter, clerk->store, problem);
}

/* A hold that was released elsewhere has freed its id. The node must hear of that, and free the id
 * in its own receipts, before it goes on with a claim of it. */
static enum status run_errands(struct clerk *clerk, struct problem *problem)
{
    if (clerk_file_all(clerk, problem) != OK)
        return problem->status;
    send_back_done(clerk, ERRAND_FILING);
    if (!clerk->is_reconciled &&
        (clerk_reconcile_ids(clerk, problem) ?: clerk_reconcile_holds(clerk, problem)) != OK)
        return problem->status;
    clerk->is_reconciled = true;
    bool may_be_stale = clerk->errands[ERRAND_CLAIM]->len && holds_are_kept(clerk->meter);
    if (clerk_claim_ids(clerk, problem) != OK || follow_news(clerk, may_be_stale, problem) != OK)
        return problem->status;
    clerk->has_unfiled = false;
    send_back_done(clerk, ERRAND_CLAIM);
    send_back_done(clerk, ERRAND_CLOSING);
    return tidy(clerk, problem) ?: trim(clerk, problem);
}

static bool take_round(struct clerk *clerk)
{
    struct problem problem = {0};
    take_inbox(clerk);
    if (run_errands(clerk, &problem) == OK)
        return true;
    note_failure(clerk, &problem);
    return false;
}

static bool has_errands(const struct clerk *clerk)
{
    return clerk->errands[ERRAND_CLAIM]->len || clerk->errands[ERRAND_CLOSING]->len;
}

static void *keep_books(void *context)
{
    struct clerk *clerk = context;
    for (bool is_last = false; !is_last || has_errands(clerk);) {
        is_last = clerk->stopping;
        bool is_well = take_round(clerk);
        int64_t due_ms = (clerk->news_due_ns - clock_steady_ns()) / MILLISECOND_NS + 1;
        if (has_errands(clerk))
            bell_wait(clerk->bell, WAITING_POLL_MS);
        else if (!is_last)
            bell_wait(clerk->bell, is_well ? CLAMP(due_ms, 0, poll_ms(clerk)) : IDLE_POLL_MS);
    }
    return NULL;
}

void clerk_start(struct meter *meter, struct store *store)
{
    struct clerk *clerk = meter->clerk = g_new(struct clerk, 1);
    *clerk = (struct clerk){.meter = meter,
                            .store = store,
                            .node = ledger_node(meter->ledger),
                            .bell = bell_new(),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .inbox = g_ptr_array_new(),
                            .has_unfiled = true,
                            .last_token = clock_wall_ms() * TOKENS_IN_MS,
                            .claimed = g_hash_table_new(NULL, NULL)};
    for (size_t kind = 0; kind < ERRAND_KINDS; kind++)
        clerk->errands[kind] = g_ptr_array_new();
    /* What the node left behind, with no other to keep it, is held again before it serves. */
    do {
        clerk->news_due_ns = 0;
        clerk->has_adopted = false;
    } while (take_round(clerk) && clerk->has_adopted);
    clerk->has_started = true;
    clerk->thread = g_thread_new("stint-clerk", keep_books, clerk);
}

/* The amounts stay set aside here until another node has set them aside. */
static enum status hand_over(struct clerk *clerk, struct problem *problem)
{
    clerk->is_leaving = true;
    int64_t deadline_ns = ns_after(HAND_OVER_MS);
    for (bool waits = holds_are_kept(clerk->meter); waits && clock_steady_ns() < deadline_ns;) {
        struct transaction *transaction = shared_begin(clerk->store, STORE_READ_WRITE);
        shared_holds_abandon(transaction, clerk->node);
        waits = shared_holds_await_keepers(transaction, clerk->node);
        if (shared_end(transaction, problem) != OK || clerk_tend_holds(clerk, problem) != OK)
            return problem->status;
        if (waits)
            g_usleep(KEEPING_POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
    return holds_are_kept(clerk->meter) ? clerk_reconcile_holds(clerk, problem) : OK;
}

static void finish_filing(struct clerk *clerk)
{
    int64_t deadline_ns = ns_after(HAND_OVER_MS);
    clerk->news_due_ns = 0;
    while (clerk->has_unfiled && !take_round(clerk) && clock_steady_ns() < deadline_ns)
        g_usleep(IDLE_POLL_MS * G_TIME_SPAN_MILLISECOND);
}

bool clerk_stop(struct meter *meter)
{
    struct clerk *clerk = meter ? meter->clerk : NULL;
    if (!clerk)
        return true;
    clerk->stopping = true;
    bell_ring(clerk->bell);
    g_thread_join(clerk->thread);
    finish_filing(clerk);
    struct problem problem;
    if (clerk->is_reconciled && hand_over(clerk, &problem) != OK)
        log_message(LOG_WARNING, "holds_kept", "The holds stay with this node: %s.",
                    problem.message);
    bool is_filed = !clerk->has_unfiled;
    for (size_t kind = 0; kind < ERRAND_KINDS; kind++)
        g_ptr_array_unref(clerk->errands[kind]);
    g_ptr_array_unref(clerk->inbox);
    g_hash_table_unref(clerk->claimed);
    bell_free(clerk->bell);
    g_clear_pointer(&meter->clerk, g_free);
    return is_filed;
}

struct clerk *meter_clerk(const struct meter *meter)
{
    return meter->clerk;
}

struct store *clerk_store(const struct clerk *clerk)
{
    return clerk->store;
}
