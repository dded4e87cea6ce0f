#include "proxy/relay.h"

#include "net/grpc.h"
#include "proxy/answer.h"

void relay_add(struct passage *passage, struct filter *filter)
{
    filter->next = passage->filters;
    filter->of_attempt = passage->step > STEP_PRICE;
    passage->filters = filter;
}

void relay_add_last(struct passage *passage, struct filter *filter)
{
    struct filter **end = &passage->filters;
    while (*end)
        end = &(*end)->next;
    *end = filter;
}

bool relay_has_body(const struct passage *passage, const struct response_head *head)
{
    return head->status == 101 ||
           (head->body_length != 0 && head->status != 204 && head->status != 304 &&
            !slice_equal(passage->exchange->request.method, SLICE("HEAD")));
}

static void deliver_head(struct passage *passage, struct response_head *head)
{
    /* With no body, the head is already the end of the answer. */
    if (!relay_has_body(passage, head) && !passage_settle(passage)) {
        passage->relayed = FLOW_END;
        return;
    }
    /* Whether a gRPC call failed is known only at its end. */
    if (passage->call.hold && !grpc_is_call(&passage->exchange->request))
        meter_foresee(passage->proxy->meter, &passage->call, passage->attempt.settlement.outcome);
    answer_dress(passage, &head->headers);
    exchange_respond(passage->exchange, head);
    passage->responded = true;
}

static void deliver_piece(struct passage *passage, struct piece piece)
{
    passage->attempt.settlement.spent.bytes_out += (int64_t)piece.data.length;
    if (piece.last) {
        if (passage_settle(passage))
            exchange_write(passage->exchange, piece);
        passage->relayed = FLOW_END;
    } else if (!exchange_write(passage->exchange, piece)) {
        passage->attempt.caller_is_full = true;
        if (passage->attempt.fetch)
            fetch_pause(passage->attempt.fetch);
    }
}

/* An answer that has begun is cut by being left unfinished. */
static void deliver_failure(struct passage *passage, struct failure failure)
{
    passage->relayed = FLOW_END;
    if (!passage->responded)
        answer_fetch_failure(passage, failure.kind);
}

void relay_head(struct passage *passage, struct filter *filter, struct response_head *head)
{
    while (filter && !filter->on_head)
        filter = filter->next;
    if (filter)
        filter->on_head(filter, passage, head);
    else
        deliver_head(passage, head);
}

void relay_piece(struct passage *passage, struct filter *filter, struct piece piece)
{
    if (passage->relayed != FLOW_WAIT)
        return;
    while (filter && !filter->on_piece)
        filter = filter->next;
    if (filter)
        filter->on_piece(filter, passage, piece);
    else
        deliver_piece(passage, piece);
}

void relay_failure(struct passage *passage, struct filter *filter, struct failure failure)
{
    while (filter && !filter->on_failure)
        filter = filter->next;
    if (filter)
        filter->on_failure(filter, passage, failure);
    else
        deliver_failure(passage, failure);
}

enum flow relay_unsent(struct passage *passage)
{
    enum { PIECE_BYTES = 64 * 1024 };
    struct upstream_attempt *attempt = &passage->attempt;
    attempt->caller_is_full = false;
    do {
        struct slice data = slice_take(attempt->unsent, PIECE_BYTES);
        attempt->unsent = slice_skip(attempt->unsent, PIECE_BYTES);
        relay_piece(passage, passage->filters,
                    (struct piece){.data = data, .last = attempt->unsent.length == 0});
    } while (attempt->unsent.length && !attempt->caller_is_full && passage->relayed == FLOW_WAIT);
    return passage->relayed;
}

enum flow relay_whole(struct passage *passage, struct response_head *head, struct slice body)
{
    passage->attempt.settlement.status = head->status;
    passage->attempt.settlement.spent.bytes_in = passage->call.expected.bytes_in;
    passage->relayed = FLOW_WAIT;
    head->body_length = (int64_t)body.length;
    body.length = relay_has_body(passage, head) ? body.length : 0;
    relay_head(passage, passage->filters, head);
    if (passage->relayed != FLOW_WAIT)
        return passage->relayed;
    passage->attempt.unsent = body;
    return relay_unsent(passage);
}

void relay_break(struct passage *passage, struct filter *filter, struct failure failure)
{
    /* An upstream that was reached may have done the work, and a provider may charge for it. */
    enum outcome *outcome = &passage->attempt.settlement.outcome;
    if (failure.kind != FETCH_UNREACHED && *outcome != OUTCOME_FAILED)
        *outcome = passage->responded ? OUTCOME_CUT : OUTCOME_TIMED_OUT;
    relay_failure(passage, filter, failure);
}
