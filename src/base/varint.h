/* varint.h: the numbers and texts that stored bytes are made of.
 * Writers trust the caller to have made room. Readers trust nothing: past the end of their input
 * they give zeros, and mark it broken. */
#pragma once

#include <endian.h>

#include "base/slice.h"

enum { VARINT_MAX = 10 };

static inline char *put_unsigned(char *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

static inline char *put_signed(char *out, int64_t value)
{
    return put_unsigned(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

static inline char *put_word(char *out, uint64_t value)
{
    value = htole64(value);
    return mempcpy(out, &value, sizeof value);
}

static inline char *put_text(char *out, struct slice text)
{
    out = put_unsigned(out, text.length);
    return text.length ? mempcpy(out, text.data, text.length) : out;
}

struct input {
    const char *next;
    size_t left;
    bool broken;
};

static inline struct input input_of(struct slice bytes)
{
    return (struct input){.next = bytes.data, .left = bytes.length};
}

static inline struct slice get_bytes(struct input *input, uint64_t count)
{
    if (count > input->left) {
        *input = (struct input){.next = input->next, .broken = true};
        return (struct slice){0};
    }
    struct slice bytes = {input->next, count};
    input->next += count;
    input->left -= count;
    return bytes;
}

static inline uint64_t get_unsigned(struct input *input)
{
    if (input->left && (uint8_t)*input->next < 0x80) {
        input->left--;
        return (uint8_t)*input->next++;
    }
    uint64_t value = 0;
#pragma GCC unroll 10
    for (size_t index = 0; index < VARINT_MAX; index++) {
        if (index == input->left)
            break;
        uint8_t byte = (uint8_t)input->next[index];
        value |= (uint64_t)(byte & 0x7f) << 7 * index;
        if (byte < 0x80) {
            input->next += index + 1;
            input->left -= index + 1;
            return value;
        }
    }
    *input = (struct input){.next = input->next, .broken = true};
    return 0;
}

/* An enum, mask or count. One that a later format has added breaks the input. */
static inline uint64_t get_below(struct input *input, uint64_t bound)
{
    uint64_t value = get_unsigned(input);
    input->broken |= value >= bound;
    return value < bound ? value : 0;
}

static inline int64_t get_signed(struct input *input)
{
    uint64_t value = get_unsigned(input);
    return (int64_t)(value >> 1 ^ (value & 1 ? UINT64_MAX : 0));
}

static inline uint64_t get_word(struct input *input)
{
    uint64_t value = 0;
    struct slice bytes = get_bytes(input, sizeof value);
    if (bytes.length)
        memcpy(&value, bytes.data, sizeof value);
    return le64toh(value);
}

static inline struct slice get_text(struct input *input)
{
    return get_bytes(input, get_unsigned(input));
}
