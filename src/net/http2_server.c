#include "net/http2_server.h"

#include "base/amount.h"

/* How long a caller that has been told of a drain may go on starting streams, if it ignores the
 * ping that follows. */
enum { WARNING_MS = 1000 };

static void close_now(struct http2_caller *caller)
{
    deadline_cancel(&caller->deadline);
    http2_wire_close(&caller->wire);
    shard_leave(caller->shard, &caller->member);
}

static void enter(struct http2_caller *caller, unsigned stage)
{
    caller->stage = stage;
    caller->stage_ms = worker_now(caller->shard->worker);
}

/* The first GOAWAY refuses nothing, so that requests already on their way are served. */
static void warn(struct http2_caller *caller)
{
    nghttp2_submit_shutdown_notice(caller->wire.session);
    nghttp2_submit_ping(caller->wire.session, NGHTTP2_FLAG_NONE, NULL);
    caller->wire.pong = false;
    enter(caller, HTTP2_WARNED);
}

static void refuse_new_streams(struct http2_caller *caller)
{
    nghttp2_session *session = caller->wire.session;
    nghttp2_submit_goaway(session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session), NGHTTP2_NO_ERROR, NULL,
                          0);
    enter(caller, HTTP2_FINISHING);
}

/* When the present stage ends by itself. */
static int64_t stage_deadline(const struct http2_caller *caller)
{
    const struct shared_timeouts *timeouts = caller->shard->timeouts;
    const struct transport *transport = &caller->wire.transport;
    switch (caller->stage) {
    case HTTP2_SERVING:
        return amount_add(caller->idle_ms,
                          caller->has_served ? timeouts->idle_ms : timeouts->head_ms);
    case HTTP2_WARNED:
        return caller->stage_ms + WARNING_MS;
    case HTTP2_FINISHING:
        return NEVER_MS;
    case HTTP2_CLOSING:
        break;
    }
    int64_t since_ms = MAX(caller->stage_ms, transport->sent_ms);
    return transport->blocked ? NEVER_MS
                              : MIN(MAX(since_ms, transport->received_ms) + LINGER_QUIET_MS,
                                    since_ms + LINGER_LIMIT_MS);
}

static void converse(struct http2_caller *caller, struct slice *input)
{
    struct http2_wire *wire = &caller->wire;
    int64_t now_ms = worker_now(caller->shard->worker);
    http2_wire_receive(wire, input);
    if (wire->lane_count) {
        caller->has_served = true;
        caller->idle_ms = NEVER_MS;
    }
    bool is_due = stage_deadline(caller) <= now_ms;
    if (caller->stage == HTTP2_SERVING && (is_due || caller->shard->draining))
        warn(caller);
    else if (caller->stage == HTTP2_WARNED && (is_due || wire->pong))
        refuse_new_streams(caller);
    http2_wire_send(wire);
    if (wire->lane_count == 0)
        caller->idle_ms = MIN(caller->idle_ms, now_ms);
    if (http2_wire_is_spent(wire) || wire->transport.ended) {
        caller->shard->malformed += wire->fault != NULL;
        http2_wire_drop_lanes(wire);
        transport_end_output(&wire->transport);
        enter(caller, HTTP2_CLOSING);
    }
}

static void take_turn(struct transport *transport, struct slice *input)
{
    struct http2_caller *caller = CONTAINER_OF(transport, struct http2_caller, wire.transport);
    if (caller->stage != HTTP2_CLOSING)
        converse(caller, input);
    *input = (struct slice){0};
    bool is_over = false;
    if (caller->stage == HTTP2_CLOSING) {
        transport_flush(transport);
        is_over = (transport->ended && !transport->blocked) ||
                  stage_deadline(caller) <= worker_now(transport->worker);
    }
    int64_t stalled_ms = shard_send_deadline(caller->shard, transport);
    if (stalled_ms <= worker_now(transport->worker)) {
        transport_set_abortive(transport, true); /* Frees the kernel's copy too. */
        is_over = true;
    }
    if (is_over || transport->failure)
        close_now(caller);
    else
        deadline_set(transport->worker, &caller->deadline, MIN(stalled_ms, stage_deadline(caller)));
}

static void time_out(struct deadline *deadline)
{
    transport_wake(&CONTAINER_OF(deadline, struct http2_caller, deadline)->wire.transport);
}

static void free_caller(struct transport *transport)
{
    g_free(CONTAINER_OF(transport, struct http2_caller, wire.transport));
}

static void drain(struct shard_member *member)
{
    transport_wake(&CONTAINER_OF(member, struct http2_caller, member)->wire.transport);
}

static void cut(struct shard_member *member)
{
    struct http2_caller *caller = CONTAINER_OF(member, struct http2_caller, member);
    if (caller->stage != HTTP2_CLOSING)
        http2_wire_send(&caller->wire);
    transport_flush(&caller->wire.transport);
    close_now(caller);
}

void http2_serve(struct shard *shard, struct transport *transport, struct slice input,
                 const struct caller_address *address)
{
    static const struct transport_events events = {take_turn, free_caller};
    struct http2_caller *caller = g_new0(struct http2_caller, 1);
    caller->shard = shard;
    caller->address = *address;
    caller->idle_ms = worker_now(shard->worker);
    caller->deadline.expire = time_out;
    caller->member = (struct shard_member){.drain = drain, .cut = cut};
    list_append(&shard->members, &caller->member.link);
    caller->wire.create_lane = http2_exchange_create;
    transport_take_over(&caller->wire.transport, transport, input, &events);
    http2_wire_start(&caller->wire);
}
