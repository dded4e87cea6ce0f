#include "net/loop.h"

#include <semaphore.h>
#include <time.h>

/* Chores beget chores. After this many generations the sockets get their turn. */
enum { CHORE_ROUNDS = 32, LARGEST_SPARE_BUFFER = 64 * 1024 };

static bool run_listed(struct link *list)
{
    struct link batch;
    list_start(&batch);
    list_take_all(&batch, list);
    bool any = !list_is_empty(&batch);
    for (struct link *link; (link = list_shift(&batch));) {
        struct chore *chore = CONTAINER_OF(link, struct chore, link);
        chore->run(chore);
    }
    return any;
}

static void run_chores(uv_prepare_t *handle)
{
    struct worker *worker = CONTAINER_OF(handle, struct worker, before_poll);
    for (int round = 0; round < CHORE_ROUNDS; round++) {
        if (run_listed(&worker->chores))
            continue;
        if (pace_wants_pause(&worker->pace))
            nanosleep(&(struct timespec){.tv_nsec = PACE_PAUSE_NS}, NULL);
        return;
    }
    uv_async_send(&worker->bell);
}

static bool run_tasks(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct task *task = worker->first_task;
    worker->first_task = worker->last_task = NULL;
    if (worker->stopping)
        uv_stop(&worker->loop);
    pthread_mutex_unlock(&worker->lock);

    bool any = task != NULL;
    while (task) {
        struct task *next = task->next;
        task->run(task);
        task = next;
    }
    return any;
}

static void answer_bell(uv_async_t *bell)
{
    run_tasks(CONTAINER_OF(bell, struct worker, bell));
}

static void stop_if_timer(uv_handle_t *handle, G_GNUC_UNUSED void *context)
{
    if (handle->type == UV_TIMER && !uv_is_closing(handle))
        timer_stop(handle->data);
}

static void wind_down(struct worker *worker)
{
    while (run_tasks(worker) || run_listed(&worker->chores) || run_listed(&worker->farewells))
        continue;
    uv_close((uv_handle_t *)&worker->bell, NULL);
    uv_close((uv_handle_t *)&worker->before_poll, NULL);
    uv_close((uv_handle_t *)&worker->sweeper, NULL);
    uv_walk(&worker->loop, stop_if_timer, NULL);
    while (uv_run(&worker->loop, UV_RUN_DEFAULT))
        continue;
}

static void *run_worker(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), "stint-worker");
    worker->ring = batch_open_ring();
    uv_run(&worker->loop, UV_RUN_DEFAULT);
    wind_down(worker);
    batch_close_ring(worker->ring);
    return NULL;
}

struct worker *worker_start(size_t index)
{
    struct worker *worker = g_new0(struct worker, 1);
    worker->index = index;
    worker->sweep_ms = NEVER_MS;
    worker->read_space = g_malloc(READ_SIZE);
    list_start(&worker->chores);
    list_start(&worker->farewells);
    list_start(&worker->readers.transports);
    list_start(&worker->senders.transports);
    list_start(&worker->deadlines);
    pthread_mutex_init(&worker->lock, NULL);
    REQUIRE(uv_loop_init(&worker->loop) == 0);
    REQUIRE(uv_async_init(&worker->loop, &worker->bell, answer_bell) == 0);
    uv_timer_init(&worker->loop, &worker->sweeper);
    uv_prepare_init(&worker->loop, &worker->before_poll);
    uv_prepare_start(&worker->before_poll, run_chores);
    REQUIRE(pthread_create(&worker->thread, NULL, run_worker, worker) == 0);
    return worker;
}

void worker_stop(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    uv_async_send(&worker->bell);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);

    REQUIRE(uv_loop_close(&worker->loop) == 0);
    pthread_mutex_destroy(&worker->lock);
    while (worker->spare_count)
        buffer_free(&worker->spares[--worker->spare_count]);
    g_free(worker->read_space);
    g_free(worker);
}

size_t worker_index(const struct worker *worker)
{
    return worker->index;
}

/* The bell rings under the lock, so the worker cannot run the task and be gone before it has. */
void worker_post(struct worker *worker, struct task *task)
{
    task->next = NULL;
    pthread_mutex_lock(&worker->lock);
    if (worker->last_task) {
        worker->last_task->next = task;
    } else {
        worker->first_task = task;
        if (!worker->stopping)
            uv_async_send(&worker->bell);
    }
    worker->last_task = task;
    pthread_mutex_unlock(&worker->lock);
}

struct roll_call {
    struct task task;
    sem_t *present;
};

static void answer_roll_call(struct task *task)
{
    sem_post(CONTAINER_OF(task, struct roll_call, task)->present);
}

void workers_await_turn(struct worker *const *workers, size_t count)
{
    g_autofree struct roll_call *calls = g_new(struct roll_call, count);
    sem_t present;
    sem_init(&present, 0, 0);
    for (size_t index = 0; index < count; index++) {
        calls[index] = (struct roll_call){{.run = answer_roll_call}, &present};
        worker_post(workers[index], &calls[index].task);
    }
    for (size_t answered = 0; answered < count;)
        answered += sem_wait(&present) == 0;
    sem_destroy(&present);
}

void worker_defer(struct worker *worker, struct chore *chore)
{
    if (!link_is_listed(&chore->link))
        list_append(&worker->chores, &chore->link);
}

void worker_reclaim(struct worker *worker, struct buffer *buffer)
{
    if (!buffer->data)
        return;
    if (buffer->capacity > LARGEST_SPARE_BUFFER || worker->spare_count == SPARE_BUFFER_LIMIT) {
        buffer_free(buffer);
        return;
    }
    buffer->length = 0;
    worker->spares[worker->spare_count++] = *buffer;
    *buffer = (struct buffer){0};
}

struct slice worker_date(struct worker *worker)
{
    static const char days[] = "SunMonTueWedThuFriSat";
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    if (worker_now(worker) >= worker->date_until_ms) {
        int64_t wall_ms = clock_wall_ms();
        struct tm utc;
        gmtime_r(&(time_t){wall_ms / SECOND_MS}, &utc);
        g_snprintf(worker->date, sizeof worker->date, "%.3s, %02d %.3s %04d %02d:%02d:%02d GMT",
                   &days[(size_t)utc.tm_wday * 3], utc.tm_mday, &months[(size_t)utc.tm_mon * 3],
                   utc.tm_year + 1900, utc.tm_hour, utc.tm_min, utc.tm_sec);
        worker->date_until_ms = worker_now(worker) + SECOND_MS - wall_ms % SECOND_MS;
    }
    return (struct slice){worker->date, sizeof worker->date - 1};
}
