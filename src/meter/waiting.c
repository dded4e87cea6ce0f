#include "meter/waiting.h"

#include <pthread.h>

#include "base/amount.h"
#include "meter/meter_private.h"

/* A period that turns, a raised limit or an adjustment wakes nobody, so heads also look for
 * themselves. */
enum { LOOK_AGAIN_MS = 200 };

struct line {
    struct id id;
    GQueue waiters;
    int64_t amount;
};

/* Apart from its call, because a wake-up that is on its way may outlive the call. */
struct waiter {
    struct waiting *waiting;
    struct call *call; /* NULL once it has left. */
    struct worker *worker;
    struct timer timer;
    struct task task;
    /* Under the lock: */
    struct line *line;
    GList link;
    int64_t amount;
    bool posted;
};

struct waiting {
    struct meter *meter;
    pthread_mutex_t lock;
    GHashTable *lines;
    _Atomic size_t count;
};

struct waiting *waiting_create(struct meter *meter)
{
    struct waiting *waiting = g_new0(struct waiting, 1);
    waiting->meter = meter;
    pthread_mutex_init(&waiting->lock, NULL);
    waiting->lines = g_hash_table_new_full(id_hash, id_match, NULL, g_free);
    return waiting;
}

void waiting_free(struct waiting *waiting)
{
    g_hash_table_unref(waiting->lines);
    g_free(waiting);
}

size_t waiting_count(const struct waiting *waiting)
{
    return waiting->count;
}

struct line_size waiting_look(struct waiting *waiting, struct id id)
{
    pthread_mutex_lock(&waiting->lock);
    const struct line *line = g_hash_table_lookup(waiting->lines, &id);
    struct line_size size = {line ? line->waiters.length : 0, line ? line->amount : 0};
    pthread_mutex_unlock(&waiting->lock);
    return size;
}

static void wake_head(struct line *line)
{
    struct waiter *head = g_queue_peek_head(&line->waiters);
    if (!head->posted)
        worker_post(head->worker, &head->task);
    head->posted = true;
}

void waiting_wake(struct waiting *waiting, struct id id)
{
    pthread_mutex_lock(&waiting->lock);
    struct line *line = g_hash_table_lookup(waiting->lines, &id);
    if (line)
        wake_head(line);
    pthread_mutex_unlock(&waiting->lock);
}

static void on_woken(struct task *task)
{
    struct waiter *waiter = CONTAINER_OF(task, struct waiter, task);
    pthread_mutex_lock(&waiter->waiting->lock);
    waiter->posted = false;
    pthread_mutex_unlock(&waiter->waiting->lock);
    if (waiter->call)
        meter_retry(waiter->waiting->meter, waiter->call);
    else
        g_free(waiter);
}

static void on_time(struct timer *timer)
{
    struct waiter *waiter = CONTAINER_OF(timer, struct waiter, timer);
    meter_retry(waiter->waiting->meter, waiter->call);
}

static void step_out(struct waiting *waiting, struct waiter *waiter)
{
    struct line *line = g_steal_pointer(&waiter->line);
    if (!line)
        return;
    bool was_head = line->waiters.head == &waiter->link;
    g_queue_unlink(&line->waiters, &waiter->link);
    line->amount = amount_add(line->amount, -waiter->amount);
    waiting->count--;
    if (line->waiters.length == 0)
        g_hash_table_remove(waiting->lines, &line->id);
    else if (was_head)
        wake_head(line);
}

static void step_in(struct waiting *waiting, struct waiter *waiter, struct wait wait)
{
    struct line *line = g_hash_table_lookup(waiting->lines, &wait.line);
    if (!line) {
        line = g_new0(struct line, 1);
        line->id = wait.line;
        g_hash_table_insert(waiting->lines, &line->id, line);
    }
    waiter->line = line;
    waiter->amount = wait.amount;
    g_queue_push_tail_link(&line->waiters, &waiter->link);
    line->amount = amount_add(line->amount, wait.amount);
    waiting->count++;
    /* What it waits for may have come between its refusal and now, when nobody could be woken. */
    if (line->waiters.length == 1)
        wake_head(line);
}

void waiting_join(struct waiting *waiting, struct call *call, struct wait wait)
{
    struct waiter *waiter = call->waiter;
    if (!waiter) {
        waiter = call->waiter = g_new(struct waiter, 1);
        *waiter = (struct waiter){
            .waiting = waiting,
            .call = call,
            .worker = call->worker,
            .timer.fire = on_time,
            .task.run = on_woken,
            .link.data = waiter,
        };
    }
    pthread_mutex_lock(&waiting->lock);
    if (!waiter->line || !id_equal(waiter->line->id, wait.line)) {
        step_out(waiting, waiter);
        step_in(waiting, waiter, wait);
    }
    bool is_head = waiter->line->waiters.head == &waiter->link;
    pthread_mutex_unlock(&waiting->lock);
    int64_t retry_ms = wait.retry_ms > 0 ? MIN(wait.retry_ms, LOOK_AGAIN_MS) : LOOK_AGAIN_MS;
    timer_start(call->worker, &waiter->timer,
                is_head ? MIN(retry_ms, wait.patience_ms) : wait.patience_ms);
}

void waiting_leave(struct waiting *waiting, struct call *call)
{
    struct waiter *waiter = g_steal_pointer(&call->waiter);
    if (!waiter)
        return;
    timer_stop(&waiter->timer);
    waiter->call = NULL;
    pthread_mutex_lock(&waiting->lock);
    step_out(waiting, waiter);
    bool posted = waiter->posted;
    pthread_mutex_unlock(&waiting->lock);
    if (!posted)
        g_free(waiter);
}
