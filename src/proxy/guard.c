/* Watches one attempt for failure: asks and tells the breaker, and turns to `on_error`. */
#include "net/grpc.h"
#include "proxy/answer.h"
#include "proxy/body.h"
#include "proxy/breaker.h"
#include "proxy/credentials.h"
#include "proxy/decoding.h"
#include "proxy/failures.h"
#include "proxy/fallback.h"
#include "proxy/relay.h"

enum {
    /* Errors are short. A longer answer is passed on as it is. */
    HELD_MAX_BYTES = 64 * 1024,
    RESENT_MAX_BYTES = 32 * 1024 * 1024,
};

struct guard {
    struct filter filter;
    const struct upstream *upstream;
    struct ticket ticket;
    bool has_ticket;
    int64_t head_ms;
    bool is_holding; /* The answer, until it is known whether the caller is to get it. */
    struct response_head head;
    struct buffer body;
    struct failure failure; /* With a cause, there was no answer. */
    int64_t closed_for_ms;  /* Not 0 if the breaker kept the call back. */
};

/* A route's list is for the route's own upstream, and not for where that fails over to. */
struct fallbacks guard_on_error(const struct passage *passage)
{
    const struct facts *facts = &passage->call.facts;
    return facts->route->on_error.count && facts->upstream == facts->route->upstream
               ? facts->route->on_error
               : facts->upstream->safeguards.on_error;
}

static bool has_fallbacks(const struct passage *passage)
{
    return !passage->run && (guard_on_error(passage).count || passage->detour);
}

static void tell_breaker(struct guard *guard, const struct passage *passage, bool is_judged)
{
    if (!guard->has_ticket)
        return;
    guard->has_ticket = false;
    const struct breaker_settings *settings = &guard->upstream->safeguards.breaker;
    const struct upstream_attempt *attempt = &passage->attempt;
    int64_t now_ms = guard->head_ms ?: clock_steady_ms();
    /* While the caller is still sending, the time is its own and says nothing of the upstream. */
    bool is_slow =
        attempt->request_sent && now_ms - attempt->sent_ns / MILLISECOND_NS > settings->slow_ms;
    bool failed = guard->failure.cause || attempt->settlement.outcome == OUTCOME_FAILED;
    struct breaker_verdict verdict = {
        .kind = failed      ? CALL_FAILED
                : is_slow   ? CALL_SLOW
                : is_judged ? CALL_SUCCEEDED
                            : CALL_UNJUDGED,
        /* Where callers bring their own keys, one of them being slowed concerns nobody else. */
        .retry_after_ms = guard->upstream->forward_key ? 0 : failure_pause_ms(&guard->head),
    };
    if (guard->upstream->forward_key && guard->head.status == 429)
        verdict.kind = CALL_UNJUDGED;
    breaker_leave(guard->upstream->breaker, settings, guard->ticket, verdict, clock_steady_ms());
}

/* With nothing else to offer, the caller is told of the last failure, and not of a fallback's
 * limit: the upstream may be back long before that resets. */
static enum flow answer_last_failure(struct passage *passage)
{
    struct guard *guard = passage->last_failure;
    if (passage->call.refusal != OK)
        passage_restart(passage);
    passage->call.retry_after_ms = guard->closed_for_ms;
    if (guard->closed_for_ms)
        return answer_failure(passage, ERROR_UNAVAILABLE,
                              "the upstream is failing or has asked for a pause");
    if (guard->failure.cause)
        return answer_fetch_failure(passage, guard->failure.kind);
    return answer_whole(passage, guard->head.status, &guard->head.headers, SLICE(""),
                        buffer_slice(&guard->body));
}

static enum flow fall_back(struct guard *guard, struct passage *passage)
{
    struct upstream_attempt *attempt = &passage->attempt;
    passage->may_have_arrived |= attempt->fetch && fetch_was_sent(attempt->fetch);
    if (!attempt->settlement.status)
        attempt->settlement.status =
            status_info[guard->closed_for_ms ? ERROR_UNAVAILABLE
                                             : fetch_failure_status(guard->failure.kind)]
                .http;
    if (!passage_settle(passage) || passage->caller_gone)
        return FLOW_END;
    g_clear_pointer(&attempt->fetch, fetch_release);
    exchange_pause(passage->exchange);
    passage->last_failure = guard;
    passage->last_resort = answer_last_failure;
    return fallback_begin(passage, guard_on_error(passage), (struct id){0});
}

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    struct guard *guard = CONTAINER_OF(filter, struct guard, filter);
    guard->head = *head;
    guard->head_ms = guard->has_ticket ? clock_steady_ms() : 0;
    guard->is_holding = head->body_length <= HELD_MAX_BYTES &&
                        (passage->attempt.settlement.outcome == OUTCOME_FAILED
                             ? has_fallbacks(passage) && !grpc_is_call(&passage->exchange->request)
                             : failure_may_hide_in(guard->upstream, head));
    if (guard->is_holding)
        return;
    tell_breaker(guard, passage, true);
    relay_head(passage, filter->next, head);
}

static void let_go(struct guard *guard, struct passage *passage, struct piece piece)
{
    guard->is_holding = false;
    tell_breaker(guard, passage, true);
    relay_head(passage, guard->filter.next, &guard->head);
    relay_piece(passage, guard->filter.next, piece);
}

static void on_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    struct guard *guard = CONTAINER_OF(filter, struct guard, filter);
    if (!guard->is_holding) {
        relay_piece(passage, filter->next, piece);
        return;
    }
    buffer_append(&guard->body, piece.data);
    piece.data = buffer_slice(&guard->body);
    if (!piece.last && piece.data.length <= HELD_MAX_BYTES)
        return;
    enum outcome *outcome = &passage->attempt.settlement.outcome;
    if (piece.last && *outcome != OUTCOME_FAILED &&
        failure_hides_in(guard->upstream, guard->head.status, &guard->body))
        *outcome = OUTCOME_FAILED;
    if (!piece.last || *outcome != OUTCOME_FAILED || !has_fallbacks(passage)) {
        let_go(guard, passage, piece);
        return;
    }
    tell_breaker(guard, passage, true);
    passage->relayed = fall_back(guard, passage);
}

static void on_failure(struct filter *filter, struct passage *passage, struct failure failure)
{
    struct guard *guard = CONTAINER_OF(filter, struct guard, filter);
    /* An upload that stalls is the caller's doing, and must not count against the upstream. */
    if (failure.kind == FETCH_TIMED_OUT && !passage->attempt.request_sent)
        tell_breaker(guard, passage, false);
    guard->failure = failure;
    tell_breaker(guard, passage, true);
    if (passage->responded || !has_fallbacks(passage)) {
        relay_failure(passage, filter->next, failure);
        return;
    }
    passage->relayed = fall_back(guard, passage);
}

static void on_end(struct filter *filter, struct passage *passage)
{
    tell_breaker(CONTAINER_OF(filter, struct guard, filter), passage, false);
}

static bool may_send_again(struct fallbacks list)
{
    for (size_t index = 0; index < list.count; index++) {
        if (list.items[index].kind != FALLBACK_REPLY && list.items[index].kind != FALLBACK_STALE)
            return true;
    }
    return false;
}

/* Before admission, so that no hold waits for an upload. */
enum flow step_keep_body(struct passage *passage)
{
    const struct request_head *request = &passage->exchange->request;
    if (passage->body_is_whole || passage->body_was_streamed || !passage->call.facts.upstream ||
        !(may_send_again(guard_on_error(passage)) || passage->detour) || request->upgrade.length ||
        request->body_length > RESENT_MAX_BYTES || grpc_is_call(request))
        return FLOW_NEXT;
    return body_read(passage, RESENT_MAX_BYTES);
}

enum flow step_guard(struct passage *passage)
{
    const struct upstream *upstream = passage->call.facts.upstream;
    bool is_provider = upstream_has_credentials(upstream) || upstream->api != API_NONE;
    if (passage->is_preflight || !(is_provider || upstream->breaker ||
                                   upstream->safeguards.error_if.count || has_fallbacks(passage)))
        return FLOW_NEXT;
    struct guard *guard = ARENA_NEW(passage->call.arena, struct guard, 1);
    guard->filter = (struct filter){
        .on_head = on_head, .on_piece = on_piece, .on_failure = on_failure, .on_end = on_end};
    guard->upstream = upstream;
    guard->body.arena = passage->call.arena;
    int64_t wait_ms = 0;
    guard->has_ticket = upstream->breaker &&
                        breaker_enter(upstream->breaker, passage->call.admitted.steady_us / 1000,
                                      &guard->ticket, &wait_ms);
    if (upstream->breaker && !guard->has_ticket) {
        guard->closed_for_ms = wait_ms;
        return fall_back(guard, passage);
    }
    relay_add(passage, &guard->filter);
    credentials_screen(passage);
    if (is_provider || upstream->safeguards.error_if.count)
        decoding_add(passage);
    return FLOW_NEXT;
}
