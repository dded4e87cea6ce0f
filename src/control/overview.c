#include "control/overview.h"

#include <inttypes.h>

#include "control/usage.h"
#include "ledger/pulse.h"
#include "ledger/render.h"
#include "meter/turned_away.h"

static json_t *route_to_json(const struct route *route, bool with_upstream)
{
    return json_pack("{s:o,s:o,s:I,s:o}", "name", json_from_slice(route->owner.name), "match",
                     label_to_json(route->pattern.text), "cost", (json_int_t)route->cost,
                     "upstream", with_upstream ? label_to_json(route->upstream_name) : json_null());
}

struct slice proxy_url(const struct api_call *call)
{
    const struct settings *settings = &call->policy->site->settings;
    if (settings->customer_page.url.length)
        return settings->customer_page.url;
    return arena_format(call->arena, "%s://%s",
                        settings->listen.items[0].certificate_count ? "https" : "http",
                        listener_address(call->control->proxy_listeners[0]));
}

enum status api_site(struct api_call *call, G_GNUC_UNUSED struct problem *problem)
{
    const struct site *site = call->policy->site;
    json_t *routes = json_array();
    for (size_t index = 0; index < site->route_count; index++)
        json_array_append_new(
            routes, route_to_json(&site->routes[index], !principal_is_confined(&call->principal)));
    json_t *units = json_array();
    for (size_t index = 0; index < site->settings.units.count; index++)
        json_array_append_new(units, json_from_slice(site->settings.units.items[index]));
    call->json = json_pack(
        "{s:s,s:o,s:o,s:b,s:o,s:o,s:o,s:b,s:b,s:b}", "version", STINT_VERSION, "node",
        json_sprintf("%016" PRIx64, ledger_node(meter_ledger(call->control->meter))), "notice",
        label_to_json(site->settings.notice), "llm", site->has_llm_upstreams, "units", units,
        "routes", routes, "listen", json_from_slice(proxy_url(call)), "cache", site->has_caches,
        "stripe", site->settings.stripe.key.length > 0, "cluster", site->settings.cluster.enabled);
    return OK;
}

static enum status read_steps(const struct query *query, const char *name, int64_t step_ms,
                              int64_t *length_ms, struct problem *problem)
{
    struct slice text = query_get(query, name);
    if (text.length == 0 || (duration_parse(text, length_ms) && *length_ms > 0 &&
                             *length_ms <= PULSE_SPAN_MS && *length_ms % step_ms == 0))
        return OK;
    return problem_at(problem, ERROR_INVALID, name, "must be a multiple of %llds, and at most 1h",
                      (long long)(step_ms / SECOND_MS));
}

enum status api_live(struct api_call *call, struct problem *problem)
{
    struct usage_request request = usage_request_of(call);
    struct pulse_query query = {.now_ms = request.now_ms, .step_ms = PULSE_STEP_MS};
    if (usage_project(&request, &query.project, problem) != OK ||
        read_steps(&call->query, "step", PULSE_STEP_MS, &query.step_ms, problem) != OK)
        return problem->status;
    query.window_ms = MAX(15 * MINUTE_MS, query.step_ms);
    if (read_steps(&call->query, "window", query.step_ms, &query.window_ms, problem) != OK)
        return problem->status;
    call->json =
        json_pack("{s:I,s:o,s:o}", "step_ms", (json_int_t)query.step_ms, "as_of",
                  time_to_json(query.now_ms), "points", pulse_report(request.ledger, &query));
    return OK;
}

enum status api_refusals(struct api_call *call, struct problem *problem)
{
    struct usage_request request = usage_request_of(call);
    struct slice project;
    int64_t size = 0;
    if (usage_project(&request, &project, problem) != OK ||
        page_size(&call->query, &size, problem) != OK ||
        usage_check_tenant(&request, problem) != OK)
        return problem->status;
    call->json =
        json_pack("{s:o}", "items",
                  turned_away_list(meter_turned_away(call->control->meter),
                                   query_get(&call->query, "tenant"), project, (size_t)size));
    return OK;
}
