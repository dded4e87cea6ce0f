/* verify.h: recomputes counters and rollups from the retained events, and compares them with the
 * store. Writes nothing, and works while Stint serves. */
#pragma once

#include "base/json.h"
#include "ledger/ledger.h"

/* {ok, events, calls, open_holds, rollups, counters, skipped, differences: [text]}.
 * Differences are a result; a status other than OK means that the books could not be read. */
MUST_USE enum status ledger_verify(const char *data_dir, struct store *store, json_t **out,
                                   struct problem *problem);
