/* query.h: the parameters of a URL. */
#pragma once

#include "base/json.h"
#include "policy/site.h"

struct query {
    struct pairs pairs; /* Decoded and terminated. */
};

/* `text` may start with "?". A name that is not among the `known` ones, or that comes twice, is an
 * error: a mistyped filter must not give everyone's figures. `known` may be NULL. */
MUST_USE enum status query_read(struct arena *arena, struct slice text, const char *const *known,
                                struct query *out, struct problem *problem);

/* Empty if it is absent. */
struct slice query_get(const struct query *query, const char *name);

/* The place of the parameter's value among `words`. Absent, it leaves `chosen` as it is. */
MUST_USE enum status query_choice(const struct query *query, const char *name,
                                  const char *const *words, unsigned *chosen,
                                  struct problem *problem);

/* Likewise, for true or false. */
MUST_USE enum status query_flag(const struct query *query, const char *name, bool *flag,
                                struct problem *problem);

/* Likewise, for a whole number in a range that includes both ends. */
MUST_USE enum status query_count(const struct query *query, const char *name, int64_t least,
                                 int64_t most, int64_t *count, struct problem *problem);

/* Likewise, for a date or time. One with no offset is read in `zone`; NULL is UTC. */
MUST_USE enum status query_time(const struct query *query, const char *name, GTimeZone *zone,
                                int64_t *time_ms, struct problem *problem);

/* Reads the `limit` of a page. */
MUST_USE enum status page_size(const struct query *query, int64_t *size, struct problem *problem);

/* A page's `next` and the following page's `after`: the time and name of its last item. */
json_t *cursor_to_json(int64_t time_ms, struct slice name);

/* Absent, it leaves both as they are. */
MUST_USE enum status cursor_read(const struct query *query, int64_t *time_ms, struct slice *name,
                                 struct problem *problem);
