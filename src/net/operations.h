/* operations.h: what an HTTP version implements. Each entry has the meaning of the exchange_ or
 * fetch_ call of the same name. */
#pragma once

#include "net/exchange.h"
#include "net/fetch.h"

struct exchange_operations {
    void (*set_paused)(struct exchange *exchange, bool paused);
    void (*inform)(struct exchange *exchange, const struct response_head *head);
    void (*respond)(struct exchange *exchange, const struct response_head *head);
    bool (*write)(struct exchange *exchange, struct piece piece);
    void (*release)(struct exchange *exchange);
};

enum { EXCHANGE_ARENA_SIZE = 8 * 1024, ADDRESS_TEXT_SIZE = 46 };

/* The memory behind an exchange, which may outlive the connection that carried it. */
struct exchange_slot {
    struct exchange exchange;
    const struct exchange_operations *operations; /* NULL once the carrier has let go. */
    void *carrier;
    struct shard *shard;
    struct exchange_slot *next_spare;
    char peer_text[ADDRESS_TEXT_SIZE];
    alignas(max_align_t) char memory[EXCHANGE_ARENA_SIZE];
};

static inline struct exchange_slot *exchange_slot(struct exchange *exchange)
{
    return CONTAINER_OF(exchange, struct exchange_slot, exchange);
}

struct fetch_operations {
    bool (*write)(struct fetch *fetch, struct piece piece);
    void (*set_paused)(struct fetch *fetch, bool paused);
    bool (*was_sent)(const struct fetch *fetch);
    void (*release)(struct fetch *fetch);
};

struct fetch {
    const struct fetch_operations *operations;
};

/* A larger body is not kept, and so never sent again. */
enum { RESEND_BODY_LIMIT = 64 * 1024 };

/* Whether the request may go once more, though the origin may have acted on it. */
bool fetch_may_repeat(const struct fetch_request *request);
