#include "base/buffer.h"

#include <glib.h>
#include <stdarg.h>

enum { SMALLEST_CAPACITY = 32, INTEGER_DIGITS = 20 };

void buffer_grow(struct buffer *buffer, size_t room)
{
    size_t capacity = MAX(MAX(buffer->capacity * 2, buffer->length + room + 1), SMALLEST_CAPACITY);
    if (buffer->arena) {
        char *data = arena_allocate(buffer->arena, capacity);
        if (buffer->length)
            memcpy(data, buffer->data, buffer->length);
        buffer->data = data;
    } else {
        buffer->data = g_realloc(buffer->data, capacity);
    }
    buffer->capacity = capacity;
}

/* A dozen numbers go out with every answer, and snprintf would cost more than deciding the call. */
void buffer_append_integer(struct buffer *buffer, int64_t value)
{
    char digits[INTEGER_DIGITS];
    size_t start = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (value < 0)
        digits[--start] = '-';
    buffer_append(buffer, (struct slice){digits + start, sizeof digits - start});
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    buffer_append(buffer, slice_of(text));
}

void buffer_free(struct buffer *buffer)
{
    if (!buffer->arena)
        g_free(buffer->data);
    *buffer = (struct buffer){.arena = buffer->arena};
}

struct slice arena_integer(struct arena *arena, int64_t value)
{
    struct buffer text = {.arena = arena};
    buffer_append_integer(&text, value);
    return buffer_slice(&text);
}
