#include "ledger/event.h"

#include "base/amount.h"

#define AS_NAME(id, name) [id] = (name),
#define AS_FIGURE(id, name, style) [id] = {name, style},

const char *const label_names[LABEL_COUNT] = {LABELS(AS_NAME)};
const struct figure_info figure_info[FIGURE_COUNT] = {FIGURES(AS_FIGURE)};
const char *const group_names[GROUP_COUNT] = {GROUPS(AS_NAME)};
const char *const event_kind_names[EVENT_KIND_COUNT] = {EVENT_KINDS(AS_NAME)};
const char *const outcome_names[OUTCOME_COUNT] = {OUTCOMES(AS_NAME)};

int64_t named_sum(const struct named_amount *named, size_t count, enum group group,
                  struct slice name)
{
    int64_t sum = 0;
    for (size_t index = 0; index < count; index++) {
        if (named[index].group == group && slice_equal(named[index].name, name))
            sum = amount_add(sum, named[index].amount);
    }
    return sum;
}
