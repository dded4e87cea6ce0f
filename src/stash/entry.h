/* entry.h: a stored answer as one allocation, most of which is also its form on disk. */
#pragma once

#include <glib.h>

#include "stash/stash.h"

struct entry {
    struct stored stored;
    struct slice content;
    size_t size;
    _Atomic size_t references; /* GLib's own count would be hidden from ThreadSanitizer. */

    /* Under the stash's lock. */
    GQueue *queue; /* The one that `link` is in; NULL once it has left the table. */
    GList link;
    GList target_link;
    bool was_used; /* Since eviction last passed it. */
    int64_t touched_ms;
};

/* Both come with one reference. NULL where the row is damaged. */
struct entry *entry_from_answer(const struct stored *answer);
struct entry *entry_from_row(const struct answer_row *row);

struct answer_row entry_row(const struct entry *entry);

static inline struct entry *entry_retain(struct entry *entry)
{
    entry->references++;
    return entry;
}

static inline void entry_release(void *entry)
{
    if (--((struct entry *)entry)->references == 0)
        g_free(entry);
}
