/* tokenizer.h: counts tokens exactly as OpenAI's tiktoken does.
 * Threads: any; nothing locks. The tables are read-only pages of the binary, so there is nothing to
 * load and they cost no memory until they are used. */
#pragma once

#include "base/slice.h"

enum encoding { ENCODING_O200K, ENCODING_CL100K, ENCODING_COUNT };

/* `text` is UTF-8, with no JSON escapes left in it. A special token such as "<|endoftext|>" is
 * ordinary text, and each ill-formed sequence counts as U+FFFD. For well-formed text the result is
 * at most its length in bytes. Time is near-linear in that length, whatever the text. */
size_t tokenizer_count(enum encoding encoding, struct slice text);
