#include <inttypes.h>

#include "meter/holds_private.h"
#include "meter/tally.h"

enum { CHECKSUM_BITS = 30, FORGOTTEN_AT_ONCE = 10000 };

static unsigned hash_hold_id(const void *id)
{
    return (unsigned)((const struct id *)id)->high;
}

struct holds *holds_create(void)
{
    struct holds *holds = g_new0(struct holds, 1);
    pthread_mutex_init(&holds->lock, NULL);
    holds->by_id = g_hash_table_new_full(hash_hold_id, id_match, NULL, (GDestroyNotify)hold_free);
    holds->open = g_sequence_new(NULL);
    holds->expired = g_sequence_new(NULL);
    holds->next_deadline_ms = NEVER_MS;
    return holds;
}

void holds_destroy(struct holds *holds)
{
    g_sequence_free(holds->open);
    g_sequence_free(holds->expired);
    g_hash_table_unref(holds->by_id);
    g_free(holds);
}

uint64_t holds_count(const struct holds *holds)
{
    return holds->open_count;
}

static struct id seal(uint64_t node, uint64_t nonce, uint64_t deadline_s)
{
    struct id sum = id_pair((struct id){nonce, deadline_s}, (struct id){node, 0});
    return (struct id){nonce, deadline_s << CHECKSUM_BITS | sum.low >> (64 - CHECKSUM_BITS)};
}

static struct id new_id(const struct meter *meter, const struct once *once, int64_t deadline_s)
{
    uint64_t nonce = once->receipt.id.high;
    if (!once->text.length)
        random_fill(&nonce, sizeof nonce);
    /* Any node of a cluster may have to name the same hold. */
    return seal(meter->clerk ? 0 : ledger_node(meter->ledger), nonce, (uint64_t)deadline_s);
}

struct id hold_id_of(const struct meter *meter, const struct once *once)
{
    return new_id(meter, once, (once->receipt.until_ms - HOLD_LATE_MS) / SECOND_MS);
}

int64_t hold_deadline_s(struct id hold)
{
    return (int64_t)(hold.low >> CHECKSUM_BITS);
}

bool hold_id_is_sealed(const struct meter *meter, struct id id)
{
    uint64_t deadline_s = (uint64_t)hold_deadline_s(id);
    return id_equal(id, seal(ledger_node(meter->ledger), id.high, deadline_s)) ||
           (meter->clerk && id_is_set(id) && id_equal(id, seal(0, id.high, deadline_s)));
}

static struct hold *first_of(GSequence *sequence)
{
    return g_sequence_is_empty(sequence) ? NULL
                                         : g_sequence_get(g_sequence_get_begin_iter(sequence));
}

void holds_unlock(struct holds *holds)
{
    const struct hold *next = first_of(holds->open);
    holds->next_deadline_ms = next ? next->terms.deadline_ms : NEVER_MS;
    pthread_mutex_unlock(&holds->lock);
}

static int compare_deadlines(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    int64_t first = ((const struct hold *)left)->terms.deadline_ms;
    int64_t second = ((const struct hold *)right)->terms.deadline_ms;
    return (first > second) - (first < second);
}

void holds_keep(struct holds *holds, struct hold *hold)
{
    g_hash_table_insert(holds->by_id, &hold->terms.id, hold);
    hold->place = g_sequence_insert_sorted(holds->open, hold, compare_deadlines, NULL);
    holds->open_count++;
}

static void drop(struct holds *holds, struct hold *hold)
{
    holds->open_count -= !hold->expired;
    g_sequence_remove(hold->place);
    g_hash_table_remove(holds->by_id, &hold->terms.id);
}

void holds_expire(struct meter *meter, int64_t now_ms)
{
    struct holds *holds = meter->holds;
    if (now_ms < atomic_load_explicit(&holds->next_deadline_ms, memory_order_relaxed))
        return;
    holds_lock(holds);
    for (struct hold *hold; (hold = first_of(holds->open)) && hold->terms.deadline_ms <= now_ms;) {
        hold_forfeit(hold);
        hold_give_back(meter, hold);
        hold->expired = true;
        holds->open_count--;
        g_sequence_move(hold->place, g_sequence_get_end_iter(holds->expired));
    }
    holds_unlock(holds);
}

bool holds_forget(struct meter *meter, const struct policy *policy, struct hold *hold)
{
    struct arena arena = {0};
    struct problem problem;
    bool is_copy = hold->sequence == 0;
    hold_forfeit(hold);
    if (is_copy)
        hold_give_back(meter, hold);
    bool released =
        is_copy || hold_settle(meter, hold, &(struct call){.arena = &arena, .policy = policy},
                               &(struct closing){.releases = true}, &problem) == OK;
    arena_free(&arena);
    if (released)
        drop(meter->holds, hold);
    return released;
}

/* Until now the ledger had an expired hold as open, which is how a restart finds it. */
static bool forget_oldest(struct meter *meter, const struct policy *policy)
{
    struct holds *holds = meter->holds;
    struct hold *hold = first_of(holds->expired);
    int64_t deadline_s = hold ? hold_deadline_s(hold->terms.id) : 0;
    if (!hold || !holds_forget(meter, policy, hold))
        return false;
    holds->forgotten_s = MAX(holds->forgotten_s, deadline_s);
    return true;
}

void holds_tidy(struct meter *meter, struct moment now)
{
    struct holds *holds = meter->holds;
    holds_expire(meter, now.time_ms);
    const struct policy *policy = source_hold(meter->source);
    bool more = true;
    for (size_t count = 0; more && count < FORGOTTEN_AT_ONCE; count++) {
        holds_lock(holds);
        const struct hold *hold = first_of(holds->expired);
        more = hold && hold->terms.deadline_ms <= now.time_ms - HOLD_LATE_MS &&
               forget_oldest(meter, policy);
        holds_unlock(holds);
    }
    source_drop(policy);
}

static void resume(void *context, const struct event *reservation)
{
    struct meter *meter = context;
    const struct policy *policy = source_hold(meter->source);
    holds_keep(meter->holds, hold_resume(meter, policy, reservation));
    source_drop(policy);
}

void holds_resume(struct meter *meter)
{
    holds_lock(meter->holds);
    ledger_each_reservation(meter->ledger, resume, meter);
    holds_unlock(meter->holds);
    holds_expire(meter, meter_now(meter).time_ms);
}

static const char *write_hold(struct meter *meter, struct call *call, const struct once *once,
                              const struct charge *receipt, void *context)
{
    const struct hold_terms *terms = context;
    struct holds *holds = meter->holds;
    holds_lock(holds);
    bool has_room = g_hash_table_size(holds->by_id) < call->policy->site->settings.max_holds ||
                    forget_oldest(meter, call->policy);
    struct hold *hold =
        has_room ? hold_create(meter, call, terms->id, terms->deadline_ms, once->text, receipt)
                 : NULL;
    if (hold)
        holds_keep(holds, hold);
    holds_unlock(holds);
    return hold ? NULL : has_room ? CANNOT_RECORD : "as many holds are open as max_holds allows";
}

enum status holds_open(struct meter *meter, struct call *call, struct once *once, int64_t ttl_ms,
                       struct id *hold)
{
    int64_t deadline_ms = call->admitted.time_ms + ttl_ms;
    int64_t deadline_s = seconds_rounded_up(deadline_ms);
    struct hold_terms terms = {.id = new_id(meter, once, deadline_s), .deadline_ms = deadline_ms};
    enum status status =
        once_book(meter, call, once, deadline_s * SECOND_MS + HOLD_LATE_MS, write_hold, &terms);
    *hold = status == OK ? terms.id : (struct id){0};
    return status;
}

enum status hold_check_repeat(struct id id, bool releases, int64_t now_ms, int64_t forgotten_s,
                              struct problem *problem)
{
    int64_t known_after_s = MAX(forgotten_s, seconds_rounded_up(now_ms - HOLD_LATE_MS));
    return releases || hold_deadline_s(id) > known_after_s
               ? OK
               : problem_set(problem, ERROR_CONFLICT,
                             "this hold expired too long ago to be settled; unless it was "
                             "settled before, send its usage as an event");
}

enum status closing_check_project(const struct closing *closing, const struct slice *labels,
                                  struct problem *problem)
{
    if (closing->project.length && labels[LABEL_TENANT].length &&
        !slice_equal(closing->project, labels[LABEL_PROJECT]))
        return problem_set(problem, ERROR_NOT_FOUND, NO_SUCH_HOLD);
    return OK;
}

enum status holds_end(struct meter *meter, struct hold *hold, struct call *call,
                      const struct closing *closing, struct problem *problem)
{
    if (hold_settle(meter, hold, call, closing, problem) != OK)
        return problem->status;
    tally_outcome(meter->tallies, call, MAX(meter_now(meter).time_ms - hold->time_ms, 0) * 1000);
    drop(meter->holds, hold);
    return OK;
}

static enum status close_locked(struct meter *meter, struct call *call, struct closing *closing,
                                struct id id, struct problem *problem)
{
    struct holds *holds = meter->holds;
    struct hold *hold = g_hash_table_lookup(holds->by_id, &id);
    int64_t now_ms = meter_now(meter).time_ms;
    closing->repeated = !hold;
    if (!hold)
        return hold_check_repeat(id, closing->releases, now_ms, holds->forgotten_s, problem);
    closing->late = hold->terms.deadline_ms <= now_ms;
    return closing_check_project(closing, hold->labels, problem)
               ?: holds_end(meter, hold, call, closing, problem);
}

enum status holds_close(struct meter *meter, struct call *call, struct closing *closing,
                        struct problem *problem)
{
    struct id id;
    if (!id_parse(closing->hold, &id) || !hold_id_is_sealed(meter, id))
        return problem_set(problem, ERROR_NOT_FOUND, NO_SUCH_HOLD);
    holds_lock(meter->holds);
    enum status status = close_locked(meter, call, closing, id, problem);
    holds_unlock(meter->holds);
    return status;
}
