/* own.h: a call to a tenant's own view, which is everything under /_stint/ on the proxy's port. */
#pragma once

#include "meter/meter.h"
#include "net/message.h"
#include "stash/queue.h"

#define OWN_PREFIX SLICE("/_stint/")

struct own_call {
    struct meter *meter;
    struct call_queue *queue;
    struct arena *arena;
    const struct policy *policy;
    const struct facts *facts; /* Of a caller that has been identified. */
    const struct request_head *request;

    /* The answer, in the arena. */
    struct headers headers;
    struct slice type;
    struct buffer body;
};

/* Runs off the workers, and may block. */
typedef enum status own_view(struct own_call *call, struct problem *problem);
