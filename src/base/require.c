#include "base/require.h"

#include <stdio.h>
#include <stdlib.h>

void panic(const char *file, int line, const char *test)
{
    fprintf(stderr, "stint: internal error at %s:%d: %s\n", file, line, test);
    abort();
}
