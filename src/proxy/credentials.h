/* credentials.h: what Stint holds for an upstream goes to it, and never comes back to a caller. */
#pragma once

#include "net/message.h"
#include "policy/site.h"

/* Replaces any header or query parameter of the same name that the caller sent. */
void credentials_add(const struct upstream *upstream, struct arena *arena,
                     struct request_head *head);

/* Blanks them where the upstream echoes them in a header, as redirects do with the query. */
void credentials_conceal(const struct upstream *upstream, struct arena *arena,
                         struct headers *headers);
