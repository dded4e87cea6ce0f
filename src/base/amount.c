#include "base/amount.h"

enum { LARGEST_EXPONENT = 100 };

static bool read_exponent(struct slice text, int64_t *exponent)
{
    text = slice_skip(text, slice_starts_with(text, SLICE("+")));
    return slice_to_integer(text, exponent) && ABS(*exponent) <= LARGEST_EXPONENT;
}

static bool shift_left(int64_t *value, int64_t places)
{
    for (; places > 0; places--) {
        if (__builtin_mul_overflow(*value, 10, value))
            return false;
    }
    return true;
}

bool decimal_parse(struct slice text, int places, int64_t *out)
{
    bool negative = slice_starts_with(text, SLICE("-"));
    bool has_digit = false;
    bool in_fraction = false;
    int64_t value = 0;
    int64_t scale = places;
    int64_t zeros = 0; /* Kept back, so that trailing ones neither overflow nor count as places. */
    for (size_t index = negative; index < text.length; index++) {
        char letter = text.data[index];
        if (letter == 'e' || letter == 'E') {
            int64_t exponent = 0;
            if (!read_exponent(slice_skip(text, index + 1), &exponent))
                return false;
            scale += exponent;
            break;
        }
        if (letter == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!g_ascii_isdigit(letter))
            return false;
        has_digit = true;
        scale -= in_fraction;
        zeros++;
        if (letter == '0')
            continue;
        if (!shift_left(&value, zeros) || __builtin_add_overflow(value, letter - '0', &value))
            return false;
        zeros = 0;
    }
    if (!has_digit || (value && (scale + zeros < 0 || !shift_left(&value, scale + zeros))))
        return false;
    *out = negative ? -value : value;
    return true;
}

void money_append(struct buffer *out, int64_t nanos)
{
    if (nanos < 0)
        buffer_append_byte(out, '-');
    buffer_append_integer(out, ABS(nanos / NANOS_PER_DOLLAR));
    int64_t rest = ABS(nanos % NANOS_PER_DOLLAR);
    if (rest)
        buffer_append_byte(out, '.');
    for (int64_t place = NANOS_PER_DOLLAR / 10; rest; rest %= place, place /= 10)
        buffer_append_byte(out, (char)('0' + rest / place));
}

json_t *amount_to_json(int64_t amount, bool money)
{
    if (!money)
        return json_integer(amount);
    struct buffer text = {0};
    money_append(&text, amount);
    json_t *value = json_from_slice(buffer_slice(&text));
    buffer_free(&text);
    return value;
}
