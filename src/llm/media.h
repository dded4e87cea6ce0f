/* media.h: the size of an image or a sound, read from the first bytes of its base64. */
#pragma once

#include "base/slice.h"

enum media_kind { MEDIA_IMAGE, MEDIA_AUDIO, MEDIA_FILE };

struct media {
    enum media_kind kind;
    bool low_detail;
    int64_t width; /* Zero if unknown, as for an image behind a URL. */
    int64_t height;
    int64_t seconds; /* Exact for WAV; otherwise what the bytes would last at a low bit rate. */
};

/* PNG, JPEG, GIF or WebP. `base64` is as it stands in a JSON string. */
struct media media_of_image(struct slice base64);
struct media media_of_audio(struct slice base64);
