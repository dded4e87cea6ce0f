/* Checks a write with all that it affects. */
#include "registry/edit.h"

/* Whether `owner` has a fault that it did not have before the write. */
static bool is_broken(const struct edit *edit, const struct owner *owner, struct problem *problem)
{
    if (policy_check(edit->draft, owner, problem) == OK)
        return false;
    const struct owner *old = policy_owner(edit->base, owner->scope, owner->id);
    struct problem earlier;
    return !old || policy_check(edit->base, old, &earlier) == OK ||
           strcmp(earlier.field, problem->field) != 0 ||
           strcmp(earlier.message, problem->message) != 0;
}

static void add_users(const struct policy *draft, const struct owner *used, GPtrArray *out)
{
    for (enum scope scope = 0; scope < NAMED_SCOPES; scope++) {
        /* A key is in a project only through its tenant. */
        if (scope == SCOPE_KEY && used->scope == SCOPE_PROJECT)
            continue;
        struct map_walk walk = {0};
        for (const struct owner *owner; (owner = map_next(&draft->owners[scope], &walk));) {
            if (id_equal(used->id, used->scope == SCOPE_PLAN ? owner->plan.id
                                                             : policy_project_of(draft, owner).id))
                g_ptr_array_add(out, (void *)owner);
        }
    }
}

/* Those whose checks look at something that the touch has changed. */
static void add_dependents(const struct edit *edit, const struct touch *touch, GPtrArray *out)
{
    const struct owner *before = touch->before;
    bool moved = !touch->after || !id_equal(policy_project_of(edit->base, before).id,
                                            policy_project_of(edit->draft, touch->after).id);
    if (moved && (before->scope == SCOPE_PLAN || before->scope == SCOPE_PROJECT))
        add_users(edit->draft, before, out);
    if (before->scope != SCOPE_TENANT)
        return;
    const struct tenant *tenant = (const struct tenant *)(touch->after ?: before);
    if (moved || !id_equal(tenant->parent.id, ((const struct tenant *)before)->parent.id))
        policy_descendants(edit->draft, tenant, out);
    struct map_walk walk = map_walk_under(before->id);
    for (const struct owner *key;
         moved && (key = map_next(&edit->draft->owners[SCOPE_KEY], &walk));)
        g_ptr_array_add(out, (void *)key);
}

static enum status blame(const struct edit *edit, const struct touch *touch,
                         const struct owner *dependent, struct problem *problem)
{
    const struct tenant *tenant =
        dependent->scope == SCOPE_KEY
            ? policy_tenant(edit->draft, ((const struct key *)dependent)->tenant)
            : NULL;
    g_autofree char *name = g_strdup_printf("%s \"%s%s%s\"", scope_names[dependent->scope],
                                            tenant ? tenant->owner.name.data : "",
                                            tenant ? "/" : "", dependent->name.data);
    if (!touch->after)
        return problem_set(problem, ERROR_CONFLICT, "%s \"%s\" is still the %s of %s",
                           scope_names[touch->before->scope], touch->before->name.data,
                           problem->field, name);
    bool moved = !id_equal(policy_project_of(edit->base, touch->before).id,
                           policy_project_of(edit->draft, touch->after).id);
    return problem_at(problem, ERROR_CONFLICT, moved ? "project" : "parent",
                      "this would break %s: %s", name, problem->message);
}

enum status edit_check(struct edit *edit, const struct owner **culprit, struct problem *problem)
{
    if (edit->checked)
        return OK;
    /* What was written comes first, so that the walks below meet no cycle. */
    for (guint index = 0; index < edit->touches->len; index++) {
        *culprit = ((const struct touch *)edit->touches->pdata[index])->after;
        if (*culprit && is_broken(edit, *culprit, problem))
            return problem->status;
    }
    g_autoptr(GPtrArray) dependents = g_ptr_array_new();
    for (guint index = 0; index < edit->touches->len; index++) {
        const struct touch *touch = edit->touches->pdata[index];
        if (!touch->before)
            continue;
        *culprit = touch->after;
        g_ptr_array_set_size(dependents, 0);
        add_dependents(edit, touch, dependents);
        for (guint other = 0; other < dependents->len; other++) {
            if (is_broken(edit, dependents->pdata[other], problem))
                return blame(edit, touch, dependents->pdata[other], problem);
        }
    }
    *culprit = NULL;
    edit->checked = edit_check_prices(edit, problem) == OK;
    return edit->checked ? OK : problem->status;
}
