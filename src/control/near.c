/* The quotas that are fullest, and those of them that one route has spent. */
#include <math.h>

#include "base/amount.h"
#include "control/overview.h"
#include "control/usage.h"
#include "ledger/labels.h"
#include "ledger/totals.h"
#include "meter/charging.h"
#include "meter/readings.h"

/* How many of the fullest quotas have their usage read by route. */
enum { EXAMINED_MAX = 200 };

struct fill {
    struct binding binding;
    const struct tenant *tenant;
    const struct key *key;
    struct period period;
    double percent;
};

struct search {
    const struct api_call *call;
    struct slice project; /* Empty for all. */
    int64_t now_ms;
    int64_t least_percent;
    bool (*considers)(const struct binding *binding);
    guint wanted;
    GArray *fills;   /* The fullest so far, and at most twice as many as are wanted. */
    struct fill bar; /* Whatever comes after it cannot be among them. Zeroed at first. */
    json_int_t count;
};

static double percent_of(int64_t amount, const struct binding *binding)
{
    return 100 * (double)amount / (double)binding->limit->rule.amount;
}

/* Down, so that 100 means spent. */
static json_t *percent_to_json(double percent)
{
    return json_real(floor(percent * 10) / 10);
}

static struct slice name_of(const struct fill *fill)
{
    return fill->tenant ? fill->tenant->owner.name : fill->binding.owner->name;
}

static int compare_fills(const void *left, const void *right)
{
    const struct fill *first = left;
    const struct fill *second = right;
    if (first->percent != second->percent)
        return first->percent > second->percent ? -1 : 1;
    return slice_compare(name_of(first), name_of(second))
               ?: slice_compare(first->binding.limit->name, second->binding.limit->name);
}

static void keep_fullest(struct search *search)
{
    g_array_sort(search->fills, compare_fills);
    g_array_set_size(search->fills, MIN(search->fills->len, search->wanted));
}

static void look_at(struct search *search, const struct binding *binding, const struct facts *facts)
{
    struct claim claim;
    binding_claim(search->call->policy, binding, facts, search->now_ms, &claim);
    meter_look(search->call->control->meter, &claim);
    struct fill fill = {*binding, facts->tenant, facts->key, claim.period,
                        percent_of(claim.used, binding)};
    if (claim.used <= 0 || fill.percent < (double)search->least_percent)
        return;
    search->count++;
    if (compare_fills(&fill, &search->bar) > 0)
        return;
    g_array_append_val(search->fills, fill);
    if (search->fills->len == 2 * search->wanted) {
        keep_fullest(search);
        search->bar = g_array_index(search->fills, struct fill, search->wanted - 1);
    }
}

/* A limit with a counter for each tenant is met from the tenant's side, whoever owns it. */
static void look_through(struct search *search, const struct owner *owner, struct facts facts)
{
    bool is_borrowed = facts.tenant && !facts.key && owner != &facts.tenant->owner;
    struct binding bindings[OWNER_BINDINGS_MAX];
    size_t count = resolve_owner(search->call->policy, owner, bindings);
    for (const struct binding *binding = bindings; binding < bindings + count; binding++) {
        const struct limit *limit = binding->limit;
        bool has_counter =
            limit->each == EACH_TENANT ? facts.tenant != NULL : !limit->each && !is_borrowed;
        if (has_counter && limit->rule.amount > 0 && search->considers(binding))
            look_at(search, binding, &facts);
    }
}

static bool look_at_owner(struct search *search, const struct owner *owner, struct facts facts)
{
    if (search->project.length &&
        !slice_equal(search->project, policy_project_of(search->call->policy, owner).name))
        return false;
    look_through(search, owner, facts);
    return true;
}

static void look_at_tenants(struct search *search)
{
    const struct policy *policy = search->call->policy;
    const struct owner *owner = NULL;
    for (struct map_walk walk = {0}; (owner = map_next(&policy->owners[SCOPE_TENANT], &walk));) {
        struct facts facts = {.tenant = (const struct tenant *)owner};
        if (!look_at_owner(search, owner, facts))
            continue;
        const struct owner *project = policy_owner(policy, SCOPE_PROJECT, facts.tenant->project.id);
        if (project)
            look_through(search, project, facts);
        look_through(search, &policy->site->global, facts);
    }
}

static void look_at_other_owners(struct search *search)
{
    const struct policy *policy = search->call->policy;
    const struct owner *owner = NULL;
    for (struct map_walk walk = {0}; (owner = map_next(&policy->owners[SCOPE_KEY], &walk));) {
        const struct key *key = (const struct key *)owner;
        if (owner->limits.count || id_is_set(owner->plan.id))
            look_at_owner(search, owner,
                          (struct facts){.tenant = policy_tenant(policy, key->tenant), .key = key});
    }
    for (struct map_walk walk = {0}; (owner = map_next(&policy->owners[SCOPE_PROJECT], &walk));)
        look_at_owner(search, owner, (struct facts){0});
    const struct site *site = policy->site;
    for (size_t index = 0; index < site->upstream_count; index++)
        look_at_owner(search, &site->upstreams[index].owner, (struct facts){0});
    for (size_t index = 0; index < site->route_count; index++)
        look_at_owner(search, &site->routes[index].owner, (struct facts){0});
    look_at_owner(search, &site->global, (struct facts){0});
    look_at_owner(search, &site->anonymous, (struct facts){0});
}

static json_t *fill_to_json(const struct api_call *call, const struct fill *fill)
{
    g_autoptr(json_t) readings = json_array();
    readings_add(readings, call->control->meter, call->policy, &fill->binding, 1,
                 &(struct facts){.tenant = fill->tenant, .key = fill->key}, 0);
    json_t *item = json_incref(json_array_get(readings, 0));
    json_object_set_new(item, "tenant",
                        fill->tenant ? json_from_slice(fill->tenant->owner.name) : json_null());
    json_object_set_new(item, "key",
                        fill->key ? json_from_slice(fill->key->owner.name) : json_null());
    json_object_set_new(item, "percent", percent_to_json(fill->percent));
    return item;
}

/* `threshold` names the parameter that gives the least percentage. */
static enum status begin_search(struct search *search, const char *threshold, int64_t *size,
                                struct problem *problem)
{
    struct usage_request request = usage_request_of(search->call);
    search->now_ms = request.now_ms;
    if (usage_project(&request, &search->project, problem) != OK ||
        query_count(request.query, threshold, 0, 100, &search->least_percent, problem) != OK)
        return problem->status;
    return page_size(request.query, size, problem);
}

static bool is_quota(const struct binding *binding)
{
    return rule_is_quota(&binding->limit->rule);
}

enum status api_limits_near(struct api_call *call, struct problem *problem)
{
    g_autoptr(GArray) fills = g_array_new(false, false, sizeof(struct fill));
    struct search search = {call, .least_percent = 80, .considers = is_quota, .fills = fills};
    int64_t size = 0;
    if (begin_search(&search, "percent", &size, problem) != OK)
        return problem->status;
    search.wanted = (guint)size;
    look_at_tenants(&search);
    look_at_other_owners(&search);
    keep_fullest(&search);
    json_t *items = json_array();
    for (guint index = 0; index < fills->len; index++)
        json_array_append_new(items, fill_to_json(call, &g_array_index(fills, struct fill, index)));
    call->json = json_pack("{s:I,s:o}", "count", search.count, "items", items);
    return OK;
}

/* Rollups can account for it, and it is not meant for one route anyway. */
static bool can_be_concentrated(const struct binding *binding)
{
    const struct limit *limit = binding->limit;
    return limit->rule.form == FORM_QUOTA && limit->rule.per >= PER_HOUR &&
           limit->unit != UNIT_USERS && limit->routes.count != 1;
}

struct split {
    const struct policy *policy;
    const struct fill *fill;
    int64_t *by_route; /* In the order of the site's routes. */
};

static void add_to_split(void *context, const struct usage_row *row)
{
    const struct split *split = context;
    struct facts facts = facts_of_labels(split->policy, row->labels);
    if (!facts.route || !limit_covers(split->fill->binding.limit, &facts))
        return;
    int64_t *sum = &split->by_route[facts.route - split->policy->site->routes];
    *sum = amount_add(*sum, charging_from_rollup(&split->fill->binding, row));
}

/* NULL unless its busiest route has spent more than `share` percent. */
static json_t *split_to_json(const struct api_call *call, const struct split *split, int64_t share)
{
    const struct site *site = call->policy->site;
    const struct binding *binding = &split->fill->binding;
    size_t busiest = 0;
    for (size_t index = 1; index < site->route_count; index++)
        busiest = split->by_route[index] > split->by_route[busiest] ? index : busiest;
    double percent = percent_of(split->by_route[busiest], binding);
    if (percent <= (double)share)
        return NULL;
    json_t *item = fill_to_json(call, split->fill);
    json_object_set_new(item, "route", json_from_slice(site->routes[busiest].owner.name));
    json_object_set_new(item, "route_used",
                        amount_to_json(split->by_route[busiest], binding->limit->unit == UNIT_USD));
    json_object_set_new(item, "route_percent", percent_to_json(percent));
    return item;
}

enum status api_limits_concentrated(struct api_call *call, struct problem *problem)
{
    g_autoptr(GArray) fills = g_array_new(false, false, sizeof(struct fill));
    struct search search = {call, .least_percent = 50, .considers = can_be_concentrated,
                            .wanted = EXAMINED_MAX, .fills = fills};
    int64_t size = 0;
    if (begin_search(&search, "share", &size, problem) != OK)
        return problem->status;
    size_t route_count = call->policy->site->route_count;
    if (route_count > 1)
        look_at_tenants(&search);
    keep_fullest(&search);

    struct split splits[EXAMINED_MAX];
    struct tenant_span spans[EXAMINED_MAX];
    for (guint index = 0; index < fills->len; index++) {
        const struct fill *fill = &g_array_index(fills, struct fill, index);
        splits[index] =
            (struct split){call->policy, fill, ARENA_NEW(call->arena, int64_t, route_count)};
        spans[index] = (struct tenant_span){fill->tenant->owner.name, fill->period.start_ms,
                                            fill->period.end_ms, .context = &splits[index]};
    }
    if (fills->len && ledger_totals(meter_ledger(call->control->meter), spans, fills->len,
                                    add_to_split, problem) != OK)
        return problem->status;
    json_t *items = json_array();
    for (guint index = 0; index < fills->len && json_array_size(items) < (size_t)size; index++) {
        json_t *item = split_to_json(call, &splits[index], search.least_percent);
        if (item)
            json_array_append_new(items, item);
    }
    call->json = json_pack("{s:o}", "items", items);
    return OK;
}
