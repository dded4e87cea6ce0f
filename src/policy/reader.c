#include "policy/reader.h"

enum { WORD_MAX_BYTES = 64, LISTED_AT_MOST = 30 };

size_t reader_enter(struct reader *reader, const char *name)
{
    size_t length = strlen(reader->path);
    if (length)
        g_strlcat(reader->path, ".", sizeof reader->path);
    g_strlcat(reader->path, name, sizeof reader->path);
    return length;
}

size_t reader_enter_item(struct reader *reader, size_t index)
{
    size_t length = strlen(reader->path);
    g_snprintf(reader->path + length, sizeof reader->path - length, "[%zu]", index);
    return length;
}

void reader_leave(struct reader *reader, size_t length)
{
    reader->path[length] = '\0';
}

__attribute__((format(printf, 2, 0))) static void fail(struct reader *reader, const char *format,
                                                       va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    problem_at(reader->problem, ERROR_INVALID, reader->path, "%s", message);
}

bool reader_fail(struct reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(reader, format, arguments);
    va_end(arguments);
    return false;
}

bool reader_fail_at(struct reader *reader, const char *name, const char *format, ...)
{
    size_t outer = reader_enter(reader, name);
    va_list arguments;
    va_start(arguments, format);
    fail(reader, format, arguments);
    va_end(arguments);
    reader_leave(reader, outer);
    return false;
}

/* Letters to add, drop, change or swap, ignoring case. */
static size_t distance(struct slice left, struct slice right)
{
    left = slice_take(left, WORD_MAX_BYTES);
    right = slice_take(right, WORD_MAX_BYTES);
    uint8_t cost[WORD_MAX_BYTES + 1][WORD_MAX_BYTES + 1];
    for (size_t row = 0; row <= left.length; row++) {
        for (size_t column = 0; column <= right.length; column++) {
            int best = (int)(row + column);
            if (row && column) {
                bool differs =
                    g_ascii_tolower(left.data[row - 1]) != g_ascii_tolower(right.data[column - 1]);
                best = MIN(MIN(cost[row - 1][column], cost[row][column - 1]) + 1,
                           cost[row - 1][column - 1] + differs);
            }
            if (row > 1 && column > 1 && left.data[row - 1] == right.data[column - 2] &&
                left.data[row - 2] == right.data[column - 1])
                best = MIN(best, cost[row - 2][column - 2] + 1);
            cost[row][column] = (uint8_t)best;
        }
    }
    return cost[left.length][right.length];
}

bool reader_fail_unknown(struct reader *reader, const char *what, struct slice word,
                         const char *const *known)
{
    const char *nearest = NULL;
    size_t least = word.length / 3 + 2;
    size_t count = 0;
    for (; known[count]; count++) {
        struct slice other = slice_of(known[count]);
        /* "Istanbul" stands for "Europe/Istanbul". */
        const char *last_part = strrchr(known[count], '/');
        size_t apart = distance(word, other);
        apart = last_part ? MIN(apart, distance(word, slice_of(last_part + 1))) : apart;
        if (apart < least && apart < MIN(word.length, other.length)) {
            least = apart;
            nearest = known[count];
        }
    }
    word = slice_take(word, NAME_MAX_BYTES);
    if (nearest)
        return reader_fail(reader, "unknown %s \"%.*s\"; did you mean \"%s\"?", what,
                           SLICE_PRINT(word), nearest);
    if (count == 0 || count > LISTED_AT_MOST)
        return reader_fail(reader, "unknown %s \"%.*s\"", what, SLICE_PRINT(word));
    g_autofree char *all = g_strjoinv(", ", (char **)known);
    return reader_fail(reader, "unknown %s \"%.*s\"; use one of: %s", what, SLICE_PRINT(word), all);
}

static bool fail_unknown_field(struct reader *reader, const char *name, const struct field *fields)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (const struct field *field = fields; field->name; field++)
        g_ptr_array_add(known, (char *)field->name);
    g_ptr_array_add(known, NULL);
    reader_enter(reader, name);
    if (g_ascii_isdigit(name[0]))
        return reader_fail(reader, "unknown field \"%s\"; write numbers without commas", name);
    if (strchr(name, ':'))
        return reader_fail(reader, "unknown field; put a space after the colon");
    return reader_fail_unknown(reader, "field", slice_of(name), (const char *const *)known->pdata);
}

bool read_member(struct reader *reader, json_t *object, const struct field *field, void *target)
{
    if (!has_member(object, field->name))
        return true;
    size_t outer = reader_enter(reader, field->name);
    bool good = field->read(reader, json_object_get(object, field->name), field,
                            (char *)target + field->offset);
    reader_leave(reader, outer);
    return good;
}

static bool check_mapping(struct reader *reader, const json_t *value)
{
    return json_is_object(value) || json_is_null(value) ||
           reader_fail(reader, "must be a mapping of names to values, not %s",
                       json_is_array(value) ? "a list" : "a single value");
}

bool read_object(struct reader *reader, json_t *value, const struct field *fields, void *target)
{
    if (!check_mapping(reader, value))
        return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *name = json_object_iter_key(at);
        const struct field *field = fields;
        while (field->name && strcmp(field->name, name) != 0)
            field++;
        if (!field->name)
            return fail_unknown_field(reader, name, fields);
        if (!read_member(reader, value, field, target))
            return false;
    }
    return true;
}

bool read_list(struct reader *reader, json_t *value, const struct field *item, size_t size,
               void **items, size_t *count)
{
    bool is_list = json_is_array(value);
    *count = is_list ? json_array_size(value) : 1;
    char *memory = *items = ARENA_NEW(reader->arena, char, size **count);
    if (!is_list)
        return item->read(reader, value, item, memory);
    for (size_t index = 0; index < *count; index++) {
        size_t outer = reader_enter_item(reader, index);
        if (!item->read(reader, json_array_get(value, index), item, memory + index * size))
            return false;
        reader_leave(reader, outer);
    }
    return true;
}

bool read_named(struct reader *reader, json_t *value,
                bool (*read)(struct reader *reader, struct slice name, json_t *value,
                             void *context),
                void *context)
{
    if (!check_mapping(reader, value))
        return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        const char *name = json_object_iter_key(at);
        size_t outer = reader_enter(reader, name);
        if (!read(reader, slice_of(name), json_object_iter_value(at), context))
            return false;
        reader_leave(reader, outer);
    }
    return true;
}

bool check_word(struct reader *reader, struct slice name)
{
    bool good = name.length > 0 && name.length <= WORD_MAX_BYTES;
    for (size_t index = 0; good && index < name.length; index++) {
        char letter = name.data[index];
        good = g_ascii_isalnum(letter) || letter == '_' || letter == '-' || letter == '.';
    }
    return good ||
           reader_fail(reader, "this name must be 1 to %d letters, digits, \"_\", \"-\" or \".\"",
                       WORD_MAX_BYTES);
}

bool check_name(struct reader *reader, struct slice name)
{
    if (name.length == 0 || name.length > NAME_MAX_BYTES)
        return reader_fail(reader, "a name must be 1 to %d bytes long", NAME_MAX_BYTES);
    bool printable = g_utf8_validate_len(name.data, name.length, NULL);
    for (size_t index = 0; printable && index < name.length; index++)
        printable = !g_ascii_iscntrl(name.data[index]);
    if (!printable)
        return reader_fail(reader, "a name must be UTF-8 text with no control characters");
    if (slice_equal(name, SLICE(".")) || slice_equal(name, SLICE("..")))
        return reader_fail(reader, "this name could not be written in a URL");
    return slice_trim(name).length == name.length ||
           reader_fail(reader, "a name cannot start or end with a space");
}

bool read_nothing(G_GNUC_UNUSED struct reader *reader, G_GNUC_UNUSED json_t *value,
                  G_GNUC_UNUSED const struct field *field, G_GNUC_UNUSED void *target)
{
    return true;
}

bool read_nested(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    return read_object(reader, value, field->detail, target);
}
