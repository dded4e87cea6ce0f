/* guard.h: where a destination that a stranger chose must not lead. */
#pragma once

#include "base/address.h"

/* Private, or otherwise no host on the public internet, also when wrapped in an IPv6 address. */
bool guard_is_internal(struct address address);
