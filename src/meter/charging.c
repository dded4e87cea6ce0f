#include "meter/charging.h"

#include "base/amount.h"

static const struct terms {
    bool received; /* Counts against quotas on what the caller received. */
    bool costs;    /* Counts against quotas on what the provider may charge. */
    bool billed;
    bool unknown; /* Nobody can say what was used. */
    bool as_held; /* So the hold stands for it. */
} table[OUTCOME_COUNT] = {
    [OUTCOME_ANSWERED] = {.received = true, .costs = true, .billed = true},
    [OUTCOME_FAILED] = {.costs = true},
    [OUTCOME_TIMED_OUT] = {.costs = true, .unknown = true, .as_held = true},
    [OUTCOME_UNREACHED] = {0},
    [OUTCOME_LOCAL] = {.received = true, .billed = true},
    [OUTCOME_REPLAYED] = {0},
    [OUTCOME_SUBSTITUTED] = {0},
    [OUTCOME_HUNG_UP] = {.received = true, .costs = true, .billed = true},
    [OUTCOME_CUT] = {.received = true, .costs = true, .unknown = true},
    [OUTCOME_LOST] = {.received = true, .costs = true, .unknown = true, .as_held = true},
};

int64_t charging_amount(const struct limit *limit, const struct spending *spending)
{
    switch (limit->unit) {
    case UNIT_REQUESTS:
        return 1 + spending->extra_requests;
    case UNIT_CREDITS:
        return spending->credits;
    case UNIT_BYTES:
        return amount_add(spending->bytes_in, spending->bytes_out);
    case UNIT_TOKENS:
        return amount_add(spending->input_tokens, spending->output_tokens);
    case UNIT_INPUT_TOKENS:
        return spending->input_tokens;
    case UNIT_OUTPUT_TOKENS:
        return spending->output_tokens;
    case UNIT_USD:
        return spending->usd;
    case UNIT_UPSTREAM_MS:
        return spending->upstream_ms;
    case UNIT_CUSTOM:
        return named_sum(spending->custom, spending->custom_count, GROUP_CUSTOM, limit->unit_name);
    default:
        return 1;
    }
}

bool charging_is_fixed(const struct limit *limit)
{
    return limit->unit == UNIT_REQUESTS || limit->unit == UNIT_CREDITS || limit->unit == UNIT_USERS;
}

bool charging_follows_cost(const struct binding *binding)
{
    return binding->owner->scope == SCOPE_UPSTREAM ||
           (PROVIDER_UNITS & UNIT_BIT(binding->limit->unit));
}

bool charging_counts(const struct binding *binding, enum outcome outcome)
{
    return charging_follows_cost(binding) ? table[outcome].costs : table[outcome].received;
}

enum receipt_state charging_receipt(const struct settlement *settlement)
{
    struct terms terms = table[settlement->outcome];
    /* A call that was accepted for later is charged then, and must not be accepted twice. */
    if (terms.billed || (settlement->outcome == OUTCOME_SUBSTITUTED && settlement->status == 202))
        return RECEIPT_CHARGED;
    return terms.received ? RECEIPT_UNKNOWN : RECEIPT_NEW;
}

int64_t charging_total(const struct call *call, const struct claim *claim,
                       const struct settlement *settlement)
{
    const struct binding *binding = call_binding(call, claim);
    const struct limit *limit = binding->limit;
    bool as_held = table[settlement->outcome].as_held;
    if (limit->rule.form == FORM_CONCURRENT || limit->unit == UNIT_USERS)
        return claim->spent;
    if (limit->rule.form == FORM_RATE && call->is_queued &&
        settlement->outcome == OUTCOME_UNREACHED)
        return 0;
    if (limit->rule.form == FORM_RATE)
        return charging_is_fixed(limit) || as_held ? claim->spent
                                                   : charging_amount(limit, &settlement->spent);
    if (!charging_counts(binding, settlement->outcome))
        return claim->spent;
    int64_t total =
        as_held ? claim->spent + claim->amount : charging_amount(limit, &settlement->spent);
    return MAX(total, claim->spent);
}

static void add_figures(int64_t *figures, struct terms terms, const struct spending *spent)
{
    if (terms.received) {
        figures[terms.billed ? FIGURE_REQUESTS : FIGURE_UNBILLED_REQUESTS] =
            1 + spent->extra_requests;
        figures[terms.billed ? FIGURE_CREDITS : FIGURE_UNBILLED_CREDITS] = spent->credits;
    }
    if (terms.billed) {
        figures[FIGURE_BYTES_IN] = spent->bytes_in;
        figures[FIGURE_BYTES_OUT] = spent->bytes_out;
        figures[FIGURE_UPSTREAM_MS] = spent->upstream_ms;
    }
    if (!terms.costs)
        return;
    figures[FIGURE_UPSTREAM_REQUESTS] = 1 + spent->extra_requests;
    figures[FIGURE_UPSTREAM_CREDITS] = spent->credits;
    figures[FIGURE_INPUT_TOKENS] = spent->input_tokens;
    figures[FIGURE_CACHED_INPUT_TOKENS] = spent->cached_input_tokens;
    figures[FIGURE_CACHE_WRITE_TOKENS] = spent->cache_write_tokens;
    figures[FIGURE_OUTPUT_TOKENS] = spent->output_tokens;
    figures[FIGURE_USD] = spent->usd;
    figures[FIGURE_UNPRICED] = spent->unpriced;
    figures[FIGURE_TRUNCATED] = spent->truncated;
    if (terms.billed)
        return;
    figures[FIGURE_UNBILLED_INPUT_TOKENS] = spent->input_tokens;
    figures[FIGURE_UNBILLED_OUTPUT_TOKENS] = spent->output_tokens;
    figures[FIGURE_UNBILLED_USD] = spent->usd;
}

/* A tenant's own limit goes by its name. Any other says whose it is, as "key/ci/daily". */
static struct slice qualified_name(const struct call *call, const struct binding *binding)
{
    const struct owner *owner = binding->owner;
    if (call->facts.tenant && owner == &call->facts.tenant->owner)
        return binding->limit->name;
    return arena_format(call->arena, "%s/%.*s%s%.*s", scope_names[owner->scope],
                        SLICE_PRINT(owner->name), owner->name.length ? "/" : "",
                        SLICE_PRINT(binding->limit->name));
}

/* What went past a quota is overage where the limit says so and the call is billed. Whatever else
 * passed a limit is recorded as excess. */
static size_t add_passings(struct named_amount *named, const struct call *call, struct terms terms)
{
    size_t count = 0;
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        const struct binding *binding = call_binding(call, claim);
        const struct limit *limit = binding->limit;
        bool is_quota = rule_is_quota(&limit->rule);
        int64_t amount = is_quota ? claim->overage : claim->beyond;
        if (amount == 0)
            continue;
        named[count++] = (struct named_amount){
            .group = limit->excess == EXCESS_OVERAGE && terms.billed ? GROUP_OVERAGE : GROUP_EXCESS,
            .money = is_quota && limit->unit == UNIT_USD,
            .name = qualified_name(call, binding),
            .amount = amount,
        };
    }
    return count;
}

void charging_describe(struct event *event, const struct call *call,
                       const struct settlement *settlement)
{
    struct terms terms = table[settlement->outcome];
    const struct spending *spent = terms.as_held ? &call->expected : &settlement->spent;
    event->outcome = settlement->outcome;
    event->status = settlement->status;
    add_figures(event->figures, terms, spent);
    event->figures[FIGURE_ERRORS_4XX] = settlement->status / 100 == 4;
    event->figures[FIGURE_ERRORS_5XX] = settlement->status / 100 == 5;
    event->figures[FIGURE_ESTIMATED] = settlement->estimated;
    event->figures[FIGURE_UNKNOWN] = terms.unknown;
    event->figures[FIGURE_CACHE_HITS] = call->from_cache && terms.billed;
    event->figures[FIGURE_SAVED_USD] = settlement->saved_usd;

    size_t custom_count = terms.billed ? spent->custom_count : 0;
    struct named_amount *named =
        arena_allocate(call->arena, (custom_count + call->claim_count) * sizeof *named);
    if (custom_count)
        memcpy(named, spent->custom, custom_count * sizeof *named);
    event->named = named;
    event->named_count = custom_count + add_passings(named + custom_count, call, terms);
}

int64_t charging_from_rollup(const struct binding *binding, const struct usage_row *row)
{
    const int64_t *figures = row->figures;
    const struct limit *limit = binding->limit;
    bool of_upstream = binding->owner->scope == SCOPE_UPSTREAM;
    struct spending spending = {
        .credits = of_upstream
                       ? figures[FIGURE_UPSTREAM_CREDITS]
                       : amount_add(figures[FIGURE_CREDITS], figures[FIGURE_UNBILLED_CREDITS]),
        .bytes_in = figures[FIGURE_BYTES_IN],
        .bytes_out = figures[FIGURE_BYTES_OUT],
        .input_tokens = figures[FIGURE_INPUT_TOKENS],
        .output_tokens = figures[FIGURE_OUTPUT_TOKENS],
        .usd = figures[FIGURE_USD],
        .upstream_ms = figures[FIGURE_UPSTREAM_MS],
        .custom = row->named,
        .custom_count = row->named_count,
    };
    int64_t used = limit->unit != UNIT_REQUESTS ? charging_amount(limit, &spending)
                   : of_upstream                ? figures[FIGURE_UPSTREAM_REQUESTS]
                                 : figures[FIGURE_REQUESTS] + figures[FIGURE_UNBILLED_REQUESTS];
    bool is_adjusted = binding->owner->scope == SCOPE_TENANT && !(limit->each & ~EACH_TENANT) &&
                       slice_equal(binding->owner->name, row->labels[LABEL_TENANT]);
    if (!is_adjusted || row->named_count == 0)
        return used;
    g_autofree char *own = g_strconcat(limit->unit_name.data, "/", limit->name.data, NULL);
    used = amount_add(
        used, named_sum(row->named, row->named_count, GROUP_QUOTA_ADJUSTMENT, slice_of(own)));
    return amount_add(
        used, named_sum(row->named, row->named_count, GROUP_QUOTA_ADJUSTMENT, limit->unit_name));
}
