/* pace.h: decides when a busy worker lets a little more input gather before it polls again.
 * A worker that just keeps up finds two or three messages on each turn, and spends a tenth of its
 * time on the turns themselves. Network cards moderate their interrupts for the same reason.
 * Threads: its worker's. Zeroed, it is ready. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    PACE_PAUSE_NS = 80000,
    /* Different sockets in one millisecond. A few callers who each wait for an answer before they
     * ask again never reach this, however fast they are, and so are never slowed. */
    PACE_BUSY_SOCKETS = 40,
    PACE_GOOD_BATCH = 16,
};

struct pace {
    int64_t tick_ms;
    unsigned sockets;        /* Read in this millisecond. */
    unsigned sockets_before; /* In the one before. */
    unsigned reads;          /* On this turn. */
};

/* `last_read_ms` is when that socket was read before. */
static inline void pace_note_read(struct pace *pace, int64_t now_ms, int64_t last_read_ms)
{
    if (now_ms != pace->tick_ms) {
        pace->sockets_before = now_ms == pace->tick_ms + 1 ? pace->sockets : 0;
        pace->sockets = 0;
        pace->tick_ms = now_ms;
    }
    pace->sockets += last_read_ms != now_ms;
    pace->reads++;
}

/* Once at the end of each turn. */
static inline bool pace_wants_pause(struct pace *pace)
{
    unsigned reads = pace->reads;
    pace->reads = 0;
    return reads > 0 && reads < PACE_GOOD_BATCH && pace->sockets_before >= PACE_BUSY_SOCKETS;
}
