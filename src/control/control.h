/* control.h: the control port, as a service for a listener. */
#pragma once

#include "billing/billing.h"
#include "billing/exports.h"
#include "meter/meter.h"
#include "net/listener.h"
#include "outbox/outbox.h"
#include "registry/registry.h"

struct control {
    struct meter *meter;
    struct store *store;
    struct stash *stash;
    struct call_queue *queue;
    struct outbox *outbox;
    const struct billing_parts *billing;
    struct alerts *alerts;
    struct exports *exports;
    struct registry *registry;
    struct listener *const *proxy_listeners;
    size_t proxy_listener_count;
    _Atomic bool draining;
    _Atomic int jobs;      /* Calls that run on a thread, or wait for one. */
    _Atomic int strangers; /* Calls that need no token, and are judged by their whole body. */
};

struct service control_service(struct control *control);
