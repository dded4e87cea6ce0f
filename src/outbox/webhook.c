#include "outbox/webhook.h"

#include <inttypes.h>

#include "base/digest.h"

void webhook_body(struct buffer *out, const char *type, int64_t time_ms, json_t *data)
{
    g_autoptr(json_t) body =
        json_pack("{s:s,s:o,s:o}", "type", type, "timestamp", time_to_json(time_ms), "data", data);
    json_append(out, body);
}

void webhook_sign(struct buffer *out, struct slice secret, struct slice id, int64_t seconds,
                  struct slice body)
{
    static const struct slice prefix = SLICE_INIT("whsec_");
    g_autofree guchar *decoded = NULL;
    if (slice_starts_with(secret, prefix)) {
        g_autofree char *encoded = slice_duplicate(slice_skip(secret, prefix.length));
        decoded = g_base64_decode(encoded, &secret.length);
        secret.data = (const char *)decoded;
    }
    g_autofree char *head = g_strdup_printf("%.*s.%" PRId64 ".", SLICE_PRINT(id), seconds);
    struct digest signature = digest_signed(secret, slice_of(head), body);
    g_autofree char *text = g_base64_encode(signature.bytes, sizeof signature.bytes);
    buffer_format(out, "v1,%s", text);
}

static struct slice public_id(struct arena *arena, struct slice id)
{
    if (id.length == strspn(id.data, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-"))
        return id;
    struct id digest = ID_OF(id);
    return arena_format(arena, "msg_%s", id_text(arena, digest).data);
}

enum attempt_outcome webhook_post(struct attempt *attempt, const char *url,
                                  const struct slice *secrets, size_t secret_count)
{
    const struct message *message = &attempt->delivery->message;
    struct slice id = public_id(attempt->arena, message->id);
    int64_t seconds = attempt->now_ms / SECOND_MS;
    struct buffer signatures = {.arena = attempt->arena};
    for (size_t index = 0; index < secret_count; index++) {
        buffer_append_byte(&signatures, ' ');
        webhook_sign(&signatures, secrets[index], id, seconds, message->body);
    }
    attempt_header(attempt, "webhook-id: %s", id.data);
    attempt_header(attempt, "webhook-timestamp: %" PRId64, seconds);
    attempt_header(attempt, "webhook-signature:%s", buffer_text(&signatures));
    return attempt_post(attempt, url, "application/json", message->body);
}
