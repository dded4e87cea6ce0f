/* All that the customer page shows of one tenant. Members are copied by name, so a figure that is
 * added to reports or invoices does not reach a customer unless it is added here. */
#include "billing/invoice.h"
#include "control/control.h"
#include "control/own_page.h"
#include "control/usage.h"
#include "ledger/render.h"

enum { DAYS = 30, TOP_ROUTES = 5 };

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static json_t *copy_members(json_t *copy, const json_t *source, const char *const *names)
{
    for (; *names; names++)
        json_object_set_new(copy, *names,
                            json_incref(json_object_get(source, *names)) ?: json_integer(0));
    return copy;
}

struct account_view {
    struct own_call *call;
    const struct calendar *calendar;
    int64_t now_ms;
    struct period recent; /* The last days, up to the end of today. */
    bool with_dollars;
    json_t *json;
};

/* `row` may be NULL, for zeros. */
static json_t *add_figures(const struct account_view *view, json_t *object, const json_t *row)
{
    copy_members(object, row,
                 NAMES("requests", "credits", "refused", "errors_4xx", "errors_5xx", "input_tokens",
                       "output_tokens"));
    if (view->with_dollars)
        json_object_set_new(object, "usd",
                            json_incref(json_object_get(row, "usd")) ?: json_string("0"));
    return object;
}

/* In the tenant's zone. */
static json_t *date_to_json(const struct account_view *view, int64_t time_ms)
{
    struct buffer text = {.arena = view->call->arena};
    time_append(&text, time_to_local(view->calendar->zone, time_ms));
    return json_from_slice(slice_take(buffer_slice(&text), strlen("2027-01-31")));
}

static enum status read_usage(const struct account_view *view, struct period range,
                              const char *grouping, json_t **report, struct problem *problem)
{
    struct buffer text = {.arena = view->call->arena};
    buffer_format(&text, "active_users=false&%s&from=", grouping);
    time_append(&text, range.start_ms);
    buffer_append(&text, SLICE("&to="));
    time_append(&text, range.end_ms);
    struct query query;
    struct usage_request request = own_usage_request(view->call, &query);
    return query_read(text.arena, buffer_slice(&text), usage_parameters, &query, problem)
               ?: usage_report(&request, report, problem);
}

static enum status add_period(struct account_view *view, struct problem *problem)
{
    struct period month = calendar_period(view->calendar, PER_MONTH, view->now_ms);
    g_autoptr(json_t) report = NULL;
    if (read_usage(view, month, "", &report, problem) != OK)
        return problem->status;
    json_t *period =
        json_pack("{s:o,s:o,s:o}", "first_day", date_to_json(view, month.start_ms), "last_day",
                  date_to_json(view, month.end_ms - 1), "reset", time_to_json(month.end_ms));
    json_object_set_new(view->json, "period",
                        add_figures(view, period, json_object_get(report, "total")));
    return OK;
}

static enum status add_days(struct account_view *view, struct problem *problem)
{
    g_autoptr(json_t) report = NULL;
    if (read_usage(view, view->recent, "group_by=day", &report, problem) != OK)
        return problem->status;
    json_t *days = json_array();
    size_t next = 0;
    for (int64_t day_ms = view->recent.start_ms; day_ms < view->recent.end_ms;
         day_ms = calendar_period(view->calendar, PER_DAY, day_ms).end_ms) {
        json_t *date = date_to_json(view, day_ms);
        const json_t *row = json_array_get(json_object_get(report, "rows"), next);
        bool was_used =
            slice_starts_with(json_slice(json_object_get(row, "day")), json_slice(date));
        next += was_used;
        json_array_append_new(
            days, add_figures(view, json_pack("{s:o}", "date", date), was_used ? row : NULL));
    }
    json_object_set_new(view->json, "days", days);
    return OK;
}

/* `route` is NULL if it is no longer in the file. */
static json_t *route_to_json(struct slice name, const struct route *route)
{
    return json_pack("{s:o,s:o}", "route", json_from_slice(name), "match",
                     route ? label_to_json(route->pattern.text) : json_null());
}

static enum status add_top_routes(struct account_view *view, struct problem *problem)
{
    g_autoptr(json_t) report = NULL;
    if (read_usage(view, view->recent, "group_by=route&order_by=requests", &report, problem) != OK)
        return problem->status;
    const json_t *rows = json_object_get(report, "rows");
    json_t *top = json_array();
    for (size_t index = 0; index < MIN(json_array_size(rows), TOP_ROUTES); index++) {
        const json_t *row = json_array_get(rows, index);
        struct slice name = json_slice(json_object_get(row, "route"));
        json_t *route = route_to_json(name, site_route(view->call->policy->site, name));
        json_array_append_new(top, add_figures(view, route, row));
    }
    json_object_set_new(view->json, "top_routes", top);
    return OK;
}

/* In credits. A route's price is what the vendor pays. */
static json_t *costs_to_json(const struct site *site)
{
    struct texts listed = site->settings.customer_page.routes;
    json_t *costs = json_array();
    for (const struct route *route = site->routes; route < site->routes + site->route_count;
         route++) {
        if (listed.count ? !texts_include(listed, route->owner.name) : !route->needs_key)
            continue;
        json_t *item = route_to_json(route->owner.name, route);
        json_object_set_new(item, "cost", json_integer(route->cost));
        if (route->upstream && route->upstream->api != API_NONE)
            json_object_set_new(item, "tokens", json_true());
        json_array_append_new(costs, item);
    }
    return costs;
}

/* A line's quantity and markup would give away what providers charged. */
static enum status add_invoice(struct account_view *view, struct problem *problem)
{
    const struct own_call *call = view->call;
    g_autoptr(json_t) invoice = NULL;
    enum status status = invoice_at(call->control->billing, call->facts->tenant->owner.name,
                                    view->now_ms, &invoice, problem);
    if (status != OK)
        return status == ERROR_NOT_FOUND ? OK : status;
    const json_t *lines = json_object_get(invoice, "lines");
    json_t *shown = json_array();
    for (size_t index = 0; index < json_array_size(lines); index++)
        json_array_append_new(shown,
                              copy_members(json_object(), json_array_get(lines, index),
                                           NAMES("kind", "description", "currency", "amount")));
    json_object_set_new(view->json, "invoice",
                        copy_members(json_pack("{s:o}", "lines", shown), invoice, NAMES("total")));
    return OK;
}

/* The rest of a URL may be a secret. */
static json_t *channel_to_json(const struct channel *channel)
{
    static const char *const media[MEDIUM_COUNT] = {"webhook", "slack", "email"};
    json_t *places = json_array();
    for (size_t index = 0; index < channel->addresses.count; index++)
        json_array_append_new(places, json_from_slice(channel->addresses.items[index]));
    g_autofree char *host = channel->medium == MEDIUM_WEBHOOK ? url_host(channel->url) : NULL;
    if (host)
        json_array_append_new(places, json_from_slice(slice_of(host)));
    return json_pack("{s:o,s:s,s:o}", "name", json_from_slice(channel->name), "medium",
                     media[channel->medium], "to", places);
}

/* Not one of the tenant's users, nor a key that is handed to browsers. */
static bool speaks_for_tenant(const struct facts *facts)
{
    return facts->key ? !caller_is_public(facts) : facts->user.length == 0;
}

static enum status add_private_parts(struct account_view *view, struct problem *problem)
{
    const struct facts *facts = view->call->facts;
    if (!speaks_for_tenant(facts))
        return OK;
    struct channels channels = tenant_channels(facts->tenant);
    json_t *list = json_array();
    for (size_t index = 0; index < channels.count; index++)
        json_array_append_new(list, channel_to_json(&channels.items[index]));
    json_object_set_new(view->json, "channels", list);
    return add_invoice(view, problem);
}

static struct period last_days(const struct calendar *calendar, int64_t now_ms)
{
    struct period days = calendar_period(calendar, PER_DAY, now_ms);
    for (int count = 1; count < DAYS; count++)
        days.start_ms = calendar_period(calendar, PER_DAY, days.start_ms - 1).start_ms;
    return days;
}

enum status own_account(struct own_call *call, G_GNUC_UNUSED const struct query *query,
                        struct problem *problem)
{
    const struct calendar *calendar = &call->facts->tenant->owner.schedule->calendar;
    int64_t now_ms = meter_now(call->meter).time_ms;
    g_autoptr(json_t) json =
        json_pack("{s:s,s:o,s:n,s:n}", "timezone",
                  calendar->zone ? g_time_zone_get_identifier(calendar->zone) : "UTC", "costs",
                  costs_to_json(call->policy->site), "invoice", "channels");
    struct account_view view = {
        call, calendar, now_ms, last_days(calendar, now_ms), own_describe(call, json), json};
    if (add_period(&view, problem) != OK || add_days(&view, problem) != OK ||
        add_top_routes(&view, problem) != OK || add_private_parts(&view, problem) != OK)
        return problem->status;
    own_send(call, json_incref(json));
    return OK;
}
