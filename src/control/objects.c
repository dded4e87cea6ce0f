/* Reads and writes one object, or one of its limits. */
#include "control/objects.h"

#include <inttypes.h>

#include "meter/readings.h"
#include "policy/reader.h"

enum status object_place(const struct api_call *call, const struct policy *policy,
                         enum reach needed, struct place *place, struct problem *problem)
{
    enum scope scope = call->row->scope;
    *place = (struct place){.scope = scope, .name = call->names[scope == SCOPE_KEY]};
    if (scope != SCOPE_KEY)
        return OK;
    const struct tenant *tenant = NULL;
    if (principal_find_tenant(policy, &call->principal, call->names[0], needed, &tenant, problem) !=
        OK)
        return problem->status;
    place->tenant = tenant->owner.id;
    return OK;
}

/* NULL if the path is that of a whole object. */
static const char *limit_name(const struct api_call *call)
{
    return call->names[call->row->scope == SCOPE_KEY ? 2 : 1].data;
}

/* What has been written at the call's path; NULL if nothing has. */
static json_t *document_at(const struct api_call *call, const struct owner *owner)
{
    g_autoptr(json_t) document = owner ? owner_document(owner) : NULL;
    const char *limit = limit_name(call);
    return json_incref(limit ? json_object_get(json_object_get(document, "limits"), limit)
                             : document);
}

static enum status fail_no_limit(const struct api_call *call, struct problem *problem)
{
    return problem_set(problem, ERROR_NOT_FOUND, "this %s has no limit \"%s\" of its own",
                       scope_names[call->row->scope], limit_name(call));
}

json_t *object_to_json(const struct principal *principal, const struct policy *policy,
                       const struct owner *owner)
{
    json_t *object = json_pack("{s:o}", "name", json_from_slice(owner->name));
    if (owner->scope == SCOPE_KEY) {
        const struct tenant *tenant = policy_tenant(policy, ((const struct key *)owner)->tenant);
        json_object_set_new(object, "tenant", json_from_slice(tenant->owner.name));
    }
    g_autoptr(json_t) written = owner_document(owner);
    json_object_update_new(object, merge_patch(NULL, written));
    json_object_set_new(object, "declared", json_boolean(owner->declared));
    if (principal_reach(policy, principal, owner) == REACH_SHARED)
        json_object_set_new(object, "shared", json_true());
    return object;
}

/* Of the document alone: a tag that covered a secret would let a viewer test guesses at it. */
static struct slice tag_of(struct arena *arena, const json_t *document)
{
    struct buffer text = {.arena = arena};
    json_append(&text, document);
    return arena_format(arena, "\"%016" PRIx64 "\"", ID_OF(buffer_slice(&text)).low);
}

/* Whether any header of that name lists the tag. Proxies that compress an answer weaken its tag. */
static bool lists_tag(const struct api_call *call, struct slice name, const json_t *document)
{
    const struct headers *headers = &call->request->headers;
    for (size_t index = 0; document && index < headers->count; index++) {
        if (!slice_equal_folded(headers->items[index].name, name))
            continue;
        struct slice tag = tag_of(call->arena, document);
        for (struct slice list = headers->items[index].value; list.length;) {
            struct slice item = slice_trim(slice_cut(&list, ','));
            item = slice_skip(item, slice_starts_with(item, SLICE("W/")) ? 2 : 0);
            if (slice_equal(item, SLICE("*")) || slice_equal(item, tag))
                return true;
        }
    }
    return false;
}

static enum status check_preconditions(const struct api_call *call, const json_t *document,
                                       struct problem *problem)
{
    if (headers_find(&call->request->headers, SLICE("If-Match")) &&
        !lists_tag(call, SLICE("If-Match"), document))
        return problem_at(problem, ERROR_PRECONDITION, "If-Match",
                          "this has changed since it was read; read it again for its ETag");
    if (lists_tag(call, SLICE("If-None-Match"), document))
        return problem_at(problem, ERROR_PRECONDITION, "If-None-Match", "this exists already");
    return OK;
}

static json_t *describe(const struct api_call *call, const struct policy *policy,
                        const struct owner *owner, json_t *document)
{
    if (!limit_name(call))
        return object_to_json(&call->principal, policy, owner);
    json_t *limit = json_pack("{s:s}", "name", limit_name(call));
    json_object_update_new(limit, merge_patch(NULL, document));
    return limit;
}

enum status api_object_get(struct api_call *call, struct problem *problem)
{
    struct place place;
    const struct owner *owner = NULL;
    if (object_place(call, call->policy, REACH_SHARED, &place, problem) != OK ||
        principal_find(call->policy, &call->principal, place, REACH_SHARED, &owner, problem) != OK)
        return problem->status;
    g_autoptr(json_t) document = document_at(call, owner);
    if (!json_is_object(document))
        return fail_no_limit(call, problem);
    headers_add(&call->headers, call->arena, SLICE("ETag"), tag_of(call->arena, document));
    if (lists_tag(call, SLICE("If-None-Match"), document))
        call->status = 304;
    else
        call->json = describe(call, call->policy, owner, document);
    return OK;
}

struct written {
    struct writing *writing;
    struct slice tag; /* Empty if nothing is left at the path. */
};

static enum status write_locked(struct edit *edit, void *context, struct problem *problem)
{
    struct written *result = context;
    struct writing *writing = result->writing;
    struct api_call *call = writing->call;
    const struct policy *base = edit_base(edit);
    if (object_place(call, base, REACH_OWN, &writing->place, problem) != OK)
        return problem->status;
    if ((!writing->creates || limit_name(call) || place_find(base, writing->place)) &&
        principal_find(base, &call->principal, writing->place, REACH_OWN, &writing->old, problem) !=
            OK)
        return problem->status;
    g_autoptr(json_t) before = document_at(call, writing->old);
    if (!before && !writing->creates)
        return fail_no_limit(call, problem);
    if (check_preconditions(call, before, problem) != OK ||
        writing->change(edit, writing, problem) != OK)
        return problem->status;
    const struct owner *owner = place_find(edit_draft(edit), writing->place);
    g_autoptr(json_t) after = document_at(call, owner);
    call->status = !after ? 204 : before ? 200 : 201;
    if (after) {
        call->json = describe(call, edit_draft(edit), owner, after);
        result->tag = tag_of(call->arena, after);
    }
    return OK;
}

/* With their live figures, which are known only once the write is in force. */
static json_t *limits_in_force(const struct api_call *call, struct place place)
{
    json_t *limits = json_array();
    const struct policy *policy = source_hold(call->control->registry->source);
    const struct owner *owner = place_find(policy, place);
    if (owner && principal_reach(policy, &call->principal, owner) == REACH_OWN) {
        struct facts facts = {0};
        if (place.scope == SCOPE_KEY)
            facts.key = (const struct key *)owner;
        if (place.scope != SCOPE_PROJECT)
            facts.tenant = policy_tenant(policy, facts.key ? place.tenant : owner->id);
        struct binding bindings[BINDINGS_MAX];
        size_t count = facts.tenant ? resolve_account(policy, &facts, bindings)
                                    : resolve_owner(policy, owner, bindings);
        readings_add(limits, call->control->meter, policy, bindings, count, &facts,
                     (facts.tenant ? EACH_TENANT : 0) | (facts.key ? EACH_KEY : 0));
    }
    source_drop(policy);
    return limits;
}

enum status writing_run(struct writing *writing, struct problem *problem)
{
    struct api_call *call = writing->call;
    g_autoptr(json_t) body = NULL;
    if (api_read_json(call, &body, problem) != OK)
        return problem->status;
    writing->body = body;
    struct written result = {.writing = writing};
    if (registry_write(call->control->registry, call->principal.name, write_locked, &result,
                       problem) != OK)
        return problem->status;
    if (!call->json)
        return OK;
    headers_add(&call->headers, call->arena, SLICE("ETag"), result.tag);
    if (writing->secret.length)
        json_object_set_new(call->json, "secret", json_from_slice(writing->secret));
    enum scope scope = writing->place.scope;
    if (scope == SCOPE_PROJECT || scope == SCOPE_TENANT || scope == SCOPE_KEY)
        json_object_set_new(call->json, "limits_in_force", limits_in_force(call, writing->place));
    return OK;
}

/* So that what was read can be written back. */
static enum status drop_answer_members(struct writing *writing, struct problem *problem)
{
    json_t *body = writing->body;
    const char *limit = limit_name(writing->call);
    bool is_key = writing->place.scope == SCOPE_KEY;
    if (has_member(body, "name") && !slice_equal(json_slice(json_object_get(body, "name")),
                                                 limit ? slice_of(limit) : writing->place.name))
        return problem_at(problem, ERROR_INVALID, "name",
                          "must be the name in the path; nothing can be renamed");
    if (is_key && slice_equal(json_slice(json_object_get(body, "tenant")), writing->call->names[0]))
        json_object_del(body, "tenant");
    static const char *const members[] = {"name", "declared", "shared", "limits_in_force"};
    for (size_t index = 0; index < COUNT_OF(members); index++)
        json_object_del(body, members[index]);
    return OK;
}

struct key_writing {
    struct edit *edit;
    const struct principal *principal;
    struct id tenant;
    bool patches;
};

static bool write_key(struct reader *reader, struct slice name, json_t *value, void *context)
{
    const struct key_writing *keys = context;
    struct problem *problem = reader->problem;
    struct place place = {SCOPE_KEY, name, keys->tenant};
    const struct owner *old = place_find(edit_draft(keys->edit), place);
    enum status status = OK;
    if (json_is_null(value) && keys->patches)
        status = old ? edit_remove(keys->edit, old, problem) : OK;
    else if (!json_is_object(value))
        return reader_fail(reader, "must be a mapping, such as {\"secret\": \"...\"}");
    else if (object_write(keys->edit, keys->principal, place, value, keys->patches, problem) != OK)
        status = problem->status;
    else
        status = policy_check(edit_draft(keys->edit), place_find(edit_draft(keys->edit), place),
                              problem);
    if (status == OK)
        return true;
    if (problem->field[0])
        reader_enter(reader, problem->field);
    problem_at(problem, status, reader->path, "%s", problem->message);
    return false;
}

static enum status write_whole(struct edit *edit, struct writing *writing, struct problem *problem)
{
    const struct principal *principal = &writing->call->principal;
    bool patches = !writing->creates;
    if (!check_name(&(struct reader){.problem = problem, .path = "name"}, writing->place.name) ||
        drop_answer_members(writing, problem) != OK ||
        object_write(edit, principal, writing->place, writing->body, patches, problem) != OK)
        return problem->status;
    if (writing->place.scope != SCOPE_TENANT || !has_member(writing->body, "keys"))
        return OK;
    struct key_writing keys = {edit, principal, owner_id(SCOPE_TENANT, writing->place.name),
                               patches};
    struct reader reader = {.problem = problem, .path = "keys"};
    return read_named(&reader, json_object_get(writing->body, "keys"), write_key, &keys)
               ? OK
               : problem->status;
}

/* A NULL `limit` removes it. */
static enum status set_limit(struct edit *edit, struct writing *writing, json_t *limit,
                             struct problem *problem)
{
    const char *name = limit_name(writing->call);
    if (!check_word(&(struct reader){.problem = problem, .path = "name"}, slice_of(name)))
        return problem->status;
    g_autoptr(json_t) document = owner_document(writing->old);
    if (!has_member(document, "limits"))
        json_object_set_new(document, "limits", json_object());
    json_object_set(json_object_get(document, "limits"), name, limit ? limit : json_null());
    return object_write(edit, &writing->call->principal, writing->place, document, false, problem);
}

static enum status write_limit(struct edit *edit, struct writing *writing, struct problem *problem)
{
    if (drop_answer_members(writing, problem) != OK)
        return problem->status;
    g_autoptr(json_t) old = writing->creates ? NULL : document_at(writing->call, writing->old);
    g_autoptr(json_t) limit = merge_patch(old, writing->body);
    return set_limit(edit, writing, limit, problem);
}

static enum status remove_it(struct edit *edit, struct writing *writing, struct problem *problem)
{
    return limit_name(writing->call) ? set_limit(edit, writing, NULL, problem)
                                     : edit_remove(edit, writing->old, problem);
}

enum status api_object_put(struct api_call *call, struct problem *problem)
{
    return writing_run(&(struct writing){.call = call,
                                         .change = limit_name(call) ? write_limit : write_whole,
                                         .creates = true},
                       problem);
}

enum status api_object_patch(struct api_call *call, struct problem *problem)
{
    return writing_run(
        &(struct writing){.call = call, .change = limit_name(call) ? write_limit : write_whole},
        problem);
}

enum status api_object_delete(struct api_call *call, struct problem *problem)
{
    return writing_run(&(struct writing){.call = call, .change = remove_it}, problem);
}
