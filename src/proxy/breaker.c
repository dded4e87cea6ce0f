#include "proxy/breaker.h"

#include <pthread.h>

/* Older results are forgotten as long as enough remain to judge by. */
#define MEMORY_MS MINUTE_MS
/* Whatever an upstream asks for, it is probed again after this. */
#define LONGEST_PAUSE_MS HOUR_MS

const char *const breaker_state_names[] = {"closed", "open", "half_open"};

struct result {
    int64_t time_ms;
    bool failed;
    bool slow;
};

struct breaker {
    const char *name;
    pthread_mutex_t lock;
    struct breaker_reading reading;
    uint64_t era;
    int64_t open_until_ms;
    bool ends_by_itself;
    bool probing;
    int64_t good_probes;
    size_t oldest;
    struct result results[BREAKER_MEMORY];
};

/* Only whoever holds the policy's write lock adds to it. */
struct breakers {
    GHashTable *by_name;
};

struct breakers *breakers_create(void)
{
    struct breakers *breakers = g_new(struct breakers, 1);
    breakers->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return breakers;
}

void breakers_free(struct breakers *breakers)
{
    g_hash_table_unref(breakers->by_name);
    g_free(breakers);
}

void breakers_attach(struct breakers *breakers, struct site *site)
{
    for (struct upstream *upstream = site->upstreams;
         upstream < site->upstreams + site->upstream_count; upstream++) {
        if (!upstream->safeguards.breaker.enabled || upstream->reply)
            continue;
        upstream->breaker = g_hash_table_lookup(breakers->by_name, upstream->owner.name.data);
        if (upstream->breaker)
            continue;
        char *name = slice_duplicate(upstream->owner.name);
        upstream->breaker = g_new0(struct breaker, 1);
        upstream->breaker->name = name;
        pthread_mutex_init(&upstream->breaker->lock, NULL);
        g_hash_table_insert(breakers->by_name, name, upstream->breaker);
    }
}

static void notice_time(struct breaker *breaker, int64_t now_ms)
{
    breaker->reading.wait_ms = MAX(breaker->open_until_ms - now_ms, 0);
    if (breaker->reading.state == BREAKER_OPEN && breaker->reading.wait_ms == 0)
        breaker->reading.state = breaker->ends_by_itself ? BREAKER_CLOSED : BREAKER_HALF_OPEN;
}

bool breaker_enter(struct breaker *breaker, int64_t now_ms, struct ticket *ticket, int64_t *wait_ms)
{
    pthread_mutex_lock(&breaker->lock);
    notice_time(breaker, now_ms);
    *ticket = (struct ticket){breaker->era,
                              breaker->reading.state == BREAKER_HALF_OPEN && !breaker->probing};
    breaker->probing |= ticket->is_probe;
    bool passes = breaker->reading.state == BREAKER_CLOSED || ticket->is_probe;
    *wait_ms = MAX(breaker->reading.wait_ms, 1);
    pthread_mutex_unlock(&breaker->lock);
    return passes;
}

static void forget_oldest(struct breaker *breaker)
{
    struct result oldest = breaker->results[breaker->oldest];
    breaker->oldest = (breaker->oldest + 1) % BREAKER_MEMORY;
    breaker->reading.calls--;
    breaker->reading.failed -= oldest.failed;
    breaker->reading.slow -= oldest.slow;
}

/* Returns whether the rates now call for opening. */
static bool remember(struct breaker *breaker, const struct breaker_settings *settings,
                     struct result result)
{
    struct breaker_reading *reading = &breaker->reading;
    while (reading->calls == BREAKER_MEMORY ||
           (reading->calls >= settings->min_calls &&
            result.time_ms - breaker->results[breaker->oldest].time_ms > MEMORY_MS))
        forget_oldest(breaker);
    breaker->results[(breaker->oldest + (size_t)reading->calls++) % BREAKER_MEMORY] = result;
    reading->failed += result.failed;
    reading->slow += result.slow;
    return reading->calls >= settings->min_calls &&
           (reading->failed * 100 >= settings->failure_percent * reading->calls ||
            reading->slow * 100 >= settings->slow_percent * reading->calls);
}

static void open_for(struct breaker *breaker, int64_t pause_ms, int64_t now_ms)
{
    struct breaker_reading *reading = &breaker->reading;
    if (reading->state == BREAKER_CLOSED) {
        reading->times_opened++;
        log_message(LOG_WARNING, "breaker_opened",
                    "%s: of the last %d calls %d failed and %d were slow; next try in %d s",
                    breaker->name, (int)reading->calls, (int)reading->failed, (int)reading->slow,
                    (int)seconds_rounded_up(MIN(pause_ms, LONGEST_PAUSE_MS)));
    }
    reading->state = BREAKER_OPEN;
    breaker->open_until_ms = now_ms + MIN(pause_ms, LONGEST_PAUSE_MS);
    breaker->ends_by_itself = false;
    breaker->good_probes = 0;
    breaker->era++;
}

static void close_again(struct breaker *breaker)
{
    log_message(LOG_INFO, "breaker_closed", "%s answers again", breaker->name);
    breaker->reading = (struct breaker_reading){.times_opened = breaker->reading.times_opened};
    breaker->era++;
}

static void judge(struct breaker *breaker, const struct breaker_settings *settings, bool is_probe,
                  struct breaker_verdict verdict, int64_t now_ms)
{
    struct result result = {now_ms, verdict.kind == CALL_FAILED, verdict.kind == CALL_SLOW};
    bool is_bad = is_probe ? verdict.kind != CALL_SUCCEEDED : remember(breaker, settings, result);
    if (verdict.retry_after_ms) {
        open_for(breaker, verdict.retry_after_ms, now_ms);
        /* The upstream has named its time. Calls need not come one by one when that is over. */
        breaker->ends_by_itself = !is_bad;
    } else if (is_bad) {
        open_for(breaker, settings->open_ms, now_ms);
    } else if (is_probe && ++breaker->good_probes >= settings->probes) {
        close_again(breaker);
    }
}

void breaker_leave(struct breaker *breaker, const struct breaker_settings *settings,
                   struct ticket ticket, struct breaker_verdict verdict, int64_t now_ms)
{
    pthread_mutex_lock(&breaker->lock);
    if (ticket.is_probe)
        breaker->probing = false;
    if (ticket.era == breaker->era && verdict.kind != CALL_UNJUDGED)
        judge(breaker, settings, ticket.is_probe, verdict, now_ms);
    pthread_mutex_unlock(&breaker->lock);
}

struct breaker_reading breaker_read(struct breaker *breaker, int64_t now_ms)
{
    pthread_mutex_lock(&breaker->lock);
    notice_time(breaker, now_ms);
    struct breaker_reading reading = breaker->reading;
    pthread_mutex_unlock(&breaker->lock);
    return reading;
}
