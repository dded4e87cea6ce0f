/* fields.h: finds the members of a request that decide its cost.
 * Servers differ over repeated keys, case and spelling. A body that two of them could read
 * differently is refused, or the one that meters could be shown less than the one that bills. */
#pragma once

#include "base/json_node.h"
#include "base/status.h"
#include "llm/api.h"

enum field {
    FIELD_MODEL,
    FIELD_CAP,
    FIELD_COPIES,
    FIELD_BEST_OF,
    FIELD_STREAM,
    FIELD_BACKGROUND,
    FIELD_STREAM_OPTIONS,
    FIELD_INCLUDE_USAGE,
    FIELD_CONFIG,
    FIELD_TIER,
    FIELD_SPEED,
    FIELD_REGION,
    FIELD_TURNS,
    FIELD_SYSTEM,
    FIELD_TOOLS,
    FIELD_FUNCTIONS,
    FIELD_FORMAT,
    FIELD_DOCUMENTS,
    FIELD_PREDICTION,
    FIELD_MODALITIES,
    FIELD_CACHE_CONTROL,
    FIELD_MAX_TOOL_CALLS,
    FIELD_SEARCH,
    FIELD_FALLBACKS,
    FIELD_CONTEXT_EDITS,
    FIELD_STORED, /* Several members, each of which refers to input that the provider has. */
    FIELD_COUNT
};

struct fields {
    const struct json_node *root;
    const struct json_node *found[FIELD_COUNT]; /* NULL where absent; may be null. */
    bool cap_is_foreign;                        /* In a spelling that this API may ignore. */
};

/* Scans `body`, after which `spare` bytes are readable. The nodes last as json_scan's do. */
MUST_USE enum status fields_find(struct fields *fields, enum operation operation, struct slice body,
                                 size_t spare, struct problem *problem);
