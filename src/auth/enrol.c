#include "auth/enrol.h"

#include "auth/plan_claims.h"

struct enrolments {
    struct registry *registry;
    struct plan_claims *plan_claims;
};

struct enrolments *enrolments_create(struct registry *registry)
{
    struct enrolments *enrolments = g_new(struct enrolments, 1);
    *enrolments = (struct enrolments){registry, plan_claims_create(registry->store)};
    return enrolments;
}

void enrolments_free(struct enrolments *enrolments)
{
    plan_claims_free(enrolments->plan_claims);
    g_free(enrolments);
}

static bool may_speak_for(const struct issuer *issuer, const struct tenant *tenant)
{
    return !id_is_set(issuer->project.id) || id_equal(issuer->project.id, tenant->project.id);
}

void enrolments_note(struct enrolments *enrolments, const struct policy *policy,
                     const struct issuer *issuer, const struct jwt_claims *claims)
{
    const struct tenant *tenant = policy_tenant(policy, claims->tenant_id);
    if (tenant && may_speak_for(issuer, tenant) && claims->plan.length &&
        slice_equal(claims->plan, tenant->owner.plan.name))
        plan_claims_note(enrolments->plan_claims, claims->tenant_id, claims->issued_ms);
}

static bool is_newest(struct enrolments *enrolments, const struct tenant *tenant,
                      const struct jwt_claims *claims)
{
    return claims->issued_ms > tenant->plan_claimed_ms &&
           claims->issued_ms > plan_claims_newest(enrolments->plan_claims, claims->tenant_id);
}

enum status enrolment_check(struct enrolments *enrolments, const struct policy *policy,
                            const struct issuer *issuer, const struct jwt_claims *claims,
                            const struct tenant **tenant, bool *is_due, struct problem *problem)
{
    const struct tenant *found = *tenant = policy_tenant(policy, claims->tenant_id);
    *is_due = !found;
    if (found ? !may_speak_for(issuer, found) : !issuer->creates_tenants)
        return problem_set(problem, ERROR_FORBIDDEN, "this token's tenant has no account here");
    if (claims->plan.length == 0 || (found && slice_equal(claims->plan, found->owner.plan.name)))
        return OK;
    const struct plan *plan =
        (const struct plan *)policy_owner(policy, SCOPE_PLAN, owner_id(SCOPE_PLAN, claims->plan));
    if (!plan || (id_is_set(plan->project.id) &&
                  !id_equal(plan->project.id, found ? found->project.id : issuer->project.id)))
        return problem_set(problem, ERROR_FORBIDDEN, "this token's plan \"%s\" does not exist",
                           claims->plan.data);
    *is_due = !found || (!found->owner.declared && is_newest(enrolments, found, claims));
    return OK;
}

struct enrolment {
    struct enrolments *enrolments;
    struct id issuer;
    const struct jwt_claims *claims;
    bool sets_plan;
};

static enum status write_tenant(struct edit *edit, void *context, struct problem *problem)
{
    struct enrolment *enrolment = context;
    const struct jwt_claims *claims = enrolment->claims;
    const struct policy *policy = edit_base(edit);
    const struct issuer *issuer = issuers_find(policy->site->issuers, enrolment->issuer);
    const struct tenant *tenant = NULL;
    bool is_due = false;
    if (issuer && enrolment_check(enrolment->enrolments, policy, issuer, claims, &tenant, &is_due,
                                  problem) != OK)
        return problem->status;
    if (!is_due)
        return OK;
    if (id_is_set(issuer->project.id) &&
        edit_check_name(edit, claims->tenant, issuer->project.name, problem) != OK)
        return problem->status;
    enrolment->sets_plan = claims->plan.length > 0;
    g_autoptr(json_t) patch = json_pack(
        "{s:s*,s:o*,s:s*}", "plan", claims->plan.length ? claims->plan.data : NULL, "plan_claimed",
        claims->plan.length && claims->issued_ms ? time_to_json(claims->issued_ms) : NULL,
        "project", issuer->project.name.length ? issuer->project.name.data : NULL);
    return edit_patch(edit, (struct place){.scope = SCOPE_TENANT, .name = claims->tenant}, patch,
                      problem);
}

enum status enrol(struct enrolments *enrolments, struct id issuer, const struct jwt_claims *claims,
                  struct problem *problem)
{
    struct enrolment enrolment = {enrolments, issuer, .claims = claims};
    if (plan_claims_recall(enrolments->plan_claims, claims->tenant_id, problem) != OK ||
        registry_write(enrolments->registry, SLICE(JWT_AUTHOR_NAME), write_tenant, &enrolment,
                       problem) != OK)
        return problem->status;
    /* The tenant's own `plan_claimed` is lost when the tenant is replaced through the API. */
    if (enrolment.sets_plan)
        plan_claims_note(enrolments->plan_claims, claims->tenant_id, claims->issued_ms);
    return OK;
}
