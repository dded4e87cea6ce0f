/* A write can leave a listed model unpriced under somebody else's dollar limit. */
#include "policy/models.h"
#include "registry/edit.h"

static bool bears_on_prices(const struct owner *owner)
{
    for (size_t index = 0; owner && index < owner->limits.count; index++) {
        if (owner->limits.items[index].unit == UNIT_USD)
            return true;
    }
    return owner &&
           (owner->scope == SCOPE_MODEL || owner->model_terms || id_is_set(owner->plan.id));
}

static void add_everyone(const struct policy *policy, GPtrArray *out)
{
    const struct site *site = policy->site;
    g_ptr_array_add(out, (void *)&site->global);
    g_ptr_array_add(out, (void *)&site->anonymous);
    for (size_t index = 0; index < site->upstream_count; index++)
        g_ptr_array_add(out, &site->upstreams[index].owner);
    for (size_t index = 0; index < site->route_count; index++) {
        g_ptr_array_add(out, &site->routes[index].owner);
        g_ptr_array_add(out, &site->routes[index].anonymous);
    }
    for (enum scope scope = 0; scope <= SCOPE_KEY; scope++) {
        struct map_walk walk = {0};
        /* A tenant's check covers the rest of its keys. */
        for (const struct owner *owner; (owner = map_next(&policy->owners[scope], &walk));) {
            if (scope != SCOPE_KEY || bears_on_prices(owner))
                g_ptr_array_add(out, (void *)owner);
        }
    }
}

static void add_affected(const struct edit *edit, GPtrArray *out)
{
    for (guint index = 0; index < edit->touches->len; index++) {
        const struct touch *touch = edit->touches->pdata[index];
        const struct owner *owner = touch->after ?: touch->before;
        if (!owner || (!bears_on_prices(touch->before) && !bears_on_prices(touch->after)))
            continue;
        enum scope scope = owner->scope;
        /* Nobody can have a plan or project yet that has only now been made. */
        if (scope == SCOPE_MODEL || (scope < SCOPE_TENANT && touch->before)) {
            g_ptr_array_set_size(out, 0);
            add_everyone(edit->draft, out);
            return;
        }
        if (scope == SCOPE_TENANT && touch->after)
            policy_descendants(edit->draft, (const struct tenant *)touch->after, out);
    }
}

enum status edit_check_prices(const struct edit *edit, struct problem *problem)
{
    g_autoptr(GPtrArray) affected = g_ptr_array_new();
    if (edit->draft->site->has_llm_upstreams)
        add_affected(edit, affected);
    for (guint index = 0; index < affected->len; index++) {
        const struct owner *owner = affected->pdata[index];
        const struct owner *old =
            owner->scope < NAMED_SCOPES ? policy_owner(edit->base, owner->scope, owner->id) : owner;
        struct problem earlier;
        if (models_check_prices(edit->draft, owner, problem) != OK &&
            (!old || models_check_prices(edit->base, old, &earlier) == OK))
            return problem_set(problem, ERROR_CONFLICT, "this would break %s \"%s\": %s",
                               scope_names[owner->scope], owner->name.data, problem->message);
    }
    return OK;
}
