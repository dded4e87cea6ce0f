/* Single events, paged. */
#include "control/api.h"
#include "control/usage.h"

enum { PAGE_USUAL = 100, PAGE_MAX = 10000 };

static enum status read_count(const struct query *query, const char *name, int64_t least,
                              int64_t most, int64_t *count, struct problem *problem)
{
    struct slice text = query_get(query, name);
    if (text.length == 0 || (slice_to_integer(text, count) && *count >= least && *count <= most))
        return OK;
    return problem_at(problem, ERROR_INVALID, name, "must be a whole number from %lld to %lld",
                      (long long)least, (long long)most);
}

enum status api_events(struct api_call *call, struct problem *problem)
{
    struct usage_request request = usage_request_of(call);
    struct usage_filter filter;
    int64_t after = 0;
    int64_t limit = PAGE_USUAL;
    g_autoptr(json_t) page = NULL;
    if (read_count(&call->query, "after", 0, INT64_MAX, &after, problem) != OK ||
        read_count(&call->query, "limit", 1, PAGE_MAX, &limit, problem) != OK ||
        usage_filter_read(&request, &filter, problem) != OK ||
        report_events(request.ledger, &filter, (uint64_t)after, (size_t)limit, &page, problem) !=
            OK)
        return problem->status;
    if (json_array_size(json_object_get(page, "events")) == 0 &&
        usage_check_tenant(&request, problem) != OK)
        return problem->status;
    const json_t *next = json_object_get(page, "next");
    if (json_is_integer(next))
        headers_add(&call->headers, call->arena, SLICE("Stint-Next"),
                    arena_integer(call->arena, json_integer_value(next)));
    return usage_write(&call->query, page, &call->text, &call->type, problem);
}
