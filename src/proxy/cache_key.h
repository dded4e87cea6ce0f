/* cache_key.h: which requests get the same cached answer. No key is made from a provider's
 * credential or from a caller's key. */
#pragma once

#include "proxy/passage.h"

/* The request's URL on a route that caches, whoever asks for it. */
struct id cache_target(const struct passage *passage, const struct route *route);

/* The target as this caller asks this upstream for it. Needs the body's digest where it counts. */
struct id cache_resource(const struct passage *passage, struct id target, bool with_body);

/* The resource as chosen by the headers that `vary` names, among those `sent` to the upstream. */
struct id cache_variant(const struct passage *passage, struct id resource, struct slice vary,
                        const struct headers *sent);

/* Whether the upstream is sent credentials of the caller's that the resource does not stand for. */
bool cache_is_personal(const struct passage *passage, const struct headers *sent);
