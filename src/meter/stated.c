#include "meter/stated.h"

#include "meter/tokens.h"
#include "policy/reader.h"

#define AS_ROW(id, name, member, unit) {SLICE_INIT(name), offsetof(struct spending, member), unit},
static const struct {
    struct slice name;
    size_t offset;
    enum unit unit;
} amounts[AMOUNT_COUNT] = {AMOUNTS(AS_ROW)};

static enum status fail_unknown(struct arena *arena, struct texts units, struct slice unit,
                                struct problem *problem)
{
    const char **known = ARENA_NEW(arena, const char *, AMOUNT_COUNT + units.count + 1);
    for (size_t index = 0; index < AMOUNT_COUNT + units.count; index++)
        known[index] =
            index < units.count ? units.items[index].data : amounts[index - units.count].name.data;
    struct reader reader = {.arena = arena, .problem = problem};
    reader_enter(&reader, "usage");
    reader_fail_unknown(&reader, "unit", slice_take(unit, NAME_MAX_BYTES), known);
    return problem->status;
}

static void set_custom(struct stated *stated, struct arena *arena, struct named_amount named)
{
    size_t place = 0;
    while (place < stated->custom_count && !slice_equal(stated->custom[place].name, named.name))
        place++;
    /* Doubles whenever the count is a power of two. */
    if (place == stated->custom_count && (place & (place - 1)) == 0) {
        struct named_amount *more = arena_allocate(arena, MAX(2 * place, 1) * sizeof *more);
        stated->custom = place ? memcpy(more, stated->custom, place * sizeof *more) : more;
    }
    stated->custom[place] = named;
    stated->custom_count = MAX(stated->custom_count, place + 1);
}

enum status stated_read(struct stated *stated, struct arena *arena, const struct settings *settings,
                        struct slice unit, struct slice number, struct problem *problem)
{
    enum amount amount = 0;
    while (amount < AMOUNT_COUNT && !slice_equal(amounts[amount].name, unit))
        amount++;
    if (amount == AMOUNT_COUNT && !texts_include(settings->units, unit))
        return fail_unknown(arena, settings->units, unit, problem);
    bool is_money = amount == AMOUNT_USD;
    int64_t value = 0;
    if (!decimal_parse(number, is_money ? 9 : 0, &value) || value < 0 || value > STATED_MAX)
        return problem_at(problem, ERROR_INVALID,
                          arena_format(arena, "usage.%.*s", SLICE_PRINT(unit)).data, "%s",
                          is_money ? "must be from 0 to a million dollars, with at most 9 decimals"
                                   : "must be a whole number from 0 to 10^15");
    if (amount == AMOUNT_COUNT)
        set_custom(stated, arena, (struct named_amount){.name = unit, .amount = value});
    else
        stated_set(stated, amount, value);
    return OK;
}

static enum status check_parts(const struct stated *stated, const struct call *call,
                               struct problem *problem)
{
    const struct spending *spending = &call->expected;
    const char *fault = NULL;
    if (stated_has(stated, AMOUNT_BYTES) &&
        (stated_has(stated, AMOUNT_BYTES_IN) || stated_has(stated, AMOUNT_BYTES_OUT)))
        fault = "give bytes, or else bytes_in and bytes_out";
    else if (stated_has(stated, AMOUNT_TOKENS) &&
             (stated_has(stated, AMOUNT_INPUT) || stated_has(stated, AMOUNT_OUTPUT)))
        fault = "give tokens, or else input_tokens and output_tokens";
    else if (stated_has(stated, AMOUNT_TOKENS) && call->facts.model.length &&
             !stated_has(stated, AMOUNT_USD))
        fault = "a model is priced by input_tokens and output_tokens, not by tokens";
    else if (spending->cached_input_tokens + spending->cache_write_tokens > spending->input_tokens)
        fault = "cached_input_tokens and cache_write_tokens are parts of input_tokens";
    return fault ? problem_at(problem, ERROR_INVALID, "usage", "%s", fault) : OK;
}

static void lay_custom(const struct stated *stated, struct call *call)
{
    struct spending *spending = &call->expected;
    struct stated merged = {0};
    for (size_t index = 0; index < spending->custom_count; index++)
        set_custom(&merged, call->arena, spending->custom[index]);
    for (size_t index = 0; index < stated->custom_count; index++)
        set_custom(&merged, call->arena, stated->custom[index]);
    spending->custom = merged.custom;
    spending->custom_count = merged.custom_count;
}

/* Returns a bit for each unit that was stated. */
static unsigned lay_amounts(const struct stated *stated, struct spending *spending)
{
    /* A sum stands for both of its halves. */
    if (stated_has(stated, AMOUNT_BYTES))
        spending->bytes_in = 0;
    if (stated_has(stated, AMOUNT_TOKENS))
        spending->output_tokens = 0;
    unsigned units = 0;
    for (unsigned rest = stated->given; rest; rest &= rest - 1) {
        enum amount amount = (enum amount)__builtin_ctz(rest);
        int64_t value = stated->amounts[amount] - (amount == AMOUNT_REQUESTS);
        memcpy((char *)spending + amounts[amount].offset, &value, sizeof value);
        units |= UNIT_BIT(amounts[amount].unit);
    }
    return units;
}

enum status stated_apply(const struct stated *stated, struct call *call, int64_t price,
                         int64_t time_ms, struct problem *problem)
{
    struct spending *spending = &call->expected;
    bool has_tokens = lay_amounts(stated, spending) & UNIT_BIT(UNIT_TOKENS);
    bool has_model = call->facts.model.length > 0;
    if (stated->custom_count)
        lay_custom(stated, call);
    if (stated->given && check_parts(stated, call, problem) != OK)
        return problem->status;
    if (stated_has(stated, AMOUNT_USD)) {
        spending->unpriced = false;
    } else if (has_tokens && has_model) {
        spending->usd = price;
        /* Usage is a fact even where it has no price. It is then marked as such. */
        enum status priced = tokens_price(call->policy, &call->facts, time_ms, spending, problem);
        REQUIRE(priced == OK || spending->unpriced);
    }

    /* As for a proxied call, what is only known afterwards needs something to be left. */
    call->units = UNIT_BIT(UNIT_BYTES) | UNIT_BIT(UNIT_UPSTREAM_MS) | UNIT_BIT(UNIT_CUSTOM) |
                  (spending->extra_requests >= 0 ? UNIT_BIT(UNIT_REQUESTS) : 0) |
                  (spending->credits ? UNIT_BIT(UNIT_CREDITS) : 0) |
                  (call->facts.user.length ? UNIT_BIT(UNIT_USERS) : 0);
    if (spending->usd || has_model || stated_has(stated, AMOUNT_USD))
        call->units |= UNIT_BIT(UNIT_USD);
    if (has_tokens || has_model)
        call->units |= TOKEN_UNITS;
    return OK;
}

struct id stated_fingerprint(const struct stated *stated)
{
    struct id sum = {0};
    for (unsigned rest = stated->given; rest; rest &= rest - 1) {
        int amount = __builtin_ctz(rest);
        sum = id_pair(sum, (struct id){(uint64_t)amount, (uint64_t)stated->amounts[amount]});
    }
    for (size_t index = 0; index < stated->custom_count; index++) {
        const struct named_amount *named = &stated->custom[index];
        sum.low += id_pair(ID_OF(named->name), (struct id){0, (uint64_t)named->amount}).low;
    }
    return sum;
}
