/* A turn is a series of steps. Each looks at the state afresh, calls the handler at most once and
 * last, and returns whether another step may find work. So a handler may do anything in an event,
 * and pipelined requests are a loop rather than a recursion. */
#include "net/http1_server.h"

#include "net/http2_server.h"

/* In a drain. A new connection's request is on its way, and clients do not send such a one again.
 */
enum { FIRST_REQUEST_GRACE_MS = 1000 };

static void report_gone(struct caller *caller)
{
    if (!caller->slot)
        return;
    struct exchange *exchange = caller_detach(caller);
    exchange->events->on_gone(exchange->context);
}

static void close_now(struct caller *caller)
{
    deadline_cancel(&caller->deadline);
    transport_close(&caller->transport);
    report_gone(caller);
    shard_leave(caller->shard, &caller->member);
}

static bool close_gently(struct caller *caller)
{
    caller->closing = true;
    caller->round.must_close = true;
    report_gone(caller);
    return true;
}

static bool refuse(struct caller *caller, struct http1_fault fault)
{
    caller->round.must_close = true;
    if (!caller->round.responded) {
        caller->shard->malformed++;
        caller_write_fault(caller, fault);
    }
    return close_gently(caller);
}

static bool step_closing(struct caller *caller, struct slice *input)
{
    struct transport *transport = &caller->transport;
    struct caller_round *round = &caller->round;
    round->must_close |= input->length > 0;
    *input = (struct slice){0};
    transport_flush(transport);
    if (transport_unsent(transport).length)
        return false;
    if (round->abortive && round->writer.complete) {
        round->abortive = false;
        transport_set_abortive(transport, false);
    }
    bool lingers = round->must_close && !round->abortive && !transport->ended;
    if (lingers || (transport->tls && !round->abortive)) {
        transport_end_output(transport);
        transport_flush(transport);
    }
    if (!lingers)
        close_now(caller);
    return false;
}

static bool begin_exchange(struct caller *caller, struct slice text)
{
    struct exchange_slot *slot = shard_take_slot(caller->shard);
    struct exchange *exchange = &slot->exchange;
    struct request_head *request = &exchange->request;
    struct caller_round *round = &caller->round;
    struct http1_fault fault;
    if (!http1_parse_request(arena_copy(&exchange->arena, text), &exchange->arena, request,
                             &round->terms, &fault)) {
        shard_recycle_slot(slot);
        return refuse(caller, fault);
    }
    round->is_head = slice_equal(request->method, SLICE("HEAD"));
    round->awaits_continue = request->expects_continue;
    if (round->terms.framing == HTTP1_NO_BODY)
        caller->reader.stage = HTTP1_AT_END;
    else
        http1_reader_expect(&caller->reader, round->terms.framing, request->body_length);

    caller->slot = slot;
    caller->has_served = true;
    caller->wait = WAIT_NONE;
    shard_present(slot, &caller->address, &http1_exchange_operations, caller);
    return true;
}

static bool switch_to_http2(struct caller *caller, struct slice input)
{
    deadline_cancel(&caller->deadline);
    link_remove(&caller->member.link);
    http2_serve(caller->shard, &caller->transport, input, &caller->address);
    return false;
}

static bool step_head(struct caller *caller, struct slice *input)
{
    if (!caller->has_served && slice_starts_with(*input, HTTP2_PREFACE_START))
        return switch_to_http2(caller, *input);
    if (!transport_has_room(&caller->transport))
        return false;
    struct slice text;
    enum http1_result result = http1_read_head(&caller->reader, input, &text);
    if (result == HTTP1_FOUND)
        return begin_exchange(caller, text);
    if (result == HTTP1_FAULTY)
        return refuse(caller, caller->reader.fault);
    if (input->length && caller->transport.ended)
        return refuse(caller, (struct http1_fault){ERROR_INVALID,
                                                   "The connection closed before the head ended"});
    bool is_idle_in_drain = caller->shard->draining && caller->has_served;
    caller->closing = !input->length && (caller->transport.ended || is_idle_in_drain);
    return caller->closing;
}

/* With no handler, the piece is dropped. */
static bool step_body(struct caller *caller, struct slice *input)
{
    struct arena scratch = {0};
    struct piece piece;
    enum http1_result result =
        http1_read_piece(&caller->reader, input, caller->transport.ended, &scratch, &piece);
    if (result == HTTP1_FAULTY) {
        refuse(caller, caller->reader.fault);
    } else if (result == HTTP1_FOUND && caller->slot) {
        struct exchange *exchange = &caller->slot->exchange;
        if (piece.last && caller->round.writer.complete)
            caller_detach(caller);
        exchange->events->on_body(exchange->context, piece);
    }
    arena_free(&scratch);
    return result != HTTP1_NEEDS_INPUT;
}

static bool step_exchange(struct caller *caller, struct slice *input)
{
    struct caller_round *round = &caller->round;
    if (round->wants_drain && transport_has_room(&caller->transport)) {
        struct exchange *exchange = &caller->slot->exchange;
        round->wants_drain = false;
        exchange->events->on_drain(exchange->context);
        return true;
    }
    if (round->reading && caller->reader.stage != HTTP1_AT_END)
        return step_body(caller, input);
    return caller->transport.hung_up && !round->tunnel && close_gently(caller);
}

/* The handler is done; the connection is readied for another request, or closed. */
static bool step_aftermath(struct caller *caller, struct slice *input)
{
    struct caller_round *round = &caller->round;
    bool request_read = caller->reader.stage == HTTP1_AT_END;
    if (!round->writer.complete || round->must_close || round->discarded > HTTP1_DISCARD_LIMIT)
        return close_gently(caller);
    if (!round->terms.keep_alive) {
        round->must_close = !request_read;
        caller->closing = true;
        return true;
    }
    if (request_read) {
        *round = (struct caller_round){0};
        http1_reader_start(&caller->reader, HTTP_REQUEST);
        return true;
    }
    size_t before = input->length;
    bool progressed = step_body(caller, input);
    round->discarded += before - input->length;
    return progressed;
}

void http1_refuse_socket(int descriptor, struct http1_fault fault)
{
    struct arena scratch = {0};
    struct buffer out = {.arena = &scratch};
    struct response_head head;
    struct slice body = http1_fault_answer(fault, &scratch, &head);
    http1_write_response(&out, &head, &(struct http1_terms){.framing = HTTP1_COUNTED},
                         (struct slice){0});
    buffer_append(&out, body);
    send(descriptor, out.data, out.length, MSG_NOSIGNAL);
    arena_free(&scratch);
}

static bool step(struct caller *caller, struct slice *input)
{
    if (caller->transport.failure) {
        if (caller->transport.failure == tls_plain_http)
            http1_refuse_socket(
                caller->transport.descriptor,
                (struct http1_fault){ERROR_INVALID, "This port speaks TLS: use https://"});
        close_now(caller);
        return false;
    }
    if (caller->closing)
        return step_closing(caller, input);
    if (caller->slot)
        return step_exchange(caller, input);
    if (caller->reader.stage != HTTP1_AT_HEAD)
        return step_aftermath(caller, input);
    return step_head(caller, input);
}

static enum caller_wait current_wait(const struct caller *caller, bool has_input)
{
    const struct caller_round *round = &caller->round;
    if (caller->slot) {
        bool may_be_quiet = round->tunnel && !round->writer.complete;
        bool expecting = round->reading && caller->reader.stage != HTTP1_AT_END;
        return expecting && !may_be_quiet ? WAIT_BODY : WAIT_NONE;
    }
    if (caller->transport.blocked)
        return WAIT_NONE;
    if (caller->closing)
        return WAIT_CLOSE;
    if (caller->reader.stage != HTTP1_AT_HEAD)
        return WAIT_BODY;
    if (has_input)
        return WAIT_HEAD;
    return caller->has_served ? WAIT_NEXT : WAIT_FIRST;
}

static int64_t read_deadline(const struct caller *caller)
{
    const struct shared_timeouts *timeouts = caller->shard->timeouts;
    int64_t since_ms = caller->wait_since_ms;
    int64_t heard_ms = MAX(since_ms, caller->transport.received_ms);
    switch (caller->wait) {
    case WAIT_FIRST:
        return amount_add(since_ms, caller->shard->draining
                                        ? MIN(timeouts->head_ms, FIRST_REQUEST_GRACE_MS)
                                        : timeouts->head_ms);
    case WAIT_HEAD:
        return amount_add(since_ms, timeouts->head_ms);
    case WAIT_NEXT:
        return amount_add(since_ms, timeouts->idle_ms);
    case WAIT_BODY:
        return amount_add(heard_ms, timeouts->body_ms);
    case WAIT_CLOSE:
        return MIN(heard_ms + LINGER_QUIET_MS, since_ms + LINGER_LIMIT_MS);
    case WAIT_NONE:
        break;
    }
    return NEVER_MS;
}

static void keep_time(struct caller *caller, bool has_input)
{
    enum caller_wait wait = current_wait(caller, has_input);
    /* A head's time runs from its first byte, whatever empty lines come and go before it. */
    bool same_head = caller->wait == WAIT_HEAD && (wait == WAIT_FIRST || wait == WAIT_NEXT);
    if (wait != caller->wait && !same_head) {
        caller->wait = wait;
        caller->wait_since_ms = worker_now(caller->shard->worker);
    }
    int64_t read_ms = read_deadline(caller);
    int64_t send_ms = shard_send_deadline(caller->shard, &caller->transport);
    deadline_set(caller->shard->worker, &caller->deadline, MIN(read_ms, send_ms));
}

static void take_turn(struct transport *transport, struct slice *input)
{
    struct caller *caller = CONTAINER_OF(transport, struct caller, transport);
    while (step(caller, input))
        continue;
    if (!transport->closed)
        keep_time(caller, input->length > 0);
}

static void time_out(struct deadline *deadline)
{
    struct caller *caller = CONTAINER_OF(deadline, struct caller, deadline);
    int64_t now_ms = worker_now(caller->shard->worker);
    bool stalled = shard_send_deadline(caller->shard, &caller->transport) <= now_ms;
    if (!stalled && read_deadline(caller) > now_ms) { /* It has moved since its last turn. */
        transport_wake(&caller->transport);
        return;
    }
    if (stalled)
        transport_set_abortive(&caller->transport, true); /* Frees the kernel's copy too. */
    if (stalled || (caller->wait != WAIT_HEAD && caller->wait != WAIT_BODY)) {
        close_now(caller);
        return;
    }
    const char *cause =
        caller->wait == WAIT_HEAD ? "The head did not arrive in time" : "The body stopped arriving";
    refuse(caller, (struct http1_fault){ERROR_REQUEST_TIMEOUT, cause});
    transport_wake(&caller->transport);
}

static void free_caller(struct transport *transport)
{
    g_free(CONTAINER_OF(transport, struct caller, transport));
}

/* A request that has reached the socket is still served. */
static void drain(struct shard_member *member)
{
    transport_wake_with_input(&CONTAINER_OF(member, struct caller, member)->transport);
}

static void cut(struct shard_member *member)
{
    struct caller *caller = CONTAINER_OF(member, struct caller, member);
    transport_flush(&caller->transport);
    close_now(caller);
}

void http1_serve(struct shard *shard, int descriptor, SSL *tls, struct address peer)
{
    static const struct transport_events events = {take_turn, free_caller};
    struct caller *caller = g_new0(struct caller, 1);
    caller->shard = shard;
    caller->address = (struct caller_address){.peer = peer, .secure = tls != NULL};
    caller->deadline.expire = time_out;
    caller->member = (struct shard_member){.drain = drain, .cut = cut};
    list_append(&shard->members, &caller->member.link);

    struct buffer text = {0};
    address_append(worker_lend(shard->worker, &text), peer);
    caller->address.text_length =
        g_strlcpy(caller->address.text, buffer_text(&text), sizeof caller->address.text);
    worker_reclaim(shard->worker, &text);

    http1_reader_start(&caller->reader, HTTP_REQUEST);
    transport_adopt(&caller->transport, shard->worker, descriptor, tls, &events);
    keep_time(caller, false);
    if (shard->draining)
        drain(&caller->member);
}
