/* body.h: a request's body in memory, for the steps that must read it or send it twice.
 * All passages together keep to the `buffers` setting. */
#pragma once

#include "proxy/passage.h"

/* FLOW_NEXT if passage->body is whole. Otherwise the calling step returns this result, and runs
 * again once it is. A body over `max_bytes` is answered 413, and one that finds no room 503. */
enum flow body_read(struct passage *passage, size_t max_bytes);

/* The exchange's event while the body is being read. */
void body_take(struct passage *passage, struct piece piece);
void body_free(struct passage *passage);

/* For whatever else a passage buffers. False if there is no room. */
MUST_USE bool buffers_reserve(struct passage *passage, size_t bytes);
void buffers_return(struct passage *passage, size_t bytes);
enum flow body_refuse_for_room(struct passage *passage);
