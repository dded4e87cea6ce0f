/* The `queue` settings. */
#include "policy/schema.h"

enum { PART_MAX_BYTES = 32 << 20 };

static bool read_hook(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    static const struct field fields[] = {
        FIELD("url", read_service_url, struct result_hook, url, .detail = "http"),
        FIELD("secret", read_webhook_secret, struct result_hook, secret),
        FIELD("tenants", read_texts, struct result_hook, tenants, .least = 1),
        END_OF_FIELDS,
    };
    const struct result_hook *hook = target;
    return read_object(reader, value, fields, target) &&
           ((hook->url.length && hook->secret.length) ||
            reader_fail(reader, "needs a url and a secret"));
}

static bool read_hooks(struct reader *reader, json_t *value,
                       G_GNUC_UNUSED const struct field *field, void *target)
{
    struct result_hooks *hooks = target;
    return read_list(reader, value, &(struct field){.read = read_hook}, sizeof *hooks->items,
                     (void **)&hooks->items, &hooks->count);
}

#define SETTING(name, read, member, ...) \
    FIELD(name, read, struct queue_settings, member, __VA_ARGS__)

const struct field queue_fields[] = {
    SETTING("max_calls", read_amount, max_calls, .most = 10000000),
    SETTING("max_tenant_calls", read_amount, max_tenant_calls),
    SETTING("max_size", read_amount, max_bytes, .detail = &in_bytes),
    SETTING("max_tenant_size", read_amount, max_tenant_bytes, .detail = &in_bytes),
    SETTING("max_body", read_amount, max_body_bytes, .least = 1, .most = PART_MAX_BYTES,
            .detail = &in_bytes),
    SETTING("max_age", read_duration, max_age_ms, .least = SECOND_MS),
    SETTING("running", read_amount, running, .least = 1, .most = 10000),
    SETTING("attempts", read_amount, attempts, .least = 1),
    SETTING("keep", read_duration, keep_ms, .least = SECOND_MS),
    SETTING("max_answer", read_amount, max_answer_bytes, .most = PART_MAX_BYTES,
            .detail = &in_bytes),
    SETTING("results", read_amount, result_bytes, .detail = &in_bytes),
    SETTING("webhook", read_hooks, webhooks),
    END_OF_FIELDS,
};
