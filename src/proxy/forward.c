/* The last step: relays the request and its answer, each no faster than its reader takes it. */
#include "proxy/answer.h"
#include "proxy/credentials.h"
#include "proxy/outgoing.h"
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

void forward_request_body(void *context, struct piece piece)
{
    struct passage *passage = context;
    /* Trailers come after everything has been checked, and a server may merge them into the head.
     */
    struct headers trailers = {0};
    if (piece.trailers) {
        trailers = outgoing_trailers(passage, piece.trailers);
        piece.trailers = &trailers;
    }
    passage->settlement.spent.bytes_in += (int64_t)piece.data.length;
    if (!fetch_write(passage->fetch, piece))
        exchange_pause(passage->exchange);
}

static void on_upstream_drained(void *context)
{
    exchange_resume(((struct passage *)context)->exchange);
}

void forward_caller_drained(void *context)
{
    fetch_resume(((struct passage *)context)->fetch);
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

static bool has_body(const struct passage *passage, const struct response_head *head)
{
    return head->status == 101 ||
           (head->body_length != 0 && head->status != 204 && head->status != 304 &&
            !slice_equal(passage->outgoing.method, SLICE("HEAD")));
}

static void on_head(void *context, struct response_head *head)
{
    struct passage *passage = context;
    passage->settlement.status = head->status;
    passage->settlement.outcome = answer_outcome(head->status);
    reported_read(passage, &head->headers);
    clean(passage, passage->call.arena, &head->headers);
    /* With no body, the head is already the end of the answer. */
    if (!has_body(passage, head) && !passage_settle(passage)) {
        passage_end(passage);
        return;
    }
    if (passage->call.hold)
        meter_foresee(passage->proxy->meter, &passage->call, passage->settlement.outcome);
    answer_dress(passage, &head->headers);
    exchange_respond(passage->exchange, head);
}

static void on_body(void *context, struct piece piece)
{
    struct passage *passage = context;
    passage->settlement.spent.bytes_out += (int64_t)piece.data.length;
    if (!piece.last) {
        if (!exchange_write(passage->exchange, piece))
            fetch_pause(passage->fetch);
        return;
    }
    struct headers trailers = {0};
    if (piece.trailers) {
        reported_read(passage, piece.trailers);
        trailers = copy_of(passage->call.arena, piece.trailers);
        clean(passage, passage->call.arena, &trailers);
        piece.trailers = &trailers;
    }
    if (passage_settle(passage))
        exchange_write(passage->exchange, piece);
    passage_end(passage);
}

static void on_failure(void *context, enum fetch_failure failure, const char *cause)
{
    static _Atomic int64_t logged_ns;
    struct passage *passage = context;
    struct settlement *settlement = &passage->settlement;
    /* A tunnel has no proper end to miss. */
    if (settlement->status == 101) {
        passage_end(passage);
        return;
    }
    if (log_due(&logged_ns, SECOND_MS))
        log_message(LOG_WARNING, "upstream_failed", "%s: %s",
                    passage->call.facts.upstream->owner.name.data, cause);
    if (settlement->status) {
        settlement->outcome = settlement->outcome == OUTCOME_FAILED ? OUTCOME_FAILED : OUTCOME_CUT;
    } else if (failure == FETCH_UNREACHED) {
        answer_failure(passage, ERROR_UPSTREAM, "the upstream could not be reached");
    } else {
        /* It may have done the work, and a provider may charge for it. */
        settlement->outcome = OUTCOME_TIMED_OUT;
        if (failure == FETCH_TIMED_OUT)
            answer_failure(passage, ERROR_UPSTREAM_TIMEOUT, "the upstream did not answer in time");
        else
            answer_failure(passage, ERROR_UPSTREAM, "the upstream gave no valid answer");
    }
    passage_end(passage);
}

/* Whether a second arrival would cost money, or count against what the provider allows. */
static bool is_metered_upstream(const struct facts *facts)
{
    return facts->route->price || facts->upstream->owner.limits.count ||
           upstream_has_credentials(facts->upstream);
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
    outgoing_build(passage);
    /* Stint has accepted the call, and says 100 Continue itself when it starts to read. */
    passage->outgoing.expects_continue = false;
    passage->forwarded_ns = call->admitted.steady_us * 1000;
    struct fetch_request request = {
        .origin = call->facts.upstream->origin,
        .head = &passage->outgoing,
        .arena = call->arena,
        .may_resend = !is_metered_upstream(&call->facts),
        .events = &events,
        .context = passage,
    };
    passage->fetch = fetch_start(call->worker, &request);
    exchange_resume(passage->exchange);
    return FLOW_WAIT;
}
