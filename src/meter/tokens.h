/* tokens.h: a language model's usage as the meter counts it.
 * Threads: any. */
#pragma once

#include "llm/price.h"
#include "meter/call.h"

/* Sets the four token figures. */
void tokens_spend(struct spending *spending, const struct usage *usage);

/* For token counts that a caller reports in `spending`: adds what `facts->model` charges for them
 * to its dollars. Without a price it is marked unpriced, and if a dollar limit of these facts needs
 * one the result is ERROR_UNPRICED as well. */
MUST_USE enum status tokens_price(const struct policy *policy, const struct facts *facts,
                                  int64_t time_ms, struct spending *spending,
                                  struct problem *problem);

/* The name under which the ledger keeps a model. Callers choose names, so each day it takes a few
 * thousand that were served and as many that were not; the rest are "other". */
struct slice tokens_model_label(struct slice model, bool served, int64_t time_ms);
