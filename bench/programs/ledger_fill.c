/* ledger_fill: fills a data directory with calls of the last 30 days, through the ledger.
 * Each call is two events, a hold and its settlement. Tenants are t0, t1 and so on; t0 makes a
 * tenth of the calls, with 30 keys on 30 routes, and the others have one key and three routes. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/calendar.h"
#include "ledger/ledger.h"
#include "store/store.h"

enum { DAYS = 30, BIG_SHARE = 10, BIG_KEYS = 30, BIG_ROUTES = 30, ROUTES = 3, ERROR_SHARE = 50 };

struct filler {
    struct ledger *ledger;
    GRand *random;
    struct arena names;
    struct slice *tenants;
    struct slice *keys;
    struct slice *routes;
    int tenant_count;
    struct calendar calendar;
};

static struct slice *numbered(struct arena *arena, const char *prefix, int count)
{
    struct slice *names = ARENA_NEW(arena, struct slice, (size_t)count);
    for (int index = 0; index < count; index++)
        names[index] = arena_format(arena, "%s%d", prefix, index);
    return names;
}

static int pick(struct filler *filler, int count)
{
    return (int)(g_rand_int(filler->random) % (unsigned)count);
}

/* On a busy disk a sync can stall. */
static void append(struct ledger *ledger, struct event *event)
{
    enum { PATIENCE_MS = 10000 };
    for (int waited_ms = 0; ledger_append(ledger, event) != OK; waited_ms++) {
        if (waited_ms == PATIENCE_MS) {
            fprintf(stderr, "ledger_fill: %s\n", ledger_health(ledger).trouble);
            exit(EXIT_FAILURE);
        }
        g_usleep(1000);
    }
}

static void add_call(struct filler *filler, int64_t time_ms)
{
    int tenant = pick(filler, BIG_SHARE) ? pick(filler, filler->tenant_count) : 0;
    struct charge charge = {
        .counter = {(uint64_t)tenant * UINT64_C(0x9e3779b97f4a7c15), 1},
        .until_ms = calendar_period(&filler->calendar, PER_MONTH, time_ms).end_ms,
        .amount = 1,
    };
    struct event event = {
        .kind = EVENT_HOLD,
        .time_ms = time_ms,
        .bucket_ms = calendar_bucket(&filler->calendar, time_ms),
        .labels = {[LABEL_TENANT] = filler->tenants[tenant],
                   [LABEL_KEY] = filler->keys[tenant ? 0 : pick(filler, BIG_KEYS)],
                   [LABEL_PLAN] = SLICE("pro"),
                   [LABEL_ROUTE] = filler->routes[pick(filler, tenant ? ROUTES : BIG_ROUTES)],
                   [LABEL_UPSTREAM] = SLICE("app")},
        .figures = {[FIGURE_UNKNOWN] = 1},
        .charges = &charge,
        .charge_count = 1,
    };
    append(filler->ledger, &event);

    bool wrong = pick(filler, ERROR_SHARE) == 0;
    event.kind = EVENT_CALL;
    event.hold = event.sequence;
    event.outcome = OUTCOME_ANSWERED;
    event.status = wrong ? 404 : 200;
    event.latency_us = 2000 + pick(filler, 200) * pick(filler, 200);
    event.figures[FIGURE_UNKNOWN] = 0;
    event.figures[FIGURE_REQUESTS] = event.figures[FIGURE_CREDITS] = 1;
    event.figures[FIGURE_ERRORS_4XX] = wrong;
    event.figures[FIGURE_BYTES_OUT] = pick(filler, 4000);
    event.figures[FIGURE_UPSTREAM_MS] = event.latency_us / 1000;
    append(filler->ledger, &event);
}

static void fill(struct filler *filler, int64_t calls)
{
    filler->random = g_rand_new_with_seed(1);
    filler->tenants = numbered(&filler->names, "t", filler->tenant_count);
    filler->keys = numbered(&filler->names, "key", BIG_KEYS);
    filler->routes = numbered(&filler->names, "route", BIG_ROUTES);
    int64_t span_ms = DAYS * DAY_MS;
    int64_t start_ms = clock_wall_ms() - span_ms;
    for (int64_t call = 0; call < calls; call++)
        add_call(filler, start_ms + (int64_t)((double)span_ms * (double)call / (double)calls));
    g_rand_free(filler->random);
    arena_free(&filler->names);
}

static double cpu_us(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

int main(int count, char **arguments)
{
    int64_t events = 0;
    int64_t tenants = 0;
    if (count != 4 || !slice_to_integer(slice_of(arguments[2]), &events) || events < 2 ||
        !slice_to_integer(slice_of(arguments[3]), &tenants) || tenants < 1 || tenants > INT32_MAX) {
        fputs("usage: ledger_fill DIRECTORY EVENTS TENANTS\n", stderr);
        return EXIT_FAILURE;
    }
    log_set_level(LOG_LEVEL_COUNT);
    const char *directory = arguments[1];
    g_mkdir_with_parents(directory, 0700);
    struct store *store = NULL;
    struct filler filler = {.tenant_count = (int)tenants};
    struct ledger_retention keep_all = {.keep_ms = 2 * DAYS * DAY_MS, .max_bytes = INT64_MAX};
    struct problem problem;
    if (store_open(directory, STORE_READ_WRITE, &store, &problem) != OK ||
        ledger_open(directory, store, keep_all, &filler.ledger, &problem) != OK) {
        fprintf(stderr, "ledger_fill: %s\n", problem.message);
        return EXIT_FAILURE;
    }
    fill(&filler, events / 2);
    double appending_us = cpu_us(CLOCK_THREAD_CPUTIME_ID);
    ledger_close(filler.ledger);
    store_close(store);
    printf("%.3f microseconds of CPU an event, %.3f of them on the appending thread\n",
           cpu_us(CLOCK_PROCESS_CPUTIME_ID) / (double)events, appending_us / (double)events);
    return EXIT_SUCCESS;
}
