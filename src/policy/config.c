#include "policy/config.h"

#include <malloc.h>

#include "policy/schema.h"

static const char *const sections[] = {
    [SCOPE_PROJECT] = "projects", [SCOPE_PLAN] = "plans",   [SCOPE_TENANT] = "tenants",
    [SCOPE_TOKEN] = "tokens",     [SCOPE_MODEL] = "models",
};

struct loading {
    struct policy *draft;
    enum scope scope;
    struct id tenant;
};

/* Makes a problem's field, which was relative to an owner, relative to the file. */
static bool fail_under(struct reader *reader)
{
    if (reader->problem->field[0])
        reader_enter(reader, reader->problem->field);
    return reader_fail(reader, "%s", reader->problem->message);
}

static bool declare(struct reader *reader, struct policy *draft, struct owner *owner)
{
    if (!owner)
        return false;
    owner->declared = true;
    return policy_put(draft, owner, reader->problem) == OK || fail_under(reader);
}

static bool declare_key(struct reader *reader, struct slice name, json_t *value, void *context)
{
    struct loading *loading = context;
    return declare(reader, loading->draft,
                   (struct owner *)read_key(reader, loading->tenant, name, value));
}

static bool declare_owner(struct reader *reader, struct slice name, json_t *value, void *context)
{
    struct loading *loading = context;
    if (!declare(reader, loading->draft, read_owner(reader, loading->scope, name, value)))
        return false;
    if (!has_member(value, "keys"))
        return true;
    loading->tenant = owner_id(SCOPE_TENANT, name);
    reader_enter(reader, "keys");
    return read_named(reader, json_object_get(value, "keys"), declare_key, loading);
}

/* Where the file has, or would have, a project, plan, tenant or key. */
static void enter_owner(struct reader *reader, const struct policy *policy,
                        const struct owner *owner)
{
    const struct tenant *tenant = owner->scope == SCOPE_KEY
                                      ? policy_tenant(policy, ((const struct key *)owner)->tenant)
                                      : NULL;
    if (tenant) {
        reader_enter(reader, sections[SCOPE_TENANT]);
        reader_enter(reader, tenant->owner.name.data);
    }
    reader_enter(reader, owner->scope == SCOPE_KEY ? "keys" : sections[owner->scope]);
    reader_enter(reader, owner->name.data);
}

static bool check_owners(struct reader *reader, const struct policy *policy)
{
    for (size_t scope = 0; scope < NAMED_SCOPES; scope++) {
        struct map_walk walk = {0};
        for (const struct owner *owner; (owner = map_next(&policy->owners[scope], &walk));) {
            if (policy_check(policy, owner, reader->problem) != OK) {
                enter_owner(reader, policy, owner);
                return fail_under(reader);
            }
        }
    }
    return true;
}

static bool check_at(struct reader *reader, const struct policy *policy, const struct owner *owner,
                     const char *member)
{
    if (policy_check(policy, owner, reader->problem) == OK)
        return true;
    if (member)
        reader_enter(reader, member);
    return fail_under(reader);
}

static bool check_site(struct reader *reader, const struct policy *policy)
{
    const struct site *site = policy->site;
    if (!check_at(reader, policy, &site->global, NULL) ||
        !check_at(reader, policy, &site->anonymous, "anonymous"))
        return false;
    for (size_t index = 0; index < site->issuers.count; index++) {
        struct reference project = site->issuers.items[index].project;
        if (project.name.length && !policy_owner(policy, SCOPE_PROJECT, project.id))
            return reader_fail_at(reader, "jwt", "unknown project \"%s\"", project.name.data);
    }
    for (size_t index = 0; index < site->upstream_count; index++) {
        const struct owner *owner = &site->upstreams[index].owner;
        size_t outer = reader_enter(reader, "upstreams");
        if (!check_at(reader, policy, owner, owner->name.data))
            return false;
        reader_leave(reader, outer);
    }
    for (size_t index = 0; index < site->route_count; index++) {
        size_t outer = reader_enter(reader, "routes");
        reader_enter_item(reader, index);
        if (!check_at(reader, policy, &site->routes[index].owner, NULL) ||
            !check_at(reader, policy, &site->routes[index].anonymous, "anonymous"))
            return false;
        reader_leave(reader, outer);
    }
    return true;
}

static bool read_policy(struct reader *reader, json_t *document, struct policy *draft)
{
    draft->site = read_site(reader, document);
    if (!draft->site)
        return false;
    for (enum scope scope = 0; scope < COUNT_OF(sections); scope++) {
        if (!sections[scope])
            continue;
        size_t outer = reader_enter(reader, sections[scope]);
        if (has_member(document, sections[scope]) &&
            !read_named(reader, json_object_get(document, sections[scope]), declare_owner,
                        &(struct loading){.draft = draft, .scope = scope}))
            return false;
        reader_leave(reader, outer);
    }
    return check_site(reader, draft) && check_owners(reader, draft);
}

enum status config_read(const char *path, enum unset_variables unset, struct policy **out,
                        struct problem *problem)
{
    struct yaml_file *file = NULL;
    *out = NULL;
    if (yaml_file_read(path, unset, &file, problem) != OK)
        return problem->status;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *directory = g_path_get_dirname(absolute);
    struct reader reader = {.problem = problem, .directory = slice_of(directory)};
    enum status status = OK;
    *out = policy_draft(NULL);
    if (!read_policy(&reader, yaml_file_root(file), *out)) {
        status = yaml_file_locate(file, problem);
        g_clear_pointer(out, policy_free);
    }
    yaml_file_free(file);
    /* Tables that are allocated next, and mostly never touched, would keep its pages resident. */
    malloc_trim(0);
    return status;
}

static bool replace_declared(struct reader *reader, const struct policy *running,
                             const struct policy *file, struct policy *draft)
{
    for (size_t scope = 0; scope < NAMED_SCOPES; scope++) {
        struct map_walk walk = {0};
        for (const struct owner *owner; (owner = map_next(&running->owners[scope], &walk));) {
            if (owner->declared)
                policy_remove(draft, owner);
        }
        walk = (struct map_walk){0};
        for (const struct owner *owner; (owner = map_next(&file->owners[scope], &walk));) {
            if (policy_owner(draft, owner->scope, owner->id))
                problem_set(reader->problem, ERROR_CONFLICT,
                            "this name is taken; delete it there first, or choose another");
            else if (policy_put(draft, owner_retain(owner), reader->problem) == OK)
                continue;
            enter_owner(reader, file, owner);
            return fail_under(reader);
        }
    }
    return true;
}

enum status config_merge(const struct policy *running, const struct policy *file,
                         struct policy **out, struct problem *problem)
{
    struct policy *draft = *out = policy_draft(running);
    g_clear_pointer(&draft->site, site_release);
    draft->site = file->site;
    draft->site->references++;
    struct reader reader = {.problem = problem};
    if (replace_declared(&reader, running, file, draft) && check_owners(&reader, draft))
        return OK;
    g_clear_pointer(out, policy_free);
    return problem_set(problem, problem->status,
                       "the file conflicts with what was made through the API: %s: %s",
                       problem->field, problem->message);
}
