#include "base/amount.h"
#include "policy/schema.h"

enum { DEFAULT_WAIT_MS = 30000, DEFAULT_WAITING = 1000 };

static bool read_each(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    unsigned *chosen = NULL;
    size_t count = 0;
    if (!read_list(reader, value, &(struct field){.read = read_choice, .detail = each_names},
                   sizeof *chosen, (void **)&chosen, &count))
        return false;
    for (size_t index = 0; index < count; index++)
        *(unsigned *)target |= 1U << chosen[index];
    return true;
}

static const struct field limit_fields[] = {
    ELSEWHERE("rate"),
    ELSEWHERE("burst"),
    ELSEWHERE("quota"),
    ELSEWHERE("concurrent"),
    ELSEWHERE("ceiling"),
    ELSEWHERE("alerts"),
    FIELD("per", read_choice, struct limit, rule.per, .detail = per_names),
    FIELD("over", read_duration, struct limit, rule.span_ms, .least = 1),
    FIELD("unit", read_word, struct limit, unit_name),
    FIELD("each", read_each, struct limit, each),
    FIELD("routes", read_texts, struct limit, routes, .least = 1, .detail = &word_item),
    FIELD("models", read_model_list, struct limit, models),
    FIELD("hold_output", read_amount, struct limit, hold_output, .least = 1, .most = INT32_MAX),
    FIELD("unpriced", read_unpriced, struct limit, allows_unpriced),
    {.name = "on_exceed", .read = read_on_exceed},
    FIELD("grace", read_duration, struct limit, grace_ms, .least = 1),
    FIELD("max_wait", read_duration, struct limit, max_wait_ms, .least = 1, .most = HOUR_MS),
    FIELD("max_waiting", read_amount, struct limit, max_waiting, .least = 1, .most = 100000),
    END_OF_FIELDS,
};

static bool read_form(struct reader *reader, json_t *object, struct rule *rule)
{
    bool rate = has_member(object, "rate");
    bool quota = has_member(object, "quota");
    if (rate + quota + has_member(object, "concurrent") != 1)
        return reader_fail(reader, "a limit needs exactly one of rate, quota and concurrent");
    bool slides = has_member(object, "over");
    if (quota && slides == has_member(object, "per"))
        return reader_fail(reader, "a quota needs either per, such as \"per: month\", or over, "
                                   "such as \"over: 1h\"");
    rule->form = rate ? FORM_RATE : !quota ? FORM_CONCURRENT : slides ? FORM_WINDOW : FORM_QUOTA;
    return true;
}

static void choose_unit(struct limit *limit)
{
    limit->unit = limit->unit_name.length       ? unit_named(limit->unit_name)
                  : rule_is_quota(&limit->rule) ? UNIT_CREDITS
                                                : UNIT_REQUESTS;
    if (limit->unit != UNIT_CUSTOM)
        limit->unit_name = slice_of(unit_names[limit->unit]);
}

/* A field that would be accepted and then do nothing is an error. */
static bool check_fields_apply(struct reader *reader, json_t *object, const struct limit *limit)
{
    enum form form = limit->rule.form;
    bool quota = rule_is_quota(&limit->rule);
    bool passes = limit->excess == EXCESS_WARN || limit->excess == EXCESS_OVERAGE;
    const struct {
        const char *name;
        bool applies;
        const char *message;
    } rules[] = {
        {"alerts", quota, "only a quota has alerts"},
        {"burst", form == FORM_RATE, "only a rate has a burst"},
        {"per", quota, "only a quota has a period; a rate is written like 100/min"},
        {"over", quota, "only a quota has a window; a rate is written like 100/min"},
        {"unit", form != FORM_CONCURRENT || limit->unit == UNIT_REQUESTS,
         "a concurrent limit counts requests"},
        {"unit", limit->unit != UNIT_USERS || (form == FORM_QUOTA && !limit->grace_ms),
         "users are counted by a quota with per, and without grace"},
        {"on_exceed", limit->excess != EXCESS_OVERAGE || quota, "only a quota can have overage"},
        {"on_exceed", limit->excess != EXCESS_WAIT || limit->rule.per != PER_LIFETIME,
         "a lifetime quota never comes back, so waiting cannot help"},
        {"grace", form == FORM_QUOTA, "only a quota with per can have grace"},
        {"grace", !passes, "grace does nothing where on_exceed already lets calls pass"},
        {"ceiling", quota && (passes || limit->grace_ms || limit->fallbacks.count),
         "a ceiling bounds a quota's grace, warn, overage or fallbacks, and this limit has none"},
        {"hold_output",
         limit->unit == UNIT_TOKENS || limit->unit == UNIT_OUTPUT_TOKENS || limit->unit == UNIT_USD,
         "only a limit in tokens, output_tokens or usd holds output"},
        {"unpriced", limit->unit == UNIT_USD, "only a limit in usd needs prices"},
        {"max_wait", limit->excess == EXCESS_WAIT, "needs \"on_exceed: wait\""},
        {"max_waiting", limit->excess == EXCESS_WAIT, "needs \"on_exceed: wait\""},
    };
    for (size_t index = 0; index < COUNT_OF(rules); index++) {
        if (!rules[index].applies && has_member(object, rules[index].name))
            return reader_fail_at(reader, rules[index].name, "%s", rules[index].message);
    }
    return true;
}

static bool read_rate(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    struct limit *limit = target;
    struct slice span = json_slice(value);
    struct slice amount = slice_cut(&span, '/');
    span = slice_trim(span);
    if (span.length && !g_ascii_isdigit(span.data[0]))
        span = arena_format(reader->arena, "1%.*s", SLICE_PRINT(span));
    if (!duration_parse(span, &limit->rule.span_ms) || limit->rule.span_ms == 0 ||
        limit->rule.span_ms > DAY_MS)
        return reader_fail(reader, "a rate is written like 100/s, 100/min, 100/h or 100/day; "
                                   "for longer periods use a quota");
    if (!parse_amount(reader, amount, limit->unit, &limit->rule.amount))
        return false;
    limit->rule.burst = limit->rule.amount;
    return limit->rule.amount >= 0 || reader_fail(reader, "must be at least 0");
}

static int64_t percent_of(int64_t amount, int64_t percent)
{
    __int128 share = (__int128)amount * percent / 100;
    return (int64_t)MIN(share, INT64_MAX);
}

static bool read_ceiling(struct reader *reader, json_t *value,
                         G_GNUC_UNUSED const struct field *field, void *target)
{
    struct limit *limit = target;
    struct slice text = {0};
    if (!scalar_text(reader, value, &text))
        return false;
    bool is_percent = g_str_has_suffix(text.data, "%");
    if (!parse_amount(reader, slice_take(text, text.length - is_percent),
                      is_percent ? UNIT_REQUESTS : limit->unit, &limit->ceiling))
        return false;
    if (is_percent)
        limit->ceiling = percent_of(limit->rule.amount, MAX(limit->ceiling, 0));
    return limit->ceiling >= limit->rule.amount ||
           reader_fail(reader, "a ceiling includes the quota, so it cannot be below it; write the "
                               "total, or a share such as 120%%");
}

static bool read_amounts(struct reader *reader, json_t *object, struct limit *limit)
{
    const struct field fields[] = {
        {.name = "rate", .read = read_rate},
        FIELD("burst", read_amount, struct limit, rule.burst, .detail = &limit->unit),
        FIELD("quota", read_amount, struct limit, rule.amount, .detail = &limit->unit),
        FIELD("concurrent", read_amount, struct limit, rule.amount),
    };
    for (size_t index = 0; index < COUNT_OF(fields); index++) {
        if (!read_member(reader, object, &fields[index], limit))
            return false;
    }
    if (limit->rule.form == FORM_RATE && (limit->rule.amount == 0) != (limit->rule.burst == 0))
        return reader_fail_at(reader, "burst",
                              "burst is the whole size of the bucket, so it is 0 only when the "
                              "rate is; for no bursts write 1");
    bool passes = limit->excess == EXCESS_WARN || limit->excess == EXCESS_OVERAGE;
    limit->ceiling = passes ? INT64_MAX : percent_of(limit->rule.amount, 110);
    return read_member(reader, object, &(struct field){.name = "ceiling", .read = read_ceiling},
                       limit);
}

/* Stored counters are named by this, so it is made of words and not of our enums' numbers. */
static struct id shape_id(const struct limit *limit)
{
    static const char *const forms[] = {"rate", "quota", "window", "concurrent"};
    const struct rule *rule = &limit->rule;
    struct buffer shape = {0};
    buffer_append(&shape, slice_of(forms[rule->form]));
    if (rule->form == FORM_QUOTA)
        buffer_append(&shape, slice_of(per_names[rule->per]));
    if (rule->form == FORM_WINDOW)
        buffer_append_integer(&shape, rule->span_ms);
    for (unsigned bit = 0; each_names[bit]; bit++) {
        if (limit->each & 1U << bit)
            buffer_format(&shape, " %s", each_names[bit]);
    }
    struct id id = ID_OF(limit->name, limit->unit_name, buffer_slice(&shape));
    buffer_free(&shape);
    return id;
}

static bool read_limit(struct reader *reader, struct slice name, json_t *value, void *context)
{
    struct limits *limits = context;
    struct limit *limit = (struct limit *)&limits->items[limits->count++];
    *limit = (struct limit){
        .name = arena_copy(reader->arena, name),
        .max_wait_ms = DEFAULT_WAIT_MS,
        .max_waiting = DEFAULT_WAITING,
    };
    if (!json_is_object(value))
        return reader_fail(reader, "a limit has a name and a mapping, such as "
                                   "\"burst: { rate: 100/min }\"");
    if (!check_word(reader, name) || !read_object(reader, value, limit_fields, limit) ||
        !read_form(reader, value, &limit->rule))
        return false;
    choose_unit(limit);
    if (!check_fields_apply(reader, value, limit) || !read_amounts(reader, value, limit) ||
        !read_thresholds(reader, value, limit))
        return false;
    limit->id = shape_id(limit);
    split_at_excess(reader->arena, limit,
                    MIN(limit->ceiling, has_member(value, "ceiling")
                                            ? INT64_MAX
                                            : percent_of(limit->rule.amount, 110)));
    return true;
}

bool read_limits(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                 void *target)
{
    if (json_object_size(value) > LIMITS_MAX)
        return reader_fail(reader, "one owner can have at most %d limits", LIMITS_MAX);
    *(struct limits *)target =
        (struct limits){ARENA_NEW(reader->arena, struct limit, json_object_size(value)), 0};
    return read_named(reader, value, read_limit, target);
}
