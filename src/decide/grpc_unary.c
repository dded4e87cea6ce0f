#include "decide/grpc_unary.h"

#include <arpa/inet.h>
#include <glib.h>

/* A message comes after a byte that says whether it is compressed, and its length. */
enum { PREFIX_SIZE = 5 };

/* Two bytes of a message can stand for a hundred in memory. */
enum { UNPACKED_LIMIT = 1024 * 1024 };

struct purse {
    struct arena *arena;
    size_t asked;
};

static void *take_memory(void *context, size_t size)
{
    struct purse *purse = context;
    purse->asked += size;
    return purse->asked <= UNPACKED_LIMIT ? arena_allocate(purse->arena, size) : NULL;
}

static void leave_memory(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *memory)
{
}

static enum grpc_status fail(enum grpc_status status, const char *text, const char **cause)
{
    *cause = text;
    return status;
}

enum grpc_status grpc_unpack(struct slice body, const ProtobufCMessageDescriptor *type,
                             struct arena *arena, ProtobufCMessage **out, const char **cause)
{
    uint32_t length = 0;
    if (body.length >= PREFIX_SIZE)
        memcpy(&length, body.data + 1, sizeof length);
    if (body.length != PREFIX_SIZE + (size_t)ntohl(length))
        return fail(GRPC_INTERNAL, "the body is not exactly one message", cause);
    if (body.data[0])
        return fail(GRPC_UNIMPLEMENTED, "messages cannot be compressed", cause);
    struct purse purse = {.arena = arena};
    *out = protobuf_c_message_unpack(type, &(ProtobufCAllocator){take_memory, leave_memory, &purse},
                                     ntohl(length), (const uint8_t *)body.data + PREFIX_SIZE);
    if (*out)
        return GRPC_OK;
    return purse.asked > UNPACKED_LIMIT
               ? fail(GRPC_RESOURCE_EXHAUSTED, "the message has too many parts", cause)
               : fail(GRPC_INTERNAL, "the message is not valid protobuf of its type", cause);
}

void grpc_reply(struct exchange *exchange, const ProtobufCMessage *message)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    uint8_t *body = arena_allocate(&exchange->arena, PREFIX_SIZE + length);
    body[0] = 0;
    memcpy(body + 1, &(uint32_t){htonl((uint32_t)length)}, sizeof(uint32_t));
    protobuf_c_message_pack(message, body + PREFIX_SIZE);

    struct header type = {SLICE("content-type"), GRPC_CONTENT_TYPE};
    struct header status = {SLICE("grpc-status"), SLICE("0")};
    exchange_respond(exchange, &(struct response_head){.status = 200,
                                                       .headers = {&type, 1, 1},
                                                       .body_length = LENGTH_UNKNOWN});
    exchange_write(exchange, (struct piece){.data = {(const char *)body, PREFIX_SIZE + length},
                                            .last = true,
                                            .trailers = &(struct headers){&status, 1, 1}});
}
