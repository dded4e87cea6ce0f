/* unit.h: cmocka with the headers that it needs first, and what most unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/slice.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

void assert_slice_equal(struct slice actual, const char *expected);

/* Unix milliseconds of an RFC 3339 time. */
int64_t at(const char *time);
