/* log.h: one JSON object a line on standard error. Never pass a secret or a body.
 * Threads: any. */
#pragma once

#include "base/json.h"

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR, LOG_LEVEL_COUNT };
extern const char *const log_level_names[LOG_LEVEL_COUNT + 1];

void log_set_level(enum log_level level);

/* `event` is a fixed word to search by; the message is for people. */
SELDOM_CALLED PRINTF_LIKE(3) void log_message(enum log_level level, const char *event,
                                              const char *format, ...);

/* Adds the members of `fields` to the line, and takes that reference. */
void log_fields(enum log_level level, const char *event, json_t *fields);

/* The same at any level, for the lines that scripts wait for, such as "ready". */
void log_always(const char *event, json_t *fields);

/* Between these two calls a thread writes the lines, so that a stalled reader never stalls a
 * worker. Lines beyond its bounded queue are dropped and counted. */
void log_start(void);
void log_stop(void);

/* True at most once in `interval_ms` for one `last_ns`, which starts at zero. It keeps a fault that
 * repeats with every call from flooding the log. */
bool log_due(_Atomic int64_t *last_ns, int64_t interval_ms);
