/* tokenizer_tables.h: the layout of the read-only tables that scripts/generate writes at build
 * time. */
#pragma once

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the tables are little-endian");

enum { SLOT_BITS = 19, TAG_BITS = 32 - SLOT_BITS, RANK_BITS = 18, MAX_RANKS = 200000 };
#define NO_RANK UINT32_MAX

struct rank_table {
    uint32_t pairs[1 << 16];        /* The ranks of two-byte tokens, by those bytes. */
    uint32_t slots[1 << SLOT_BITS]; /* Probed linearly: a hash's low bits, then a rank. */
    uint32_t starts[MAX_RANKS + 1]; /* Where each rank's token is in `bytes`. */
    uint8_t bytes[];                /* Eight bytes may be read at any start. */
};

enum character_class {
    CLASS_LETTER = 1,
    CLASS_NUMBER = 2,
    CLASS_UPPER = 4, /* Caseless letters and marks are both upper and lower. */
    CLASS_LOWER = 8,
    CLASS_SPACE = 16,
    CLASS_NEWLINE = 32,
    CLASS_SYMBOL = 64, /* No letter, number or space. */
};

struct class_table {
    uint16_t block_of[0x110000 / 256];
    uint8_t blocks[][256]; /* The first has ASCII. */
};

extern const struct rank_table o200k_ranks;
extern const struct rank_table cl100k_ranks;
extern const struct class_table character_classes;
