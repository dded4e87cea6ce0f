/* json.h: Jansson, joined to slices and buffers. Bytes that are not UTF-8 become U+FFFD. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "base/buffer.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

json_t *json_from_slice(struct slice text);

/* Empty unless `value` is a string. */
static inline struct slice json_slice(const json_t *value)
{
    return (struct slice){json_string_value(value), json_string_length(value)};
}

/* Compact. */
void json_append(struct buffer *out, const json_t *value);

/* A quoted, escaped string. */
void json_append_string(struct buffer *out, struct slice text);

/* `,"name":"text"`, for an object that already has a member. */
void json_append_member(struct buffer *out, const char *name, struct slice text);
