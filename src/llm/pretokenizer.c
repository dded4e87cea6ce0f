#include "llm/pretokenizer.h"

#include <stdbool.h>
#include <stddef.h>

#include "llm/tokenizer_tables.h"

enum { LONGEST_NUMBER = 3 };

struct character {
    unsigned classes; /* None at the end of the text. */
    const uint8_t *next;
};

static struct character wide_character(const uint8_t *at)
{
    int length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
    uint32_t point = *at & (0x7fU >> length);
    for (int index = 1; index < length; index++)
        point = point << 6 | (at[index] & 0x3fU);
    const uint8_t *block = character_classes.blocks[character_classes.block_of[point >> 8]];
    return (struct character){block[point & 0xff], at + length};
}

static inline struct character character_at(const uint8_t *at, const uint8_t *end)
{
    if (at == end)
        return (struct character){0, at};
    if (*at >= 0x80)
        return wide_character(at);
    return (struct character){character_classes.blocks[0][*at], at + 1};
}

static inline const uint8_t *skip_class(const uint8_t *at, const uint8_t *end, unsigned classes)
{
    for (struct character next; (next = character_at(at, end)).classes & classes;)
        at = next.next;
    return at;
}

/* Whether a word may take this character in front of its letters. */
static bool can_lead(struct character character)
{
    return !(character.classes & (CLASS_LETTER | CLASS_NUMBER | CLASS_NEWLINE));
}

/* 's, 't, 'd, 'm, 'll, 've or 're, in any case. */
static inline const uint8_t *skip_contraction(const uint8_t *at, const uint8_t *end)
{
    if (end - at < 2 || *at != '\'')
        return at;
    int first = at[1] | 0x20;
    if (first == 's' || first == 't' || first == 'd' || first == 'm')
        return at + 2;
    if (end - at < 3)
        return at;
    int second = at[2] | 0x20;
    bool long_s = at[1] == 0xc5 && at[2] == 0xbf; /* U+017F folds to "s". */
    bool two_letters =
        first == 'l' ? second == 'l' : (first == 'v' || first == 'r') && second == 'e';
    return long_s || two_letters ? at + 3 : at;
}

static const uint8_t *skip_number(const uint8_t *at, const uint8_t *end)
{
    for (int count = 0; count < LONGEST_NUMBER; count++) {
        struct character digit = character_at(at, end);
        if (!(digit.classes & CLASS_NUMBER))
            break;
        at = digit.next;
    }
    return at;
}

/* An optional space, symbols, then line ends. Returns NULL if there is no symbol. */
static const uint8_t *match_symbols(const uint8_t *at, const uint8_t *end, bool trailing_slashes)
{
    const uint8_t *first = at + (*at == ' ');
    at = skip_class(first, end, CLASS_SYMBOL);
    if (at == first)
        return NULL;
    while (at < end && (*at == '\r' || *at == '\n' || (trailing_slashes && *at == '/')))
        at++;
    return at;
}

/* A run ends after its last line end, or else leaves its last space to what follows. */
static const uint8_t *skip_spaces(const uint8_t *start, const uint8_t *end, bool whole_at_end)
{
    const uint8_t *at = start;
    const uint8_t *last = start;
    const uint8_t *after_newline = NULL;
    for (struct character next; (next = character_at(at, end)).classes & CLASS_SPACE;) {
        last = at;
        at = next.next;
        if (next.classes & CLASS_NEWLINE)
            after_newline = at;
    }
    if (after_newline && !(whole_at_end && at == end))
        return after_newline;
    return at == end || last == start ? at : last;
}

/* Uppers and then at least one lower, which may be a caseless one among the uppers; failing that,
 * uppers alone. Returns `at` if there is no word. */
static inline const uint8_t *skip_cased_word(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *after_lower = NULL;
    struct character next;
    while ((next = character_at(at, end)).classes & CLASS_UPPER) {
        at = next.next;
        if (next.classes & CLASS_LOWER)
            after_lower = at;
    }
    if (next.classes & CLASS_LOWER)
        return skip_class(next.next, end, CLASS_LOWER);
    return after_lower ? after_lower : at;
}

const uint8_t *pretokenizer_o200k(const uint8_t *at, const uint8_t *end)
{
    struct character first = character_at(at, end);
    /* A mark may lead too, but it is also a caseless part of a word, to the same effect. */
    bool leads = can_lead(first) && !(first.classes & CLASS_LOWER);
    const uint8_t *letters = leads ? first.next : at;
    const uint8_t *word = skip_cased_word(letters, end);
    if (word != letters)
        return skip_contraction(word, end);
    if (first.classes & CLASS_NUMBER)
        return skip_number(at, end);
    const uint8_t *symbols = match_symbols(at, end, true);
    return symbols ? symbols : skip_spaces(at, end, false);
}

const uint8_t *pretokenizer_cl100k(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *contraction = skip_contraction(at, end);
    if (contraction != at)
        return contraction;
    struct character first = character_at(at, end);
    const uint8_t *letters = can_lead(first) ? first.next : at;
    const uint8_t *word = skip_class(letters, end, CLASS_LETTER);
    if (word != letters)
        return word;
    if (first.classes & CLASS_NUMBER)
        return skip_number(at, end);
    const uint8_t *symbols = match_symbols(at, end, false);
    return symbols ? symbols : skip_spaces(at, end, true);
}
