/* policy.h: a snapshot of who may do what. A change is made in a draft, which shares all that it
 * does not touch, and which never changes again once it is published.
 * Threads: any may read a published policy that it holds (see source.h). Drafts are made, changed
 *          and freed under the source's write lock. */
#pragma once

#include "policy/map.h"
#include "policy/site.h"

struct policy {
    uint64_t revision;
    struct site *site;
    struct map owners[NAMED_SCOPES];
    struct map secrets;                /* Keys again, by the digests of their secrets. */
    struct map tokens;                 /* Tokens likewise. */
    struct map children;               /* Tenants again, under their parents. */
    struct model_overrides *overrides; /* Made from the models; see policy_overrides. */
    _Atomic uint32_t readers;
};

/* `base` may be NULL, for an empty policy that has no site yet. */
struct policy *policy_draft(const struct policy *base);
void policy_free(struct policy *policy);

/* Adds or replaces. Takes the caller's reference, also when it refuses a key or token whose
 * secret is another's. */
MUST_USE enum status policy_put(struct policy *draft, struct owner *owner, struct problem *problem);
void policy_remove(struct policy *draft, const struct owner *owner);

/* A draft makes them when first asked after a change to its models, and a published policy has. */
const struct model_overrides *policy_overrides(const struct policy *policy);

/* These give NULL for an id that is unset or unknown. */
static inline const struct owner *policy_owner(const struct policy *policy, enum scope scope,
                                               struct id id)
{
    return id_is_set(id) ? map_find(&policy->owners[scope], id) : NULL;
}

static inline const struct tenant *policy_tenant(const struct policy *policy, struct id id)
{
    return (const struct tenant *)policy_owner(policy, SCOPE_TENANT, id);
}

/* The reference's name, from the owner that many calls share, where it is in the processor's cache.
 */
static inline struct slice policy_name_of(const struct policy *policy, enum scope scope,
                                          const struct reference *reference)
{
    const struct owner *owner = policy_owner(policy, scope, reference->id);
    return owner ? owner->name : reference->name;
}

static inline const struct tenant *policy_tenant_named(const struct policy *policy,
                                                       struct slice name)
{
    return policy_tenant(policy, owner_id(SCOPE_TENANT, name));
}

/* The key that this is the secret of, now. Expiry and revocation are left to the caller. */
const struct key *policy_key_of(const struct policy *policy, struct slice secret, int64_t now_ms);

/* The plan that lends its limits to a tenant or key. A tenant with none has the default plan for
 * its own calls, though not for those of its descendants. */
const struct owner *policy_plan_of(const struct policy *policy, const struct owner *owner);

/* The project that an owner belongs to, or is. Unset if there is none. */
struct reference policy_project_of(const struct policy *policy, const struct owner *owner);

/* Appends the tenant's descendants to `out`, parents before their children. */
void policy_descendants(const struct policy *policy, const struct tenant *tenant, GPtrArray *out);

/* Checks what the owner refers to. The problem's field is relative to the owner's object. */
MUST_USE enum status policy_check(const struct policy *policy, const struct owner *owner,
                                  struct problem *problem);
