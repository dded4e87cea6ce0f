/* Recent alerts, and a test of the channels. */
#include "billing/herald.h"
#include "control/api.h"
#include "policy/reader.h"

enum { TEST_PATIENCE_MS = 10000, TEST_POLL_MS = 25 };

struct page {
    json_t *items;
    int64_t last;
};

static void add_alert(void *context, int64_t place, struct slice body)
{
    struct page *page = context;
    json_array_append_new(page->items, json_loadb(body.data, body.length, JSON_ALLOW_NUL, NULL));
    page->last = place;
}

enum status api_alerts(struct api_call *call, struct problem *problem)
{
    struct alert_filter filter = {.tenant = query_get(&call->query, "tenant"),
                                  .project = call->principal.project.name,
                                  .below = INT64_MAX};
    struct slice after = query_get(&call->query, "after");
    if (after.length && !slice_to_integer(after, &filter.below))
        return problem_at(problem, ERROR_INVALID, "after", "must be the `next` of a page");
    unsigned type = ALERT_TYPE_COUNT;
    if (query_choice(&call->query, "type", alert_type_names, &type, problem) != OK ||
        page_size(&call->query, &filter.most, problem) != OK)
        return problem->status;
    filter.type = slice_of(alert_type_names[type]);
    g_autoptr(json_t) items = json_array();
    struct page page = {.items = items};
    if (alerts_each(call->control->store, &filter, add_alert, &page, problem) != OK)
        return problem->status;
    bool is_full = (int64_t)json_array_size(items) == filter.most;
    call->json = json_pack("{s:O,s:o?}", "items", items, "next",
                           is_full ? json_from_slice(arena_integer(call->arena, page.last)) : NULL);
    return OK;
}

struct test_form {
    struct slice tenant;
    struct slice channel;
};

static enum status make_test(struct api_call *call, struct alert **out, struct problem *problem)
{
    static const struct field fields[] = {
        FIELD("tenant", read_text, struct test_form, tenant, .least = 1),
        FIELD("channel", read_word, struct test_form, channel),
        END_OF_FIELDS,
    };
    g_autoptr(json_t) body = NULL;
    struct test_form form = {0};
    const struct tenant *tenant = NULL;
    if (api_read_json(call, &body, problem) != OK ||
        !read_object(&(struct reader){.arena = call->arena, .problem = problem}, body, fields,
                     &form) ||
        (form.tenant.length ? principal_find_tenant(call->policy, &call->principal, form.tenant,
                                                    REACH_OWN, &tenant, problem)
                            : principal_check(&call->principal, PERMIT_SYSTEM, problem)) != OK)
        return problem->status;
    struct channels channels =
        tenant ? tenant_channels(tenant) : call->policy->site->settings.alerts.channels;
    if (form.channel.length ? !channels_find(channels, form.channel) : channels.count == 0)
        return problem_at(problem, ERROR_NOT_FOUND, "channel", "%s has no %schannel",
                          tenant ? "this tenant" : "the config file",
                          form.channel.length ? "such " : "");
    struct id id;
    random_fill(&id, sizeof id);
    int64_t now_ms = clock_wall_ms();
    json_t *data = json_pack("{s:s?,s:s*}", "tenant", form.tenant.data, "project",
                             tenant ? tenant->project.name.data : NULL);
    *out = alert_new(ALERT_TEST, alert_quiet(id, now_ms, 1), now_ms, data,
                     "This is a test of Stint's alerts%s%.*s. No action is needed.",
                     tenant ? " for tenant " : "", SLICE_PRINT(form.tenant));
    (*out)->channel = g_strdup(form.channel.data);
    return OK;
}

/* Waits for the message's first attempt. */
static enum status await_delivery(struct store *store, const char *id, int64_t deadline_ns,
                                  json_t *delivered, struct problem *problem)
{
    struct delivery *delivery = NULL;
    for (;; g_usleep(TEST_POLL_MS * G_TIME_SPAN_MILLISECOND)) {
        if (deliveries_get(store, slice_of(id), &delivery, problem) != OK)
            return problem->status;
        if (delivery->state == DELIVERY_DELIVERED || delivery->reason.length ||
            clock_steady_ns() > deadline_ns)
            break;
        delivery_free(delivery);
    }
    enum status status = OK;
    if (delivery->state == DELIVERY_DELIVERED)
        json_array_append_new(delivered, json_from_slice(delivery->message.destination));
    else
        status = problem_set(problem, ERROR_UPSTREAM, "channel %s: %s (delivery %s)",
                             delivery->message.destination.data,
                             delivery->reason.length ? delivery->reason.data : "no answer yet", id);
    delivery_free(delivery);
    return status;
}

enum status api_alert_test(struct api_call *call, struct problem *problem)
{
    struct alert *alert = NULL;
    if (make_test(call, &alert, problem) != OK)
        return problem->status;
    g_autoptr(GPtrArray) sent = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(json_t) delivered = json_array();
    struct herald herald;
    herald_start(&herald, call->control->store, call->control->outbox);
    herald.policy = call->policy;
    herald.sent = sent;
    herald_raise(&herald, alert);
    enum status status = herald_flush(&herald, problem);
    herald_end(&herald);
    int64_t deadline_ns = clock_steady_ns() + TEST_PATIENCE_MS * MILLISECOND_NS;
    for (guint index = 0; status == OK && index < sent->len; index++)
        status = await_delivery(herald.store, sent->pdata[index], deadline_ns, delivered, problem);
    if (status == OK)
        call->json = json_pack("{s:O}", "delivered", delivered);
    return status;
}
