/* Objects as JSON, and back. */
#include "policy/schema.h"
#include "registry/edit.h"

const struct owner *place_find(const struct policy *policy, struct place place)
{
    return policy_owner(policy, place.scope,
                        place.scope == SCOPE_KEY ? key_id(place.tenant, place.name)
                                                 : owner_id(place.scope, place.name));
}

json_t *owner_document(const struct owner *owner)
{
    json_t *document = json_loadb(owner->document.data, owner->document.length, 0, NULL);
    REQUIRE(document);
    return document;
}

struct digests owner_digests(const struct owner *owner)
{
    if (owner && owner->scope == SCOPE_TOKEN)
        return (struct digests){{((const struct token *)owner)->digest}, .count = 1};
    if (owner && owner->scope == SCOPE_TENANT && ((const struct tenant *)owner)->alerts)
        return (struct digests){.hidden = ((const struct tenant *)owner)->alerts->hidden};
    if (!owner || owner->scope != SCOPE_KEY)
        return (struct digests){0};
    const struct key *key = (const struct key *)owner;
    return (struct digests){{key->digest, key->terms->previous},
                            .count = key->terms->previous_until_ms ? 2 : 1};
}

static void set_digest(json_t *object, const char *name, const struct digest *digest)
{
    struct buffer text = {0};
    digest_append(&text, digest);
    json_object_set_new(object, name, json_from_slice(buffer_slice(&text)));
    buffer_free(&text);
}

struct owner *place_read(struct place place, json_t *value, const struct digests *kept,
                         struct problem *problem)
{
    g_autoptr(json_t) whole = kept->count ? json_copy(value) : channels_reveal(value, kept->hidden);
    if (kept->count > 0 && !has_member(whole, "secret") && !has_member(whole, "sha256"))
        set_digest(whole, "sha256", &kept->items[0]);
    if (kept->count > 1 && has_member(whole, "previous_until") &&
        !has_member(whole, "previous_sha256"))
        set_digest(whole, "previous_sha256", &kept->items[1]);
    struct reader reader = {.problem = problem};
    return place.scope == SCOPE_KEY
               ? (struct owner *)read_key(&reader, place.tenant, place.name, whole)
               : read_owner(&reader, place.scope, place.name, whole);
}

/* NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth of what it parses. */
json_t *merge_patch(json_t *target, json_t *patch)
{
    if (!json_is_object(patch))
        return json_incref(patch);
    json_t *merged = json_is_object(target) ? json_copy(target) : json_object();
    for (void *at = json_object_iter(patch); at; at = json_object_iter_next(patch, at)) {
        const char *name = json_object_iter_key(at);
        json_t *value = json_object_iter_value(at);
        if (json_is_null(value))
            json_object_del(merged, name);
        else
            json_object_set_new(merged, name, merge_patch(json_object_get(merged, name), value));
    }
    return merged;
}
