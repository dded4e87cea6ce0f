/* proxy.h: the reverse proxy, as a service for listeners. */
#pragma once

#include "meter/meter.h"
#include "net/listener.h"

struct proxy {
    struct meter *meter;
    /* Stint itself is cutting the last calls off, so none of them is the caller's hang-up. */
    _Atomic bool cutting;
};

struct service proxy_service(struct proxy *proxy);

/* Gives each upstream of a site that has just been read its origin. Touches no network. */
MUST_USE enum status proxy_adopt_site(struct site *site, size_t worker_count,
                                      struct problem *problem);
