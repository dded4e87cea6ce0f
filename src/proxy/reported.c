#include "proxy/reported.h"

#include "base/amount.h"

static bool add_item(struct passage *passage, struct slice item)
{
    /* The lease's own policy, so that the list cannot change between the head and the trailers. */
    struct texts units = passage->lease->policy->site->settings.units;
    struct spending *spent = &passage->attempt.settlement.spent;
    struct slice name = slice_trim(slice_cut(&item, '='));
    int64_t amount = 0;
    size_t unit = 0;
    while (unit < units.count && !slice_equal_folded(units.items[unit], name))
        unit++;
    if (unit == units.count || !slice_to_integer(slice_trim(item), &amount) || amount < 0)
        return false;
    if (!spent->custom)
        spent->custom = ARENA_NEW(passage->call.arena, struct named_amount, units.count);
    struct named_amount *custom = (struct named_amount *)spent->custom;
    size_t place = 0;
    while (place < spent->custom_count && custom[place].name.data != units.items[unit].data)
        place++;
    spent->custom_count = MAX(spent->custom_count, place + 1);
    custom[place] = (struct named_amount){.group = GROUP_CUSTOM,
                                          .name = units.items[unit],
                                          .amount = amount_add(custom[place].amount, amount)};
    return true;
}

/* Unknown usage is never silently zero: the call is marked, and the operator is told. */
static void mark_unreadable(struct passage *passage, struct slice item)
{
    static _Atomic int64_t warned_ns;
    passage->attempt.settlement.estimated = true;
    if (log_due(&warned_ns, MINUTE_MS))
        log_message(LOG_WARNING, "bad_stint_usage",
                    "upstream %s reported \"%.*s\", which is not UNIT=COUNT for a unit under units",
                    passage->call.facts.upstream->owner.name.data,
                    SLICE_PRINT(slice_take(item, 80)));
}

void reported_read(struct passage *passage, const struct headers *headers)
{
    for (size_t index = 0; index < headers->count; index++) {
        if (!slice_equal_folded(headers->items[index].name, SLICE("Stint-Usage")))
            continue;
        for (struct slice rest = headers->items[index].value; rest.length;) {
            struct slice item = slice_trim(slice_cut(&rest, ','));
            if (item.length && !add_item(passage, item))
                mark_unreadable(passage, item);
        }
    }
}
