/* json_scan.h: reads JSON on the hot path, as a tree of spans into the text. Nothing is converted
 * until it is asked for, so huge integers and lone surrogates pass, and an edit is a splice.
 * Lifetime: nodes last until the same thread scans again. Their slices last as long as the text.
 * Threads:  any; each has a parser of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { JSON_SCAN_PADDING = 64, JSON_SCAN_MAX_DEPTH = 256, JSON_SCAN_MAX_NODES = 1 << 20 };

enum node_kind {
    NODE_NULL,
    NODE_FALSE,
    NODE_TRUE,
    NODE_NUMBER,
    NODE_STRING,
    NODE_ARRAY,
    NODE_OBJECT
};

/* A node's descendants follow it in memory, in the order of the text. */
struct json_node {
    const char *key;  /* Between its quotes, still escaped. NULL outside an object. */
    const char *text; /* The whole value, with its quotes or brackets. */
    uint32_t key_length;
    uint32_t length;
    uint32_t size; /* Nodes in the subtree, this one included. */
    enum node_kind kind;
};

/* The root object or array, or NULL with a fixed phrase in `fault`. The text is copied first unless
 * the `spare` readable bytes after it are at least JSON_SCAN_PADDING. Numbers and the escapes in
 * strings are not checked. */
const struct json_node *json_scan(const char *text, size_t length, size_t spare,
                                  const char **fault);

#ifdef __cplusplus
}
#endif
