#include "base/clock.h"

#include <time.h>

#include "base/amount.h"

#define LONGEST_DURATION_MS (36525 * DAY_MS)

int64_t clock_wall_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / MILLISECOND_NS;
}

int64_t clock_steady_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND_MS * MILLISECOND_NS + now.tv_nsec;
}

static int64_t offset_ms(GTimeZone *zone, int64_t time_ms)
{
    int64_t seconds = time_ms / SECOND_MS - (time_ms % SECOND_MS < 0);
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, seconds);
    return g_time_zone_get_offset(zone, interval) * SECOND_MS;
}

int64_t time_to_local(GTimeZone *zone, int64_t time_ms)
{
    return zone ? time_ms + offset_ms(zone, time_ms) : time_ms;
}

/* GLib resolves a repeated reading by a zone's daylight flag, which some zones invert and others
 * never set. Offsets alone give the earlier instant in all of them. */
int64_t time_from_local(GTimeZone *zone, int64_t local_ms)
{
    if (!zone)
        return local_ms;
    int64_t before = local_ms - offset_ms(zone, local_ms - DAY_MS);
    int64_t after = local_ms - offset_ms(zone, local_ms + DAY_MS);
    int64_t early = MIN(before, after);
    int64_t late = MAX(before, after);
    if (time_to_local(zone, early) >= local_ms)
        return early;
    while (late - early > 1) {
        int64_t middle = early + (late - early) / 2;
        if (time_to_local(zone, middle) >= local_ms)
            late = middle;
        else
            early = middle;
    }
    return late;
}

bool time_parse(const char *text, GTimeZone *zone, int64_t *time_ms)
{
    g_autofree char *full =
        g_strconcat(text, strlen(text) == strlen("2027-01-31") ? "T00:00:00" : "", NULL);
    for (char *letter = full; *letter; letter++)
        *letter = g_ascii_toupper(*letter);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(full, NULL);
    bool has_offset = time != NULL;
    if (!has_offset) {
        g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
        time = g_date_time_new_from_iso8601(full, utc);
    }
    if (!time)
        return false;
    int64_t read_ms =
        g_date_time_to_unix(time) * SECOND_MS + g_date_time_get_microsecond(time) / 1000;
    *time_ms = has_offset ? read_ms : time_from_local(zone, read_ms);
    return true;
}

void time_append(struct buffer *out, int64_t time_ms)
{
    int64_t fraction = (time_ms % SECOND_MS + SECOND_MS) % SECOND_MS;
    time_t seconds = (time_ms - fraction) / SECOND_MS;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    /* Every decision shows a few times, and strftime would be a tenth of its cost. */
    buffer_append_integer(out, parts.tm_year + 1900);
    const int rest[] = {parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec};
    for (size_t index = 0; index < COUNT_OF(rest); index++) {
        const char text[] = {"--T::"[index], (char)('0' + rest[index] / 10),
                             (char)('0' + rest[index] % 10)};
        buffer_append(out, (struct slice){text, sizeof text});
    }
    if (fraction)
        buffer_format(out, ".%03d", (int)fraction);
    buffer_append_byte(out, 'Z');
}

json_t *time_to_json(int64_t time_ms)
{
    if (time_ms == NEVER_MS)
        return json_null();
    struct buffer text = {0};
    time_append(&text, time_ms);
    json_t *value = json_from_slice(buffer_slice(&text));
    buffer_free(&text);
    return value;
}

bool duration_parse(struct slice text, int64_t *duration_ms)
{
    static const struct {
        const char *spellings;
        int64_t length_ms;
    } units[] = {
        {"ms", 1},
        {"s sec second seconds", SECOND_MS},
        {"min minute minutes", MINUTE_MS},
        {"h hr hour hours", HOUR_MS},
        {"d day days", DAY_MS},
        {"w week weeks", 7 * DAY_MS},
    };
    size_t digits = 0;
    while (digits < text.length && (g_ascii_isdigit(text.data[digits]) || text.data[digits] == '.'))
        digits++;
    struct slice unit = slice_trim(slice_skip(text, digits));
    int64_t thousandths = 0;
    if (!decimal_parse(slice_take(text, digits), 3, &thousandths))
        return false;
    for (size_t index = 0; index < COUNT_OF(units); index++) {
        for (struct slice rest = slice_of(units[index].spellings); rest.length;) {
            if (!slice_equal_folded(slice_cut(&rest, ' '), unit))
                continue;
            int64_t scaled = 0;
            if (__builtin_mul_overflow(thousandths, units[index].length_ms, &scaled))
                return false;
            *duration_ms = scaled / 1000;
            return scaled % 1000 == 0 && *duration_ms <= LONGEST_DURATION_MS;
        }
    }
    return false;
}
