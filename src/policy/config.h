/* config.h: the config file as a policy. */
#pragma once

#include "policy/policy.h"
#include "policy/yaml_file.h"

/* A draft of what the file declares, checked by itself: the file cannot refer to what was made
 * through the API. On failure the message gives file, line and field. */
MUST_USE enum status config_read(const char *path, enum unset_variables unset, struct policy **out,
                                 struct problem *problem);

/* A draft with the site and owners of `file`, and those of `running` that were made through the
 * API. Refuses a file that would break one of those. */
MUST_USE enum status config_merge(const struct policy *running, const struct policy *file,
                                  struct policy **out, struct problem *problem);
