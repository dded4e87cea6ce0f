#include "decide/envoy.h"
#include "decide/grpc_unary.h"
#include "meter/verdict.h"

/* A status, with the messages that it points to. */
struct verdict {
    Envoy__Status status;
    Envoy__Limit limit;
    Envoy__Duration reset;
};

static Envoy__Unit unit_of(const struct rule *rule)
{
    static const Envoy__Unit periods[PER_COUNT] = {
        [PER_MINUTE] = ENVOY__UNIT__MINUTE, [PER_HOUR] = ENVOY__UNIT__HOUR,
        [PER_DAY] = ENVOY__UNIT__DAY,       [PER_WEEK] = ENVOY__UNIT__WEEK,
        [PER_MONTH] = ENVOY__UNIT__MONTH,   [PER_YEAR] = ENVOY__UNIT__YEAR,
    };
    if (rule->form == FORM_QUOTA)
        return periods[rule->per];
    switch (rule->span_ms) {
    case SECOND_MS:
        return ENVOY__UNIT__SECOND;
    case MINUTE_MS:
        return ENVOY__UNIT__MINUTE;
    case HOUR_MS:
        return ENVOY__UNIT__HOUR;
    case DAY_MS:
        return ENVOY__UNIT__DAY;
    default:
        return ENVOY__UNIT__OTHER;
    }
}

static uint32_t clamped(int64_t amount)
{
    return (uint32_t)CLAMP(amount, 0, UINT32_MAX);
}

/* Returns how much is left of the call's tightest limit. */
static int64_t judge(struct verdict *verdict, const struct call *call)
{
    *verdict = (struct verdict){ENVOY__STATUS__INIT, ENVOY__LIMIT__INIT, ENVOY__DURATION__INIT};
    Envoy__Status *status = &verdict->status;
    status->code = call && call->refusal != OK ? ENVOY__CODE__OVER_LIMIT : ENVOY__CODE__OK;
    int64_t remaining = 0;
    const struct claim *claim = call ? verdict_tightest(call, &remaining) : NULL;
    if (!claim)
        return INT64_MAX;
    const struct limit *limit = call_binding(call, claim)->limit;
    int64_t each = limit->unit == UNIT_USD ? MAX(call->expected.usd, 1) : 1;
    verdict->limit.requests_per_unit = clamped(claim->rule->amount / each);
    verdict->limit.unit = unit_of(claim->rule);
    verdict->limit.name = bytes_of_slice(limit->name);
    status->current_limit = &verdict->limit;
    status->limit_remaining = clamped(remaining);
    if (claim->reset_ms != NEVER_MS) {
        verdict->reset.seconds =
            seconds_rounded_up(MAX(claim->reset_ms - call->admitted.time_ms, 0));
        status->duration_until_reset = &verdict->reset;
    }
    return remaining;
}

/* Leaves out those that are empty. */
static Envoy__Pair **pairs_of(struct arena *arena, const struct headers *headers, size_t *count)
{
    Envoy__Pair *pairs = arena_allocate(arena, headers->count * sizeof *pairs);
    Envoy__Pair **list = ARENA_NEW(arena, Envoy__Pair *, headers->count);
    for (size_t index = 0; index < headers->count; index++) {
        pairs[index] = (Envoy__Pair)ENVOY__PAIR__INIT;
        pairs[index].key = bytes_of_slice(headers->items[index].name);
        pairs[index].value = bytes_of_slice(headers->items[index].value);
        if (pairs[index].value.len)
            list[(*count)++] = &pairs[index];
    }
    return list;
}

static void explain(Envoy__Response *response, const struct asker *asker, const struct call *call)
{
    struct headers for_caller = {0};
    struct headers for_upstream = {0};
    verdict_add_headers(call, &for_caller);
    if (call->refusal == OK) {
        decision_add_identity(asker->meter, call, &for_upstream);
    } else {
        headers_add(&for_caller, asker->arena, SLICE("Content-Type"),
                    SLICE("application/problem+json"));
        response->overall_code = ENVOY__CODE__OVER_LIMIT;
        response->raw_body = bytes_of_slice(verdict_problem(call));
    }
    response->response_headers_to_add =
        pairs_of(asker->arena, &for_caller, &response->n_response_headers_to_add);
    response->request_headers_to_add =
        pairs_of(asker->arena, &for_upstream, &response->n_request_headers_to_add);
}

Envoy__Response *envoy_response(const struct asker *asker, const struct call *const *calls,
                                size_t count)
{
    Envoy__Response *response = arena_allocate(asker->arena, sizeof *response);
    struct verdict *verdicts = arena_allocate(asker->arena, count * sizeof *verdicts);
    *response = (Envoy__Response)ENVOY__RESPONSE__INIT;
    response->overall_code = ENVOY__CODE__OK;
    response->statuses = ARENA_NEW(asker->arena, Envoy__Status *, count);
    response->n_statuses = count;

    /* The answer speaks for the refusal with the longest wait, or else for the least remainder. */
    const struct call *foremost = NULL;
    int64_t least = 0;
    for (size_t index = 0; index < count; index++) {
        const struct call *call = calls[index];
        int64_t slack = judge(&verdicts[index], call);
        response->statuses[index] = &verdicts[index].status;
        if (call && call->refusal != OK)
            slack = -1 - call->retry_after_ms;
        if (call && (!foremost || slack < least)) {
            foremost = call;
            least = slack;
        }
    }
    if (foremost)
        explain(response, asker, foremost);
    return response;
}
