#include "proxy/answer.h"

#include "meter/verdict.h"
#include "net/grpc.h"
#include "proxy/cors.h"
#include "proxy/relay.h"

#define PROBLEM_TYPE SLICE("application/problem+json")

bool answer_is_limit_header(struct slice name)
{
    return slice_starts_folded(name, SLICE("X-RateLimit-")) ||
           slice_starts_folded(name, SLICE("X-Quota-")) ||
           slice_starts_folded(name, SLICE("RateLimit"));
}

static bool has_limit_headers(const struct headers *headers)
{
    for (size_t index = 0; index < headers->count; index++) {
        if (answer_is_limit_header(headers->items[index].name))
            return true;
    }
    return false;
}

static bool remainder_in(const struct headers *headers, int64_t *remaining)
{
    const struct slice *value = headers_find(headers, SLICE("X-RateLimit-Remaining"));
    return value && slice_to_integer(*value, remaining);
}

/* The upstream has limit headers of its own. A gateway may tighten those but not loosen them, and
 * the IETF's named lists can simply hold both. */
static void merge_limit_headers(const struct passage *passage, struct headers *headers)
{
    const struct call *call = &passage->call;
    struct headers ours = {0};
    verdict_add_headers(call, &ours);
    int64_t theirs_left = 0;
    int64_t ours_left = 0;
    bool theirs_stand = call->facts.upstream && !upstream_has_credentials(call->facts.upstream) &&
                        remainder_in(headers, &theirs_left) && remainder_in(&ours, &ours_left) &&
                        theirs_left < ours_left;
    for (const struct header *header = ours.items; header < ours.items + ours.count; header++) {
        if (theirs_stand && slice_starts_with(header->name, SLICE("X-RateLimit-")))
            continue;
        const struct slice *theirs = headers_find(headers, header->name);
        if (theirs && !(slice_starts_with(*theirs, SLICE("\"")) &&
                        slice_starts_with(header->value, SLICE("\""))))
            headers_remove(headers, header->name);
        headers_add(headers, call->arena, header->name, header->value);
    }
}

void answer_dress(const struct passage *passage, struct headers *headers)
{
    if (has_limit_headers(headers))
        merge_limit_headers(passage, headers);
    else
        verdict_add_headers(&passage->call, headers);
    const struct headers *notes = &passage->attempt.notes;
    for (size_t index = 0; index < notes->count; index++)
        headers_add(headers, passage->call.arena, notes->items[index].name,
                    notes->items[index].value);
    cors_add_headers(passage, headers);
}

enum flow answer_whole(struct passage *passage, int status, struct headers *headers,
                       struct slice type, struct slice body)
{
    passage->attempt.settlement.status = status;
    if (!passage_settle(passage))
        return FLOW_END;
    answer_dress(passage, headers);
    if (status >= 400 && grpc_is_call(&passage->exchange->request))
        grpc_reply_status(passage->exchange, headers, grpc_status_for_http(status), body);
    else
        exchange_reply(passage->exchange, status, headers, type, body);
    return FLOW_END;
}

static enum flow answer_error(struct passage *passage, enum status status, const char *detail,
                              struct slice body)
{
    struct headers headers = {0};
    if (status == ERROR_INVALID_KEY)
        headers_add(&headers, passage->call.arena, SLICE("WWW-Authenticate"), SLICE("Bearer"));
    struct slice type = passage->shape_error
                            ? passage->shape_error(passage, status, detail, &headers, &body)
                            : PROBLEM_TYPE;
    return answer_whole(passage, status_info[status].http, &headers, type, body);
}

enum flow answer_refusal(struct passage *passage)
{
    const struct call *call = &passage->call;
    passage->attempt.notes.count = 0;
    return answer_error(passage, call->refusal, call->detail, verdict_problem(call));
}

enum flow answer_refuse(struct passage *passage, enum status refusal, const char *detail)
{
    meter_refuse(&passage->call, refusal, detail);
    return answer_refusal(passage);
}

enum flow answer_failure(struct passage *passage, enum status failure, const char *detail)
{
    struct buffer body = {.arena = passage->call.arena};
    status_open_json(&body, failure, detail);
    buffer_append_byte(&body, '}');
    return answer_error(passage, failure, detail, buffer_slice(&body));
}

enum flow answer_fetch_failure(struct passage *passage, enum fetch_failure failure)
{
    static const char *const details[] = {
        [FETCH_UNREACHED] = "the upstream could not be reached",
        [FETCH_TIMED_OUT] = "the upstream did not answer in time",
        [FETCH_BROKEN] = "the upstream gave no valid answer",
    };
    return answer_failure(passage, fetch_failure_status(failure), details[failure]);
}

enum flow step_reply(struct passage *passage)
{
    const struct reply *reply = passage->attempt.reply;
    if (!reply)
        return FLOW_NEXT;
    struct response_head head = {.status = (int)reply->status};
    for (size_t index = 0; index < reply->headers.count; index++)
        headers_add(&head.headers, passage->call.arena, reply->headers.items[index].name,
                    reply->headers.items[index].value);
    if (reply->type.length)
        headers_add(&head.headers, passage->call.arena, SLICE("Content-Type"), reply->type);
    passage->attempt.settlement.outcome =
        passage->call.facts.upstream ? outcome_of_status(head.status) : OUTCOME_SUBSTITUTED;
    return relay_whole(passage, &head, reply->body);
}
