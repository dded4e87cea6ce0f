/* A turn is a series of steps, as in http1_server.c. A stream that is reset in the same read that
 * opened it is gone before its first turn, and so never reaches a handler. */
#include "base/amount.h"
#include "net/grpc.h"
#include "net/http2_server.h"

struct http2_exchange {
    struct http2_lane lane;
    struct shard *shard;
    struct exchange_slot *slot; /* NULL unless a handler still has a part in the stream. */
    struct deadline deadline;
    int64_t resumed_ms;
    bool begun;
    bool is_head;
    bool awaits_continue;
    bool continued;
    bool reading; /* The handler wants the body. */
    bool responded;
    bool is_grpc_stream;
};

static struct http2_exchange *carrier_of(struct exchange *exchange)
{
    return exchange_slot(exchange)->carrier;
}

static struct exchange *detach(struct http2_exchange *carrier)
{
    struct exchange_slot *slot = carrier->slot;
    carrier->slot = NULL;
    slot->operations = NULL;
    return &slot->exchange;
}

static void inform(struct exchange *exchange, const struct response_head *head)
{
    struct http2_exchange *carrier = carrier_of(exchange);
    struct http2_wire *wire = carrier->lane.wire;
    bool is_continue = head->status == 100;
    if (!wire || carrier->responded ||
        (is_continue ? carrier->continued : !transport_has_room(&wire->transport)))
        return;
    carrier->continued |= is_continue;
    struct arena scratch = {0};
    struct http2_fields fields = http2_response_fields(&scratch, head, (struct slice){0});
    nghttp2_submit_headers(wire->session, NGHTTP2_FLAG_NONE, carrier->lane.id, NULL, fields.items,
                           fields.count, NULL);
    arena_free(&scratch);
    transport_wake(&wire->transport);
}

static void set_paused(struct exchange *exchange, bool paused)
{
    struct http2_exchange *carrier = carrier_of(exchange);
    if (carrier->reading == !paused)
        return;
    carrier->reading = !paused;
    carrier->resumed_ms = worker_now(exchange->worker);
    if (!paused && carrier->awaits_continue)
        inform(exchange, &(struct response_head){.status = 100});
    http2_lane_wake(&carrier->lane);
}

static void write_head(struct http2_exchange *carrier, struct arena *arena,
                       const struct response_head *head)
{
    struct http2_lane *lane = &carrier->lane;
    bool has_body =
        !http1_is_bodiless(head->status, carrier->is_head) && length_has_body(head->body_length);
    carrier->responded = true;
    lane->output_left = head->body_length;
    lane->output_ended = !has_body;
    lane->sent_ms = worker_now(lane->worker);
    if (!lane->wire)
        return;
    struct http2_fields fields = http2_response_fields(arena, head, worker_date(lane->worker));
    nghttp2_data_provider provider = http2_lane_provider(lane);
    if (nghttp2_submit_response(lane->wire->session, lane->id, fields.items, fields.count,
                                has_body ? &provider : NULL) != 0)
        http2_lane_reset(lane, NGHTTP2_INTERNAL_ERROR);
    transport_wake(&lane->wire->transport);
}

static void respond(struct exchange *exchange, const struct response_head *head)
{
    struct http2_exchange *carrier = carrier_of(exchange);
    REQUIRE(!carrier->responded && head->status != 101);
    carrier->is_grpc_stream = !carrier->lane.input_ended && grpc_is_content(&head->headers);
    write_head(carrier, &exchange->arena, head);
}

static bool write_piece(struct exchange *exchange, struct piece piece)
{
    struct http2_exchange *carrier = carrier_of(exchange);
    REQUIRE(carrier->responded);
    bool has_room = http2_lane_write(&carrier->lane, piece);
    if (piece.last && carrier->lane.input_taken)
        detach(carrier);
    return has_room;
}

static void release(struct exchange *exchange)
{
    struct http2_exchange *carrier = carrier_of(exchange);
    detach(carrier);
    http2_lane_wake(&carrier->lane);
}

static bool report_gone(struct http2_exchange *carrier)
{
    if (!carrier->slot)
        return false;
    struct exchange *exchange = detach(carrier);
    exchange->events->on_gone(exchange->context);
    return true;
}

static void refuse(struct http2_exchange *carrier, struct http1_fault fault)
{
    carrier->begun = true;
    if (!carrier->responded) {
        struct arena scratch = {0};
        struct response_head head;
        struct slice body = http1_fault_answer(fault, &scratch, &head);
        carrier->shard->malformed++;
        write_head(carrier, &scratch, &head);
        http2_lane_write(&carrier->lane, (struct piece){.data = body, .last = true});
        arena_free(&scratch);
    }
    report_gone(carrier);
}

/* llhttp makes this check for HTTP/1, and nghttp2 makes only part of it. */
static bool check_ascii(struct slice text, struct http1_fault *fault)
{
    for (size_t index = 0; index < text.length; index++) {
        if (!g_ascii_isgraph(text.data[index]))
            return http1_refuse(fault, ERROR_INVALID, "The target has a byte that must be escaped");
    }
    return true;
}

static void begin_exchange(struct http2_exchange *carrier)
{
    static const struct exchange_operations operations = {set_paused, inform, respond, write_piece,
                                                          release};
    struct http2_lane *lane = &carrier->lane;
    struct exchange_slot *slot = shard_take_slot(carrier->shard);
    struct exchange *exchange = &slot->exchange;
    struct request_head *request = &exchange->request;
    struct http1_terms terms;
    struct http1_fault fault;
    if (!http1_parse_request(http2_lane_take_head(lane, &exchange->arena), &exchange->arena,
                             request, &terms, &fault) ||
        !check_ascii(request->path, &fault) || !check_ascii(request->query, &fault)) {
        shard_recycle_slot(slot);
        refuse(carrier, fault);
        return;
    }
    request->version = SLICE("2");
    lane->input_left = request->body_length;
    lane->input_taken = terms.framing == HTTP1_NO_BODY;
    carrier->begun = true;
    carrier->is_head = slice_equal(request->method, SLICE("HEAD"));
    carrier->awaits_continue = request->expects_continue;
    carrier->slot = slot;
    shard_present(slot, &CONTAINER_OF(lane->wire, struct http2_caller, wire)->address, &operations,
                  carrier);
}

/* A caller that is still sending after its whole answer is told to stop, but not at once: curl
 * takes a reset that arrives with the answer for a failure. */
static int64_t linger_deadline(const struct http2_exchange *carrier)
{
    const struct http2_lane *lane = &carrier->lane;
    if (carrier->slot || !lane->end_sent || lane->was_reset)
        return NEVER_MS;
    return lane->sent_ms + (carrier->is_grpc_stream ? 0 : LINGER_QUIET_MS);
}

/* The handler is done. */
static void wind_up(struct http2_exchange *carrier)
{
    struct http2_lane *lane = &carrier->lane;
    http2_lane_discard(lane);
    if (!carrier->responded)
        http2_lane_reset(lane, NGHTTP2_INTERNAL_ERROR);
    else if (linger_deadline(carrier) <= worker_now(lane->worker))
        http2_lane_reset(lane, NGHTTP2_NO_ERROR);
    else
        http2_lane_cut(lane);
}

static bool step(struct http2_exchange *carrier)
{
    struct http2_lane *lane = &carrier->lane;
    if (!lane->wire)
        return report_gone(carrier);
    if (carrier->begun && !carrier->slot) {
        wind_up(carrier);
        return false;
    }
    if (lane->fault.status != OK) {
        refuse(carrier, lane->fault);
        return true;
    }
    if (!carrier->begun) {
        if (lane->has_final_head)
            begin_exchange(carrier);
        return carrier->begun;
    }
    struct exchange *exchange = &carrier->slot->exchange;
    if (http2_lane_take_drain(lane)) {
        exchange->events->on_drain(exchange->context);
        return true;
    }
    return carrier->reading &&
           http2_lane_give_body(lane, exchange->events->on_body, exchange->context);
}

static int64_t read_deadline(const struct http2_exchange *carrier)
{
    const struct http2_lane *lane = &carrier->lane;
    const struct shared_timeouts *timeouts = carrier->shard->timeouts;
    if (!carrier->begun)
        return amount_add(lane->received_ms, timeouts->head_ms);
    if (!carrier->slot)
        return linger_deadline(carrier);
    /* Either side of a gRPC stream may be silent for as long as the other keeps it alive. */
    bool expecting = carrier->reading && !lane->input_taken;
    return expecting && !carrier->is_grpc_stream
               ? amount_add(MAX(lane->received_ms, carrier->resumed_ms), timeouts->body_ms)
               : NEVER_MS;
}

static int64_t send_deadline(const struct http2_exchange *carrier)
{
    const struct http2_lane *lane = &carrier->lane;
    bool waiting = backlog_slice(&lane->output).length || (lane->output_ended && !lane->end_sent);
    return waiting && !lane->was_reset
               ? amount_add(lane->sent_ms, carrier->shard->timeouts->send_ms)
               : NEVER_MS;
}

static void take_turn(struct chore *chore)
{
    struct http2_exchange *carrier = CONTAINER_OF(chore, struct http2_exchange, lane.turn);
    while (step(carrier))
        continue;
    if (carrier->lane.wire) {
        int64_t read_ms = read_deadline(carrier);
        int64_t send_ms = send_deadline(carrier);
        deadline_set(carrier->lane.worker, &carrier->deadline, MIN(read_ms, send_ms));
        return;
    }
    deadline_cancel(&carrier->deadline);
    http2_lane_finish(&carrier->lane);
    g_free(carrier);
}

static void time_out(struct deadline *deadline)
{
    struct http2_exchange *carrier = CONTAINER_OF(deadline, struct http2_exchange, deadline);
    int64_t now_ms = worker_now(carrier->lane.worker);
    if (send_deadline(carrier) <= now_ms) {
        http2_lane_reset(&carrier->lane, NGHTTP2_CANCEL);
        report_gone(carrier);
    } else if (read_deadline(carrier) <= now_ms) {
        const char *cause =
            carrier->begun ? "The body stopped arriving" : "The head did not arrive in time";
        refuse(carrier, (struct http1_fault){ERROR_REQUEST_TIMEOUT, cause});
    }
    http2_lane_wake(&carrier->lane);
}

struct http2_lane *http2_exchange_create(struct http2_wire *wire)
{
    struct http2_exchange *carrier = g_new0(struct http2_exchange, 1);
    carrier->shard = CONTAINER_OF(wire, struct http2_caller, wire)->shard;
    carrier->lane.worker = carrier->shard->worker;
    carrier->lane.turn.run = take_turn;
    carrier->deadline.expire = time_out;
    return &carrier->lane;
}
