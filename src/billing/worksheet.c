#include "billing/worksheet.h"

#include <inttypes.h>

#include "base/amount.h"
#include "policy/schema.h"

/* The bounds on prices, rates and markups keep every product below 2^127. */
typedef __int128 wide;

GHashTable *price_book_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)owner_release);
}

static const struct pricing *pricing_before(struct accounts *accounts, GHashTable *price_book,
                                            struct slice name, int64_t before_ms,
                                            struct problem *problem)
{
    struct plan_version version = accounts_plan(accounts, name, before_ms);
    const char *key =
        arena_format(accounts->arena, "%" PRId64 " %s", version.from_ms, name.data).data;
    struct owner *plan = g_hash_table_lookup(price_book, key);
    if (!plan) {
        g_autoptr(json_t) document =
            json_loadb(version.document.data, version.document.length, 0, NULL);
        plan = document
                   ? read_owner(&(struct reader){.problem = problem}, SCOPE_PLAN, name, document)
                   : NULL;
        if (!plan) {
            problem_set(problem, ERROR_INTERNAL, "the saved prices of plan \"%s\" cannot be read",
                        name.data);
            return NULL;
        }
        g_hash_table_insert(price_book, g_strdup(key), plan);
    }
    return ((const struct plan *)plan)->pricing;
}

static struct stay *find_stay(const struct worksheet *worksheet, struct slice plan)
{
    for (size_t index = 0; index < worksheet->stay_count; index++) {
        if (slice_equal(worksheet->stays[index].plan, plan))
            return &worksheet->stays[index];
    }
    return NULL;
}

static void add_row(struct payer_scan *scan, const struct payer_row *row)
{
    struct stay *stay = find_stay(CONTAINER_OF(scan, struct worksheet, scan), row->term->plan);
    if (!stay || !row->term->priced)
        return;
    if (row->is_paid)
        stay->adjusted_usd =
            amount_add(stay->adjusted_usd, row_adjustment(row->usage, SLICE("usd")));
    for (size_t index = 0; index < stay->pricing->tariff_count; index++) {
        const struct tariff *tariff = &stay->pricing->tariffs[index];
        bool is_overage = tariff->kind == TARIFF_OVERAGE;
        int64_t quantity = is_overage     ? row_overage(scan->payer, row->usage, tariff->name)
                           : row->is_paid ? row_quantity(row->usage, tariff->name)
                                          : 0;
        stay->quantities[index] = amount_add(stay->quantities[index], quantity);
        if (!is_overage && term_meters(row->term, tariff->name))
            stay->metered[index] = amount_add(stay->metered[index], quantity);
    }
}

static void find_stays(struct worksheet *worksheet, const struct payer *payer)
{
    struct billing_period period = worksheet->period;
    for (size_t index = 0; index < payer->terms.count; index++) {
        const struct term *term = &payer->terms.items[index];
        int64_t from_ms = MAX(term->from_ms, period.start_ms);
        int64_t to_ms =
            index + 1 < payer->terms.count ? MIN(term[1].from_ms, period.end_ms) : period.end_ms;
        if (!term->priced || from_ms >= to_ms)
            continue;
        struct stay *stay = find_stay(worksheet, term->plan);
        if (!stay) {
            stay = &worksheet->stays[worksheet->stay_count++];
            *stay = (struct stay){.plan = term->plan, .from_ms = from_ms};
        }
        stay->to_ms = to_ms;
        stay->length_ms += to_ms - from_ms;
    }
}

/* The period of a first term also takes the usage that has no earlier period to go to. */
static int64_t usage_start(const struct payer *payer, struct billing_period period)
{
    const struct term *first = payer->terms.count ? payer->terms.items : NULL;
    return first && first->from_ms >= period.start_ms ? MIN(first->usage_from_ms, period.start_ms)
                                                      : period.start_ms;
}

struct worksheet *worksheet_begin(struct accounts *accounts, GHashTable *price_book,
                                  const struct payer *payer, struct billing_period period,
                                  struct problem *problem)
{
    struct worksheet *worksheet = ARENA_NEW(accounts->arena, struct worksheet, 1);
    *worksheet = (struct worksheet){
        .scan = {payer, usage_start(payer, period), period.end_ms, .visit = add_row},
        .period = period,
        .stays = ARENA_NEW(accounts->arena, struct stay, payer->terms.count),
    };
    find_stays(worksheet, payer);
    for (struct stay *stay = worksheet->stays; stay < worksheet->stays + worksheet->stay_count;
         stay++) {
        stay->pricing = pricing_before(accounts, price_book, stay->plan, stay->to_ms, problem);
        if (!stay->pricing)
            return NULL;
        stay->quantities = ARENA_NEW(accounts->arena, int64_t, stay->pricing->tariff_count);
        stay->metered = ARENA_NEW(accounts->arena, int64_t, stay->pricing->tariff_count);
    }
    return worksheet;
}

/* The one rounding of a line: `billionths / divisor` in minor units, halves away from zero. */
static int64_t to_minor(struct currency currency, wide billionths, wide divisor)
{
    divisor *= NANOS_PER_DOLLAR / currency_scale(currency);
    wide minor = (billionths + (billionths < 0 ? -divisor : divisor) / 2) / divisor;
    return (int64_t)CLAMP(minor, -INT64_MAX, INT64_MAX);
}

int64_t tier_quantity(const struct tariff *tariff, size_t tier, int64_t beyond)
{
    int64_t below = tier ? tariff->tiers[tier - 1].up_to : 0;
    return beyond > below ? MIN(beyond, tariff->tiers[tier].up_to) - below : 0;
}

static int64_t price_of(const struct line *line, int64_t quantity)
{
    const struct tariff *tariff = line->tariff;
    int64_t beyond = amount_add(quantity, -line->included);
    wide sum = 0;
    for (size_t tier = 0; tier < tariff->tier_count; tier++)
        sum += (wide)tier_quantity(tariff, tier, beyond) * tariff->tiers[tier].price;
    struct currency currency = line->stay->pricing->currency;
    return tariff->markup ? to_minor(currency, sum * (MARKUP_WHOLE + tariff->markup),
                                     (wide)tariff->per * MARKUP_WHOLE)
                          : to_minor(currency, sum, tariff->per);
}

static void add_stay_lines(const struct stay *stay, int64_t month_ms, GArray *lines)
{
    const struct pricing *pricing = stay->pricing;
    struct line base = {
        LINE_BASE, stay,
        .amount = to_minor(pricing->currency, (wide)pricing->base * stay->length_ms, month_ms)};
    g_array_append_val(lines, base);
    for (size_t index = 0; index < pricing->tariff_count; index++) {
        const struct tariff *tariff = &pricing->tariffs[index];
        struct line line = {(enum line_kind)tariff->kind, stay, tariff,
                            .quantity = stay->quantities[index]};
        line.included =
            (int64_t)(((wide)tariff->included * stay->length_ms + month_ms - 1) / month_ms);
        line.amount = price_of(&line, line.quantity);
        line.collected = price_of(&line, amount_add(line.quantity, -stay->metered[index]));
        g_array_append_val(lines, line);
    }
    struct line adjustment = {LINE_ADJUSTMENT, stay, .quantity = stay->adjusted_usd};
    adjustment.amount = adjustment.collected = to_minor(
        pricing->currency, (wide)stay->adjusted_usd * pricing->exchange_rate, NANOS_PER_DOLLAR);
    g_array_append_val(lines, adjustment);
}

void worksheet_lines(const struct worksheet *worksheet, GArray *lines)
{
    for (size_t index = 0; index < worksheet->stay_count; index++)
        add_stay_lines(&worksheet->stays[index], worksheet->period.month_ms, lines);
}
