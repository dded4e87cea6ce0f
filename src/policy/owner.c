#include "policy/owner.h"

#include "base/courtesy.h"

#define AS_NAME(id, name) name,
const char *const scope_names[SCOPE_COUNT] = {SCOPES(AS_NAME)};
const char *const role_names[] = {"decide_only", "viewer", "project_admin", "system_admin", NULL};

static struct schedule utc_schedule;
static const struct key_terms no_terms = {.expires_ms = NEVER_MS};

struct id owner_id(enum scope scope, struct slice name)
{
    g_autofree char *folded = scope == SCOPE_MODEL && name.length
                                  ? g_ascii_strdown(name.data, (gssize)name.length)
                                  : NULL;
    return ID_OF(slice_of(scope_names[scope]), folded ? slice_of(folded) : name);
}

struct id key_id(struct id tenant, struct slice name)
{
    return (struct id){tenant.high, id_pair(tenant, owner_id(SCOPE_KEY, name)).low};
}

void owner_start(struct owner *owner, enum scope scope, struct slice name)
{
    *owner = (struct owner){
        .id = owner_id(scope, name),
        .name = name,
        .schedule = &utc_schedule,
        .scope = scope,
        .declared = scope >= SCOPE_GLOBAL,
        .references = 1,
        .document = SLICE("{}"),
    };
}

struct owner *owner_create(enum scope scope, struct slice name)
{
    static const size_t sizes[NAMED_SCOPES] = {
        [SCOPE_PROJECT] = sizeof(struct project), [SCOPE_PLAN] = sizeof(struct plan),
        [SCOPE_TENANT] = sizeof(struct tenant),   [SCOPE_KEY] = sizeof(struct key),
        [SCOPE_TOKEN] = sizeof(struct token),     [SCOPE_MODEL] = sizeof(struct owner),
    };
    /* The name follows in the same block: a plain key is then one allocation, of a million. */
    char *memory = g_malloc0(sizes[scope] + name.length + 1);
    memcpy(memory + sizes[scope], name.data, name.length);
    struct owner *owner = (struct owner *)(void *)memory;
    owner_start(owner, scope, (struct slice){memory + sizes[scope], name.length});
    if (scope == SCOPE_TENANT)
        ((struct tenant *)owner)->inherit = true;
    if (scope == SCOPE_TOKEN)
        ((struct token *)owner)->expires_ms = NEVER_MS;
    return owner;
}

struct key *key_create(struct id tenant, struct slice name, struct digest digest)
{
    struct key *key = (struct key *)owner_create(SCOPE_KEY, name);
    key->owner.id = key_id(tenant, name);
    key->tenant = tenant;
    key->digest = digest;
    key->terms = &no_terms;
    return key;
}

struct owner *owner_retain(const struct owner *owner)
{
    struct owner *counted = (struct owner *)owner;
    counted->references++;
    return counted;
}

void owner_release(struct owner *owner)
{
    if (--owner->references > 0)
        return;
    courtesy_step();
    arena_free(&owner->arena);
    g_free(owner);
}
