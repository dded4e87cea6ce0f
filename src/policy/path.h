/* path.h: the spellings of a URL's path. */
#pragma once

#include "base/status.h"

/* The one spelling that is both matched and forwarded: no needless escapes, no doubled slashes, no
 * dot segments. Returns `raw` itself if it is that already. */
MUST_USE enum status path_normalise(struct arena *arena, struct slice raw, struct slice *out,
                                    struct problem *problem);

/* Whether a path as it was sent has "." or ".." for a segment, escaped or not. */
bool path_has_dot_segment(struct arena *arena, struct slice raw);

/* What a lenient server may make of a normalised path: it ignores case, decodes every escape, takes
 * a backslash for a slash and drops ";" parameters. Refuses a path that then has dot segments. */
MUST_USE enum status path_lenient(struct arena *arena, struct slice path, struct slice *out,
                                  struct problem *problem);

/* A path that the operator typed, escaped as a caller would send it and with no closing slash. */
struct slice path_prefix(struct arena *arena, struct slice typed);
