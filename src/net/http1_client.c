/* A turn is a series of steps, as in http1_server.c. An event may release the fetch and even start
 * another on this connection, so it is the last thing that a step does. */
#include "net/http1_client.h"

#include "base/amount.h"

void client_close(struct client *client)
{
    peer_forget_idler(&client->idler);
    deadline_cancel(&client->deadline);
    transport_close(&client->transport);
}

static const char *closing_cause(const struct transport *transport)
{
    return transport->failure ? transport->failure : "the connection closed with no whole answer";
}

static bool step_connecting(struct client *client)
{
    if (client->transport.failure) {
        http1_fetch_not_connected(client->fetch, client->transport.failure);
    } else if (client->transport.established) {
        target_note_success(client->fetch->route.target, client->address);
        http1_fetch_send(client->fetch);
        return true;
    }
    return false;
}

/* There may be any number of these, so they stay out of the request's arena. */
static void take_interim_head(struct client *client, struct slice text)
{
    struct http1_fetch *fetch = client->fetch;
    struct arena scratch = {0};
    struct response_head head;
    struct http1_terms terms;
    struct http1_fault fault;
    if (http1_parse_response(text, fetch->request.head, &scratch, &head, &terms, &fault)) {
        fetch->awaits_continue &= head.status != 100;
        http1_reader_start(&client->reader, HTTP_RESPONSE);
        fetch->request.events->on_inform(fetch->request.context, &head);
    } else {
        http1_fetch_fail(fetch, FETCH_BROKEN, fault.cause);
    }
    arena_free(&scratch);
}

static void take_final_head(struct client *client, struct slice text)
{
    struct http1_fetch *fetch = client->fetch;
    struct arena *arena = fetch->request.arena;
    struct response_head *head = arena_allocate(arena, sizeof *head);
    struct http1_fault fault;
    if (!http1_parse_response(arena_copy(arena, text), fetch->request.head, arena, head,
                              &fetch->answer_terms, &fault)) {
        http1_fetch_fail(fetch, FETCH_BROKEN, fault.cause);
        return;
    }
    fetch->tunnel = head->status == 101;
    if (fetch->tunnel)
        fetch->writer = http1_writer_for(HTTP1_UNTIL_CLOSE, 0);
    http1_reader_expect(&client->reader, fetch->answer_terms.framing, head->body_length);
    fetch->request.events->on_head(fetch->request.context, head);
}

static bool step_head(struct client *client, struct slice *input)
{
    struct http1_fetch *fetch = client->fetch;
    struct transport *transport = &client->transport;
    /* What a kept connection says before it is asked is a farewell, and no answer to us. */
    bool unasked = client->reused && !transport->has_sent && input->length;
    if (unasked || (transport->ended && !fetch->heard && !input->length)) {
        http1_fetch_unanswered(fetch, closing_cause(transport));
        return false;
    }
    if (input->length) {
        fetch->heard = true;
        http1_fetch_drop_copy(fetch);
    }
    struct slice text;
    enum http1_result result = http1_read_head(&client->reader, input, &text);
    int status = client->reader.parser.status_code;
    if (result == HTTP1_FOUND && status < 200 && status != 101)
        take_interim_head(client, text);
    else if (result == HTTP1_FOUND)
        take_final_head(client, text);
    else if (result == HTTP1_FAULTY)
        http1_fetch_fail(fetch, FETCH_BROKEN, client->reader.fault.cause);
    else if (transport->ended)
        http1_fetch_fail(fetch, FETCH_BROKEN, closing_cause(transport));
    return result == HTTP1_FOUND;
}

static bool step_body(struct client *client, struct slice *input)
{
    struct http1_fetch *fetch = client->fetch;
    struct transport *transport = &client->transport;
    struct arena scratch = {0};
    struct piece piece;
    enum http1_result result = http1_read_piece(
        &client->reader, input, transport->ended && !transport->truncated, &scratch, &piece);
    if (result == HTTP1_FOUND) {
        if (piece.last && input->length)
            fetch->answer_terms.keep_alive = false;
        fetch->request.events->on_body(fetch->request.context, piece);
    } else if (result == HTTP1_FAULTY) {
        http1_fetch_fail(fetch, FETCH_BROKEN, client->reader.fault.cause);
    } else if (transport->ended) {
        http1_fetch_fail(fetch, FETCH_BROKEN, closing_cause(transport));
    }
    arena_free(&scratch);
    return result == HTTP1_FOUND;
}

static bool step(struct client *client, struct slice *input)
{
    struct http1_fetch *fetch = client->fetch;
    struct transport *transport = &client->transport;
    if (!fetch) {
        if (input->length || transport->hung_up)
            client_close(client);
        return false;
    }
    if (!fetch->on_wire)
        return step_connecting(client);
    if (fetch->wants_drain && transport_has_room(transport)) {
        fetch->wants_drain = false;
        fetch->request.events->on_drain(fetch->request.context);
        return true;
    }
    if (client->reader.stage == HTTP1_AT_HEAD)
        return step_head(client, input);
    if (client->reader.stage != HTTP1_AT_END)
        return !fetch->paused && step_body(client, input);
    if (input->length || transport->failure || (transport->hung_up && !fetch->tunnel))
        http1_fetch_fail(fetch, FETCH_BROKEN, closing_cause(transport));
    return false;
}

static bool awaits_answer(const struct client *client)
{
    return client->reader.stage == HTTP1_AT_HEAD && client->fetch->writer.complete &&
           !client->transport.blocked;
}

/* No limit runs while it is our own side that has stopped sending or reading. */
static int64_t fetch_deadline(const struct client *client)
{
    const struct http1_fetch *fetch = client->fetch;
    const struct transport *transport = &client->transport;
    const struct origin_settings *settings = &fetch->route.pool->origin->settings;
    if (awaits_answer(client))
        return amount_add(transport->sent_ms, settings->answer_ms);
    bool their_move = !fetch->paused;
    if (client->reader.stage == HTTP1_AT_HEAD)
        their_move = transport->blocked || fetch->awaits_continue;
    else if (client->reader.stage == HTTP1_AT_END)
        their_move = transport->blocked;
    int64_t moved_ms = MAX(transport->sent_ms, transport->received_ms);
    return their_move ? amount_add(MAX(moved_ms, fetch->resumed_ms), settings->silence_ms)
                      : NEVER_MS;
}

static void take_turn(struct transport *transport, struct slice *input)
{
    struct client *client = CONTAINER_OF(transport, struct client, transport);
    while (!transport->closed && step(client, input))
        continue;
    if (!transport->closed && client->fetch && client->fetch->on_wire)
        deadline_set(transport->worker, &client->deadline, fetch_deadline(client));
}

static void time_out(struct deadline *deadline)
{
    struct client *client = CONTAINER_OF(deadline, struct client, deadline);
    struct worker *worker = client->transport.worker;
    if (!client->fetch)
        client_close(client);
    else if (!client->fetch->on_wire)
        http1_fetch_not_connected(client->fetch, "no connection in time");
    else if (fetch_deadline(client) > worker_now(worker)) /* Sending moves it without a turn. */
        deadline_set(worker, deadline, fetch_deadline(client));
    else
        http1_fetch_fail(client->fetch, FETCH_TIMED_OUT,
                         awaits_answer(client) ? "no answer in time" : "silent for too long");
}

static void close_idler(struct idler *idler)
{
    client_close(CONTAINER_OF(idler, struct client, idler));
}

static void free_client(struct transport *transport)
{
    g_free(CONTAINER_OF(transport, struct client, transport));
}

int client_connect(struct http1_fetch *fetch, struct address address)
{
    static const struct transport_events events = {take_turn, free_client};
    const struct origin *origin = fetch->route.pool->origin;
    struct client *client = g_new0(struct client, 1);
    int error = route_connect(&fetch->route, address, &client->transport, &events);
    if (error) {
        g_free(client);
        return error;
    }
    client->fetch = fetch;
    client->address = address;
    client->idler.close = close_idler;
    client->deadline.expire = time_out;
    deadline_set(fetch->worker, &client->deadline,
                 amount_add(worker_now(fetch->worker), origin->settings.connect_ms));
    fetch->client = client;
    return 0;
}
