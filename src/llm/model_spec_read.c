#include <float.h>

#include "base/clock.h"
#include "llm/model_spec.h"

#define DEAREST_PRICE (1000 * NANOS_PER_DOLLAR)
#define LARGEST_FACTOR (100 * FACTOR_ONE)
#define MOST_TOKENS INT64_C(1000000000)

/* One object being read. The first fault is kept, and reading goes on harmlessly after it. */
struct reader {
    const json_t *object;
    char path[96]; /* Empty, or ends in a dot. */
    const char *known[40];
    size_t known_count;
    struct problem *problem;
};

PRINTF_LIKE(3)
static void refuse(const struct reader *reader, const char *field, const char *format, ...)
{
    if (reader->problem->status != OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = g_strconcat(reader->path, field, NULL);
    problem_at(reader->problem, ERROR_INVALID, path, "%s", message);
}

static const json_t *member(struct reader *reader, const char *field)
{
    REQUIRE(reader->known_count < COUNT_OF(reader->known));
    reader->known[reader->known_count++] = field;
    const json_t *value = json_object_get(reader->object, field);
    return json_is_null(value) ? NULL : value;
}

static struct reader enter(const struct reader *parent, const char *field, const json_t *object)
{
    struct reader reader = {.object = object, .problem = parent->problem};
    g_snprintf(reader.path, sizeof reader.path, "%s%s.", parent->path, field);
    if (!json_is_object(object))
        refuse(parent, field, "expected an object, such as {input_per_million: 2.5}");
    return reader;
}

static struct reader enter_item(const struct reader *parent, const char *field, size_t index)
{
    char name[32];
    g_snprintf(name, sizeof name, "%s.%zu", field, index);
    return enter(parent, name, json_array_get(json_object_get(parent->object, field), index));
}

/* How many letters the two names share at their start, and then at their end. */
static size_t likeness(const char *left, const char *right)
{
    size_t left_length = strlen(left);
    size_t right_length = strlen(right);
    size_t shorter = MIN(left_length, right_length);
    size_t start = 0;
    size_t end = 0;
    while (start < shorter && left[start] == right[start])
        start++;
    while (start + end < shorter && left[left_length - 1 - end] == right[right_length - 1 - end])
        end++;
    return 2 * start + end;
}

static void refuse_unknown_fields(const struct reader *reader)
{
    const char *field = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)reader->object, field, value)
    {
        const char *nearest = reader->known[0];
        for (size_t index = 1; index < reader->known_count; index++) {
            const char *known = reader->known[index];
            if (g_str_equal(field, known) || likeness(field, known) > likeness(field, nearest))
                nearest = known;
            if (g_str_equal(field, nearest))
                break;
        }
        if (!g_str_equal(field, nearest))
            refuse(reader, field, "unknown field; did you mean %s?", nearest);
    }
}

/* A decimal of up to DBL_DIG digits comes back from a double as it was written. */
static bool decimal_of_json(const json_t *value, int places, int64_t *out)
{
    if (!json_is_number(value))
        return decimal_parse(json_slice(value), places, out);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%." G_STRINGIFY(DBL_DIG) "g", json_number_value(value));
    return g_ascii_strtod(text, NULL) == json_number_value(value) &&
           decimal_parse(slice_of(text), places, out);
}

static int64_t read_decimal(struct reader *reader, const char *field)
{
    const json_t *value = member(reader, field);
    int64_t nanos = NOT_STATED;
    if (!value || (decimal_of_json(value, 9, &nanos) && nanos >= 0))
        return nanos;
    refuse(reader, field,
           "expected a number such as 2.5: not negative, with no currency sign, "
           "and with at most nine decimal places");
    return NOT_STATED;
}

static int64_t read_tokens(struct reader *reader, const char *field)
{
    const json_t *value = member(reader, field);
    int64_t tokens = 0;
    if (value && (!decimal_of_json(value, 0, &tokens) || tokens < 1 || tokens > MOST_TOKENS))
        refuse(reader, field, "expected a number of tokens from 1 to a billion, such as 128000");
    return tokens;
}

/* No provider charges less, but for nothing at all. */
static int64_t cheapest_price(int price)
{
    if (price >= PRICE_FIRST_TOOL)
        return NANOS_PER_DOLLAR / 10;
    bool cached = price == TOKENS_CACHE_READ || price == TOKENS_AUDIO_CACHE_READ;
    return NANOS_PER_DOLLAR / (cached ? 10000 : 1000);
}

static int64_t read_price(struct reader *reader, int price)
{
    const char *field = price_fields[price];
    int64_t nanos = read_decimal(reader, field);
    if (nanos <= 0)
        return nanos;
    if (nanos >= cheapest_price(price) && nanos <= DEAREST_PRICE)
        return nanos * price_field_scale(price);
    const char *unit = price < PRICE_FIRST_TOOL ? "million tokens" : "thousand uses";
    if (nanos > DEAREST_PRICE) {
        refuse(reader, field,
               "more than $1,000 per %s is implausible; write US dollars, not cents "
               "or the price of a larger amount",
               unit);
        return NOT_STATED;
    }
    g_autoptr(json_t) likely = amount_to_json(nanos * (1000000 / price_field_scale(price)), true);
    refuse(reader, field, "this is too low for a price per %s; if it is the price of one, write %s",
           unit, json_string_value(likely));
    return NOT_STATED;
}

static size_t read_list_size(struct reader *reader, const char *field, size_t most)
{
    const json_t *list = member(reader, field);
    if (!list || (json_is_array(list) && json_array_size(list) <= most))
        return json_array_size(list);
    refuse(reader, field, "expected a list of at most %zu entries", most);
    return 0;
}

static void read_prices(struct reader *reader, struct price_tier *tier)
{
    for (int price = 0; price < PRICE_COUNT; price++)
        tier->prices[price] = read_price(reader, price);
}

static void read_period(struct reader *reader, struct price_period *period)
{
    size_t count = 1 + read_list_size(reader, "tiers", MODEL_MAX_TIERS);
    *period = (struct price_period){
        .from_ms = NOT_STATED,
        .daily_from_ms = NOT_STATED,
        .daily_until_ms = NOT_STATED,
        .states_tiers = json_is_array(json_object_get(reader->object, "tiers")),
        .tier_count = count,
        .tiers = g_new0(struct price_tier, count),
    };
    read_prices(reader, &period->tiers[0]);
    for (size_t index = 1; index < count; index++) {
        struct reader item = enter_item(reader, "tiers", index - 1);
        struct price_tier *tier = &period->tiers[index];
        tier->above = read_tokens(&item, "above");
        read_prices(&item, tier);
        refuse_unknown_fields(&item);
        if (tier->above <= tier[-1].above)
            refuse(&item, "above", "each tier needs a number of input tokens, in ascending order");
    }
}

static int64_t read_time_of_day(struct reader *reader, const char *field)
{
    const json_t *value = member(reader, field);
    if (!value)
        return NOT_STATED;
    struct slice rest = json_slice(value);
    int64_t hours = 0;
    int64_t minutes = 0;
    if (slice_to_integer(slice_cut(&rest, ':'), &hours) && slice_to_integer(rest, &minutes) &&
        hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60)
        return hours * HOUR_MS + minutes * MINUTE_MS;
    refuse(reader, field, "expected a time of day in UTC, from \"00:00\" to \"23:59\"");
    return NOT_STATED;
}

static void read_scheduled_period(struct reader *reader, struct price_period *period)
{
    read_period(reader, period);
    const json_t *from = member(reader, "from");
    if (from &&
        (!json_is_string(from) || !time_parse(json_string_value(from), NULL, &period->from_ms) ||
         period->from_ms < 0))
        refuse(reader, "from", "expected a date or time, such as 2027-03-01");
    period->daily_from_ms = read_time_of_day(reader, "daily_from");
    period->daily_until_ms = read_time_of_day(reader, "daily_until");
    refuse_unknown_fields(reader);
    bool daily = period->daily_from_ms != NOT_STATED;
    if (daily != (period->daily_until_ms != NOT_STATED) ||
        (daily && period->daily_from_ms == period->daily_until_ms))
        refuse(reader, "daily_until", "daily_from and daily_until go together, and must differ");
    if (!daily && !from)
        refuse(reader, "from", "an entry of a schedule needs from, or daily_from and daily_until");
}

static void read_list(struct reader *reader, struct price_list *list)
{
    list->period_count = 1 + read_list_size(reader, "schedule", MODEL_MAX_SCHEDULE);
    list->periods = g_new0(struct price_period, list->period_count);
    read_period(reader, &list->periods[0]);
    for (size_t index = 1; index < list->period_count; index++) {
        struct reader item = enter_item(reader, "schedule", index - 1);
        read_scheduled_period(&item, &list->periods[index]);
    }
}

static void read_services(struct reader *reader, struct model_spec *spec)
{
    for (int service = SERVICE_FLEX; service < SERVICE_TIER_COUNT; service++) {
        const json_t *list = member(reader, service_tier_names[service]);
        if (!list)
            continue;
        struct reader inner = enter(reader, service_tier_names[service], list);
        read_list(&inner, &spec->lists[service]);
        refuse_unknown_fields(&inner);
    }
    spec->factors[SERVICE_STANDARD] = FACTOR_ONE;
    for (int factor = SERVICE_FLEX; factor < FACTOR_COUNT; factor++) {
        const char *field = factor_fields[factor];
        spec->factors[factor] = read_decimal(reader, field);
        if (spec->factors[factor] > LARGEST_FACTOR)
            refuse(reader, field, "expected a multiplier of at most 100, such as 1.75");
        /* A hold counts on these never being discounts. */
        if (factor >= FACTOR_FAST && spec->factors[factor] != NOT_STATED &&
            spec->factors[factor] < FACTOR_ONE)
            refuse(reader, field, "expected a multiplier of at least 1, such as 1.1");
        if (factor < SERVICE_TIER_COUNT && spec->lists[factor].period_count &&
            spec->factors[factor] != NOT_STATED)
            refuse(reader, field, "give either this or %s, not both", service_tier_names[factor]);
    }
}

static enum tokenizer_family read_family(struct reader *reader)
{
    const json_t *value = member(reader, "tokenizer");
    for (enum tokenizer_family family = FAMILY_O200K; family < FAMILY_COUNT; family++) {
        if (slice_equal(json_slice(value), slice_of(tokenizer_family_names[family])))
            return family;
    }
    if (value)
        refuse(reader, "tokenizer", "expected o200k, cl100k, claude, gemini or other");
    return FAMILY_UNKNOWN;
}

enum status model_spec_read(const json_t *json, struct model_spec **out, struct problem *problem)
{
    if (!json_is_object(json))
        return problem_set(problem, ERROR_INVALID,
                           "expected an object, such as {input_per_million: 2.5}");
    problem->status = OK;
    struct reader reader = {.object = json, .problem = problem};
    struct model_spec *spec = g_new0(struct model_spec, 1);
    read_list(&reader, &spec->lists[SERVICE_STANDARD]);
    read_services(&reader, spec);
    spec->context_window = read_tokens(&reader, "context_window");
    spec->max_output = read_tokens(&reader, "max_output");
    spec->family = read_family(&reader);
    refuse_unknown_fields(&reader);
    if (problem->status == OK)
        *out = spec;
    else
        model_spec_free(spec);
    return problem->status;
}
