/* The readers of single values that reader.h declares. */
#include <inttypes.h>

#include "base/amount.h"
#include "policy/reader.h"

/* Far above any real amount, and far enough below the end of the range to be added up. */
#define LARGEST_AMOUNT INT64_C(1000000000000000000)

const enum unit in_dollars = UNIT_USD, in_bytes = UNIT_BYTES;

bool scalar_text(struct reader *reader, json_t *value, struct slice *text)
{
    struct buffer written = {.arena = reader->arena};
    if (json_is_string(value))
        buffer_append(&written, json_slice(value));
    else if (json_is_number(value))
        json_append(&written, value);
    else
        return reader_fail(reader, "must be text or a number, not %s",
                           json_is_object(value)  ? "a mapping"
                           : json_is_array(value) ? "a list"
                           : json_is_null(value)  ? "empty"
                                                  : "true or false");
    /* Jansson writes 100 as "100.0" where it was read as a real. */
    if (json_is_real(value) && g_str_has_suffix(buffer_text(&written), ".0"))
        written.length -= 2;
    *text = (struct slice){buffer_text(&written), written.length};
    return true;
}

static bool parse_size(struct slice text, int64_t *bytes)
{
    static const struct {
        const char *suffix;
        int64_t bytes;
    } sizes[] = {
        {"KB", 1000},          {"MB", 1000000},    {"GB", 1000000000},
        {"TB", 1000000000000}, {"KiB", 1LL << 10}, {"MiB", 1LL << 20},
        {"GiB", 1LL << 30},    {"TiB", 1LL << 40}, {"B", 1},
    };
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        struct slice suffix = slice_of(sizes[index].suffix);
        size_t digits = text.length - MIN(suffix.length, text.length);
        int64_t thousandths = 0;
        if (slice_equal_folded(slice_skip(text, digits), suffix) &&
            decimal_parse(slice_trim(slice_take(text, digits)), 3, &thousandths)) {
            __int128 exact = (__int128)thousandths * sizes[index].bytes / 1000;
            *bytes = (int64_t)CLAMP(exact, -INT64_MAX, INT64_MAX);
            return true;
        }
    }
    return false;
}

bool parse_amount(struct reader *reader, struct slice text, enum unit unit, int64_t *amount)
{
    struct buffer digits = {.arena = reader->arena};
    for (struct slice rest = slice_trim(text); rest.length;)
        buffer_append(&digits, slice_cut(&rest, '_'));
    struct slice plain = buffer_slice(&digits);
    /* "1.000" is a thousand to some people, so a count has no point unless it has an exponent. */
    bool whole = !slice_contains(plain, SLICE(".")) || slice_contains(plain, SLICE("e"));
    bool good = unit == UNIT_USD ? money_parse(plain, amount)
                                 : (whole && decimal_parse(plain, 0, amount)) ||
                                       (unit == UNIT_BYTES && parse_size(plain, amount)) ||
                                       (unit == UNIT_UPSTREAM_MS && duration_parse(plain, amount));
    text = slice_take(text, NAME_MAX_BYTES);
    if (!good)
        return reader_fail(reader, "\"%.*s\" is not %s", SLICE_PRINT(text),
                           unit == UNIT_USD     ? "dollars with at most 9 decimals, such as 12.50"
                           : unit == UNIT_BYTES ? "a size, such as 1000000 or 5GiB"
                                                : "a whole number, such as 1000");
    return ABS(*amount) <= LARGEST_AMOUNT ||
           reader_fail(reader, "%.*s is too large: the most is %s", SLICE_PRINT(text),
                       unit == UNIT_USD ? "a billion dollars" : "10^18");
}

static bool check_bounds(struct reader *reader, const struct field *field, int64_t value,
                         const char *suffix)
{
    if (value < field->least)
        return reader_fail(reader, "must be at least %" PRId64 "%s", field->least, suffix);
    if (field->most && value > field->most)
        return reader_fail(reader, "must be at most %" PRId64 "%s", field->most, suffix);
    return true;
}

bool read_amount(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    enum unit unit = field->detail ? *(const enum unit *)field->detail : UNIT_REQUESTS;
    struct slice text = {0};
    return scalar_text(reader, value, &text) && parse_amount(reader, text, unit, target) &&
           check_bounds(reader, field, *(int64_t *)target, unit == UNIT_BYTES ? " bytes" : "");
}

/* In the largest unit of which it is a whole number. */
static bool fail_for_duration(struct reader *reader, const char *side, int64_t bound_ms)
{
    static const struct {
        const char *name;
        int64_t length_ms;
    } units[] = {{"d", DAY_MS}, {"h", HOUR_MS}, {"min", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};
    size_t index = 0;
    while (bound_ms % units[index].length_ms)
        index++;
    return reader_fail(reader, "must be at %s %" PRId64 "%s", side,
                       bound_ms / units[index].length_ms, units[index].name);
}

bool read_duration(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct slice text = {0};
    if (!scalar_text(reader, value, &text))
        return false;
    if (!duration_parse(slice_equal(text, SLICE("0")) ? SLICE("0s") : text, target))
        return reader_fail(
            reader,
            "\"%.*s\" is not a duration of at most 100 years, such as 500ms, 1s, 5min, 1h or 30d",
            SLICE_PRINT(slice_take(text, NAME_MAX_BYTES)));
    int64_t duration_ms = *(int64_t *)target;
    if (duration_ms < field->least)
        return fail_for_duration(reader, "least", field->least);
    return !field->most || duration_ms <= field->most ||
           fail_for_duration(reader, "most", field->most);
}

bool read_time(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
               void *target)
{
    return (json_is_string(value) && time_parse(json_string_value(value), NULL, target)) ||
           reader_fail(reader,
                       "must be a date or time, such as 2027-01-31 or 2027-01-31T09:00:00Z");
}

bool read_flag(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
               void *target)
{
    *(bool *)target = json_is_true(value);
    return json_is_boolean(value) || reader_fail(reader, "must be true or false");
}

bool read_text(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct slice *text = target;
    if (!scalar_text(reader, value, text))
        return false;
    for (size_t index = 0; index < text->length; index++) {
        if (g_ascii_iscntrl(text->data[index]))
            return reader_fail(reader, "must be one line of text, with no control characters");
    }
    return check_bounds(reader, field, (int64_t)text->length, " characters long");
}

bool read_word(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
               void *target)
{
    return scalar_text(reader, value, target) && check_word(reader, *(struct slice *)target);
}

bool read_path(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
               void *target)
{
    struct slice written = {0};
    if (!read_text(reader, value, &(struct field){.least = 1}, &written))
        return false;
    g_autofree char *path = g_canonicalize_filename(written.data, reader->directory.data);
    *(struct slice *)target = arena_copy(reader->arena, slice_of(path));
    return true;
}

bool parse_choice(struct reader *reader, struct slice word, const char *const *words,
                  unsigned *chosen)
{
    for (unsigned index = 0; words[index]; index++) {
        if (slice_equal_folded(word, slice_of(words[index]))) {
            *chosen = index;
            return true;
        }
    }
    return reader_fail_unknown(reader, "value", word, words);
}

bool read_choice(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct slice word = json_is_true(value) ? SLICE("true") : SLICE("false");
    return (json_is_boolean(value) || scalar_text(reader, value, &word)) &&
           parse_choice(reader, word, field->detail, target);
}

const struct field word_item = {.read = read_word};

bool read_texts(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    static const struct field any_text = {.read = read_text, .least = 1};
    struct texts *texts = target;
    if (!read_list(reader, value, field->detail ? field->detail : &any_text, sizeof(struct slice),
                   (void **)&texts->items, &texts->count))
        return false;
    /* An empty list would read as "none" and mean "all". */
    return (int64_t)texts->count >= field->least ||
           reader_fail(reader, "must not be an empty list; leave it out instead");
}

static bool read_origin(struct reader *reader, json_t *value, const struct field *field,
                        void *target)
{
    struct slice *origin = target;
    if (!read_text(reader, value, field, origin))
        return false;
    origin->length -= g_str_has_suffix(origin->data, "/");
    const char *host = strstr(origin->data, "://");
    if (slice_equal(*origin, SLICE("*")) ||
        (host &&
         !slice_contains(slice_skip(*origin, (size_t)(host + 3 - origin->data)), SLICE("/"))))
        return true;
    return reader_fail(reader, "\"%s\" is not an origin, such as https://app.example.com",
                       origin->data);
}

const struct field origin_item = {.read = read_origin, .least = 1};

static bool read_range(struct reader *reader, json_t *value,
                       G_GNUC_UNUSED const struct field *field, void *target)
{
    return address_range_parse(slice_trim(json_slice(value)), target) ||
           reader_fail(reader, "must be an address or a range, such as 10.0.0.0/8");
}

bool read_ranges(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct address_ranges *ranges = target;
    if (!read_list(reader, value, &(struct field){.read = read_range}, sizeof ranges->items[0],
                   (void **)&ranges->items, &ranges->count))
        return false;
    return (int64_t)ranges->count >= field->least ||
           reader_fail(reader, "must not be an empty list; leave it out instead");
}

bool read_digest(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                 void *target)
{
    return digest_parse(json_slice(value), target) ||
           reader_fail(reader, "must be 64 hexadecimal digits");
}

bool read_reference(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct reference *reference = target;
    if (!scalar_text(reader, value, &reference->name) || !check_name(reader, reference->name))
        return false;
    reference->id = owner_id((enum scope)field->least, reference->name);
    return true;
}
