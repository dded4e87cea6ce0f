/* queue.h: what the file says about queued calls. */
#pragma once

#include "policy/owner.h"

struct result_hook {
    struct slice url;
    struct slice secret;
    struct texts tenants; /* Empty means all. */
};

struct result_hooks {
    const struct result_hook *items;
    size_t count;
};

struct queue_settings {
    int64_t max_calls;
    int64_t max_tenant_calls;
    int64_t max_bytes;
    int64_t max_tenant_bytes;
    int64_t max_body_bytes;
    int64_t max_age_ms;
    int64_t running;
    int64_t attempts;
    int64_t keep_ms;
    int64_t max_answer_bytes;
    int64_t result_bytes;
    struct result_hooks webhooks;
};
