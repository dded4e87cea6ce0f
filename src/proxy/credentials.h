/* credentials.h: what Stint holds for an upstream goes to it, and never comes back to a caller. */
#pragma once

#include "net/message.h"
#include "policy/site.h"

/* Anything shorter is a setting, such as a version or a format, and would match by chance. */
enum { SHORTEST_SECRET = 8 };

/* Replaces any header or query parameter of the same name that the caller sent. */
void credentials_add(const struct upstream *upstream, struct arena *arena,
                     struct request_head *head);

/* Whether a query parameter of this name is one of them. */
bool credentials_replace(const struct upstream *upstream, struct slice name);

/* Blanks them where the upstream echoes them in a header, as redirects do with the query. */
void credentials_conceal(const struct upstream *upstream, struct arena *arena,
                         struct headers *headers);
