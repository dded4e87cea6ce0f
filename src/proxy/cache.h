/* cache.h: the cache's part in fallbacks. It looks up and stores by itself, as a step.
 * Its filter records the answer as the filters of later steps leave it, and stores it only if the
 * attempt's outcome is still an answer when the attempt ends. */
#pragma once

#include "proxy/passage.h"

/* The `stale` fallback: an answer that an attempt found too old, or else the next fallback. */
enum flow cache_try_stale(struct passage *passage, const struct fallback *fallback);

/* Makes a request that may change something drop the cached answers for its URL if it succeeds. */
void cache_watch_change(struct passage *passage);
