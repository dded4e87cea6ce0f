/* The steps that decide whether a request goes on: its route, its caller and its limits. */
#include "auth/caller.h"
#include "auth/forwarded.h"
#include "meter/claims.h"
#include "net/spelling.h"
#include "proxy/answer.h"
#include "proxy/cors.h"
#include "proxy/fallback.h"
#include "proxy/llm.h"
#include "proxy/queue.h"
#include "proxy/queue_result.h"

enum flow step_route(struct passage *passage)
{
    const struct exchange *exchange = passage->exchange;
    const struct request_head *request = &exchange->request;
    struct call *call = &passage->call;
    const struct site *site = call->policy->site;
    call->facts.address = forwarded_address(&site->settings, exchange->peer, &request->headers);
    const struct slice *origin = headers_find(&request->headers, SLICE("Origin"));
    call->facts.origin = origin ? *origin : (struct slice){0};

    struct slice override = headers_method_override(&request->headers);
    const struct slice *asked =
        override.length ? NULL : cors_asked_method(request, call->facts.origin);
    passage->is_preflight = asked != NULL;
    passage->target = (struct target){asked ? *asked : request->method, request->host,
                                      request->path, .override = override};
    if (slice_starts_with(request->path, OWN_PREFIX))
        return FLOW_NEXT;
    passage->shape_error = site->has_llm_upstreams ? llm_shape_error : NULL;
    struct problem problem;
    if (site_match(site, call->arena, &passage->target, &call->facts.route, &problem) != OK)
        return answer_refuse(passage, problem.status, problem.message);
    call->facts.upstream = call->facts.route->upstream;
    if (call->facts.upstream)
        return FLOW_NEXT;
    /* The pipeline counts on every route having one. */
    call->facts.route = NULL;
    return answer_refuse(passage, ERROR_NOT_FOUND, "the route of this request has no upstream");
}

/* Against the address's rates alone. */
static bool admit_stranger(struct passage *passage)
{
    struct call *call = &passage->call;
    call->unidentified = true;
    call->facts.tenant = NULL;
    call->facts.key = NULL;
    return meter_admit(passage->proxy->meter, call) != ADMISSION_REFUSED;
}

/* Guessing keys counts against the address's rates, and past those nobody learns whether a guess
 * was right. */
static enum flow refuse_stranger(struct passage *passage, const struct problem *problem)
{
    return admit_stranger(passage) ? answer_refuse(passage, problem->status, problem->message)
                                   : answer_refusal(passage);
}

/* The tenant that the call waited for is only in a later policy, so it starts again under that. */
static void on_identifiable(struct identifying *identifying)
{
    struct passage *passage = CONTAINER_OF(identifying, struct passage, identifying);
    lease_drop(passage->lease);
    passage->lease =
        source_lease(meter_source(passage->proxy->meter), worker_index(passage->call.worker));
    passage->call.policy = passage->lease->policy;
    passage->call.facts = (struct facts){0};
    passage->step = STEP_ROUTE;
    passage_follow(passage, FLOW_NEXT);
}

static enum status identify_token(struct passage *passage, int64_t now_ms, struct facts *facts,
                                  struct problem *problem)
{
    struct identifying *identifying = &passage->identifying;
    identifying->identifier = passage->proxy->identifier;
    identifying->worker = passage->call.worker;
    identifying->arena = passage->call.arena;
    identifying->on_ready = on_identifiable;
    return caller_identify_token(identifying, passage->call.policy,
                                 &passage->exchange->request.headers, now_ms, facts,
                                 &passage->secret, problem);
}

static enum flow identify_run(struct passage *passage)
{
    struct call *call = &passage->call;
    struct problem problem;
    if (run_identify(passage, &call->facts, &problem) != OK ||
        facts_check(call->policy, &call->facts, clock_wall_ms(), &problem) != OK)
        return answer_refuse(passage, problem.status, problem.message);
    return FLOW_NEXT;
}

/* A key that is kept to some routes can still ask after the calls that it queued on them. */
static void allow_polling(const struct passage *passage, struct facts *facts)
{
    if (!facts->key || !slice_starts_with(passage->target.path, SLICE(QUEUE_PATH)))
        return;
    const struct texts *names = &facts->key->terms->routes;
    for (size_t index = 0; index < names->count && !facts->route; index++)
        facts->route = site_route(passage->call.policy->site, names->items[index]);
}

enum flow step_identify(struct passage *passage)
{
    if (passage->is_preflight)
        return FLOW_NEXT;
    if (passage->run)
        return identify_run(passage);
    struct call *call = &passage->call;
    if (!call->facts.route && own_needs_no_key(&passage->exchange->request))
        return FLOW_NEXT;
    struct facts facts = call->facts;
    facts.key = passage->lookahead.key;
    if (facts.key)
        passage->secret = passage->lookahead.secret;
    struct problem problem;
    int64_t now_ms = clock_wall_ms();
    enum status status = caller_identify(call->policy, &passage->exchange->request.headers, now_ms,
                                         &facts, &passage->secret, &problem);
    /* An open route has no tenant. A key that is sent to it is only kept from the upstream. */
    if (facts.route && !facts.route->needs_key)
        return FLOW_NEXT;
    if (status == ERROR_INVALID_KEY)
        status = identify_token(passage, now_ms, &facts, &problem);
    if (passage->identifying.excursion)
        return FLOW_WAIT;
    call->facts = facts;
    if (!facts.route)
        allow_polling(passage, &facts);
    if (status == OK)
        status = facts_check(call->policy, &facts, now_ms, &problem);
    if (status == ERROR_INVALID_KEY)
        return refuse_stranger(passage, &problem);
    return status == OK ? FLOW_NEXT : answer_refuse(passage, status, problem.message);
}

enum flow step_price(struct passage *passage)
{
    struct call *call = &passage->call;
    int64_t length = passage->body_is_whole ? (int64_t)passage->body.length
                                            : passage->exchange->request.body_length;
    claims_expect_request(call, MAX(length, 0));
    passage->attempt.settlement.spent =
        (struct spending){.credits = call->expected.credits, .usd = call->expected.usd};
    passage->attempt.reply = call->facts.upstream->reply;
    return FLOW_NEXT;
}

static enum flow follow(struct passage *passage, enum admission admission)
{
    if (admission == ADMISSION_REFUSED)
        return fallback_after_refusal(passage);
    return admission == ADMISSION_PENDING ? FLOW_WAIT : FLOW_NEXT;
}

static void on_decided(struct call *call, enum admission admission)
{
    struct passage *passage = CONTAINER_OF(call, struct passage, call);
    passage_follow(passage, follow(passage, admission));
}

enum flow step_admit(struct passage *passage)
{
    if (passage->is_preflight)
        return admit_stranger(passage) ? FLOW_NEXT : answer_refusal(passage);
    passage->call.on_decided = on_decided;
    passage->attempt.settlement.outcome = OUTCOME_UNREACHED;
    return follow(passage, meter_admit(passage->proxy->meter, &passage->call));
}
