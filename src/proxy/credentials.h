/* credentials.h: what Stint holds for an upstream goes to it, and never comes back to a caller. */
#pragma once

#include "proxy/passage.h"

/* Replaces any header or query parameter of the same name that the caller sent. */
void credentials_add(const struct upstream *upstream, struct arena *arena,
                     struct request_head *head);

/* Whether a query parameter of this name is one of them. */
bool credentials_replace(const struct upstream *upstream, struct slice name);

/* Blanks them where the upstream echoes them in a header, as redirects do with the query. */
void credentials_conceal(const struct upstream *upstream, struct arena *arena,
                         struct headers *headers);

/* Adds the filter that does the same in the attempt's answer, wherever its pieces are split. */
void credentials_screen(struct passage *passage);

/* The pair that has the name of this "name=value" from a query; NULL if none has. */
const struct pair *parameter_among(struct pairs pairs, struct slice parameter);

/* `text` is terminated. */
void query_append_escaped(struct buffer *out, struct slice text);
