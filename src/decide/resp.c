#include "decide/resp.h"

#include <glib.h>
#include <stdarg.h>

enum { DIGITS_MAX = 9 };

static const char too_many_words[] = "a command can have at most 128 words";
static const char too_many_bytes[] = "a command can have at most 32 KiB";

/* Takes a type's byte, digits and the line's end. */
static inline enum resp_reading take_length(struct slice *rest, char type, size_t most,
                                            size_t *length)
{
    if (rest->length == 0)
        return RESP_PARTIAL;
    size_t end = 1;
    size_t value = 0;
    for (size_t stop = MIN(rest->length, DIGITS_MAX + 1); end < stop; end++) {
        unsigned digit = (unsigned)(rest->data[end] - '0');
        if (digit > 9)
            break;
        value = value * 10 + digit;
    }
    *length = value;
    if (rest->data[0] != type || value > most)
        return RESP_BROKEN;
    if (end + 2 > rest->length)
        return RESP_PARTIAL;
    if (end == 1 || memcmp(rest->data + end, "\r\n", 2) != 0)
        return RESP_BROKEN;
    *rest = (struct slice){rest->data + end + 2, rest->length - end - 2};
    return RESP_WHOLE;
}

static enum resp_reading read_array(struct slice *input, struct resp_command *command,
                                    const char **fault)
{
    struct slice rest = *input;
    enum resp_reading reading = take_length(&rest, '*', RESP_WORDS_MAX, &command->count);
    *fault = reading == RESP_BROKEN && command->count > RESP_WORDS_MAX ? too_many_words
                                                                       : "invalid multibulk length";
    size_t room = RESP_COMMAND_MAX;
    for (size_t index = 0; reading == RESP_WHOLE && index < command->count; index++) {
        size_t length = 0;
        reading = take_length(&rest, '$', room, &length);
        *fault = length > room ? too_many_bytes : "invalid bulk length";
        if (reading != RESP_WHOLE)
            return reading;
        if (rest.length < length + 2)
            return RESP_PARTIAL;
        if (memcmp(rest.data + length, "\r\n", 2) != 0)
            return RESP_BROKEN;
        command->words[index] = (struct slice){rest.data, length};
        rest = slice_skip(rest, length + 2);
        room -= length;
    }
    if (reading == RESP_WHOLE)
        *input = rest;
    return reading;
}

static bool add_word(struct resp_command *command, struct slice word)
{
    if (command->count == RESP_WORDS_MAX)
        return false;
    command->words[command->count++] = word;
    return true;
}

static bool split_quoted(struct slice line, struct arena *arena, struct resp_command *command)
{
    g_auto(GStrv) words = NULL;
    bool good = !memchr(line.data, '\0', line.length) &&
                g_shell_parse_argv(arena_copy(arena, line).data, NULL, &words, NULL);
    for (char **word = words; good && *word; word++)
        good = add_word(command, arena_copy(arena, slice_of(*word)));
    return good;
}

static bool split_plain(struct slice line, struct resp_command *command)
{
    bool good = true;
    while (good && line.length) {
        struct slice word = slice_trim(slice_cut(&line, ' '));
        good = word.length == 0 || add_word(command, word);
    }
    return good;
}

static enum resp_reading read_line(struct slice *input, struct arena *arena,
                                   struct resp_command *command, const char **fault)
{
    *fault = too_many_bytes;
    if (!memchr(input->data, '\n', MIN(input->length, RESP_COMMAND_MAX)))
        return input->length < RESP_COMMAND_MAX ? RESP_PARTIAL : RESP_BROKEN;
    struct slice line = slice_cut(input, '\n');
    line.length -= line.length && line.data[line.length - 1] == '\r';
    command->count = 0;
    bool has_quotes = slice_contains(line, SLICE("\"")) || slice_contains(line, SLICE("'"));
    if (has_quotes ? split_quoted(line, arena, command) : split_plain(line, command))
        return RESP_WHOLE;
    *fault = command->count == RESP_WORDS_MAX ? too_many_words : "unbalanced quotes in request";
    return RESP_BROKEN;
}

enum resp_reading resp_read(struct slice *input, struct arena *arena, struct resp_command *command,
                            const char **fault)
{
    if (input->length == 0)
        return RESP_PARTIAL;
    return input->data[0] == '*' ? read_array(input, command, fault)
                                 : read_line(input, arena, command, fault);
}

void resp_append_bulk(struct buffer *out, struct slice text)
{
    resp_append_number(out, '$', (int64_t)text.length);
    buffer_append(out, text);
    buffer_append(out, SLICE("\r\n"));
}

void resp_append_error(struct buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(g_strdelimit(text, "\r\n", ' '), -1);
    buffer_format(out, "-%s\r\n", valid);
}
