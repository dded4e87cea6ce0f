#include "proxy/queue_result.h"

#include <inttypes.h>

#include "outbox/outbox.h"
#include "outbox/webhook.h"

#define KIND_NAME "queue_result"

struct slice queued_path(struct arena *arena, struct id id)
{
    return arena_format(arena, QUEUE_PATH "/%s", id_text(arena, id).data);
}

static void append_time(struct buffer *out, const char *name, int64_t time_ms)
{
    buffer_format(out, ",\"%s\":\"", name);
    time_append(out, time_ms);
    buffer_append_byte(out, '"');
}

void queued_append(struct buffer *out, struct arena *arena, const struct queued *call)
{
    const struct {
        const char *name;
        struct slice text;
    } members[] = {
        {"state", slice_of(queued_state_names[call->state])},
        {"url", queued_path(arena, call->id)},
        {"tenant", call->tenant},
        {"key", call->key},
        {"user", call->user},
        {"route", call->route},
    };
    buffer_format(out, "{\"id\":\"%s\"", id_text(arena, call->id).data);
    for (size_t index = 0; index < COUNT_OF(members); index++) {
        if (members[index].text.length)
            json_append_member(out, members[index].name, members[index].text);
    }
    if (call->queued_ms)
        append_time(out, "queued_at", call->queued_ms);
    if (call->ended_ms)
        append_time(out, "ended_at", call->ended_ms);
    if (call->answer.length) {
        buffer_append(out, SLICE(",\"response\":"));
        buffer_append(out, call->answer);
    }
    buffer_append_byte(out, '}');
}

/* Names are in lower case, and the values of a repeated one are joined. */
static json_t *headers_to_json(const struct headers *headers)
{
    json_t *object = json_object();
    for (size_t index = 0; index < headers->count; index++) {
        const struct header *header = &headers->items[index];
        g_autofree char *name = g_ascii_strdown(header->name.data, (gssize)header->name.length);
        const char *earlier = json_string_value(json_object_get(object, name));
        g_autofree char *value = g_strdup_printf("%s%s%.*s", earlier ?: "", earlier ? ", " : "",
                                                 SLICE_PRINT(header->value));
        /* A cookie is one caller's session, and a result is for the whole tenant. */
        if (!g_str_has_prefix(name, "set-cookie"))
            json_object_set_new(object, name, json_from_slice(slice_of(value)));
    }
    return object;
}

void queued_answer_append(struct buffer *out, const struct unattended *unattended)
{
    struct slice body = buffer_slice(&unattended->answer);
    g_autoptr(json_t) headers = headers_to_json(&unattended->head.headers);
    buffer_format(out, "{\"status\":%d,\"headers\":", unattended->head.status);
    json_append(out, headers);
    if (body.length == 0 || g_utf8_validate_len(body.data, body.length, NULL)) {
        json_append_member(out, "body", body);
    } else {
        g_autofree char *encoded = g_base64_encode((const guchar *)body.data, body.length);
        json_append_member(out, "body_base64", slice_of(encoded));
    }
    buffer_append(out, unattended->is_whole ? SLICE("}") : SLICE(",\"truncated\":true}"));
}

static const struct result_hook *hook_of(const struct policy *policy, struct slice tenant)
{
    const struct result_hooks *hooks = &policy->site->settings.queue.webhooks;
    for (size_t index = 0; index < hooks->count; index++) {
        const struct result_hook *hook = &hooks->items[index];
        if (hook->tenants.count == 0 || texts_include(hook->tenants, tenant))
            return hook;
    }
    return NULL;
}

bool queued_announce(struct source *source, const struct queued *call, struct arena *arena,
                     struct message *message)
{
    const struct policy *policy = source_hold(source);
    bool is_wanted = hook_of(policy, call->tenant) != NULL;
    source_drop(policy);
    if (!is_wanted)
        return false;
    struct buffer data = {.arena = arena};
    struct buffer body = {.arena = arena};
    queued_append(&data, arena, call);
    webhook_body(&body, "queue.ended", call->ended_ms, json_loadb(data.data, data.length, 0, NULL));
    *message =
        (struct message){.id = arena_format(arena, "queue_%s", id_text(arena, call->id).data),
                         .kind = SLICE(KIND_NAME),
                         .destination = call->tenant,
                         .tenant = call->tenant,
                         .body = buffer_slice(&body)};
    return true;
}

static enum attempt_outcome post_result(struct attempt *attempt)
{
    const struct policy *policy = source_hold(attempt->context);
    const struct result_hook *hook = hook_of(policy, attempt->delivery->message.destination);
    enum attempt_outcome outcome =
        hook ? webhook_post(attempt, hook->url.data, &hook->secret, 1)
             : attempt_end(attempt, ATTEMPT_FAILED, "the tenant no longer has a queue.webhook");
    source_drop(policy);
    return outcome;
}

const struct message_kind queued_message_kind = WEBHOOK_KIND(KIND_NAME, post_result);
