/* ledger_private.h: the parts of a ledger, for the files that read the books. */
#pragma once

#include "ledger/fold.h"
#include "ledger/refusals.h"

struct ledger {
    struct archive archive;
    struct journal *journal; /* NULL if it is read-only. */
    struct fold fold;
    struct refusals refusals;
    int64_t latest_ms;
};
