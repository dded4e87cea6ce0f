#include "policy/limit.h"

#define AS_NAME(id, name) name,
const char *const unit_names[UNIT_CUSTOM + 1] = {UNITS(AS_NAME) NULL};
const char *const each_names[] = {"ip", "tenant", "key", "user", "route", "model", NULL};
const char *const excess_names[] = {"block", "warn", "overage", "wait", NULL};

enum unit unit_named(struct slice name)
{
    enum unit unit = 0;
    while (unit < UNIT_CUSTOM && !slice_equal_folded(name, slice_of(unit_names[unit])))
        unit++;
    return unit;
}

bool texts_include(struct texts texts, struct slice text)
{
    for (size_t index = 0; index < texts.count; index++) {
        if (slice_equal(texts.items[index], text))
            return true;
    }
    return false;
}

const struct limit *limits_find(struct limits limits, struct slice name)
{
    for (size_t index = 0; index < limits.count; index++) {
        if (slice_equal(limits.items[index].name, name))
            return &limits.items[index];
    }
    return NULL;
}
