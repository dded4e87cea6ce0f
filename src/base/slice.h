/* slice.h: borrowed, unterminated text. A zeroed slice is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t length;
};

/* SLICE_INIT is for static tables, SLICE for expressions. Both take a string literal. */
#define SLICE_INIT(literal)             \
    {                                   \
        "" literal, sizeof(literal) - 1 \
    }
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))

/* The two arguments of "%.*s". */
#define SLICE_PRINT(text) (int)(text).length, (text).length ? (text).data : ""

/* NULL gives the empty slice. */
static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text ? strlen(text) : 0};
}

static inline bool slice_equal(struct slice left, struct slice right)
{
    return left.length == right.length &&
           (left.length == 0 || memcmp(left.data, right.data, left.length) == 0);
}

static inline struct slice slice_take(struct slice text, size_t count)
{
    return (struct slice){text.data, count < text.length ? count : text.length};
}

static inline struct slice slice_skip(struct slice text, size_t count)
{
    return count < text.length ? (struct slice){text.data + count, text.length - count}
                               : (struct slice){0};
}

static inline bool slice_starts_with(struct slice text, struct slice prefix)
{
    return slice_equal(slice_take(text, prefix.length), prefix);
}

static inline bool slice_ends_with(struct slice text, struct slice suffix)
{
    return text.length >= suffix.length &&
           slice_equal(slice_skip(text, text.length - suffix.length), suffix);
}

/* Windows tools start a UTF-8 file with a byte order mark. */
static inline struct slice slice_without_byte_order_mark(struct slice text)
{
    const struct slice mark = SLICE("\xef\xbb\xbf");
    return slice_starts_with(text, mark) ? slice_skip(text, mark.length) : text;
}

/* Of two slices of one length. */
bool slice_same_letters(struct slice left, struct slice right);

/* These two ignore ASCII case. */
static inline bool slice_equal_folded(struct slice left, struct slice right)
{
    return left.length == right.length && slice_same_letters(left, right);
}

static inline bool slice_starts_folded(struct slice text, struct slice prefix)
{
    return slice_equal_folded(slice_take(text, prefix.length), prefix);
}

int slice_compare(struct slice left, struct slice right);
bool slice_contains(struct slice text, struct slice part);

/* Drops spaces and tabs from both ends. */
struct slice slice_trim(struct slice text);

/* Returns what stands before the first `separator`, and leaves what follows it in `rest`.
 * With no separator it returns everything and leaves `rest` empty. */
struct slice slice_cut(struct slice *rest, char separator);

/* Decimal digits with an optional minus, and nothing else. False on overflow. */
bool slice_to_integer(struct slice text, int64_t *out);

/* A terminated copy, for g_free. */
char *slice_duplicate(struct slice text);

/* For a GHashTable whose keys point to slices that the operator chose. */
unsigned slice_hash(const void *text);
int slice_match(const void *left, const void *right);
