#include "llm/media.h"

#include <glib.h>

enum {
    HEAD_SIZE = 36,
    MAX_JPEG_SEGMENTS = 64,
    LARGEST_SIDE = 1 << 20,
    LOWEST_BYTES_PER_SECOND = 2000,
    LOWEST_WAV_BYTES_PER_SECOND = 8000,
};

struct head {
    uint8_t bytes[HEAD_SIZE + 6];
};

/* The bytes at `offset`, without decoding those before them; zeros past the end. */
static struct head decode_at(struct slice base64, size_t offset)
{
    struct head head = {0};
    struct slice part = slice_take(slice_skip(base64, offset / 3 * 4), HEAD_SIZE / 3 * 4 + 4);
    int state = 0;
    unsigned saved = 0;
    if (part.length)
        g_base64_decode_step(part.data, part.length, head.bytes, &state, &saved);
    memmove(head.bytes, head.bytes + offset % 3, HEAD_SIZE);
    return head;
}

static bool has_mark(const uint8_t *bytes, const char *mark)
{
    return memcmp(bytes, mark, strlen(mark)) == 0;
}

static int64_t big_endian(const uint8_t *bytes, int count)
{
    int64_t value = 0;
    for (int index = 0; index < count; index++)
        value = value << 8 | bytes[index];
    return value;
}

static int64_t little_endian(const uint8_t *bytes, int count)
{
    int64_t value = 0;
    while (count-- > 0)
        value = value << 8 | bytes[count];
    return value;
}

static struct media image_of_size(int64_t width, int64_t height)
{
    if (MIN(width, height) < 1 || MAX(width, height) > LARGEST_SIDE)
        return (struct media){.kind = MEDIA_IMAGE};
    return (struct media){.kind = MEDIA_IMAGE, .width = width, .height = height};
}

static struct media read_jpeg(struct slice base64)
{
    size_t offset = 2;
    for (int segment = 0; segment < MAX_JPEG_SEGMENTS; segment++) {
        struct head head = decode_at(base64, offset);
        const uint8_t *bytes = head.bytes;
        if (bytes[0] != 0xFF)
            break;
        bool is_frame = (bytes[1] & 0xF0) == 0xC0 && (bytes[1] == 0xC0 || (bytes[1] & 3) != 0);
        if (is_frame)
            return image_of_size(big_endian(bytes + 7, 2), big_endian(bytes + 5, 2));
        offset += 2 + (size_t)big_endian(bytes + 2, 2);
    }
    return image_of_size(0, 0);
}

static struct media read_webp(const uint8_t *bytes)
{
    enum { FOURTEEN_BITS = 0x3FFF };
    if (has_mark(bytes + 12, "VP8X"))
        return image_of_size(little_endian(bytes + 24, 3) + 1, little_endian(bytes + 27, 3) + 1);
    if (has_mark(bytes + 12, "VP8L")) {
        int64_t bits = little_endian(bytes + 21, 4);
        return image_of_size((bits & FOURTEEN_BITS) + 1, (bits >> 14 & FOURTEEN_BITS) + 1);
    }
    return image_of_size(little_endian(bytes + 26, 2) & FOURTEEN_BITS,
                         little_endian(bytes + 28, 2) & FOURTEEN_BITS);
}

/* An escape, such as an encoder's "\/" or line break, moves every byte after it. */
static bool is_shifted(struct slice base64, size_t within)
{
    return base64.length == 0 || memchr(base64.data, '\\', MIN(base64.length, within));
}

struct media media_of_image(struct slice base64)
{
    struct head head = decode_at(base64, 0);
    const uint8_t *bytes = head.bytes;
    if (is_shifted(base64, 2 * HEAD_SIZE))
        return image_of_size(0, 0);
    if (has_mark(bytes, "\x89PNG"))
        return image_of_size(big_endian(bytes + 16, 4), big_endian(bytes + 20, 4));
    if (has_mark(bytes, "GIF8"))
        return image_of_size(little_endian(bytes + 6, 2), little_endian(bytes + 8, 2));
    if (has_mark(bytes, "RIFF") && has_mark(bytes + 8, "WEBP"))
        return read_webp(bytes);
    if (has_mark(bytes, "\xFF\xD8") && !is_shifted(base64, base64.length))
        return read_jpeg(base64);
    return image_of_size(0, 0);
}

struct media media_of_audio(struct slice base64)
{
    struct head head = decode_at(base64, 0);
    int64_t rate = LOWEST_BYTES_PER_SECOND;
    if (!is_shifted(base64, 2 * HEAD_SIZE) && has_mark(head.bytes + 8, "WAVEfmt "))
        rate = MAX(little_endian(head.bytes + 28, 4), LOWEST_WAV_BYTES_PER_SECOND);
    return (struct media){.kind = MEDIA_AUDIO,
                          .seconds = (int64_t)base64.length / 4 * 3 / rate + 1};
}
