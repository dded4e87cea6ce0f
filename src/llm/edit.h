/* edit.h: changes to a request, made as splices so that every other byte stays as it was sent. */
#pragma once

#include "llm/count.h"

/* A zeroed edit changes only what metering needs: a stream is asked for its usage, and a cap in
 * another server's spelling is repeated in this API's. */
struct request_edit {
    struct slice model;    /* Empty keeps it. */
    bool model_is_in_path; /* The body then needs none. */
    int64_t output_cap;    /* Written if above zero and the request has none. */
    bool older_cap_name;   /* Chat's `max_tokens`, which most compatible servers need. */
    const struct input_count *truncated; /* May be NULL. */
};

struct body_parts {
    const struct slice *items;
    size_t count;
    size_t length; /* Of them all. */
};

/* The new body, as runs of the old one and of text in `arena`. */
struct body_parts request_edit_body(const struct llm_request *request,
                                    const struct request_edit *edit, struct arena *arena);
