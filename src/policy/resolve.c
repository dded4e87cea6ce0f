#include "policy/resolve.h"

#include <endian.h>

#include "policy/models.h"
#include "policy/routing.h"

struct resolving {
    const struct facts *facts; /* NULL to take every limit. */
    struct binding *out;
    size_t count;
};

bool limit_covers(const struct limit *limit, const struct facts *facts)
{
    return (limit->routes.count == 0 ||
            (facts->route && texts_include(limit->routes, facts->route->owner.name))) &&
           (limit->models.count == 0 || models_cover(limit->models, facts->model));
}

static bool covers(const struct limit *limit, const struct facts *facts)
{
    return !facts || limit_covers(limit, facts);
}

static counter_hint *hint_for(const struct owner *owner, const struct limit *limit, size_t place)
{
    return place < HINTED_LIMITS && !limit->each ? (counter_hint *)&owner->hints[place] : NULL;
}

static void add_owner(struct resolving *resolving, const struct owner *owner,
                      const struct owner *plan, const struct schedule *schedule)
{
    for (size_t index = 0; index < owner->limits.count; index++) {
        const struct limit *limit = &owner->limits.items[index];
        if (covers(limit, resolving->facts))
            resolving->out[resolving->count++] =
                (struct binding){owner, limit, NULL, schedule, hint_for(owner, limit, index)};
    }
    for (size_t index = 0; plan && index < plan->limits.count; index++) {
        const struct limit *limit = &plan->limits.items[index];
        if (covers(limit, resolving->facts) && !limits_find(owner->limits, limit->name))
            resolving->out[resolving->count++] = (struct binding){
                owner, limit, plan, schedule, hint_for(owner, limit, owner->limits.count + index)};
    }
}

static void add_plain(struct resolving *resolving, const struct owner *owner)
{
    if (owner)
        add_owner(resolving, owner, NULL, owner->schedule);
}

static void add_tenants(struct resolving *resolving, const struct policy *policy,
                        const struct tenant *tenant)
{
    const struct owner *plan = policy_plan_of(policy, &tenant->owner);
    for (size_t depth = 0; tenant && depth <= ANCESTORS_MAX; depth++) {
        if (depth > 0)
            plan = policy_owner(policy, SCOPE_PLAN, tenant->owner.plan.id);
        add_owner(resolving, &tenant->owner, plan, tenant->owner.schedule);
        tenant = tenant->inherit ? policy_tenant(policy, tenant->parent.id) : NULL;
    }
}

static void add_account(struct resolving *resolving, const struct policy *policy,
                        const struct facts *facts)
{
    if (facts->key)
        add_owner(resolving, &facts->key->owner, policy_plan_of(policy, &facts->key->owner),
                  facts->tenant->owner.schedule);
    add_tenants(resolving, policy, facts->tenant);
    add_plain(resolving, policy_owner(policy, SCOPE_PROJECT, facts->tenant->project.id));
}

size_t resolve_account(const struct policy *policy, const struct facts *facts,
                       struct binding out[BINDINGS_MAX])
{
    struct resolving resolving = {.out = out};
    add_account(&resolving, policy, facts);
    return resolving.count;
}

size_t resolve_call(const struct policy *policy, const struct facts *facts,
                    struct binding out[BINDINGS_MAX])
{
    struct resolving resolving = {.facts = facts, .out = out};
    const struct route *route = facts->route;
    if (facts->tenant) {
        add_account(&resolving, policy, facts);
    } else if (!route || !route->needs_key) {
        add_plain(&resolving, route && route->anonymous.limits.count ? &route->anonymous
                                                                     : &policy->site->anonymous);
    }
    add_plain(&resolving, route ? &route->owner : NULL);
    add_plain(&resolving, facts->upstream ? &facts->upstream->owner : NULL);
    add_plain(&resolving, &policy->site->global);
    return resolving.count;
}

size_t resolve_owner(const struct policy *policy, const struct owner *owner,
                     struct binding out[OWNER_BINDINGS_MAX])
{
    struct resolving resolving = {.out = out};
    const struct owner *scheduler = owner;
    if (owner->scope == SCOPE_KEY)
        scheduler = &policy_tenant(policy, ((const struct key *)owner)->tenant)->owner;
    add_owner(&resolving, owner, policy_plan_of(policy, owner), scheduler->schedule);
    return resolving.count;
}

struct id schedule_id(const struct schedule *schedule, const struct rule *rule)
{
    if (rule->form != FORM_QUOTA || rule->per == PER_MINUTE || rule->per == PER_LIFETIME)
        return (struct id){0};
    return rule->per >= PER_MONTH ? schedule->anchor_id : schedule->zone_id;
}

struct id binding_id(const struct binding *binding)
{
    struct id id = id_pair(binding->owner->id, binding->limit->id);
    struct id periods = schedule_id(binding->schedule, &binding->limit->rule);
    return id_is_set(periods) ? id_pair(id, periods) : id;
}

/* One subscriber has a whole IPv6 prefix, and could otherwise take a new address for each call. */
static struct id address_id(struct address address, int64_t ipv6_prefix)
{
    if (!address_is_ipv4(address))
        address = address_masked(address, (int)ipv6_prefix);
    struct id id;
    memcpy(&id, address.bytes, sizeof id);
    return (struct id){be64toh(id.high), be64toh(id.low)};
}

/* Two tenants' users of the same name are different people. */
static struct id user_id(const struct facts *facts)
{
    return ID_OF(facts->tenant ? facts->tenant->owner.name : SLICE(""), facts->user);
}

/* Calls that lack a value share one counter: leaving it out must not be a way round the limit. */
static struct id each_value(const struct policy *policy, const struct facts *facts, enum each each)
{
    struct id tenant = facts->tenant ? facts->tenant->owner.id : (struct id){0};
    switch (each) {
    case EACH_IP:
        return address_id(facts->address, policy->site->settings.ipv6_prefix);
    case EACH_KEY:
        return facts->key ? facts->key->owner.id : tenant;
    case EACH_USER:
        return user_id(facts);
    case EACH_ROUTE:
        return facts->route ? facts->route->owner.id : (struct id){0};
    case EACH_MODEL:
        return ID_OF(model_name_undated(facts->model));
    default:
        return tenant;
    }
}

void binding_claim(const struct policy *policy, const struct binding *binding,
                   const struct facts *facts, int64_t now_ms, struct claim *claim)
{
    const struct limit *limit = binding->limit;
    *claim = (struct claim){
        .rule = &limit->rule,
        .counter = binding_id(binding),
        .hint = binding->hint,
        .allowance = rule_size(&limit->rule),
    };
    if (limit->each & EACH_UNBOUNDED)
        claim->table = claim->counter.low | 1;
    for (unsigned rest = limit->each; rest; rest &= rest - 1)
        claim->counter = id_pair(claim->counter, each_value(policy, facts, rest & -rest));
    if (limit->rule.form == FORM_QUOTA)
        claim->period = calendar_period(&binding->schedule->calendar, limit->rule.per, now_ms);

    if (limit->excess == EXCESS_WARN || limit->excess == EXCESS_OVERAGE)
        claim->allowance = limit->ceiling;
    if (limit->unit == UNIT_USERS) {
        claim->mark_use = MARK_DISTINCT;
        claim->mark = id_pair(claim->counter, user_id(facts));
    } else if (limit->grace_ms) {
        claim->mark_use = MARK_GRACE;
        claim->mark = id_pair(claim->counter, claim->counter);
        claim->grace_ms = limit->grace_ms;
        claim->grace_ceiling = limit->ceiling;
    }
}

bool binding_is_own(const struct binding *binding, const struct facts *facts)
{
    unsigned each = binding->limit->each;
    if (!facts->tenant)
        return each & EACH_IP;
    return binding->owner->scope == SCOPE_KEY || binding->owner == &facts->tenant->owner ||
           (each & EACH_CALLER);
}

/* A call is prepared for one kind of upstream, and cannot be sent to another. */
static bool can_stand_for(const struct upstream *later, const struct upstream *upstream)
{
    return later && later->api == upstream->api && !later->reply == !upstream->reply;
}

enum status facts_move(struct facts *facts, const struct policy *policy, struct problem *problem)
{
    struct facts moved = *facts;
    if (facts->tenant)
        moved.tenant = policy_tenant(policy, facts->tenant->owner.id);
    if (facts->key)
        moved.key = (const struct key *)policy_owner(policy, SCOPE_KEY, facts->key->owner.id);
    if (!moved.tenant != !facts->tenant || !moved.key != !facts->key)
        return problem_set(problem, ERROR_INVALID_KEY, "the key was removed while the call waited");
    if (facts->route)
        moved.route = site_route(policy->site, facts->route->owner.name);
    if (facts->upstream)
        moved.upstream = site_upstream(policy->site, facts->upstream->owner.name);
    bool was_open = facts->route && !facts->route->needs_key && !facts->tenant;
    if (was_open && moved.route && moved.route->needs_key)
        return problem_set(problem, ERROR_INVALID_KEY, "this route now needs a key");
    if (!moved.route != !facts->route ||
        (facts->upstream && moved.route && !moved.route->upstream) ||
        (facts->upstream && !can_stand_for(moved.upstream, facts->upstream)))
        return problem_set(problem, ERROR_UNAVAILABLE,
                           "the route or its upstream was replaced while the call waited");
    *facts = moved;
    return OK;
}

static enum status check_terms(const struct key_terms *terms, const struct facts *facts,
                               int64_t now_ms, struct problem *problem)
{
    if (terms->revoked || now_ms >= terms->expires_ms)
        return problem_set(problem, ERROR_INVALID_KEY, "this key has %s",
                           terms->revoked ? "been revoked" : "expired");
    if (terms->addresses.count &&
        !address_in_ranges(facts->address, terms->addresses.items, terms->addresses.count))
        return problem_set(problem, ERROR_FORBIDDEN, "this key cannot be used from this address");
    if (terms->origins.count && !origin_allowed(terms->origins, facts->origin))
        return problem_set(problem, ERROR_FORBIDDEN, "this key cannot be used from this origin");
    if (terms->routes.count &&
        !(facts->route && texts_include(terms->routes, facts->route->owner.name)))
        return problem_set(problem, ERROR_FORBIDDEN, "this key cannot be used on this route");
    return OK;
}

enum status facts_check(const struct policy *policy, const struct facts *facts, int64_t now_ms,
                        struct problem *problem)
{
    if (facts->key && check_terms(facts->key->terms, facts, now_ms, problem) != OK)
        return problem->status;
    /* Suspension reaches all descendants, also those that are left out of an ancestor's limits. */
    const struct tenant *tenant = facts->tenant;
    for (size_t depth = 0; tenant && depth <= ANCESTORS_MAX; depth++) {
        if (tenant->suspended)
            return problem_set(problem, ERROR_FORBIDDEN, "this account is suspended");
        tenant = policy_tenant(policy, tenant->parent.id);
    }
    return OK;
}

struct slice facts_plan(const struct policy *policy, const struct facts *facts)
{
    if (facts->key && facts->key->owner.plan.name.length)
        return policy_name_of(policy, SCOPE_PLAN, &facts->key->owner.plan);
    if (!facts->tenant)
        return (struct slice){0};
    struct slice plan = policy_name_of(policy, SCOPE_PLAN, &facts->tenant->owner.plan);
    return plan.length ? plan : policy->site->settings.default_plan.name;
}
