/* Timers, which are exact and cost a heap operation, and deadlines, which are neither. */
#include "net/loop.h"

enum { SWEEP_INTERVAL_MS = 50 };

static void free_handle(uv_handle_t *handle)
{
    g_free(handle);
}

static void fire_timer(uv_timer_t *handle)
{
    struct timer *timer = handle->data;
    timer_stop(timer);
    timer->fire(timer);
}

void timer_start(struct worker *worker, struct timer *timer, int64_t delay_ms)
{
    if (!timer->handle) {
        uv_timer_t *handle = g_new(uv_timer_t, 1);
        uv_timer_init(&worker->loop, handle);
        handle->data = timer;
        timer->handle = handle;
    }
    /* libuv would run a timer that restarts itself with no delay without ever polling. */
    uv_timer_start(timer->handle, fire_timer, (uint64_t)MAX(delay_ms, 1), 0);
}

void timer_stop(struct timer *timer)
{
    if (timer->handle)
        uv_close(timer->handle, free_handle);
    timer->handle = NULL;
}

static void sweep(uv_timer_t *sweeper);

/* Sweeps fall on a grid, so there is at most one in each interval however many deadlines pass. */
static void sweep_by(struct worker *worker, int64_t at_ms)
{
    if (at_ms > worker->sweep_ms - SWEEP_INTERVAL_MS)
        return;
    int64_t now_ms = worker_now(worker);
    int64_t sweep_ms = (MAX(at_ms, now_ms) / SWEEP_INTERVAL_MS + 1) * SWEEP_INTERVAL_MS;
    worker->sweep_ms = sweep_ms;
    uv_timer_start(&worker->sweeper, sweep, (uint64_t)(sweep_ms - now_ms), 0);
}

static void sweep(uv_timer_t *sweeper)
{
    struct worker *worker = CONTAINER_OF(sweeper, struct worker, sweeper);
    int64_t now_ms = worker_now(worker);
    worker->sweep_ms = NEVER_MS;

    /* An expiry may cancel or move any other deadline, so each is taken off a list of its own. */
    struct link unseen;
    list_start(&unseen);
    list_take_all(&unseen, &worker->deadlines);
    for (struct link *link; (link = list_shift(&unseen));) {
        struct deadline *deadline = CONTAINER_OF(link, struct deadline, link);
        if (deadline->at_ms <= now_ms)
            deadline->expire(deadline);
        else
            deadline_set(worker, deadline, deadline->at_ms);
    }
}

void deadline_set(struct worker *worker, struct deadline *deadline, int64_t at_ms)
{
    deadline->at_ms = at_ms;
    if (!link_is_listed(&deadline->link))
        list_append(&worker->deadlines, &deadline->link);
    sweep_by(worker, at_ms);
}
