/* arena.h: memory that is released all at once. Running out of memory ends the process, here as
 * in GLib, so callers bound what they ask for and never check the result.
 * Threads: one at a time. A zeroed arena is empty and ready. */
#pragma once

#include <stdalign.h>

#include "base/require.h"
#include "base/slice.h"

struct arena {
    char *next;
    size_t left;
    struct arena_block *blocks;
};

/* Starts on memory that the caller owns, aligned as malloc's is, and goes to the heap after it. */
static inline void arena_start(struct arena *arena, void *memory, size_t size)
{
    *arena = (struct arena){.next = memory, .left = size};
}

SELDOM_CALLED void *arena_allocate_block(struct arena *arena, size_t size);

/* What an allocation takes. An arena also keeps one byte free. */
static inline size_t arena_rounded(size_t size)
{
    return (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

/* Not zeroed. */
static inline void *arena_allocate(struct arena *arena, size_t size)
{
    size = arena_rounded(size);
    if (size >= arena->left)
        return arena_allocate_block(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

#define ARENA_NEW(arena, type, count) \
    ((type *)memset(arena_allocate(arena, sizeof(type) * (count)), 0, sizeof(type) * (count)))

/* Asks the processor for each cache line of these bytes. */
static inline void memory_prefetch(const void *bytes, size_t size)
{
    const uintptr_t line = 64;
    uintptr_t start = (uintptr_t)bytes;
    for (uintptr_t next = start & -line; next < start + size; next += line)
        __builtin_prefetch((const void *)next); /* NOLINT(*-int-to-ptr) */
}

/* Both results are also terminated. */
struct slice arena_copy(struct arena *arena, struct slice text);
PRINTF_LIKE(2) struct slice arena_format(struct arena *arena, const char *format, ...);

/* Leaves the arena empty and ready. */
void arena_free(struct arena *arena);
