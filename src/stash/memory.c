/* The half of the stash that workers use. */
#include "base/clock.h"
#include "base/log.h"
#include "stash/stash_private.h"

enum {
    UNWRITTEN_MAX_BYTES = 64 << 20,
    BACKLOG_MAX = 1000000, /* Of drops, and of touches. */
    ENTRY_OVERHEAD_BYTES = 160,
};

/* One system call for each batch, however many answers it has. */
void memory_ring(struct stash *stash)
{
    if (!stash->is_rung)
        bell_ring(stash->bell);
    stash->is_rung = true;
}

static int64_t weight_of(const struct entry *entry)
{
    return (int64_t)entry->size + ENTRY_OVERHEAD_BYTES;
}

static void enqueue(struct stash *stash, struct entry *entry, GQueue *queue)
{
    entry->queue = queue;
    g_queue_push_tail_link(queue, &entry->link);
    *(queue == &stash->written ? &stash->written_bytes : &stash->unwritten_bytes) +=
        weight_of(entry);
}

static void dequeue(struct stash *stash, struct entry *entry)
{
    *(entry->queue == &stash->written ? &stash->written_bytes : &stash->unwritten_bytes) -=
        weight_of(entry);
    g_queue_unlink(g_steal_pointer(&entry->queue), &entry->link);
}

void memory_add(struct stash *stash, struct entry *entry, GQueue *queue)
{
    const struct id *target = &entry->stored.target;
    g_hash_table_insert(stash->entries, &entry->stored.id, entry);
    enqueue(stash, entry, queue);
    if (!id_is_set(*target))
        return;
    GQueue *fellows = g_hash_table_lookup(stash->targets, target);
    if (!fellows) {
        fellows = g_new0(GQueue, 1);
        g_hash_table_insert(stash->targets, g_memdup2(target, sizeof *target), fellows);
    }
    g_queue_push_tail_link(fellows, &entry->target_link);
}

void memory_remove(struct stash *stash, struct entry *entry)
{
    GQueue *fellows = g_hash_table_lookup(stash->targets, &entry->stored.target);
    if (fellows) {
        g_queue_unlink(fellows, &entry->target_link);
        if (g_queue_is_empty(fellows))
            g_hash_table_remove(stash->targets, &entry->stored.target);
    }
    dequeue(stash, entry);
    g_hash_table_remove(stash->entries, &entry->stored.id);
}

void memory_mark_written(struct stash *stash, struct entry *entry)
{
    dequeue(stash, entry);
    enqueue(stash, entry, &stash->written);
}

/* One that has been used gets a second chance, so that a hit need not reorder anything. */
void memory_trim(struct stash *stash)
{
    while (stash->written_bytes > stash->bounds.memory_bytes) {
        struct entry *entry = g_queue_peek_head(&stash->written);
        if (entry->was_used) {
            entry->was_used = false;
            memory_mark_written(stash, entry);
        } else {
            memory_remove(stash, entry);
        }
    }
}

const struct stored *memory_use(struct stash *stash, struct entry *entry, int64_t now_ms)
{
    if (!entry || entry->stored.until_ms <= now_ms)
        return NULL;
    entry->was_used = true;
    if (now_ms - entry->touched_ms > 10 * MINUTE_MS && stash->touches->len < BACKLOG_MAX) {
        entry->touched_ms = now_ms;
        g_array_append_val(stash->touches, entry->stored.id);
    }
    return &entry_retain(entry)->stored;
}

const struct stored *stash_find(struct stash *stash, struct id id, int64_t now_ms)
{
    pthread_mutex_lock(&stash->lock);
    const struct stored *found =
        memory_use(stash, g_hash_table_lookup(stash->entries, &id), now_ms);
    pthread_mutex_unlock(&stash->lock);
    return found;
}

uint64_t stash_revision(struct stash *stash)
{
    return stash->revision;
}

static bool is_outdated(const struct stash *stash, struct id target, uint64_t revision)
{
    return id_is_set(target) &&
           MAX(stash->purged, stash->dropped[target.high % DROP_BUCKETS]) > revision;
}

void stash_put(struct stash *stash, const struct stored *answer, uint64_t revision)
{
    struct entry *entry = entry_from_answer(answer);
    entry->touched_ms = clock_wall_ms();
    pthread_mutex_lock(&stash->lock);
    bool has_room = stash->unwritten_bytes + weight_of(entry) <= UNWRITTEN_MAX_BYTES;
    if (has_room && !is_outdated(stash, answer->target, revision)) {
        struct entry *earlier = g_hash_table_lookup(stash->entries, &answer->id);
        if (earlier)
            memory_remove(stash, earlier);
        memory_add(stash, entry_retain(entry), &stash->unwritten);
        memory_ring(stash);
    }
    pthread_mutex_unlock(&stash->lock);
    entry_release(entry);
    if (!has_room && log_due(&stash->logged_ns, MINUTE_MS))
        log_message(LOG_WARNING, "answers_not_stored",
                    "answers come faster than the disk takes them");
}

void memory_drop(struct stash *stash, struct id target)
{
    uint64_t revision = ++stash->revision;
    stash->dropped[target.high % DROP_BUCKETS] = revision;
    for (GQueue *fellows; (fellows = g_hash_table_lookup(stash->targets, &target));)
        memory_remove(stash, g_queue_peek_head(fellows));
    if (g_hash_table_size(stash->drops) < BACKLOG_MAX)
        g_hash_table_insert(stash->drops, g_memdup2(&target, sizeof target),
                            GSIZE_TO_POINTER(revision));
    memory_ring(stash);
}

void stash_drop(struct stash *stash, struct id target)
{
    pthread_mutex_lock(&stash->lock);
    memory_drop(stash, target);
    if (stash->untold && stash->untold->len < BACKLOG_MAX)
        g_array_append_val(stash->untold, target);
    pthread_mutex_unlock(&stash->lock);
}

static bool label_matches(struct slice wanted, struct slice label)
{
    return wanted.length == 0 || slice_equal(wanted, label);
}

static bool is_purged(const struct stored *stored, struct answer_labels wanted)
{
    struct slice path = stored->labels.path;
    if (wanted.path.length && wanted.path.data[wanted.path.length - 1] == '*')
        path = slice_take(path, --wanted.path.length);
    return stored->shelf == SHELF_CACHE && label_matches(wanted.tenant, stored->labels.tenant) &&
           label_matches(wanted.route, stored->labels.route) && label_matches(wanted.path, path);
}

int64_t memory_purge(struct stash *stash, struct answer_labels labels)
{
    int64_t count = 0;
    stash->purged = ++stash->revision;
    GQueue *queues[] = {&stash->written, &stash->unwritten};
    for (size_t index = 0; index < COUNT_OF(queues); index++) {
        for (GList *link = queues[index]->head, *next = NULL; link; link = next) {
            struct entry *entry = link->data;
            next = link->next;
            if (!is_purged(&entry->stored, labels))
                continue;
            count += entry->stored.status != 0;
            memory_remove(stash, entry);
        }
    }
    return count;
}
