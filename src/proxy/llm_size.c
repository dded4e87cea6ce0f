/* The step that sizes one attempt at an LLM call: its price, its caps and its hold. */
#include <inttypes.h>

#include "policy/models.h"
#include "proxy/answer.h"
#include "proxy/llm.h"

/* What a provider may add to the input. */
enum { WINDOW_SLACK = 512 };

static bool is_priced(struct model model, const struct llm_request *request, int64_t now_ms)
{
    return model_is_priced(model, request->endpoint.operation != OPERATION_EMBEDDINGS, now_ms);
}

static enum status check_prices(const struct passage *passage, struct facts facts,
                                struct problem *problem)
{
    const struct llm_request *request = &passage->llm->request;
    const struct policy *policy = passage->call.policy;
    int64_t now_ms = meter_now(passage->proxy->meter).time_ms;
    for (size_t other = 0;; facts.model = request->other_models[other++]) {
        const struct limit *budget =
            is_priced(policy_model(policy, facts.upstream, facts.model), request, now_ms)
                ? NULL
                : budget_needing_price(policy, &facts);
        if (budget)
            return problem_unpriced(problem, facts.model, budget);
        if (other == request->other_model_count)
            return OK;
    }
}

/* As llm_endpoint_at, for a path in place of the request's. */
static struct llm_endpoint endpoint_by(const struct passage *passage,
                                       const struct upstream *upstream, struct slice path)
{
    struct slice whole = arena_format(passage->call.arena, "%.*s%.*s",
                                      SLICE_PRINT(upstream->base_path), SLICE_PRINT(path));
    return endpoint_find_below(upstream->api, passage->target.method, whole, upstream->base_path);
}

struct slice llm_model_in_path(const struct passage *passage, const struct upstream *upstream,
                               struct slice path)
{
    return passage->llm && path.length ? endpoint_by(passage, upstream, path).model
                                       : (struct slice){0};
}

bool llm_can_reroute(const struct passage *passage, const struct upstream *upstream,
                     struct slice path, struct slice model)
{
    const struct llm_call *llm = passage->llm;
    if (upstream->api == API_NONE)
        return !llm || upstream->reply;
    if (!llm || upstream->api != llm->endpoint.api)
        return false;
    if (!operation_is_metered(llm->endpoint.operation))
        return true;
    struct facts facts = passage->call.facts;
    struct problem problem;
    facts.upstream = upstream;
    facts.model = model;
    struct llm_endpoint endpoint = path.length ? endpoint_by(passage, upstream, path)
                                               : llm_endpoint_at(passage, facts.route, upstream);
    return endpoint.operation == llm->endpoint.operation &&
           endpoint.streams == llm->endpoint.streams &&
           (!endpoint.model.length || model_fits_path(model)) &&
           llm_allows(passage->call.policy, &facts, model) &&
           check_prices(passage, facts, &problem) == OK;
}

/* One limit covers many providers and operations, and its one cheaper model suits only some. */
bool llm_can_stand_in(const struct passage *passage, struct slice asked, struct slice model)
{
    if (!passage->llm || !operation_is_metered(passage->llm->endpoint.operation) || !model.length ||
        slice_equal_folded(model, asked))
        return false;
    if (passage->llm->endpoint.operation == OPERATION_EMBEDDINGS &&
        slice_contains(asked, SLICE("embed")) != slice_contains(model, SLICE("embed")))
        return false;
    const struct provider *maker = catalog_maker(model);
    const struct provider *asked_maker = catalog_maker(asked);
    return !maker || !asked_maker || maker == asked_maker || slice_contains(asked, SLICE("/")) ||
           slice_contains(model, SLICE("/"));
}

/* Zero if the window is unknown, or leaves nothing. */
static int64_t window_for_input(const struct llm_hold *hold)
{
    int64_t window = model_context_window(hold->model) - WINDOW_SLACK;
    int64_t output = hold->request->endpoint.operation == OPERATION_EMBEDDINGS
                         ? 0
                         : model_max_output(hold->model);
    if (output == 0 || output >= window)
        output = MAX(hold->request->output_cap, 0);
    return MAX(window - output, 0);
}

static bool is_tighter(int64_t cap, int64_t so_far)
{
    return cap > 0 && (so_far == 0 || cap < so_far);
}

static void find_caps(const struct call *call, struct llm_attempt *attempt)
{
    struct call_terms terms;
    call_terms_find(call->policy, &call->facts, &terms);
    for (size_t index = 0; index < terms.count; index++) {
        struct input_cap cap = terms.items[index]->max_input;
        int64_t tokens =
            cap.tokens == INPUT_CAP_AUTO ? window_for_input(&attempt->hold) : cap.tokens;
        if (is_tighter(cap.characters, attempt->most_characters))
            attempt->most_characters = cap.characters;
        if (is_tighter(tokens, attempt->most_tokens)) {
            attempt->most_tokens = tokens;
            attempt->truncates = cap.truncates;
        }
    }
}

static struct llm_attempt *attempt_of(struct passage *passage)
{
    return CONTAINER_OF(passage->filters, struct llm_attempt, filter);
}

static bool may_pass_characters(const struct llm_attempt *attempt)
{
    return attempt->most_characters && attempt->hold.request->text_bytes > attempt->most_characters;
}

static void measure(struct passage *passage)
{
    struct llm_attempt *attempt = attempt_of(passage);
    struct llm_hold *hold = &attempt->hold;
    if (may_pass_characters(attempt))
        attempt->characters = input_characters(hold->request);
    if (attempt->characters > attempt->most_characters)
        return;
    attempt->count = input_count(hold->request, hold->family,
                                 attempt->truncates ? attempt->most_tokens : KEEP_ALL_TURNS);
    hold->input = attempt->count.tokens;
    hold->is_counted = true;
}

static enum flow refuse_size(struct passage *passage, const char *unit, int64_t size, int64_t most,
                             const char *note)
{
    passage->call.refusal_figure = FIGURE_OVERSIZED;
    return answer_refuse(passage, ERROR_TOO_LARGE,
                         arena_format(passage->call.arena,
                                      "the input has %" PRId64
                                      " %s%s, and one request may have %" PRId64,
                                      size, unit, note, most)
                             .data);
}

static enum flow after_measuring(struct passage *passage)
{
    struct llm_attempt *attempt = attempt_of(passage);
    struct llm_hold *hold = &attempt->hold;
    if (attempt->characters > attempt->most_characters)
        return refuse_size(passage, "characters", attempt->characters, attempt->most_characters,
                           "");
    if (attempt->most_tokens && hold->input > attempt->most_tokens)
        return refuse_size(passage, "tokens", hold->input, attempt->most_tokens,
                           attempt->truncates ? " that cannot be dropped" : "");
    hold->base.truncated = attempt->count.dropped > 0;
    if (hold->base.truncated)
        headers_add(&passage->attempt.notes, passage->call.arena, SLICE("Stint-Truncated"),
                    arena_integer(passage->call.arena, attempt->count.dropped));
    llm_hold_start(hold, &passage->call);
    return FLOW_NEXT;
}

/* A small body is counted by the hold itself, should it turn out not to fit. */
static bool needs_measuring(struct passage *passage, const struct llm_attempt *attempt)
{
    const struct llm_hold *hold = &attempt->hold;
    if (may_pass_characters(attempt) ||
        (attempt->most_tokens && hold->input > attempt->most_tokens))
        return true;
    if (hold->request->body.length <= LLM_COUNT_INLINE)
        return false;
    meter_peek(passage->proxy->meter, &passage->call);
    bool has_budget = false;
    for (size_t index = 0; index < passage->call.claim_count; index++)
        has_budget |= passage->call.bindings[index].limit->unit == UNIT_USD;
    bool is_near = llm_hold_is_near_limit(&passage->call);
    passage->call.claim_count = 0;
    int64_t threshold =
        price_next_threshold(hold->model, hold->request->service.tier, 0, hold->priced_ms);
    return is_near || (has_budget && hold->input > threshold);
}

static void make_free(struct passage *passage)
{
    passage->call.rates_only = true;
    passage->call.expected.credits = passage->call.expected.usd = 0;
    passage->attempt.settlement.spent = (struct spending){0};
}

enum flow step_size(struct passage *passage)
{
    struct call *call = &passage->call;
    struct llm_call *llm = passage->llm;
    if (!llm || call->facts.upstream->api == API_NONE)
        return FLOW_NEXT;
    llm_guard_account(passage);
    if (llm->endpoint.operation == OPERATION_UNKNOWN)
        return FLOW_NEXT;
    if (!operation_is_metered(llm->endpoint.operation)) {
        make_free(passage);
        return FLOW_NEXT;
    }
    struct llm_attempt *attempt = ARENA_NEW(call->arena, struct llm_attempt, 1);
    struct llm_hold *hold = &attempt->hold;
    hold->request = &llm->request;
    hold->model = policy_model(call->policy, call->facts.upstream, call->facts.model);
    hold->family = family_of(call->facts.model, model_tokenizer(hold->model));
    hold->priced_ms = meter_now(passage->proxy->meter).time_ms;
    hold->base = call->expected;
    hold->base.unpriced = !is_priced(hold->model, hold->request, hold->priced_ms);
    struct problem problem;
    if ((hold->base.unpriced || llm->request.other_model_count) &&
        check_prices(passage, call->facts, &problem) != OK)
        return answer_refuse(passage, problem.status, problem.message);
    hold->input = input_bound(hold->request, hold->family);
    llm_hold_start(hold, call);
    llm_relay_attempt(passage, attempt);
    find_caps(call, attempt);
    if (!needs_measuring(passage, attempt))
        return FLOW_NEXT;
    if (hold->request->body.length > LLM_COUNT_INLINE)
        return passage_offload(passage, measure, after_measuring);
    measure(passage);
    return after_measuring(passage);
}
