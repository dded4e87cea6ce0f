/* digest.h: SHA-256, and the 128-bit ids that stand for names in tables and stored data.
 * Threads: any. */
#pragma once

#include "base/buffer.h"

struct digest {
    uint8_t bytes[32];
};

struct id {
    uint64_t high;
    uint64_t low;
};

struct digest digest_of(struct slice data);

/* HMAC-SHA256 of `head` followed by `body`. */
struct digest digest_signed(struct slice key, struct slice head, struct slice body);

/* In constant time. */
bool digest_equal(const struct digest *left, const struct digest *right);

/* 64 hexadecimal digits, in either case. */
bool digest_parse(struct slice text, struct digest *out);
void digest_append(struct buffer *out, const struct digest *digest);

/* 32 hexadecimal digits. The text is terminated. */
bool id_parse(struct slice text, struct id *out);
void id_append(struct buffer *out, struct id id);
struct slice id_text(struct arena *arena, struct id id);

struct id id_from_digest(const struct digest *digest);

/* No choice of parts collides with another, so the parts may be a stranger's text. */
struct id id_of_parts(const struct slice *parts, size_t count);
#define ID_OF(...) \
    id_of_parts((struct slice[]){__VA_ARGS__}, COUNT_OF(((struct slice[]){__VA_ARGS__})))

/* A quick id for an ordered pair of ids. */
struct id id_pair(struct id first, struct id second);

static inline bool id_equal(struct id left, struct id right)
{
    return left.high == right.high && left.low == right.low;
}

static inline bool id_is_set(struct id id)
{
    return id.high || id.low;
}

/* In this machine's byte order. */
static inline struct slice id_bytes(const struct id *id)
{
    return (struct slice){(const char *)id, sizeof *id};
}

/* For a GHashTable whose keys point to ids. */
unsigned id_hash(const void *id);
int id_match(const void *left, const void *right);

void random_fill(void *bytes, size_t size);

/* Appends `prefix` and 192 random bits in hexadecimal. */
void secret_append(struct buffer *out, const char *prefix);
