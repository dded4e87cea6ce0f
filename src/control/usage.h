/* usage.h: a usage report from the parameters of /v1/usage. It needs no running server, so the
 * usage command can also give it from the books of a stopped one. */
#pragma once

#include "control/query.h"
#include "ledger/report.h"
#include "policy/policy.h"

extern const char *const usage_parameters[];

struct usage_request {
    struct arena *arena;
    const struct policy *policy;
    struct ledger *ledger;
    const struct query *query;
    int64_t now_ms;
};

/* Blocks. */
MUST_USE enum status usage_report(const struct usage_request *request, json_t **out,
                                  struct problem *problem);
