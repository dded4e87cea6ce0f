#include "net/http2_wire.h"

enum {
    FRAME_HEAD_SIZE = 9,
    /* Each lane has its own window, so the connection's need not hold anything back. */
    WIRE_WINDOW = 1 << 30,
    /* Past this, a header block is not even decoded for the sake of a 431. */
    BLOCK_SIZE_LIMIT = 4 * HEAD_SIZE_LIMIT,
    /* Frames that wait because the peer is not reading. */
    QUEUE_LIMIT = 16 * HTTP2_STREAM_LIMIT,

    FRAME_BURST = 1000,
    RESET_BURST = 2 * HTTP2_STREAM_LIMIT,
    REFILL_EVERY_MS = 10,
    /* What a peer has good reason to send around a head, and around a DATA frame. */
    FRAMES_PER_HEAD = 8,
    FRAMES_PER_DATA = 4,
};

static nghttp2_session_callbacks *callbacks;
static nghttp2_option *options;

static struct slice text_of(const uint8_t *data, size_t length)
{
    return (struct slice){(const char *)data, length};
}

static struct http2_lane *lane_of(const struct http2_wire *wire, int32_t id)
{
    return nghttp2_session_get_stream_user_data(wire->session, id);
}

static void break_off(struct http2_wire *wire, uint32_t error, const char *fault)
{
    if (wire->fault)
        return;
    wire->fault = fault;
    nghttp2_session_terminate_session(wire->session, error);
}

static void spend(struct http2_wire *wire, struct http2_allowance *allowance, int64_t burst)
{
    int64_t now_ms = worker_now(wire->transport.worker);
    int64_t earned = (now_ms - allowance->refilled_ms) / REFILL_EVERY_MS;
    allowance->refilled_ms += earned * REFILL_EVERY_MS;
    allowance->spent -= CLAMP(allowance->spent, 0, earned);
    if (++allowance->spent > burst)
        break_off(wire, NGHTTP2_ENHANCE_YOUR_CALM, "too many frames that do no work");
}

void http2_wire_add(struct http2_wire *wire, struct http2_lane *lane, int32_t id)
{
    lane->wire = wire;
    lane->id = id;
    lane->received_ms = lane->sent_ms = worker_now(lane->worker);
    list_append(&wire->lanes, &lane->link);
    wire->lane_count++;
    http2_lane_wake(lane);
}

static void remove_lane(struct http2_wire *wire, struct http2_lane *lane, uint32_t error)
{
    link_remove(&lane->link);
    wire->lane_count--;
    lane->wire = NULL;
    lane->error = error;
    http2_lane_wake(lane);
}

static int on_begin_frame(nghttp2_session *session, G_GNUC_UNUSED const nghttp2_frame_hd *head,
                          void *context)
{
    struct http2_wire *wire = context;
    spend(wire, &wire->frames, FRAME_BURST);
    if (nghttp2_session_get_outbound_queue_size(session) > QUEUE_LIMIT)
        break_off(wire, NGHTTP2_ENHANCE_YOUR_CALM, "it asks for frames and does not read them");
    return wire->fault ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2_wire *wire = context;
    http2_block_clear(&wire->block, wire->transport.worker);
    if (wire->create_lane && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        struct http2_lane *lane = wire->create_lane(wire);
        nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, lane);
        http2_wire_add(wire, lane, frame->hd.stream_id);
    }
    return 0;
}

static int on_header(G_GNUC_UNUSED nghttp2_session *session,
                     G_GNUC_UNUSED const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length,
                     G_GNUC_UNUSED uint8_t flags, void *context)
{
    struct http2_wire *wire = context;
    http2_block_add(&wire->block, wire->transport.worker, text_of(name, name_length),
                    text_of(value, value_length));
    if (wire->block.size > BLOCK_SIZE_LIMIT)
        break_off(wire, NGHTTP2_ENHANCE_YOUR_CALM, "a head is far too large");
    return wire->fault ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static void store_block(struct http2_wire *wire, struct http2_lane *lane, bool ends)
{
    const struct http2_block *block = &wire->block;
    if (lane->has_final_head) {
        if (block->size > TRAILER_SIZE_LIMIT)
            lane->fault = http1_trailers_too_large;
        else
            http2_block_spell_trailers(block, worker_lend(lane->worker, &lane->trailers));
        return;
    }
    lane->has_final_head =
        !slice_starts_with(buffer_slice(&block->parts[HTTP2_STATUS]), SLICE("1"));
    lane->ended_with_head = ends;
    if (block->size > HEAD_SIZE_LIMIT)
        lane->fault = http1_head_too_large;
    else if (wire->create_lane)
        http2_block_spell_request(block, !ends, backlog_open(lane->worker, &lane->heads));
    else if (lane->has_final_head || backlog_slice(&lane->heads).length < HEAD_SIZE_LIMIT)
        http2_block_spell_response(block, backlog_open(lane->worker, &lane->heads));
}

static bool is_content(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
}

static int on_frame_received(G_GNUC_UNUSED nghttp2_session *session, const nghttp2_frame *frame,
                             void *context)
{
    struct http2_wire *wire = context;
    wire->greeted |= frame->hd.type == NGHTTP2_SETTINGS;
    wire->pong |= frame->hd.type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK);
    struct http2_lane *lane = is_content(frame) ? lane_of(wire, frame->hd.stream_id) : NULL;
    if (!lane)
        return 0;
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (frame->hd.type == NGHTTP2_HEADERS) {
        store_block(wire, lane, ends);
        http2_block_clear(&wire->block, lane->worker);
        lane->received_ms = worker_now(lane->worker);
    }
    lane->input_ended |= ends;
    http2_lane_wake(lane);
    return 0;
}

static int on_data(nghttp2_session *session, G_GNUC_UNUSED uint8_t flags, int32_t id,
                   const uint8_t *data, size_t length, void *context)
{
    struct http2_wire *wire = context;
    struct http2_lane *lane = lane_of(wire, id);
    nghttp2_session_consume_connection(session, length);
    wire->frames.spent -= FRAMES_PER_DATA;
    if (lane) {
        buffer_append(backlog_open(lane->worker, &lane->input), text_of(data, length));
        lane->received_ms = worker_now(lane->worker);
        http2_lane_wake(lane);
    }
    return 0;
}

static int send_data(G_GNUC_UNUSED nghttp2_session *session, G_GNUC_UNUSED nghttp2_frame *frame,
                     const uint8_t *head, size_t length, nghttp2_data_source *source, void *context)
{
    struct http2_wire *wire = context;
    struct http2_lane *lane = source->ptr;
    struct buffer *out = transport_output(&wire->transport);
    buffer_append(out, text_of(head, FRAME_HEAD_SIZE));
    buffer_append(out, slice_take(backlog_slice(&lane->output), length));
    backlog_drop(lane->worker, &lane->output, length);
    return transport_has_room(&wire->transport) ? 0 : NGHTTP2_ERR_PAUSE;
}

static int on_frame_sent(G_GNUC_UNUSED nghttp2_session *session, const nghttp2_frame *frame,
                         void *context)
{
    struct http2_wire *wire = context;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code && !wire->fault)
        wire->fault = nghttp2_http2_strerror(frame->goaway.error_code);
    struct http2_lane *lane = is_content(frame) ? lane_of(wire, frame->hd.stream_id) : NULL;
    if (!lane)
        return 0;
    wire->frames.spent -= frame->hd.type == NGHTTP2_DATA ? FRAMES_PER_DATA : FRAMES_PER_HEAD;
    if (!lane->head_sent && wire->resets.spent > 0)
        wire->resets.spent--;
    lane->head_sent = true;
    lane->end_sent |= frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    lane->sent_ms = worker_now(lane->worker);
    http2_lane_wake(lane);
    return 0;
}

/* nghttp2 closes the stream of a request that it cannot send, but not of any other head. */
static int on_frame_unsent(G_GNUC_UNUSED nghttp2_session *session, const nghttp2_frame *frame,
                           G_GNUC_UNUSED int error, void *context)
{
    struct http2_lane *lane = is_content(frame) ? lane_of(context, frame->hd.stream_id) : NULL;
    if (lane && frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        http2_lane_reset(lane, NGHTTP2_INTERNAL_ERROR);
    return 0;
}

/* A reset counts whichever side sent it, since a caller can provoke ours. */
static int on_stream_closed(G_GNUC_UNUSED nghttp2_session *session, int32_t id, uint32_t error,
                            void *context)
{
    struct http2_wire *wire = context;
    struct http2_lane *lane = lane_of(wire, id);
    if (!lane)
        return 0;
    remove_lane(wire, lane, error);
    if (wire->create_lane && !lane->head_sent)
        spend(wire, &wire->resets, RESET_BURST);
    return 0;
}

static void prepare(void)
{
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0);
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send_data);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_unsent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, BLOCK_SIZE_LIMIT);
    /* Its own limit would also count callers that leave a streamed answer early. */
    nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
}

void http2_wire_start(struct http2_wire *wire)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    list_start(&wire->lanes);
    nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_STREAM_LIMIT},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HEAD_SIZE_LIMIT},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_session **session = &wire->session;
    REQUIRE((wire->create_lane
                 ? nghttp2_session_server_new2(session, callbacks, wire, options)
                 : nghttp2_session_client_new2(session, callbacks, wire, options)) == 0);
    REQUIRE(nghttp2_submit_settings(*session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) ==
            0);
    nghttp2_session_set_local_window_size(*session, NGHTTP2_FLAG_NONE, 0, WIRE_WINDOW);
}

void http2_wire_receive(struct http2_wire *wire, struct slice *input)
{
    ssize_t result = 0;
    if (input->length && !wire->fault)
        result =
            nghttp2_session_mem_recv(wire->session, (const uint8_t *)input->data, input->length);
    *input = (struct slice){0};
    bool flooded = result == NGHTTP2_ERR_FLOODED || result == NGHTTP2_ERR_TOO_MANY_CONTINUATIONS;
    if (result < 0)
        break_off(wire, flooded ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR,
                  nghttp2_strerror((int)result));
}

void http2_wire_send(struct http2_wire *wire)
{
    struct transport *transport = &wire->transport;
    while (transport_has_room(transport)) {
        const uint8_t *data = NULL;
        ssize_t length = nghttp2_session_mem_send(wire->session, &data);
        if (length < 0)
            break_off(wire, NGHTTP2_INTERNAL_ERROR, nghttp2_strerror((int)length));
        if (length <= 0)
            return;
        buffer_append(transport_output(transport), text_of(data, (size_t)length));
    }
}

bool http2_wire_is_spent(const struct http2_wire *wire)
{
    return wire->fault || (!nghttp2_session_want_read(wire->session) &&
                           !nghttp2_session_want_write(wire->session));
}

void http2_wire_drop_lanes(struct http2_wire *wire)
{
    while (!list_is_empty(&wire->lanes))
        remove_lane(wire, CONTAINER_OF(wire->lanes.next, struct http2_lane, link),
                    NGHTTP2_CONNECT_ERROR);
    g_clear_pointer(&wire->session, nghttp2_session_del);
    http2_block_clear(&wire->block, wire->transport.worker);
}

void http2_wire_close(struct http2_wire *wire)
{
    http2_wire_drop_lanes(wire);
    transport_close(&wire->transport);
}
