#include "policy/path.h"

#include <glib.h>

static bool is_unreserved(int byte)
{
    return g_ascii_isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

/* The byte that the escape at `index` stands for; negative if it is malformed. */
static int escaped_byte(struct slice text, size_t index)
{
    if (index + 2 >= text.length)
        return -1;
    int high = g_ascii_xdigit_value(text.data[index + 1]);
    int low = g_ascii_xdigit_value(text.data[index + 2]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

static bool is_dots(struct slice segment)
{
    return slice_equal(segment, SLICE(".")) || slice_equal(segment, SLICE(".."));
}

static bool is_normal(struct slice path)
{
    for (size_t index = 0; index < path.length; index++) {
        char letter = path.data[index];
        if (letter == '%' || letter == '#' ||
            (index && path.data[index - 1] == '/' && (letter == '/' || letter == '.')))
            return false;
    }
    return true;
}

static enum status append_segment(struct buffer *path, struct slice segment,
                                  struct problem *problem)
{
    for (size_t index = 0; index < segment.length; index++) {
        if (segment.data[index] == '#')
            return problem_set(problem, ERROR_INVALID, "the path has a fragment");
        if (segment.data[index] != '%') {
            buffer_append_byte(path, segment.data[index]);
            continue;
        }
        int byte = escaped_byte(segment, index);
        if (byte <= 0)
            return problem_set(problem, ERROR_INVALID, "the path has a malformed or null escape");
        if (is_unreserved(byte))
            buffer_append_byte(path, (char)byte);
        else
            buffer_append(path, (struct slice){(char[]){'%', "0123456789ABCDEF"[byte >> 4],
                                                        "0123456789ABCDEF"[byte & 15]},
                                               3});
        index += 2;
    }
    return OK;
}

enum status path_normalise(struct arena *arena, struct slice raw, struct slice *out,
                           struct problem *problem)
{
    *out = raw;
    if (is_normal(raw))
        return OK;
    struct buffer path = {.arena = arena};
    buffer_reserve(&path, raw.length + 1);
    bool closes = raw.data[raw.length - 1] == '/';
    for (struct slice rest = slice_skip(raw, 1); rest.length;) {
        size_t start = path.length;
        buffer_append_byte(&path, '/');
        if (append_segment(&path, slice_cut(&rest, '/'), problem) != OK)
            return problem->status;
        struct slice segment = slice_skip(buffer_slice(&path), start + 1);
        if (segment.length && !is_dots(segment))
            continue;
        if (segment.length == 2 && start == 0)
            return problem_set(problem, ERROR_INVALID, "the path climbs above its root");
        path.length = start;
        if (segment.length == 2)
            path.length = (size_t)((char *)memrchr(path.data, '/', start) - path.data);
        closes = closes || rest.length == 0;
    }
    if (closes || path.length == 0)
        buffer_append_byte(&path, '/');
    *out = buffer_slice(&path);
    return OK;
}

bool path_has_dot_segment(struct arena *arena, struct slice raw)
{
    struct buffer segment = {.arena = arena};
    struct problem problem;
    for (; raw.length; segment.length = 0) {
        if (append_segment(&segment, slice_cut(&raw, '/'), &problem) == OK &&
            is_dots(buffer_slice(&segment)))
            return true;
    }
    return false;
}

static bool reads_one_way(struct slice path)
{
    for (size_t index = 0; index < path.length; index++) {
        char letter = path.data[index];
        if (letter == '%' || letter == '\\' || letter == ';' || (letter >= 'A' && letter <= 'Z'))
            return false;
    }
    return true;
}

enum status path_lenient(struct arena *arena, struct slice path, struct slice *out,
                         struct problem *problem)
{
    *out = path;
    if (reads_one_way(path))
        return OK;
    char *decoded = arena_allocate(arena, path.length);
    size_t length = 0;
    for (size_t index = 0; index < path.length; index++) {
        int byte = path.data[index] == '%' ? escaped_byte(path, index) : -1;
        char letter = (char)(byte < 0 ? path.data[index] : byte);
        index += byte < 0 ? 0 : 2;
        decoded[length++] = (char)(letter == '\\' ? '/' : g_ascii_tolower(letter));
    }
    struct buffer lenient = {.arena = arena};
    buffer_reserve(&lenient, length + 1);
    for (struct slice rest = {decoded, length}; rest.length;) {
        struct slice segment = slice_cut(&rest, '/');
        segment = slice_cut(&segment, ';');
        if (is_dots(segment))
            return problem_set(problem, ERROR_INVALID,
                               "the path hides a dot segment, which servers read differently");
        if (segment.length) {
            buffer_append_byte(&lenient, '/');
            buffer_append(&lenient, segment);
        }
    }
    *out = buffer_slice(&lenient);
    return OK;
}

struct slice path_prefix(struct arena *arena, struct slice typed)
{
    while (typed.length && typed.data[typed.length - 1] == '/')
        typed.length--;
    g_autofree char *text = slice_duplicate(typed);
    g_autofree char *escaped =
        g_uri_escape_string(text, G_URI_RESERVED_CHARS_ALLOWED_IN_PATH "%{}", FALSE);
    return arena_copy(arena, slice_of(escaped));
}
