#include "support/quoted.h"

#include <glib.h>

#include "base/arena.h"

const char *quoted(const char *text)
{
    static struct arena arena;
    return g_strdelimit((char *)arena_copy(&arena, slice_of(text)).data, "'", '"');
}
