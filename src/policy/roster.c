#include "policy/roster.h"

#include <endian.h>

struct entry {
    uint64_t stamp;
    struct novelty source;
};

struct roster {
    GHashTable *entries; /* A set, by stamp. */
    struct arena arena;
};

struct roster *roster_create(void)
{
    struct roster *roster = g_new0(struct roster, 1);
    roster->entries = g_hash_table_new(g_int64_hash, g_int64_equal);
    return roster;
}

void roster_free(struct roster *roster)
{
    g_hash_table_unref(roster->entries);
    arena_free(&roster->arena);
    g_free(roster);
}

static void add(struct roster *roster, uint64_t stamp, const struct owner *owner,
                const struct limit *limit)
{
    struct entry *entry = ARENA_NEW(&roster->arena, struct entry, 1);
    *entry = (struct entry){stamp, {owner, limit}};
    g_hash_table_add(roster->entries, entry);
}

static bool has(const struct roster *roster, uint64_t stamp)
{
    return g_hash_table_contains(roster->entries, &stamp);
}

/* A plan has a stamp of its own for each quota, so that a change to it need not list its tenants.
 * The default plan has a second, with no id, for the tenants that it covers. */
static uint64_t lent_stamp(struct id plan, const struct limit *limit)
{
    return id_pair(plan, limit->id).low;
}

/* Likewise a tenant has one for each kind of period, which stands for its keys. */
static uint64_t calendar_stamp(const struct owner *tenant, enum per per)
{
    struct id periods = schedule_id(tenant->schedule, &(struct rule){FORM_QUOTA, .per = per});
    return id_pair(id_pair(tenant->id, periods), (struct id){.low = per >= PER_MONTH}).low;
}

static void add_lent(struct roster *roster, struct id lender, const struct owner *plan)
{
    for (size_t index = 0; plan && index < plan->limits.count; index++) {
        const struct limit *limit = &plan->limits.items[index];
        if (rule_is_quota(&limit->rule))
            add(roster, lent_stamp(lender, limit), plan, limit);
    }
}

void roster_add_owner(struct roster *roster, const struct policy *policy, const struct owner *owner)
{
    if (!owner)
        return;
    if (owner->scope == SCOPE_PLAN) {
        add_lent(roster, owner->id, owner);
        return;
    }
    struct binding bindings[OWNER_BINDINGS_MAX];
    size_t count = resolve_owner(policy, owner, bindings);
    for (size_t index = 0; index < count; index++) {
        if (rule_is_quota(&bindings[index].limit->rule))
            add(roster, binding_id(&bindings[index]).low, owner, bindings[index].limit);
    }
    if (owner->scope == SCOPE_TENANT) {
        add(roster, calendar_stamp(owner, PER_DAY), owner, NULL);
        add(roster, calendar_stamp(owner, PER_MONTH), owner, NULL);
    }
}

void roster_add_declared(struct roster *roster, const struct policy *policy)
{
    const struct site *site = policy->site;
    roster_add_owner(roster, policy, &site->global);
    roster_add_owner(roster, policy, &site->anonymous);
    add_lent(roster, (struct id){0},
             policy_owner(policy, SCOPE_PLAN, site->settings.default_plan.id));
    for (size_t index = 0; index < site->upstream_count; index++)
        roster_add_owner(roster, policy, &site->upstreams[index].owner);
    for (size_t index = 0; index < site->route_count; index++) {
        roster_add_owner(roster, policy, &site->routes[index].owner);
        roster_add_owner(roster, policy, &site->routes[index].anonymous);
    }
    for (size_t scope = 0; scope < NAMED_SCOPES; scope++) {
        struct map_walk walk = {0};
        for (const struct owner *owner; (owner = map_next(&policy->owners[scope], &walk));)
            roster_add_owner(roster, policy, owner->declared ? owner : NULL);
    }
}

void roster_write(const struct roster *roster, struct buffer *out)
{
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, roster->entries);
    for (void *entry = NULL; g_hash_table_iter_next(&walk, &entry, NULL);) {
        uint64_t stamp = htole64(((struct entry *)entry)->stamp);
        buffer_append(out, (struct slice){(const char *)&stamp, sizeof stamp});
    }
}

void roster_read(struct roster *roster, struct slice bytes)
{
    for (uint64_t stamp = 0; bytes.length >= sizeof stamp;
         bytes = slice_skip(bytes, sizeof stamp)) {
        memcpy(&stamp, bytes.data, sizeof stamp);
        add(roster, le64toh(stamp), NULL, NULL);
    }
}

GArray *roster_novelties(const struct roster *before, const struct roster *after)
{
    GArray *novelties = g_array_new(FALSE, FALSE, sizeof(struct novelty));
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, after->entries);
    for (void *entry = NULL; g_hash_table_iter_next(&walk, &entry, NULL);) {
        if (!has(before, ((struct entry *)entry)->stamp))
            g_array_append_val(novelties, ((struct entry *)entry)->source);
    }
    return novelties;
}

static bool appears(const struct roster *before, const struct roster *after, uint64_t stamp)
{
    return has(after, stamp) && !has(before, stamp);
}

bool roster_is_new(const struct roster *before, const struct roster *after,
                   const struct binding *binding, const struct facts *facts)
{
    uint64_t stamp = binding_id(binding).low;
    if (has(after, stamp))
        return !has(before, stamp);
    if (binding->plan &&
        appears(before, after, lent_stamp(binding->owner->plan.id, binding->limit)))
        return true;
    enum per per = binding->limit->rule.per;
    return binding->owner->scope == SCOPE_KEY && per != PER_MINUTE && per != PER_LIFETIME &&
           appears(before, after, calendar_stamp(&facts->tenant->owner, per));
}
