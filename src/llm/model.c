#include "llm/model.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CACHE_SETS = 32, CACHE_WAYS = 4 };

struct model_overrides {
    uint64_t serial; /* Unlike an address, never used again. */
    GHashTable *specs;
    size_t references;
};

struct remembered {
    uint64_t serial;
    const struct provider *provider;
    struct model model;
    size_t length;
    char name[MODEL_NAME_MAX];
};

struct cache_set {
    unsigned next_way;
    struct remembered ways[CACHE_WAYS];
};

static _Thread_local struct cache_set cache[CACHE_SETS];
static _Atomic uint64_t last_serial;

static void free_spec(void *spec)
{
    model_spec_free(spec);
}

struct model_overrides *model_overrides_new(void)
{
    struct model_overrides *overrides = g_new(struct model_overrides, 1);
    overrides->serial = ++last_serial;
    overrides->references = 1;
    overrides->specs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_spec);
    return overrides;
}

struct model_overrides *model_overrides_share(struct model_overrides *overrides)
{
    if (overrides)
        overrides->references++;
    return overrides;
}

void model_overrides_free(struct model_overrides *overrides)
{
    if (!overrides || --overrides->references > 0)
        return;
    g_hash_table_unref(overrides->specs);
    g_free(overrides);
}

static bool is_name(struct slice name)
{
    return name.length && name.length <= MODEL_NAME_MAX && !memchr(name.data, 0, name.length);
}

enum status model_overrides_add(struct model_overrides *overrides, struct slice name,
                                const json_t *json, struct problem *problem)
{
    if (!is_name(name))
        return problem_set(problem, ERROR_INVALID, "a model's name is 1 to %d bytes of text",
                           MODEL_NAME_MAX);
    struct model_spec *spec = NULL;
    enum status status = model_spec_read(json, &spec, problem);
    if (status == OK)
        g_hash_table_replace(overrides->specs, g_ascii_strdown(name.data, (gssize)name.length),
                             spec);
    return status;
}

static const struct model_spec *spec_named(GHashTable *specs, const struct provider *provider,
                                           struct slice name)
{
    g_autofree char *key = g_strdup_printf("%s%s%.*s", provider ? provider_id(provider) : "",
                                           provider ? "/" : "", SLICE_PRINT(name));
    g_autofree char *lower = g_ascii_strdown(key, -1);
    return g_hash_table_lookup(specs, lower);
}

/* Price files list the models of any OpenAI-compatible server under "openai". */
static const struct provider *likely_seller(struct slice name, const struct catalog_entry *entry)
{
    const struct provider *maker = entry ? entry->provider : catalog_maker(name);
    return maker ? maker : catalog_provider(SLICE("openai"));
}

/* The closest spelling wins, and for each spelling the provider's own entry. */
static const struct model_spec *find_override(GHashTable *specs, const struct provider *provider,
                                              struct slice name, const struct catalog_entry *entry)
{
    struct slice bare = name;
    slice_cut(&bare, '/');
    struct slice spellings[] = {
        name,
        bare,
        model_name_undated(name),
        model_name_undated(bare),
        slice_of(entry ? entry->id : NULL),
    };
    const struct provider *seller = provider ? provider : likely_seller(name, entry);
    for (size_t index = 0; index < COUNT_OF(spellings); index++) {
        struct slice spelling = spellings[index];
        if (spelling.length == 0)
            continue;
        const struct model_spec *spec = spec_named(specs, seller, spelling);
        if (!spec)
            spec = spec_named(specs, NULL, spelling);
        if (!spec)
            continue;
        bool undated = index == 2 || index == 3;
        const struct catalog_entry *other = undated ? catalog_find(provider, spelling) : NULL;
        if (!other || other == entry)
            return spec;
    }
    return NULL;
}

static struct model search(const struct model_overrides *overrides, const struct provider *provider,
                           struct slice name)
{
    if (!is_name(name))
        return (struct model){0};
    const struct catalog_entry *entry = catalog_find(provider, name);
    return (struct model){
        .own = overrides ? find_override(overrides->specs, provider, name, entry) : NULL,
        .listed = entry ? catalog_spec(entry) : NULL,
    };
}

struct model model_find(const struct model_overrides *overrides, const struct provider *provider,
                        struct slice name)
{
    if (name.length == 0 || name.length > MODEL_NAME_MAX)
        return (struct model){0};
    uint64_t serial = overrides ? overrides->serial : 0;
    uint64_t hash = XXH3_64bits_withSeed(name.data, name.length, (uintptr_t)provider ^ serial);
    struct cache_set *set = &cache[hash % CACHE_SETS];
    for (struct remembered *way = set->ways; way < set->ways + CACHE_WAYS; way++) {
        if (way->serial == serial && way->provider == provider &&
            slice_equal((struct slice){way->name, way->length}, name))
            return way->model;
    }
    struct remembered *way = &set->ways[set->next_way++ % CACHE_WAYS];
    *way = (struct remembered){serial, provider, search(overrides, provider, name),
                               .length = name.length};
    memcpy(way->name, name.data, name.length);
    return way->model;
}

int64_t model_context_window(struct model model)
{
    if (model.own && model.own->context_window)
        return model.own->context_window;
    return model.listed ? model.listed->context_window : 0;
}

int64_t model_max_output(struct model model)
{
    if (model.own && model.own->max_output)
        return model.own->max_output;
    return model.listed ? model.listed->max_output : 0;
}

enum tokenizer_family model_tokenizer(struct model model)
{
    if (model.own && model.own->family)
        return model.own->family;
    return model.listed ? model.listed->family : FAMILY_UNKNOWN;
}
