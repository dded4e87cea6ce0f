/* Which limits a call would meet, and which of them binds. */
#include "base/amount.h"
#include "control/api.h"
#include "meter/claims.h"
#include "meter/preview.h"
#include "meter/readings.h"
#include "meter/verdict.h"
#include "policy/reader.h"
#include "policy/routing.h"

struct question {
    struct target target;
    struct slice secret;
    struct slice tenant;
    struct slice key_name;
    struct slice address;
    struct slice user;
    struct slice origin;
};

static const struct field fields[] = {
    FIELD("method", read_word, struct question, target.method),
    FIELD("path", read_text, struct question, target.path),
    FIELD("host", read_text, struct question, target.host),
    FIELD("key", read_text, struct question, secret),
    FIELD("tenant", read_text, struct question, tenant),
    FIELD("key_name", read_text, struct question, key_name),
    FIELD("ip", read_text, struct question, address),
    FIELD("user", read_text, struct question, user, .most = NAME_MAX_BYTES),
    FIELD("origin", read_text, struct question, origin),
    END_OF_FIELDS,
};

static enum status find_caller(const struct api_call *call, const struct question *question,
                               struct facts *facts, struct problem *problem)
{
    const struct policy *policy = call->policy;
    if (question->secret.length && question->tenant.length)
        return problem_at(problem, ERROR_INVALID, "key",
                          "is a secret, and stands for its tenant; name a key with key_name");
    if (question->key_name.length && question->tenant.length == 0)
        return problem_at(problem, ERROR_INVALID, "key_name", "needs its tenant");
    if (question->secret.length) {
        facts->key = policy_key_of(policy, question->secret, clock_wall_ms());
        if (principal_reach(policy, &call->principal, (const struct owner *)facts->key) !=
            REACH_OWN)
            return problem_at(problem, ERROR_NOT_FOUND, "key", "this key is not known");
        facts->tenant = policy_tenant(policy, facts->key->tenant);
    }
    if (question->tenant.length && principal_find_tenant(policy, &call->principal, question->tenant,
                                                         REACH_OWN, &facts->tenant, problem) != OK)
        return problem->status;
    if (question->key_name.length == 0)
        return OK;
    const struct owner *key = NULL;
    enum status status =
        principal_find(policy, &call->principal,
                       (struct place){SCOPE_KEY, question->key_name, facts->tenant->owner.id},
                       REACH_OWN, &key, problem);
    facts->key = (const struct key *)key;
    return status;
}

static enum status read_question(const struct api_call *call, struct question *question,
                                 struct facts *facts, struct problem *problem)
{
    g_autoptr(json_t) body = NULL;
    struct reader reader = {.arena = call->arena, .problem = problem};
    *question = (struct question){.target.method = SLICE("GET"), .address = SLICE("127.0.0.1")};
    if (api_read_json(call, &body, problem) != OK || !read_object(&reader, body, fields, question))
        return problem->status;
    if (!slice_starts_with(question->target.path, SLICE("/")))
        return problem_at(problem, ERROR_INVALID, "path", "is needed, and starts with a slash");
    if (!address_parse(question->address, &facts->address))
        return problem_at(problem, ERROR_INVALID, "ip", "this is not an IP address");
    g_autofree char *method = g_ascii_strup(question->target.method.data, -1);
    question->target.method = arena_copy(call->arena, slice_of(method));
    question->target.path.length = strcspn(question->target.path.data, "?");
    facts->origin = question->origin;
    return find_caller(call, question, facts, problem);
}

static json_t *describe_claim(const struct api_call *api, const struct call *call,
                              const struct claim *claim)
{
    const struct binding *binding = call_binding(call, claim);
    /* A counter that other projects spend from shows no figures to a token that is confined. */
    bool is_shown = binding_is_own(binding, &call->facts) ||
                    principal_reach(api->policy, &api->principal, binding->owner) != REACH_NONE;
    int64_t left = preview_calls_left(claim);
    json_t *reading = reading_of(binding, is_shown ? claim : NULL);
    json_object_update_new(
        reading, json_pack("{s:o,s:b,s:o?}", "needs",
                           amount_to_json(claim->amount, binding->limit->unit == UNIT_USD), "fits",
                           claim->fit == FIT_YES, "calls_left",
                           is_shown && left < INT64_MAX ? json_integer(left) : NULL));
    return reading;
}

static json_t *name_or_null(const void *owner)
{
    return owner ? json_from_slice(((const struct owner *)owner)->name) : json_null();
}

static json_t *describe(const struct api_call *api, const struct call *call,
                        const struct claim *binding)
{
    const struct facts *facts = &call->facts;
    json_t *limits = json_array();
    for (const struct claim *claim = call->claims; claim < call->claims + call->claim_count;
         claim++) {
        json_t *reading = describe_claim(api, call, claim);
        json_object_set_new(reading, "binds", json_boolean(claim == binding));
        json_array_append_new(limits, reading);
    }
    struct slice plan = facts_plan(call->policy, facts);
    const char *verdict = call->refusal != OK                  ? "refused"
                          : binding && binding->fit != FIT_YES ? "waits"
                                                               : "allowed";
    return json_pack("{s:s,s:s,s:o*,s:o*,s:o,s:o,s:o,s:o,s:o?,s:o}", "verdict", verdict, "code",
                     status_info[call->refusal].code, "detail",
                     call->detail ? json_from_slice(slice_of(call->detail)) : NULL, "retry_after",
                     call->blocker ? json_integer(verdict_retry_after(call)) : NULL, "route",
                     name_or_null(facts->route), "upstream", name_or_null(facts->upstream),
                     "tenant", name_or_null(facts->tenant), "key", name_or_null(facts->key), "plan",
                     plan.length ? json_from_slice(plan) : NULL, "limits", limits);
}

/* The pipeline's steps before admission. */
static enum status lead_in(struct call *call, struct question *question, struct problem *problem)
{
    struct facts *facts = &call->facts;
    if (site_match(call->policy->site, call->arena, &question->target, &facts->route, problem) !=
        OK)
        return problem->status;
    facts->upstream = facts->route->upstream;
    if (!facts->route->needs_key) {
        facts->tenant = NULL;
        facts->key = NULL;
    } else if (!facts->tenant) {
        return problem_set(problem, ERROR_INVALID_KEY, "this route needs a key");
    } else {
        facts->user = question->user;
    }
    claims_expect_request(call, 0);
    return facts_check(call->policy, facts, clock_wall_ms(), problem);
}

enum status api_explain(struct api_call *api, struct problem *problem)
{
    struct call call = {.arena = api->arena, .policy = api->policy};
    struct question question;
    if (read_question(api, &question, &call.facts, problem) != OK)
        return problem->status;
    struct problem refusal;
    call.refusal = lead_in(&call, &question, &refusal);
    call.detail = call.refusal == OK ? NULL : refusal.message;
    const struct claim *binding =
        call.refusal == OK ? meter_preview(api->control->meter, &call) : NULL;
    api->json = describe(api, &call, binding);
    return OK;
}
