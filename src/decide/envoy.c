#include "decide/envoy.h"

#include "decide/doors.h"
#include "decide/grpc_unary.h"
#include "meter/leasing.h"

#define METHOD "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"

struct inquiry {
    struct exchange *exchange;
    struct lease *lease;
    struct asker asker;
    struct buffer body;
    const Envoy__Request *request;
    struct later_try later;
};

static void end(void *context)
{
    struct inquiry *inquiry = context;
    timer_stop(&inquiry->later.timer);
    g_clear_pointer(&inquiry->lease, lease_drop);
    exchange_release(inquiry->exchange);
}

static void fail(struct inquiry *inquiry, enum grpc_status status, const char *cause)
{
    grpc_reply_status(inquiry->exchange, NULL, status, slice_of(cause));
    end(inquiry);
}

/* Ends the inquiry if it returns false. */
static bool identify(struct inquiry *inquiry)
{
    static _Atomic int64_t logged_ns;
    struct asker *asker = &inquiry->asker;
    g_clear_pointer(&inquiry->lease, lease_drop);
    inquiry->lease = source_lease(meter_source(asker->meter), worker_index(asker->worker));
    asker->policy = inquiry->lease->policy;
    asker->principal = (struct principal){.name = SLICE("envoy"), .role = ROLE_DECIDE_ONLY};
    struct slice token = token_in(&inquiry->exchange->request.headers);
    struct problem problem;
    if ((!token.length && asker->policy->site->settings.envoy.auth == ENVOY_AUTH_NONE) ||
        asker_identify(asker, token, &problem) == OK)
        return true;
    /* By default Envoy then lets every call through, and says little about it. */
    if (log_due(&logged_ns, MINUTE_MS))
        log_message(LOG_WARNING, "envoy_refused", "%.*s: %s",
                    SLICE_PRINT(inquiry->exchange->peer_text), problem.message);
    fail(inquiry, grpc_status_for_http(status_info[problem.status].http), problem.message);
    return false;
}

/* False if it is to be tried again. */
static bool decide(struct inquiry *inquiry, struct asker asker)
{
    asker.now_ms = meter_now(asker.meter).time_ms;
    const Envoy__Response *response =
        envoy_decide(&asker, inquiry->request, leasing_may_try_later(&inquiry->later));
    if (response)
        grpc_reply(inquiry->exchange, &response->base);
    else
        leasing_try_later(asker.worker, &inquiry->later);
    return response != NULL;
}

/* In an arena of its own, so that the tries do not add up. */
static void decide_again(struct timer *timer)
{
    struct inquiry *inquiry = CONTAINER_OF(timer, struct inquiry, later.timer);
    struct arena arena = {0};
    struct asker asker = inquiry->asker;
    asker.arena = &arena;
    if (decide(inquiry, asker))
        end(inquiry);
    arena_free(&arena);
}

static void answer(struct inquiry *inquiry)
{
    struct asker *asker = &inquiry->asker;
    ProtobufCMessage *message = NULL;
    const char *cause = NULL;
    enum grpc_status status = grpc_unpack(buffer_slice(&inquiry->body), &envoy__request__descriptor,
                                          asker->arena, &message, &cause);
    const Envoy__Request *request = (const Envoy__Request *)message;
    if (status != GRPC_OK) {
        fail(inquiry, status, cause);
    } else if (request->n_descriptors == 0) {
        fail(inquiry, GRPC_INVALID_ARGUMENT, "a request needs a descriptor");
    } else if (request->n_descriptors > ENVOY_DESCRIPTORS_MAX) {
        fail(inquiry, GRPC_RESOURCE_EXHAUSTED, "a request can have at most 64 descriptors");
    } else {
        inquiry->request = request;
        inquiry->later.timer.fire = decide_again;
        if (decide(inquiry, *asker))
            end(inquiry);
    }
}

static void on_body(void *context, struct piece piece)
{
    struct inquiry *inquiry = context;
    const struct asker *asker = &inquiry->asker;
    if (inquiry->body.length + piece.data.length > GRPC_BODY_LIMIT) {
        fail(inquiry, GRPC_RESOURCE_EXHAUSTED, "a request can have at most 256 KiB");
        return;
    }
    buffer_append(&inquiry->body, piece.data);
    if (piece.last &&
        (source_is_current(meter_source(asker->meter), asker->policy) || identify(inquiry)))
        answer(inquiry);
}

static void on_drain(G_GNUC_UNUSED void *context)
{
}

static void take_in(struct inquiry *inquiry)
{
    const struct request_head *request = &inquiry->exchange->request;
    if (!slice_equal(request->method, SLICE("POST")) || !slice_equal(request->path, SLICE(METHOD)))
        fail(inquiry, GRPC_UNIMPLEMENTED, "the only method here is " METHOD);
    else if (length_has_body(request->body_length))
        exchange_resume(inquiry->exchange);
    else
        answer(inquiry);
}

static void on_request(void *context, struct exchange *exchange)
{
    static const struct exchange_events events = {on_body, on_drain, end};
    const struct doors *doors = context;
    struct inquiry *inquiry = arena_allocate(&exchange->arena, sizeof *inquiry);
    *inquiry = (struct inquiry){
        .exchange = exchange,
        .asker = {.meter = doors->meter,
                  .identifier = doors->identifier,
                  .worker = exchange->worker,
                  .arena = &exchange->arena},
        .body.arena = &exchange->arena,
    };
    exchange->events = &events;
    exchange->context = inquiry;
    if (!grpc_is_call(&exchange->request)) {
        exchange_reply(exchange, 415, NULL, SLICE("text/plain"),
                       SLICE("This port takes only gRPC calls from Envoy, over HTTP/2.\n"));
        end(inquiry);
    } else if (identify(inquiry)) {
        take_in(inquiry);
    }
}

struct service doors_envoy_service(struct doors *doors)
{
    return (struct service){.on_request = on_request, .context = doors};
}
