#include "auth/identity.h"

#include "auth/enrol.h"
#include "auth/jwks.h"

enum { CHECKED_MAX = 65536 }; /* For each worker. */

/* A token that needs no second check while its issuer and the published keys stay as they are. */
struct checked {
    struct id token;
    struct id issuer;
    uint64_t generation;
    struct jwt_claims *claims;
    GList link;
};

struct cache {
    alignas(64) GHashTable *by_token;
    GQueue by_use; /* The least recently used is first. */
};

struct identifier {
    struct jwks *jwks;
    struct enrolments *enrolments;
    struct cache *caches;
    size_t worker_count;
};

/* What a call waits for. It outlives a call that hangs up. */
struct excursion {
    struct identifying *identifying; /* NULL once the call has gone. */
    struct task task;
    struct job job;
    struct enrolments *enrolments;
    struct id issuer;
    struct jwt_claims *claims;
    enum status status;
    struct problem problem;
};

static void free_checked(void *data)
{
    jwt_claims_release(((struct checked *)data)->claims);
    g_free(data);
}

struct identifier *identifier_create(struct registry *registry, size_t worker_count)
{
    struct identifier *identifier = g_new(struct identifier, 1);
    *identifier = (struct identifier){
        jwks_create(), enrolments_create(registry),
        g_aligned_alloc0(worker_count, sizeof(struct cache), alignof(struct cache)), worker_count};
    for (size_t index = 0; index < worker_count; index++)
        identifier->caches[index].by_token =
            g_hash_table_new_full(id_hash, id_match, free_checked, NULL);
    return identifier;
}

void identifier_follow(struct identifier *identifier, const struct site *site)
{
    jwks_follow(identifier->jwks, site->issuers);
}

void identifier_stop(struct identifier *identifier)
{
    jwks_stop(identifier->jwks);
}

void identifier_free(struct identifier *identifier)
{
    for (size_t index = 0; index < identifier->worker_count; index++)
        g_hash_table_unref(identifier->caches[index].by_token);
    g_aligned_free(identifier->caches);
    enrolments_free(identifier->enrolments);
    jwks_free(identifier->jwks);
    g_free(identifier);
}

static void end_excursion(struct excursion *excursion)
{
    struct identifying *identifying = excursion->identifying;
    if (identifying && excursion->status != OK) {
        identifying->failure = ARENA_NEW(identifying->arena, struct problem, 1);
        *identifying->failure = excursion->problem;
    }
    g_clear_pointer(&excursion->claims, jwt_claims_release);
    g_free(excursion);
    if (!identifying)
        return;
    identifying->excursion = NULL;
    identifying->on_ready(identifying);
}

static void on_fetched(struct task *task)
{
    end_excursion(CONTAINER_OF(task, struct excursion, task));
}

static void on_enrolled(struct job *job)
{
    end_excursion(CONTAINER_OF(job, struct excursion, job));
}

static void run_enrolment(struct job *job)
{
    struct excursion *excursion = CONTAINER_OF(job, struct excursion, job);
    excursion->status =
        enrol(excursion->enrolments, excursion->issuer, excursion->claims, &excursion->problem);
}

static struct excursion *begin_excursion(struct identifying *identifying)
{
    struct excursion *excursion = identifying->excursion = g_new(struct excursion, 1);
    *excursion = (struct excursion){.identifying = identifying,
                                    .task.run = on_fetched,
                                    .job = {run_enrolment, on_enrolled},
                                    .enrolments = identifying->identifier->enrolments};
    return excursion;
}

void identify_cancel(struct identifying *identifying)
{
    if (identifying->excursion)
        identifying->excursion->identifying = NULL;
    identifying->excursion = NULL;
}

/* ERROR_NOT_FOUND or ERROR_UNAVAILABLE where a fetch might help. */
static enum status try_keys(struct jwks *jwks, const struct jwt *jwt, struct problem *problem)
{
    if (jwt->issuer->jwks_url.length == 0)
        return jwt_check_signature(jwt, jwt->issuer->keys, problem);
    struct key_set *set = jwks_keys(jwks, jwt->issuer);
    if (!set)
        return problem_set(problem, ERROR_UNAVAILABLE, "the issuer's keys cannot be fetched");
    enum status status = jwt_check_signature(jwt, set->keys, problem);
    key_set_release(set);
    return status;
}

static enum status check_signature(struct identifying *identifying, const struct jwt *jwt,
                                   struct problem *problem)
{
    struct jwks *jwks = identifying->identifier->jwks;
    uint64_t generation = jwks_generation(jwks);
    enum status status = try_keys(jwks, jwt, problem);
    if ((status == ERROR_NOT_FOUND || status == ERROR_UNAVAILABLE) &&
        jwt->issuer->jwks_url.length && !identifying->has_fetched) {
        identifying->has_fetched = true;
        if (!jwks_refetch(jwks, jwt->issuer, identifying->worker,
                          &begin_excursion(identifying)->task))
            g_clear_pointer(&identifying->excursion, g_free);
        /* The fetch that it would have waited for may have ended just now. */
        if (!identifying->excursion && generation != jwks_generation(jwks))
            status = try_keys(jwks, jwt, problem);
    }
    return status == ERROR_NOT_FOUND ? (problem->status = ERROR_INVALID_KEY) : status;
}

static void forget(struct cache *cache, struct checked *checked)
{
    g_queue_unlink(&cache->by_use, &checked->link);
    g_hash_table_remove(cache->by_token, checked);
}

/* NULL if the token is refused, or has to wait. */
static struct checked *check(struct identifying *identifying, const struct policy *policy,
                             struct slice token, struct problem *problem)
{
    /* Read first, so that keys which change meanwhile make this check stale. */
    struct checked checked = {.generation = jwks_generation(identifying->identifier->jwks)};
    struct jwt jwt;
    if (jwt_read(token, policy->site->issuers, &jwt, problem) == OK &&
        check_signature(identifying, &jwt, problem) == OK) {
        checked.claims = jwt_claims_of(&jwt, problem);
        checked.issuer = jwt.issuer->id;
    }
    jwt_clear(&jwt);
    return checked.claims ? g_memdup2(&checked, sizeof checked) : NULL;
}

static const struct checked *recall_or_check(struct identifying *identifying,
                                             const struct policy *policy, struct slice token,
                                             int64_t now_ms, struct problem *problem)
{
    struct identifier *identifier = identifying->identifier;
    struct cache *cache = &identifier->caches[worker_index(identifying->worker)];
    struct digest digest = digest_of(token);
    struct id id = id_from_digest(&digest);
    struct checked *checked = g_hash_table_lookup(cache->by_token, &id);
    if (checked && checked->generation == jwks_generation(identifier->jwks) &&
        issuers_find(policy->site->issuers, checked->issuer)) {
        g_queue_unlink(&cache->by_use, &checked->link);
        g_queue_push_tail_link(&cache->by_use, &checked->link);
        return checked;
    }
    if (checked)
        forget(cache, checked);
    checked = check(identifying, policy, token, problem);
    if (!checked)
        return NULL;
    if (jwt_check_time(checked->claims, now_ms, problem) == OK)
        enrolments_note(identifier->enrolments, policy,
                        issuers_find(policy->site->issuers, checked->issuer), checked->claims);
    if (cache->by_use.length == CHECKED_MAX)
        forget(cache, cache->by_use.head->data);
    checked->token = id;
    checked->link.data = checked;
    g_hash_table_add(cache->by_token, checked);
    g_queue_push_tail_link(&cache->by_use, &checked->link);
    return checked;
}

static enum status identify_token(struct identifying *identifying, const struct policy *policy,
                                  struct slice token, int64_t now_ms, struct facts *facts,
                                  struct problem *problem)
{
    const struct checked *checked = recall_or_check(identifying, policy, token, now_ms, problem);
    const struct tenant *tenant = NULL;
    bool is_due = false;
    if (!checked || jwt_check_time(checked->claims, now_ms, problem) != OK ||
        enrolment_check(identifying->identifier->enrolments, policy,
                        issuers_find(policy->site->issuers, checked->issuer), checked->claims,
                        &tenant, &is_due, problem) != OK)
        return problem->status;
    if (is_due && !identifying->has_enrolled) {
        struct excursion *excursion = begin_excursion(identifying);
        identifying->has_enrolled = true;
        excursion->issuer = checked->issuer;
        excursion->claims = g_atomic_rc_box_acquire(checked->claims);
        worker_offload(identifying->worker, &excursion->job);
    }
    if (is_due)
        return problem_set(problem, ERROR_UNAVAILABLE, "this token's account is being set up");
    facts->tenant = tenant;
    facts->user = arena_copy(identifying->arena, checked->claims->user);
    return OK;
}

enum status identify_secret(struct identifying *identifying, const struct policy *policy,
                            struct slice secret, int64_t now_ms, struct facts *facts,
                            struct problem *problem)
{
    if (identifying->failure && identifying->failure->status == ERROR_FORBIDDEN)
        return problem_set(problem, ERROR_FORBIDDEN, "%s", identifying->failure->message);
    if (identifying->failure) {
        log_message(LOG_ERROR, "enrolment_failed", "%s", identifying->failure->message);
        return problem_set(problem, ERROR_UNAVAILABLE, "this token's account could not be set up");
    }
    facts->key = policy_key_of(policy, secret, now_ms);
    if (facts->key) {
        facts->tenant = policy_tenant(policy, facts->key->tenant);
        return OK;
    }
    if (policy->site->issuers.count && jwt_is_shaped(secret))
        return identify_token(identifying, policy, secret, now_ms, facts, problem);
    return problem_set(problem, ERROR_INVALID_KEY, "this key is not known");
}

bool identity_claims_issuer(const struct policy *policy, struct slice secret)
{
    if (policy->site->issuers.count == 0 || !jwt_is_shaped(secret))
        return false;
    struct jwt jwt;
    struct problem problem;
    bool is_known = jwt_read(secret, policy->site->issuers, &jwt, &problem) == OK;
    jwt_clear(&jwt);
    return is_known;
}
