#include "policy/route_index.h"

/* A tree of segments. A route is listed where its path ends, or can be followed no further. */
struct route_index {
    GPtrArray *routes; /* In the site's order. */
    GHashTable *literals;
    struct route_index *parameter;
};

static struct route_index *new_branch(void)
{
    struct route_index *branch = g_new0(struct route_index, 1);
    branch->routes = g_ptr_array_new();
    return branch;
}

void route_index_free(struct route_index *index)
{
    g_ptr_array_unref(index->routes);
    g_clear_pointer(&index->literals, g_hash_table_unref);
    g_clear_pointer(&index->parameter, route_index_free);
    g_free(index);
}

static struct route_index *branch_for(struct route_index *parent,
                                      const struct path_segment *segment, enum reading reading)
{
    if (segment->is_parameter)
        return parent->parameter = parent->parameter ? parent->parameter : new_branch();
    if (!parent->literals)
        parent->literals =
            g_hash_table_new_full(slice_hash, slice_match, NULL, (GDestroyNotify)route_index_free);
    struct route_index *branch = g_hash_table_lookup(parent->literals, &segment->before[reading]);
    if (!branch)
        g_hash_table_insert(parent->literals, (void *)&segment->before[reading],
                            branch = new_branch());
    return branch;
}

/* An empty segment also matches the end of a path, and a lenient reading can hold a slash. */
static bool is_one_segment(const struct path_segment *segment, enum reading reading)
{
    return (segment->is_parameter || segment->before[reading].length) &&
           !slice_contains(segment->before[reading], SLICE("/"));
}

struct route_index *route_index_create(const struct site *site, enum reading reading)
{
    struct route_index *root = new_branch();
    for (struct route *route = site->routes; route < site->routes + site->route_count; route++) {
        const struct pattern *pattern = &route->pattern;
        struct route_index *branch = root;
        for (size_t place = 0;
             place < pattern->segment_count && is_one_segment(&pattern->segments[place], reading);
             place++)
            branch = branch_for(branch, &pattern->segments[place], reading);
        if (!route->by_name_only)
            g_ptr_array_add(branch->routes, route);
    }
    return root;
}

struct search {
    route_test *test;
    const void *context;
    const struct route *first;
};

static void search_branch(struct search *search, const struct route_index *branch,
                          struct slice rest)
{
    for (guint place = 0; place < branch->routes->len; place++) {
        const struct route *route = branch->routes->pdata[place];
        if (search->first && search->first < route)
            break;
        if (search->test(route, search->context))
            search->first = route;
    }
    if (rest.length == 0 || (!branch->literals && !branch->parameter))
        return;
    struct slice segment = slice_cut(&rest, '/');
    const struct route_index *literal =
        branch->literals ? g_hash_table_lookup(branch->literals, &segment) : NULL;
    if (literal)
        search_branch(search, literal, rest);
    if (branch->parameter)
        search_branch(search, branch->parameter, rest);
}

const struct route *route_index_first(const struct route_index *index, struct slice path,
                                      route_test *test, const void *context)
{
    struct search search = {test, context, NULL};
    search_branch(&search, index, slice_skip(path, 1));
    return search.first;
}
