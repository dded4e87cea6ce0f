/* price_import.h: turns other projects' price files into entries for `models:`. Threads: any. */
#pragma once

#include "base/json.h"
#include "base/status.h"

enum { PRICE_FILE_MAX = 32 << 20 };

/* Reads LiteLLM's model_prices_and_context_window.json or genai-prices' data.json, whichever `text`
 * is. Gives a new object:
 *
 *   {"format": "litellm" or "genai-prices",
 *    "models": {NAME: an entry that model_overrides_add accepts, ...},
 *    "skipped": {REASON: {"count": N, "examples": [up to five names]}, ...}}
 *
 * A name starts with its provider's id, as in "azure/gpt-4o", so that it prices only that
 * provider's calls; LiteLLM's names stay as they are where the catalog doesn't know the provider.
 * A file with no usable model is an error. */
MUST_USE enum status price_import(struct slice text, json_t **out, struct problem *problem);
