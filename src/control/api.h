/* api.h: one call to the control port, as its handler sees it. Private to control.
 * Threads: a handler runs off the workers and may block, unless its row says that it is open. */
#pragma once

#include "control/control.h"
#include "control/query.h"

enum { PATH_NAMES_MAX = 2 };

struct api_call {
    struct control *control;
    struct arena *arena;
    const struct request_head *request;
    const struct policy *policy;        /* In force when the handler began. */
    struct slice names[PATH_NAMES_MAX]; /* What the row's "{}" stood for, decoded and terminated. */
    struct query query;
    struct slice body;

    /* The handler's answer: `json`, or else `text` of this `type`. */
    int status; /* 200 unless it is set. */
    struct headers headers;
    json_t *json;
    struct buffer text;
    struct slice type;
};

typedef enum status api_handler(struct api_call *call, struct problem *problem);

struct api_row {
    const char *method;
    const char *path;
    api_handler *handle;
    const char *const *parameters; /* Those that the query may have, ending with NULL. */
    bool open;                     /* Needs no token, never blocks, and runs on the worker. */
};

/* Fills in the call's names. ERROR_NOT_FOUND, or ERROR_METHOD with Allow among the headers. */
MUST_USE enum status api_find(struct api_call *call, const struct api_row **row,
                              struct problem *problem);

api_handler api_health, api_ready, api_metrics, api_usage, api_tenant_limits, api_owner_limits;
