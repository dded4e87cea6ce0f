#include "base/slice.h"

#include <glib.h>
#include <xxhash.h>

bool slice_same_letters(struct slice left, struct slice right)
{
    /* Headers mostly come in their usual spelling, so equal words are passed over whole. */
    size_t index = 0;
    while (index + sizeof(uint32_t) <= left.length &&
           memcmp(left.data + index, right.data + index, sizeof(uint32_t)) == 0)
        index += sizeof(uint32_t);
    for (; index < left.length; index++) {
        int difference = left.data[index] ^ right.data[index];
        if (difference && (difference != 'a' - 'A' || !g_ascii_isalpha(left.data[index])))
            return false;
    }
    return true;
}

int slice_compare(struct slice left, struct slice right)
{
    size_t shared = MIN(left.length, right.length);
    int order = shared ? memcmp(left.data, right.data, shared) : 0;
    return order ? order : (left.length > right.length) - (left.length < right.length);
}

bool slice_contains(struct slice text, struct slice part)
{
    return part.length == 0 ||
           (text.length >= part.length && memmem(text.data, text.length, part.data, part.length));
}

static bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

struct slice slice_trim(struct slice text)
{
    while (text.length && is_blank(text.data[0]))
        text = slice_skip(text, 1);
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    return text;
}

struct slice slice_cut(struct slice *rest, char separator)
{
    const char *found = rest->length ? memchr(rest->data, separator, rest->length) : NULL;
    struct slice before = {rest->data, found ? (size_t)(found - rest->data) : rest->length};
    *rest = slice_skip(*rest, before.length + 1);
    return before;
}

bool slice_to_integer(struct slice text, int64_t *out)
{
    bool negative = text.length && text.data[0] == '-';
    struct slice digits = slice_skip(text, negative);
    int64_t value = 0;
    for (size_t index = 0; index < digits.length; index++) {
        int digit = digits.data[index] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *out = negative ? -value : value;
    return digits.length > 0;
}

char *slice_duplicate(struct slice text)
{
    return g_strndup(text.length ? text.data : "", text.length);
}

unsigned slice_hash(const void *text)
{
    const struct slice *slice = text;
    return (unsigned)XXH3_64bits(slice->data, slice->length);
}

int slice_match(const void *left, const void *right)
{
    return slice_equal(*(const struct slice *)left, *(const struct slice *)right);
}
