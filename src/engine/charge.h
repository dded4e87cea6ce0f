/* charge.h: a change to a counter that must outlive the process. The ledger only adds these up by
 * counter and end, and hands the sums back at the next start. */
#pragma once

#include "base/digest.h"

enum charge_kind {
    CHARGE_PERIOD,  /* To a calendar quota; ends with its period. */
    CHARGE_WINDOW,  /* To a sliding window; ends when it leaves the window. */
    CHARGE_MARK,    /* Remembers until its end that something happened, such as a grace begun. */
    CHARGE_RECEIPT, /* Remembers until its end the id under which a call was charged. */
};

struct charge {
    struct id counter;
    uint64_t table; /* The bounded `each` table that the counter is in; 0 if none. */
    int64_t until_ms;
    int64_t amount; /* Negative gives back. */
    enum charge_kind kind;
};
