#include "policy/schema.h"
#include "policy/yaml_file.h"

static bool read_table(struct reader *reader, json_t *value, const struct field *field,
                       void *target)
{
    struct slice *table = target;
    return read_text(reader, value, field, table) &&
           (g_regex_match_simple("^([a-z_][a-z0-9_]{0,49}\\.)?[a-z_][a-z0-9_]{0,49}$", table->data,
                                 0, 0) ||
            reader_fail(reader, "must be lower-case letters, digits and \"_\", such as "
                                "stint_events or analytics.calls"));
}

#define SETTING(name, read, member, ...) \
    FIELD(name, read, struct export_settings, member, __VA_ARGS__)
#define EVERY SETTING("every", read_duration, every_ms, .least = 10, .most = HOUR_MS)

static const struct field clickhouse_fields[] = {
    SETTING("clickhouse", read_service_url, address, .detail = "http"),
    SETTING("table", read_table, table),
    SETTING("username", read_text, username),
    SETTING("password", read_text, password),
    SETTING("ca_file", read_path, ca_file),
    EVERY,
    END_OF_FIELDS,
};

static const struct field postgres_fields[] = {
    SETTING("postgres", read_postgres, address),
    SETTING("table", read_table, table),
    EVERY,
    END_OF_FIELDS,
};

static const struct field file_fields[] = {
    SETTING("directory", read_path, address),
    SETTING("rotate_size", read_amount, file_bytes, .least = 1, .detail = &in_bytes),
    SETTING("rotate_after", read_duration, file_ms, .least = 1),
    EVERY,
    END_OF_FIELDS,
};

/* Two exports to one place would each undo or repeat the other's work. */
static bool check_apart(struct reader *reader, const struct export_list *list)
{
    const struct export_settings *last = &list->items[list->count - 1];
    for (const struct export_settings *other = list->items; other < last; other++) {
        if (slice_equal(other->address, last->address) && slice_equal(other->table, last->table) &&
            !slice_contains(last->address, SLICE(UNSET_PLACEHOLDER)))
            return reader_fail(reader, "goes to the same place as \"%s\"", other->name.data);
    }
    return true;
}

static bool read_export(struct reader *reader, struct slice name, json_t *value, void *context)
{
    static const struct field *const tables[] = {[SINK_CLICKHOUSE] = clickhouse_fields,
                                                 [SINK_POSTGRES] = postgres_fields,
                                                 [SINK_FILES] = file_fields};
    struct export_list *list = context;
    struct export_settings *settings = (struct export_settings *)&list->items[list->count++];
    *settings = (struct export_settings){.name = arena_copy(reader->arena, name),
                                         .table = SLICE("stint_events"),
                                         .every_ms = SECOND_MS,
                                         .file_bytes = 256 << 20,
                                         .file_ms = HOUR_MS};
    while (settings->kind < SINK_FILES && !has_member(value, tables[settings->kind]->name))
        settings->kind++;
    if (!has_member(value, tables[settings->kind]->name))
        return reader_fail(reader, "an export needs one of clickhouse, postgres and directory");
    struct buffer written = {.arena = reader->arena};
    json_append(&written, value);
    settings->id = ID_OF(name, buffer_slice(&written));
    return check_word(reader, name) &&
           read_object(reader, value, tables[settings->kind], settings) &&
           check_apart(reader, list);
}

bool read_exports(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                  void *target)
{
    size_t count = json_object_size(value);
    if (count > EXPORTS_MAX)
        return reader_fail(reader, "there can be at most %d exports", EXPORTS_MAX);
    *(struct export_list *)target =
        (struct export_list){ARENA_NEW(reader->arena, struct export_settings, count), 0};
    return read_named(reader, value, read_export, target);
}
