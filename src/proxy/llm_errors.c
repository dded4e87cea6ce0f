/* Stint's refusals and failures, as a provider's SDK expects them. */
#include <inttypes.h>

#include "llm/errors.h"
#include "meter/verdict.h"
#include "policy/models.h"
#include "proxy/llm.h"

enum llm_api llm_api_of_client(const struct headers *headers)
{
    if (headers_find(headers, SLICE("anthropic-version")))
        return API_ANTHROPIC;
    if (headers_find(headers, SLICE("x-goog-api-key")))
        return API_GEMINI;
    return headers_find(headers, SLICE("x-stainless-lang")) ? API_OPENAI : API_NONE;
}

/* For dollars, the output that they would buy. Negative where there is no figure to show. */
static int64_t remaining_tokens(const struct call *call, const struct binding *binding)
{
    int64_t remaining = claim_remaining(call->blocker);
    if (!binding_is_own(binding, &call->facts) ||
        !(PROVIDER_UNITS & UNIT_BIT(binding->limit->unit)))
        return -1;
    if (binding->limit->unit != UNIT_USD)
        return remaining;
    int64_t tokens =
        price_output_within(policy_model(call->policy, call->facts.upstream, call->facts.model),
                            &(struct usage_bound){0}, remaining, call->admitted.time_ms);
    return tokens == INT64_MAX ? -1 : MAX(tokens, 0);
}

static struct slice blocker_members(const struct call *call)
{
    const struct binding *binding = call_binding(call, call->blocker);
    struct buffer members = {.arena = call->arena};
    int64_t tokens = remaining_tokens(call, binding);
    g_autoptr(json_t) reset = time_to_json(whole_second_up(call->blocker->reset_ms));
    verdict_append_blocker(&members, call);
    json_append_member(&members, "quota_scope", slice_of(scope_names[binding->owner->scope]));
    buffer_append(&members, SLICE(",\"remaining_tokens\":"));
    buffer_append(&members, tokens < 0 ? SLICE("null") : arena_integer(call->arena, tokens));
    buffer_append(&members, SLICE(",\"reset_time\":"));
    json_append(&members, reset);
    return buffer_slice(&members);
}

/* SDKs show little but the message. */
static struct slice blocker_message(const struct call *call)
{
    const struct binding *binding = call_binding(call, call->blocker);
    struct buffer message = {.arena = call->arena};
    buffer_format(&message, "%s: the %s %s \"%.*s\" has no room for this call",
                  status_info[call->refusal].title, scope_names[binding->owner->scope],
                  rule_is_quota(&binding->limit->rule) ? "quota" : "limit",
                  SLICE_PRINT(binding->limit->name));
    if (call->refusal == ERROR_QUOTA_EXCEEDED && (PROVIDER_UNITS & UNIT_BIT(binding->limit->unit)))
        buffer_format(&message, ", which may use %" PRId64 " input and %" PRId64 " output tokens",
                      call->expected.input_tokens, call->expected.output_tokens);
    return buffer_slice(&message);
}

/* Until a route is final, several APIs may share the path, and only the client tells which. */
static enum llm_api api_expected(const struct passage *passage)
{
    const struct route *route = passage->call.facts.route;
    if (route && route->models.count == 0)
        return route->upstream->api;
    if (passage->llm && passage->llm->endpoint.api)
        return passage->llm->endpoint.api;
    return llm_api_of_client(&passage->exchange->request.headers)
               ?: route ? route->upstream->api
                        : API_NONE;
}

struct slice llm_shape_error(struct passage *passage, enum status status, const char *detail,
                             struct headers *headers, struct slice *body)
{
    const struct call *call = &passage->call;
    const struct llm_call *llm = passage->llm;
    enum llm_api api = api_expected(passage);
    if (api == API_NONE)
        return SLICE("application/problem+json");
    struct llm_error error = {status, .message = slice_of(detail)};
    if (llm && llm->fault)
        error.param = slice_of(llm->fault->field);
    if (call->blocker) {
        error.message = blocker_message(call);
        error.members = blocker_members(call);
    }
    /* Some SDKs would sleep for as long as Retry-After says, and others retry at once. */
    if (call->retry_after_ms > MINUTE_MS)
        headers_add(headers, call->arena, SLICE("x-should-retry"), SLICE("false"));
    struct buffer text = {.arena = call->arena};
    llm_error_append(&text, api, &error);
    *body = buffer_slice(&text);
    return SLICE("application/json");
}
