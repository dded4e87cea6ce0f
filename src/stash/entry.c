#include "stash/entry.h"

#include <xxhash.h>

/* Part of the checksum, so that contents of another layout are misses. */
enum { FORMAT = 1 };

/* The content is this, then each field as "name:value\n", then the body. */
struct prelude {
    uint64_t checksum; /* Of all that follows, and of the id. */
    int64_t status;
    int64_t born_ms;
    int64_t fresh_until_ms;
    int64_t until_ms;
    int64_t usd;
    uint64_t field_count;
};

static uint64_t checksum_of(struct slice content, struct id id)
{
    struct slice rest = slice_skip(content, sizeof(uint64_t));
    return XXH3_64bits_withSeed(rest.data, rest.length, id.high ^ id.low ^ FORMAT);
}

static struct slice append(char **end, struct slice text)
{
    struct slice copy = {*end, text.length};
    if (text.length)
        *end = mempcpy(*end, text.data, text.length);
    return copy;
}

/* Leaves the content to be written. */
static struct entry *allocate(const struct answer_row *row, size_t field_count)
{
    const struct answer_labels *labels = &row->labels;
    size_t fixed = sizeof(struct entry) + field_count * sizeof(struct stored_field);
    size_t size = fixed + labels->tenant.length + labels->route.length + labels->path.length +
                  row->content.length;
    struct entry *entry = g_malloc(size);
    *entry = (struct entry){
        .stored = {.id = row->id, .target = row->target, .shelf = (enum shelf)row->shelf},
        .size = size,
        .references = 1,
        .link.data = entry,
        .target_link.data = entry,
    };
    char *end = (char *)entry + fixed;
    entry->stored.labels.tenant = append(&end, labels->tenant);
    entry->stored.labels.route = append(&end, labels->route);
    entry->stored.labels.path = append(&end, labels->path);
    entry->content = (struct slice){end, row->content.length};
    return entry;
}

static struct entry *decode(struct entry *entry, const struct prelude *prelude)
{
    struct stored *stored = &entry->stored;
    struct stored_field *fields = (struct stored_field *)(entry + 1);
    stored->body = slice_skip(entry->content, sizeof *prelude);
    for (size_t index = 0; index < prelude->field_count; index++) {
        fields[index].value = slice_cut(&stored->body, '\n');
        fields[index].name = slice_cut(&fields[index].value, ':');
    }
    stored->fields = fields;
    stored->field_count = prelude->field_count;
    stored->status = (int)prelude->status;
    stored->born_ms = prelude->born_ms;
    stored->fresh_until_ms = prelude->fresh_until_ms;
    stored->until_ms = prelude->until_ms;
    stored->usd = prelude->usd;
    return entry;
}

static struct answer_row row_of(const struct stored *stored, struct slice content)
{
    return (struct answer_row){stored->id,     stored->target, (int)stored->shelf,
                               stored->status, stored->labels, stored->until_ms,
                               content};
}

struct entry *entry_from_answer(const struct stored *answer)
{
    struct prelude prelude = {
        0,           answer->status,     answer->born_ms, answer->fresh_until_ms, answer->until_ms,
        answer->usd, answer->field_count};
    struct answer_row row = row_of(answer, (struct slice){NULL, sizeof prelude});
    row.content.length += answer->body.length;
    for (size_t index = 0; index < answer->field_count; index++)
        row.content.length +=
            answer->fields[index].name.length + answer->fields[index].value.length + 2;
    struct entry *entry = allocate(&row, answer->field_count);
    char *start = (char *)entry->content.data;
    char *end = mempcpy(start, &prelude, sizeof prelude);
    for (size_t index = 0; index < answer->field_count; index++) {
        append(&end, answer->fields[index].name);
        *end++ = ':';
        append(&end, answer->fields[index].value);
        *end++ = '\n';
    }
    append(&end, answer->body);
    prelude.checksum = checksum_of(entry->content, answer->id);
    memcpy(start, &prelude, sizeof prelude);
    return decode(entry, &prelude);
}

struct entry *entry_from_row(const struct answer_row *row)
{
    struct prelude prelude;
    if (row->content.length < sizeof prelude || row->shelf < 0 || row->shelf >= SHELF_COUNT)
        return NULL;
    memcpy(&prelude, row->content.data, sizeof prelude);
    if (prelude.checksum != checksum_of(row->content, row->id) ||
        prelude.field_count > row->content.length)
        return NULL;
    struct entry *entry = allocate(row, prelude.field_count);
    memcpy((char *)entry->content.data, row->content.data, row->content.length);
    return decode(entry, &prelude);
}

struct answer_row entry_row(const struct entry *entry)
{
    return row_of(&entry->stored, entry->content);
}

void stored_release(const struct stored *stored)
{
    entry_release(CONTAINER_OF(stored, struct entry, stored));
}
