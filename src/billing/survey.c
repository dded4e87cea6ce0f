#include "billing/survey.h"

static bool goes_on(const struct survey *survey)
{
    return survey->problem.status == OK && !*survey->stopping;
}

static void inspect(struct survey *survey, const struct binding *binding, const struct facts *facts)
{
    const struct limit *limit = binding->limit;
    struct claim claim;
    binding_claim(survey->herald->policy, binding, facts, survey->now_ms, &claim);
    survey->look(survey->context, &claim);
    struct sighting sighting = {SIGHT_USED, binding, &claim, facts, survey->now_ms};
    enum outlook outlook = survey->forecasts ? outlook_of(&sighting) : OUTLOOK_NONE;
    bool reached = survey->thresholds &&
                   thresholds_reached(&limit->thresholds, limit->rule.amount, claim.used) > 0;
    if ((!reached && !outlook) || !goes_on(survey))
        return;
    g_autofree struct gauge *gauge = gauge_copy(&sighting);
    if (outlook)
        gauge_raise_forecast(gauge, survey->herald, outlook);
    enum status status = OK;
    if (reached)
        status = gauge_raise_thresholds(gauge, survey->herald, survey->rations, &survey->problem);
    else if (herald_is_full(survey->herald))
        status = herald_flush(survey->herald, &survey->problem);
    survey->problem.status = status;
}

void survey_call(struct survey *survey, const struct facts *facts)
{
    struct binding bindings[BINDINGS_MAX];
    size_t count = resolve_call(survey->herald->policy, facts, bindings);
    for (const struct binding *binding = bindings; binding < bindings + count; binding++) {
        if (binding->limit->thresholds.count && !(binding->limit->each & EACH_IP))
            inspect(survey, binding, facts);
    }
}

static void inspect_routes(struct survey *survey, const struct binding *binding, struct facts facts)
{
    const struct site *site = survey->herald->policy->site;
    if (!(binding->limit->each & EACH_ROUTE) || facts.route) {
        inspect(survey, binding, &facts);
        return;
    }
    for (facts.route = site->routes; facts.route < site->routes + site->route_count; facts.route++)
        inspect(survey, binding, &facts);
}

static void inspect_keys(struct survey *survey, const struct binding *binding, struct facts facts)
{
    inspect_routes(survey, binding, facts);
    if (!(binding->limit->each & EACH_KEY) || facts.key)
        return;
    const struct map *keys = &survey->herald->policy->owners[SCOPE_KEY];
    struct map_walk walk = map_walk_under(facts.tenant->owner.id);
    while ((facts.key = (const struct key *)map_next(keys, &walk)))
        inspect_routes(survey, binding, facts);
}

static bool is_listable(const struct binding *binding)
{
    return binding->limit->thresholds.count && !(binding->limit->each & EACH_UNBOUNDED);
}

static bool is_per_caller(const struct binding *binding)
{
    return binding->limit->each & (EACH_TENANT | EACH_KEY);
}

/* Limits that have a counter for each caller are met from the caller's side. Those of the site's
 * owners are left in `shared` for that. */
static void inspect_owner(struct survey *survey, const struct owner *owner, struct facts facts,
                          GArray *shared)
{
    struct binding bindings[OWNER_BINDINGS_MAX];
    size_t count = resolve_owner(survey->herald->policy, owner, bindings);
    for (const struct binding *binding = bindings; binding < bindings + count; binding++) {
        if (!is_listable(binding))
            continue;
        if (!is_per_caller(binding) || owner->scope == SCOPE_KEY)
            inspect_routes(survey, binding, facts);
        else if (shared)
            g_array_append_vals(shared, binding, 1);
    }
}

static void inspect_tenant(struct survey *survey, const struct tenant *tenant, const GArray *shared)
{
    struct facts facts = {.tenant = tenant};
    struct binding bindings[BINDINGS_MAX];
    size_t count = resolve_account(survey->herald->policy, &facts, bindings);
    for (const struct binding *binding = bindings; binding < bindings + count; binding++) {
        if (is_listable(binding) && (binding->owner == &tenant->owner || is_per_caller(binding)))
            inspect_keys(survey, binding, facts);
    }
    for (guint index = 0; index < shared->len; index++) {
        const struct binding *binding = &g_array_index(shared, struct binding, index);
        facts.route = binding->owner->scope == SCOPE_ROUTE ? (const void *)binding->owner : NULL;
        inspect_keys(survey, binding, facts);
    }
}

void survey_all(struct survey *survey)
{
    const struct policy *policy = survey->herald->policy;
    const struct site *site = policy->site;
    g_autoptr(GArray) shared = g_array_new(false, false, sizeof(struct binding));
    inspect_owner(survey, &site->global, (struct facts){0}, shared);
    inspect_owner(survey, &site->anonymous, (struct facts){0}, NULL);
    for (size_t index = 0; index < site->upstream_count; index++)
        inspect_owner(survey, &site->upstreams[index].owner, (struct facts){0}, shared);
    for (const struct route *route = site->routes; route < site->routes + site->route_count;
         route++) {
        inspect_owner(survey, &route->owner, (struct facts){.route = route}, shared);
        inspect_owner(survey, &route->anonymous, (struct facts){.route = route}, NULL);
    }
    const struct owner *owner = NULL;
    for (struct map_walk walk = {0}; (owner = map_next(&policy->owners[SCOPE_PROJECT], &walk));)
        inspect_owner(survey, owner, (struct facts){0}, NULL);
    for (struct map_walk walk = {0};
         goes_on(survey) && (owner = map_next(&policy->owners[SCOPE_TENANT], &walk));)
        inspect_tenant(survey, (const struct tenant *)owner, shared);
    for (struct map_walk walk = {0};
         goes_on(survey) && (owner = map_next(&policy->owners[SCOPE_KEY], &walk));) {
        const struct key *key = (const struct key *)owner;
        if (owner->limits.count || id_is_set(owner->plan.id))
            inspect_owner(survey, owner,
                          (struct facts){.tenant = policy_tenant(policy, key->tenant), .key = key},
                          NULL);
    }
}
