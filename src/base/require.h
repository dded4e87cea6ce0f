/* require.h: checks on our own logic, on in every build. Stopping beats booking a wrong balance.
 * Bad input and failing disks are not our bugs: they return a status. */
#pragma once

#include <stddef.h>

#define MUST_USE __attribute__((warn_unused_result))
/* The compiler moves the paths that lead to such a function out of the way of the others. */
#define SELDOM_CALLED __attribute__((cold))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define REQUIRE(test) (__builtin_expect(!!(test), 1) ? (void)0 : panic(__FILE__, __LINE__, #test))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

_Noreturn void panic(const char *file, int line, const char *test);
