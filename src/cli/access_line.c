#include "cli/access_line.h"

#include <time.h>

#include "base/clock.h"
#include "base/digest.h"

static struct slice next_word(struct slice *rest)
{
    const char *at = rest->data;
    size_t left = rest->length;
    for (; left && (*at == ' ' || *at == '\t'); left--)
        at++;
    size_t length = 0;
    while (length < left && at[length] != ' ' && at[length] != '\t')
        length++;
    *rest = slice_skip((struct slice){at, left}, length);
    return (struct slice){at, length};
}

/* Apache writes a quote inside as \", and nginx as \x22. */
static bool next_quoted(struct slice *rest, struct slice *inside)
{
    slice_cut(rest, '"');
    for (size_t at = 0; at < rest->length; at++) {
        const char *quote = memchr(rest->data + at, '"', rest->length - at);
        if (!quote)
            break;
        at = (size_t)(quote - rest->data);
        size_t backslashes = 0;
        while (backslashes < at && rest->data[at - backslashes - 1] == '\\')
            backslashes++;
        if (backslashes % 2 == 0) {
            *inside = slice_take(*rest, at);
            *rest = slice_skip(*rest, at + 1);
            return true;
        }
    }
    return false;
}

/* Negative unless they are all digits. */
static int digits(const char *text, int count)
{
    int number = 0;
    for (int index = 0; index < count; index++) {
        if (!g_ascii_isdigit(text[index]))
            return -1;
        number = number * 10 + text[index] - '0';
    }
    return number;
}

static bool read_day(const char *text, struct access_day *day)
{
    static const char months[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    if (memcmp(text, day->text, sizeof day->text) == 0)
        return true;
    size_t month = 0;
    while (month < 12 && g_ascii_strncasecmp(text + 3, months + 3 * month, 3) != 0)
        month++;
    int year = digits(text + 7, 4);
    int date = digits(text, 2);
    if (year < 1970 || date < 1 || month == 12 ||
        !g_date_valid_dmy((GDateDay)date, (GDateMonth)(month + 1), (GDateYear)year))
        return false;
    memcpy(day->text, text, sizeof day->text);
    day->start_ms =
        timegm(&(struct tm){.tm_year = year - 1900, .tm_mon = (int)month, .tm_mday = date}) *
        SECOND_MS;
    return true;
}

/* ".123 +0100", of which either part may be missing. */
static bool add_fraction_and_offset(struct slice text, int64_t *time_ms)
{
    if (slice_starts_with(text, SLICE("."))) {
        text = slice_skip(text, 1);
        for (int64_t worth = 100; text.length && g_ascii_isdigit(text.data[0]); worth /= 10) {
            *time_ms += worth * (text.data[0] - '0');
            text = slice_skip(text, 1);
        }
    }
    text = slice_trim(text);
    if (text.length != strlen("+0100") && text.length != strlen("+01:00"))
        return text.length == 0;
    int hours = digits(text.data + 1, 2);
    int minutes = digits(text.data + text.length - 2, 2);
    int sign = (text.data[0] == '+') - (text.data[0] == '-');
    *time_ms -= sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return sign && hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60;
}

static bool read_stamp(struct slice text, struct access_day *day, int64_t *time_ms)
{
    const size_t length = strlen("31/Jan/2027:09:00:00");
    if (text.length < length || text.data[2] != '/') {
        g_autofree char *iso = slice_duplicate(text);
        return time_parse(iso, NULL, time_ms) && *time_ms >= 0;
    }
    int hour = digits(text.data + 12, 2);
    int minute = digits(text.data + 15, 2);
    int second = digits(text.data + 18, 2);
    if (!read_day(text.data, day) || hour < 0 || hour > 23 || minute < 0 || minute > 59 ||
        second < 0 || second > 60)
        return false;
    *time_ms = day->start_ms + hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS;
    return add_fraction_and_offset(slice_skip(text, length), time_ms) && *time_ms >= 0;
}

static struct slice unless_dash(struct slice text)
{
    return slice_equal(text, SLICE("-")) || slice_equal(text, SLICE("\"\"")) ? (struct slice){0}
                                                                             : text;
}

/* "[HOST] CLIENT[, PROXY...] IDENT USER", where the user may have spaces. */
static bool read_client(struct slice text, struct access *out)
{
    struct slice word = next_word(&text);
    struct slice ahead = text;
    struct slice second = next_word(&ahead);
    if (word.length == 0 || second.length == 0)
        return false;
    bool is_list = word.data[word.length - 1] == ',';
    if (!is_list && second.length > 1 && slice_trim(ahead).length > 2 &&
        (slice_contains(second, SLICE(".")) || slice_contains(second, SLICE(":")))) {
        out->host = word;
        word = second;
        text = ahead;
    }
    struct slice proxies = word;
    out->client = slice_cut(&proxies, ',');
    while (word.length && word.data[word.length - 1] == ',')
        word = next_word(&text);
    next_word(&text);
    out->user = unless_dash(slice_trim(text));
    if (!address_parse(out->client, &out->address)) {
        /* A host's name is as good as an address for telling callers apart. */
        struct digest digest = digest_of(out->client);
        memcpy(out->address.bytes, digest.bytes, sizeof out->address.bytes);
    }
    return true;
}

static void read_request(struct slice text, struct access *out)
{
    struct slice method = next_word(&text);
    struct slice target = next_word(&text);
    if (slice_starts_folded(target, SLICE("http"))) {
        slice_cut(&target, '/');
        target = slice_skip(target, 1);
        struct slice after = target;
        out->host = slice_cut(&after, '/');
        target = after.length ? slice_skip(target, out->host.length) : SLICE("/");
    }
    out->path = slice_cut(&target, '?');
    if (out->path.length && g_ascii_isupper(method.data[0]))
        out->method = method;
}

const char *access_line_read(struct slice line, struct access_day *day, struct access *out)
{
    *out = (struct access){0};
    /* The first bracket may be that of an IPv6 address. */
    const char *bracket = line.length > 1 ? memchr(line.data + 1, '[', line.length - 1) : NULL;
    if (!bracket)
        return "no time in square brackets";
    size_t before = (size_t)(bracket - line.data);
    if (!read_client(slice_take(line, before), out))
        return "no client and user before the time";
    line = slice_skip(line, before + 1);
    if (!read_stamp(slice_cut(&line, ']'), day, &out->time_ms))
        return "the time is not like [31/Jan/2027:09:00:00 +0000]";
    struct slice request = {0};
    if (!next_quoted(&line, &request))
        return "no request in quotes";
    read_request(request, out);
    struct slice status = next_word(&line);
    out->status = status.length == 3 ? digits(status.data, 3) : -1;
    if (out->status < 0)
        return "no status after the request";
    struct slice size = next_word(&line);
    if (!slice_equal(size, SLICE("-")) && (!slice_to_integer(size, &out->bytes) || out->bytes < 0))
        return "no size after the status";
    out->rest = line;
    return NULL;
}

struct slice access_forwarded_for(const struct access *access)
{
    struct slice rest = access->rest;
    struct slice field = {0};
    for (int count = 0; count < 3; count++) {
        if (!next_quoted(&rest, &field))
            return (struct slice){0};
    }
    return unless_dash(field);
}
