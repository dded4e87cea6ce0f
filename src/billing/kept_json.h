/* kept_json.h: JSON as text that lives as long as an arena. */
#pragma once

#include "base/json.h"

static inline struct slice kept_json(struct arena *arena, const json_t *value)
{
    struct buffer text = {.arena = arena};
    json_append(&text, value);
    return buffer_slice(&text);
}
