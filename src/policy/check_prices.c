/* A model is listed where a route's or a limit's `models`, or an `allow_models`, names it without a
 * star. Any other can only be caught when it is called. */
#include "base/clock.h"
#include "llm/price.h"
#include "policy/models.h"

struct search {
    const struct policy *policy;
    const struct owner *owner; /* The one being checked. */
    struct facts facts;
    const struct binding *budget;
    struct problem *problem;
};

/* Points the facts at the route, and says whether a call for the model could go that way and meet
 * the budget there. */
static bool meets_budget(struct search *search, const struct route *route, struct slice model)
{
    const struct limit *limit = search->budget->limit;
    const struct owner *holder = search->budget->owner;
    struct facts *facts = &search->facts;
    struct call_terms terms;
    facts->route = route;
    facts->upstream = route->upstream;
    facts->model = model;
    call_terms_find(search->policy, facts, &terms);
    const struct model_terms *own = search->owner->model_terms;
    return route->upstream && route->upstream->api != API_NONE && route->enforce &&
           (holder->scope != SCOPE_ROUTE || holder == &route->owner ||
            holder == &route->anonymous) &&
           (holder->scope != SCOPE_UPSTREAM || holder == &route->upstream->owner) &&
           (!facts->key || !facts->key->terms->routes.count ||
            texts_include(facts->key->terms->routes, route->owner.name)) &&
           (!route->models.count || models_include(route->models, model)) &&
           limit_covers(limit, facts) && call_terms_allow(&terms, model) &&
           call_terms_allow(&(struct call_terms){{own}, own != NULL}, model) &&
           binding_needs_price(search->policy, search->budget, facts);
}

/* A name that no one route lists may be meant for any of them, so one price is enough. */
static bool lacks_price(struct search *search, const struct route *routes, size_t count,
                        struct slice model)
{
    bool is_met = false;
    for (const struct route *route = routes; route < routes + count; route++) {
        if (!meets_budget(search, route, model))
            continue;
        if (model_is_priced(policy_model(search->policy, route->upstream, model), false,
                            clock_wall_ms()))
            return false;
        is_met = true;
    }
    return is_met;
}

static bool check_list(struct search *search, const struct route *routes, size_t count,
                       struct texts models)
{
    for (const struct slice *model = models.items; model < models.items + models.count; model++) {
        if (slice_contains(*model, SLICE("*")) || !lacks_price(search, routes, count, *model))
            continue;
        struct problem *problem = search->problem;
        problem_unpriced(problem, *model, search->budget->limit);
        problem->status = ERROR_INVALID;
        if (search->budget->owner == search->owner && !search->budget->plan)
            g_snprintf(problem->field, sizeof problem->field, "limits.%s",
                       search->budget->limit->name.data);
        return false;
    }
    return true;
}

static struct texts allowed_by(const struct owner *owner)
{
    return owner && owner->model_terms ? owner->model_terms->allowed : (struct texts){0};
}

static bool check_own_budget(struct search *search)
{
    const struct site *site = search->policy->site;
    for (const struct route *route = site->routes; route < site->routes + site->route_count;
         route++) {
        if (!check_list(search, route, 1, route->models) ||
            !check_list(search, route, 1, allowed_by(&route->owner)) ||
            !check_list(search, route, 1, allowed_by((const struct owner *)route->upstream)))
            return false;
    }
    return check_list(search, site->routes, site->route_count, search->budget->limit->models) &&
           check_list(search, site->routes, site->route_count, allowed_by(search->owner)) &&
           check_list(search, site->routes, site->route_count, allowed_by(&site->global));
}

static bool check_own_budgets(struct search *search)
{
    const struct owner *owner = search->owner;
    for (size_t index = 0; index < owner->limits.count; index++) {
        struct binding budget = {owner, &owner->limits.items[index], .schedule = owner->schedule};
        search->budget = &budget;
        bool good = budget.limit->unit != UNIT_USD || check_own_budget(search);
        search->budget = NULL;
        if (!good)
            return false;
    }
    return true;
}

static bool check_list_on_route(struct search *search, const struct route *route,
                                struct slice model)
{
    const struct site *site = search->policy->site;
    struct binding budgets[BINDINGS_MAX];
    search->facts.route = route;
    search->facts.upstream = route->upstream;
    search->facts.model = model;
    size_t count = resolve_call(search->policy, &search->facts, budgets);
    bool good = true;
    for (size_t index = 0; good && index < count; index++) {
        search->budget = &budgets[index];
        good = budgets[index].limit->unit != UNIT_USD ||
               check_list(search, site->routes, site->route_count, (struct texts){&model, 1});
    }
    search->budget = NULL;
    return good;
}

/* What a tenant or key may call, against the budgets that it spends from. */
static bool check_callers_lists(struct search *search)
{
    const struct site *site = search->policy->site;
    struct call_terms terms;
    search->facts = (struct facts){.tenant = search->facts.tenant, .key = search->facts.key};
    call_terms_find(search->policy, &search->facts, &terms);
    for (size_t index = 0; index < terms.count; index++) {
        struct texts models = terms.items[index]->allowed;
        for (size_t pair = 0; pair < models.count * site->route_count; pair++) {
            const struct route *route = &site->routes[pair / models.count];
            struct slice model = models.items[pair % models.count];
            if (route->upstream && route->upstream->api != API_NONE &&
                !model_is_priced(policy_model(search->policy, route->upstream, model), false,
                                 clock_wall_ms()) &&
                !check_list_on_route(search, route, model))
                return false;
        }
    }
    return true;
}

static bool check_caller(struct search *search)
{
    const struct policy *policy = search->policy;
    if (!check_callers_lists(search))
        return false;
    struct map_walk walk = map_walk_under(search->owner->id);
    while (search->owner->scope == SCOPE_TENANT &&
           (search->facts.key = (const struct key *)map_next(&policy->owners[SCOPE_KEY], &walk))) {
        if (search->facts.key->owner.model_terms && !check_callers_lists(search))
            return false;
    }
    return true;
}

enum status models_check_prices(const struct policy *policy, const struct owner *owner,
                                struct problem *problem)
{
    if (!policy->site->has_llm_upstreams)
        return OK;
    struct search search = {policy, owner, .problem = problem};
    if (owner->scope == SCOPE_TENANT)
        search.facts.tenant = (const struct tenant *)owner;
    if (owner->scope == SCOPE_KEY) {
        search.facts.key = (const struct key *)owner;
        search.facts.tenant = policy_tenant(policy, search.facts.key->tenant);
    }
    return check_own_budgets(&search) && (!search.facts.tenant || check_caller(&search))
               ? OK
               : problem->status;
}
