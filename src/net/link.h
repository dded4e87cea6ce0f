/* link.h: circular lists whose links are embedded in their members.
 * A zeroed link is in no list. A list's own link needs list_start, and must not move afterwards. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *next;
    struct link *previous;
};

static inline void list_start(struct link *list)
{
    *list = (struct link){list, list};
}

static inline bool list_is_empty(const struct link *list)
{
    return list->next == list;
}

static inline void list_append(struct link *list, struct link *link)
{
    *link = (struct link){.next = list, .previous = list->previous};
    list->previous->next = link;
    list->previous = link;
}

static inline bool link_is_listed(const struct link *link)
{
    return link->next != NULL;
}

/* Harmless when it is in no list. */
static inline void link_remove(struct link *link)
{
    if (!link_is_listed(link))
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (struct link){0};
}

/* Removes the first member. NULL if there is none. */
static inline struct link *list_shift(struct link *list)
{
    if (list_is_empty(list))
        return NULL;
    struct link *first = list->next;
    list->next = first->next;
    first->next->previous = list;
    *first = (struct link){0};
    return first;
}

/* Moves every member of `from` to the end of `list`. */
static inline void list_take_all(struct link *list, struct link *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = list->previous;
    list->previous->next = from->next;
    from->previous->next = list;
    list->previous = from->previous;
    list_start(from);
}
