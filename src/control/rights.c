/* What a principal may write. */
#include "control/objects.h"
#include "outbox/guard.h"
#include "policy/reader.h"

/* In the words and the order of policy_check, so that what is hidden reads as what is missing. */
static bool check_known(struct reader *reader, const char *field, enum scope scope,
                        struct reference reference, bool is_known)
{
    if (is_known || !id_is_set(reference.id))
        return true;
    reader_enter(reader, field);
    return reader_fail_unknown(reader, scope_names[scope], reference.name,
                               (const char *const[]){NULL});
}

/* By the policy before the write, or naming a shared parent would be enough to reach it. */
static enum reach reach_of(const struct edit *edit, const struct principal *principal,
                           enum scope scope, struct reference reference)
{
    const struct policy *policy =
        policy_owner(edit_base(edit), scope, reference.id) ? edit_base(edit) : edit_draft(edit);
    return principal_reach(policy, principal, policy_owner(policy, scope, reference.id));
}

/* A parent's limits are escaped only with the word of somebody who may edit that parent. */
static enum status check_parent(const struct edit *edit, const struct principal *principal,
                                const struct tenant *tenant, struct problem *problem)
{
    const struct tenant *old = policy_tenant(edit_base(edit), tenant->owner.id);
    bool stays = old && id_equal(old->parent.id, tenant->parent.id);
    if (old && !stays && reach_of(edit, principal, SCOPE_TENANT, old->parent) == REACH_SHARED)
        return problem_at(problem, ERROR_FORBIDDEN, "parent",
                          "only a system admin can take a tenant from under the shared \"%s\"",
                          old->parent.name.data);
    enum reach reach = reach_of(edit, principal, SCOPE_TENANT, tenant->parent);
    if (!check_known(&(struct reader){.problem = problem}, "parent", SCOPE_TENANT, tenant->parent,
                     reach != REACH_NONE))
        return problem->status;
    if (reach == REACH_SHARED && tenant->inherit != (!stays || old->inherit))
        return problem_at(problem, ERROR_FORBIDDEN, "inherit",
                          "only a system admin can set this under the shared \"%s\"",
                          tenant->parent.name.data);
    return OK;
}

/* All projects share one Stripe account, so naming a customer is enough to charge it. */
static enum status check_customer(const struct edit *edit, const struct tenant *tenant,
                                  struct problem *problem)
{
    const struct tenant *old = policy_tenant(edit_base(edit), tenant->owner.id);
    return slice_equal(tenant->stripe_customer, old ? old->stripe_customer : SLICE(""))
               ? OK
               : problem_at(problem, ERROR_FORBIDDEN, "stripe_customer",
                            "only a system admin can set this");
}

static bool fails_over(struct fallbacks list)
{
    for (size_t index = 0; index < list.count; index++) {
        const struct fallback *item = &list.items[index];
        if (item->kind == FALLBACK_FAILOVER ||
            (item->softened && fails_over(item->softened->fallbacks)))
            return true;
    }
    return false;
}

static json_t *on_exceed_of(const struct owner *owner, const struct limit *limit)
{
    g_autoptr(json_t) document = owner ? owner_document(owner) : NULL;
    json_t *found = json_object_get(json_object_get(document, "limits"), limit->name.data);
    return json_incref(json_object_get(found, "on_exceed"));
}

/* A failover reaches any path of any upstream, with the operator's credentials. */
static enum status check_failovers(const struct edit *edit, const struct owner *owner,
                                   struct problem *problem)
{
    const struct owner *old = policy_owner(edit_base(edit), owner->scope, owner->id);
    for (size_t index = 0; index < owner->limits.count; index++) {
        const struct limit *limit = &owner->limits.items[index];
        if (!fails_over(limit->fallbacks))
            continue;
        g_autoptr(json_t) before = on_exceed_of(old, limit);
        g_autoptr(json_t) after = on_exceed_of(owner, limit);
        g_autofree char *field = g_strdup_printf("limits.%s.on_exceed", limit->name.data);
        if (!json_equal(before, after))
            return problem_at(problem, ERROR_FORBIDDEN, field,
                              "only a system admin can set a failover");
    }
    return OK;
}

static enum status check_references(const struct edit *edit, const struct principal *principal,
                                    const struct owner *owner, struct problem *problem)
{
    struct reader reader = {.problem = problem};
    struct reference project = policy_project_of(edit_draft(edit), owner);
    if (!id_is_set(project.id))
        return problem_at(problem, ERROR_FORBIDDEN, "project",
                          "only a system admin can share a %s between projects",
                          scope_names[owner->scope]);
    if (!check_known(&reader, "project", SCOPE_PROJECT, project,
                     id_equal(project.id, principal->project.id)) ||
        !check_known(&reader, "plan", SCOPE_PLAN, owner->plan,
                     reach_of(edit, principal, SCOPE_PLAN, owner->plan) != REACH_NONE) ||
        check_failovers(edit, owner, problem) != OK)
        return problem->status;
    if (owner->scope != SCOPE_TENANT)
        return OK;
    const struct tenant *tenant = (const struct tenant *)owner;
    return check_parent(edit, principal, tenant, problem)
               ?: check_customer(edit, tenant, problem)
               ?: edit_check_name(edit, owner->name, project.name, problem);
}

/* Refuses a tenant's new channel whose URL is plainly an internal address. A name that leads to one
 * is refused when it is sent to. */
static enum status check_channels(const struct edit *edit, const struct owner *owner,
                                  struct problem *problem)
{
    if (owner->scope != SCOPE_TENANT || edit_draft(edit)->site->settings.alerts.allow_internal)
        return OK;
    struct channels before = tenant_channels(policy_tenant(edit_base(edit), owner->id));
    struct channels after = tenant_channels((const struct tenant *)owner);
    for (size_t index = 0; index < after.count; index++) {
        const struct channel *channel = &after.items[index];
        const struct channel *old = channels_find(before, channel->name);
        g_autofree char *host = channel->url.length ? url_host(channel->url) : NULL;
        struct address address;
        if ((!old || !slice_equal(old->url, channel->url)) &&
            address_parse(slice_of(host), &address) && guard_is_internal(address))
            return problem_at(problem, ERROR_UNPROCESSABLE, "alerts.channels",
                              "\"%s\" is at an internal address, which needs alerts.allow_internal "
                              "in the config file",
                              channel->name.data);
    }
    return OK;
}

enum status object_write(struct edit *edit, const struct principal *principal, struct place place,
                         json_t *value, bool patches, struct problem *problem)
{
    const struct policy *draft = edit_draft(edit);
    const struct owner *old = place_find(draft, place);
    if (old && principal_find(draft, principal, place, REACH_OWN, &old, problem) != OK)
        return problem->status;
    bool confined = principal_is_confined(principal);
    if (confined && slice_equal_folded(json_slice(json_object_get(value, "role")),
                                       slice_of(role_names[ROLE_SYSTEM_ADMIN])))
        return problem_at(problem, ERROR_FORBIDDEN, "role",
                          "only a system admin can give this role");
    g_autoptr(json_t) start = old && patches ? owner_document(old) : json_object();
    if (confined && place.scope != SCOPE_KEY)
        json_object_set_new(start, "project", json_from_slice(principal->project.name));
    /* Running a script again must not bring back a key that has leaked since. */
    if (old && place.scope == SCOPE_KEY && ((const struct key *)old)->terms->revoked)
        json_object_set_new(start, "revoked", json_true());
    g_autoptr(json_t) document = merge_patch(start, value);
    if (edit_put(edit, place, document, problem) != OK ||
        check_channels(edit, place_find(draft, place), problem) != OK)
        return problem->status;
    return confined ? check_references(edit, principal, place_find(draft, place), problem) : OK;
}
