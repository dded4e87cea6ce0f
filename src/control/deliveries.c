/* What the outbox has sent, is sending, or has given up on. */
#include "control/billing.h"
#include "ledger/render.h"

enum { RETRY_BATCH = 1000 };

static const char *const state_names[] = {"waiting", "sending", "delivered", "failed", NULL};

static json_t *delivery_to_json(const struct delivery *delivery)
{
    const struct message *message = &delivery->message;
    return json_pack(
        "{s:o,s:o,s:o,s:o,s:s,s:I,s:o,s:o,s:o,s:o}", "id", json_from_slice(message->id), "kind",
        json_from_slice(message->kind), "destination", json_from_slice(message->destination),
        "tenant", label_to_json(message->tenant), "state", state_names[delivery->state], "attempts",
        (json_int_t)delivery->attempts, "reason", label_to_json(delivery->reason), "created",
        time_to_json(delivery->created_ms), "changed", time_to_json(delivery->changed_ms), "due",
        time_to_json(delivery->state == DELIVERY_WAITING ? delivery->due_ms : NEVER_MS));
}

static GPtrArray *deliveries_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)delivery_free);
}

/* A token that is confined to a project sees only what is about that project's tenants. */
static enum status check_tenant(const struct api_call *call, struct slice name,
                                struct problem *problem)
{
    const struct tenant *tenant = NULL;
    if (!principal_is_confined(&call->principal))
        return OK;
    return name.length
               ? principal_find_tenant(call->policy, &call->principal, name, REACH_OWN, &tenant,
                                       problem)
               : problem_at(problem, ERROR_INVALID, "tenant", "is needed with a project's token");
}

static enum status read_filter(const struct api_call *call, struct delivery_filter *filter,
                               struct problem *problem)
{
    *filter = (struct delivery_filter){DELIVERY_FAILED, query_get(&call->query, "kind"),
                                       query_get(&call->query, "tenant"), .before_ms = NEVER_MS};
    return check_tenant(call, filter->tenant, problem);
}

enum status api_deliveries(struct api_call *call, struct problem *problem)
{
    struct delivery_filter filter;
    g_autoptr(GPtrArray) page = deliveries_new();
    if (read_filter(call, &filter, problem) != OK ||
        query_choice(&call->query, "state", state_names, &filter.state, problem) != OK ||
        cursor_read(&call->query, &filter.before_ms, &filter.before_id, problem) != OK ||
        page_size(&call->query, &filter.limit, problem) != OK ||
        deliveries_list(call->control->store, &filter, page, problem) != OK)
        return problem->status;
    json_t *items = json_array();
    for (guint index = 0; index < page->len; index++)
        json_array_append_new(items, delivery_to_json(page->pdata[index]));
    const struct delivery *last = page->len == filter.limit ? page->pdata[page->len - 1] : NULL;
    call->json = json_pack("{s:o,s:o?}", "items", items, "next",
                           last ? cursor_to_json(last->changed_ms, last->message.id) : NULL);
    return OK;
}

/* Adds the one that the path names. */
static enum status find(const struct api_call *call, GPtrArray *found, struct problem *problem)
{
    struct delivery *delivery = NULL;
    enum status status = deliveries_get(call->control->store, call->names[0], &delivery, problem);
    if (status != OK)
        return status;
    g_ptr_array_add(found, delivery);
    return check_tenant(call, delivery->message.tenant, problem) == OK
               ? OK
               : problem_set(problem, ERROR_NOT_FOUND, "there is no delivery \"%s\"",
                             call->names[0].data);
}

enum status api_delivery(struct api_call *call, struct problem *problem)
{
    g_autoptr(GPtrArray) found = deliveries_new();
    if (find(call, found, problem) != OK)
        return problem->status;
    const struct delivery *delivery = found->pdata[0];
    call->json = delivery_to_json(delivery);
    /* A body may hold a caller's own answer, which is not for every viewer. */
    if (call->principal.role == ROLE_SYSTEM_ADMIN)
        json_object_set_new(call->json, "body", label_to_json(delivery->message.body));
    return OK;
}

enum status api_delivery_retry(struct api_call *call, struct problem *problem)
{
    g_autoptr(GPtrArray) found = deliveries_new();
    int64_t count = 0;
    if (find(call, found, problem) != OK ||
        deliveries_retry(call->control->store, found, clock_wall_ms(), &count, problem) != OK)
        return problem->status;
    if (count == 0)
        return problem_set(problem, ERROR_CONFLICT, "it is delivered, or is being sent");
    outbox_wake(call->control->outbox);
    call->json = json_pack("{s:I}", "retried", (json_int_t)count);
    return OK;
}

enum status api_deliveries_retry(struct api_call *call, struct problem *problem)
{
    struct delivery_filter filter;
    if (read_filter(call, &filter, problem) != OK)
        return problem->status;
    /* What fails again meanwhile is newer than this, and is not met twice. */
    filter.before_ms = clock_wall_ms();
    filter.limit = RETRY_BATCH;
    int64_t count = 0;
    for (bool more = true; more;) {
        g_autoptr(GPtrArray) page = deliveries_new();
        if (deliveries_list(call->control->store, &filter, page, problem) != OK ||
            deliveries_retry(call->control->store, page, clock_wall_ms(), &count, problem) != OK)
            return problem->status;
        outbox_wake(call->control->outbox);
        more = page->len == RETRY_BATCH;
    }
    call->json = json_pack("{s:I}", "retried", (json_int_t)count);
    return OK;
}

enum status api_delivery_dismiss(struct api_call *call, struct problem *problem)
{
    g_autoptr(GPtrArray) found = deliveries_new();
    if (find(call, found, problem) != OK)
        return problem->status;
    struct delivery *delivery = found->pdata[0];
    if (delivery->state != DELIVERY_FAILED)
        return problem_set(problem, ERROR_CONFLICT, "only a failed delivery can be dismissed");
    delivery->state = DELIVERY_DELIVERED;
    delivery->changed_ms = clock_wall_ms();
    delivery->reason = arena_format(call->arena, "dismissed by %.*s after: %s",
                                    SLICE_PRINT(call->principal.name), delivery->reason.data);
    if (deliveries_amend(call->control->store, delivery, problem) != OK)
        return problem->status;
    outbox_wake(call->control->outbox);
    call->json = delivery_to_json(delivery);
    return OK;
}
