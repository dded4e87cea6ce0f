/* output.h: what commands print: tables for people, and JSON for programs. */
#pragma once

#include "base/json.h"

void output_json(const json_t *value);

/* `rows` is an array of objects, and `columns` names their members, ending with NULL. A dot in a
 * name reaches into a nested object. */
void output_table(const json_t *rows, const char *const *columns);
