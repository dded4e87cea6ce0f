/* usage.h: a usage report from the parameters of /v1/usage. It needs no running server, so the
 * usage command can also give it from the books of a stopped one. */
#pragma once

#include "auth/token.h"
#include "control/query.h"
#include "ledger/report.h"
#include "policy/policy.h"

extern const char *const usage_parameters[];
extern const char *const event_parameters[];

struct usage_request {
    struct arena *arena;
    const struct policy *policy;
    struct ledger *ledger;
    const struct query *query;
    int64_t now_ms;
    struct reference project;   /* If set, no usage outside this project is seen. */
    const struct facts *caller; /* If set, only what it may see of its tenant's is. */
};

/* Whether it has a key for browsers, which every visitor of a page can read. */
static inline bool caller_is_public(const struct facts *caller)
{
    return caller->key && caller->key->terms->origins.count;
}

struct api_call;
struct usage_request usage_request_of(const struct api_call *call);

/* The project that the query names or the request is confined to; empty for all. */
MUST_USE enum status usage_project(const struct usage_request *request, struct slice *out,
                                   struct problem *problem);

/* The same choice of usage for single events, whose times are not rounded. */
MUST_USE enum status usage_filter_read(const struct usage_request *request,
                                       struct usage_filter *out, struct problem *problem);

/* For when nothing was found. A deleted tenant's usage can still be read, but a mistyped name must
 * not look like no usage. */
MUST_USE enum status usage_check_tenant(const struct usage_request *request,
                                        struct problem *problem);

/* Writes a report or a page of events in the query's `format`. */
MUST_USE enum status usage_write(const struct query *query, json_t *report, struct buffer *out,
                                 struct slice *type, struct problem *problem);

/* Blocks. */
MUST_USE enum status usage_report(const struct usage_request *request, json_t **out,
                                  struct problem *problem);
