#include "net/grpc.h"

#include <glib.h>

/* Clients bound a whole head at 8 KiB, and escaping can triple a message. */
enum { MESSAGE_LIMIT = 1024 };

bool grpc_is_content(const struct headers *headers)
{
    const struct slice *type = headers_find(headers, SLICE("Content-Type"));
    if (!type || !slice_starts_folded(*type, GRPC_CONTENT_TYPE))
        return false;
    struct slice rest = slice_skip(*type, GRPC_CONTENT_TYPE.length);
    return rest.length == 0 || rest.data[0] == '+' || rest.data[0] == ';';
}

int grpc_http_status(const struct headers *fields)
{
    /* As google.rpc.Code has them. */
    static const int http[GRPC_STATUS_COUNT] = {
        [GRPC_OK] = 200,
        [GRPC_CANCELLED] = 499,
        [GRPC_UNKNOWN] = 500,
        [GRPC_INVALID_ARGUMENT] = 400,
        [GRPC_DEADLINE_EXCEEDED] = 504,
        [GRPC_NOT_FOUND] = 404,
        [GRPC_ALREADY_EXISTS] = 409,
        [GRPC_PERMISSION_DENIED] = 403,
        [GRPC_RESOURCE_EXHAUSTED] = 429,
        [GRPC_FAILED_PRECONDITION] = 400,
        [GRPC_ABORTED] = 409,
        [GRPC_OUT_OF_RANGE] = 400,
        [GRPC_UNIMPLEMENTED] = 501,
        [GRPC_INTERNAL] = 500,
        [GRPC_UNAVAILABLE] = 503,
        [GRPC_DATA_LOSS] = 500,
        [GRPC_UNAUTHENTICATED] = 401,
    };
    const struct slice *text = headers_find(fields, SLICE("grpc-status"));
    int64_t status = 0;
    if (!text)
        return 0;
    bool is_known = slice_to_integer(*text, &status) && status >= 0 && status < GRPC_STATUS_COUNT;
    return http[is_known ? status : GRPC_UNKNOWN];
}

enum grpc_status grpc_status_for_http(int status)
{
    switch (status) {
    case 401:
        return GRPC_UNAUTHENTICATED;
    case 403:
        return GRPC_PERMISSION_DENIED;
    case 404:
    case 405:
    case 501:
        return GRPC_UNIMPLEMENTED;
    case 408:
    case 504:
        return GRPC_DEADLINE_EXCEEDED;
    case 409:
        return GRPC_ABORTED;
    case 402:
    case 413:
    case 429:
    case 431:
        return GRPC_RESOURCE_EXHAUSTED;
    case 502:
    case 503:
        return GRPC_UNAVAILABLE;
    default:
        return status < 400 ? GRPC_UNKNOWN : status < 500 ? GRPC_INVALID_ARGUMENT : GRPC_INTERNAL;
    }
}

static struct slice escaped(struct arena *arena, struct slice message)
{
    struct buffer text = {.arena = arena};
    const char *end = message.data;
    if (message.length)
        g_utf8_validate_len(message.data, MIN(message.length, MESSAGE_LIMIT), &end);
    for (const char *next = message.data; next != end; next++) {
        if (g_ascii_isprint(*next) && *next != '%')
            buffer_append_byte(&text, *next);
        else
            buffer_format(&text, "%%%02X", (unsigned char)*next);
    }
    return slice_trim(buffer_slice(&text));
}

void grpc_reply_status(struct exchange *exchange, struct headers *headers, enum grpc_status status,
                       struct slice message)
{
    struct arena *arena = &exchange->arena;
    struct headers fields = headers ? *headers : (struct headers){0};
    headers_remove(&fields, SLICE("Content-Type"));
    headers_add(&fields, arena, SLICE("grpc-status"), arena_integer(arena, status));
    headers_add(&fields, arena, SLICE("grpc-message"), escaped(arena, message));
    exchange_reply(exchange, 200, &fields, GRPC_CONTENT_TYPE, (struct slice){0});
}
