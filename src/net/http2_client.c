#include "net/http2_client.h"

#include "base/amount.h"

#define NOT_HTTP2 "it does not speak HTTP/2"

static const struct origin_settings *settings_of(const struct http2_client *client)
{
    return &client->route.pool->origin->settings;
}

bool http2_client_has_room(const struct http2_client *client)
{
    nghttp2_session *session = client->wire.session;
    size_t allowed =
        nghttp2_session_get_remote_settings(session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return !client->retired && nghttp2_session_check_request_allowed(session) &&
           client->wire.lane_count + client->waiter_count < MIN(allowed, HTTP2_STREAM_LIMIT);
}

static void withdraw_if_full(struct http2_client *client)
{
    if (!http2_client_has_room(client))
        peer_forget_idler(&client->idler);
}

void http2_client_wait(struct http2_client *client, struct http2_waiter *waiter)
{
    waiter->client = client;
    list_append(&client->waiters, &waiter->link);
    client->waiter_count++;
    withdraw_if_full(client);
}

void http2_waiter_leave(struct http2_waiter *waiter)
{
    if (!link_is_listed(&waiter->link))
        return;
    link_remove(&waiter->link);
    waiter->client->waiter_count--;
}

void http2_client_submit(struct http2_client *client, struct http2_lane *lane,
                         struct http2_fields head, bool has_body)
{
    nghttp2_data_provider provider = http2_lane_provider(lane);
    int32_t id = nghttp2_submit_request(client->wire.session, NULL, head.items, head.count,
                                        has_body ? &provider : NULL, lane);
    REQUIRE(id > 0); /* A connection with room has numbers left. */
    http2_wire_add(&client->wire, lane, id);
    client->idle_ms = NEVER_MS;
    withdraw_if_full(client);
    transport_wake(&client->wire.transport);
}

void http2_client_retire(struct http2_client *client)
{
    client->retired = true;
    peer_forget_idler(&client->idler);
    transport_wake(&client->wire.transport);
}

static void resume_waiters(struct http2_client *client, const char *cause)
{
    client->waiter_count = 0;
    for (struct link *link; (link = list_shift(&client->waiters));) {
        struct http2_waiter *waiter = CONTAINER_OF(link, struct http2_waiter, link);
        waiter->resume(waiter, client, cause);
    }
}

static void close_client(struct http2_client *client, const char *cause)
{
    peer_forget_idler(&client->idler);
    deadline_cancel(&client->deadline);
    resume_waiters(client, cause);
    http2_wire_close(&client->wire);
    route_leave(&client->route);
}

static void give_up(struct http2_client *client, const char *cause)
{
    target_note_failure(client->route.target, client->address);
    close_client(client, cause);
}

static void await_settings(struct http2_client *client)
{
    struct http2_wire *wire = &client->wire;
    const struct transport *transport = &wire->transport;
    if (!wire->greeted && (wire->fault || transport->ended)) {
        give_up(client, transport->established ? NOT_HTTP2 : transport->failure);
    } else if (wire->greeted) {
        client->ready = true;
        client->waiter_count = 0;
        if (!http2_client_has_room(client) && !client->retired) {
            give_up(client, "it takes no streams");
            return;
        }
        target_note_success(client->route.target, client->address);
        withdraw_if_full(client);
        resume_waiters(client, NULL);
    }
}

static void offer_room(struct http2_client *client)
{
    client->retired |= client->route.pool->retired;
    withdraw_if_full(client);
    if (http2_client_has_room(client) && !link_is_listed(&client->idler.link) &&
        !target_keep_idler(client->route.target, client->address, &client->idler))
        client->retired = true;
}

static void take_turn(struct transport *transport, struct slice *input)
{
    struct http2_client *client = CONTAINER_OF(transport, struct http2_client, wire.transport);
    struct http2_wire *wire = &client->wire;
    http2_wire_receive(wire, input);
    if (!transport->hung_up)
        http2_wire_send(wire);
    if (!client->ready)
        await_settings(client);
    if (transport->closed || !client->ready)
        return;

    int64_t now_ms = worker_now(transport->worker);
    if (wire->lane_count == 0)
        client->idle_ms = MIN(client->idle_ms, now_ms);
    client->retired |= transport->hung_up;
    offer_room(client);
    int64_t close_ms =
        amount_add(client->idle_ms, client->retired ? 0 : settings_of(client)->keepalive_ms);
    if (transport->blocked)
        close_ms = MIN(close_ms, amount_add(transport->sent_ms, settings_of(client)->silence_ms));
    if (close_ms > now_ms && !transport->ended && !http2_wire_is_spent(wire)) {
        deadline_set(transport->worker, &client->deadline, close_ms);
        return;
    }
    if (!transport->hung_up) {
        nghttp2_session_terminate_session(wire->session, NGHTTP2_NO_ERROR);
        http2_wire_send(wire);
        transport_flush(transport);
    }
    close_client(client, NULL);
}

static void time_out(struct deadline *deadline)
{
    struct http2_client *client = CONTAINER_OF(deadline, struct http2_client, deadline);
    if (client->ready)
        transport_wake(&client->wire.transport);
    else
        give_up(client, client->wire.transport.established ? NOT_HTTP2 : "no connection in time");
}

static void close_idler(struct idler *idler)
{
    http2_client_retire(CONTAINER_OF(idler, struct http2_client, idler));
}

static void abort_client(struct route *route)
{
    close_client(CONTAINER_OF(route, struct http2_client, route), "Stint is stopping");
}

static void free_client(struct transport *transport)
{
    g_free(CONTAINER_OF(transport, struct http2_client, wire.transport));
}

static int connect_to(const struct route *route, struct peer *peer, struct http2_client **out)
{
    static const struct transport_events events = {take_turn, free_client};
    struct worker *worker = route->pool->worker;
    struct http2_client *client = g_new0(struct http2_client, 1);
    int error = route_connect(route, peer->address, &client->wire.transport, &events);
    if (error) {
        g_free(client);
        return error;
    }
    client->route.abort = abort_client;
    route_accompany(&client->route, route);
    client->address = peer->address;
    client->idler.close = close_idler;
    client->idle_ms = NEVER_MS;
    client->deadline.expire = time_out;
    list_start(&client->waiters);
    http2_wire_start(&client->wire);
    peer_keep_idler(peer, &client->idler);
    deadline_set(worker, &client->deadline,
                 amount_add(worker_now(worker), settings_of(client)->connect_ms));
    *out = client;
    return 0;
}

int http2_client_find(const struct route *route, struct peer *peer, struct http2_client **out)
{
    while (!list_is_empty(&peer->idlers)) {
        struct http2_client *client =
            CONTAINER_OF(peer->idlers.next, struct http2_client, idler.link);
        if (http2_client_has_room(client)) {
            *out = client;
            return 0;
        }
        peer_forget_idler(&client->idler);
    }
    return connect_to(route, peer, out);
}
