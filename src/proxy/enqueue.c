/* The `queue` fallback: puts a call on disk, and answers 202. Until the queue has taken the call,
 * the attempt before stands, so that the list can still go on. */
#include "base/amount.h"
#include "net/grpc.h"
#include "proxy/answer.h"
#include "proxy/body.h"
#include "proxy/fallback.h"
#include "proxy/queue.h"
#include "proxy/queue_result.h"

/* A line wakes this much early, and waits out the rest in the meter, ahead of fresh calls. */
enum { EARLY_MS = QUEUED_PATIENCE_MS / 2 };

struct enqueuing {
    struct passage *passage;
    const struct fallback *fallback;
    const char *lack; /* Of room. */
    int64_t retry_after_ms;
    struct queue_change change;
    struct task task;
};

struct queue_wait enqueue_wait(const struct passage *passage)
{
    const struct call *call = &passage->call;
    int64_t now_ms = meter_now(passage->proxy->meter).time_ms;
    /* What refused a fallback says nothing of the route's own upstream, where the call will run. */
    if (!call->blocker || passage->attempt.fallback)
        return (struct queue_wait){.due_ms = now_ms + SECOND_MS};
    /* No room is kept for a call that only a change of the limit can let in. */
    if (call->retry_after_ms == NEVER_MS || call->blocker->amount > call->blocker->allowance)
        return (struct queue_wait){NEVER_MS, call->blocker->counter, 0};
    return (struct queue_wait){amount_add(call->admitted.time_ms - EARLY_MS, call->retry_after_ms),
                               call->blocker->counter, call->blocker->amount};
}

/* That of the first attempt, likewise. */
static int64_t first_wait_ms(const struct passage *passage)
{
    const struct detour *first = passage->detour;
    while (first->earlier)
        first = first->earlier;
    return MAX(first->retry_after_ms, SECOND_MS);
}

static enum flow answer_full(struct passage *passage)
{
    passage->call.retry_after_ms = passage->enqueuing->retry_after_ms;
    return answer_refuse(passage, ERROR_QUEUE_FULL, passage->enqueuing->lack);
}

static enum flow pass_over_full(struct passage *passage, const char *lack)
{
    passage->enqueuing->lack = lack;
    passage->last_resort = answer_full;
    return fallback_next(passage);
}

enum flow enqueue_try(struct passage *passage, const struct fallback *fallback)
{
    const struct call *call = &passage->call;
    const struct request_head *request = &passage->exchange->request;
    int64_t length = MAX(request->body_length, (int64_t)passage->body.length);
    if (passage->enqueuing || !call->facts.tenant || !fallback_may_send(passage) ||
        request->upgrade.length || grpc_is_call(request) ||
        length > call->policy->site->settings.queue.max_body_bytes)
        return fallback_next(passage);
    passage->enqueuing = ARENA_NEW(call->arena, struct enqueuing, 1);
    passage->enqueuing->passage = passage;
    passage->enqueuing->fallback = fallback;
    passage->enqueuing->retry_after_ms = first_wait_ms(passage);
    const char *lack =
        queue_lacks_room(passage->proxy->queue, call->facts.tenant->owner.name, length);
    if (lack)
        return pass_over_full(passage, lack);
    passage->step = STEP_ENQUEUE;
    return FLOW_NEXT;
}

enum flow enqueue_answer(struct passage *passage, struct id id)
{
    struct arena *arena = passage->call.arena;
    struct headers headers = {0};
    struct buffer body = {.arena = arena};
    headers_add(&headers, arena, SLICE("Location"), queued_path(arena, id));
    headers_add(&headers, arena, SLICE("Cache-Control"), SLICE("no-store"));
    queued_append(&body, arena, &(struct queued){.id = id});
    return answer_whole(passage, 202, &headers, SLICE("application/json"), buffer_slice(&body));
}

static enum flow after_saving(struct passage *passage)
{
    const struct queue_change *change = &passage->enqueuing->change;
    if (change->status == OK)
        return enqueue_answer(passage, change->call.id);
    passage->call.retry_after_ms = SECOND_MS;
    return answer_refuse(passage, ERROR_UNAVAILABLE, "the call could not be saved in the queue");
}

static void resume(struct task *task)
{
    passage_resume(CONTAINER_OF(task, struct enqueuing, task)->passage);
}

static void on_saved(struct queue_change *change)
{
    struct enqueuing *enqueuing = CONTAINER_OF(change, struct enqueuing, change);
    worker_post(enqueuing->passage->call.worker, &enqueuing->task);
}

static struct queued describe(const struct passage *passage)
{
    const struct facts *facts = &passage->call.facts;
    const struct receipt *receipt = passage->call.receipt;
    return (struct queued){
        .tenant = facts->tenant->owner.name,
        .key = facts->key ? facts->key->owner.name : SLICE(""),
        .user = facts->user,
        .route = facts->route->owner.name,
        .receipt = receipt ? receipt->id : (struct id){0},
        .fingerprint = receipt ? receipt->fingerprint : 0,
        .queued_ms = meter_now(passage->proxy->meter).time_ms,
        .head = queued_head_write(passage),
        .body = buffer_slice(&passage->body),
    };
}

static bool holds_key(const struct passage *passage, const struct queued *call)
{
    return passage->secret.length >= SHORTEST_SECRET &&
           (slice_contains(call->head, passage->secret) ||
            slice_contains(call->body, passage->secret));
}

enum flow step_enqueue(struct passage *passage)
{
    struct enqueuing *enqueuing = passage->enqueuing;
    struct call *call = &passage->call;
    enum flow flow = body_read(passage, (size_t)call->policy->site->settings.queue.max_body_bytes);
    if (flow != FLOW_NEXT)
        return flow;
    enqueuing->task.run = resume;
    enqueuing->change = (struct queue_change){.call = describe(passage), .done = on_saved};
    if (enqueuing->change.call.head.length == 0 || holds_key(passage, &enqueuing->change.call))
        return fallback_next(passage);
    const char *lack = queue_add(passage->proxy->queue, &enqueuing->change, enqueue_wait(passage));
    if (lack)
        return pass_over_full(passage, lack);
    fallback_take(passage, enqueuing->fallback);
    call->retry_after_ms = enqueuing->retry_after_ms;
    passage->step = STEP_ENQUEUE + 1;
    return passage_suspend(passage, after_saving);
}
