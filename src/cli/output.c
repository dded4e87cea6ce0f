#include "cli/output.h"

#include <stdio.h>

void output_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    putchar('\n');
}

static const json_t *member_at(const json_t *row, const char *name)
{
    const char *dot = strchr(name, '.');
    const json_t *whole = json_object_get(row, name);
    return whole || !dot
               ? whole
               : json_object_get(json_object_getn(row, name, (size_t)(dot - name)), dot + 1);
}

/* Control characters in a name must not reach a terminal. */
static char *cell_text(const json_t *value)
{
    struct buffer text = {0};
    if (json_is_string(value))
        buffer_append(&text, json_slice(value));
    else if (value && !json_is_null(value))
        json_append(&text, value);
    else
        buffer_append_byte(&text, '-');
    GString *safe = g_string_new(NULL);
    for (const char *at = buffer_text(&text); *at; at = g_utf8_next_char(at))
        g_string_append_unichar(safe,
                                g_unichar_iscntrl(g_utf8_get_char(at)) ? '?' : g_utf8_get_char(at));
    buffer_free(&text);
    return g_string_free(safe, FALSE);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(letter) ? 0 : 1 + g_unichar_iswide(letter);
    }
    return width;
}

struct column {
    int width;
    bool has_words; /* Numbers stand to the right, and anything else to the left. */
};

static void print_cell(const char *text, struct column column, bool is_last)
{
    int padding = column.width - width_of(text);
    if (column.has_words)
        printf("%s%*s", text, is_last ? 0 : padding, "");
    else
        printf("%*s%s", padding, "", text);
    fputs(is_last ? "\n" : "  ", stdout);
}

void output_table(const json_t *rows, const char *const *columns)
{
    size_t count = g_strv_length((char **)columns);
    g_autofree struct column *layout = g_new0(struct column, count);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        for (size_t column = 0; column < count; column++) {
            char *text = line
                             ? cell_text(member_at(json_array_get(rows, line - 1), columns[column]))
                             : g_ascii_strup(columns[column], -1);
            g_ptr_array_add(cells, text);
            layout[column].width = MAX(layout[column].width, width_of(text));
            layout[column].has_words |= line && text[strspn(text, "0123456789.-")];
        }
    }
    for (size_t cell = 0; count && cell < cells->len; cell++)
        print_cell(cells->pdata[cell], layout[cell % count], cell % count == count - 1);
}
