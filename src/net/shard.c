#include "net/shard.h"

enum { SPARE_SLOT_LIMIT = 256 };

/* Only the worker writes this count, so it needs no locked instruction. */
static void count_exchanges(struct shard *shard, int change)
{
    uint64_t count = atomic_load_explicit(&shard->exchanges, memory_order_relaxed);
    atomic_store_explicit(&shard->exchanges, count + (uint64_t)change, memory_order_release);
}

void shard_leave(struct shard *shard, struct shard_member *member)
{
    link_remove(&member->link);
    shard->connections--;
}

void shard_drain(struct shard *shard)
{
    shard->draining = true;
    for (struct link *link = shard->members.next; link != &shard->members; link = link->next) {
        struct shard_member *member = CONTAINER_OF(link, struct shard_member, link);
        member->drain(member);
    }
}

void shard_cut(struct shard *shard)
{
    while (!list_is_empty(&shard->members)) {
        struct shard_member *member = CONTAINER_OF(shard->members.next, struct shard_member, link);
        member->cut(member);
    }
}

struct exchange_slot *shard_take_slot(struct shard *shard)
{
    struct exchange_slot *slot = shard->spare_slots;
    if (slot) {
        shard->spare_slots = slot->next_spare;
        shard->spare_count--;
    } else {
        slot = g_new(struct exchange_slot, 1);
    }
    slot->shard = shard;
    slot->operations = NULL;
    slot->exchange = (struct exchange){.worker = shard->worker};
    arena_start(&slot->exchange.arena, slot->memory, sizeof slot->memory);
    count_exchanges(shard, 1);
    return slot;
}

void shard_recycle_slot(struct exchange_slot *slot)
{
    struct shard *shard = slot->shard;
    REQUIRE(shard); /* Released twice. */
    slot->shard = NULL;
    arena_free(&slot->exchange.arena);
    if (shard->spare_count < SPARE_SLOT_LIMIT) {
        slot->next_spare = shard->spare_slots;
        shard->spare_slots = slot;
        shard->spare_count++;
    } else {
        g_free(slot);
    }
    count_exchanges(shard, -1);
}

void shard_free_slots(struct shard *shard)
{
    while (shard->spare_slots) {
        struct exchange_slot *slot = shard->spare_slots;
        shard->spare_slots = slot->next_spare;
        g_free(slot);
    }
    shard->spare_count = 0;
}
