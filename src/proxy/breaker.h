/* breaker.h: leaves a failing upstream alone for a while. One for each upstream's name, shared by
 * the workers and kept over reloads.
 * Threads: any. Time is an argument, from the steady clock. */
#pragma once

#include "policy/site.h"

enum breaker_state { BREAKER_CLOSED, BREAKER_OPEN, BREAKER_HALF_OPEN };
extern const char *const breaker_state_names[];

struct breakers;

struct breakers *breakers_create(void);
void breakers_free(struct breakers *breakers);

/* Gives each upstream of an unpublished site its breaker, if it is to have one. */
void breakers_attach(struct breakers *breakers, struct site *site);

/* Leave to make one call. */
struct ticket {
    uint64_t era; /* A verdict from before the breaker last changed says nothing about now. */
    bool is_probe;
};

/* False, with how long to wait, if the call must not go out. A ticket is handed in once. */
bool breaker_enter(struct breaker *breaker, int64_t now_ms, struct ticket *ticket,
                   int64_t *wait_ms);

struct breaker_verdict {
    enum { CALL_UNJUDGED, CALL_SUCCEEDED, CALL_SLOW, CALL_FAILED } kind;
    int64_t retry_after_ms; /* What the upstream asked for; 0 if nothing. */
};

void breaker_leave(struct breaker *breaker, const struct breaker_settings *settings,
                   struct ticket ticket, struct breaker_verdict verdict, int64_t now_ms);

struct breaker_reading {
    enum breaker_state state;
    int64_t calls; /* Those that it judges by. */
    int64_t failed;
    int64_t slow;
    int64_t wait_ms;       /* Until the next probe. */
    uint64_t times_opened; /* From closed; a failed probe is the same outage. */
};

struct breaker_reading breaker_read(struct breaker *breaker, int64_t now_ms);
