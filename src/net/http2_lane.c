#include "net/http2_wire.h"

static void wake_wire(const struct http2_lane *lane)
{
    if (lane->wire)
        transport_wake(&lane->wire->transport);
}

struct slice http2_lane_take_head(struct http2_lane *lane, struct arena *arena)
{
    struct slice heads = backlog_slice(&lane->heads);
    if (heads.length == 0)
        return heads;
    const char *end = memmem(heads.data, heads.length, "\r\n\r\n", strlen("\r\n\r\n"));
    struct slice head =
        arena_copy(arena, slice_take(heads, (size_t)(end - heads.data) + strlen("\r\n\r\n")));
    backlog_drop(lane->worker, &lane->heads, head.length);
    return head;
}

static void give_window(struct http2_lane *lane, size_t count)
{
    if (!lane->wire || lane->input_ended)
        return;
    nghttp2_session *session = lane->wire->session;
    nghttp2_session_consume_stream(session, lane->id, count);
    if (!lane->widened)
        nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, lane->id, HTTP2_WINDOW);
    lane->widened = true;
    wake_wire(lane);
}

bool http2_lane_give_body(struct http2_lane *lane, void (*on_body)(void *, struct piece),
                          void *context)
{
    struct piece piece = {.data = backlog_slice(&lane->input), .last = lane->input_ended};
    /* The final byte of a stated length belongs to the last piece. */
    if (!piece.last && piece.data.length && (int64_t)piece.data.length == lane->input_left)
        piece.data.length--;
    if (lane->input_taken || lane->fault.status != OK || (!piece.data.length && !piece.last))
        return false;

    struct arena scratch = {0};
    struct headers trailers;
    bool valid = !lane->trailers.length || http1_parse_trailers(buffer_slice(&lane->trailers),
                                                                &scratch, &trailers, &lane->fault);
    if (valid) {
        piece.trailers = lane->trailers.length ? &trailers : NULL;
        lane->input_taken = piece.last;
        lane->input_left -= (int64_t)piece.data.length;
        give_window(lane, piece.data.length);
        on_body(context, piece);
        backlog_drop(lane->worker, &lane->input, piece.data.length);
    }
    arena_free(&scratch);
    return true;
}

void http2_lane_discard(struct http2_lane *lane)
{
    size_t count = backlog_slice(&lane->input).length;
    if (count)
        give_window(lane, count);
    backlog_drop(lane->worker, &lane->input, count);
}

static bool has_room(const struct http2_lane *lane)
{
    return backlog_slice(&lane->output).length < TRANSPORT_OUTPUT_LIMIT;
}

static void offer_output(struct http2_lane *lane)
{
    if (lane->wire)
        nghttp2_session_resume_data(lane->wire->session, lane->id);
    wake_wire(lane);
    http2_lane_wake(lane);
}

bool http2_lane_write(struct http2_lane *lane, struct piece piece)
{
    if (lane->output_ended)
        return true;
    if (backlog_slice(&lane->output).length == 0)
        lane->sent_ms = worker_now(lane->worker);
    if (lane->output_left >= 0) {
        REQUIRE(piece.data.length <= (size_t)lane->output_left);
        lane->output_left -= (int64_t)piece.data.length;
    }
    if (piece.data.length)
        buffer_append(backlog_open(lane->worker, &lane->output), piece.data);
    if (piece.trailers && piece.trailers->count)
        lane->last_fields = http2_trailer_fields(&lane->last_arena, piece.trailers);
    lane->output_ended = piece.last;
    lane->output_cut = piece.last && lane->output_left > 0;
    lane->wants_drain = !piece.last && (lane->wants_drain || !has_room(lane));
    offer_output(lane);
    return piece.last || has_room(lane);
}

bool http2_lane_take_drain(struct http2_lane *lane)
{
    if (!lane->wants_drain || !has_room(lane))
        return false;
    lane->wants_drain = false;
    return true;
}

void http2_lane_cut(struct http2_lane *lane)
{
    if (lane->output_ended)
        return;
    lane->output_ended = lane->output_cut = true;
    offer_output(lane);
}

void http2_lane_reset(struct http2_lane *lane, uint32_t error)
{
    if (!lane->wire || lane->was_reset)
        return;
    lane->was_reset = true;
    nghttp2_submit_rst_stream(lane->wire->session, NGHTTP2_FLAG_NONE, lane->id, error);
    wake_wire(lane);
}

/* Says how much the next DATA frame holds. The wire copies it straight to its transport. */
static ssize_t measure_frame(nghttp2_session *session, int32_t id, G_GNUC_UNUSED uint8_t *space,
                             size_t room, uint32_t *flags, nghttp2_data_source *source,
                             G_GNUC_UNUSED void *wire)
{
    const struct http2_lane *lane = source->ptr;
    size_t waiting = backlog_slice(&lane->output).length;
    if (waiting == 0 && lane->output_cut)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (waiting == 0 && !lane->output_ended)
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (waiting > room || !lane->output_ended || lane->output_cut)
        return (ssize_t)MIN(waiting, room);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (lane->last_fields.count) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (nghttp2_submit_trailer(session, id, lane->last_fields.items, lane->last_fields.count))
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return (ssize_t)waiting;
}

nghttp2_data_provider http2_lane_provider(struct http2_lane *lane)
{
    return (nghttp2_data_provider){.source.ptr = lane, .read_callback = measure_frame};
}

void http2_lane_finish(struct http2_lane *lane)
{
    REQUIRE(!lane->wire);
    link_remove(&lane->turn.link);
    backlog_clear(lane->worker, &lane->heads);
    backlog_clear(lane->worker, &lane->input);
    backlog_clear(lane->worker, &lane->output);
    worker_reclaim(lane->worker, &lane->trailers);
    arena_free(&lane->last_arena);
}
