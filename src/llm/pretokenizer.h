/* pretokenizer.h: cuts text into the pieces that no token crosses, as tiktoken's regular
 * expressions do, in linear time. Threads: any. */
#pragma once

#include <stdint.h>

/* Each returns the end of the piece that starts at `at`. The text is well-formed UTF-8, not empty.
 */
const uint8_t *pretokenizer_o200k(const uint8_t *at, const uint8_t *end);
const uint8_t *pretokenizer_cl100k(const uint8_t *at, const uint8_t *end);
