/* ports.h: the addresses that the settings name. */
#pragma once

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
