#include <math.h>

#include "base/amount.h"
#include "base/courtesy.h"
#include "ledger/coverage.h"
#include "ledger/render.h"
#include "ledger/view.h"
#include "store/standings.h"

/* A row takes some 3 KB as JSON values, and a pair of a row and a user 100 bytes. */
enum { ROWS_MAX = 250000, USERS_MAX = 5000000 };

struct row {
    struct rollup sums; /* Its key holds the grouped labels and the start of its period. */
    int64_t active_users;
    int64_t score;
};

struct report {
    const struct report_query *query;
    struct tenant_set tenants;
    struct table rows;
    struct table users; /* Keys alone: a row's address, or none for the total, a tenant, a user. */
    struct row total;
    struct period period; /* Of the last rollup. */
    bool pooled;          /* It need not tell tenants apart. */
    bool saw_users;
    bool too_large;
};

static struct row *row_for(struct report *report, const struct stored_rollup *rollup)
{
    const struct report_query *query = report->query;
    courtesy_step();
    if (report->too_large || !labels_match(&query->filter, rollup->labels))
        return NULL;
    struct slice labels[LABEL_COUNT];
    for (size_t label = 0; label < LABEL_COUNT; label++)
        labels[label] = query->by_label[label] ? rollup->labels[label] : SLICE("");
    if (query->by_time &&
        (rollup->bucket_ms < report->period.start_ms || rollup->bucket_ms >= report->period.end_ms))
        report->period = calendar_period(query->calendar, query->per, rollup->bucket_ms);
    char bytes[USAGE_KEY_MAX];
    struct slice key = usage_key_encode(bytes, report->period.start_ms, labels);
    if (query->only && !table_find(query->only, key))
        return NULL;
    struct row *row = table_find_or_add(&report->rows, key, sizeof *row);
    report->too_large = report->rows.count > ROWS_MAX;
    return row;
}

static bool has_active_user(const struct stored_rollup *rollup)
{
    return rollup->labels[LABEL_USER].length && rollup->calls > 0;
}

static bool count_user_in(struct report *report, struct row *row,
                          const struct stored_rollup *rollup)
{
    struct slice labels[LABEL_COUNT] = {
        [LABEL_TENANT] = rollup->labels[LABEL_TENANT], [LABEL_USER] = rollup->labels[LABEL_USER]};
    char bytes[USAGE_KEY_MAX];
    bool added = table_add_key(&report->users, usage_key_encode(bytes, (intptr_t)row, labels));
    row->active_users += added;
    report->too_large |= report->users.count > USERS_MAX;
    return added;
}

static void count_user(struct report *report, struct row *row, const struct stored_rollup *rollup)
{
    if (row && !report->query->skips_users && has_active_user(rollup) &&
        count_user_in(report, row, rollup))
        count_user_in(report, &report->total, rollup);
}

static struct row *add_sums(struct report *report, const struct stored_rollup *rollup)
{
    struct row *row = row_for(report, rollup);
    if (row)
        rollup_add_row(&report->rows, &row->sums, rollup);
    return row;
}

static void visit_detail(void *report, const struct stored_rollup *rollup)
{
    count_user(report, add_sums(report, rollup), rollup);
}

static void visit_summary(void *context, const struct stored_rollup *rollup)
{
    struct report *report = context;
    if (add_sums(report, rollup) && has_active_user(rollup))
        report->saw_users = true;
}

static void visit_user(void *report, const struct stored_rollup *rollup)
{
    count_user(report, row_for(report, rollup), rollup);
}

static bool needs_label(const struct report_query *query, enum label label)
{
    return query->by_label[label] || query->filter.labels[label].length;
}

/* Summaries do not say who the users were, so the details are read for that if there were any. */
static void read_range(struct report *report, struct view *view, enum level level, int64_t from_ms,
                       int64_t to_ms)
{
    struct rollup_range range = {.level = level, .from_ms = from_ms, .to_ms = to_ms};
    if (needs_label(report->query, LABEL_KEY) || needs_label(report->query, LABEL_USER)) {
        view_each_stored(view, &report->tenants, range, visit_detail, report);
        return;
    }
    report->saw_users = false;
    range.level = level | LEVEL_SUMMARY | (report->pooled ? LEVEL_POOLED : 0);
    view_each_stored(view, &report->tenants, range, visit_summary, report);
    range.level = level;
    range.users_only = true;
    if (report->saw_users && !report->query->skips_users)
        view_each_stored(view, &report->tenants, range, visit_user, report);
}

static bool day_is_in_one_row(const struct report_query *query, int64_t day_ms)
{
    return !query->by_time ||
           calendar_period(query->calendar, query->per, day_ms).end_ms >= day_ms + DAY_MS;
}

bool report_is_in_utc_hours(const struct report_query *query)
{
    const struct calendar *calendar = query->calendar;
    return query->filter.from_ms % HOUR_MS == 0 && query->filter.to_ms % HOUR_MS == 0 &&
           (!query->by_time || (!calendar->zone && calendar->anchor_local_ms % HOUR_MS == 0));
}

/* Daily rollups serve for each run of whole UTC days that no row's boundary cuts, and hourly ones
 * for the rest. */
static void read_stored(struct report *report, struct view *view)
{
    const struct report_query *query = report->query;
    int64_t from_ms = CLAMP(query->filter.from_ms, -BOOKS_TIME_MAX, BOOKS_TIME_MAX);
    int64_t to_ms = CLAMP(query->filter.to_ms, from_ms, BOOKS_TIME_MAX);
    report->pooled = report->tenants.everyone && !needs_label(query, LABEL_TENANT) &&
                     report_is_in_utc_hours(query) && books_all_pooled(&view->books);
    int64_t last_ms = slot_start(to_ms, DAY_MS);
    int64_t day_ms = books_next_day(&view->books, slot_start(from_ms + DAY_MS - 1, DAY_MS));
    while (day_ms < last_ms) {
        int64_t first_ms = day_ms;
        while (day_ms < last_ms && day_is_in_one_row(query, day_ms))
            day_ms = query->by_time ? books_next_day(&view->books, day_ms + DAY_MS) : last_ms;
        day_ms = MIN(day_ms, last_ms);
        if (day_ms > first_ms) {
            read_range(report, view, LEVEL_DETAIL, from_ms, first_ms);
            read_range(report, view, LEVEL_DAILY, first_ms, day_ms);
            from_ms = day_ms;
        }
        day_ms = books_next_day(&view->books, day_ms + DAY_MS);
    }
    read_range(report, view, LEVEL_DETAIL, from_ms, to_ms);
}

static json_t *local_time_to_json(GTimeZone *zone, int64_t time_ms)
{
    int64_t offset_minutes = (time_to_local(zone, time_ms) - time_ms) / MINUTE_MS;
    struct buffer text = {0};
    time_append(&text, time_ms + offset_minutes * MINUTE_MS);
    if (offset_minutes) {
        text.length -= strlen("Z");
        buffer_format(&text, "%c%02d:%02d", offset_minutes < 0 ? '-' : '+',
                      (int)ABS(offset_minutes) / 60, (int)ABS(offset_minutes) % 60);
    }
    json_t *value = json_from_slice(buffer_slice(&text));
    buffer_free(&text);
    return value;
}

/* To six places. */
static double error_rate(const struct rollup *sums)
{
    int64_t errors = amount_add(sums->figures[FIGURE_ERRORS_4XX], sums->figures[FIGURE_ERRORS_5XX]);
    if (sums->calls <= 0 || errors <= 0)
        return 0;
    return round(1e6 * (double)MIN(errors, sums->calls) / (double)sums->calls) / 1e6;
}

static void render_sums(json_t *object, const struct report_query *query, const struct row *row)
{
    const struct rollup *sums = &row->sums;
    render_figures(object, sums->figures, true);
    json_object_set_new(object, "error_rate", json_real(error_rate(sums)));
    json_object_set_new(object, "latency_ms", latencies_to_json(sums));
    if (!query->skips_users)
        json_object_set_new(object, "active_users", json_integer(row->active_users));
    render_named(object, sums->named, sums->named_count);
    for (size_t index = 0; index < query->unit_count; index++)
        render_named(object, &(struct named_amount){.name = query->units[index]}, 1);
}

static json_t *render_row(const struct report_query *query, const struct row *row)
{
    json_t *object = json_object();
    struct slice labels[LABEL_COUNT];
    int64_t start_ms = usage_key_decode(row->sums.key, labels);
    if (query->by_time)
        json_object_set_new(object, query->time_name,
                            local_time_to_json(query->calendar->zone, start_ms));
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (query->by_label[label])
            json_object_set_new(object, label_names[label], label_to_json(labels[label]));
    }
    render_sums(object, query, row);
    return object;
}

int64_t report_score(const struct report_query *query, const int64_t figures[FIGURE_COUNT])
{
    int64_t score = 0;
    for (uint64_t rest = query->order; rest; rest &= rest - 1)
        score = amount_add(score, figures[__builtin_ctzll(rest)]);
    return score;
}

static int compare_rows(const void *left, const void *right)
{
    courtesy_step();
    int64_t first = (*(struct row *const *)left)->score;
    int64_t second = (*(struct row *const *)right)->score;
    return first == second ? rollups_compare(left, right) : first > second ? -1 : 1;
}

static bool is_listed(const struct report_query *query, const struct row *row)
{
    if (!query->order)
        return true;
    struct slice labels[LABEL_COUNT];
    usage_key_decode(row->sums.key, labels);
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (query->by_label[label] && labels[label].length == 0)
            return false;
    }
    return row->score != 0;
}

static json_t *render_report(struct report *report, int64_t as_of_ms, bool partial)
{
    json_t *rows = json_array();
    struct buffer scratch = {0};
    const struct report_query *query = report->query;
    for (size_t index = 0; index < report->rows.count; index++) {
        struct row *row = report->rows.entries[index];
        row->score = report_score(query, row->sums.figures);
    }
    table_sort(&report->rows, compare_rows);
    size_t listed = 0;
    for (size_t index = 0; index < report->rows.count; index++) {
        const struct row *row = report->rows.entries[index];
        if (is_listed(query, row) && listed++ >= query->offset &&
            (!query->limit || json_array_size(rows) < query->limit))
            json_array_append_new(rows, render_row(query, row));
        struct stored_rollup sums = rollup_to_row(&row->sums, &scratch);
        rollup_add_row(&report->rows, &report->total.sums, &sums);
    }
    buffer_free(&scratch);
    json_t *total = json_object();
    render_sums(total, report->query, &report->total);
    const struct usage_filter *filter = &report->query->filter;
    json_t *whole = json_pack("{s:o,s:o,s:o,s:o,s:o,s:b}", "rows", rows, "total", total, "from",
                              time_to_json(filter->from_ms), "to", time_to_json(filter->to_ms),
                              "as_of", time_to_json(as_of_ms), "partial", partial);
    render_paging(whole, query, listed);
    return whole;
}

enum status report_usage(struct ledger *ledger, const struct report_query *query, json_t **out,
                         struct problem *problem)
{
    const struct usage_filter *filter = &query->filter;
    struct report report = {.query = query,
                            .tenants = tenant_set_of(filter->tenants, filter->tenant_count)};
    int64_t as_of_ms = clock_wall_ms();
    if (ledger->journal)
        refusals_flush(&ledger->refusals, ledger->journal, 0);
    struct view view;
    view_begin(&view, ledger);
    struct rollup_range range = {.from_ms = filter->from_ms, .to_ms = filter->to_ms};
    view_each_pending(&view, &report.tenants, range, visit_detail, &report);
    view_release(&view);
    view_each_parcelled(&view, &report.tenants, range, visit_detail, &report);
    read_stored(&report, &view);
    bool is_shared = ledger_is_shared(ledger);
    g_autoptr(GArray) behind = g_array_new(false, false, sizeof(struct node_record));
    if (is_shared)
        books_nodes_behind(&view.books, filter->from_ms, filter->to_ms, behind);
    enum status status = view_end(&view, problem);
    if (status == OK && report.too_large)
        status = problem_at(problem, ERROR_UNPROCESSABLE, "group_by",
                            "the report has more than %d rows or %d users; ask for a shorter "
                            "time, fewer tenants or fewer groups",
                            ROWS_MAX, USERS_MAX);
    if (status == OK)
        *out = render_report(&report, as_of_ms, view.behind);
    if (status == OK && is_shared)
        coverage_render(*out, behind, view.behind ? 0 : ledger_node(ledger), filter->to_ms,
                        as_of_ms);
    table_free(&report.rows);
    table_free(&report.users);
    table_free(&report.tenants.names);
    return status;
}
