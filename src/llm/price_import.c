#include "llm/price_import.h"

#include "llm/price_sources.h"

enum { MOST_EXAMPLES = 5 };

struct import {
    json_t *models;
    json_t *skipped;
};

static void skip(struct import *import, const char *reason, const char *name)
{
    if (!json_object_get(import->skipped, reason))
        json_object_set_new(import->skipped, reason, json_pack("{sis[]}", "count", 0, "examples"));
    json_t *group = json_object_get(import->skipped, reason);
    json_t *count = json_object_get(group, "count");
    json_integer_set(count, json_integer_value(count) + 1);
    if (json_integer_value(count) <= MOST_EXAMPLES)
        json_array_append_new(json_object_get(group, "examples"), json_string(name));
}

static bool add(struct import *import, const char *name, const json_t *json)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    char invalid[256];
    struct model_spec *spec = NULL;
    struct problem problem;
    const char *reason = NULL;
    if (!json_object_get(json, price_fields[TOKENS_INPUT]))
        reason = "no price per input token";
    else if (strlen(key) > MODEL_NAME_MAX)
        reason = "the name is too long";
    else if (json_object_get(import->models, key))
        reason = "another entry has the same name and provider";
    else if (model_spec_read(json, &spec, &problem) != OK) {
        g_snprintf(invalid, sizeof invalid, "invalid or implausible %s", problem.field);
        reason = invalid;
    }
    if (reason)
        skip(import, reason, name);
    else
        json_object_set_new(import->models, key, model_spec_to_json(spec));
    model_spec_free(spec);
    return !reason;
}

static const char *text_of(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text ? text : "";
}

/* The catalog's aliases lead to an entry by its id. Those that it lacks need entries of their own.
 */
static void add_new_aliases(struct import *import, const char *provider, const json_t *model,
                            const json_t *spec)
{
    const json_t *match = json_object_get(model, "match");
    const json_t *choices = json_object_get(match, "or");
    for (size_t index = 0; index < MAX(json_array_size(choices), 1); index++) {
        const char *alias = text_of(choices ? json_array_get(choices, index) : match, "equals");
        if (!*alias || g_ascii_strcasecmp(alias, text_of(model, "id")) == 0)
            continue;
        const struct catalog_entry *entry =
            catalog_find(catalog_provider(slice_of(provider)), slice_of(alias));
        g_autofree char *name = g_strconcat(provider, "/", alias, NULL);
        if (!entry || !g_str_equal(entry->id, text_of(model, "id")))
            add(import, name, spec);
    }
}

static void import_genai(struct import *import, const json_t *providers)
{
    for (size_t outer = 0; outer < json_array_size(providers); outer++) {
        const json_t *provider = json_array_get(providers, outer);
        size_t index = 0;
        json_t *model = NULL;
        json_array_foreach(json_object_get(provider, "models"), index, model)
        {
            g_autoptr(json_t) spec = genai_model_to_spec(model);
            const char *id = text_of(model, "id");
            g_autofree char *name = g_strconcat(text_of(provider, "id"), "/", id, NULL);
            if (!*id)
                skip(import, "no id", name);
            else if (add(import, name, spec))
                add_new_aliases(import, text_of(provider, "id"), model, spec);
        }
    }
}

static bool is_priced_by_tokens(const char *mode)
{
    static const char *const modes[] = {"chat", "responses", "completion", "embedding", "", NULL};
    return g_strv_contains(modes, mode);
}

/* LiteLLM has zero where it doesn't know, and for servers that one runs oneself. */
static bool is_all_zero(const json_t *spec)
{
    const char *output = text_of(spec, price_fields[TOKENS_OUTPUT]);
    return g_str_equal(text_of(spec, price_fields[TOKENS_INPUT]), "0") &&
           (!*output || g_str_equal(output, "0"));
}

static void import_litellm_model(struct import *import, const char *key, const json_t *model)
{
    const char *seller = text_of(model, "litellm_provider");
    if (!*seller || g_str_equal(key, "sample_spec")) {
        skip(import, "not a model", key);
        return;
    }
    if (!is_priced_by_tokens(text_of(model, "mode"))) {
        skip(import, "not a text or embedding model", key);
        return;
    }
    g_autoptr(json_t) spec = litellm_model_to_spec(model);
    if (is_all_zero(spec)) {
        skip(import, "a price of zero, which there often means unknown", key);
        return;
    }
    /* "vertex_ai/…" goes with "vertex_ai-language-models", and "openai/…" may be a model's name. */
    struct slice bare = slice_of(key);
    struct slice prefix = slice_cut(&bare, '/');
    if (!bare.length || !slice_starts_with(slice_of(seller), prefix))
        bare = slice_of(key);
    const struct provider *provider = catalog_provider(slice_of(seller));
    const struct catalog_entry *entry = catalog_find(provider, bare);
    if (entry && catalog_spec(entry)->context_window)
        json_object_del(spec, "context_window");
    g_autofree char *name =
        provider ? g_strdup_printf("%s/%.*s", provider_id(provider), SLICE_PRINT(bare))
                 : g_strdup(key);
    add(import, name, spec);
}

static void import_litellm(struct import *import, json_t *file)
{
    const char *key = NULL;
    json_t *model = NULL;
    json_object_foreach(file, key, model) import_litellm_model(import, key, model);
}

static enum status parse(struct slice text, json_t **out, struct problem *problem)
{
    if (text.length > PRICE_FILE_MAX)
        return problem_set(problem, ERROR_TOO_LARGE, "a price file is at most %d MiB",
                           PRICE_FILE_MAX >> 20);
    if (slice_starts_with(text, SLICE("\xff\xfe")) || slice_starts_with(text, SLICE("\xfe\xff")) ||
        slice_contains(slice_take(text, 2), SLICE("\0")))
        return problem_set(problem, ERROR_INVALID, "the file is in UTF-16; save it as UTF-8");
    text = slice_without_byte_order_mark(text);
    if (text.length == 0)
        return problem_set(problem, ERROR_INVALID, "the file is empty");
    json_error_t error;
    *out = json_loadb(text.data, text.length, 0, &error);
    if (*out)
        return OK;
    if (slice_contains(slice_take(text, 256), SLICE("<html")))
        return problem_set(problem, ERROR_INVALID,
                           "this is a web page; download the raw JSON file");
    return problem_set(problem, ERROR_INVALID, "the file is not JSON: line %d: %s", error.line,
                       error.text);
}

enum status price_import(struct slice text, json_t **out, struct problem *problem)
{
    g_autoptr(json_t) file = NULL;
    enum status status = parse(text, &file, problem);
    if (status != OK)
        return status;
    g_autoptr(json_t) models = json_object();
    g_autoptr(json_t) skipped = json_object();
    struct import import = {models, skipped};
    if (json_is_array(file))
        import_genai(&import, file);
    else
        import_litellm(&import, file);
    if (json_object_size(models) == 0) {
        const char *reason = json_object_iter_key(json_object_iter(skipped));
        return problem_set(problem, ERROR_INVALID,
                           "found no usable prices (%s); expected LiteLLM's "
                           "model_prices_and_context_window.json or genai-prices' data.json",
                           reason ? reason : "no models");
    }
    *out = json_pack("{sssOsO}", "format", json_is_array(file) ? "genai-prices" : "litellm",
                     "models", models, "skipped", skipped);
    return OK;
}
