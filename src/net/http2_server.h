/* http2_server.h: a caller's HTTP/2 connection. http2_server.c keeps the connection;
 * http2_exchange.c makes an exchange of each stream. */
#pragma once

#include "net/http2_wire.h"
#include "net/shard.h"

/* No HTTP/1 request starts like this. */
#define HTTP2_PREFACE_START SLICE("PRI ")

/* Takes over a connection, and its place in the shard's count. `input` is all that it has sent. */
void http2_serve(struct shard *shard, struct transport *transport, struct slice input,
                 const struct caller_address *address);

struct http2_caller {
    struct shard *shard;
    struct caller_address address;
    enum { HTTP2_SERVING, HTTP2_WARNED, HTTP2_FINISHING, HTTP2_CLOSING } stage;
    int64_t stage_ms; /* When the stage began. */
    int64_t idle_ms;  /* Since when it has had no stream, or NEVER_MS. */
    bool has_served;
    struct deadline deadline;
    struct shard_member member;
    struct http2_wire wire;
};

struct http2_lane *http2_exchange_create(struct http2_wire *wire);
