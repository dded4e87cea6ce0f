#include "base/courtesy.h"

#include <glib.h>
#include <jansson.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"

enum { STEPS_TO_A_PAUSE = 64, SHORTEST_RUN_NS = 120000, AWAY_TO_RUNNING = 3 };

_Thread_local unsigned courtesy_steps_left;
static _Thread_local int64_t run_until_ns; /* 0 in a thread that never yields. */

void courtesy_adopt(void)
{
    courtesy_steps_left = STEPS_TO_A_PAUSE;
    run_until_ns = clock_steady_ns() + SHORTEST_RUN_NS;
}

void courtesy_pause(void)
{
    if (run_until_ns == 0)
        return;
    courtesy_steps_left = STEPS_TO_A_PAUSE;
    int64_t left_ns = clock_steady_ns();
    if (left_ns < run_until_ns)
        return;
    sched_yield();
    int64_t back_ns = clock_steady_ns();
    run_until_ns = back_ns + MAX(SHORTEST_RUN_NS, (back_ns - left_ns) / AWAY_TO_RUNNING);
}

static void *allocate_value(size_t size)
{
    courtesy_step();
    return malloc(size);
}

static void release_value(void *memory)
{
    courtesy_step();
    free(memory);
}

void courtesy_watch_json(void)
{
    json_set_alloc_funcs(allocate_value, release_value);
}
