/* bind.h: opens a listening socket from the text of its address. May wait for a name's lookup. */
#pragma once

#include "base/status.h"

/* The socket never blocks. Appends the address as bound to `bound`. */
MUST_USE enum status bind_listening(const char *address, int *descriptor, struct buffer *bound,
                                    struct problem *problem);

/* "host:port", or "[host]:port" for IPv6. */
void authority_append(struct buffer *out, const char *host, int port);
