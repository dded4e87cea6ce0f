#include "decide/intake.h"

#include <pthread.h>

#include "decide/events.h"
#include "decide/visit.h"

enum { WAITING_MAX_BYTES = 32 * 1024 * 1024, ROUND_MAX = 256 };

struct intake {
    struct meter *meter;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GQueue queue; /* Of deliveries. */
    bool stopping;
    _Atomic size_t waiting_bytes;
};

struct delivery {
    struct visit *visit;
    GList link;
    struct task task;
    enum status status;
    struct problem problem;
    struct intake_counts counts;
};

static void answer(struct task *task)
{
    struct delivery *delivery = CONTAINER_OF(task, struct delivery, task);
    struct visit *visit = delivery->visit;
    if (delivery->status != OK) {
        visit_fail(visit, &delivery->problem);
        return;
    }
    visit_reply(visit, 200, JSON_TYPE,
                arena_format(visit->asker.arena, "{\"accepted\":%zu,\"duplicates\":%zu}",
                             delivery->counts.accepted, delivery->counts.duplicates));
}

/* The visit's own arena is its worker's, and its policy may be out of date. */
static struct asker asker_now(const struct visit *visit, struct arena *arena,
                              const struct policy *policy)
{
    struct asker asker = visit->asker;
    asker.arena = arena;
    asker.policy = policy;
    asker.now_ms = meter_now(asker.meter).time_ms;
    return asker;
}

static void pass_over(struct event_round *shared, struct delivery **round, size_t count,
                      events_pass *pass)
{
    for (size_t index = 0; index < count; index++) {
        struct visit *visit = round[index]->visit;
        struct arena arena = {0};
        struct asker asker =
            asker_now(visit, &arena, source_hold(meter_source(visit->asker.meter)));
        pass(shared, &asker, &visit->exchange->request.headers, &visit->body);
        source_drop(asker.policy);
        arena_free(&arena);
    }
}

static void file_claims(struct clerk *clerk, struct event_round *shared)
{
    g_autoptr(GList) errands = g_hash_table_get_values(shared->claims);
    g_clear_pointer(&shared->claims, g_hash_table_unref);
    for (GList *each = errands; each; each = each->next) {
        if (claim_needs_filing(each->data))
            each->data =
                clerk_file(clerk, &(struct filing){.claim = each->data}, (struct addressee){0});
    }
    for (GList *each = errands; each; each = each->next) {
        errand_await(each->data);
        errand_drop(each->data);
    }
}

/* Before the write lock is taken, since other nodes may keep it waiting. */
static void consult_cluster(struct clerk *clerk, struct event_round *shared,
                            struct delivery **round, size_t count)
{
    pass_over(shared, round, count, events_want_calls);
    foreign_calls_fetch(&shared->calls, clerk_store(clerk));
    shared->claims = g_hash_table_new(id_hash, id_match);
    pass_over(shared, round, count, events_claim_ids);
    party_send(&shared->party, clerk);
    g_autoptr(GList) claims = g_hash_table_get_values(shared->claims);
    for (GList *each = claims; each; each = each->next)
        errand_await(each->data);
}

/* The write lock keeps a new quota from starting in the middle, and counting these twice. */
static void record(struct intake *intake, struct event_round *shared, struct delivery *delivery)
{
    struct source *source = meter_source(intake->meter);
    struct visit *visit = delivery->visit;
    struct arena arena = {0};
    struct asker asker = asker_now(visit, &arena, source_lock(source));
    delivery->status = events_record(shared, &asker, &visit->exchange->request.headers,
                                     &visit->body, &delivery->counts, &delivery->problem);
    source_unlock(source);
    arena_free(&arena);
    intake->waiting_bytes -= visit->body.length;
}

/* A duplicate waits for the sync too, since its first copy may not be on the disk yet. */
static void finish_round(struct intake *intake, struct event_round *shared, struct delivery **round,
                         size_t count)
{
    struct problem problem;
    bool synced = ledger_sync(meter_ledger(intake->meter), &problem) == OK;
    if (shared->claims)
        file_claims(meter_clerk(intake->meter), shared);
    for (size_t index = 0; index < count; index++) {
        if (!synced && round[index]->status == OK) {
            round[index]->status = problem.status;
            round[index]->problem = problem;
        }
        worker_post(round[index]->visit->asker.worker, &round[index]->task);
    }
}

/* Waits for at least one delivery. None means that the intake is stopping. */
static size_t take_round(struct intake *intake, struct delivery **round)
{
    size_t count = 0;
    pthread_mutex_lock(&intake->lock);
    while (intake->queue.length == 0 && !intake->stopping)
        pthread_cond_wait(&intake->changed, &intake->lock);
    while (count < ROUND_MAX && intake->queue.length)
        round[count++] = g_queue_pop_head_link(&intake->queue)->data;
    pthread_mutex_unlock(&intake->lock);
    return count;
}

static void *keep_recording(void *context)
{
    struct intake *intake = context;
    struct delivery *round[ROUND_MAX];
    for (size_t count; (count = take_round(intake, round)) > 0;) {
        struct arena arena = {0};
        struct event_round shared = {.calls.arena = &arena};
        if (meter_clerk(intake->meter))
            consult_cluster(meter_clerk(intake->meter), &shared, round, count);
        for (size_t index = 0; index < count; index++)
            record(intake, &shared, round[index]);
        finish_round(intake, &shared, round, count);
        arena_free(&arena);
    }
    return NULL;
}

struct intake *intake_start(struct meter *meter)
{
    struct intake *intake = g_new(struct intake, 1);
    *intake = (struct intake){
        .meter = meter, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    REQUIRE(pthread_create(&intake->thread, NULL, keep_recording, intake) == 0);
    pthread_setname_np(intake->thread, "stint-events");
    return intake;
}

void intake_stop(struct intake *intake)
{
    pthread_mutex_lock(&intake->lock);
    intake->stopping = true;
    pthread_cond_signal(&intake->changed);
    pthread_mutex_unlock(&intake->lock);
    pthread_join(intake->thread, NULL);
    g_free(intake);
}

/* False if there is no room for it. */
static bool enqueue(struct intake *intake, struct delivery *delivery)
{
    size_t length = delivery->visit->body.length;
    pthread_mutex_lock(&intake->lock);
    bool has_room = intake->waiting_bytes + length <= WAITING_MAX_BYTES;
    if (has_room) {
        intake->waiting_bytes += length;
        delivery->visit->away = true;
        g_queue_push_tail_link(&intake->queue, &delivery->link);
        pthread_cond_signal(&intake->changed);
    }
    pthread_mutex_unlock(&intake->lock);
    return has_room;
}

void visit_events(struct visit *visit)
{
    struct delivery *delivery = ARENA_NEW(visit->asker.arena, struct delivery, 1);
    delivery->visit = visit;
    delivery->task.run = answer;
    delivery->link.data = delivery;
    if (enqueue(visit->doors->intake, delivery))
        return;
    problem_set(&delivery->problem, ERROR_UNAVAILABLE, "too many events wait to be recorded");
    visit_fail(visit, &delivery->problem);
}
