/* prices.h: the prices in force, and imports of other projects' price files. */
#pragma once

#include "control/api.h"

api_handler api_prices, api_prices_import;

extern const char *const price_parameters[];

/* {items}: the policy's own models, then the catalog's, whose names contain `part` in any case.
 * `policy` may be NULL, and `provider` empty for all. */
json_t *prices_list(const struct policy *policy, struct slice provider, struct slice part);
