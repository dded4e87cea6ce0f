/* A turn is a series of steps, as in http1_server.c. The fetch lives on the heap, because its
 * stream may have to outlast the request's arena. */
#include "base/amount.h"
#include "net/http2_client.h"

/* An origin may refuse a stream unread when it is restarting, or has just lowered its limit. */
enum { RESEND_LIMIT = 3 };

struct http2_fetch {
    struct fetch fetch;
    struct fetch_request request;
    struct route route; /* Left once the starter is to hear no more. */
    struct http2_waiter waiter;
    struct deadline deadline;
    struct buffer copy; /* Of the body so far, while it might be sent again. */
    int64_t resumed_ms;
    int resends;
    bool has_stream; /* Open or closed. */
    bool on_used_connection;
    bool holds_copy;
    bool was_sent; /* In an earlier attempt. */
    bool awaits_continue;
    bool has_head;
    bool paused;
    bool released;
    struct http2_lane lane;
};

static struct http2_fetch *http2_of(const struct fetch *fetch)
{
    return CONTAINER_OF(fetch, struct http2_fetch, fetch);
}

static bool was_refused(const struct http2_lane *lane)
{
    return !lane->wire && lane->error == NGHTTP2_REFUSED_STREAM && !lane->has_final_head;
}

static bool was_sent(const struct fetch *base)
{
    const struct http2_fetch *fetch = http2_of(base);
    return fetch->was_sent || (fetch->lane.head_sent && !was_refused(&fetch->lane));
}

static void drop_copy(struct http2_fetch *fetch)
{
    fetch->holds_copy = false;
    worker_reclaim(fetch->lane.worker, &fetch->copy);
}

static void finish(struct http2_fetch *fetch)
{
    http2_waiter_leave(&fetch->waiter);
    http2_lane_reset(&fetch->lane, NGHTTP2_CANCEL);
    deadline_cancel(&fetch->deadline);
    drop_copy(fetch);
    route_leave(&fetch->route);
}

static void fail(struct http2_fetch *fetch, enum fetch_failure failure, const char *cause)
{
    char text[ROUTE_CAUSE_SIZE];
    route_explain(&fetch->route, cause, text);
    finish(fetch);
    if (!fetch->lane.input_taken)
        fetch->request.events->on_failure(
            fetch->request.context, was_sent(&fetch->fetch) ? failure : FETCH_UNREACHED, text);
    else if (fetch->lane.wants_drain)
        fetch->request.events->on_drain(fetch->request.context);
}

static void submit(struct http2_fetch *fetch, struct http2_client *client)
{
    const struct target *target = fetch->route.target;
    const struct request_head *head = fetch->request.head;
    fetch->has_stream = true;
    http2_client_submit(client, &fetch->lane,
                        http2_request_fields(fetch->request.arena, head,
                                             buffer_slice(&target->authority),
                                             target->endpoint->secure),
                        length_has_body(head->body_length));
}

static int use_peer(struct route *route, struct peer *peer)
{
    struct http2_fetch *fetch = CONTAINER_OF(route, struct http2_fetch, route);
    struct http2_client *client = NULL;
    int error = http2_client_find(route, peer, &client);
    if (error)
        return error;
    fetch->on_used_connection = client->ready;
    if (client->ready)
        submit(fetch, client);
    else
        http2_client_wait(client, &fetch->waiter);
    return 0;
}

static void proceed(struct chore *chore)
{
    struct http2_fetch *fetch = CONTAINER_OF(chore, struct http2_fetch, route.proceed);
    if (!route_find(&fetch->route, use_peer))
        fail(fetch, FETCH_BROKEN, fetch->route.cause);
}

static void resume(struct http2_waiter *waiter, struct http2_client *client, const char *cause)
{
    struct http2_fetch *fetch = CONTAINER_OF(waiter, struct http2_fetch, waiter);
    if (cause)
        route_rule_out(&fetch->route, client->address, cause);
    if (!cause && http2_client_has_room(client))
        submit(fetch, client);
    else
        worker_defer(fetch->lane.worker, &fetch->route.proceed);
}

static bool may_resend(const struct http2_fetch *fetch)
{
    const struct http2_lane *lane = &fetch->lane;
    if (fetch->resends == RESEND_LIMIT)
        return false;
    if (!lane->head_sent)
        return true;
    bool crossed_a_close = lane->error == NGHTTP2_CONNECT_ERROR && fetch->on_used_connection &&
                           !fetch->was_sent && fetch_may_repeat(&fetch->request);
    return fetch->holds_copy && (was_refused(lane) || crossed_a_close);
}

static void resend(struct http2_fetch *fetch)
{
    struct http2_lane *lane = &fetch->lane;
    fetch->was_sent = was_sent(&fetch->fetch);
    fetch->resends++;
    fetch->has_stream = false;
    if (lane->head_sent) {
        backlog_clear(lane->worker, &lane->output);
        buffer_append(backlog_open(lane->worker, &lane->output), buffer_slice(&fetch->copy));
    }
    lane->head_sent = lane->end_sent = lane->was_reset = false;
    proceed(&fetch->route.proceed);
}

static void take_close(struct http2_fetch *fetch)
{
    const struct http2_lane *lane = &fetch->lane;
    if (may_resend(fetch)) {
        resend(fetch);
        return;
    }
    g_autofree char *reset =
        g_strconcat("the stream was reset: ", nghttp2_http2_strerror(lane->error), NULL);
    fail(fetch, FETCH_BROKEN,
         lane->error == NGHTTP2_CONNECT_ERROR ? "the connection closed with no whole answer"
                                              : reset);
}

/* Without a stated length the body may be followed by trailers, even where it is empty. */
static void frame_answer(struct http2_fetch *fetch, struct response_head *head)
{
    struct http2_lane *lane = &fetch->lane;
    bool answers_head = slice_equal(fetch->request.head->method, SLICE("HEAD"));
    if (!http1_is_bodiless(head->status, answers_head) && head->body_length <= 0)
        head->body_length = lane->ended_with_head ? 0 : LENGTH_UNKNOWN;
    lane->input_left = head->body_length;
}

static void take_head(struct http2_fetch *fetch)
{
    struct http2_lane *lane = &fetch->lane;
    const struct fetch_request *request = &fetch->request;
    /* There may be any number of interim heads, so they stay out of the request's arena. */
    bool is_interim = slice_starts_with(backlog_slice(&lane->heads), SLICE("HTTP/1.1 1"));
    struct arena scratch = {0};
    struct arena *arena = is_interim ? &scratch : request->arena;
    struct response_head *head = arena_allocate(arena, sizeof *head);
    struct http1_terms terms;
    drop_copy(fetch);
    if (!http1_parse_response(http2_lane_take_head(lane, arena), request->head, arena, head, &terms,
                              &lane->fault)) {
        fail(fetch, FETCH_BROKEN, lane->fault.cause);
    } else if (is_interim) {
        fetch->awaits_continue &= head->status != 100;
        request->events->on_inform(request->context, head);
    } else {
        fetch->has_head = true;
        frame_answer(fetch, head);
        request->events->on_head(request->context, head);
    }
    arena_free(&scratch);
}

static bool step_body(struct http2_fetch *fetch)
{
    struct http2_lane *lane = &fetch->lane;
    const struct fetch_request *request = &fetch->request;
    if (fetch->has_head && fetch->paused)
        return false;
    if (fetch->has_head && http2_lane_give_body(lane, request->events->on_body, request->context))
        return true;
    if (lane->wire || lane->input_ended)
        return false;
    take_close(fetch);
    return true;
}

static bool step(struct http2_fetch *fetch)
{
    struct http2_lane *lane = &fetch->lane;
    const struct fetch_request *request = &fetch->request;
    if (!fetch->route.pool || !fetch->has_stream)
        return false;
    if (!lane->wire && lane->has_final_head)
        backlog_clear(lane->worker, &lane->output);
    if (lane->fault.status != OK)
        fail(fetch, FETCH_BROKEN, lane->fault.cause);
    else if (backlog_slice(&lane->heads).length)
        take_head(fetch);
    else if (http2_lane_take_drain(lane))
        request->events->on_drain(request->context);
    else
        return step_body(fetch);
    return true;
}

static bool awaits_answer(const struct http2_fetch *fetch)
{
    return !fetch->has_head && fetch->lane.end_sent;
}

/* No limit runs while it is our own side that has stopped sending or reading. */
static int64_t fetch_deadline(const struct http2_fetch *fetch)
{
    const struct http2_lane *lane = &fetch->lane;
    const struct origin_settings *settings = &fetch->route.pool->origin->settings;
    if (!lane->wire)
        return NEVER_MS;
    if (awaits_answer(fetch))
        return amount_add(lane->sent_ms, settings->answer_ms);
    bool blocked = !lane->head_sent || backlog_slice(&lane->output).length ||
                   (lane->output_ended && !lane->end_sent);
    bool their_move =
        fetch->has_head && !lane->input_ended ? !fetch->paused : blocked || fetch->awaits_continue;
    int64_t moved_ms = MAX(lane->sent_ms, lane->received_ms);
    return their_move ? amount_add(MAX(moved_ms, fetch->resumed_ms), settings->silence_ms)
                      : NEVER_MS;
}

static void take_turn(struct chore *chore)
{
    struct http2_fetch *fetch = CONTAINER_OF(chore, struct http2_fetch, lane.turn);
    while (step(fetch))
        continue;
    if (fetch->route.pool) {
        deadline_set(fetch->lane.worker, &fetch->deadline, fetch_deadline(fetch));
    } else if (fetch->released && !fetch->lane.wire) {
        http2_lane_finish(&fetch->lane);
        g_free(fetch);
    }
}

static void time_out(struct deadline *deadline)
{
    struct http2_fetch *fetch = CONTAINER_OF(deadline, struct http2_fetch, deadline);
    struct http2_lane *lane = &fetch->lane;
    if (fetch_deadline(fetch) > worker_now(lane->worker)) {
        http2_lane_wake(lane);
        return;
    }
    /* A connection on which nothing at all arrives may be dead, and must not take more calls. */
    if (lane->wire->transport.received_ms <= MAX(lane->sent_ms, lane->received_ms))
        http2_client_retire(CONTAINER_OF(lane->wire, struct http2_client, wire));
    fail(fetch, FETCH_TIMED_OUT,
         awaits_answer(fetch) ? "no answer in time" : "silent for too long");
}

static void abort_fetch(struct route *route)
{
    fail(CONTAINER_OF(route, struct http2_fetch, route), FETCH_BROKEN, "Stint is stopping");
}

static bool write_piece(struct fetch *base, struct piece piece)
{
    struct http2_fetch *fetch = http2_of(base);
    if (!fetch->route.pool)
        return true;
    if (fetch->copy.length + piece.data.length > RESEND_BODY_LIMIT)
        drop_copy(fetch);
    if (fetch->holds_copy && piece.data.length)
        buffer_append(worker_lend(fetch->lane.worker, &fetch->copy), piece.data);
    fetch->awaits_continue = false;
    return http2_lane_write(&fetch->lane, piece);
}

static void set_paused(struct fetch *base, bool paused)
{
    struct http2_fetch *fetch = http2_of(base);
    if (fetch->paused == paused)
        return;
    fetch->paused = paused;
    fetch->resumed_ms = worker_now(fetch->lane.worker);
    http2_lane_wake(&fetch->lane);
}

static void release(struct fetch *base)
{
    struct http2_fetch *fetch = http2_of(base);
    fetch->released = true;
    finish(fetch);
    http2_lane_wake(&fetch->lane);
}

struct fetch *http2_fetch_start(struct worker *worker, const struct fetch_request *request)
{
    static const struct fetch_operations operations = {write_piece, set_paused, was_sent, release};
    struct http2_fetch *fetch = g_new(struct http2_fetch, 1);
    *fetch = (struct http2_fetch){
        .fetch.operations = &operations,
        .request = *request,
        .route = {.proceed.run = proceed, .abort = abort_fetch},
        .waiter.resume = resume,
        .deadline.expire = time_out,
        .holds_copy = true,
        .awaits_continue = request->head->expects_continue,
        .lane = {.worker = worker,
                 .turn.run = take_turn,
                 .output_left = request->head->body_length,
                 .output_ended = !length_has_body(request->head->body_length)},
    };
    route_enter(&fetch->route, request->origin, worker, request->arena);
    if (!route_find(&fetch->route, use_peer))
        worker_defer(worker, &fetch->route.proceed); /* To report it from the loop. */
    return &fetch->fetch;
}
