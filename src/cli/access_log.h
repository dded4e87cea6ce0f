/* access_log.h: access logs, plain or gzipped, read as one and merged by time. */
#pragma once

#include "base/json.h"
#include "base/status.h"
#include "cli/access_line.h"

struct access_totals {
    int64_t lines; /* That are not blank. */
    int64_t unreadable;
    json_t *examples; /* The first few unreadable lines: {file, line, why, text}. */
};

/* Calls `visit` for each line that can be read, until it fills in the problem and returns false.
 * "-" is standard input. Progress goes to standard error once that has taken a while. The caller
 * frees the examples, also on failure. */
MUST_USE enum status access_logs_read(char *const *paths,
                                      bool (*visit)(void *context, const struct access *access),
                                      void *context, struct access_totals *totals,
                                      struct problem *problem);
