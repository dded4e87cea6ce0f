#include "auth/lookahead.h"

#include "auth/caller.h"

enum { LONGEST_WORTH_TRYING = 128, STAGE_COUNT = 5 };

struct slice lookahead_secret(const struct headers *headers)
{
    struct slice secret = {0};
    for (size_t index = 0; index < headers->count && secret.length == 0; index++)
        secret = caller_secret_in(&headers->items[index]);
    return secret;
}

static void prefetch_counters(const struct counters *counters, const struct owner *owner)
{
    for (size_t place = 0; place < HINTED_LIMITS; place++)
        counters_prefetch(counters, &owner->hints[place]);
}

/* False if no later stage has anything to do. */
static inline __attribute__((always_inline)) bool run_stage(struct lookahead *lookahead,
                                                            unsigned stage,
                                                            const struct policy *policy,
                                                            const struct counters *counters)
{
    const struct map *tenants = &policy->owners[SCOPE_TENANT];
    switch (stage) {
    case 0:
        if (lookahead->secret.length == 0 || lookahead->secret.length > LONGEST_WORTH_TRYING)
            return false;
        lookahead->digest = digest_of(lookahead->secret);
        map_prefetch(&policy->secrets, id_from_digest(&lookahead->digest));
        return true;
    case 1:
        lookahead->key =
            (const struct key *)map_find(&policy->secrets, id_from_digest(&lookahead->digest));
        owner_prefetch((const struct owner *)lookahead->key, sizeof(struct key));
        return lookahead->key != NULL;
    case 2:
        map_prefetch(tenants, lookahead->key->tenant);
        if (!digest_equal(&lookahead->key->digest, &lookahead->digest))
            lookahead->key = NULL;
        return lookahead->key != NULL;
    case 3:
        lookahead->tenant = policy_tenant(policy, lookahead->key->tenant);
        owner_prefetch(&lookahead->tenant->owner, sizeof(struct tenant));
        return true;
    case 4:
        prefetch_counters(counters, &lookahead->tenant->owner);
        if (lookahead->key->owner.limits.count || id_is_set(lookahead->key->owner.plan.id))
            prefetch_counters(counters, &lookahead->key->owner);
        return true;
    default:
        return false;
    }
}

bool lookahead_advance(struct lookahead *lookahead, const struct policy *policy,
                       const struct counters *counters)
{
    return run_stage(lookahead, lookahead->stage++, policy, counters);
}

void lookaheads_reach(struct lookahead *lookaheads, size_t count, size_t next,
                      const struct policy *policy, const struct counters *counters)
{
    size_t last = next + STAGE_COUNT;
    for (size_t newest = next ? last : 0; newest <= last; newest++) {
#pragma GCC unroll 5
        for (unsigned stage = 0; stage < STAGE_COUNT; stage++) {
            size_t index = newest - stage;
            if (stage <= newest && index < count && lookaheads[index].stage == stage)
                lookaheads[index].stage += run_stage(&lookaheads[index], stage, policy, counters);
        }
    }
}
