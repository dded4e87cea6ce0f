#include <stdatomic.h>

#include "llm/catalog_tables.h"
#include "llm/price_sources.h"

static const GRegex *regex_of(const struct clause *clause)
{
    GRegex *known = catalog_regexes[clause->regex];
    if (known)
        return known;
    GRegex *made = g_regex_new(clause->text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    REQUIRE(made);
    if (atomic_compare_exchange_strong(&catalog_regexes[clause->regex], &known, made))
        return made;
    g_regex_unref(made);
    return known;
}

static bool matches(const struct clause *clause, struct slice name)
{
    struct slice text = {clause->text, clause->length};
    switch (clause->kind) {
    case MATCH_EQUALS:
        return slice_equal(name, text);
    case MATCH_STARTS_WITH:
        return slice_starts_with(name, text);
    case MATCH_ENDS_WITH:
        return slice_ends_with(name, text);
    case MATCH_CONTAINS:
        return slice_contains(name, text);
    default:
        return g_regex_match_full(regex_of(clause), name.data, (gssize)name.length, 0, 0, NULL,
                                  NULL);
    }
}

static const struct clause *first_match(struct clause_run run, struct slice name)
{
    char lower[MODEL_NAME_MAX];
    if (name.length == 0 || name.length > sizeof lower)
        return NULL;
    for (size_t index = 0; index < name.length; index++)
        lower[index] = g_ascii_tolower(name.data[index]);
    for (size_t index = run.first; index < run.first + run.count; index++) {
        if (matches(&catalog_clauses[index], (struct slice){lower, name.length}))
            return &catalog_clauses[index];
    }
    return NULL;
}

static const struct provider *provider_in(struct clause_run run, struct slice text)
{
    const struct clause *clause = first_match(run, text);
    return clause ? &catalog_providers[clause->target] : NULL;
}

const struct provider *catalog_provider(struct slice name)
{
    return provider_in(providers_by_name, name);
}

const struct provider *catalog_provider_of_url(struct slice url)
{
    return provider_in(providers_by_url, slice_take(url, MODEL_NAME_MAX));
}

const struct provider *catalog_maker(struct slice name)
{
    return provider_in(providers_by_model, name);
}

const char *provider_id(const struct provider *provider)
{
    return provider->id;
}

/* In `shape`, "#" stands for any digit. */
static bool ends_like(struct slice name, const char *shape)
{
    size_t length = strlen(shape);
    if (name.length <= length)
        return false;
    const char *end = name.data + name.length - length;
    for (size_t index = 0; index < length; index++) {
        if (shape[index] == '#' ? !g_ascii_isdigit(end[index]) : shape[index] != end[index])
            return false;
    }
    return true;
}

struct slice model_name_undated(struct slice name)
{
    static const char *const shapes[] = {"-20##-##-##", "-20######", "@20######", "-latest"};
    for (size_t index = 0; index < COUNT_OF(shapes); index++) {
        if (ends_like(name, shapes[index]))
            return slice_take(name, name.length - strlen(shapes[index]));
    }
    return name;
}

/* A snapshot may have a price of its own, so its date is tried in both spellings before it goes. */
static const struct catalog_entry *entry_in(struct clause_run run, struct slice name)
{
    const struct clause *clause = first_match(run, name);
    if (!clause && ends_like(name, "-20######")) {
        const char *month = name.data + name.length - 4;
        g_autofree char *dashed =
            g_strdup_printf("%.*s-%.2s-%.2s", (int)name.length - 4, name.data, month, month + 2);
        clause = first_match(run, slice_of(dashed));
    }
    struct slice undated = model_name_undated(name);
    if (!clause && undated.length < name.length)
        clause = first_match(run, undated);
    return clause ? &catalog_entries[clause->target] : NULL;
}

static const struct catalog_entry *entry_of(const struct provider *provider, struct slice name)
{
    return provider ? entry_in(provider->models, name) : NULL;
}

const struct catalog_entry *catalog_find(const struct provider *provider, struct slice name)
{
    if (name.length > MODEL_NAME_MAX)
        return NULL;
    const struct catalog_entry *entry = entry_of(provider, name);
    struct slice rest = name;
    struct slice vendor = slice_cut(&rest, '/');
    if (!entry && rest.length)
        entry = entry_of(provider, rest);
    if (!entry && rest.length)
        entry = entry_of(catalog_provider(vendor), rest);
    if (!entry)
        entry = entry_of(catalog_maker(name), name);
    if (!entry && rest.length)
        entry = entry_of(catalog_maker(rest), rest);
    return entry ? entry : entry_in(first_party_models, name);
}

static struct model_spec *read_entry(const struct catalog_entry *entry)
{
    g_autoptr(json_t) source = json_loads(entry->source, 0, NULL);
    g_autoptr(json_t) json = genai_model_to_spec(source);
    const char *field = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(source, "additions"), field, value)
    {
        /* A service tier's published prices are better than our factor. */
        g_autofree char *service = g_strndup(field, strcspn(field, "_"));
        if (!json_object_get(json, service))
            json_object_set(json, field, value);
    }
    struct model_spec *spec = NULL;
    struct problem problem;
    REQUIRE(model_spec_read(json, &spec, &problem) == OK);
    return spec;
}

const struct model_spec *catalog_spec(const struct catalog_entry *entry)
{
    struct model_spec *_Atomic *slot = &catalog_specs[entry - catalog_entries];
    struct model_spec *known = *slot;
    if (known)
        return known;
    struct model_spec *made = read_entry(entry);
    if (atomic_compare_exchange_strong(slot, &known, made))
        return made;
    model_spec_free(made);
    return known;
}

size_t catalog_size(void)
{
    return catalog_entry_count;
}

const struct catalog_entry *catalog_entry_at(size_t index)
{
    REQUIRE(index < catalog_entry_count);
    return &catalog_entries[index];
}
