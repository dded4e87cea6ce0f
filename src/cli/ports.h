/* ports.h: the addresses that the settings name, and the certificates of their listeners.
 * Threads: the main thread's. */
#pragma once

#include "net/listener.h"
#include "policy/site.h"

enum port_kind { PORT_PROXY, PORT_RESP, PORT_ENVOY, PORT_CONTROL };

struct port {
    enum port_kind kind;
    const char *field;
    const struct listening *setting;
};

/* Of struct port, in the order of a server's listeners: the proxy's first, the control port last.
 * It borrows from the settings. */
GArray *ports_list(const struct settings *settings);

/* The field of a port that differs in its address, or in whether it speaks TLS. NULL if none. */
const char *ports_moved(const struct settings *running, const struct settings *next);

/* What the certificate files of all ports held when they were last read. */
struct certificates;

/* Reads them all, and changes no listener. */
MUST_USE enum status certificates_load(const struct settings *settings, struct certificates **out,
                                       struct problem *problem);
void certificates_free(struct certificates *certificates);

/* Hands them to the listeners, which are in the order of ports_list. */
void certificates_install(struct certificates *certificates, GPtrArray *listeners);

/* Installs afresh those whose files have changed, or logs why not. True if any was installed. */
bool certificates_refresh(struct certificates *certificates, GPtrArray *listeners);

/* The control port's public keys, as identity_append_pins has them. Empty without TLS. */
struct slice certificates_control_pins(const struct certificates *certificates);
