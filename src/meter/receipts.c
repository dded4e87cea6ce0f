#include "meter/receipts.h"

#include <pthread.h>

#include "base/clock.h"
#include "meter/receipt_set.h"

enum { SHARD_COUNT = 256, SWEEP_BUDGET = 32768, STATE_BITS = 2 };

struct share {
    uint64_t owner;
    int64_t count;
};

struct shard {
    pthread_mutex_t lock;
    struct receipt_set entries;
    int64_t earliest_ms; /* No entry ends before this. */
};

struct receipts {
    struct shard shards[SHARD_COUNT];
    size_t next_swept;
    pthread_mutex_t shares_lock; /* Taken after a shard's. */
    GHashTable *shares;
    int64_t count;
};

struct receipts *receipts_create(void)
{
    struct receipts *receipts = g_new0(struct receipts, 1);
    for (size_t index = 0; index < SHARD_COUNT; index++)
        receipts->shards[index] =
            (struct shard){PTHREAD_MUTEX_INITIALIZER, .earliest_ms = NEVER_MS};
    pthread_mutex_init(&receipts->shares_lock, NULL);
    receipts->shares = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    return receipts;
}

void receipts_free(struct receipts *receipts)
{
    for (size_t index = 0; index < SHARD_COUNT; index++)
        g_free(receipts->shards[index].entries.places);
    g_hash_table_destroy(receipts->shares);
    g_free(receipts);
}

/* NULL if the owner may have no more. */
static struct share *share_take(struct receipts *receipts, uint64_t owner, int64_t most)
{
    pthread_mutex_lock(&receipts->shares_lock);
    struct share *share = g_hash_table_lookup(receipts->shares, &owner);
    bool has_room = (share ? share->count : 0) < most - receipts->count;
    if (has_room && !share) {
        share = g_memdup2(&(struct share){.owner = owner}, sizeof *share);
        g_hash_table_add(receipts->shares, share);
    }
    if (has_room) {
        share->count++;
        receipts->count++;
    }
    pthread_mutex_unlock(&receipts->shares_lock);
    return has_room ? share : NULL;
}

static void share_return(struct receipts *receipts, struct share *share)
{
    pthread_mutex_lock(&receipts->shares_lock);
    receipts->count--;
    if (--share->count == 0)
        g_hash_table_remove(receipts->shares, share);
    pthread_mutex_unlock(&receipts->shares_lock);
}

static struct shard *lock_shard(struct receipts *receipts, struct id id)
{
    struct shard *shard = &receipts->shards[id.high % SHARD_COUNT];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static bool has_ended(const struct known_id *entry, int64_t now_ms)
{
    return entry->until_ms <= now_ms && entry->state != RECEIPT_IN_FLIGHT;
}

static void forget(struct receipts *receipts, struct shard *shard, struct known_id *entry)
{
    share_return(receipts, entry->share);
    receipt_set_remove(&shard->entries, entry);
}

static bool add(struct receipts *receipts, struct shard *shard, const struct receipt *receipt,
                enum receipt_state state, int64_t most)
{
    struct known_id entry = {receipt->id, share_take(receipts, receipt->owner, most),
                             receipt->until_ms, receipt->fingerprint & FINGERPRINT_MASK, state};
    if (!entry.share)
        return false;
    receipt_set_add(&shard->entries, &entry);
    shard->earliest_ms = MIN(shard->earliest_ms, entry.until_ms);
    return true;
}

static enum receipt_state state_of(const struct known_id *entry, struct receipt *receipt,
                                   int64_t now_ms)
{
    if (!entry || has_ended(entry, now_ms))
        return RECEIPT_NEW;
    receipt->until_ms = entry->until_ms;
    bool matches = entry->fingerprint == (receipt->fingerprint & FINGERPRINT_MASK);
    return matches ? entry->state : RECEIPT_MISMATCH;
}

enum receipt_state receipts_look(struct receipts *receipts, struct receipt *receipt, int64_t now_ms)
{
    struct shard *shard = lock_shard(receipts, receipt->id);
    enum receipt_state state =
        state_of(receipt_set_find(&shard->entries, receipt->id), receipt, now_ms);
    pthread_mutex_unlock(&shard->lock);
    return state;
}

void receipts_prefetch(struct receipts *receipts, struct id id)
{
    struct shard *shard = lock_shard(receipts, id);
    receipt_set_prefetch(&shard->entries, id);
    pthread_mutex_unlock(&shard->lock);
}

static struct receipt receipt_of(const struct known_id *entry)
{
    return (struct receipt){entry->id, entry->share->owner, entry->fingerprint, entry->until_ms,
                            entry->state};
}

struct receipt receipts_read(struct receipts *receipts, struct id id, int64_t now_ms)
{
    struct shard *shard = lock_shard(receipts, id);
    const struct known_id *entry = receipt_set_find(&shard->entries, id);
    bool is_journalled = entry && entry->state != RECEIPT_IN_FLIGHT && !has_ended(entry, now_ms);
    struct receipt receipt = is_journalled ? receipt_of(entry) : (struct receipt){.id = id};
    pthread_mutex_unlock(&shard->lock);
    return receipt;
}

void receipts_list(struct receipts *receipts, GArray *out)
{
    for (struct shard *shard = receipts->shards; shard < receipts->shards + SHARD_COUNT; shard++) {
        pthread_mutex_lock(&shard->lock);
        for (size_t place = 0; place < shard->entries.capacity; place++) {
            const struct known_id *entry = &shard->entries.places[place];
            if (entry->share && entry->state != RECEIPT_IN_FLIGHT)
                g_array_append_vals(out, (struct receipt[]){receipt_of(entry)}, 1);
        }
        pthread_mutex_unlock(&shard->lock);
    }
}

enum receipt_state receipts_take(struct receipts *receipts, struct receipt *receipt, int64_t most,
                                 int64_t now_ms)
{
    struct shard *shard = lock_shard(receipts, receipt->id);
    struct known_id *entry = receipt_set_find(&shard->entries, receipt->id);
    enum receipt_state state = state_of(entry, receipt, now_ms);
    receipt->journalled = RECEIPT_NEW;
    if (state == RECEIPT_NEW) {
        if (entry)
            forget(receipts, shard, entry);
        if (!add(receipts, shard, receipt, RECEIPT_IN_FLIGHT, most))
            state = RECEIPT_NO_ROOM;
    }
    pthread_mutex_unlock(&shard->lock);
    return state;
}

struct charge receipt_charge(const struct receipt *receipt, enum receipt_state state)
{
    REQUIRE(state == RECEIPT_CHARGED || state == RECEIPT_UNKNOWN);
    uint64_t amount = (receipt->fingerprint & FINGERPRINT_MASK) << STATE_BITS | state;
    return (struct charge){receipt->id, receipt->owner, receipt->until_ms, (int64_t)amount,
                           CHARGE_RECEIPT};
}

void receipts_close(struct receipts *receipts, const struct receipt *receipt)
{
    struct shard *shard = lock_shard(receipts, receipt->id);
    struct known_id *entry = receipt_set_find(&shard->entries, receipt->id);
    REQUIRE(entry && entry->state == RECEIPT_IN_FLIGHT);
    if (receipt->journalled == RECEIPT_NEW)
        forget(receipts, shard, entry);
    else
        entry->state = receipt->journalled;
    pthread_mutex_unlock(&shard->lock);
}

void receipts_withdraw(struct receipts *receipts, const struct charge *withdrawal)
{
    struct shard *shard = lock_shard(receipts, withdrawal->counter);
    struct known_id *entry = receipt_set_find(&shard->entries, withdrawal->counter);
    if (entry && entry->state == RECEIPT_CHARGED && entry->until_ms == withdrawal->until_ms)
        forget(receipts, shard, entry);
    pthread_mutex_unlock(&shard->lock);
}

void receipts_restore(struct receipts *receipts, const struct charge *sum)
{
    if (sum->amount <= 0)
        return; /* It was withdrawn. */
    uint64_t amount = (uint64_t)sum->amount;
    struct receipt receipt = {.id = sum->counter,
                              .owner = sum->table,
                              .fingerprint = amount >> STATE_BITS,
                              .until_ms = sum->until_ms};
    bool is_charged = amount % (1U << STATE_BITS) == RECEIPT_CHARGED;
    struct shard *shard = lock_shard(receipts, receipt.id);
    /* After the clock was set back, an earlier use of the id may not have ended yet. */
    struct known_id *earlier = receipt_set_find(&shard->entries, receipt.id);
    if (earlier)
        forget(receipts, shard, earlier);
    add(receipts, shard, &receipt, is_charged ? RECEIPT_CHARGED : RECEIPT_UNKNOWN, INT64_MAX);
    pthread_mutex_unlock(&shard->lock);
}

/* Returns how many entries it looked at. */
static size_t sweep_shard(struct receipts *receipts, struct shard *shard, int64_t now_ms)
{
    size_t seen = shard->entries.count;
    shard->earliest_ms = NEVER_MS;
    for (size_t place = 0; place < shard->entries.capacity; place++) {
        struct known_id *entry = &shard->entries.places[place];
        while (entry->share && has_ended(entry, now_ms))
            forget(receipts, shard, entry);
        if (entry->share)
            shard->earliest_ms = MIN(shard->earliest_ms, entry->until_ms);
    }
    receipt_set_shrink(&shard->entries);
    return seen;
}

void receipts_sweep(struct receipts *receipts, int64_t now_ms)
{
    size_t seen = 0;
    for (size_t turn = 0; turn < SHARD_COUNT && seen < SWEEP_BUDGET; turn++) {
        struct shard *shard = &receipts->shards[receipts->next_swept++ % SHARD_COUNT];
        pthread_mutex_lock(&shard->lock);
        if (shard->earliest_ms <= now_ms)
            seen += sweep_shard(receipts, shard, now_ms);
        pthread_mutex_unlock(&shard->lock);
    }
}
