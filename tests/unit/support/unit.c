#include "support/unit.h"

#include <glib.h>

#include "base/clock.h"

void assert_slice_equal(struct slice actual, const char *expected)
{
    g_autofree char *text = slice_duplicate(actual);
    assert_string_equal(text, expected);
}

int64_t at(const char *time)
{
    int64_t time_ms = 0;
    assert_true(time_parse(time, NULL, &time_ms));
    return time_ms;
}
