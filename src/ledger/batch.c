#include "ledger/batch.h"

#include "ledger/packing.h"
#include "store/accounts.h"
#include "store/nodes.h"

GHashTable *holds_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void holds_add(void *holds, uint64_t sequence, struct slice body)
{
    struct open_hold *hold = g_malloc(sizeof *hold + body.length);
    *hold = (struct open_hold){.sequence = sequence, .length = body.length};
    if (body.length)
        memcpy(hold->body, body.data, body.length);
    g_hash_table_insert(holds, GSIZE_TO_POINTER(sequence), hold);
}

static void write_hold(__attribute__((unused)) void *key, void *value, void *books)
{
    const struct open_hold *hold = value;
    books_put_hold(books, hold->sequence, hold_body(hold));
}

/* Only one node bills, and it cannot read the others' journals. */
static void write_touches(struct books *books, const struct batch *batch)
{
    const struct table *tenants = &batch->tally.tenants;
    if (!accounts_want_touches(books->transaction))
        return;
    for (size_t index = 0; index < tenants->count; index++) {
        struct slice tenant = *(const struct slice *)tenants->entries[index];
        struct slice labels[LABEL_COUNT];
        int64_t from_ms = INT64_MAX;
        for (const struct rollup *rollup = tally_of_tenant(&batch->tally, tenant); rollup;
             rollup = rollup->next_of_tenant) {
            int64_t bucket_ms = usage_key_decode(rollup->key, labels);
            from_ms = MIN(from_ms, bucket_ms);
        }
        if (tenant.length)
            accounts_leave_touch(books->transaction, books->node, tenant, from_ms,
                                 batch->progress.latest_ms);
    }
}

static void write_batch(struct books *books, const struct batch *batch)
{
    books_advance(books, batch->previous, &batch->progress);
    books_prune_counters(books, batch->horizon_ms);
    packing_write(books, batch);
    write_touches(books, batch);
    for (size_t index = 0; index < batch->closed->len; index++)
        books_drop_hold(books, g_array_index(batch->closed, uint64_t, index));
    g_hash_table_foreach(batch->holds, write_hold, books);
    books_forget_segments(books, batch->first_segment);
    for (size_t index = 0; index < batch->segments->len; index++)
        books_put_segment(books, &g_array_index(batch->segments, struct segment_summary, index));
}

enum status batch_commit(const struct batch *batch, struct store *store, uint64_t node,
                         uint64_t boot, struct problem *problem)
{
    struct books books = books_begin(store, STORE_READ_WRITE, node);
    struct progress stored = {0};
    books_progress(&books, &stored);
    if (boot)
        books_check_boot(&books, boot);
    if (stored.position.sequence < batch->previous)
        return books_end(&books, problem)
                   ?: problem_set(problem, ERROR_PRECONDITION, "it has lost commits");
    /* An earlier try may have been committed even though it was reported to have failed. */
    if (stored.position.sequence != batch->progress.position.sequence)
        write_batch(&books, batch);
    return books_end(&books, problem);
}

void batch_free(struct batch *batch)
{
    tally_free(&batch->tally);
    g_hash_table_destroy(batch->holds);
    g_array_unref(batch->closed);
    g_array_unref(batch->segments);
    g_free(batch);
}
