/* grpc_unary.h: the one message of a gRPC call, and the one of its answer. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "net/grpc.h"

/* The most bytes of a call's body. */
enum { GRPC_BODY_LIMIT = 256 * 1024 };

/* Reads a whole body into the arena, of which it takes at most 1 MiB. `cause` is static text. */
MUST_USE enum grpc_status grpc_unpack(struct slice body, const ProtobufCMessageDescriptor *type,
                                      struct arena *arena, ProtobufCMessage **out,
                                      const char **cause);

/* A whole answer; the exchange is not released. */
void grpc_reply(struct exchange *exchange, const ProtobufCMessage *message);

static inline struct slice slice_of_bytes(ProtobufCBinaryData bytes)
{
    return (struct slice){(const char *)bytes.data, bytes.len};
}

static inline ProtobufCBinaryData bytes_of_slice(struct slice text)
{
    return (ProtobufCBinaryData){text.length, (uint8_t *)text.data};
}
