#include "policy/policy.h"

#include "llm/model.h"

struct policy *policy_draft(const struct policy *base)
{
    struct policy *draft = g_new0(struct policy, 1);
    if (!base)
        return draft;
    draft->revision = base->revision + 1;
    draft->site = base->site;
    if (draft->site)
        draft->site->references++;
    for (size_t scope = 0; scope < NAMED_SCOPES; scope++)
        map_copy(&draft->owners[scope], &base->owners[scope]);
    map_copy(&draft->secrets, &base->secrets);
    map_copy(&draft->tokens, &base->tokens);
    map_copy(&draft->children, &base->children);
    draft->overrides = model_overrides_share(base->overrides);
    return draft;
}

void policy_free(struct policy *policy)
{
    for (size_t scope = 0; scope < NAMED_SCOPES; scope++)
        map_clear(&policy->owners[scope]);
    map_clear(&policy->secrets);
    map_clear(&policy->tokens);
    map_clear(&policy->children);
    model_overrides_free(policy->overrides);
    if (policy->site)
        site_release(policy->site);
    g_free(policy);
}

const struct model_overrides *policy_overrides(const struct policy *policy)
{
    if (policy->overrides)
        return policy->overrides;
    struct model_overrides *overrides = model_overrides_new();
    struct map_walk walk = {0};
    for (const struct owner *model; (model = map_next(&policy->owners[SCOPE_MODEL], &walk));) {
        g_autoptr(json_t) spec = json_loadb(model->document.data, model->document.length, 0, NULL);
        struct problem problem;
        REQUIRE(model_overrides_add(overrides, model->name, spec, &problem) == OK);
    }
    return ((struct policy *)policy)->overrides = overrides;
}

static void forget_overrides(struct policy *draft, const struct owner *changed)
{
    if (changed->scope == SCOPE_MODEL)
        g_clear_pointer(&draft->overrides, model_overrides_free);
}

/* Returns how many it has. */
static size_t secrets_of(const struct owner *owner, struct id secrets[2])
{
    if (owner->scope == SCOPE_TOKEN) {
        secrets[0] = id_from_digest(&((const struct token *)owner)->digest);
        return 1;
    }
    if (owner->scope != SCOPE_KEY)
        return 0;
    const struct key *key = (const struct key *)owner;
    secrets[0] = id_from_digest(&key->digest);
    secrets[1] = id_from_digest(&key->terms->previous);
    return key->terms->previous_until_ms ? 2 : 1;
}

static struct map *secrets_for(struct policy *draft, const struct owner *owner)
{
    return owner->scope == SCOPE_TOKEN ? &draft->tokens : &draft->secrets;
}

/* Unset for all but a tenant with a parent. */
static struct id child_id(const struct owner *owner)
{
    if (owner->scope != SCOPE_TENANT || !id_is_set(((const struct tenant *)owner)->parent.id))
        return (struct id){0};
    return (struct id){((const struct tenant *)owner)->parent.id.high, owner->id.low};
}

void policy_remove(struct policy *draft, const struct owner *owner)
{
    struct id secrets[2];
    for (size_t count = secrets_of(owner, secrets); count > 0; count--)
        map_remove(secrets_for(draft, owner), secrets[count - 1]);
    map_remove(&draft->children, child_id(owner));
    forget_overrides(draft, owner);
    map_remove(&draft->owners[owner->scope], owner->id);
}

enum status policy_put(struct policy *draft, struct owner *owner, struct problem *problem)
{
    struct id secrets[2];
    size_t count = secrets_of(owner, secrets);
    for (size_t index = 0; index < count; index++) {
        const struct owner *holder = map_find(secrets_for(draft, owner), secrets[index]);
        if (holder && !id_equal(holder->id, owner->id)) {
            owner_release(owner);
            return problem_at(problem, ERROR_CONFLICT, "secret", "another %s has this secret",
                              scope_names[holder->scope]);
        }
    }
    const struct owner *replaced = policy_owner(draft, owner->scope, owner->id);
    if (replaced)
        policy_remove(draft, replaced);
    map_put(&draft->owners[owner->scope], owner->id, owner);
    forget_overrides(draft, owner);
    for (size_t index = 0; index < count; index++)
        map_put(secrets_for(draft, owner), secrets[index], owner);
    if (id_is_set(child_id(owner)))
        map_put(&draft->children, child_id(owner), owner);
    owner_release(owner);
    return OK;
}

const struct key *policy_key_of(const struct policy *policy, struct slice secret, int64_t now_ms)
{
    struct digest digest = digest_of(secret);
    const struct key *key = (const struct key *)map_find(&policy->secrets, id_from_digest(&digest));
    if (!key || digest_equal(&key->digest, &digest))
        return key;
    return now_ms < key->terms->previous_until_ms && digest_equal(&key->terms->previous, &digest)
               ? key
               : NULL;
}

const struct owner *policy_plan_of(const struct policy *policy, const struct owner *owner)
{
    bool by_default = owner->scope == SCOPE_TENANT && !id_is_set(owner->plan.id);
    return policy_owner(policy, SCOPE_PLAN,
                        by_default ? policy->site->settings.default_plan.id : owner->plan.id);
}

struct reference policy_project_of(const struct policy *policy, const struct owner *owner)
{
    const struct tenant *tenant = NULL;
    switch (owner->scope) {
    case SCOPE_PROJECT:
        return (struct reference){owner->id, owner->name};
    case SCOPE_PLAN:
        return ((const struct plan *)owner)->project;
    case SCOPE_TOKEN:
        return ((const struct token *)owner)->project;
    case SCOPE_TENANT:
        return ((const struct tenant *)owner)->project;
    case SCOPE_KEY:
        tenant = policy_tenant(policy, ((const struct key *)owner)->tenant);
        return tenant ? tenant->project : (struct reference){0};
    default:
        return (struct reference){0};
    }
}

void policy_descendants(const struct policy *policy, const struct tenant *tenant, GPtrArray *out)
{
    guint next = out->len;
    for (const struct owner *parent = &tenant->owner; parent;
         parent = next < out->len ? out->pdata[next++] : NULL) {
        struct map_walk walk = map_walk_under(parent->id);
        for (const struct owner *child; (child = map_next(&policy->children, &walk));) {
            /* A draft that has not been checked yet may hold a cycle. */
            if (child != &tenant->owner)
                g_ptr_array_add(out, (void *)child);
        }
    }
}
