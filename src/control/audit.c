/* Pages of the audit trail, the latest first. */
#include "control/objects.h"
#include "ledger/render.h"
#include "policy/reader.h"
#include "store/objects.h"

struct page {
    const struct principal *principal;
    json_t *items;
};

static json_t *document_or_null(struct slice text)
{
    return text.length ? json_loadb(text.data, text.length, 0, NULL) : NULL;
}

static void add_entry(void *context, const struct audit_entry *entry)
{
    const struct page *page = context;
    const struct stored_object *object = &entry->object;
    /* What an object was before it moved into a project is not that project's to see. */
    bool hides_before = principal_is_confined(page->principal) &&
                        !slice_equal(entry->project, entry->former_project);
    json_array_append_new(
        page->items,
        json_pack("{s:I,s:o,s:o,s:o,s:o,s:o,s:o?,s:o?,s:o?,s:o?}", "id", (json_int_t)entry->id,
                  "time", time_to_json(entry->time_ms), "author", json_from_slice(entry->author),
                  "action", json_from_slice(entry->action), "kind", json_from_slice(object->kind),
                  "name", json_from_slice(object->name), "tenant", label_to_json(object->tenant),
                  "project", label_to_json(entry->project), "before",
                  hides_before ? NULL : document_or_null(entry->before), "after",
                  document_or_null(object->document)));
}

static bool read_kind(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    const char *kinds[NAMED_SCOPES + 1] = {0};
    memcpy(kinds, scope_names, NAMED_SCOPES * sizeof kinds[0]);
    return read_text(reader, value, field, target) &&
           (g_strv_contains(kinds, json_string_value(value)) ||
            reader_fail_unknown(reader, "kind", json_slice(value), kinds));
}

static enum status read_filter(const struct api_call *call, struct audit_filter *filter,
                               struct problem *problem)
{
    static const struct field fields[] = {
        FIELD("project", read_text, struct audit_filter, project),
        FIELD("tenant", read_text, struct audit_filter, tenant),
        FIELD("kind", read_kind, struct audit_filter, kind),
        FIELD("name", read_text, struct audit_filter, name),
        FIELD("author", read_text, struct audit_filter, author),
        FIELD("from", read_time, struct audit_filter, from_ms),
        FIELD("to", read_time, struct audit_filter, to_ms),
        FIELD("after", read_amount, struct audit_filter, below_id),
        ELSEWHERE("limit"),
        END_OF_FIELDS,
    };
    g_autoptr(json_t) given = json_object();
    for (size_t index = 0; index < call->query.pairs.count; index++) {
        const struct pair *pair = &call->query.pairs.items[index];
        if (pair->value.length)
            json_object_set_new(given, pair->name.data, json_from_slice(pair->value));
    }
    *filter = (struct audit_filter){.to_ms = NEVER_MS, .below_id = INT64_MAX};
    if (!read_object(&(struct reader){.arena = call->arena, .problem = problem}, given, fields,
                     filter))
        return problem->status;
    return page_size(&call->query, &filter->most, problem);
}

enum status api_audit(struct api_call *call, struct problem *problem)
{
    struct audit_filter filter;
    if (read_filter(call, &filter, problem) != OK)
        return problem->status;
    size_t size = (size_t)filter.most++;
    if (principal_is_confined(&call->principal)) {
        if (filter.project.length && !slice_equal(filter.project, call->principal.project.name))
            filter.most = 0;
        filter.project = call->principal.project.name;
    }
    if (call->principal.role == ROLE_VIEWER)
        filter.hidden_kind = slice_of(scope_names[SCOPE_TOKEN]);
    g_autoptr(json_t) items = json_array();
    if (audit_each(call->control->store, &filter, add_entry,
                   &(struct page){&call->principal, items}, problem) != OK)
        return problem->status;
    json_t *next = NULL;
    if (json_array_remove(items, size) == 0)
        next = json_from_slice(arena_integer(
            call->arena,
            json_integer_value(json_object_get(json_array_get(items, size - 1), "id"))));
    call->json = json_pack("{s:O,s:o?}", "items", items, "next", next);
    return OK;
}
