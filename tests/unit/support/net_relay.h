/* net_relay.h: the smallest proxy that net allows. It answers /local itself with 429, and a failed
 * fetch with 502 and the kind of failure as the body. */
#pragma once

#include "net/exchange.h"

/* For a service whose context is an origin. */
void relay_request(void *origin, struct exchange *exchange);
