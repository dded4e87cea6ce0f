/* Purges the cache. */
#include "control/api.h"
#include "stash/stash.h"

static enum status check_labels(const struct api_call *call, struct answer_labels labels,
                                struct problem *problem)
{
    /* A script's unset variable must not empty the whole cache. */
    for (size_t index = 0; index < call->query.pairs.count; index++) {
        const struct pair *pair = &call->query.pairs.items[index];
        if (pair->value.length == 0)
            return problem_at(problem, ERROR_INVALID, pair->name.data, "%s is empty",
                              pair->name.data);
    }
    if (labels.route.length && !site_route(call->policy->site, labels.route))
        return problem_at(problem, ERROR_NOT_FOUND, "route", "there is no such route");
    if (labels.path.length && labels.path.data[0] != '/')
        return problem_at(problem, ERROR_INVALID, "path", "path must start with a slash");
    if (slice_contains(labels.path, SLICE("?")))
        return problem_at(problem, ERROR_INVALID, "path",
                          "path takes no query; all queries of a path are purged together");
    if (!principal_is_confined(&call->principal))
        return OK;
    if (labels.tenant.length == 0)
        return problem_at(problem, ERROR_FORBIDDEN, "tenant",
                          "a project's token can purge only one of its tenants at a time");
    const struct tenant *tenant = NULL;
    return principal_find_tenant(call->policy, &call->principal, labels.tenant, REACH_OWN, &tenant,
                                 problem);
}

enum status api_purge_cache(struct api_call *call, struct problem *problem)
{
    struct answer_labels labels = {query_get(&call->query, "tenant"),
                                   query_get(&call->query, "route"),
                                   query_get(&call->query, "path")};
    int64_t count = 0;
    if (check_labels(call, labels, problem) != OK ||
        stash_purge(call->control->stash, labels, &count, problem) != OK)
        return problem->status;
    call->json = json_pack("{s:I}", "purged", (json_int_t)count);
    return OK;
}
