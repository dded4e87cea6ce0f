/* replay.h: what a policy would have done with the calls in access logs. */
#pragma once

#include "policy/policy.h"

enum tenant_by { TENANT_BY_EITHER, TENANT_BY_USER, TENANT_BY_ADDRESS };

struct replay_options {
    enum tenant_by tenant_by;
    struct slice tenant; /* If set, every line is this tenant's. */
    struct slice plan;   /* If set, every tenant has this plan and nothing else. */
    struct slice host;   /* For lines that name none. */
    int64_t disorder_ms;
};

/* The draft gains the tenants that the logs name. */
MUST_USE enum status replay_logs(struct policy *draft, char *const *paths,
                                 const struct replay_options *options, json_t **out,
                                 struct problem *problem);
