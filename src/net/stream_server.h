/* stream_server.h: how a listener starts a byte stream. */
#pragma once

#include "net/shard.h"

/* Takes the socket, which the shard has already counted, and `tls`, which may be NULL. */
void stream_serve(struct shard *shard, int descriptor, SSL *tls, struct address peer);
