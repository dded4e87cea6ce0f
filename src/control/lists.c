/* Pages of objects, in the order of their names' bytes. */
#include "control/objects.h"

/* Empty text matches anything. */
struct filter {
    struct slice after;
    struct slice prefix;
    struct slice search; /* From fold_case. */
    struct slice project;
    struct slice plan;
    struct slice parent;
    bool by_state;
    bool stopped; /* A tenant that is suspended, or a key that is revoked. */
};

/* So that "Müller" is found however its case and its accent were typed. For g_free. */
static char *fold_case(struct slice text)
{
    g_autofree char *folded = g_utf8_casefold(text.length ? text.data : "", (gssize)text.length);
    return g_utf8_normalize(folded, -1, G_NORMALIZE_NFKC);
}

static bool is_found(struct slice search, struct slice name)
{
    if (search.length == 0)
        return true;
    if (g_str_is_ascii(name.data))
        return strcasestr(name.data, search.data) != NULL;
    g_autofree char *folded = fold_case(name);
    return slice_contains(slice_of(folded), search);
}

static enum status read_filter(const struct api_call *call, struct filter *filter,
                               struct problem *problem)
{
    const struct query *query = &call->query;
    const char *state = call->row->scope == SCOPE_KEY ? "revoked" : "suspended";
    g_autofree char *search = fold_case(query_get(query, "search"));
    *filter = (struct filter){
        .search = arena_copy(call->arena, slice_of(search)),
        .after = query_get(query, "after"),
        .prefix = query_get(query, "prefix"),
        .project = query_get(query, "project"),
        .plan = query_get(query, "plan"),
        .parent = query_get(query, "parent"),
        .by_state = query_get(query, state).length > 0,
    };
    return query_flag(query, state, &filter->stopped, problem);
}

static bool is_wanted(struct slice wanted, struct reference reference)
{
    return wanted.length == 0 || slice_equal(wanted, reference.name);
}

static bool passes(const struct api_call *call, const struct filter *filter,
                   const struct owner *owner)
{
    const struct tenant *tenant =
        owner->scope == SCOPE_TENANT ? (const struct tenant *)owner : NULL;
    bool stopped = tenant
                       ? tenant->suspended
                       : owner->scope == SCOPE_KEY && ((const struct key *)owner)->terms->revoked;
    return is_found(filter->search, owner->name) &&
           slice_starts_with(owner->name, filter->prefix) && is_wanted(filter->plan, owner->plan) &&
           is_wanted(filter->project, policy_project_of(call->policy, owner)) &&
           (!tenant || is_wanted(filter->parent, tenant->parent)) &&
           (!filter->by_state || stopped == filter->stopped) &&
           principal_reach(call->policy, &call->principal, owner) != REACH_NONE;
}

int compare_owner_names(const void *left, const void *right)
{
    return slice_compare((*(const struct owner *const *)left)->name,
                         (*(const struct owner *const *)right)->name);
}

static void keep_first(GPtrArray *found, guint count)
{
    g_ptr_array_sort(found, compare_owner_names);
    g_ptr_array_set_size(found, (int)MIN(found->len, count));
}

/* One pass, which passes over whatever comes after the `count` best so far. `total` counts
 * what passes the filter on any page. */
static GPtrArray *find_first(const struct api_call *call, struct place place,
                             const struct filter *filter, guint count, json_int_t *total)
{
    GPtrArray *found = g_ptr_array_new();
    const struct owner *last = NULL;
    struct map_walk walk =
        place.scope == SCOPE_KEY ? map_walk_under(place.tenant) : (struct map_walk){0};
    for (const struct owner *owner;
         (owner = map_next(&call->policy->owners[place.scope], &walk));) {
        if (!passes(call, filter, owner))
            continue;
        ++*total;
        if ((last && slice_compare(owner->name, last->name) > 0) ||
            slice_compare(owner->name, filter->after) <= 0)
            continue;
        g_ptr_array_add(found, (void *)owner);
        if (found->len == 2 * count) {
            keep_first(found, count);
            last = found->pdata[count - 1];
        }
    }
    keep_first(found, count);
    return found;
}

enum status api_object_list(struct api_call *call, struct problem *problem)
{
    struct place place;
    struct filter filter;
    int64_t size = 0;
    if (object_place(call, call->policy, REACH_SHARED, &place, problem) != OK ||
        read_filter(call, &filter, problem) != OK || page_size(&call->query, &size, problem) != OK)
        return problem->status;
    json_int_t total = 0;
    g_autoptr(GPtrArray) found = find_first(call, place, &filter, (guint)size + 1, &total);
    json_t *items = json_array();
    for (guint index = 0; index < MIN(found->len, size); index++)
        json_array_append_new(items,
                              object_to_json(&call->principal, call->policy, found->pdata[index]));
    const struct owner *last = found->len > size ? found->pdata[size - 1] : NULL;
    call->json = json_pack("{s:o,s:I,s:o?}", "items", items, "count", total, "next",
                           last ? json_from_slice(last->name) : NULL);
    return OK;
}
