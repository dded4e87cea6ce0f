/* The last step: relays the request and its answer, each no faster than its reader takes it. */
#include "net/grpc.h"
#include "proxy/answer.h"
#include "proxy/credentials.h"
#include "proxy/outgoing.h"
#include "proxy/relay.h"
#include "proxy/reported.h"

static struct headers copy_of(struct arena *arena, const struct headers *headers)
{
    struct headers copy = {0};
    for (size_t index = 0; index < headers->count; index++)
        headers_add(&copy, arena, headers->items[index].name, headers->items[index].value);
    return copy;
}

/* Takes out of an upstream's headers what was meant for Stint alone. */
static void clean(struct passage *passage, struct arena *arena, struct headers *headers)
{
    remove_stint_headers(headers);
    credentials_conceal(passage->call.facts.upstream, arena, headers);
}

void forward_request_body(struct passage *passage, struct piece piece)
{
    /* Trailers come after everything has been checked, and a server may merge them into the head.
     */
    struct headers trailers = {0};
    if (piece.trailers) {
        trailers = outgoing_trailers(passage, piece.trailers);
        piece.trailers = &trailers;
    }
    passage->attempt.settlement.spent.bytes_in += (int64_t)piece.data.length;
    passage->attempt.request_sent = piece.last;
    if (piece.last)
        passage->attempt.sent_ns = clock_steady_ns();
    if (!fetch_write(passage->attempt.fetch, piece))
        exchange_pause(passage->exchange);
}

static void on_upstream_drained(void *context)
{
    exchange_resume(((struct passage *)context)->exchange);
}

void forward_caller_drained(void *context)
{
    struct passage *passage = context;
    if (passage->attempt.unsent.length)
        passage_follow(passage, relay_unsent(passage));
    else if (passage->attempt.fetch)
        fetch_resume(passage->attempt.fetch);
}

static void on_inform(void *context, const struct response_head *sent)
{
    struct passage *passage = context;
    struct arena arena = {0};
    struct response_head head = *sent;
    head.headers = copy_of(&arena, &sent->headers);
    clean(passage, &arena, &head.headers);
    exchange_inform(passage->exchange, &head);
    arena_free(&arena);
}

/* A gRPC call is booked under the HTTP status that means the same as its own. */
static void take_grpc_status(struct passage *passage, const struct headers *fields)
{
    enum { GATEWAY_TIMEOUT = 504, CALLER_LEFT = 499 };
    const struct request_head *request = &passage->exchange->request;
    int status = grpc_is_call(request) ? grpc_http_status(fields) : 0;
    if (status == 0)
        return;
    /* Otherwise a deadline of the caller's choosing would make any stream free. */
    if (status == GATEWAY_TIMEOUT && headers_find(&request->headers, SLICE("grpc-timeout")))
        status = CALLER_LEFT;
    passage->attempt.settlement.status = status;
    passage->attempt.settlement.outcome = outcome_of_status(status);
}

static void on_head(void *context, struct response_head *head)
{
    struct passage *passage = context;
    passage->attempt.settlement.status = head->status;
    passage->attempt.settlement.outcome = outcome_of_status(head->status);
    take_grpc_status(passage, &head->headers);
    reported_read(passage, &head->headers);
    clean(passage, passage->call.arena, &head->headers);
    passage->relayed = FLOW_WAIT;
    relay_head(passage, passage->filters, head);
    passage_follow(passage, passage->relayed);
}

static void on_body(void *context, struct piece piece)
{
    struct passage *passage = context;
    struct headers trailers = {0};
    if (piece.trailers) {
        take_grpc_status(passage, piece.trailers);
        reported_read(passage, piece.trailers);
        trailers = copy_of(passage->call.arena, piece.trailers);
        clean(passage, passage->call.arena, &trailers);
        piece.trailers = &trailers;
    }
    relay_piece(passage, passage->filters, piece);
    passage_follow(passage, passage->relayed);
}

static void on_failure(void *context, enum fetch_failure failure, const char *cause)
{
    static _Atomic int64_t logged_ns;
    struct passage *passage = context;
    struct settlement *settlement = &passage->attempt.settlement;
    /* A tunnel has no proper end to miss. */
    if (settlement->status == 101) {
        passage_follow(passage, FLOW_END);
        return;
    }
    if (log_due(&logged_ns, SECOND_MS))
        log_message(LOG_WARNING, "upstream_failed", "%s: %s",
                    passage->call.facts.upstream->owner.name.data, cause);
    passage->relayed = FLOW_WAIT;
    relay_break(passage, passage->filters, (struct failure){failure, cause});
    passage_follow(passage, passage->relayed);
}

/* Whether a second arrival would cost money, or count against what the provider allows. */
static bool is_metered_upstream(const struct passage *passage)
{
    const struct upstream *upstream = passage->call.facts.upstream;
    return facts_price(&passage->call.facts) || upstream->owner.limits.count ||
           upstream_has_credentials(upstream);
}

static void prepare_request(struct passage *passage)
{
    struct upstream_attempt *attempt = &passage->attempt;
    outgoing_build(passage);
    /* Stint has accepted the call, and says 100 Continue itself when it starts to read. */
    attempt->outgoing.expects_continue = false;
    attempt->outgoing_body = buffer_slice(&passage->body);
    for (struct filter *filter = passage->filters; filter; filter = filter->next) {
        if (filter->on_request)
            filter->on_request(filter, passage);
    }
    if (passage->body_is_whole && attempt->outgoing.body_length != LENGTH_ABSENT)
        attempt->outgoing.body_length = (int64_t)attempt->outgoing_body.length;
}

enum flow step_forward(struct passage *passage)
{
    static const struct fetch_events events = {
        .on_inform = on_inform,
        .on_head = on_head,
        .on_body = on_body,
        .on_drain = on_upstream_drained,
        .on_failure = on_failure,
    };
    const struct call *call = &passage->call;
    struct upstream_attempt *attempt = &passage->attempt;
    prepare_request(passage);
    struct fetch_request request = {
        .origin = call->facts.upstream->origin,
        .head = &attempt->outgoing,
        .arena = call->arena,
        .may_resend = !is_metered_upstream(passage),
        .events = &events,
        .context = passage,
    };
    attempt->sent_ns = attempt->forwarded_ns = call->admitted.steady_us * 1000;
    attempt->fetch = fetch_start(call->worker, &request);
    int64_t length = attempt->outgoing.body_length;
    attempt->request_sent = passage->body_is_whole || length == 0 || length == LENGTH_ABSENT;
    passage->body_was_streamed = !attempt->request_sent;
    attempt->settlement.spent.bytes_in = (int64_t)passage->body.length;
    if (attempt->outgoing_body.length)
        fetch_write(attempt->fetch, (struct piece){.data = attempt->outgoing_body, .last = true});
    exchange_resume(passage->exchange);
    return FLOW_WAIT;
}
