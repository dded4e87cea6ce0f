/* model.h: finds what is known about a model: the operator's entry, over the built-in one.
 * Threads: any. A `struct model` borrows from the overrides that it was found in. */
#pragma once

#include "llm/catalog.h"

/* Either may be NULL. With neither, the model is unknown and so unpriced. */
struct model {
    const struct model_spec *own;
    const struct model_spec *listed;
};

/* The entries of `models:`. Fill it on one thread, before model_find first sees it. */
struct model_overrides;

struct model_overrides *model_overrides_new(void);

/* Sharing and freeing are counted, by one thread at a time. Both take NULL. */
struct model_overrides *model_overrides_share(struct model_overrides *overrides);
void model_overrides_free(struct model_overrides *overrides);

/* Reads `json` as model_spec_read does, and replaces any entry of that name. Case is ignored.
 * "gpt-4o" covers that model at every provider, with its aliases and dated snapshots (but none that
 * the catalog prices apart). "azure/gpt-4o" covers it at one provider, and wins there. */
MUST_USE enum status model_overrides_add(struct model_overrides *overrides, struct slice name,
                                         const json_t *json, struct problem *problem);

/* `overrides` may be NULL. `provider` is the upstream's (catalog_provider_of_url), or NULL. `name`
 * may be any bytes. Each thread remembers its recent answers in a table of fixed size. */
struct model model_find(const struct model_overrides *overrides, const struct provider *provider,
                        struct slice name);

/* Zero if not known. */
int64_t model_context_window(struct model model);
int64_t model_max_output(struct model model);

enum tokenizer_family model_tokenizer(struct model model);
