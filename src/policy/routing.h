/* routing.h: finds the route of a request. */
#pragma once

#include "policy/site.h"

struct target {
    struct slice method;
    struct slice host;     /* May have a port. */
    struct slice path;     /* As sent; site_match leaves the normalised one here. */
    struct slice override; /* A method that a header names, which the upstream may run instead. */
    bool goes_as_sent;     /* Another proxy carries it, and may not normalise the path. */
};

/* ERROR_NOT_FOUND where no route matches. ERROR_INVALID where servers may read the request as that
 * of two routes, and neither can safely stand for both. */
MUST_USE enum status site_match(const struct site *site, struct arena *arena, struct target *target,
                                const struct route **route, struct problem *problem);

/* The same, among the routes that follow `*route` and have an upstream. */
MUST_USE enum status site_match_next(const struct site *site, struct arena *arena,
                                     struct target *target, const struct route **route,
                                     struct problem *problem);

/* An entry may be a lone star, or have one in place of the subdomain. */
bool origin_allowed(struct texts allowed, struct slice origin);
