#include "base/amount.h"
#include "net/http1_client.h"

static struct http1_fetch *http1_of(const struct fetch *fetch)
{
    return CONTAINER_OF(fetch, struct http1_fetch, fetch);
}

static bool was_sent(const struct fetch *base)
{
    const struct http1_fetch *fetch = http1_of(base);
    return fetch->was_sent || (fetch->on_wire && fetch->client->transport.has_sent);
}

static bool is_answered(const struct http1_fetch *fetch)
{
    return fetch->on_wire && fetch->client->reader.stage == HTTP1_AT_END;
}

static struct client *part_from_client(struct http1_fetch *fetch)
{
    struct client *client = fetch->client;
    fetch->was_sent = was_sent(&fetch->fetch);
    fetch->on_wire = false;
    fetch->client = NULL;
    client->fetch = NULL;
    return client;
}

void http1_fetch_drop_copy(struct http1_fetch *fetch)
{
    fetch->holds_copy = false;
    worker_reclaim(fetch->worker, &fetch->held);
}

static void finish(struct http1_fetch *fetch)
{
    if (fetch->client)
        client_close(part_from_client(fetch));
    http1_fetch_drop_copy(fetch);
    route_leave(&fetch->route);
}

void http1_fetch_fail(struct http1_fetch *fetch, enum fetch_failure failure, const char *cause)
{
    char text[ROUTE_CAUSE_SIZE];
    route_explain(&fetch->route, cause, text);
    bool answered = is_answered(fetch);
    finish(fetch);
    if (!answered)
        fetch->request.events->on_failure(fetch->request.context,
                                          fetch->was_sent ? failure : FETCH_UNREACHED, text);
    else if (fetch->wants_drain)
        fetch->request.events->on_drain(fetch->request.context);
}

void http1_fetch_send(struct http1_fetch *fetch)
{
    struct client *client = fetch->client;
    const struct request_head *head = fetch->request.head;
    fetch->on_wire = true;
    client->transport.has_sent = false;
    http1_reader_start(&client->reader, HTTP_RESPONSE);

    struct buffer *out = transport_output(&client->transport);
    http1_write_request(out, head, buffer_slice(&fetch->route.target->authority));
    fetch->head_length = out->length;
    transport_write(&client->transport, buffer_slice(&fetch->held));
    fetch->holds_copy = client->reused && fetch_may_repeat(&fetch->request);
    if (!fetch->holds_copy)
        http1_fetch_drop_copy(fetch);
    transport_wake(&client->transport);
}

static int use_peer(struct route *route, struct peer *peer)
{
    struct http1_fetch *fetch = CONTAINER_OF(route, struct http1_fetch, route);
    struct idler *idler = fetch->needs_fresh_connection ? NULL : peer_take_idler(peer);
    if (!idler)
        return client_connect(fetch, peer->address);
    fetch->client = CONTAINER_OF(idler, struct client, idler);
    fetch->client->fetch = fetch;
    http1_fetch_send(fetch);
    return 0;
}

static void proceed(struct chore *chore)
{
    struct http1_fetch *fetch = CONTAINER_OF(chore, struct http1_fetch, route.proceed);
    if (!route_find(&fetch->route, use_peer))
        http1_fetch_fail(fetch, FETCH_BROKEN, fetch->route.cause);
}

void http1_fetch_not_connected(struct http1_fetch *fetch, const char *cause)
{
    struct address address = fetch->client->address;
    client_close(part_from_client(fetch));
    route_rule_out(&fetch->route, address, cause);
    target_note_failure(fetch->route.target, address);
    proceed(&fetch->route.proceed);
}

void http1_fetch_unanswered(struct http1_fetch *fetch, const char *cause)
{
    struct client *client = fetch->client;
    bool never_left = client->reused && !client->transport.has_sent;
    if (!never_left && !fetch->holds_copy) {
        http1_fetch_fail(fetch, FETCH_BROKEN, cause);
        return;
    }
    if (!fetch->holds_copy)
        buffer_append(worker_lend(fetch->worker, &fetch->held),
                      slice_skip(transport_unsent(&client->transport), fetch->head_length));
    /* Only a kept connection earns a second try, so there is no third. */
    fetch->needs_fresh_connection = true;
    client_close(part_from_client(fetch));
    proceed(&fetch->route.proceed);
}

static void abort_fetch(struct route *route)
{
    http1_fetch_fail(CONTAINER_OF(route, struct http1_fetch, route), FETCH_BROKEN,
                     "Stint is stopping");
}

static bool write_piece(struct fetch *base, struct piece piece)
{
    struct http1_fetch *fetch = http1_of(base);
    if (!fetch->route.pool)
        return true;
    struct transport *transport = fetch->on_wire ? &fetch->client->transport : NULL;
    if (transport && fetch->held.length + piece.data.length > RESEND_BODY_LIMIT)
        http1_fetch_drop_copy(fetch);
    bool holds = !transport || fetch->holds_copy;
    http1_write_piece(&fetch->writer, piece, transport,
                      holds ? worker_lend(fetch->worker, &fetch->held) : NULL);
    if (transport && fetch->tunnel && piece.last)
        transport_end_output(transport);
    if (transport && (piece.last || fetch->awaits_continue))
        transport_wake(transport); /* Another time limit applies from here. */
    fetch->awaits_continue = false;

    bool has_room = piece.last || (transport ? transport_has_room(transport)
                                             : fetch->held.length < TRANSPORT_OUTPUT_LIMIT);
    fetch->wants_drain |= !has_room;
    return has_room;
}

static void set_paused(struct fetch *base, bool paused)
{
    struct http1_fetch *fetch = http1_of(base);
    if (fetch->paused == paused)
        return;
    fetch->paused = paused;
    fetch->resumed_ms = worker_now(fetch->worker);
    if (fetch->on_wire)
        transport_wake(&fetch->client->transport);
}

/* Ours must expire before the origin's, or requests would cross its close. */
static int64_t keep_for_ms(const struct http1_fetch *fetch)
{
    int64_t ours_ms = fetch->route.pool->origin->settings.keepalive_ms;
    int64_t theirs_ms = fetch->answer_terms.idle_ms;
    return theirs_ms ? MIN(ours_ms, theirs_ms - MIN(theirs_ms / 2, SECOND_MS)) : ours_ms;
}

static bool can_keep_client(const struct http1_fetch *fetch)
{
    if (!is_answered(fetch) || !fetch->writer.complete || !fetch->answer_terms.keep_alive)
        return false;
    const struct transport *transport = &fetch->client->transport;
    return !transport->hung_up && transport_unsent(transport).length == 0 &&
           !fetch->route.pool->retired && keep_for_ms(fetch) > 0;
}

static void release(struct fetch *base)
{
    struct http1_fetch *fetch = http1_of(base);
    if (can_keep_client(fetch) &&
        target_keep_idler(fetch->route.target, fetch->client->address, &fetch->client->idler)) {
        struct client *client = part_from_client(fetch);
        client->reused = true;
        deadline_set(fetch->worker, &client->deadline,
                     amount_add(worker_now(fetch->worker), keep_for_ms(fetch)));
    }
    finish(fetch);
}

static struct http1_writer request_writer(int64_t length)
{
    if (length == LENGTH_UNKNOWN)
        return http1_writer_for(HTTP1_CHUNKED, length);
    if (length > 0)
        return http1_writer_for(HTTP1_COUNTED, length);
    return (struct http1_writer){.framing = HTTP1_NO_BODY, .complete = true};
}

struct fetch *http1_fetch_start(struct worker *worker, const struct fetch_request *request)
{
    static const struct fetch_operations operations = {write_piece, set_paused, was_sent, release};
    struct http1_fetch *fetch = arena_allocate(request->arena, sizeof *fetch);
    *fetch = (struct http1_fetch){
        .fetch.operations = &operations,
        .request = *request,
        .worker = worker,
        .route = {.proceed.run = proceed, .abort = abort_fetch},
        .writer = request_writer(request->head->body_length),
        .awaits_continue = request->head->expects_continue,
    };
    route_enter(&fetch->route, request->origin, worker, request->arena);
    if (!route_find(&fetch->route, use_peer))
        worker_defer(worker, &fetch->route.proceed); /* To report it from the loop. */
    return &fetch->fetch;
}
