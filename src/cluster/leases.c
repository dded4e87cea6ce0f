#include "cluster/leases.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/log.h"
#include "base/metric.h"
#include "cluster/census.h"
#include "cluster/redis.h"

enum {
    /* One script's keys share a slot, so a Redis Cluster gets a message for each partition. */
    SHARDED_PARTITIONS = 16,
    START_PATIENCE_MS = 1000,
    REFRESH_PATIENCE_MS = 1000,
    LEAVE_PATIENCE_MS = 5000,
    CAUSE_SIZE = 256,
};

struct lane {
    struct leases *leases;
    struct partition *partition;
};

struct leases {
    struct leases_parts parts;
    char *prefix;
    struct worker *worker;
    struct redis *_Atomic redis; /* NULL before it is open, and once it is closed. */
    struct redis_script script;
    struct task pumping;
    _Atomic bool is_posted;
    _Atomic bool is_started;
    _Atomic bool must_leave;

    /* The worker's. */
    struct census_taker *census;
    struct lane lanes[SHARDED_PARTITIONS];
    struct partition *partitions[SHARDED_PARTITIONS];
    size_t count; /* 0 until it is known what kind of Redis this is. */
    struct timer timer;
    bool is_leaving;
    int64_t leave_by_us;
    char failure[CAUSE_SIZE];

    pthread_mutex_t waiting;
    pthread_cond_t progress;
    /* Under `waiting`. */
    struct partition_status status; /* Of all partitions together. */
    char cause[CAUSE_SIZE];
    bool has_left;
};

static struct moment now_of(const struct leases *leases)
{
    return leases->parts.now(leases->parts.context);
}

static void post_pump(void *context)
{
    struct leases *leases = context;
    if (!atomic_exchange(&leases->is_posted, true))
        worker_post(leases->worker, &leases->pumping);
}

static void on_answer(void *context, struct id counter)
{
    const struct leases *leases = context;
    leases->parts.on_answer(leases->parts.context, counter);
}

static struct partition_status status_of(const struct leases *leases)
{
    struct partition_status all = {.is_ready = leases->count > 0};
    if (leases->count == 0 && redis_health(leases->redis).state != REDIS_STARTING)
        all.store = STORE_AWAY;
    for (size_t index = 0; index < leases->count; index++) {
        struct partition_status one = partition_status(leases->partitions[index]);
        all.store = MAX(all.store, one.store);
        all.is_ready = all.is_ready && one.is_ready;
        all.is_fenced = all.is_fenced || one.is_fenced;
        all.awaited_node = MAX(all.awaited_node, one.is_ready ? 0 : one.awaited_node);
        all.epochs += one.epochs - (one.epochs > 0);
        all.statements += one.statements;
    }
    return all;
}

static void describe(struct leases *leases, struct partition_status status, char cause[CAUSE_SIZE])
{
    cause[0] = '\0';
    if (status.is_fenced)
        g_strlcpy(cause, "this node was retired, and has yet to register again", CAUSE_SIZE);
    else if (status.store == STORE_AWAY)
        g_strlcpy(cause, leases->count ? leases->failure : redis_health(leases->redis).cause,
                  CAUSE_SIZE);
    else if (status.store == STORE_REBUILDING && status.awaited_node)
        g_snprintf(cause, CAUSE_SIZE,
                   "Redis has lost its counters, and node %016" PRIx64 " has yet to report its "
                   "own; start that node, or retire it",
                   status.awaited_node);
    else if (status.store == STORE_REBUILDING)
        g_snprintf(cause, CAUSE_SIZE, "Redis has lost its counters, and they are being rebuilt%s%s",
                   census_trouble(leases->census) ? ": " : "",
                   census_trouble(leases->census) ?: "");
}

static void publish(struct leases *leases)
{
    struct partition_status status = status_of(leases);
    char cause[CAUSE_SIZE];
    describe(leases, status, cause);
    if (status.store != leases->status.store && status.store == STORE_GRANTING)
        log_message(LOG_INFO, "leases_resumed", "Redis grants leases again");
    else if (status.store != leases->status.store)
        log_message(LOG_ERROR, "leases_stopped", "%s", cause);
    pthread_mutex_lock(&leases->waiting);
    leases->status = status;
    g_strlcpy(leases->cause, cause, CAUSE_SIZE);
    pthread_cond_broadcast(&leases->progress);
    pthread_mutex_unlock(&leases->waiting);
}

static void on_done(void *context, const struct redis_result *result)
{
    struct lane *lane = context;
    struct leases *leases = lane->leases;
    if (result->outcome == REDIS_ANSWERED) {
        partition_hear(lane->partition, result->value.text, now_of(leases));
    } else {
        g_strlcpy(leases->failure, result->cause, CAUSE_SIZE);
        partition_fail(lane->partition, now_of(leases));
    }
    if (leases->redis)
        post_pump(leases);
}

/* Until Redis has been reached there are no partitions, and the counters are told here. */
static void make_partitions(struct leases *leases)
{
    struct redis_health health = redis_health(leases->redis);
    if (health.state != REDIS_STARTING)
        shares_set_store(leases->parts.counters, UINT64_MAX,
                         health.state == REDIS_UP ? STORE_GRANTING : STORE_AWAY);
    if (health.state != REDIS_UP)
        return;
    leases->count = health.sharded ? SHARDED_PARTITIONS : 1;
    for (size_t index = 0; index < leases->count; index++) {
        leases->partitions[index] =
            partition_create(leases->parts.counters, slice_of(leases->prefix), index, leases->count,
                             ledger_node(leases->parts.ledger));
        leases->lanes[index] = (struct lane){leases, leases->partitions[index]};
    }
}

static void speak(struct leases *leases, struct lane *lane, struct moment now)
{
    const struct message *message = partition_speak(lane->partition, now);
    if (message)
        redis_run(leases->redis,
                  &(struct redis_request){.script = &leases->script,
                                          .keys = message->keys,
                                          .key_count = message_key_count(message),
                                          .arguments = message->arguments,
                                          .argument_count = message_argument_count(message),
                                          .on_done = on_done,
                                          .context = lane});
}

static void begin_leaving(struct leases *leases, struct moment now)
{
    leases->is_leaving = true;
    leases->leave_by_us = now.steady_us + LEAVE_PATIENCE_MS * 1000;
    for (size_t index = 0; index < leases->count; index++)
        partition_leave(leases->partitions[index]);
}

static bool finish_leaving(struct leases *leases, struct moment now)
{
    bool have_left = true;
    for (size_t index = 0; index < leases->count; index++)
        have_left = have_left && partition_has_left(leases->partitions[index]);
    if ((!have_left && now.steady_us < leases->leave_by_us) || census_is_reading(leases->census))
        return false;
    publish(leases);
    timer_stop(&leases->timer);
    redis_close(atomic_exchange(&leases->redis, NULL));
    pthread_mutex_lock(&leases->waiting);
    leases->has_left = true;
    pthread_cond_broadcast(&leases->progress);
    pthread_mutex_unlock(&leases->waiting);
    return true;
}

static void pump(struct leases *leases)
{
    if (!leases->redis)
        return;
    struct moment now = now_of(leases);
    if (leases->must_leave && !leases->is_leaving)
        begin_leaving(leases, now);
    if (leases->count == 0 && !leases->is_leaving)
        make_partitions(leases);
    /* With no partition to do it, shares that nobody uses are forgotten here. */
    if (leases->count == 0)
        shares_review(leases->parts.counters, UINT64_MAX, true, now);
    int64_t due_us = now.steady_us + SHARE_ROUND_MS * 1000;
    uint64_t boot = membership_standing(leases->parts.membership).boot;
    for (size_t index = 0; index < leases->count; index++) {
        partition_set_boot(leases->partitions[index], boot);
        if (leases->is_started)
            partition_set_restored(leases->partitions[index]);
        speak(leases, &leases->lanes[index], now);
        due_us = MIN(due_us, partition_due_us(leases->partitions[index]));
    }
    if (!leases->is_leaving)
        census_serve(leases->census, leases->partitions, leases->count, now);
    else if (finish_leaving(leases, now))
        return;
    publish(leases);
    timer_start(leases->worker, &leases->timer, MAX(due_us - now.steady_us, 0) / 1000 + 1);
}

static void on_posted(struct task *task)
{
    struct leases *leases = CONTAINER_OF(task, struct leases, pumping);
    leases->is_posted = false;
    pump(leases);
}

static void on_time(struct timer *timer)
{
    pump(CONTAINER_OF(timer, struct leases, timer));
}

static void on_change(void *context, G_GNUC_UNUSED enum redis_state state)
{
    post_pump(context);
}

enum status leases_open(const struct leases_parts *parts, struct leases **out,
                        struct problem *problem)
{
    const struct cluster_settings *cluster = &parts->settings->cluster;
    struct leases *leases = *out = g_new0(struct leases, 1);
    leases->parts = *parts;
    pthread_mutex_init(&leases->waiting, NULL);
    pthread_cond_init(&leases->progress, NULL);
    leases->prefix = slice_duplicate(cluster->prefix);
    leases->script.text = lease_script;
    leases->pumping.run = on_posted;
    leases->timer.fire = on_time;
    leases->worker = worker_start(0);
    leases->census =
        census_create(parts->store, parts->counters, leases->worker, post_pump, leases);
    /* A journal gives back only the periods that have not ended. */
    int64_t forgotten_ms = ledger_latest_ms(parts->ledger) ? now_of(leases).time_ms : 0;
    shares_begin(parts->counters,
                 (struct sharing_setup){cluster->on_store_failure == STORE_FAILURE_SHARE,
                                        forgotten_ms, post_pump, on_answer, leases});
    struct redis_options options = {&cluster->redis, parts->settings->resolvers, on_change, leases};
    struct redis *redis = NULL;
    enum status status = redis_open(leases->worker, &options, &redis, problem);
    leases->redis = redis;
    post_pump(leases);
    return status;
}

/* False once the deadline has passed. */
static bool await_progress(struct leases *leases, int64_t deadline_ns)
{
    int64_t second_ns = SECOND_MS * MILLISECOND_NS;
    struct timespec deadline = {deadline_ns / second_ns, deadline_ns % second_ns};
    return !pthread_cond_clockwait(&leases->progress, &leases->waiting, CLOCK_MONOTONIC, &deadline);
}

void leases_start(struct leases *leases)
{
    int64_t deadline_ns = clock_steady_ns() + START_PATIENCE_MS * MILLISECOND_NS;
    leases->is_started = true;
    post_pump(leases);
    pthread_mutex_lock(&leases->waiting);
    while (!leases->status.is_ready && leases->status.store == STORE_GRANTING &&
           await_progress(leases, deadline_ns)) {
    }
    pthread_mutex_unlock(&leases->waiting);
}

void leases_close(struct leases *leases)
{
    bool is_open = leases->redis != NULL;
    leases->must_leave = true;
    post_pump(leases);
    pthread_mutex_lock(&leases->waiting);
    while (is_open && !leases->has_left)
        pthread_cond_wait(&leases->progress, &leases->waiting);
    pthread_mutex_unlock(&leases->waiting);
    worker_stop(leases->worker);
    for (size_t index = 0; index < leases->count; index++)
        partition_free(leases->partitions[index]);
    census_free(leases->census);
    g_free(leases->prefix);
    g_free(leases);
}

bool leases_refresh(struct leases *leases, const struct claim *claims, size_t count, int64_t age_ms)
{
    int64_t deadline_ns = clock_steady_ns() + REFRESH_PATIENCE_MS * MILLISECOND_NS;
    int64_t since_us = now_of(leases).steady_us - age_ms * 1000;
    size_t current = 0;
    pthread_mutex_lock(&leases->waiting);
    do {
        struct moment now = now_of(leases);
        current = 0;
        for (size_t index = 0; index < count; index++)
            current += shares_refresh(leases->parts.counters, &claims[index], since_us, now);
    } while (current < count && await_progress(leases, deadline_ns));
    bool is_fresh =
        current == count && leases->status.store == STORE_GRANTING && leases->status.is_ready;
    pthread_mutex_unlock(&leases->waiting);
    return is_fresh;
}

json_t *leases_trouble(struct leases *leases)
{
    pthread_mutex_lock(&leases->waiting);
    enum store_state store = leases->status.store;
    json_t *trouble =
        store == STORE_GRANTING
            ? NULL
            : json_pack("{s:s,s:o}", "state", store == STORE_AWAY ? "away" : "rebuilding", "cause",
                        json_from_slice(slice_of(leases->cause)));
    pthread_mutex_unlock(&leases->waiting);
    return trouble;
}

void leases_write_metrics(struct leases *leases, struct buffer *out)
{
    struct redis_health redis = redis_health(leases->redis);
    pthread_mutex_lock(&leases->waiting);
    struct partition_status status = leases->status;
    pthread_mutex_unlock(&leases->waiting);
    const struct {
        struct metric metric;
        uint64_t value;
    } rows[] = {
        {{"leases_granting", "gauge", "1 while Redis answers and knows every node's usage."},
         status.store == STORE_GRANTING && status.is_ready},
        {{"lease_rebuilds_total", "counter", "Times that a partition of Redis was found lost."},
         status.epochs},
        {{"lease_statements_total", "counter", "Statements about a counter sent to Redis."},
         status.statements},
        {{"lease_nodes", "gauge", "Nodes between which a limit is shared while Redis is away."},
         (uint64_t)shares_node_count(leases->parts.counters)},
        {{"leased_counters", "gauge", "Counters in recent use, which may have a lease."},
         shares_count(leases->parts.counters)},
        {{"redis_up", "gauge", "1 while every primary of Redis answers."}, redis.state == REDIS_UP},
        {{"redis_commands_total", "counter", "Scripts sent to Redis."}, redis.commands},
        {{"redis_failures_total", "counter", "Scripts that Redis did not answer."}, redis.failures},
    };
    for (size_t index = 0; index < COUNT_OF(rows); index++)
        metric_write(out, rows[index].metric, rows[index].value);
}
