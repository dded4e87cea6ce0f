/* Forward auth: another proxy describes a request in headers, and passes on what it is told. */
#include "auth/forwarded.h"
#include "decide/visit.h"
#include "meter/verdict.h"
#include "net/spelling.h"
#include "policy/routing.h"

static struct slice header_or(const struct headers *headers, struct slice name, struct slice absent)
{
    const struct slice *value = headers_find(headers, name);
    return value ? *value : absent;
}

/* All of them on every allow, since a proxy may leave the caller's own where it is given none. */
static void allow(struct visit *visit, const struct call *call)
{
    decision_add_identity(visit->asker.meter, call, &visit->headers);
    verdict_add_headers(call, &visit->headers);
    visit_reply(visit, 200, SLICE(""), SLICE(""));
}

static bool refuses_with_403(const struct visit *visit)
{
    for (struct slice rest = slice_skip(visit->exchange->request.query, 1); rest.length;) {
        if (slice_equal(slice_cut(&rest, '&'), SLICE("refuse=403")))
            return visit->rest.data == NULL;
    }
    return false;
}

/* nginx turns all but 401 and 403 into 500 and drops the body, so both also travel in headers. */
static void refuse(struct visit *visit, const struct call *call)
{
    int status = status_info[call->refusal].http;
    struct slice body = verdict_problem(call);
    verdict_add_headers(call, &visit->headers);
    if (status == 401)
        visit_add_header(visit, SLICE("WWW-Authenticate"), SLICE("Bearer"));
    if (refuses_with_403(visit)) {
        visit_add_header(visit, SLICE("Stint-Status"), arena_integer(call->arena, status));
        visit_add_header(visit, SLICE("Stint-Problem"), body);
        /* With no body left unread, nginx can keep the connection. */
        visit_reply(visit, status == 401 ? 401 : 403, SLICE(""), SLICE(""));
        return;
    }
    visit_reply(visit, status, SLICE("application/problem+json"), body);
}

static void answer(struct decision *decision)
{
    if (decision->call.refusal == OK)
        allow(decision->context, &decision->call);
    else
        refuse(decision->context, &decision->call);
}

static enum status read_target(const struct visit *visit, struct target *target,
                               struct problem *problem)
{
    const struct request_head *request = &visit->exchange->request;
    const struct headers *headers = &request->headers;
    /* Envoy sends the request as it came, under a prefix, and the caller's headers may be in it. */
    if (visit->rest.data) {
        struct slice path = {visit->rest.data - 1, visit->rest.length + 1};
        *target = (struct target){request->method, request->host, .path = path};
        return OK;
    }
    struct slice uri = header_or(headers, SLICE("X-Forwarded-Uri"), SLICE(""));
    *target = (struct target){header_or(headers, SLICE("X-Forwarded-Method"), SLICE("")),
                              header_or(headers, SLICE("X-Forwarded-Host"), request->host),
                              .path = slice_cut(&uri, '?')};
    if (!target->path.length || !target->method.length)
        return problem_set(problem, ERROR_INVALID,
                           "the proxy must send X-Forwarded-Method and X-Forwarded-Uri");
    /* Some servers end the path there and some do not, so its route cannot be known. */
    return memchr(target->path.data, '#', target->path.length)
               ? problem_set(problem, ERROR_INVALID, "a path cannot have a \"#\"")
               : OK;
}

/* A proxy drops or replaces these by their exact names, and would pass any other spelling on. */
static enum status check_spellings(const struct headers *headers, struct problem *problem)
{
    for (size_t index = 0; index < headers->count; index++) {
        struct slice name = headers->items[index].name;
        if ((is_stint_header(name) || header_overrides_path(name) || tells_of_forwarding(name)) &&
            header_name_is_respelled(name))
            return problem_set(problem, ERROR_INVALID,
                               "the header %.*s could be read as the one with hyphens in its name",
                               SLICE_PRINT(name));
    }
    return OK;
}

static enum status read_question(const struct visit *visit, struct question *question,
                                 bool *is_preflight, struct problem *problem)
{
    const struct site *site = visit->asker.policy->site;
    const struct headers *headers = &visit->exchange->request.headers;
    struct target target;
    if (check_spellings(headers, problem) != OK || read_target(visit, &target, problem) != OK)
        return problem->status;
    question->headers = headers;
    question->origin = header_or(headers, SLICE("Origin"), SLICE(""));
    question->has_address = forwarded_by(&site->settings, headers, &question->address);
    target.override = headers_method_override(headers);
    target.goes_as_sent = true;
    const struct slice *asked = question->origin.length && !target.override.length &&
                                        slice_equal(target.method, SLICE("OPTIONS"))
                                    ? headers_find(headers, SLICE("Access-Control-Request-Method"))
                                    : NULL;
    *is_preflight = asked != NULL;
    target.method = asked ? *asked : target.method;
    return site_match(site, visit->asker.arena, &target, &question->matched, problem);
}

static void decide(struct visit *visit)
{
    struct problem problem;
    bool is_preflight = false;
    struct decision *decision = arena_allocate(visit->asker.arena, sizeof *decision);
    enum status status = read_question(visit, &visit->question, &is_preflight, &problem);
    if (status == OK && !is_preflight)
        status = decision_prepare(decision, &visit->asker, &visit->question, &problem);
    if (status != OK || is_preflight) {
        /* A browser sends its preflight without the key, so as at the proxy that goes free. */
        *decision = (struct decision){
            .call = {.arena = visit->asker.arena, .policy = visit->asker.policy}, .context = visit};
        if (status != OK)
            meter_refuse(&decision->call, status, problem.message);
        answer(decision);
        return;
    }
    visit->decisions = decision;
    visit->prepared = 1;
    decision->on_decided = answer;
    decision->context = visit;
    if (decision_take(decision))
        answer(decision);
}

void visit_forward_auth(struct visit *visit)
{
    visit_look_ahead(visit, lookahead_secret(&visit->exchange->request.headers), decide);
}
