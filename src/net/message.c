#include "net/message.h"

enum { FIRST_CAPACITY = 24 };

static bool is_named(const struct header *header, struct slice name)
{
    return header->name.length == name.length && slice_equal_folded(header->name, name);
}

const struct slice *headers_find(const struct headers *headers, struct slice name)
{
    for (size_t index = 0; index < headers->count; index++) {
        if (is_named(&headers->items[index], name))
            return &headers->items[index].value;
    }
    return NULL;
}

void headers_add(struct headers *headers, struct arena *arena, struct slice name,
                 struct slice value)
{
    if (headers->count >= headers->capacity) {
        size_t capacity = headers->count + (headers->count ? headers->count + 8 : FIRST_CAPACITY);
        struct header *items = arena_allocate(arena, capacity * sizeof *items);
        if (headers->count)
            memcpy(items, headers->items, headers->count * sizeof *items);
        headers->items = items;
        headers->capacity = capacity;
    }
    headers->items[headers->count++] = (struct header){name, value};
}

void headers_remove(struct headers *headers, struct slice name)
{
    size_t kept = 0;
    for (size_t index = 0; index < headers->count; index++) {
        if (!is_named(&headers->items[index], name))
            headers->items[kept++] = headers->items[index];
    }
    headers->count = kept;
}
