/* findings.h: what an answer has said so far, taken from each provider's own fields. */
#pragma once

#include "base/json_node.h"
#include "llm/api.h"
#include "llm/usage.h"

/* A zeroed one has seen nothing. */
struct findings {
    struct usage usage;
    char model[USAGE_MODEL_SIZE]; /* As the answer names it. Terminated; may be empty. */
    bool has_usage;
    bool usage_is_final; /* Not a running count. */
    bool has_service;    /* The answer said how it was served. */
    bool finished;       /* The model stopped of its own accord. */
    bool closed;         /* A stream's last event, good or bad. */
    bool failed;         /* The provider reported an error. */
    bool in_background;  /* The work goes on after this answer. */
};

/* Reads a plain answer or one event. True if that holds usage and nothing else for the caller. */
bool findings_read(struct findings *findings, enum operation operation,
                   const struct json_node *root);
