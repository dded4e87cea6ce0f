/* A queued call's tries. Each is a whole passage with no caller, and no fallbacks. */
#include "outbox/outbox.h"
#include "proxy/answer.h"
#include "proxy/breaker.h"
#include "proxy/failures.h"
#include "proxy/fallback.h"
#include "proxy/queue.h"
#include "proxy/queue_result.h"

enum { LONGEST_GAP_MS = 60000, DOUBLINGS_MAX = 6 };

enum status run_identify(const struct passage *passage, struct facts *facts,
                         struct problem *problem)
{
    const struct queued *call = &passage->run->change.call;
    const struct policy *policy = passage->call.policy;
    facts->user = call->user;
    facts->tenant = policy_tenant_named(policy, call->tenant);
    if (!facts->tenant)
        return problem_set(problem, ERROR_INVALID_KEY,
                           "the tenant was removed while the call waited");
    if (call->key.length == 0)
        return OK;
    facts->key = (const struct key *)policy_owner(policy, SCOPE_KEY,
                                                  key_id(facts->tenant->owner.id, call->key));
    return facts->key ? OK
                      : problem_set(problem, ERROR_INVALID_KEY,
                                    "the key was removed while the call waited");
}

static int64_t spoken_for(const struct call *call, const struct claim *claim)
{
    return queue_wanted(CONTAINER_OF(call, struct passage, call)->proxy->queue, claim->counter);
}

/* Before admission, so that a known outage costs neither the ledger nor the disk anything. */
static enum flow heed_breaker(struct passage *passage)
{
    struct breaker *breaker = passage->call.facts.upstream->breaker;
    if (!breaker)
        return FLOW_NEXT;
    struct breaker_reading reading = breaker_read(breaker, clock_steady_ms());
    if (reading.state != BREAKER_OPEN || reading.wait_ms <= 0)
        return FLOW_NEXT;
    passage->call.retry_after_ms = reading.wait_ms;
    return answer_refuse(passage, ERROR_UNAVAILABLE, NULL);
}

enum flow step_yield(struct passage *passage)
{
    if (passage->run)
        return heed_breaker(passage);
    if (!queue_is_empty(passage->proxy->queue))
        passage->call.spoken_for = spoken_for;
    return FLOW_NEXT;
}

static enum flow after_marking(struct passage *passage)
{
    return passage->run->change.was_running ? FLOW_NEXT : FLOW_END;
}

static void resume(struct task *task)
{
    struct run *run = CONTAINER_OF(task, struct run, task);
    run->change.was_running = run->change.status == OK;
    passage_resume(run->passage);
}

static void on_marked(struct queue_change *change)
{
    struct run *run = CONTAINER_OF(change, struct run, change);
    run->task.run = resume;
    worker_post(run->worker, &run->task);
}

enum flow step_mark(struct passage *passage)
{
    if (!passage->run)
        return FLOW_NEXT;
    passage->run->change.done = on_marked;
    queue_mark(passage->proxy->queue, &passage->run->change);
    return passage_suspend(passage, after_marking);
}

static void wait_at_least(struct run *run, int64_t wait_ms)
{
    int64_t now_ms = meter_now(run->proxy->meter).time_ms;
    run->change.wait = (struct queue_wait){.due_ms = now_ms + CLAMP(wait_ms, SECOND_MS, HOUR_MS)};
}

static enum queued_state back_off(struct run *run, int64_t asked_ms)
{
    int64_t gap_ms = SECOND_MS << MIN(run->change.tries.setbacks, DOUBLINGS_MAX);
    run->change.tries.setbacks++;
    wait_at_least(run, MAX(MIN(gap_ms, LONGEST_GAP_MS), asked_ms));
    return QUEUED_WAITING;
}

static enum queued_state judge_refusal(struct run *run, struct passage *passage)
{
    struct call *call = &passage->call;
    if (call->refusal == ERROR_INVALID_KEY)
        return QUEUED_FAILED;
    if (call->blocker)
        run->change.wait = enqueue_wait(passage);
    else if (call->refusal == ERROR_UNAVAILABLE || call->refusal == ERROR_IN_FLIGHT)
        wait_at_least(run, call->retry_after_ms);
    else
        return QUEUED_FAILED;
    /* Nobody was turned away. */
    call->refusal = OK;
    return QUEUED_WAITING;
}

/* A provider may charge for each sending, so there are only so many. */
static bool may_send_again(struct run *run, struct passage *passage)
{
    passage->may_have_arrived = true;
    /* The body is on disk. */
    passage->body_was_streamed = false;
    return fallbacks_include(guard_on_error(passage), FALLBACK_QUEUE) &&
           fallback_may_send(passage) &&
           ++run->change.tries.sendings < passage->call.policy->site->settings.queue.attempts;
}

static enum queued_state judge(struct run *run, struct passage *passage)
{
    const struct unattended *unattended = &run->unattended;
    enum outcome outcome = passage->call.outcome;
    if (passage->call.refusal != OK)
        return judge_refusal(run, passage);
    if (!run->change.was_running || outcome == OUTCOME_UNREACHED)
        return back_off(run, passage->call.retry_after_ms);
    if (outcome == OUTCOME_CUT && passage->proxy->cutting)
        return QUEUED_UNKNOWN;
    bool has_failed =
        outcome == OUTCOME_FAILED || outcome == OUTCOME_TIMED_OUT || outcome == OUTCOME_CUT;
    if (has_failed && may_send_again(run, passage))
        return back_off(run, failure_pause_ms(&unattended->head));
    if (has_failed)
        return QUEUED_FAILED;
    return unattended->is_whole || unattended->is_too_large ? QUEUED_DONE : QUEUED_UNKNOWN;
}

static void on_passage_end(struct filter *filter, struct passage *passage)
{
    struct run *run = CONTAINER_OF(filter, struct run, filter);
    run->change.call.state = judge(run, passage);
}

static void free_run(struct queue_change *change)
{
    struct run *run = CONTAINER_OF(change, struct run, change);
    buffer_free(&run->unattended.answer);
    buffer_free(&run->result);
    arena_free(&run->arena);
    g_free(run);
}

static void release(struct run *run)
{
    run->change.done = free_run;
    run->change.call.answer = buffer_slice(&run->result);
    queue_release(run->proxy->queue, &run->change);
}

static void write_result(struct job *job)
{
    struct run *run = CONTAINER_OF(job, struct run, job);
    queued_answer_append(&run->result, &run->unattended);
}

static void after_writing(struct job *job)
{
    release(CONTAINER_OF(job, struct run, job));
}

static void on_exchange_end(struct unattended *unattended)
{
    struct run *run = CONTAINER_OF(unattended, struct run, unattended);
    if (run->change.call.state == QUEUED_WAITING || unattended->head.status == 0) {
        release(run);
        return;
    }
    run->job = (struct job){.run = write_result, .finish = after_writing};
    worker_offload(run->worker, &run->job);
}

static void begin(struct task *task)
{
    struct run *run = CONTAINER_OF(task, struct run, task);
    bool is_readable = queued_head_read(run->change.call.head, &run->unattended);
    if (!is_readable || run->proxy->cutting) {
        run->change.call.state = is_readable ? QUEUED_WAITING : QUEUED_FAILED;
        release(run);
        return;
    }
    struct passage *passage = run->passage =
        passage_create(run->proxy, unattended_open(&run->unattended, run->worker));
    run->unattended.max_answer_bytes =
        (size_t)passage->call.policy->site->settings.queue.max_answer_bytes;
    run->filter.on_end = on_passage_end;
    passage->run = run;
    passage->call.is_queued = true;
    relay_add_last(passage, &run->filter);
    passage_adopt(passage);
    passage_follow(passage, FLOW_NEXT);
}

static void try_call(void *context, const struct queued *call, struct queue_tries tries)
{
    struct proxy *proxy = context;
    struct run *run = g_new0(struct run, 1);
    struct queued *copy = &run->change.call;
    run->proxy = proxy;
    run->worker = proxy->runners[call->id.low % proxy->runner_count];
    run->change.tries = tries;
    *copy = (struct queued){.id = call->id,
                            .tenant = arena_copy(&run->arena, call->tenant),
                            .key = arena_copy(&run->arena, call->key),
                            .user = arena_copy(&run->arena, call->user),
                            .fingerprint = call->fingerprint,
                            .head = arena_copy(&run->arena, call->head)};
    run->unattended = (struct unattended){.body = arena_copy(&run->arena, call->body),
                                          .arena = &run->arena,
                                          .on_end = on_exchange_end};
    run->task.run = begin;
    worker_post(run->worker, &run->task);
}

static int64_t read_clock(void *proxy)
{
    return meter_now(((struct proxy *)proxy)->meter).time_ms;
}

static uint64_t read_epoch(void *proxy)
{
    return meter_epoch(((struct proxy *)proxy)->meter);
}

static bool announce(void *proxy, const struct queued *call, struct arena *arena,
                     struct message *message)
{
    return queued_announce(meter_source(((struct proxy *)proxy)->meter), call, arena, message);
}

static void wake_outbox(void *proxy)
{
    outbox_wake(((struct proxy *)proxy)->outbox);
}

void proxy_run_queue(struct proxy *proxy, struct outbox *outbox, struct worker *const *workers,
                     size_t count)
{
    proxy->outbox = outbox;
    proxy->runners = workers;
    proxy->runner_count = count;
    queue_start(proxy->queue, (struct queue_hooks){proxy, read_clock, read_epoch, try_call,
                                                   announce, wake_outbox});
}
