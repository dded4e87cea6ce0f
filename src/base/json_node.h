/* json_node.h: questions to the tree that json_scan makes. A NULL node stands for a member that is
 * absent, so look-ups can be chained. */
#pragma once

#include "base/buffer.h"
#include "base/json_scan.h"

/* Visits the members or elements of `parent`, which may be NULL or have none. */
#define FOR_EACH_CHILD(child, parent)                                                \
    for (const struct json_node *child##_parent = (parent),                          \
                                *child = child##_parent ? child##_parent + 1 : NULL; \
         child##_parent && (child) < child##_parent + child##_parent->size;          \
         (child) += (child)->size)

static inline const struct json_node *json_scan_buffer(const struct buffer *text,
                                                       const char **fault)
{
    return json_scan(text->data, text->length, text->capacity - text->length, fault);
}

static inline bool node_is(const struct json_node *node, enum node_kind kind)
{
    return node && node->kind == kind;
}

/* Neither absent nor null. */
static inline bool node_is_set(const struct json_node *node)
{
    return node && node->kind != NODE_NULL;
}

static inline struct slice node_text(const struct json_node *node)
{
    return node ? (struct slice){node->text, node->length} : (struct slice){0};
}

/* Still escaped. */
static inline struct slice node_key(const struct json_node *node)
{
    return (struct slice){node->key, node->key_length};
}

/* Between the quotes, still escaped. Empty unless it is a string. */
static inline struct slice node_string(const struct json_node *node)
{
    return node_is(node, NODE_STRING) ? (struct slice){node->text + 1, node->length - 2}
                                      : (struct slice){0};
}

/* The last member of that name, as most parsers have it. Keys are compared unescaped. */
const struct json_node *node_member(const struct json_node *object, struct slice name);
#define MEMBER(object, literal) node_member(object, SLICE(literal))

/* Whether it is a string that equals `text` once unescaped. */
bool node_equals(const struct json_node *node, struct slice text);

/* A number whose value is whole and fits, such as 12, 12.0 or 1.2e1. */
bool node_integer(const struct json_node *node, int64_t *out);

/* Appends the text that `escaped` stands for. A lone surrogate or a broken escape gives U+FFFD. */
void json_unescape(struct buffer *out, struct slice escaped);

/* The same for a short word, such as a key. The result is `escaped` itself or lies in `room`. A
 * word too long for the room comes back as it is. */
struct word_room {
    char bytes[256];
};
struct slice json_unescape_word(struct slice escaped, struct word_room *room);
