#include "control/own.h"

#include "control/own_queue.h"
#include "control/usage.h"
#include "meter/readings.h"
#include "proxy/queue_result.h"

typedef enum status own_handler(struct own_call *call, const struct query *query,
                                struct problem *problem);

/* Returns whether any of them counts dollars. */
static bool add_own_limits(const struct own_call *call, json_t *limits)
{
    const struct facts *facts = call->facts;
    struct binding bindings[BINDINGS_MAX];
    size_t found = resolve_account(call->policy, facts, bindings);
    size_t count = 0;
    bool counts_dollars = false;
    for (size_t index = 0; index < found; index++) {
        if (!binding_is_own(&bindings[index], facts))
            continue;
        counts_dollars = counts_dollars || bindings[index].limit->unit == UNIT_USD;
        bindings[count++] = bindings[index];
    }
    readings_add(limits, call->meter, call->policy, bindings, count, facts,
                 EACH_TENANT | EACH_KEY | EACH_IP | (facts->user.length ? EACH_USER : 0));
    /* An ancestor's limit may have a counter for each caller, but its name is not the caller's. */
    for (size_t index = 0; index < count; index++) {
        json_object_del(json_array_get(limits, index), "owner");
        json_object_del(json_array_get(limits, index), "plan");
    }
    return counts_dollars;
}

/* What passed the limits of others goes under names such as "upstream/maps/daily". */
static void keep_own_passings(json_t *row, enum group group)
{
    json_t *passings = json_object_get(row, group_names[group]);
    const char *name = NULL;
    json_t *amount = NULL;
    void *next = NULL;
    json_object_foreach_safe(passings, next, name, amount)
    {
        if (strchr(name, '/') && !g_str_has_prefix(name, "key/"))
            json_object_del(passings, name);
    }
    if (json_object_size(passings) == 0)
        json_object_del(row, group_names[group]);
}

static void keep_own_figures(json_t *row, bool with_dollars)
{
    for (size_t figure = 0; !with_dollars && figure < FIGURE_COUNT; figure++) {
        if (figure_info[figure].style == STYLE_MONEY)
            json_object_del(row, figure_info[figure].name);
    }
    keep_own_passings(row, GROUP_OVERAGE);
    keep_own_passings(row, GROUP_EXCESS);
}

static enum status own_usage(struct own_call *call, const struct query *query,
                             struct problem *problem)
{
    const struct facts *facts = call->facts;
    struct usage_request request = {.arena = call->arena,
                                    .policy = call->policy,
                                    .ledger = meter_ledger(call->meter),
                                    .query = query,
                                    .now_ms = meter_now(call->meter).time_ms,
                                    .caller = facts};
    g_autoptr(json_t) report = NULL;
    if (usage_report(&request, &report, problem) != OK)
        return problem->status;
    json_t *limits = json_array();
    bool with_dollars = add_own_limits(call, limits);
    json_t *rows = json_object_get(report, "rows");
    for (size_t index = 0; index < json_array_size(rows); index++)
        keep_own_figures(json_array_get(rows, index), with_dollars);
    keep_own_figures(json_object_get(report, "total"), with_dollars);
    struct slice plan = facts_plan(call->policy, facts);
    json_object_set_new(report, "tenant", json_from_slice(facts->tenant->owner.name));
    json_object_set_new(report, "plan", plan.length ? json_from_slice(plan) : json_null());
    json_object_set_new(report, "limits", limits);
    return usage_write(query, report, &call->body, &call->type, problem);
}

static const struct view {
    const char *method;
    const char *path; /* One that ends in a slash is followed by an id. */
    own_handler *handle;
    const char *const *parameters;
} views[] = {
    {"GET", "/_stint/usage", own_usage,
     (const char *const[]){"from", "to", "group_by", "timezone", "format", "key", "user", "route",
                           "model", NULL}},
    {"GET", QUEUE_PATH, own_queue_list, (const char *const[]){"state", "after", NULL}},
    {"GET", QUEUE_PATH "/", own_queue_get, NULL},
    {"DELETE", QUEUE_PATH "/", own_queue_cancel, NULL},
};

static bool is_at(const struct view *view, struct slice path)
{
    return g_str_has_suffix(view->path, "/") ? slice_starts_with(path, slice_of(view->path))
                                             : slice_equal(path, slice_of(view->path));
}

enum status own_answer(struct own_call *call, struct problem *problem)
{
    const struct request_head *request = call->request;
    struct slice method =
        slice_equal(request->method, SLICE("HEAD")) ? SLICE("GET") : request->method;
    struct buffer allowed = {.arena = call->arena};
    for (const struct view *view = views; view < views + COUNT_OF(views); view++) {
        if (!is_at(view, request->path))
            continue;
        struct query query;
        if (slice_equal(method, slice_of(view->method)))
            return query_read(call->arena, request->query, view->parameters, &query, problem)
                       ?: view->handle(call, &query, problem);
        buffer_format(&allowed, "%s%s", allowed.length ? ", " : "", view->method);
    }
    if (allowed.length == 0)
        return problem_set(problem, ERROR_NOT_FOUND, "there is no such path under /_stint/");
    headers_add(&call->headers, call->arena, SLICE("Allow"), buffer_slice(&allowed));
    return problem_set(problem, ERROR_METHOD, "this path takes %s", buffer_text(&allowed));
}
