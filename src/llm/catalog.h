/* catalog.h: the built-in providers and models, from pydantic's genai-prices.
 * Threads: any. Everything that is returned lives as long as the process.
 * These look-ups search, and take microseconds: per call, use model_find (model.h). */
#pragma once

#include "llm/model_spec.h"

struct provider;

struct catalog_entry {
    const struct provider *provider;
    const char *id;
    const char *source; /* The entry's JSON in genai-prices, with Stint's own additions. */
};

/* By id or a usual name: "openai", "bedrock", "gemini". NULL if there is none. */
const struct provider *catalog_provider(struct slice name);

/* By an upstream's URL. NULL for a host of one's own, or of no known provider. */
const struct provider *catalog_provider_of_url(struct slice url);

/* The provider whose own model this is, going by the name; or NULL. */
const struct provider *catalog_maker(struct slice name);

const char *provider_id(const struct provider *provider);

/* Looks in `provider`, which may be NULL, and then among the makers of models. Takes aliases, dated
 * names and "vendor/model", in any case. NULL if there is no such model. */
const struct catalog_entry *catalog_find(const struct provider *provider, struct slice name);

/* Read on first use. */
const struct model_spec *catalog_spec(const struct catalog_entry *entry);

/* Every entry, grouped by provider. */
size_t catalog_size(void);
const struct catalog_entry *catalog_entry_at(size_t index);

/* The version of genai-prices. */
extern const char catalog_version[];

enum { MODEL_NAME_MAX = 200 }; /* Bytes. No model has a longer name. */

/* Without a final "-2024-08-06", "-20240806", "@20240806" or "-latest". */
struct slice model_name_undated(struct slice name);
