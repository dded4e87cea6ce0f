/* http2_wire.h: one HTTP/2 connection, the same at either end: nghttp2 between a transport and its
 * lanes. The owner calls http2_wire_receive and http2_wire_send in each of its transport's turns.
 * Floods:    each known frame spends from an allowance that time and useful work refill, as does
 *            every stream that is reset unanswered. A peer that runs out gets ENHANCE_YOUR_CALM.
 * Ownership: embedded in its owner, whose memory must last as long as the transport's. */
#pragma once

#include "net/http2_lane.h"
#include "net/transport.h"

/* Streams at once on one connection, in either direction. */
enum { HTTP2_STREAM_LIMIT = 128 };

struct http2_allowance {
    int64_t spent; /* Negative after much useful work. */
    int64_t refilled_ms;
};

struct http2_wire {
    nghttp2_session *session;
    /* A server's: makes a lane that is zeroed but for its worker and its turn. */
    struct http2_lane *(*create_lane)(struct http2_wire *wire);
    struct link lanes;
    size_t lane_count;
    const char *fault; /* How the peer broke the protocol. Static text. */
    bool greeted;      /* The peer's settings have come. */
    bool pong;         /* It has answered a ping. */

    /* The wire's own. */
    struct http2_block block;
    struct http2_allowance frames;
    struct http2_allowance resets;
    struct transport transport;
};

/* Takes a wire that is zeroed but for its transport and `create_lane`, which a client lacks. */
void http2_wire_start(struct http2_wire *wire);

void http2_wire_receive(struct http2_wire *wire, struct slice *input);
void http2_wire_send(struct http2_wire *wire);

/* Nothing more will be said, by either side. */
bool http2_wire_is_spent(const struct http2_wire *wire);

/* For a client, after it has submitted the stream's head. */
void http2_wire_add(struct http2_wire *wire, struct http2_lane *lane, int32_t id);

/* Ends the session. Each lane that is left closes with NGHTTP2_CONNECT_ERROR, and gets a turn. */
void http2_wire_drop_lanes(struct http2_wire *wire);

/* Drops the lanes, and closes the transport. */
void http2_wire_close(struct http2_wire *wire);
