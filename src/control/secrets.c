/* Makes keys and tokens, and rotates and revokes keys. */
#include <inttypes.h>

#include "control/objects.h"
#include "policy/reader.h"

/* Gives `value` a new secret, unless it brings its own. */
static void supply_secret(struct writing *writing, json_t *value)
{
    if (has_member(value, "secret") || has_member(value, "sha256"))
        return;
    struct buffer secret = {.arena = writing->call->arena};
    secret_append(&secret, writing->place.scope == SCOPE_KEY ? "stint_key_" : "stint_token_");
    writing->secret = buffer_slice(&secret);
    json_object_set_new(value, "secret", json_from_slice(writing->secret));
}

static enum status create(struct edit *edit, struct writing *writing, struct problem *problem)
{
    struct place *place = &writing->place;
    struct reader reader = {.arena = writing->call->arena, .problem = problem, .path = "name"};
    json_t *name = json_object_get(writing->body, "name");
    uint64_t number = 0;
    random_fill(&number, sizeof number);
    place->name =
        arena_format(reader.arena, "%s-%012" PRIx64, scope_names[place->scope], number >> 16);
    if (name && !(scalar_text(&reader, name, &place->name) && check_name(&reader, place->name)))
        return problem->status;
    if (place_find(edit_draft(edit), *place))
        return problem_at(problem, ERROR_CONFLICT, "name", "this name is taken");
    json_object_del(writing->body, "name");
    supply_secret(writing, writing->body);
    return object_write(edit, &writing->call->principal, *place, writing->body, false, problem);
}

enum status api_secret_create(struct api_call *call, struct problem *problem)
{
    return writing_run(&(struct writing){.call = call, .change = create, .creates = true}, problem);
}

static enum status rotate(struct edit *edit, struct writing *writing, struct problem *problem)
{
    static const struct field fields[] = {
        {.name = "overlap", .read = read_duration},
        ELSEWHERE("secret"),
        ELSEWHERE("sha256"),
        END_OF_FIELDS,
    };
    struct api_call *call = writing->call;
    const struct key *old = (const struct key *)writing->old;
    json_t *patch = writing->body;
    int64_t overlap_ms = 0;
    if (!read_object(&(struct reader){.arena = call->arena, .problem = problem}, patch, fields,
                     &overlap_ms))
        return problem->status;
    if (old->terms->revoked)
        return problem_set(problem, ERROR_CONFLICT, "this key has been revoked; make a new one");
    json_object_del(patch, "overlap");
    supply_secret(writing, patch);
    json_object_set_new(patch, "previous_until",
                        overlap_ms
                            ? time_to_json(meter_now(call->control->meter).time_ms + overlap_ms)
                            : json_null());
    struct buffer previous = {.arena = call->arena};
    digest_append(&previous, &old->digest);
    if (overlap_ms)
        json_object_set_new(patch, "previous_sha256", json_from_slice(buffer_slice(&previous)));
    if (object_write(edit, &call->principal, writing->place, patch, true, problem) != OK)
        return problem->status;
    const struct key *key = (const struct key *)place_find(edit_draft(edit), writing->place);
    return digest_equal(&key->digest, &old->digest)
               ? problem_at(problem, ERROR_INVALID, "secret", "the key has this secret already")
               : OK;
}

enum status api_key_rotate(struct api_call *call, struct problem *problem)
{
    return writing_run(&(struct writing){.call = call, .change = rotate}, problem);
}

static enum status revoke_key(struct edit *edit, struct writing *writing, struct problem *problem)
{
    if (!read_object(&(struct reader){.problem = problem}, writing->body,
                     &(struct field)END_OF_FIELDS, NULL))
        return problem->status;
    g_autoptr(json_t) patch = json_pack("{s:b}", "revoked", true);
    return object_write(edit, &writing->call->principal, writing->place, patch, true, problem);
}

enum status api_key_revoke(struct api_call *call, struct problem *problem)
{
    return writing_run(&(struct writing){.call = call, .change = revoke_key}, problem);
}
