/* http1_client.h: a fetch over HTTP/1.1. http1_fetch.c finds it a connection and sends its request;
 * http1_client.c reads the answer and keeps the connection's time. */
#pragma once

#include "net/http1_reader.h"
#include "net/http1_writer.h"
#include "net/operations.h"
#include "net/pool.h"

struct fetch *http1_fetch_start(struct worker *worker, const struct fetch_request *request);

/* Lives in the request's arena, so nothing may touch it after calling one of its events. */
struct http1_fetch {
    struct fetch fetch;
    struct fetch_request request;
    struct worker *worker;
    struct route route;
    struct client *client;
    struct http1_writer writer;
    struct http1_terms answer_terms;
    /* The framed body so far: while there is no connection, and while it might be sent again. */
    struct buffer held;
    size_t head_length;
    int64_t resumed_ms;
    bool on_wire; /* The head has been given to `client`. */
    bool was_sent;
    bool holds_copy;
    bool needs_fresh_connection;
    bool awaits_continue;
    bool heard; /* Some byte of an answer. */
    bool paused;
    bool wants_drain;
    bool tunnel;
};

/* A connection to an origin. */
struct client {
    struct http1_fetch *fetch; /* NULL while idle. */
    struct address address;
    bool reused;
    struct idler idler;
    struct deadline deadline;
    struct http1_reader reader;
    struct transport transport;
};

/* Starts connecting to an address of the fetch's target. Returns an errno, or 0. */
MUST_USE int client_connect(struct http1_fetch *fetch, struct address address);
void client_close(struct client *client);

/* For the client to call, from the loop. */
void http1_fetch_send(struct http1_fetch *fetch);
void http1_fetch_drop_copy(struct http1_fetch *fetch);
void http1_fetch_not_connected(struct http1_fetch *fetch, const char *cause);

/* The connection closed with no answer. Sends the request again if that is safe, or else fails. */
void http1_fetch_unanswered(struct http1_fetch *fetch, const char *cause);

/* Closes the connection. Reports the failure unless the answer was complete. */
void http1_fetch_fail(struct http1_fetch *fetch, enum fetch_failure failure, const char *cause);
