/* sieve.h: shrinks a JSON value of any size, arriving in any pieces, to the few members that
 * metering reads. Others keep their key and get the value 0; strings are cut short and made ASCII.
 * simdjson needs a whole text, and an answer can be a hundred megabytes.
 * Threads: one at a time. A zeroed sieve is ready. */
#pragma once

#include "base/buffer.h"

enum { SIEVE_MAX_KEPT = 256 * 1024, SIEVE_KEY_SIZE = 24 };

/* Bytes of generated text, still escaped. */
struct text_tally {
    int64_t text;
    int64_t delta; /* Under a key "delta": the one place where Responses never repeats itself. */
};

struct sieve {
    struct buffer kept; /* Past SIEVE_MAX_KEPT it stops growing, and is no longer JSON. */
    struct text_tally tally;
    bool complete; /* The root object or array has closed. */

    bool in_string;
    bool after_backslash;
    unsigned pending_roles; /* Of the key whose value comes next. */
    int64_t depth;
    int64_t skip_depth;  /* Of the object whose current member is being skipped, or 0. */
    int64_t whole_depth; /* Of the object whose current member is being kept whole, or 0. */
    size_t string_length;
    char key[SIEVE_KEY_SIZE]; /* The start of the latest string. */
};

/* Returns how much it took: everything, unless the value became complete. */
size_t sieve_feed(struct sieve *sieve, struct slice bytes);

/* Readies it for another value, and keeps its memory. */
void sieve_reset(struct sieve *sieve);

/* A quick look at a whole event. False if it is only a piece of text, which is then in `tally`.
 * True if it has to be sieved and read. */
bool sieve_glance(struct slice event, struct text_tally *tally);
