/* grpc.h: gRPC's statuses, and how they travel in HTTP. */
#pragma once

#include "net/exchange.h"

enum grpc_status {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED,
    GRPC_STATUS_COUNT,
};

#define GRPC_CONTENT_TYPE SLICE("application/grpc")

/* Whether a head is that of a gRPC call or answer. gRPC-Web's is not. */
bool grpc_is_content(const struct headers *headers);

static inline bool grpc_is_call(const struct request_head *request)
{
    return slice_equal(request->version, SLICE("2")) && grpc_is_content(&request->headers);
}

/* The HTTP status that means the same as the grpc-status among these fields. 0 if there is none. */
int grpc_http_status(const struct headers *fields);

/* What to tell a gRPC caller in place of one of Stint's own HTTP errors. */
enum grpc_status grpc_status_for_http(int status);

/* A whole answer that is only a status; the exchange is not released. `headers` may be NULL. */
void grpc_reply_status(struct exchange *exchange, struct headers *headers, enum grpc_status status,
                       struct slice message);
