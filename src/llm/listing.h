/* listing.h: one list of models, made from those of several upstreams of one API.
 * Threads: one at a time. */
#pragma once

#include "base/json.h"
#include "llm/api.h"

struct listing;

struct listing *listing_new(enum llm_api api);

/* Adds the models on one upstream's page that `wanted` accepts and the list doesn't have yet.
 * False if `body` is no such page. If more follow, appends the query that fetches them to `next`.
 */
bool listing_add(struct listing *listing, struct slice body,
                 bool (*wanted)(void *context, struct slice model), void *context,
                 struct buffer *next);

/* The query that asks for the longest first page; may be empty. */
struct slice listing_first_query(enum llm_api api);

/* All of them, as one page. */
void listing_append(struct buffer *out, const struct listing *listing);
void listing_free(struct listing *listing);
