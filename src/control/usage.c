#include "control/usage.h"

#include "control/api.h"
#include "control/csv.h"
#include "ledger/ranking.h"
#include "policy/reader.h"

#define AS_NAME(id, name) name,
#define SHARED_PARAMETERS LABELS(AS_NAME) "from", "to", "timezone", "descendants", "format"
const char *const usage_parameters[] = {SHARED_PARAMETERS, "group_by",     "order_by", "limit",
                                        "offset",          "active_users", NULL};
const char *const event_parameters[] = {SHARED_PARAMETERS, "kind", "node", "after", "limit", NULL};

/* The labels, and then the lengths of time. */
static const char *const groupings[] = {LABELS(AS_NAME) "hour", "day", "period", NULL};
static const enum per grouping_pers[] = {PER_HOUR, PER_DAY, PER_MONTH};

static enum status read_grouping(struct slice list, struct report_query *report,
                                 struct problem *problem)
{
    struct reader reader = {.problem = problem, .path = "group_by"};
    while (list.length) {
        unsigned chosen = 0;
        if (!parse_choice(&reader, slice_trim(slice_cut(&list, ',')), groupings, &chosen))
            return problem->status;
        if (chosen < LABEL_COUNT) {
            report->by_label[chosen] = true;
            continue;
        }
        if (report->by_time)
            return problem_at(problem, ERROR_INVALID, "group_by",
                              "choose one of hour, day and period");
        report->by_time = true;
        report->time_name = groupings[chosen];
        report->per = grouping_pers[chosen - LABEL_COUNT];
    }
    return OK;
}

static struct slice tenant_name(const struct usage_request *request)
{
    return request->caller ? request->caller->tenant->owner.name
                           : query_get(request->query, "tenant");
}

/* NULL also for one that is out of reach, whose calendar must not show. */
static const struct tenant *find_tenant(const struct usage_request *request)
{
    const struct tenant *tenant = policy_tenant_named(request->policy, tenant_name(request));
    return principal_reach(request->policy, &(struct principal){.project = request->project},
                           (const struct owner *)tenant) == REACH_NONE
               ? NULL
               : tenant;
}

enum status usage_project(const struct usage_request *request, struct slice *out,
                          struct problem *problem)
{
    struct slice asked = query_get(request->query, "project");
    *out = request->project.name.length ? request->project.name : asked;
    if (asked.length == 0 || slice_equal(asked, *out))
        return OK;
    return problem_at(problem, ERROR_NOT_FOUND, "project", "there is no project \"%s\"",
                      asked.data);
}

static enum status confine(const struct usage_request *request, struct report_query *report,
                           struct problem *problem)
{
    struct slice *labels = report->filter.labels;
    const struct facts *caller = request->caller;
    if (caller && (report->by_label[LABEL_PROJECT] || report->by_label[LABEL_UPSTREAM]))
        return problem_at(problem, ERROR_INVALID, "group_by", "cannot be project or upstream here");
    if (caller && caller_is_public(caller)) {
        struct slice own = caller->key->owner.name;
        if (report->by_label[LABEL_USER] || labels[LABEL_USER].length ||
            (labels[LABEL_KEY].length && !slice_equal(labels[LABEL_KEY], own)))
            return problem_set(problem, ERROR_FORBIDDEN,
                               "a key for browsers shows no user and no other key");
        labels[LABEL_KEY] = own;
    }
    if (caller && !caller->key && caller->user.length) {
        if (labels[LABEL_USER].length && !slice_equal(labels[LABEL_USER], caller->user))
            return problem_at(problem, ERROR_FORBIDDEN, "user", "a token shows only its own user");
        labels[LABEL_USER] = caller->user;
    }
    return usage_project(request, &labels[LABEL_PROJECT], problem);
}

static enum status read_tenants(const struct usage_request *request, const struct tenant *tenant,
                                struct usage_filter *filter, struct problem *problem)
{
    struct slice name = tenant_name(request);
    bool with_descendants = !request->caller;
    if (query_flag(request->query, "descendants", &with_descendants, problem) != OK)
        return problem->status;
    if (name.length == 0)
        return OK;
    g_autoptr(GPtrArray) descendants = g_ptr_array_new();
    if (tenant && with_descendants)
        policy_descendants(request->policy, tenant, descendants);
    struct slice *names = ARENA_NEW(request->arena, struct slice, descendants->len + 1);
    filter->tenants = names;
    names[filter->tenant_count++] = name;
    for (guint index = 0; index < descendants->len; index++)
        names[filter->tenant_count++] = ((const struct owner *)descendants->pdata[index])->name;
    return OK;
}

static enum status read_range(const struct usage_request *request, struct report_query *report,
                              struct problem *problem)
{
    const struct calendar *calendar = report->calendar;
    struct usage_filter *filter = &report->filter;
    filter->to_ms = calendar_period(calendar, PER_MONTH, request->now_ms).end_ms;
    if (query_time(request->query, "to", calendar->zone, &filter->to_ms, problem) != OK)
        return problem->status;
    filter->from_ms =
        calendar_period(calendar, PER_MONTH, MIN(filter->to_ms - 1, request->now_ms)).start_ms;
    if (query_time(request->query, "from", calendar->zone, &filter->from_ms, problem) != OK)
        return problem->status;
    if (query_get(request->query, "to").length == 0 && filter->from_ms >= filter->to_ms)
        filter->to_ms = calendar_period(calendar, PER_MONTH, filter->from_ms).end_ms;
    if (filter->from_ms >= filter->to_ms)
        return problem_at(problem, ERROR_INVALID, "to",
                          "must be after from, since it is not included");
    return OK;
}

static enum status read_query(const struct usage_request *request, struct report_query *report,
                              struct problem *problem)
{
    const struct tenant *tenant = find_tenant(request);
    static struct calendar utc;
    const struct query *query = request->query;
    unsigned in_utc = false;
    if (query_choice(query, "timezone", (const char *const[]){"tenant", "utc", NULL}, &in_utc,
                     problem) != OK)
        return problem->status;
    report->calendar = tenant && !in_utc ? &tenant->owner.schedule->calendar : &utc;
    report->units = request->policy->site->settings.units.items;
    report->unit_count = request->policy->site->settings.units.count;
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (label != LABEL_TENANT)
            report->filter.labels[label] = query_get(query, label_names[label]);
    }
    if (read_grouping(query_get(query, "group_by"), report, problem) != OK ||
        read_tenants(request, tenant, &report->filter, problem) != OK ||
        confine(request, report, problem) != OK)
        return problem->status;
    return read_range(request, report, problem);
}

enum status usage_filter_read(const struct usage_request *request, struct usage_filter *out,
                              struct problem *problem)
{
    struct report_query report = {0};
    enum status status = read_query(request, &report, problem);
    *out = report.filter;
    return status;
}

enum status usage_check_tenant(const struct usage_request *request, struct problem *problem)
{
    struct slice name = tenant_name(request);
    if (name.length == 0 || find_tenant(request))
        return OK;
    return problem_at(problem, ERROR_NOT_FOUND, "tenant", "there is no tenant \"%s\"", name.data);
}

#define FIGURE_BIT(figure) (UINT64_C(1) << (figure))

static enum status read_order(const struct query *query, uint64_t *order, struct problem *problem)
{
    const char *words[FIGURE_COUNT + 3] = {"tokens", "errors"};
    uint64_t orders[FIGURE_COUNT + 3] = {
        FIGURE_BIT(FIGURE_INPUT_TOKENS) | FIGURE_BIT(FIGURE_OUTPUT_TOKENS),
        FIGURE_BIT(FIGURE_ERRORS_4XX) | FIGURE_BIT(FIGURE_ERRORS_5XX)};
    unsigned count = 2;
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figure_info[figure].style == STYLE_HIDDEN)
            continue;
        words[count] = figure_info[figure].name;
        orders[count++] = FIGURE_BIT(figure);
    }
    unsigned chosen = count;
    enum status status = query_choice(query, "order_by", words, &chosen, problem);
    *order = orders[chosen];
    return status;
}

static enum status read_paging(const struct query *query, struct report_query *report,
                               struct problem *problem)
{
    enum { PAGE_MAX = 1000, OFFSET_MAX = 10000000 };
    int64_t limit = 0;
    int64_t offset = 0;
    bool counts_users = true;
    if (read_order(query, &report->order, problem) != OK ||
        query_count(query, "limit", 1, PAGE_MAX, &limit, problem) != OK ||
        query_count(query, "offset", 0, OFFSET_MAX, &offset, problem) != OK ||
        query_flag(query, "active_users", &counts_users, problem) != OK)
        return problem->status;
    report->limit = (size_t)limit;
    report->offset = (size_t)offset;
    report->skips_users = !counts_users;
    return OK;
}

enum status usage_report(const struct usage_request *request, json_t **out, struct problem *problem)
{
    struct report_query report = {0};
    if (read_query(request, &report, problem) != OK ||
        read_paging(request->query, &report, problem) != OK)
        return problem->status;
    /* Rollups cannot be split, so the range grows to whole ones, and the report says what it was.
     */
    report.filter.from_ms = calendar_rollup(report.calendar, report.filter.from_ms).start_ms;
    report.filter.to_ms = calendar_rollup(report.calendar, report.filter.to_ms - 1).end_ms;
    if (report_ranked(request->ledger, &report, out, problem) != OK)
        return problem->status;
    if (json_array_size(json_object_get(*out, "rows")) > 0 ||
        json_integer_value(json_object_get(*out, "row_count")) > 0 ||
        usage_check_tenant(request, problem) == OK)
        return OK;
    g_clear_pointer(out, json_decref);
    return problem->status;
}

enum status usage_write(const struct query *query, json_t *report, struct buffer *out,
                        struct slice *type, struct problem *problem)
{
    unsigned as_csv = false;
    if (query_choice(query, "format", (const char *const[]){"json", "csv", NULL}, &as_csv,
                     problem) != OK)
        return problem->status;
    *type = as_csv ? CSV_TYPE : SLICE("application/json");
    if (!as_csv) {
        json_append(out, report);
        buffer_append_byte(out, '\n');
        return OK;
    }
    return csv_append_report(out, report, problem);
}

struct usage_request usage_request_of(const struct api_call *call)
{
    struct meter *meter = call->control->meter;
    return (struct usage_request){.arena = call->arena,
                                  .policy = call->policy,
                                  .ledger = meter_ledger(meter),
                                  .query = &call->query,
                                  .now_ms = meter_now(meter).time_ms,
                                  .project = call->principal.project};
}

enum status api_usage(struct api_call *call, struct problem *problem)
{
    struct usage_request request = usage_request_of(call);
    g_autoptr(json_t) report = NULL;
    if (usage_report(&request, &report, problem) != OK)
        return problem->status;
    return usage_write(&call->query, report, &call->text, &call->type, problem);
}
