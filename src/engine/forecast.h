/* forecast.h: where a calendar quota ends up if it goes on at its period's average pace. */
#pragma once

#include "engine/claim.h"

struct forecast {
    int64_t used;         /* At the end of the period. */
    int64_t exhausted_ms; /* NEVER_MS if it lasts, or is already spent. */
};

/* Of a judged claim. False unless its period is from a day to a year, and a fiftieth is over. */
bool forecast_of(const struct claim *claim, int64_t now_ms, struct forecast *out);

/* {used, exhausted} */
json_t *forecast_to_json(struct forecast forecast, bool money);
