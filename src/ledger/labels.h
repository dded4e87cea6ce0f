/* labels.h: from what the ledger recorded of a call back to the policy. */
#pragma once

#include "ledger/event.h"
#include "policy/resolve.h"

/* What no longer exists is left out. It borrows from both arguments. */
struct facts facts_of_labels(const struct policy *policy, const struct slice *labels);
