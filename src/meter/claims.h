/* claims.h: turns a call into its claims on counters. */
#pragma once

#include "meter/call.h"

/* Sets the call's bindings and claims, for the limits that apply to what it can spend. */
void claims_build(struct call *call, int64_t now_ms);
