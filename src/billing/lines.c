#include "billing/lines.h"

#include <inttypes.h>

#include "base/amount.h"
#include "base/digest.h"
#include "billing/kept_json.h"

static const char *const kind_names[] = {
    [LINE_USAGE] = "usage", [LINE_OVERAGE] = "overage",       [LINE_COST] = "cost",
    [LINE_BASE] = "base",   [LINE_ADJUSTMENT] = "adjustment",
};

static const char *name_of(const struct line *line)
{
    return line->tariff ? line->tariff->name.data : "";
}

/* `billed` holds [quantity, amount, collected] under a name for each line. */
struct slice lines_add_unbilled(GArray *lines, const struct worksheet *worksheet,
                                struct slice billed, struct arena *arena)
{
    g_autoptr(GArray) whole = g_array_new(false, false, sizeof(struct line));
    worksheet_lines(worksheet, whole);
    g_autoptr(json_t) sums =
        billed.length ? json_loadb(billed.data, billed.length, 0, NULL) : json_object();
    for (guint index = 0; index < whole->len; index++) {
        struct line line = g_array_index(whole, struct line, index);
        const char *name = arena_format(arena, "%s %s %s", kind_names[line.kind], name_of(&line),
                                        line.stay->plan.data)
                               .data;
        int64_t *figures[] = {&line.quantity, &line.amount, &line.collected};
        json_t *now = json_array();
        for (size_t figure = 0; figure < COUNT_OF(figures); figure++) {
            json_array_append_new(now, json_integer(*figures[figure]));
            json_t *before = json_array_get(json_object_get(sums, name), figure);
            *figures[figure] = amount_add(*figures[figure], -json_integer_value(before));
        }
        json_object_set_new(sums, name, now);
        line.late = billed.length > 0;
        if (line.quantity || line.amount || line.collected)
            g_array_append_val(lines, line);
    }
    return kept_json(arena, sums);
}

json_t *line_description(const struct line *line)
{
    const char *late = line->late ? ", from an earlier period" : "";
    const char *plan = line->stay->plan.data;
    const char *name = name_of(line);
    switch (line->kind) {
    case LINE_USAGE:
        return json_sprintf("%s: %" PRId64 " %s%s", plan, line->quantity, name, late);
    case LINE_OVERAGE:
        return json_sprintf("%s: overage on %s%s", plan, name, late);
    case LINE_COST:
        return json_sprintf("%s: provider usage%s", plan, late);
    case LINE_BASE:
        return json_sprintf("%s: base fee%s", plan, late);
    default:
        return json_sprintf("%s%s", line->quantity < 0 ? "Credit" : "Charge", late);
    }
}

static void add_prices(json_t *object, const struct line *line)
{
    const struct tariff *tariff = line->tariff;
    bool money = tariff->unit == UNIT_USD;
    json_object_set_new(object, "included", amount_to_json(line->included, money));
    if (line->kind == LINE_COST) {
        int64_t percent_nanos = tariff->markup * (NANOS_PER_DOLLAR / 100);
        json_object_set_new(object, "markup_percent", amount_to_json(percent_nanos, true));
    }
    json_object_set_new(object, "per", amount_to_json(tariff->per, money));
    if (tariff->tier_count == 1) {
        json_object_set_new(object, "price", amount_to_json(tariff->tiers->price, true));
        return;
    }
    json_t *tiers = json_array();
    for (size_t tier = 0; tier < tariff->tier_count; tier++) {
        int64_t quantity = tier_quantity(tariff, tier, amount_add(line->quantity, -line->included));
        json_array_append_new(tiers,
                              json_pack("{s:o,s:o}", "quantity", amount_to_json(quantity, money),
                                        "price", amount_to_json(tariff->tiers[tier].price, true)));
    }
    json_object_set_new(object, "tiers", tiers);
}

static json_t *line_to_json(const struct line *line)
{
    const struct stay *stay = line->stay;
    struct currency currency = stay->pricing->currency;
    bool money = !line->tariff || line->tariff->unit == UNIT_USD;
    json_t *object =
        json_pack("{s:s,s:s,s:s?,s:o,s:b,s:o,s:o,s:o,s:s,s:o}", "kind", kind_names[line->kind],
                  "plan", stay->plan.data, "name", line->tariff ? line->tariff->name.data : NULL,
                  "description", line_description(line), "late", line->late, "from",
                  time_to_json(stay->from_ms), "to", time_to_json(stay->to_ms), "quantity",
                  line->kind == LINE_BASE ? json_integer(1) : amount_to_json(line->quantity, money),
                  "currency", currency.code, "amount", currency_to_json(currency, line->amount));
    if (line->tariff && !line->late)
        add_prices(object, line);
    if (line->kind == LINE_BASE)
        json_object_set_new(object, "price", amount_to_json(stay->pricing->base, true));
    return object;
}

static json_t *totals_of(const GArray *lines)
{
    g_autoptr(json_t) sums = json_object();
    json_t *totals = json_object();
    for (guint index = 0; index < lines->len; index++) {
        const struct line *line = &g_array_index(lines, struct line, index);
        struct currency currency = line->stay->pricing->currency;
        int64_t sum =
            amount_add(json_integer_value(json_object_get(sums, currency.code)), line->amount);
        json_object_set_new(sums, currency.code, json_integer(sum));
        json_object_set_new(totals, currency.code, currency_to_json(currency, sum));
    }
    return totals;
}

json_t *lines_to_invoice(const GArray *lines, struct slice tenant, struct billing_period period,
                         int64_t closed_ms)
{
    json_t *list = json_array();
    for (guint index = 0; index < lines->len; index++)
        json_array_append_new(list, line_to_json(&g_array_index(lines, struct line, index)));
    struct id id = id_pair(ID_OF(tenant), (struct id){.low = (uint64_t)period.start_ms});
    return json_pack("{s:o,s:o,s:s,s:o,s:o,s:o,s:o,s:o}", "id",
                     json_sprintf("inv_%016" PRIx64 "%016" PRIx64, id.high, id.low), "tenant",
                     json_from_slice(tenant), "status", closed_ms == NEVER_MS ? "open" : "closed",
                     "from", time_to_json(period.start_ms), "to", time_to_json(period.end_ms),
                     "closed_at", time_to_json(closed_ms), "lines", list, "total",
                     totals_of(lines));
}
