/* The steps that read an LLM request, find the route for its model, and refuse what may not go. */
#include "auth/caller.h"
#include "llm/decompress.h"
#include "policy/models.h"
#include "policy/path.h"
#include "proxy/answer.h"
#include "proxy/body.h"
#include "proxy/llm.h"
#include "proxy/outgoing.h"
#include "proxy/queue.h"

struct llm_endpoint llm_endpoint_at(const struct passage *passage, const struct route *route,
                                    const struct upstream *upstream)
{
    return endpoint_find_below(upstream->api, passage->target.method,
                               outgoing_path(passage, route, upstream), upstream->base_path);
}

bool llm_allows(const struct policy *policy, const struct facts *facts, struct slice model)
{
    struct call_terms terms;
    call_terms_find(policy, facts, &terms);
    return call_terms_allow(&terms, model);
}

struct slice llm_encoding_in(const struct headers *headers)
{
    const struct slice *value = headers_find(headers, SLICE("Content-Encoding"));
    return value && !slice_equal_folded(*value, SLICE("identity")) ? *value : (struct slice){0};
}

static struct slice encoding_of(const struct passage *passage)
{
    return llm_encoding_in(&passage->exchange->request.headers);
}

static enum status decompress(struct passage *passage, struct problem *problem)
{
    passage->llm->plain.length = 0;
    return decompress_whole(encoding_of(passage), buffer_slice(&passage->body),
                            &passage->llm->plain,
                            (size_t)passage->call.policy->site->settings.max_llm_body, problem);
}

static void read_body(struct passage *passage)
{
    struct llm_call *llm = passage->llm;
    struct problem problem;
    bool is_compressed = encoding_of(passage).length > 0;
    llm->is_read = true;
    if ((!is_compressed || decompress(passage, &problem) == OK) &&
        llm_request_read(&llm->request, llm->endpoint, is_compressed ? &llm->plain : &passage->body,
                         passage->call.arena, &problem) == OK)
        return;
    llm->fault = ARENA_NEW(passage->call.arena, struct problem, 1);
    *llm->fault = problem;
}

static enum flow after_reading(struct passage *passage)
{
    struct llm_call *llm = passage->llm;
    size_t more = llm->fault ? 0 : llm->plain.length - llm->plain_reserved;
    if (!buffers_reserve(passage, more))
        return body_refuse_for_room(passage);
    llm->plain_reserved += more;
    return passage_repeat_step(passage);
}

/* FLOW_NEXT once llm->request is read. Otherwise as body_read. */
static enum flow read_request(struct passage *passage, struct llm_endpoint endpoint)
{
    struct llm_call *llm = passage->llm;
    llm->is_read &= llm->endpoint.operation == endpoint.operation;
    llm->endpoint = endpoint;
    if (!llm->is_read) {
        enum flow flow =
            body_read(passage, (size_t)passage->call.policy->site->settings.max_llm_body);
        if (flow != FLOW_NEXT)
            return flow;
        if (passage->body.length > LLM_READ_INLINE || encoding_of(passage).length)
            return passage_offload(passage, read_body, after_reading);
        read_body(passage);
    }
    return llm->fault ? answer_refuse(passage, llm->fault->status, llm->fault->message) : FLOW_NEXT;
}

static struct slice model_asked(const struct llm_call *llm)
{
    return llm->endpoint.model.length ? llm->endpoint.model : llm->request.body_model;
}

static bool has_request(enum operation operation)
{
    return operation_is_metered(operation) || operation == OPERATION_COUNT_TOKENS;
}

/* Google's REST examples put the key in the query, from where it must go no further. */
static void move_query_key(struct exchange *exchange)
{
    struct request_head *request = &exchange->request;
    struct buffer query = {.arena = &exchange->arena};
    for (struct slice rest = slice_skip(request->query, 1); rest.length;) {
        struct slice parameter = slice_cut(&rest, '&');
        if (!slice_starts_with(parameter, SLICE("key="))) {
            buffer_append_byte(&query, query.length ? '&' : '?');
            buffer_append(&query, parameter);
            continue;
        }
        g_autofree char *key = g_uri_unescape_segment(parameter.data + strlen("key="),
                                                      parameter.data + parameter.length, "\r\n");
        if (key)
            headers_add(&request->headers, &exchange->arena, SLICE("x-goog-api-key"),
                        arena_copy(&exchange->arena, slice_of(key)));
    }
    request->query = buffer_slice(&query);
}

/* What step_identify says on this route, as far as that needs no token to be checked. */
static enum status foresee_caller(const struct passage *passage, const struct route *route)
{
    const struct call *call = &passage->call;
    struct facts facts = call->facts;
    struct slice secret = {0};
    struct problem problem;
    int64_t now_ms = meter_now(passage->proxy->meter).time_ms;
    facts.route = route;
    facts.key = passage->lookahead.key;
    if (!route->needs_key)
        return OK;
    enum status status = OK;
    if (passage->run)
        status = run_identify(passage, &facts, &problem);
    else if (!facts.tenant)
        status = caller_identify(call->policy, &passage->exchange->request.headers, now_ms, &facts,
                                 &secret, &problem);
    return status == OK ? facts_check(call->policy, &facts, now_ms, &problem) : status;
}

/* Whether a route with `models` takes the call. It may have to wait for the body first. */
static enum flow try_route(struct passage *passage, const struct route *route, bool *takes)
{
    struct llm_endpoint endpoint = llm_endpoint_at(passage, route, route->upstream);
    enum status caller = foresee_caller(passage, route);
    enum llm_api client = llm_api_of_client(&passage->exchange->request.headers);
    /* A stranger is refused on this route, before any of its body is kept. */
    *takes = caller == ERROR_INVALID_KEY;
    passage->llm->awaits_caller |= *takes;
    if (*takes)
        return FLOW_NEXT;
    enum flow flow = has_request(endpoint.operation) ? read_request(passage, endpoint) : FLOW_NEXT;
    if (flow != FLOW_NEXT)
        return flow;
    if (endpoint.operation == OPERATION_LIST_MODELS)
        *takes = caller == OK && (client == API_NONE || client == endpoint.api);
    else if (endpoint.operation != OPERATION_UNKNOWN)
        *takes = models_include(route->models, has_request(endpoint.operation)
                                                   ? model_asked(passage->llm)
                                                   : endpoint.model);
    return FLOW_NEXT;
}

static enum flow refuse_path(struct passage *passage)
{
    return answer_refuse(
        passage, ERROR_FORBIDDEN,
        "Stint cannot meter this call to the provider; to allow it, give it a route with "
        "\"passthrough: true\" and a price");
}

static enum flow refuse_unrouted(struct passage *passage)
{
    struct facts *facts = &passage->call.facts;
    if (!passage->llm->is_read)
        return llm_endpoint_at(passage, facts->route, facts->upstream).operation ==
                       OPERATION_UNKNOWN
                   ? refuse_path(passage)
                   : answer_refuse(passage, ERROR_NOT_FOUND, "no route serves this model");
    return answer_refuse(passage, ERROR_NOT_FOUND,
                         arena_format(passage->call.arena, "no route serves the model \"%.*s\"",
                                      SLICE_PRINT(passage->llm->request.model))
                             .data);
}

static void end_call(struct filter *filter, struct passage *passage)
{
    struct llm_call *llm = CONTAINER_OF(filter, struct llm_call, filter);
    if (llm->plain_reserved)
        buffers_return(passage, llm->plain_reserved);
    buffer_free(&llm->plain);
}

static void start_call(struct passage *passage)
{
    passage->llm = ARENA_NEW(passage->call.arena, struct llm_call, 1);
    passage->llm->filter.on_end = end_call;
    relay_add(passage, &passage->llm->filter);
}

/* Moves on from the call's route to the first that takes its model. */
static enum flow choose_route(struct passage *passage)
{
    struct call *call = &passage->call;
    for (const struct route *route = call->facts.route;;) {
        call->facts.route = route;
        call->facts.upstream = route->upstream;
        if (route->upstream->api == API_GEMINI &&
            slice_contains(passage->exchange->request.query, SLICE("key=")))
            move_query_key(passage->exchange);
        bool takes = true;
        enum flow flow = route->models.count ? try_route(passage, route, &takes) : FLOW_NEXT;
        if (flow != FLOW_NEXT || takes)
            return flow;
        struct problem problem;
        if (site_match_next(call->policy->site, call->arena, &passage->target, &route, &problem) !=
            OK)
            return refuse_unrouted(passage);
    }
}

enum flow step_dialect(struct passage *passage)
{
    const struct facts *facts = &passage->call.facts;
    if (!facts->route || facts->upstream->api == API_NONE || passage->is_preflight)
        return FLOW_NEXT;
    if (!passage->llm)
        start_call(passage);
    passage->llm->awaits_caller = false;
    return choose_route(passage);
}

static enum flow route_token_holder(struct passage *passage)
{
    struct facts *facts = &passage->call.facts;
    enum flow flow = choose_route(passage);
    if (flow != FLOW_NEXT)
        return flow;
    passage->llm->awaits_caller = false;
    if (!facts->route->needs_key) {
        facts->tenant = NULL;
        facts->user = (struct slice){0};
    }
    return passage_repeat_step(passage);
}

static enum flow check_model(struct passage *passage, struct slice model)
{
    struct call *call = &passage->call;
    if (llm_allows(call->policy, &call->facts, model))
        return FLOW_NEXT;
    call->refusal_figure = FIGURE_BLOCKED_MODEL;
    return answer_refuse(
        passage, ERROR_FORBIDDEN,
        arena_format(call->arena, "the model \"%.*s\" is not allowed here", SLICE_PRINT(model))
            .data);
}

/* Whether a lenient server would take this path for a metered one. */
static bool respells_metered_path(const struct passage *passage)
{
    const struct facts *facts = &passage->call.facts;
    struct slice path = outgoing_path(passage, facts->route, facts->upstream);
    struct problem problem;
    return path_lenient(passage->call.arena, path, &path, &problem) != OK ||
           endpoint_seems_metered(facts->upstream->api, passage->target.method, path);
}

/* Naming one path and its price allows it; a star might cover anything, and must say so. */
static bool passes_through(const struct passage *passage, struct llm_endpoint endpoint)
{
    const struct route *route = passage->call.facts.route;
    bool is_named = !route->pattern.open_ended;
    if (route->passthrough)
        return is_named || !respells_metered_path(passage);
    return is_named && route->has_own_price && endpoint.operation == OPERATION_UNKNOWN &&
           !respells_metered_path(passage);
}

enum flow step_model(struct passage *passage)
{
    struct llm_call *llm = passage->llm;
    struct facts *facts = &passage->call.facts;
    if (llm && llm->awaits_caller)
        return route_token_holder(passage);
    if (!llm || facts->upstream->api == API_NONE) {
        passage->llm = NULL;
        return FLOW_NEXT;
    }
    struct request_head *head = &passage->exchange->request;
    for (const struct slice *name = api_account_headers;
         name->length && !facts->upstream->forward_key; name++)
        headers_remove(&head->headers, *name);
    struct llm_endpoint endpoint = llm_endpoint_at(passage, facts->route, facts->upstream);
    if (endpoint.operation == OPERATION_UNKNOWN || head->upgrade.length) {
        llm->endpoint = (struct llm_endpoint){.api = endpoint.api};
        return passes_through(passage, endpoint) ? FLOW_NEXT : refuse_path(passage);
    }
    if (endpoint.model.length > MODEL_NAME_MAX) {
        llm->endpoint = (struct llm_endpoint){.api = endpoint.api};
        return answer_refuse(passage, ERROR_INVALID, "a model's name can have at most 200 bytes");
    }
    if (!has_request(endpoint.operation)) {
        llm->endpoint = endpoint;
        return endpoint.model.length ? check_model(passage, endpoint.model) : FLOW_NEXT;
    }
    enum flow flow = read_request(passage, endpoint);
    if (flow != FLOW_NEXT)
        return flow;
    facts->model = model_asked(llm);
    flow = check_model(passage, facts->model);
    for (size_t index = 0; flow == FLOW_NEXT && index < llm->request.other_model_count; index++)
        flow = check_model(passage, llm->request.other_models[index]);
    return flow;
}
