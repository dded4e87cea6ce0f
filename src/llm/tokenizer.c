/* A piece that is not itself a token starts as single bytes, and the two neighbours that join to
 * the lowest rank are merged until none join.
 *
 * A long piece is merged in overlapping windows, so that memory stays constant. That is exact: a
 * row of tokens is the encoding of its text if every two neighbours are the encoding of theirs. So
 * where two windows agree on the token at their seam their results join, and where they don't, the
 * piece is done again in wider windows. */
#include "llm/tokenizer.h"

#include <glib.h>

#include "base/buffer.h"
#include "llm/pretokenizer.h"
#include "llm/tokenizer_tables.h"

enum { FIRST_WINDOW = 1024, LONGEST_TOKEN = 128 };

struct vocabulary {
    const struct rank_table *ranks;
    const uint8_t *readable_end; /* Of the text that is being counted. */
};

/* The parts of a window, each known by the offset of its first byte. */
struct merger {
    struct vocabulary vocabulary;
    const uint8_t *text;
    uint32_t length;
    uint32_t *next;
    uint32_t *previous;
    /* A tournament whose root, at 1, is the next merge. Leaf `length + part` has the rank of that
     * part joined to the next, above the part's offset, so that the leftmost wins a tie. */
    uint64_t *tree;
};

static inline uint64_t first_bytes(const uint8_t *bytes, size_t length, const uint8_t *readable_end)
{
    uint64_t word = 0;
    if (readable_end - bytes >= 8)
        memcpy(&word, bytes, 8);
    else
        memcpy(&word, bytes, length);
    return word & (UINT64_MAX >> (64 - 8 * MIN(length, 8)));
}

/* The same as `hashOf` in scripts/generate/token-ranks.mjs. */
static inline uint32_t hash_of(uint64_t head, const uint8_t *bytes, size_t length)
{
    uint32_t tail = 0;
    if (length > 8)
        memcpy(&tail, bytes + length - 4, 4);
    uint32_t sum = (uint32_t)head * 0x9e3779b1 + (uint32_t)(head >> 32) * 0x85ebca77 +
                   (tail + (uint32_t)length) * 0xc2b2ae3d;
    return (sum ^ (sum >> 15)) * 0x27d4eb2f;
}

static inline uint32_t rank_of(struct vocabulary vocabulary, const uint8_t *bytes, size_t length)
{
    if (length > LONGEST_TOKEN)
        return NO_RANK;
    const struct rank_table *ranks = vocabulary.ranks;
    uint64_t head = first_bytes(bytes, length, vocabulary.readable_end);
    uint32_t hash = hash_of(head, bytes, length);
    for (uint32_t slot = hash >> TAG_BITS;; slot = (slot + 1) % COUNT_OF(ranks->slots)) {
        uint32_t entry = ranks->slots[slot];
        if (entry == NO_RANK)
            return NO_RANK;
        if (entry >> RANK_BITS != hash % (1U << TAG_BITS))
            continue;
        uint32_t rank = entry % (1U << RANK_BITS);
        const uint8_t *token = ranks->bytes + ranks->starts[rank];
        if (ranks->starts[rank + 1] - ranks->starts[rank] == length &&
            first_bytes(token, length, token + 8) == head &&
            (length <= 8 || memcmp(token + 8, bytes + 8, length - 8) == 0))
            return rank;
    }
}

static inline void set_rank(struct merger *merger, uint32_t part, uint32_t rank)
{
    uint64_t *tree = merger->tree;
    uint64_t winner = (uint64_t)rank << 32 | part;
    size_t node = (size_t)merger->length + part;
    for (; node > 1; node /= 2) {
        tree[node] = winner;
        winner = MIN(winner, tree[node ^ 1]);
    }
    tree[1] = winner;
}

static inline uint32_t rank_with_next(const struct merger *merger, uint32_t part)
{
    uint32_t second = merger->next[part];
    if (second == merger->length)
        return NO_RANK;
    return rank_of(merger->vocabulary, merger->text + part, merger->next[second] - part);
}

static void start_as_bytes(struct merger *merger, const uint8_t *text, uint32_t length)
{
    const uint32_t *pairs = merger->vocabulary.ranks->pairs;
    uint64_t *tree = merger->tree;
    merger->text = text;
    merger->length = length;
    for (uint32_t part = 0; part < length; part++) {
        uint32_t rank = part + 1 < length ? pairs[text[part] | text[part + 1] << 8] : NO_RANK;
        tree[(size_t)length + part] = (uint64_t)rank << 32 | part;
        merger->next[part] = part + 1;
        merger->previous[part + 1] = part;
    }
    for (size_t node = length - 1; node > 0; node--)
        tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
}

/* Leaves the tokens linked by `next`, and returns how many there are. */
static size_t merge(struct merger *merger, const uint8_t *text, uint32_t length)
{
    start_as_bytes(merger, text, length);
    size_t count = length;
    for (; merger->tree[1] >> 32 != NO_RANK; count--) {
        uint32_t part = (uint32_t)merger->tree[1];
        uint32_t absorbed = merger->next[part];
        merger->next[part] = merger->next[absorbed];
        merger->previous[merger->next[part]] = part;
        /* Both look-ups come first, so that their cache misses overlap. */
        uint32_t after = rank_with_next(merger, part);
        uint32_t before = part ? rank_with_next(merger, merger->previous[part]) : NO_RANK;
        set_rank(merger, absorbed, NO_RANK);
        set_rank(merger, part, after);
        if (part)
            set_rank(merger, merger->previous[part], before);
    }
    return count;
}

/* Returns zero if two windows disagree at a seam. */
static size_t count_in_windows(struct merger *merger, const uint8_t *at, const uint8_t *end,
                               size_t window)
{
    size_t count = 0;
    uint32_t seam_token_length = 0;
    for (;;) {
        size_t left = (size_t)(end - at);
        size_t tokens = merge(merger, at, (uint32_t)MIN(left, window));
        if (seam_token_length && merger->next[0] != seam_token_length)
            return 0;
        if (left <= window)
            return count + tokens;
        uint32_t seam = 0;
        for (; merger->next[seam] < window - window / 4; seam = merger->next[seam])
            count++;
        seam_token_length = merger->next[seam] - seam;
        at += seam;
    }
}

static size_t count_merged(struct vocabulary vocabulary, const uint8_t *at, const uint8_t *end)
{
    uint32_t next[FIRST_WINDOW];
    uint32_t previous[FIRST_WINDOW + 1];
    uint64_t tree[2 * FIRST_WINDOW];
    struct merger merger = {vocabulary, .next = next, .previous = previous, .tree = tree};
    size_t count = count_in_windows(&merger, at, end, FIRST_WINDOW);
    for (size_t window = (size_t)FIRST_WINDOW * 4; count == 0; window *= 4) {
        g_autofree uint32_t *links = g_new(uint32_t, 2 * window + 1);
        g_autofree uint64_t *wide_tree = g_new(uint64_t, 2 * window);
        struct merger wide = {vocabulary, .next = links, .previous = links + window,
                              .tree = wide_tree};
        count = count_in_windows(&wide, at, end, window);
    }
    return count;
}

static size_t count_well_formed(enum encoding encoding, struct slice text)
{
    const uint8_t *at = (const uint8_t *)text.data;
    const uint8_t *end = at + text.length;
    bool o200k = encoding == ENCODING_O200K;
    struct vocabulary vocabulary = {o200k ? &o200k_ranks : &cl100k_ranks, end};
    size_t count = 0;
    while (at < end) {
        const uint8_t *next = o200k ? pretokenizer_o200k(at, end) : pretokenizer_cl100k(at, end);
        bool whole = rank_of(vocabulary, at, (size_t)(next - at)) != NO_RANK;
        count += whole ? 1 : count_merged(vocabulary, at, next);
        at = next;
    }
    return count;
}

/* The length of the sequence that starts `text`, or, negated, of as much of it as is right. GLib's
 * checks won't do: they refuse NUL, and replace each byte where providers replace each sequence. */
static int sequence_length(const uint8_t *text, size_t left)
{
    uint8_t first = text[0];
    if (first < 0x80)
        return 1;
    if (first < 0xc2 || first > 0xf4)
        return -1;
    int length = 2 + (first >= 0xe0) + (first >= 0xf0);
    int low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    int high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    for (int index = 1; index < length; index++, low = 0x80, high = 0xbf) {
        if ((size_t)index == left || text[index] < low || text[index] > high)
            return -index;
    }
    return length;
}

static size_t well_formed_length(struct slice text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    size_t at = 0;
    while (at < text.length) {
        size_t left = text.length - at;
        bool ascii =
            left >= 8 && !(first_bytes(bytes + at, 8, bytes + at + 8) & 0x8080808080808080);
        int length = ascii ? 8 : sequence_length(bytes + at, left);
        if (length < 0)
            break;
        at += (size_t)length;
    }
    return at;
}

static void append_repaired(struct buffer *out, struct slice text)
{
    for (;;) {
        size_t good = well_formed_length(text);
        buffer_append(out, slice_take(text, good));
        text = slice_skip(text, good);
        if (text.length == 0)
            return;
        buffer_append(out, SLICE("\xef\xbf\xbd"));
        text = slice_skip(text, (size_t)-sequence_length((const uint8_t *)text.data, text.length));
    }
}

size_t tokenizer_count(enum encoding encoding, struct slice text)
{
    if (text.length == 0)
        return 0;
    if (well_formed_length(text) == text.length)
        return count_well_formed(encoding, text);
    struct buffer repaired = {0};
    append_repaired(&repaired, text);
    size_t count = count_well_formed(encoding, buffer_slice(&repaired));
    buffer_free(&repaired);
    return count;
}
