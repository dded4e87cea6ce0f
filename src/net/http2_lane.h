/* http2_lane.h: one HTTP/2 stream, the same at either end.
 * Events:    the owner has one, its turn, which comes from the loop whenever a member below has
 *            changed. nghttp2's callbacks only store what arrives, so owners never run inside them.
 * Ownership: embedded in its owner, which may be freed once `wire` is NULL. What has arrived can
 *            still be taken after that.
 * Bounds:    the peer gets window for a body only as the owner takes it, so a paused lane holds at
 *            most HTTP2_WINDOW and holds up no other. */
#pragma once

#include "net/backlog.h"
#include "net/http2_head.h"

/* A lane has the protocol's 64 KiB until its owner starts to take the body. */
enum { HTTP2_WINDOW = 256 * 1024 };

struct http2_wire;

struct http2_lane {
    struct worker *worker;
    struct chore turn;
    struct http2_wire *wire; /* NULL before the stream opens, and once it has closed. */
    struct link link;
    int32_t id;
    uint32_t error; /* Why it closed. */

    struct backlog heads;     /* Each as the text of an HTTP/1.1 head. */
    struct http1_fault fault; /* What was wrong with a head or the trailers; OK if nothing. */
    struct backlog input;
    struct buffer trailers;
    int64_t input_left; /* The owner's to set: of a stated length, or negative. */
    int64_t received_ms;
    bool has_final_head;
    bool ended_with_head;
    bool input_ended;
    bool input_taken; /* The last piece has been. */
    bool widened;

    struct backlog output;
    struct http2_fields last_fields;
    struct arena last_arena;
    int64_t output_left; /* The owner's to set, like input_left. */
    int64_t sent_ms;     /* When output last moved, or began to wait. */
    bool head_sent;
    bool output_ended; /* Nothing more will be written. */
    bool output_cut;   /* And what was written is not the whole. */
    bool end_sent;
    bool was_reset; /* By us. */
    bool wants_drain;
};

static inline void http2_lane_wake(struct http2_lane *lane)
{
    worker_defer(lane->worker, &lane->turn);
}

/* The next head, copied to the arena; or nothing. */
struct slice http2_lane_take_head(struct http2_lane *lane, struct arena *arena);

/* Passes what has arrived of the body to `on_body`. False if there was nothing, or a fault. */
bool http2_lane_give_body(struct http2_lane *lane, void (*on_body)(void *, struct piece),
                          void *context);

/* Drops what has arrived of the body, and lets more come. */
void http2_lane_discard(struct http2_lane *lane);

/* Like exchange_write. A lane with no wire keeps the piece for when it gets one. */
bool http2_lane_write(struct http2_lane *lane, struct piece piece);

/* True once when there is room again after a write returned false. */
bool http2_lane_take_drain(struct http2_lane *lane);

/* Resets the stream after what was written has been sent. */
void http2_lane_cut(struct http2_lane *lane);

/* Resets the stream at once. Harmless if it is closed, or already being reset. */
void http2_lane_reset(struct http2_lane *lane, uint32_t error);

/* How nghttp2 gets the lane's body. */
nghttp2_data_provider http2_lane_provider(struct http2_lane *lane);

/* Before the owner is freed. */
void http2_lane_finish(struct http2_lane *lane);
