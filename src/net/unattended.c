#include "net/unattended.h"

#include "net/shard.h"

struct carrier {
    struct unattended *unattended;
    struct exchange *exchange; /* NULL once it is released. */
    struct shard shard;
    struct chore chore; /* Gives whichever event is due. */
    bool has_sent_body;
};

static struct carrier *carrier_of(struct exchange *exchange)
{
    return exchange_slot(exchange)->carrier;
}

static void give_event(struct chore *chore)
{
    struct carrier *carrier = CONTAINER_OF(chore, struct carrier, chore);
    struct unattended *unattended = carrier->unattended;
    struct exchange *exchange = carrier->exchange;
    if (!exchange) {
        shard_free_slots(&carrier->shard);
        g_free(carrier);
        unattended->on_end(unattended);
    } else if (unattended->is_too_large) {
        exchange->events->on_gone(exchange->context);
    } else {
        carrier->has_sent_body = true;
        exchange->events->on_body(exchange->context,
                                  (struct piece){.data = unattended->body, .last = true});
    }
}

static void set_paused(struct exchange *exchange, bool paused)
{
    struct carrier *carrier = carrier_of(exchange);
    const struct unattended *unattended = carrier->unattended;
    if (carrier->has_sent_body || unattended->body.length == 0 || unattended->is_too_large)
        return;
    if (paused)
        link_remove(&carrier->chore.link);
    else
        worker_defer(exchange->worker, &carrier->chore);
}

static void inform(G_GNUC_UNUSED struct exchange *exchange,
                   G_GNUC_UNUSED const struct response_head *head)
{
}

static void respond(struct exchange *exchange, const struct response_head *head)
{
    struct unattended *unattended = carrier_of(exchange)->unattended;
    struct arena *arena = unattended->arena;
    unattended->head.status = head->status;
    for (size_t index = 0; index < head->headers.count; index++)
        headers_add(&unattended->head.headers, arena,
                    arena_copy(arena, head->headers.items[index].name),
                    arena_copy(arena, head->headers.items[index].value));
}

static bool take_piece(struct exchange *exchange, struct piece piece)
{
    struct carrier *carrier = carrier_of(exchange);
    struct unattended *unattended = carrier->unattended;
    if (unattended->is_too_large)
        return true;
    size_t room = unattended->max_answer_bytes - unattended->answer.length;
    buffer_append(&unattended->answer, slice_take(piece.data, room));
    unattended->is_too_large = piece.data.length > room;
    unattended->is_whole = piece.last && !unattended->is_too_large;
    if (unattended->is_too_large)
        worker_defer(exchange->worker, &carrier->chore);
    return true;
}

static void release(struct exchange *exchange)
{
    struct carrier *carrier = carrier_of(exchange);
    carrier->exchange = NULL;
    worker_defer(exchange->worker, &carrier->chore);
}

struct exchange *unattended_open(struct unattended *unattended, struct worker *worker)
{
    static const struct exchange_operations operations = {set_paused, inform, respond, take_piece,
                                                          release};
    struct carrier *carrier = g_new(struct carrier, 1);
    *carrier =
        (struct carrier){.unattended = unattended, .shard.worker = worker, .chore.run = give_event};
    struct exchange_slot *slot = shard_take_slot(&carrier->shard);
    struct exchange *exchange = carrier->exchange = &slot->exchange;
    struct buffer peer_text = {.arena = &exchange->arena};
    address_append(&peer_text, unattended->peer);
    slot->operations = &operations;
    slot->carrier = carrier;
    exchange->request = unattended->request;
    exchange->peer = unattended->peer;
    exchange->peer_text = buffer_slice(&peer_text);
    exchange->secure = unattended->secure;
    return exchange;
}
