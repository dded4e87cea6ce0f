#include "net/message.h"

enum { FIRST_CAPACITY = 24 };

void headers_grow(struct headers *headers, struct arena *arena)
{
    size_t capacity = headers->count + (headers->count ? headers->count + 8 : FIRST_CAPACITY);
    struct header *items = arena_allocate(arena, capacity * sizeof *items);
    if (headers->count)
        memcpy(items, headers->items, headers->count * sizeof *items);
    headers->items = items;
    headers->capacity = capacity;
}

void headers_remove(struct headers *headers, struct slice name)
{
    size_t kept = 0;
    for (size_t index = 0; index < headers->count; index++) {
        if (!slice_equal_folded(headers->items[index].name, name))
            headers->items[kept++] = headers->items[index];
    }
    headers->count = kept;
}

bool method_is_safe(struct slice method)
{
    return slice_equal(method, SLICE("GET")) || slice_equal(method, SLICE("HEAD")) ||
           slice_equal(method, SLICE("OPTIONS")) || slice_equal(method, SLICE("TRACE"));
}

bool method_is_idempotent(struct slice method)
{
    return method_is_safe(method) || slice_equal(method, SLICE("PUT")) ||
           slice_equal(method, SLICE("DELETE"));
}
