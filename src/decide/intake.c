#include "decide/intake.h"

#include "decide/events.h"
#include "decide/visit.h"

enum { WAITING_MAX_BYTES = 32 * 1024 * 1024, ROUND_MAX = 256 };

struct intake {
    struct meter *meter;
    GAsyncQueue *queue; /* Of deliveries. The intake itself ends it. */
    GThread *thread;
    _Atomic size_t waiting_bytes;
};

struct delivery {
    struct visit *visit;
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

/* The write lock keeps a new quota from starting in the middle, and counting these twice. */
static void record(struct intake *intake, struct delivery *delivery)
{
    struct source *source = meter_source(intake->meter);
    struct visit *visit = delivery->visit;
    struct arena arena = {0};
    struct asker asker = visit->asker;
    asker.arena = &arena;
    asker.policy = source_lock(source);
    asker.now_ms = meter_now(intake->meter).time_ms;
    delivery->status = events_record(&asker, &visit->exchange->request.headers, &visit->body,
                                     &delivery->counts, &delivery->problem);
    source_unlock(source);
    arena_free(&arena);
    intake->waiting_bytes -= visit->body.length;
}

/* A duplicate waits for the sync too, since its first copy may not be on the disk yet. */
static void finish_round(struct intake *intake, struct delivery **round, size_t count)
{
    struct problem problem;
    bool synced = ledger_sync(meter_ledger(intake->meter), &problem) == OK;
    for (size_t index = 0; index < count; index++) {
        if (!synced && round[index]->status == OK) {
            round[index]->status = problem.status;
            round[index]->problem = problem;
        }
        worker_post(round[index]->visit->asker.worker, &round[index]->task);
    }
}

static void *keep_recording(void *context)
{
    struct intake *intake = context;
    struct delivery *round[ROUND_MAX];
    for (void *next; (next = g_async_queue_pop(intake->queue)) != intake;) {
        size_t count = 0;
        do
            record(intake, round[count++] = next);
        while (count < ROUND_MAX && (next = g_async_queue_try_pop(intake->queue)));
        finish_round(intake, round, count);
    }
    return NULL;
}

struct intake *intake_start(struct meter *meter)
{
    struct intake *intake = g_new0(struct intake, 1);
    intake->meter = meter;
    intake->queue = g_async_queue_new();
    intake->thread = g_thread_new("stint-events", keep_recording, intake);
    return intake;
}

void intake_stop(struct intake *intake)
{
    g_async_queue_push(intake->queue, intake);
    g_thread_join(intake->thread);
    g_async_queue_unref(intake->queue);
    g_free(intake);
}

void visit_events(struct visit *visit)
{
    struct intake *intake = visit->doors->intake;
    struct delivery *delivery = ARENA_NEW(visit->asker.arena, struct delivery, 1);
    if (intake->waiting_bytes + visit->body.length > WAITING_MAX_BYTES) {
        problem_set(&delivery->problem, ERROR_UNAVAILABLE, "too many events wait to be recorded");
        visit_fail(visit, &delivery->problem);
        return;
    }
    intake->waiting_bytes += visit->body.length;
    delivery->visit = visit;
    delivery->task.run = answer;
    visit->away = true;
    g_async_queue_push(intake->queue, delivery);
}
