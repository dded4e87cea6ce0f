/* thresholds.h: the shares of a quota at which somebody is told. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { THRESHOLDS_MAX = 8 };

struct thresholds {
    int64_t lowest; /* Usage below this has reached none. INT64_MAX if there are none. */
    uint16_t percents[THRESHOLDS_MAX]; /* Rising. */
    size_t count;
};

/* How many of them `used` of `quota` has reached. */
static inline size_t thresholds_reached(const struct thresholds *thresholds, int64_t quota,
                                        int64_t used)
{
    size_t reached = 0;
    while (used > 0 && reached < thresholds->count &&
           (__int128)used * 100 >= (__int128)quota * thresholds->percents[reached])
        reached++;
    return reached;
}
