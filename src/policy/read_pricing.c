/* A plan's `pricing`, and the file's `billing` and `stripe`. */
#include "base/amount.h"
#include "policy/schema.h"

#define DEAREST (1000000000 * NANOS_PER_DOLLAR)
#define DEAREST_DOLLAR (100000 * NANOS_PER_DOLLAR)

/* `most` is the field's bound, in billionths. */
static bool read_sum(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    struct slice text = {0};
    int64_t *sum = target;
    return scalar_text(reader, value, &text) &&
           ((money_parse(text, sum) && *sum >= 0 && *sum <= field->most) ||
            reader_fail(reader,
                        "must be a number from 0 to %lld with at most 9 decimals, such as 12.50",
                        (long long)(field->most / NANOS_PER_DOLLAR)));
}

static bool read_currency(struct reader *reader, json_t *value, const struct field *field,
                          void *target)
{
    struct slice code = {0};
    return read_text(reader, value, field, &code) &&
           (currency_find(code, target) ||
            reader_fail(reader, "\"%s\" is not a currency's code, such as usd or eur", code.data));
}

static bool read_markup(struct reader *reader, json_t *value,
                        G_GNUC_UNUSED const struct field *field, void *target)
{
    struct slice rest = json_slice(value);
    bool percent = rest.length && rest.data[rest.length - 1] == '%';
    int64_t *markup = target;
    return (percent && decimal_parse(slice_trim(slice_take(rest, rest.length - 1)), 2, markup) &&
            *markup >= -MARKUP_WHOLE && *markup <= INT64_C(10) * MARKUP_WHOLE) ||
           reader_fail(reader, "must be a percentage from -100%% to 1000%%, such as 20%%");
}

static bool read_tier(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    const struct field fields[] = {
        FIELD("up_to", read_amount, struct tier, up_to, .least = 1, .detail = field->detail),
        FIELD("price", read_sum, struct tier, price, .most = DEAREST),
        END_OF_FIELDS,
    };
    ((struct tier *)target)->up_to = INT64_MAX;
    return read_object(reader, value, fields, target) &&
           (has_member(value, "price") || reader_fail(reader, "needs a price"));
}

static bool read_tiers(struct reader *reader, json_t *value,
                       G_GNUC_UNUSED const struct field *field, void *target)
{
    struct tariff *tariff = target;
    if (!read_list(reader, value, &(struct field){.read = read_tier, .detail = &tariff->unit},
                   sizeof(struct tier), (void **)&tariff->tiers, &tariff->tier_count))
        return false;
    if (tariff->tier_count == 0 || tariff->tier_count > TIERS_MAX)
        return reader_fail(reader, "must have 1 to %d tiers", TIERS_MAX);
    for (size_t index = 1; index < tariff->tier_count; index++) {
        if (tariff->tiers[index].up_to <= tariff->tiers[index - 1].up_to)
            return reader_fail(reader,
                               "each tier but the last needs an up_to above the one before");
    }
    return tariff->tiers[tariff->tier_count - 1].up_to == INT64_MAX ||
           reader_fail(reader, "the last tier prices all the rest, so it has no up_to");
}

static void set_price(struct reader *reader, struct tariff *tariff, int64_t price)
{
    struct tier *tier = ARENA_NEW(reader->arena, struct tier, 1);
    *tier = (struct tier){INT64_MAX, price};
    tariff->tiers = tier;
    tariff->tier_count = 1;
}

static bool read_flat_price(struct reader *reader, json_t *value,
                            G_GNUC_UNUSED const struct field *field, void *target)
{
    int64_t price = 0;
    if (!read_sum(reader, value, &(struct field){.most = DEAREST}, &price))
        return false;
    set_price(reader, target, price);
    return true;
}

struct pricing_form {
    struct pricing *pricing;
    struct limits limits;
};

static struct tariff *add_tariff(struct pricing *pricing, enum tariff_kind kind, struct slice name,
                                 enum unit unit)
{
    struct tariff *tariff = &pricing->tariffs[pricing->tariff_count++];
    *tariff = (struct tariff){kind, name, unit, .per = unit == UNIT_USD ? NANOS_PER_DOLLAR : 1};
    return tariff;
}

static bool read_tariff(struct reader *reader, json_t *value, struct tariff *tariff)
{
    const struct field fields[] = {
        FIELD("included", read_amount, struct tariff, included, .detail = &tariff->unit),
        FIELD("per", read_amount, struct tariff, per, .least = 1, .detail = &tariff->unit),
        {.name = "price", .read = read_flat_price},
        {.name = "tiers", .read = read_tiers},
        END_OF_FIELDS,
    };
    return read_object(reader, value, fields, tariff) &&
           (has_member(value, "price") != has_member(value, "tiers") ||
            reader_fail(reader, "needs either price or tiers"));
}

static bool check_summable(struct reader *reader, struct slice unit)
{
    return check_word(reader, unit) &&
           (unit_named(unit) != UNIT_USERS ||
            reader_fail(reader, "users are counted and not added up, so they cannot be billed"));
}

static bool read_usage(struct reader *reader, struct slice name, json_t *value, void *context)
{
    struct pricing_form *form = context;
    if (unit_named(name) == UNIT_USD)
        return reader_fail(reader, "what providers charge is priced with cost: { markup: 20%% }");
    return check_summable(reader, name) &&
           read_tariff(reader, value,
                       add_tariff(form->pricing, TARIFF_USAGE, arena_copy(reader->arena, name),
                                  unit_named(name)));
}

static bool read_overage(struct reader *reader, struct slice name, json_t *value, void *context)
{
    struct pricing_form *form = context;
    const struct limit *limit = limits_find(form->limits, name);
    bool allows = limit && limit->excess == EXCESS_OVERAGE;
    for (size_t index = 0; limit && index < limit->fallbacks.count; index++) {
        const struct limit *softened = limit->fallbacks.items[index].softened;
        allows |= softened && softened->excess == EXCESS_OVERAGE;
    }
    if (!allows)
        return reader_fail(reader, "must name a limit of this plan that has on_exceed: overage");
    form->pricing->is_fixed = true;
    return read_tariff(reader, value,
                       add_tariff(form->pricing, TARIFF_OVERAGE, limit->name, limit->unit));
}

static bool read_cost(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    static const struct field fields[] = {
        FIELD("markup", read_markup, struct tariff, markup),
        FIELD("included", read_amount, struct tariff, included, .detail = &in_dollars),
        END_OF_FIELDS,
    };
    struct pricing *pricing = ((struct pricing_form *)target)->pricing;
    struct tariff *tariff = add_tariff(pricing, TARIFF_COST, SLICE("usd"), UNIT_USD);
    set_price(reader, tariff, pricing->exchange_rate);
    return read_object(reader, value, fields, tariff);
}

static bool read_usages(struct reader *reader, json_t *value,
                        G_GNUC_UNUSED const struct field *field, void *target)
{
    return read_named(reader, value, read_usage, target);
}

static bool read_overages(struct reader *reader, json_t *value,
                          G_GNUC_UNUSED const struct field *field, void *target)
{
    return read_named(reader, value, read_overage, target);
}

static bool settle_exchange_rate(struct reader *reader, json_t *value, struct pricing *pricing)
{
    if (strcmp(pricing->currency.code, "usd") != 0)
        return pricing->exchange_rate > 0 ||
               reader_fail_at(reader, "exchange_rate",
                              "is needed, since costs and credits are kept in dollars: what is one "
                              "dollar in %s?",
                              pricing->currency.code);
    pricing->exchange_rate = NANOS_PER_DOLLAR;
    return !has_member(value, "exchange_rate") ||
           reader_fail_at(reader, "exchange_rate", "is only for a currency other than usd");
}

bool read_pricing(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                  void *target)
{
    static const struct field fields[] = {
        FIELD("currency", read_currency, struct pricing, currency),
        FIELD("base", read_sum, struct pricing, base, .most = DEAREST),
        FIELD("exchange_rate", read_sum, struct pricing, exchange_rate, .most = DEAREST_DOLLAR),
        ELSEWHERE("usage"),
        ELSEWHERE("overage"),
        ELSEWHERE("cost"),
        END_OF_FIELDS,
    };
    struct plan *plan = target;
    struct pricing *pricing = ARENA_NEW(reader->arena, struct pricing, 1);
    plan->pricing = pricing;
    pricing->currency = (struct currency){"usd", 2};
    pricing->tariffs = ARENA_NEW(reader->arena, struct tariff,
                                 json_object_size(json_object_get(value, "usage")) +
                                     json_object_size(json_object_get(value, "overage")) + 1);
    if (!read_object(reader, value, fields, pricing) ||
        !settle_exchange_rate(reader, value, pricing))
        return false;
    pricing->is_fixed = pricing->base > 0;
    struct pricing_form form = {pricing, plan->owner.limits};
    return read_member(reader, value, &(struct field){.name = "usage", .read = read_usages},
                       &form) &&
           read_member(reader, value, &(struct field){.name = "overage", .read = read_overages},
                       &form) &&
           read_member(reader, value, &(struct field){.name = "cost", .read = read_cost}, &form);
}

static bool read_meter(struct reader *reader, struct slice unit, json_t *value, void *context)
{
    struct pairs *meters = context;
    struct pair *meter = (struct pair *)&meters->items[meters->count];
    meter->name = arena_copy(reader->arena, unit);
    if (!check_summable(reader, unit) || !read_word(reader, value, &word_item, &meter->value))
        return false;
    for (size_t index = 0; index < meters->count; index++) {
        if (slice_equal(meters->items[index].value, meter->value))
            return reader_fail(reader, "%s already goes to this meter",
                               meters->items[index].name.data);
    }
    meters->count++;
    return true;
}

static bool read_meters(struct reader *reader, json_t *value,
                        G_GNUC_UNUSED const struct field *field, void *target)
{
    ((struct pairs *)target)->items =
        ARENA_NEW(reader->arena, struct pair, json_object_size(value));
    return read_named(reader, value, read_meter, target);
}

static bool read_stripe_url(struct reader *reader, json_t *value, const struct field *field,
                            void *target)
{
    struct slice *url = target;
    if (!read_text(reader, value, field, url))
        return false;
    g_autoptr(GUri) uri = g_uri_parse(url->data, G_URI_FLAGS_NONE, NULL);
    if (!uri ||
        !g_strv_contains((const char *const[]){"http", "https", NULL}, g_uri_get_scheme(uri)) ||
        !slice_of(g_uri_get_host(uri)).length || g_uri_get_query(uri))
        return reader_fail(reader, "must be a URL such as https://api.stripe.com");
    url->length -= url->data[url->length - 1] == '/';
    return true;
}

bool read_stripe(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                 void *target)
{
    static const struct field fields[] = {
        FIELD("key", read_text, struct stripe_settings, key),
        FIELD("url", read_stripe_url, struct stripe_settings, url),
        FIELD("webhook_secret", read_text, struct stripe_settings, webhook_secret),
        FIELD("meters", read_meters, struct stripe_settings, meters),
        FIELD("every", read_duration, struct stripe_settings, every_ms, .least = 100,
              .most = HOUR_MS),
        END_OF_FIELDS,
    };
    struct stripe_settings *stripe = target;
    stripe->url = SLICE("https://api.stripe.com");
    return read_object(reader, value, fields, stripe) &&
           (stripe->key.length || reader_fail_at(reader, "key", "is needed"));
}
