/* The worst case of an LLM call, and how it is lowered when it does not fit: first by counting the
 * input, then by capping the output, and last by holding less for input that cannot be seen. */
#include "meter/charging.h"
#include "policy/models.h"
#include "proxy/llm.h"

enum {
    WRITTEN_CAP = 16384,
    LOWEST_WRITTEN_CAP = 256,
    UNKNOWN_WINDOW = 1 << 20,
    RATE_OUTPUT = 256,
    NEAR_LIMIT_HOLDS = 8,
    MOST_SHRINKS = 4, /* In one decision, while other calls keep changing what is left. */
};

/* The least that any quota has left, by unit. */
struct room {
    int64_t left[UNIT_USD + 1];
};

static struct usage_bound bound_of(const struct llm_request *request, int64_t input, int64_t output)
{
    return (struct usage_bound){
        .input_tokens = input,
        .output_tokens = output,
        .service = request->service,
        .never_writes_cache = request->endpoint.api != API_OPENAI && !request->writes_cache,
        .writes_cache_1h = request->writes_cache_for_an_hour,
        .audio_input = request->has_audio || request->has_unseen_input,
        .audio_output = request->wants_audio,
    };
}

static int64_t price_of(const struct llm_hold *hold, struct model model,
                        const struct usage_bound *bound)
{
    struct cost cost = price_hold(model, bound, hold->priced_ms);
    return cost.kind == COST_UNPRICED ? 0 : cost.nanos;
}

static int64_t output_of(const struct llm_request *request, int64_t cap)
{
    return (cap + request->predicted_bytes) * request->copies;
}

/* Of what is in the body. */
static struct spending seen_case(const struct llm_hold *hold, int64_t input, int64_t cap)
{
    struct spending spending = hold->base;
    struct usage_bound bound = bound_of(hold->request, input, output_of(hold->request, cap));
    spending.input_tokens = bound.input_tokens;
    spending.output_tokens = bound.output_tokens;
    spending.usd = amount_add(spending.usd, price_of(hold, hold->model, &bound));
    return spending;
}

/* Adds the input and the fees that the body does not show, as far as there is room for them. */
static void add_unseen(const struct llm_hold *hold, const struct call *call,
                       const struct room *room, struct spending *spending)
{
    const struct llm_request *request = hold->request;
    int64_t window = model_context_window(hold->model) ?: UNKNOWN_WINDOW;
    struct usage_bound bound = bound_of(request, MAX(window, hold->input), spending->output_tokens);
    int64_t usd = hold->base.usd;
    for (size_t index = 0; index < request->other_model_count; index++)
        usd = amount_add(usd, price_of(hold,
                                       policy_model(call->policy, call->facts.upstream,
                                                    request->other_models[index]),
                                       &bound));
    memcpy(bound.tool_uses, request->tool_uses, sizeof bound.tool_uses);
    usd = amount_add(usd, price_of(hold, hold->model, &bound));
    int64_t input_left =
        MIN(room->left[UNIT_INPUT_TOKENS], room->left[UNIT_TOKENS] - spending->output_tokens);
    spending->input_tokens = CLAMP(input_left, hold->input, bound.input_tokens);
    spending->usd = MAX(MIN(usd, room->left[UNIT_USD]), spending->usd);
}

static struct room all_room(void)
{
    struct room room;
    for (size_t unit = 0; unit < COUNT_OF(room.left); unit++)
        room.left[unit] = INT64_MAX;
    return room;
}

static void expect(struct llm_hold *hold, struct call *call, const struct room *room)
{
    call->expected = seen_case(hold, hold->input, hold->cap);
    if (!hold->request->has_unseen_input)
        return;
    struct room all = all_room();
    hold->widest = call->expected;
    add_unseen(hold, call, &all, &hold->widest);
    add_unseen(hold, call, room, &call->expected);
}

static int64_t amount_of(const struct llm_hold *hold, const struct limit *limit,
                         const struct spending *spending)
{
    int64_t whole = charging_amount(limit, spending);
    bool is_rate = limit->rule.form == FORM_RATE;
    if (!is_rate && !limit->hold_output)
        return whole;
    int64_t input = !is_rate           ? spending->input_tokens
                    : hold->is_counted ? hold->input
                                       : hold->input / USUAL_BYTES_PER_TOKEN;
    struct spending less =
        seen_case(hold, input, MIN(hold->cap, limit->hold_output ?: RATE_OUTPUT));
    return MIN(whole, charging_amount(limit, &less));
}

static int64_t amount_for(const struct sizer *sizer, const struct call *call,
                          const struct claim *claim)
{
    const struct llm_hold *hold = CONTAINER_OF(sizer, struct llm_hold, sizer);
    const struct limit *limit = call_binding(call, claim)->limit;
    if (!hold->request->has_unseen_input)
        return amount_of(hold, limit, &call->expected);
    int64_t most = amount_of(hold, limit, &hold->widest);
    if (hold->unspent.length == 0)
        return most;
    int64_t unspent = ((const int64_t *)(void *)hold->unspent.data)[claim - call->claims];
    struct spending seen = seen_case(hold, hold->input, hold->cap);
    return MAX(MIN(most, unspent), amount_of(hold, limit, &seen));
}

static bool is_budget(const struct call *call, const struct claim *claim)
{
    return rule_is_quota(claim->rule) && claim->allowance < INT64_MAX &&
           (PROVIDER_UNITS & UNIT_BIT(call_binding(call, claim)->limit->unit));
}

static int64_t unspent_of(const struct claim *claim)
{
    return amount_add(claim->mark_use == MARK_GRACE ? claim->grace_ceiling : claim->allowance,
                      -claim->used);
}

static void note_unspent(struct llm_hold *hold, const struct call *call)
{
    hold->unspent.length = 0;
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        int64_t unspent = is_budget(call, claim) ? unspent_of(claim) : INT64_MAX;
        buffer_append(&hold->unspent, (struct slice){(const char *)&unspent, sizeof unspent});
    }
}

static struct room room_of(const struct call *call, bool less_holds)
{
    struct room room = all_room();
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        const struct limit *limit = call_binding(call, claim)->limit;
        if (!is_budget(call, claim) || (limit->hold_output && claim->fit != FIT_NO))
            continue;
        int64_t left = amount_add(unspent_of(claim), less_holds ? -claim->held : 0);
        room.left[limit->unit] = CLAMP(left, 0, room.left[limit->unit]);
    }
    return room;
}

static int64_t cap_within(const struct llm_hold *hold, struct room room)
{
    const struct llm_request *request = hold->request;
    struct usage_bound bound = bound_of(request, hold->input, 0);
    int64_t output = MIN(room.left[UNIT_OUTPUT_TOKENS], room.left[UNIT_TOKENS] - hold->input);
    if (room.left[UNIT_USD] < INT64_MAX && model_is_priced(hold->model, true, hold->priced_ms))
        output = MIN(output, price_output_within(hold->model, &bound,
                                                 MAX(room.left[UNIT_USD] - hold->base.usd, 0),
                                                 hold->priced_ms));
    return output / request->copies - request->predicted_bytes;
}

/* What is unspent decides the cap, and not what others hold: a call would rather wait than be cut.
 */
static void choose_cap(struct llm_hold *hold, const struct call *call)
{
    if (!hold->cap_is_ours && cap_within(hold, room_of(call, true)) >= hold->cap)
        return;
    int64_t most = model_max_output(hold->model) ?: WRITTEN_CAP;
    if (llm_request_takes_cap(hold->request))
        most = MIN(most, WRITTEN_CAP);
    hold->cap = CLAMP(cap_within(hold, room_of(call, false)), MIN(LOWEST_WRITTEN_CAP, most), most);
    hold->cap_is_ours = true;
}

static bool lacks_room(const struct call *call)
{
    for (size_t index = 0; index < call->claim_count; index++) {
        if (call->claims[index].fit != FIT_YES && is_budget(call, &call->claims[index]))
            return true;
    }
    return false;
}

static bool shrink(const struct sizer *sizer, struct call *call)
{
    struct llm_hold *hold = CONTAINER_OF(sizer, struct llm_hold, sizer);
    if (hold->shrinks++ == MOST_SHRINKS || !lacks_room(call))
        return false;
    if (!hold->is_counted && hold->request->body.length <= LLM_COUNT_INLINE) {
        hold->input = input_count(hold->request, hold->family, KEEP_ALL_TURNS).tokens;
        hold->is_counted = true;
    }
    if (hold->request->output_cap == NO_OUTPUT_CAP)
        choose_cap(hold, call);
    if (hold->request->has_unseen_input)
        note_unspent(hold, call);
    struct room room = room_of(call, false);
    expect(hold, call, &room);
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        if (is_budget(call, claim) && MAX(amount_for(sizer, call, claim), 1) != claim->amount)
            return true;
    }
    return false;
}

static void renew(const struct sizer *sizer, struct call *call)
{
    struct llm_hold *hold = CONTAINER_OF(sizer, struct llm_hold, sizer);
    int64_t cap = hold->request->output_cap;
    hold->shrinks = 0;
    hold->unspent.length = 0;
    hold->cap_is_ours = cap == NO_OUTPUT_CAP && !model_max_output(hold->model);
    hold->cap = cap == NO_OUTPUT_CAP ? model_max_output(hold->model) ?: WRITTEN_CAP : cap;
    struct room room = all_room();
    expect(hold, call, &room);
}

void llm_hold_start(struct llm_hold *hold, struct call *call)
{
    bool needs_output = hold->request->endpoint.operation != OPERATION_EMBEDDINGS;
    hold->sizer = (struct sizer){amount_for, shrink, renew};
    hold->unspent.arena = call->arena;
    renew(&hold->sizer, call);
    call->sizer = &hold->sizer;
    /* The answer may name a model that has a price, as an Azure deployment's does. */
    bool may_cost = call->expected.usd || hold->base.unpriced;
    call->units |= (needs_output ? TOKEN_UNITS : TOKEN_UNITS & ~UNIT_BIT(UNIT_OUTPUT_TOKENS)) |
                   (may_cost ? UNIT_BIT(UNIT_USD) : 0);
}

bool llm_hold_is_near_limit(const struct call *call)
{
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        if (is_budget(call, claim) &&
            amount_add(amount_add(claim->allowance, -claim->used), -claim->held) /
                    NEAR_LIMIT_HOLDS <
                claim->amount)
            return true;
    }
    return false;
}

int64_t llm_hold_written_cap(const struct llm_hold *hold, const struct call *call)
{
    for (size_t index = 0;
         hold->cap_is_ours && llm_request_takes_cap(hold->request) && index < call->claim_count;
         index++) {
        enum unit unit = call->bindings[index].limit->unit;
        if (is_budget(call, &call->claims[index]) && unit != UNIT_INPUT_TOKENS &&
            !(unit == UNIT_USD && hold->base.unpriced))
            return hold->cap;
    }
    return 0;
}
