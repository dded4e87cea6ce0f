#include "billing/payer.h"

#include "base/amount.h"
#include "store/books.h"

struct payer *payer_load(struct accounts *accounts, struct slice tenant)
{
    struct payer *payer = ARENA_NEW(accounts->arena, struct payer, 1);
    struct name_list names = accounts_members(accounts, tenant);
    *payer = (struct payer){tenant, accounts_terms(accounts, tenant),
                            ARENA_NEW(accounts->arena, struct member, names.count), names.count};
    for (size_t index = 0; index < names.count; index++) {
        struct slice name = names.items[index];
        payer->members[index] = (struct member){
            name, slice_equal(name, tenant) ? payer->terms : accounts_terms(accounts, name),
            accounts_key_plans(accounts, name)};
    }
    return payer;
}

bool term_meters(const struct term *term, struct slice unit)
{
    for (struct slice rest = term->meters; rest.length;) {
        if (slice_equal(slice_cut(&rest, ' '), unit))
            return true;
    }
    return false;
}

/* The terms that held at some time between the start of a rollup and the end of its hour. */
static struct term_list terms_around(struct term_list terms, int64_t bucket_ms)
{
    while (terms.count &&
           terms.items[terms.count - 1].usage_from_ms >= slot_start(bucket_ms, HOUR_MS) + HOUR_MS)
        terms.count--;
    for (; terms.count > 1 && terms.items[1].from_ms <= bucket_ms; terms.count--)
        terms.items++;
    return terms;
}

/* Between two terms of one plan in one hour. Usage never leaves a payer or a meter that has it. */
static bool supersedes(const struct term *later, const struct term *earlier)
{
    return !earlier || earlier->payer.length == 0 ||
           (slice_equal(later->payer, earlier->payer) && later->priced >= earlier->priced &&
            (later->meters.length || earlier->meters.length == 0));
}

static bool has_key_plan(const struct member *member, const struct usage_row *row)
{
    for (size_t index = 0; index < member->key_plans.count; index++) {
        const struct key_plan *known = &member->key_plans.items[index];
        if (slice_equal(known->plan, row->labels[LABEL_PLAN]))
            return slot_start(known->from_ms, HOUR_MS) <= row->bucket_ms;
    }
    return false;
}

static bool charges(const struct member *member, const struct term *term)
{
    return slice_equal(term->payer, member->tenant) ? term->priced || term->meters.length
                                                    : term->payer.length > 0;
}

/* A rollup names its plan, which tells terms apart within the hour of a change. One with a key's
 * plan goes by the hour's first term that charges, and any other by the term at its start. */
static const struct term *term_of_row(const struct member *member, const struct usage_row *row)
{
    struct term_list terms = terms_around(member->terms, row->bucket_ms);
    const struct term *end = terms.items + terms.count;
    const struct term *chosen = NULL;
    for (const struct term *term = terms.items; term < end; term++) {
        if (slice_equal(term->plan, row->labels[LABEL_PLAN]) && supersedes(term, chosen))
            chosen = term;
    }
    for (const struct term *term = terms.items; !chosen && term < end; term++) {
        if (charges(member, term) && has_key_plan(member, row))
            chosen = term;
    }
    if (!chosen && terms.count && terms.items->usage_from_ms <= row->bucket_ms)
        chosen = terms.items;
    return chosen;
}

static const struct term *first_paying_term(const struct payer *payer, int64_t bucket_ms)
{
    struct term_list terms = terms_around(payer->terms, bucket_ms);
    for (const struct term *term = terms.items; term < terms.items + terms.count; term++) {
        if (payer_pays_on(payer, term))
            return term;
    }
    return NULL;
}

struct member_scan {
    struct payer_scan *scan;
    const struct member *member;
};

static void visit_row(void *context, const struct usage_row *usage)
{
    struct payer_scan *scan = ((struct member_scan *)context)->scan;
    const struct member *member = ((struct member_scan *)context)->member;
    const struct term *own = term_of_row(member, usage);
    struct payer_row row = {usage, own, own && payer_pays_on(scan->payer, own)};
    if (!slice_equal(member->tenant, scan->payer->tenant))
        row.term = first_paying_term(scan->payer, usage->bucket_ms);
    if (row.term && payer_pays_on(scan->payer, row.term))
        scan->visit(scan, &row);
}

static bool changes_within(struct term_list terms, const struct tenant_span *span)
{
    for (size_t index = 1; index < terms.count; index++) {
        if (terms.items[index].from_ms > span->from_ms && terms.items[index].from_ms < span->to_ms)
            return true;
    }
    return false;
}

static void add_span(GArray *spans, struct member_scan *context)
{
    const struct payer_scan *scan = context->scan;
    struct term_list terms = context->member->terms;
    if (terms.count == 0 || scan->payer->terms.count == 0)
        return;
    int64_t first_ms = MAX(terms.items->usage_from_ms, scan->payer->terms.items->usage_from_ms);
    struct tenant_span span = {.tenant = context->member->tenant,
                               .from_ms = MAX(scan->from_ms, slot_start(first_ms, HOUR_MS)),
                               .to_ms = scan->to_ms,
                               .context = context};
    span.hourly =
        scan->hourly || changes_within(terms, &span) || changes_within(scan->payer->terms, &span);
    /* The hour of a first term has rules of its own, so it must not stand for its whole day. */
    if (span.from_ms < first_ms && span.from_ms + HOUR_MS < span.to_ms) {
        struct tenant_span first_hour = span;
        first_hour.to_ms = span.from_ms += HOUR_MS;
        g_array_append_val(spans, first_hour);
    }
    g_array_append_val(spans, span);
}

enum status payer_scan_all(struct ledger *ledger, const GPtrArray *scans, struct problem *problem)
{
    struct arena arena = {0};
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(struct tenant_span));
    for (guint index = 0; index < scans->len; index++) {
        struct payer_scan *scan = scans->pdata[index];
        for (size_t member = 0; member < scan->payer->member_count; member++) {
            struct member_scan *context = ARENA_NEW(&arena, struct member_scan, 1);
            *context = (struct member_scan){scan, &scan->payer->members[member]};
            add_span(spans, context);
        }
    }
    enum status status =
        ledger_totals(ledger, (const void *)spans->data, spans->len, visit_row, problem);
    arena_free(&arena);
    return status;
}

int64_t row_adjustment(const struct usage_row *row, struct slice unit)
{
    return named_sum(row->named, row->named_count, GROUP_BILL_ADJUSTMENT, unit);
}

static int64_t used_of(const struct usage_row *row, struct slice unit)
{
    const int64_t *figures = row->figures;
    int64_t input = figures[FIGURE_INPUT_TOKENS] - figures[FIGURE_UNBILLED_INPUT_TOKENS];
    int64_t output = figures[FIGURE_OUTPUT_TOKENS] - figures[FIGURE_UNBILLED_OUTPUT_TOKENS];
    switch (unit_named(unit)) {
    case UNIT_REQUESTS:
        return figures[FIGURE_REQUESTS];
    case UNIT_CREDITS:
        return figures[FIGURE_CREDITS];
    case UNIT_BYTES:
        return amount_add(figures[FIGURE_BYTES_IN], figures[FIGURE_BYTES_OUT]);
    case UNIT_TOKENS:
        return amount_add(input, output);
    case UNIT_INPUT_TOKENS:
        return input;
    case UNIT_OUTPUT_TOKENS:
        return output;
    case UNIT_USD:
        return figures[FIGURE_USD] - figures[FIGURE_UNBILLED_USD];
    case UNIT_UPSTREAM_MS:
        return figures[FIGURE_UPSTREAM_MS];
    default:
        return named_sum(row->named, row->named_count, GROUP_CUSTOM, unit);
    }
}

int64_t row_quantity(const struct usage_row *row, struct slice unit)
{
    return amount_add(used_of(row, unit),
                      unit_named(unit) == UNIT_USD ? 0 : row_adjustment(row, unit));
}

int64_t row_overage(const struct payer *payer, const struct usage_row *row, struct slice limit)
{
    if (row->named_count == 0 || slice_equal(row->labels[LABEL_TENANT], payer->tenant))
        return named_sum(row->named, row->named_count, GROUP_OVERAGE, limit);
    g_autofree char *qualified =
        g_strdup_printf("tenant/%.*s/%.*s", SLICE_PRINT(payer->tenant), SLICE_PRINT(limit));
    return named_sum(row->named, row->named_count, GROUP_OVERAGE, slice_of(qualified));
}
