/* alert.h: one thing to tell, before it is saved and sent. */
#pragma once

#include "policy/alerts.h"
#include "store/alerts.h"

/* Owns all that it points to. */
struct alert {
    enum alert_type type;
    struct alert_mark mark;
    int64_t time_ms;
    json_t *data;      /* Its `tenant` and `project` say whose it is. */
    char *summary;     /* A sentence or two for people. */
    bool for_operator; /* Not for the tenant's own channels. */
    /* For a test: only to this channel if it is set, and only to the tenant's if there is one. */
    char *channel;
};

/* Takes `data`. Names in the summary may hold any bytes; it comes out as one line of UTF-8. */
PRINTF_LIKE(5)
struct alert *alert_new(enum alert_type type, struct alert_mark mark, int64_t time_ms, json_t *data,
                        const char *format, ...);
void alert_free(struct alert *alert);

/* For an alert that is not repeated for a while. */
static inline struct alert_mark alert_quiet(struct id id, int64_t now_ms, int64_t quiet_ms)
{
    return (struct alert_mark){id, now_ms, now_ms + quiet_ms};
}

/* Such as "800 credits" or "$12.5". */
const char *alert_amount(struct arena *arena, int64_t amount, struct slice unit);
const char *alert_time(struct arena *arena, int64_t time_ms);

#define STUCK_QUIET_MS (6 * HOUR_MS)

/* `cause` is a fixed word. */
struct alert *alert_stuck(struct slice export, const char *cause, const char *reason,
                          int64_t since_ms, int64_t now_ms);
