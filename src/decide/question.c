#include "decide/question.h"

#include "auth/caller.h"
#include "base/amount.h"
#include "meter/holds.h"
#include "policy/reader.h"

enum { TEXT_MAX_BYTES = 255 };

enum status asker_identify(struct asker *asker, struct slice token, struct problem *problem)
{
    if (token_identify(asker->policy, token, &asker->principal, problem) != OK)
        return problem->status;
    asker->now_ms = meter_now(asker->meter).time_ms;
    return principal_check(&asker->principal, PERMIT_DECIDE, problem);
}

struct slice asker_id_owner(const struct asker *asker, struct slice tenant)
{
    /* No tenant's name has a control character. */
    return tenant.length || !principal_is_confined(&asker->principal)
               ? tenant
               : arena_format(asker->arena, "\n%.*s", SLICE_PRINT(asker->principal.project.name));
}

/* Each returns what the text should have been, or NULL if it was. */
typedef const char *field_reader(struct question *question, struct slice text, void *member);

static const char *take_any(G_GNUC_UNUSED struct question *question, struct slice text,
                            void *member)
{
    *(struct slice *)member = text;
    return NULL;
}

static const char *take_text(struct question *question, struct slice text, void *member)
{
    bool is_good =
        text.length <= TEXT_MAX_BYTES && g_utf8_validate_len(text.data, text.length, NULL);
    for (size_t index = 0; is_good && index < text.length; index++)
        is_good = !g_ascii_iscntrl(text.data[index]);
    return is_good ? take_any(question, text, member)
                   : "UTF-8 text of at most 255 bytes, with no control characters";
}

static const char *take_address(struct question *question, struct slice text, void *member)
{
    question->has_address = true;
    return address_parse(text, member) ? NULL : "an IPv4 or IPv6 address";
}

static const char *take_cost(G_GNUC_UNUSED struct question *question, struct slice text,
                             void *member)
{
    int64_t cost = 0;
    if (!decimal_parse(text, 0, &cost) || cost < 0 || cost > STATED_MAX)
        return "a whole number from 0 to 10^15";
    stated_set(member, AMOUNT_CREDITS, cost);
    return NULL;
}

static const char *take_flag(G_GNUC_UNUSED struct question *question, struct slice text,
                             void *member)
{
    *(bool *)member = slice_equal(text, SLICE("true"));
    return *(bool *)member || slice_equal(text, SLICE("false")) ? NULL : "true or false";
}

static const char *take_wait(struct question *question, struct slice text, void *member)
{
    question->bounds_wait = true;
    return slice_equal(text, SLICE("0")) || duration_parse(text, member)
               ? NULL
               : "a duration, such as 500ms or 2s";
}

static const char *take_ttl(struct question *question, struct slice text, void *member)
{
    return duration_parse(text, member) && question->ttl_ms > 0 &&
                   question->ttl_ms <= HOLD_TTL_MAX_MS
               ? NULL
               : "a duration from 1ms to 1d, such as 30s";
}

static const char *take_latency(G_GNUC_UNUSED struct question *question, struct slice text,
                                void *member)
{
    return duration_parse(text, member) ? NULL : "a duration, such as 120ms";
}

static const char *take_time(struct question *question, struct slice text, void *member)
{
    g_autofree char *terminated = slice_duplicate(text);
    question->has_time = true;
    return time_parse(terminated, NULL, member) && question->time_ms >= 0
               ? NULL
               : "a time in RFC 3339, such as 2027-01-31T12:00:00Z";
}

static const char *take_status(G_GNUC_UNUSED struct question *question, struct slice text,
                               void *member)
{
    int64_t status = 0;
    if (!slice_to_integer(text, &status) || status < 100 || status > 599)
        return "an HTTP status";
    *(int *)member = (int)status;
    return NULL;
}

enum {
    CHECK = 1 << PURPOSE_CHECK,
    HOLD = 1 << PURPOSE_HOLD,
    SETTLE = 1 << PURPOSE_SETTLE,
    EVENT = 1 << PURPOSE_EVENT,
};

#define MEMBER_AT(member) offsetof(struct question, member)
static const struct {
    struct slice name;
    field_reader *take; /* NULL for one that each protocol reads in its own way. */
    size_t offset;
    unsigned purposes;
} fields[] = {
    {SLICE_INIT("key"), take_any, MEMBER_AT(key), CHECK | HOLD | EVENT},
    {SLICE_INIT("route"), take_any, MEMBER_AT(route), CHECK | HOLD | EVENT},
    {SLICE_INIT("ip"), take_address, MEMBER_AT(address), CHECK | HOLD | EVENT},
    {SLICE_INIT("tenant"), take_any, MEMBER_AT(tenant), CHECK | HOLD | EVENT},
    {SLICE_INIT("cost"), take_cost, MEMBER_AT(usage), CHECK | HOLD | SETTLE | EVENT},
    {SLICE_INIT("usage"), NULL, 0, CHECK | HOLD | SETTLE | EVENT},
    {SLICE_INIT("user"), take_text, MEMBER_AT(user), CHECK | HOLD | EVENT},
    {SLICE_INIT("id"), take_text, MEMBER_AT(id), CHECK | HOLD | EVENT},
    {SLICE_INIT("model"), take_text, MEMBER_AT(model), CHECK | HOLD | SETTLE | EVENT},
    {SLICE_INIT("origin"), take_text, MEMBER_AT(origin), CHECK | HOLD},
    {SLICE_INIT("dry_run"), take_flag, MEMBER_AT(dry_run), CHECK | HOLD},
    {SLICE_INIT("wait"), take_wait, MEMBER_AT(wait_ms), CHECK | HOLD},
    {SLICE_INIT("ttl"), take_ttl, MEMBER_AT(ttl_ms), HOLD},
    {SLICE_INIT("status"), take_status, MEMBER_AT(status), SETTLE | EVENT},
    {SLICE_INIT("time"), take_time, MEMBER_AT(time_ms), EVENT},
    {SLICE_INIT("latency"), take_latency, MEMBER_AT(latency_ms), EVENT},
    {SLICE_INIT("call"), take_text, MEMBER_AT(call), EVENT},
};

static enum status fail_unknown(const struct question *question, const struct asker *asker,
                                struct slice name, struct problem *problem)
{
    const char *known[COUNT_OF(fields) + 1] = {0};
    for (size_t index = 0, count = 0; index < COUNT_OF(fields); index++) {
        if (fields[index].purposes & 1U << question->purpose)
            known[count++] = fields[index].name.data;
    }
    struct reader reader = {.arena = asker->arena, .problem = problem};
    name = arena_copy(asker->arena, slice_take(name, NAME_MAX_BYTES));
    reader_enter(&reader, name.data);
    reader_fail_unknown(&reader, "field", name, known);
    return problem->status;
}

enum status question_set(struct question *question, const struct asker *asker, struct slice name,
                         struct slice text, struct problem *problem)
{
    size_t index = 0;
    while (index < COUNT_OF(fields) && !slice_equal(fields[index].name, name))
        index++;
    if (index == COUNT_OF(fields) || !(fields[index].purposes & 1U << question->purpose))
        return fail_unknown(question, asker, name, problem);
    if (text.length == 0)
        return OK;
    const char *wanted =
        fields[index].take
            ? fields[index].take(question, text, (char *)question + fields[index].offset)
            : "an object of units and amounts";
    return wanted ? problem_at(problem, ERROR_INVALID, fields[index].name.data, "%s must be %s",
                               fields[index].name.data, wanted)
                  : OK;
}

static enum status find_key(const struct question *question, const struct asker *asker,
                            struct identifying *identifying, struct facts *facts,
                            struct problem *problem)
{
    struct header carried = {SLICE("X-API-Key"), question->key};
    struct headers alone = {&carried, 1, 1};
    struct slice secret;
    facts->key = question->found;
    if (!question->headers && question->key.length == 0)
        return problem_set(problem, ERROR_INVALID_KEY, "no key was given");
    const struct headers *headers = question->headers ? question->headers : &alone;
    enum status status =
        caller_identify(asker->policy, headers, asker->now_ms, facts, &secret, problem);
    if (status == ERROR_INVALID_KEY && identifying)
        status = caller_identify_token(identifying, asker->policy, headers, asker->now_ms, facts,
                                       &secret, problem);
    if (status != OK)
        return status;
    /* Another project's key is told nothing more than a wrong one. */
    if ((principal_is_confined(&asker->principal) &&
         principal_reach(asker->policy, &asker->principal, &facts->tenant->owner) != REACH_OWN) ||
        (question->tenant.length && !slice_equal(question->tenant, facts->tenant->owner.name)))
        return problem_set(problem, ERROR_INVALID_KEY, "this key is not known");
    return OK;
}

static void identify(const struct question *question, const struct asker *asker,
                     struct identifying *identifying, struct call *call)
{
    struct facts facts = call->facts;
    struct problem problem;
    enum status status = OK;
    bool is_open = facts.route && !facts.route->needs_key;
    if (question->tenant.length && question->key.length == 0)
        status = principal_find_tenant(asker->policy, &asker->principal, question->tenant,
                                       REACH_OWN, &facts.tenant, &problem);
    else if (!is_open || question->tenant.length)
        status = find_key(question, asker, identifying, &facts, &problem);
    if (status != OK) {
        meter_refuse(call, status, problem.message);
        return;
    }
    if (facts.tenant && facts.user.length == 0)
        facts.user = question->user;
    call->facts = facts;
}

enum status question_resolve(const struct question *question, const struct asker *asker,
                             struct identifying *identifying, struct call *call,
                             struct problem *problem)
{
    const struct route *route = question->matched;
    if (question->route.length && !(route = site_route(asker->policy->site, question->route)))
        return problem_at(problem, ERROR_INVALID, "route", "there is no route named \"%.*s\"",
                          SLICE_PRINT(slice_take(question->route, NAME_MAX_BYTES)));
    if (question->user.length && caller_check_user(question->user, "user", problem) != OK)
        return problem->status;
    *call = (struct call){
        .arena = asker->arena,
        .worker = asker->worker,
        .policy = asker->policy,
        .facts = {.route = route,
                  .upstream = route ? route->upstream : NULL,
                  .model = question->model,
                  .origin = question->origin,
                  .address = question->address},
        .expected = {.credits = route ? route->cost : 1, .usd = route ? route->price : 0},
        .lacks_address = !question->has_address,
    };
    identify(question, asker, identifying, call);
    return stated_apply(&question->usage, call, call->expected.usd,
                        question->has_time ? question->time_ms : asker->now_ms, problem);
}

struct id question_fingerprint(const struct question *question)
{
    struct id names = ID_OF(question->route, question->model, question->call);
    names.high += question->purpose;
    return id_pair(names, stated_fingerprint(&question->usage));
}
