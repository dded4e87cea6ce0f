/* identity.h: the certificates that a listener presents, as an OpenSSL context.
 * Threads: an identity never changes, and all may share it. Loading reads files. */
#pragma once

#include <openssl/types.h>

#include "base/status.h"

struct identity_files {
    const char *certificate; /* PEM: the server's own, then those that vouch for it. */
    const char *key;
};

/* A caller gets the certificates for the name that it asks for, or else the first.
 * `speaks_http` offers HTTP/2 and HTTP/1.1 by ALPN. */
MUST_USE enum status identity_load(const struct identity_files *files, size_t count,
                                   bool speaks_http, SSL_CTX **out, struct problem *problem);

/* Connections that were accepted with it keep it for as long as they need it. */
void identity_free(SSL_CTX *identity);

/* Appends its public keys as curl pins them: "sha256//BASE64;sha256//...". */
void identity_append_pins(SSL_CTX *identity, struct buffer *out);

/* For one connection. */
SSL *identity_accept(SSL_CTX *identity);
