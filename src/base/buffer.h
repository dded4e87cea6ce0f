/* buffer.h: growing bytes, with appends that inline on the hot path.
 * A zeroed buffer is empty and lives on the heap. With `arena` set it lives there, and needs no
 * buffer_free. */
#pragma once

#include "base/arena.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
    struct arena *arena;
};

SELDOM_CALLED void buffer_grow(struct buffer *buffer, size_t room);

/* Makes `room` bytes writable after the end, and returns them. The length stays. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (buffer->capacity - buffer->length <= room)
        buffer_grow(buffer, room);
    return buffer->data + buffer->length;
}

static inline void buffer_append(struct buffer *buffer, struct slice text)
{
    if (text.length == 0)
        return;
    memcpy(buffer_reserve(buffer, text.length), text.data, text.length);
    buffer->length += text.length;
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->length++;
}

/* Writes at most INTEGER_BYTES_MAX, and returns the end. */
enum { INTEGER_BYTES_MAX = 20 };
char *integer_write(char *out, int64_t value);

void buffer_append_integer(struct buffer *buffer, int64_t value);
PRINTF_LIKE(2) void buffer_format(struct buffer *buffer, const char *format, ...);

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->length};
}

/* The contents, terminated. Valid until the next change. */
static inline const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

/* Leaves the buffer empty and ready. */
void buffer_free(struct buffer *buffer);

struct slice arena_integer(struct arena *arena, int64_t value);
