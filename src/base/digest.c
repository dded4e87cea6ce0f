/* Every call has its key hashed, and the EVP interface allocates for each digest. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/digest.h"

#include <endian.h>
#include <glib.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static struct digest finish(SHA256_CTX *context)
{
    struct digest digest;
    SHA256_Final(digest.bytes, context);
    return digest;
}

struct digest digest_of(struct slice data)
{
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, data.data, data.length);
    return finish(&context);
}

struct digest digest_signed(struct slice key, struct slice head, struct slice body)
{
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)key.data, key.length);
    g_hmac_update(hmac, (const guchar *)head.data, (gssize)head.length);
    g_hmac_update(hmac, (const guchar *)body.data, (gssize)body.length);
    struct digest digest;
    g_hmac_get_digest(hmac, digest.bytes, &(gsize){sizeof digest.bytes});
    return digest;
}

bool digest_equal(const struct digest *left, const struct digest *right)
{
    /* OpenSSL compares 16 bytes at once, and any other length a byte at a time. */
    enum { HALF = sizeof left->bytes / 2 };
    return (CRYPTO_memcmp(left->bytes, right->bytes, HALF) |
            CRYPTO_memcmp(left->bytes + HALF, right->bytes + HALF, HALF)) == 0;
}

bool digest_parse(struct slice text, struct digest *out)
{
    g_autofree char *terminated = slice_duplicate(text);
    size_t size = 0;
    return text.length == 2 * sizeof out->bytes &&
           OPENSSL_hexstr2buf_ex(out->bytes, sizeof out->bytes, &size, terminated, '\0') &&
           size == sizeof out->bytes;
}

static void append_hexadecimal(struct buffer *out, const uint8_t *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        buffer_append_byte(out, "0123456789abcdef"[bytes[index] >> 4]);
        buffer_append_byte(out, "0123456789abcdef"[bytes[index] & 15]);
    }
}

void digest_append(struct buffer *out, const struct digest *digest)
{
    append_hexadecimal(out, digest->bytes, sizeof digest->bytes);
}

bool id_parse(struct slice text, struct id *out)
{
    *out = (struct id){0};
    for (size_t index = 0; index < text.length; index++) {
        int digit = g_ascii_xdigit_value(text.data[index]);
        if (digit < 0)
            return false;
        *out = (struct id){out->high << 4 | out->low >> 60, out->low << 4 | (uint64_t)digit};
    }
    return text.length == 2 * sizeof *out;
}

void id_append(struct buffer *out, struct id id)
{
    const uint64_t halves[] = {htobe64(id.high), htobe64(id.low)};
    append_hexadecimal(out, (const uint8_t *)halves, sizeof halves);
}

struct slice id_text(struct arena *arena, struct id id)
{
    struct buffer text = {.arena = arena};
    id_append(&text, id);
    return slice_of(buffer_text(&text));
}

struct id id_from_digest(const struct digest *digest)
{
    struct id id;
    memcpy(&id, digest->bytes, sizeof id);
    return (struct id){le64toh(id.high), le64toh(id.low)};
}

struct id id_of_parts(const struct slice *parts, size_t count)
{
    SHA256_CTX context;
    SHA256_Init(&context);
    for (size_t index = 0; index < count; index++) {
        uint32_t length = htole32((uint32_t)parts[index].length);
        SHA256_Update(&context, &length, sizeof length);
        SHA256_Update(&context, parts[index].data, parts[index].length);
    }
    struct digest digest = finish(&context);
    return id_from_digest(&digest);
}

struct id id_pair(struct id first, struct id second)
{
    uint64_t words[] = {htole64(first.high), htole64(first.low), htole64(second.high),
                        htole64(second.low)};
    XXH128_hash_t hash = XXH3_128bits(words, sizeof words);
    return (struct id){hash.high64, hash.low64};
}

unsigned id_hash(const void *id)
{
    return (unsigned)((const struct id *)id)->low;
}

int id_match(const void *left, const void *right)
{
    return id_equal(*(const struct id *)left, *(const struct id *)right);
}

void random_fill(void *bytes, size_t size)
{
    REQUIRE(RAND_bytes(bytes, (int)size) == 1);
}

void secret_append(struct buffer *out, const char *prefix)
{
    uint8_t bytes[24];
    random_fill(bytes, sizeof bytes);
    buffer_append(out, slice_of(prefix));
    append_hexadecimal(out, bytes, sizeof bytes);
}
