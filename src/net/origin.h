/* origin.h: a server that we call, with its addresses and a pool of connections for each worker.
 * Threads:   any. Calls in flight outlive its release, and idle connections close then. */
#pragma once

#include "base/status.h"

struct origin_endpoint {
    const char *host; /* A name, or an address without brackets. */
    uint16_t port;
    bool secure;
};

struct origin_settings {
    /* Used in turn. One that cannot be reached is passed over for a while. */
    const struct origin_endpoint *endpoints;
    size_t endpoint_count;
    bool http2;          /* By ALPN under TLS, and otherwise by prior knowledge. */
    const char *ca_file; /* NULL trusts the system's authorities. */
    /* "address" or "address:port" each. With none, the system's resolvers are asked. */
    const char *const *resolvers;
    size_t resolver_count;
    int64_t connect_ms;   /* For the name, the connection and TLS, at each address. */
    int64_t answer_ms;    /* From the end of the request to the answer's head. */
    int64_t silence_ms;   /* Without progress in either body, while we are not the ones pausing. */
    int64_t keepalive_ms; /* How long an unused connection is kept. */
    size_t worker_count;
};

struct origin;

/* Copies the settings. Touches no network, but reads `ca_file`. */
MUST_USE enum status origin_create(const struct origin_settings *settings, struct origin **out,
                                   struct problem *problem);
void origin_release(struct origin *origin);
