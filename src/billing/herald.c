#include "billing/herald.h"

#include <inttypes.h>

#include "billing/channels.h"
#include "billing/kept_json.h"

enum { BATCH_ALERTS = 500 };

void herald_start(struct herald *herald, struct store *store, struct outbox *outbox)
{
    *herald = (struct herald){
        .store = store,
        .outbox = outbox,
        .pending = g_hash_table_new(id_hash, id_match),
        .order = g_ptr_array_new_with_free_func((GDestroyNotify)alert_free),
    };
}

void herald_end(struct herald *herald)
{
    REQUIRE(!herald->reading);
    g_hash_table_unref(herald->pending);
    g_ptr_array_unref(herald->order);
}

bool herald_is_new(struct herald *herald, const struct alert_mark *mark)
{
    if (g_hash_table_contains(herald->pending, &mark->id))
        return false;
    if (!herald->reading)
        herald->reading = marks_begin(herald->store, STORE_READ_ONLY);
    return !marks_has(herald->reading, mark);
}

void herald_raise(struct herald *herald, struct alert *alert)
{
    if (!herald_is_new(herald, &alert->mark)) {
        alert_free(alert);
        return;
    }
    g_hash_table_add(herald->pending, &alert->mark.id);
    g_ptr_array_add(herald->order, alert);
}

bool herald_is_full(const struct herald *herald)
{
    return herald->order->len >= BATCH_ALERTS;
}

/* The same on every node and after any restart, for an alert whose period is the calendar's. */
static struct slice public_id(struct arena *arena, const struct alert *alert)
{
    int64_t turn = alert->mark.until_ms == NEVER_MS ? alert->time_ms : alert->mark.until_ms;
    struct id id = id_pair(alert->mark.id, (struct id){0, (uint64_t)turn});
    return arena_format(arena, "alert_%s", id_text(arena, id).data);
}

static void save(struct herald *herald, struct transaction *transaction, const struct alert *alert)
{
    struct arena arena = {0};
    struct stored_alert stored = {
        .id = public_id(&arena, alert),
        .time_ms = alert->time_ms,
        .type = slice_of(alert_type_names[alert->type]),
        .tenant = json_slice(json_object_get(alert->data, "tenant")),
        .project = json_slice(json_object_get(alert->data, "project")),
    };
    g_autoptr(json_t) whole = json_pack("{s:s,s:s,s:o,s:s,s:O}", "id", stored.id.data, "type",
                                        stored.type.data, "timestamp", time_to_json(alert->time_ms),
                                        "summary", alert->summary, "data", alert->data);
    stored.body = kept_json(&arena, whole);
    g_autoptr(GArray) messages = g_array_new(false, false, sizeof(struct message));
    if (marks_add(transaction, &alert->mark, &stored))
        channels_address(herald->policy, alert, &stored, &arena, messages);
    for (guint index = 0; index < messages->len; index++) {
        const struct message *message = &g_array_index(messages, struct message, index);
        deliveries_insert(transaction, message, clock_wall_ms());
        if (herald->sent)
            g_ptr_array_add(herald->sent, slice_duplicate(message->id));
    }
    arena_free(&arena);
}

enum status herald_flush(struct herald *herald, struct problem *problem)
{
    if (herald->reading && marks_end(g_steal_pointer(&herald->reading), problem) != OK)
        return problem->status;
    if (herald->order->len == 0)
        return OK;
    struct transaction *transaction = marks_begin(herald->store, STORE_READ_WRITE);
    for (guint index = 0; index < herald->order->len; index++)
        save(herald, transaction, herald->order->pdata[index]);
    if (marks_end(transaction, problem) != OK)
        return problem->status;
    herald->raised += herald->order->len;
    g_hash_table_remove_all(herald->pending);
    g_ptr_array_set_size(herald->order, 0);
    outbox_wake(herald->outbox);
    return OK;
}

enum status herald_rearm(struct herald *herald, const struct id *marks, size_t count,
                         struct problem *problem)
{
    if (herald_flush(herald, problem) != OK)
        return problem->status;
    struct transaction *transaction = marks_begin(herald->store, STORE_READ_WRITE);
    for (size_t index = 0; index < count; index++)
        marks_remove(transaction, marks[index]);
    return marks_end(transaction, problem);
}
