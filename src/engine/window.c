#include "base/amount.h"
#include "engine/counter.h"

/* Live entries lie in at most WINDOW_ENTRIES slots, counting the two partial ones at the ends, so
 * one entry more always shares its slot with a neighbour. */
enum { SLOTS_IN_SPAN = WINDOW_ENTRIES - 2 };

int64_t window_slot(int64_t span_ms, int64_t until_ms)
{
    int64_t slot_ms = MAX((span_ms + SLOTS_IN_SPAN - 1) / SLOTS_IN_SPAN, 1);
    return (until_ms + slot_ms - 1) / slot_ms * slot_ms;
}

static void remove_entries(struct window_log *log, uint32_t first, uint32_t count)
{
    log->count -= count;
    memmove(&log->entries[first], &log->entries[first + count],
            (log->count - first) * sizeof log->entries[0]);
}

void window_advance(struct counter *window, int64_t now_ms)
{
    struct window_log *log = window->log;
    if (!log)
        return;
    uint32_t ended = 0;
    for (; ended < log->count && log->entries[ended].until_ms <= now_ms; ended++)
        window->used = amount_add(window->used, -log->entries[ended].amount);
    if (ended)
        remove_entries(log, 0, ended);
    if (log->count == 0) {
        g_clear_pointer(&window->log, g_free);
        window->used = 0;
    }
}

/* The earlier of two entries joins the later, so the window frees late and never early. Keeping to
 * one slot bounds how late, however often an entry is merged. */
static void merge_one(struct window_log *log, int64_t span_ms)
{
    uint32_t later = log->count - 1;
    while (later > 1 && window_slot(span_ms, log->entries[later - 1].until_ms) !=
                            window_slot(span_ms, log->entries[later].until_ms))
        later--;
    log->entries[later].amount =
        amount_add(log->entries[later].amount, log->entries[later - 1].amount);
    remove_entries(log, later - 1, 1);
}

void window_add(struct counter *window, int64_t span_ms, struct window_entry entry)
{
    struct window_log *log = window->log;
    uint32_t count = log ? log->count : 0;
    if (!log || count == log->capacity) {
        uint32_t capacity = MIN(count * 2 + 1, WINDOW_ENTRIES + 1);
        log = window->log = g_realloc(log, sizeof *log + capacity * sizeof entry);
        log->capacity = capacity;
    }
    uint32_t place = count;
    for (; place > 0 && log->entries[place - 1].until_ms > entry.until_ms; place--)
        log->entries[place] = log->entries[place - 1];
    log->entries[place] = entry;
    log->count = count + 1;
    window->used = amount_add(window->used, entry.amount);
    if (log->count > WINDOW_ENTRIES)
        merge_one(log, span_ms);
}

struct window_entry window_take_back(struct counter *window, int64_t amount)
{
    struct window_log *log = window->log;
    if (!log || log->count == 0)
        return (struct window_entry){0};
    struct window_entry *newest = &log->entries[log->count - 1];
    struct window_entry taken = {newest->until_ms, MIN(amount, newest->amount)};
    newest->amount -= taken.amount;
    window->used -= taken.amount;
    log->count -= newest->amount == 0;
    return taken;
}

int64_t window_falls_to(const struct counter *window, int64_t level)
{
    int64_t used = window->used;
    for (uint32_t index = 0; window->log && index < window->log->count; index++) {
        used = amount_add(used, -window->log->entries[index].amount);
        if (used <= level)
            return window->log->entries[index].until_ms;
    }
    return NEVER_MS;
}
