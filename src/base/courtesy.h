/* courtesy.h: lets a long job make way for a worker that shares its core.
 * The kernel would let the job run on to the next tick, 4 ms later, whatever its priority. So the
 * job yields at short intervals, but keeps a quarter of the time however busy the worker is.
 * Threads: each has its own state. Steps do nothing in one that has not adopted the habit. */
#pragma once

/* For the calling thread, from now on. Never for a worker. */
void courtesy_adopt(void);

/* Once, before any JSON value exists: makes each one's allocation and release a step. */
void courtesy_watch_json(void);

/* In a loop whose turns are long. */
void courtesy_pause(void);

extern _Thread_local unsigned courtesy_steps_left;

/* In a loop whose turns take a few microseconds at most. */
static inline void courtesy_step(void)
{
    if (courtesy_steps_left && --courtesy_steps_left == 0)
        courtesy_pause();
}
