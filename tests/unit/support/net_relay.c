#include "support/net_relay.h"

#include "net/fetch.h"

struct relay {
    struct exchange *exchange;
    struct fetch *fetch;
    bool responded;
};

static void end(void *context)
{
    struct relay *relay = context;
    fetch_release(relay->fetch);
    exchange_release(relay->exchange);
}

static void forward_request_piece(void *context, struct piece piece)
{
    struct relay *relay = context;
    if (!fetch_write(relay->fetch, piece))
        exchange_pause(relay->exchange);
}

static void resume_answer(void *context)
{
    fetch_resume(((struct relay *)context)->fetch);
}

static void forward_interim(void *context, const struct response_head *head)
{
    exchange_inform(((struct relay *)context)->exchange, head);
}

static void forward_head(void *context, struct response_head *head)
{
    struct relay *relay = context;
    relay->responded = true;
    exchange_respond(relay->exchange, head);
}

static void forward_answer_piece(void *context, struct piece piece)
{
    struct relay *relay = context;
    if (!exchange_write(relay->exchange, piece))
        fetch_pause(relay->fetch);
    if (piece.last)
        end(relay);
}

static void resume_request(void *context)
{
    exchange_resume(((struct relay *)context)->exchange);
}

static void fail(void *context, enum fetch_failure failure, const char *cause)
{
    static const char *const kinds[] = {"unreached", "timed out", "broken"};
    struct relay *relay = context;
    struct arena *arena = &relay->exchange->arena;
    if (!relay->responded)
        exchange_reply(relay->exchange, 502, NULL, SLICE("text/plain"),
                       arena_format(arena, "%s: %s\n", kinds[failure], cause));
    end(relay);
}

void relay_request(void *origin, struct exchange *exchange)
{
    static const struct exchange_events from_caller = {forward_request_piece, resume_answer, end};
    static const struct fetch_events from_origin = {forward_interim, forward_head,
                                                    forward_answer_piece, resume_request, fail};
    if (slice_equal(exchange->request.path, SLICE("/local"))) {
        exchange_reply(exchange, 429, NULL, SLICE("text/plain"), SLICE("refused\n"));
        exchange_release(exchange);
        return;
    }
    struct relay *relay = ARENA_NEW(&exchange->arena, struct relay, 1);
    relay->exchange = exchange;
    exchange->events = &from_caller;
    exchange->context = relay;
    struct fetch_request request = {
        .origin = origin,
        .head = &exchange->request,
        .arena = &exchange->arena,
        .may_resend = true,
        .events = &from_origin,
        .context = relay,
    };
    relay->fetch = fetch_start(exchange->worker, &request);
    exchange_resume(exchange);
}
