/* net_rig.h: a relay on loopback, with the test playing both its caller and its upstream over
 * blocking sockets. Any wait fails the test after ten seconds. */
#pragma once

#include "net/listener.h"
#include "net/origin.h"
#include "support/unit.h"

/* A bound socket. */
struct place {
    int socket;
    uint16_t port;
};
struct place place_open(int type, const char *address, uint16_t port);

struct rig {
    struct worker *worker;
    struct listener *listener;
    struct origin *origin;
    struct place upstream;
};

/* Zeroed members get patient defaults. With no endpoints, the relay calls `upstream`. */
struct rig rig_start(struct origin_settings settings, struct listener_timeouts timeouts);
struct rig rig_start_plain(void);
void rig_stop(struct rig *rig);

int rig_call(const struct rig *rig);
int place_accept(struct place place);

void say(int socket, const char *text);

/* The next bytes are exactly these. */
void hear(int socket, const char *text);

/* Reads up to and including `text`. */
void hear_through(int socket, const char *text);

/* Both close the socket. */
void hear_close(int socket);
void hear_reset(int socket);

#define GET "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
#define ANSWER "HTTP/1.1 200 OK\r\nDate: d\r\nContent-Length: 2\r\n\r\nok"

/* Hears a request with no body at the upstream, and sees ANSWER through to the caller. */
void answer_call(int upstream, int caller);
