#include "base/json.h"

#include "base/courtesy.h"

json_t *json_from_slice(struct slice text)
{
    const char *data = text.length ? text.data : "";
    g_autofree char *valid = g_utf8_make_valid(data, (gssize)text.length);
    return json_string_nocheck(valid);
}

static int append_chunk(const char *data, size_t length, void *out)
{
    courtesy_step();
    buffer_append(out, (struct slice){data, length});
    return 0;
}

void json_append(struct buffer *out, const json_t *value)
{
    REQUIRE(json_dump_callback(value, append_chunk, out,
                               JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) == 0);
}

static bool is_plain(struct slice text)
{
    for (size_t index = 0; index < text.length; index++) {
        unsigned char byte = (unsigned char)text.data[index];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
            return false;
    }
    return true;
}

void json_append_string(struct buffer *out, struct slice text)
{
    /* Refusals are written at the speed of a flood, and their text is almost always plain. */
    if (is_plain(text)) {
        buffer_append_byte(out, '"');
        buffer_append(out, text);
        buffer_append_byte(out, '"');
        return;
    }
    g_autoptr(json_t) value = json_from_slice(text);
    json_append(out, value);
}

void json_append_member(struct buffer *out, const char *name, struct slice text)
{
    buffer_append_byte(out, ',');
    json_append_string(out, slice_of(name));
    buffer_append_byte(out, ':');
    json_append_string(out, text);
}
