/* certificates.h: the certificates of the listeners, read again when their files change.
 * Threads: the main thread's. */
#pragma once

#include "net/listener.h"
#include "policy/site.h"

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
