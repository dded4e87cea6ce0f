/* yaml_file.h: a YAML file as JSON, which can still say on what line a field stood. */
#pragma once

#include "base/json.h"
#include "base/status.h"

struct yaml_file;

/* What becomes of "${NAME}" when the environment has no NAME. */
enum unset_variables {
    UNSET_IS_ERROR,
    UNSET_IS_PLACEHOLDER, /* For commands that need none of the secrets. */
    VARIABLES_ARE_TEXT,   /* For a file that is no config: nothing is replaced, set or not. */
};

/* How a placeholder begins. */
#define UNSET_PLACEHOLDER "unset-variable-"

/* On failure the message starts with the file and line. */
MUST_USE enum status yaml_file_read(const char *path, enum unset_variables unset,
                                    struct yaml_file **out, struct problem *problem);

/* Borrowed. Decimal fractions stay strings, so that no price passes through a float. */
json_t *yaml_file_root(const struct yaml_file *file);

/* Rewrites a problem's message as "FILE:LINE: field: message", and returns its status. */
enum status yaml_file_locate(struct yaml_file *file, struct problem *problem);

void yaml_file_free(struct yaml_file *file);
