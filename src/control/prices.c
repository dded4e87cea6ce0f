#include "control/prices.h"

#include "base/clock.h"
#include "control/objects.h"
#include "llm/price.h"
#include "llm/price_import.h"
#include "policy/reader.h"

const char *const price_parameters[] = {"provider", "model", NULL};

struct price_search {
    const struct model_overrides *overrides;
    struct slice provider;
    char *part;
    json_t *items;
    GHashTable *listed; /* A set, as "provider/name". */
};

static void add_item(const struct price_search *search, const struct provider *provider,
                     struct slice name, const char *source)
{
    g_autofree char *folded = g_ascii_strdown(name.data, (gssize)name.length);
    if (!strstr(folded, search->part) ||
        (search->provider.length && (!provider || provider != catalog_provider(search->provider))))
        return;
    if (!g_hash_table_add(search->listed,
                          g_strconcat(provider ? provider_id(provider) : "", "/", folded, NULL)))
        return;
    struct model model = model_find(search->overrides, provider, name);
    json_t *item = json_pack("{s:s?,s:o,s:s}", "provider", provider ? provider_id(provider) : NULL,
                             "model", json_from_slice(name), "source",
                             source
                                 ?: model.own ? "overridden"
                                              : "catalog");
    json_object_update_new(item, price_describe(model, clock_wall_ms()));
    json_array_append_new(search->items, item);
}

static void add_own(const struct price_search *search, const struct policy *policy)
{
    g_autoptr(GPtrArray) models = g_ptr_array_new();
    struct map_walk walk = {0};
    for (const struct owner *model; (model = map_next(&policy->owners[SCOPE_MODEL], &walk));)
        g_ptr_array_add(models, (void *)model);
    g_ptr_array_sort(models, compare_owner_names);
    for (guint index = 0; index < models->len; index++) {
        const struct owner *model = models->pdata[index];
        struct slice bare = model->name;
        const struct provider *provider = catalog_provider(slice_cut(&bare, '/'));
        bool is_sold = provider && bare.length;
        add_item(search, is_sold ? provider : NULL, is_sold ? bare : model->name,
                 model->declared ? "file" : "api");
    }
}

json_t *prices_list(const struct policy *policy, struct slice provider, struct slice part)
{
    g_autofree char *folded = g_ascii_strdown(part.length ? part.data : "", (gssize)part.length);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct price_search search = {policy ? policy_overrides(policy) : NULL, provider, folded,
                                  json_array(), listed};
    if (policy)
        add_own(&search, policy);
    for (size_t index = 0; index < catalog_size(); index++)
        add_item(&search, catalog_entry_at(index)->provider, slice_of(catalog_entry_at(index)->id),
                 NULL);
    return json_pack("{s:s,s:o}", "catalog", catalog_version, "items", search.items);
}

enum status api_prices(struct api_call *call, G_GNUC_UNUSED struct problem *problem)
{
    call->json = prices_list(call->policy, query_get(&call->query, "provider"),
                             query_get(&call->query, "model"));
    return OK;
}

struct importing {
    json_t *file;
    int64_t imported;
    int64_t declared;
};

static enum status put_models(struct edit *edit, void *context, struct problem *problem)
{
    struct importing *importing = context;
    json_t *models = json_object_get(importing->file, "models");
    for (void *at = json_object_iter(models); at; at = json_object_iter_next(models, at)) {
        struct place place = {.scope = SCOPE_MODEL, .name = slice_of(json_object_iter_key(at))};
        const struct owner *old = place_find(edit_draft(edit), place);
        if (old && old->declared)
            importing->declared++;
        else if (edit_put(edit, place, json_object_iter_value(at), problem) == OK)
            importing->imported++;
        else
            return problem_set(problem, problem->status, "%s: %s", place.name.data,
                               problem->message);
    }
    return OK;
}

enum status api_prices_import(struct api_call *call, struct problem *problem)
{
    g_autoptr(json_t) file = NULL;
    if (price_import(call->body, &file, problem) != OK)
        return problem->status;
    struct importing importing = {.file = file};
    if (registry_write(call->control->registry, call->principal.name, put_models, &importing,
                       problem) != OK)
        return problem->status;
    call->json =
        json_pack("{s:O,s:I,s:I,s:O}", "format", json_object_get(file, "format"), "imported",
                  (json_int_t)importing.imported, "kept_from_file", (json_int_t)importing.declared,
                  "skipped", json_object_get(file, "skipped"));
    return OK;
}
