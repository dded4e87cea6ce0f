/* The filter of one LLM attempt: edits the request, reads the answer and settles by its usage. */
#include "llm/edit.h"
#include "llm/errors.h"
#include "meter/tokens.h"
#include "policy/models.h"
#include "proxy/llm.h"

static struct llm_attempt *attempt_of(struct filter *filter)
{
    return CONTAINER_OF(filter, struct llm_attempt, filter);
}

/* OpenAI's reasoning models refuse the older name, and many other servers ignore the newer. */
static bool takes_newer_cap_name(const struct passage *passage, const struct llm_hold *hold,
                                 struct llm_endpoint endpoint)
{
    const struct provider *provider = passage->call.facts.upstream->provider;
    if (provider)
        return strcmp(provider_id(provider), "openai") == 0 ||
               strcmp(provider_id(provider), "azure") == 0;
    return endpoint.model.length || family_is_openai(hold->family);
}

static void set_body(struct llm_attempt *attempt, struct passage *passage, struct body_parts parts)
{
    passage->attempt.outgoing_body = parts.items[0];
    if (parts.count == 1)
        return;
    buffer_reserve(&attempt->edited, parts.length);
    for (size_t index = 0; index < parts.count; index++)
        buffer_append(&attempt->edited, parts.items[index]);
    passage->attempt.outgoing_body = buffer_slice(&attempt->edited);
}

static void on_request(struct filter *filter, struct passage *passage)
{
    struct llm_attempt *attempt = attempt_of(filter);
    const struct call *call = &passage->call;
    const struct llm_request *request = attempt->hold.request;
    struct request_head *head = &passage->attempt.outgoing;
    struct llm_endpoint endpoint = endpoint_find_below(request->endpoint.api, head->method,
                                                       head->path, call->facts.upstream->base_path);
    struct request_edit edit = {.model = call->facts.model,
                                .model_is_in_path = endpoint.model.length > 0,
                                .output_cap = llm_hold_written_cap(&attempt->hold, call),
                                .truncated = &attempt->count};
    edit.older_cap_name = (edit.output_cap || request->places.cap_is_foreign) &&
                          !takes_newer_cap_name(passage, &attempt->hold, endpoint);
    set_body(attempt, passage, request_edit_body(request, &edit, call->arena));
    head->path = endpoint_with_model(endpoint, head->path, edit.model, call->arena);
    if (passage->llm->plain.length)
        headers_remove(&head->headers, SLICE("Content-Encoding"));
    if (endpoint.api == API_OPENAI && endpoint.model.length && call->facts.upstream->key.length) {
        headers_remove(&head->headers, SLICE("Authorization"));
        headers_remove(&head->headers, SLICE("api-key"));
        headers_add(&head->headers, call->arena, SLICE("api-key"), call->facts.upstream->key);
    }
    if (edit.output_cap)
        headers_add(&passage->attempt.notes, call->arena, SLICE("Stint-Output-Cap"),
                    arena_integer(call->arena, edit.output_cap));
    passage->attempt.outlives_caller |= !request->streams;
}

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    struct llm_attempt *attempt = attempt_of(filter);
    const struct llm_request *request = attempt->hold.request;
    const struct slice *type = headers_find(&head->headers, SLICE("Content-Type"));
    passage->attempt.outgoing_body = (struct slice){0};
    buffer_free(&attempt->edited);
    bool is_legible = llm_encoding_in(&head->headers).length == 0;
    attempt->answer.may_stream =
        is_legible && head->status / 100 == 2 &&
        (request->streams || (type && slice_starts_folded(*type, SLICE("text/event-stream"))));
    if (head->body_length > 0 && attempt->answer.may_stream)
        head->body_length = LENGTH_UNKNOWN;
    relay_head(passage, filter->next, head);
}

static void pass_on(struct filter *filter, struct passage *passage, struct slice data)
{
    if (data.length)
        relay_piece(passage, filter->next, (struct piece){.data = data});
}

/* Settles, tells the caller in the stream's own terms, and leaves the transfer unfinished. */
static void cut(struct filter *filter, struct passage *passage, struct failure failure)
{
    const struct llm_attempt *attempt = attempt_of(filter);
    struct settlement *settlement = &passage->attempt.settlement;
    if (settlement->outcome == OUTCOME_ANSWERED)
        settlement->outcome = OUTCOME_CUT;
    if (passage->responded && attempt->answer.may_stream &&
        attempt->answer.framing != FRAMING_PLAIN && attempt->answer.framing != FRAMING_ARRAY &&
        passage_settle(passage)) {
        struct buffer event = {.arena = passage->call.arena};
        struct llm_error error = {failure.kind == FETCH_TIMED_OUT ? ERROR_UPSTREAM_TIMEOUT
                                                                  : ERROR_UPSTREAM,
                                  .message = SLICE("the provider's stream stopped before its end")};
        buffer_append(&event, attempt->answer.partly_passed ? SLICE("\n\n") : SLICE(""));
        llm_error_append_event(&event, attempt->hold.request->endpoint, &error);
        pass_on(filter, passage, buffer_slice(&event));
    }
    if (passage->relayed == FLOW_WAIT)
        relay_failure(passage, filter->next, failure);
}

static void end_body(struct filter *filter, struct passage *passage, struct piece piece)
{
    struct llm_attempt *attempt = attempt_of(filter);
    struct answer_reader *answer = &attempt->answer;
    struct slice rest = answer_end(answer, true);
    /* Broken JSON that came whole shows itself for what it is. */
    if (answer->state == ANSWER_CUT && answer->may_stream && answer->framing != FRAMING_PLAIN) {
        pass_on(filter, passage, piece.data);
        cut(filter, passage, (struct failure){FETCH_BROKEN, "the stream has no closing event"});
        return;
    }
    if (rest.length) {
        pass_on(filter, passage, piece.data);
        piece.data = rest;
    }
    relay_piece(passage, filter->next, piece);
}

static void on_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    struct llm_attempt *attempt = attempt_of(filter);
    struct answer_reader *answer = &attempt->answer;
    struct buffer scratch = {0};
    int64_t text_bytes = answer->text_bytes;
    bool was_open = answer->state == ANSWER_OPEN;
    piece.data = answer_feed(answer, piece.data, &scratch);
    if (answer->text_bytes > text_bytes) {
        attempt->last_text_ns = clock_steady_ns();
        attempt->first_text_ns = attempt->first_text_ns ?: attempt->last_text_ns;
    }
    if (was_open && answer->state != ANSWER_OPEN && !piece.last) {
        passage->attempt.settlement.spent.bytes_out += (int64_t)piece.data.length;
        if (!passage_settle(passage))
            passage->relayed = FLOW_END;
    }
    if (piece.last)
        end_body(filter, passage, piece);
    else
        pass_on(filter, passage, piece.data);
    buffer_free(&scratch);
}

static void on_failure(struct filter *filter, struct passage *passage, struct failure failure)
{
    struct answer_reader *answer = &attempt_of(filter)->answer;
    /* The caller has had its closing event, and lacks nothing. */
    if (answer->state != ANSWER_OPEN && passage->responded) {
        relay_piece(passage, filter->next, (struct piece){.last = true});
        return;
    }
    answer_end(answer, false);
    cut(filter, passage, failure);
}

static int64_t silent_ms(const struct llm_attempt *attempt, const struct passage *passage)
{
    const struct answer_reader *answer = &attempt->answer;
    if (answer->state == ANSWER_WHOLE || !passage->attempt.forwarded_ns)
        return 0;
    int64_t silent_ns = clock_steady_ns() - passage->attempt.forwarded_ns -
                        (attempt->last_text_ns - attempt->first_text_ns);
    return silent_ns / MILLISECOND_NS;
}

static void estimate(struct llm_attempt *attempt, const struct passage *passage)
{
    const struct llm_hold *hold = &attempt->hold;
    const struct spending *held = &passage->call.expected;
    attempt->answer.findings.in_background |=
        hold->request->in_background && !attempt->answer.findings.closed;
    bool is_unbounded = hold->cap_is_ours && !llm_hold_written_cap(hold, &passage->call) &&
                        !attempt->answer.findings.in_background;
    struct estimate_basis basis = {
        .input_tokens = hold->is_counted || attempt->answer.findings.has_usage
                            ? hold->input
                            : input_sample(hold->request, hold->family),
        .audio_tokens = input_audio_tokens(hold->request, hold->family),
        .most_input = held->input_tokens,
        .most_output = is_unbounded ? INT64_MAX : held->output_tokens,
        .silent_ms = silent_ms(attempt, passage),
    };
    answer_estimate(&attempt->answer, hold->request, basis);
}

/* The answer may name a snapshot, or the model behind an alias. The operator's own price for the
 * name that was asked for stands. */
static struct cost cost_of(const struct llm_attempt *attempt, const struct call *call)
{
    const struct llm_hold *hold = &attempt->hold;
    const struct findings *findings = &attempt->answer.findings;
    const struct model_overrides *overrides = policy_overrides(call->policy);
    const struct provider *provider = call->facts.upstream->provider;
    struct cost cost = {.kind = COST_UNPRICED};
    if ((!hold->model.own || hold->base.unpriced) &&
        !slice_equal(slice_of(findings->model), call->facts.model))
        cost = price_usage(model_find(overrides, provider, slice_of(findings->model)),
                           &findings->usage, overrides, provider, hold->priced_ms);
    return cost.kind != COST_UNPRICED
               ? cost
               : price_usage(hold->model, &findings->usage, overrides, provider, hold->priced_ms);
}

static void on_settle(struct filter *filter, struct passage *passage)
{
    struct llm_attempt *attempt = attempt_of(filter);
    struct settlement *settlement = &passage->attempt.settlement;
    struct findings *findings = &attempt->answer.findings;
    passage->attempt.carries_error = findings->failed && settlement->status < 300;
    settlement->spent.truncated = attempt->hold.base.truncated;
    if (settlement->outcome == OUTCOME_UNREACHED || settlement->outcome == OUTCOME_TIMED_OUT ||
        (settlement->status >= 300 && !findings->has_usage))
        return;
    if (answer_needs_estimate(&attempt->answer)) {
        estimate(attempt, passage);
        settlement->estimated = true;
    }
    if (!findings->has_service)
        findings->usage.service = attempt->hold.request->service;
    tokens_spend(&settlement->spent, &findings->usage);
    struct cost cost = cost_of(attempt, &passage->call);
    settlement->spent.unpriced = cost.kind == COST_UNPRICED;
    settlement->estimated |= cost.kind == COST_ESTIMATED;
    if (!settlement->spent.unpriced)
        settlement->spent.usd = amount_add(settlement->spent.usd, cost.nanos);
}

static void on_end(struct filter *filter, G_GNUC_UNUSED struct passage *passage)
{
    struct llm_attempt *attempt = attempt_of(filter);
    buffer_free(&attempt->count.spans);
    buffer_free(&attempt->edited);
    answer_free(&attempt->answer);
}

void llm_relay_attempt(struct passage *passage, struct llm_attempt *attempt)
{
    attempt->filter = (struct filter){.on_request = on_request,
                                      .on_head = on_head,
                                      .on_piece = on_piece,
                                      .on_failure = on_failure,
                                      .on_settle = on_settle,
                                      .on_end = on_end};
    attempt->answer.operation = attempt->hold.request->endpoint.operation;
    attempt->answer.withhold_usage = attempt->hold.request->hides_usage;
    relay_add(passage, &attempt->filter);
}
