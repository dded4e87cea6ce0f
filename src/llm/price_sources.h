/* price_sources.h: what the readers of other projects' price formats share. They accept any JSON,
 * and leave it to model_spec_read to judge the result. */
#pragma once

#include "llm/catalog.h"

/* Each gives a new object for model_spec_read. */
json_t *genai_model_to_spec(const json_t *model);
json_t *litellm_model_to_spec(const json_t *model);

/* Sets a price in `list`, or with `above` not zero in that tier of it. `dollars` times `scale` is
 * in the field's unit. Nine decimal places are kept, which drops the noise of the source's floats.
 */
void source_set_price(json_t *list, int64_t above, int price, const json_t *dollars, double scale);

/* Copies a count of tokens, if it is a positive one. */
void source_set_tokens(json_t *spec, const char *field, const json_t *tokens);
