#include "policy/models.h"

static bool pattern_matches(struct slice pattern, struct slice text)
{
    size_t at = 0;
    size_t after_star = 0;
    size_t resume = 0;
    for (size_t index = 0; index < text.length;) {
        if (at < pattern.length && pattern.data[at] == '*') {
            after_star = ++at;
            resume = index;
        } else if (at < pattern.length &&
                   g_ascii_tolower(pattern.data[at]) == g_ascii_tolower(text.data[index])) {
            at++;
            index++;
        } else if (after_star) {
            at = after_star;
            index = ++resume;
        } else {
            return false;
        }
    }
    while (at < pattern.length && pattern.data[at] == '*')
        at++;
    return at == pattern.length;
}

bool models_include(struct texts patterns, struct slice model)
{
    struct slice undated = patterns.count ? model_name_undated(model) : model;
    for (size_t index = 0; index < patterns.count; index++) {
        if (pattern_matches(patterns.items[index], model) ||
            (undated.length < model.length && pattern_matches(patterns.items[index], undated)))
            return true;
    }
    return false;
}

bool models_cover(struct texts patterns, struct slice model)
{
    for (; patterns.count && model.length; slice_cut(&model, '/')) {
        if (models_include(patterns, model))
            return true;
    }
    return false;
}

struct slice model_map_find(struct model_map map, struct slice model)
{
    struct slice found = {0};
    for (const struct model_mapping *item = map.items; item < map.items + map.count; item++) {
        if (slice_equal_folded(item->from, model))
            return item->to;
        if (!found.length && models_include((struct texts){&item->from, 1}, model))
            found = item->to;
    }
    return found;
}

static void add_terms(struct call_terms *out, const struct owner *owner)
{
    if (owner && owner->model_terms)
        out->items[out->count++] = owner->model_terms;
}

void call_terms_find(const struct policy *policy, const struct facts *facts, struct call_terms *out)
{
    const struct tenant *tenant = facts->tenant;
    out->count = 0;
    if (facts->key) {
        add_terms(out, &facts->key->owner);
        add_terms(out, policy_plan_of(policy, &facts->key->owner));
    }
    if (tenant)
        add_terms(out, policy_owner(policy, SCOPE_PROJECT, tenant->project.id));
    for (size_t depth = 0; tenant && depth <= ANCESTORS_MAX; depth++) {
        add_terms(out, &tenant->owner);
        add_terms(out, depth ? policy_owner(policy, SCOPE_PLAN, tenant->owner.plan.id)
                             : policy_plan_of(policy, &tenant->owner));
        tenant = tenant->inherit ? policy_tenant(policy, tenant->parent.id) : NULL;
    }
    add_terms(out, (const struct owner *)facts->route);
    add_terms(out, (const struct owner *)facts->upstream);
    add_terms(out, &policy->site->global);
}

bool call_terms_allow(const struct call_terms *terms, struct slice model)
{
    for (size_t index = 0; index < terms->count; index++) {
        const struct model_terms *item = terms->items[index];
        /* With no name the provider chooses, and might choose one that is denied. */
        if ((item->allowed.count && !models_include(item->allowed, model)) ||
            (item->denied.count && (model.length == 0 || models_cover(item->denied, model))))
            return false;
    }
    return true;
}

struct model policy_model(const struct policy *policy, const struct upstream *upstream,
                          struct slice name)
{
    return model_find(policy_overrides(policy), upstream ? upstream->provider : NULL, name);
}

static bool allows_unpriced(const struct owner *owner)
{
    return owner && owner->model_terms && owner->model_terms->allows_unpriced;
}

/* An owner speaks for its own limits. Only what lives in the file speaks for everyone's. */
bool binding_needs_price(const struct policy *policy, const struct binding *binding,
                         const struct facts *facts)
{
    return binding->limit->unit == UNIT_USD && !binding->limit->allows_unpriced &&
           !allows_unpriced(binding->owner) && !allows_unpriced(binding->plan) &&
           !allows_unpriced((const struct owner *)facts->route) &&
           !allows_unpriced((const struct owner *)facts->upstream) &&
           !allows_unpriced(&policy->site->global);
}

const struct limit *budget_needing_price(const struct policy *policy, const struct facts *facts)
{
    struct binding bindings[BINDINGS_MAX];
    size_t count =
        facts->route && !facts->route->enforce ? 0 : resolve_call(policy, facts, bindings);
    for (size_t index = 0; index < count; index++) {
        if (binding_needs_price(policy, &bindings[index], facts))
            return bindings[index].limit;
    }
    return NULL;
}

enum status problem_unpriced(struct problem *problem, struct slice model,
                             const struct limit *budget)
{
    return problem_set(
        problem, ERROR_UNPRICED,
        "the model \"%.*s\" has no price, so the dollar limit \"%.*s\" could not count it; "
        "give it a price under \"models\", or set \"unpriced: allow\"",
        SLICE_PRINT(model), SLICE_PRINT(budget->name));
}
