#include "base/json_node.h"

#include "base/amount.h"

enum { UNIT_ESCAPE_LENGTH = 6, REPLACEMENT = 0xFFFD };

/* The UTF-16 unit of a leading \uXXXX, or -1. */
static int read_unit(struct slice text)
{
    if (text.length < UNIT_ESCAPE_LENGTH || !slice_starts_with(text, SLICE("\\u")))
        return -1;
    int unit = 0;
    for (size_t index = 2; index < UNIT_ESCAPE_LENGTH; index++) {
        int digit = g_ascii_xdigit_value(text.data[index]);
        if (digit < 0)
            return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

/* Takes the escape that `text` starts with. */
static gunichar take_escape(struct slice *text)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    int unit = read_unit(*text);
    if (unit < 0) {
        const char *letter =
            text->length > 1 ? memchr(letters, text->data[1], sizeof letters - 1) : NULL;
        *text = slice_skip(*text, letter ? 2 : 1);
        return letter ? (gunichar)meanings[letter - letters] : REPLACEMENT;
    }
    *text = slice_skip(*text, UNIT_ESCAPE_LENGTH);
    if (unit < 0xD800 || unit > 0xDFFF)
        return (gunichar)unit;
    int low = read_unit(*text);
    if (unit > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return REPLACEMENT;
    *text = slice_skip(*text, UNIT_ESCAPE_LENGTH);
    return (gunichar)(0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00));
}

void json_unescape(struct buffer *out, struct slice escaped)
{
    while (escaped.length) {
        const char *backslash = memchr(escaped.data, '\\', escaped.length);
        size_t plain = backslash ? (size_t)(backslash - escaped.data) : escaped.length;
        buffer_append(out, slice_take(escaped, plain));
        escaped = slice_skip(escaped, plain);
        if (backslash)
            out->length += (size_t)g_unichar_to_utf8(take_escape(&escaped), buffer_reserve(out, 4));
    }
}

struct slice json_unescape_word(struct slice escaped, struct word_room *room)
{
    if (!escaped.length || escaped.length > sizeof room->bytes ||
        !memchr(escaped.data, '\\', escaped.length))
        return escaped;
    struct buffer word = {0};
    json_unescape(&word, escaped);
    size_t length = MIN(word.length, sizeof room->bytes);
    if (length)
        memcpy(room->bytes, word.data, length);
    buffer_free(&word);
    return (struct slice){room->bytes, length};
}

/* An escape is longer than what it stands for, which settles most comparisons by length. */
static bool stands_for(struct slice escaped, struct slice text)
{
    struct word_room room;
    if (escaped.length <= text.length)
        return slice_equal(escaped, text);
    return (escaped.data[0] == '\\' || !text.length || escaped.data[0] == text.data[0]) &&
           slice_equal(json_unescape_word(escaped, &room), text);
}

const struct json_node *node_member(const struct json_node *object, struct slice name)
{
    const struct json_node *found = NULL;
    FOR_EACH_CHILD (member, object) {
        if (stands_for(node_key(member), name))
            found = member;
    }
    return found;
}

bool node_equals(const struct json_node *node, struct slice text)
{
    return node_is(node, NODE_STRING) && stands_for(node_string(node), text);
}

bool node_integer(const struct json_node *node, int64_t *out)
{
    return node_is(node, NODE_NUMBER) && decimal_parse(node_text(node), 0, out);
}
