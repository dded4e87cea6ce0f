#include "billing/alert.h"

#include <stdarg.h>

#include "base/amount.h"

struct alert *alert_new(enum alert_type type, struct alert_mark mark, int64_t time_ms, json_t *data,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (char *letter = text; *letter; letter++)
        *letter = g_ascii_iscntrl(*letter) ? ' ' : *letter;
    struct alert *alert = g_new(struct alert, 1);
    *alert = (struct alert){type, mark, time_ms, data, .summary = g_utf8_make_valid(text, -1)};
    return alert;
}

void alert_free(struct alert *alert)
{
    json_decref(alert->data);
    g_free(alert->summary);
    g_free(alert->channel);
    g_free(alert);
}

const char *alert_amount(struct arena *arena, int64_t amount, struct slice unit)
{
    struct buffer text = {.arena = arena};
    if (unit_named(unit) == UNIT_USD) {
        buffer_append_byte(&text, '$');
        money_append(&text, amount);
    } else {
        buffer_append_integer(&text, amount);
        buffer_format(&text, " %.*s", SLICE_PRINT(unit));
    }
    return buffer_text(&text);
}

const char *alert_time(struct arena *arena, int64_t time_ms)
{
    struct buffer text = {.arena = arena};
    time_append(&text, whole_second_up(time_ms));
    return buffer_text(&text);
}

struct alert *alert_stuck(struct slice export, const char *cause, const char *reason,
                          int64_t since_ms, int64_t now_ms)
{
    json_t *data =
        json_pack("{s:o,s:s,s:o,s:o}", "export", json_from_slice(export), "cause", cause, "reason",
                  json_from_slice(slice_of(reason)), "since", time_to_json(since_ms));
    struct id id = ID_OF(SLICE("stuck"), export, slice_of(cause));
    return alert_new(ALERT_EXPORT_STUCK, alert_quiet(id, now_ms, STUCK_QUIET_MS), now_ms, data,
                     "The export to %.*s needs attention: %s", SLICE_PRINT(export), reason);
}
