/* service.h: the names that requests and answers give to service tiers. */
#pragma once

#include "base/json_node.h"
#include "llm/usage.h"

enum service_tier service_tier_named(const struct json_node *name);
