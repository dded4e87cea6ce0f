#include "policy/alerts.h"

#include "policy/reader.h"

#define AS_NAME(id, name) name,
const char *const alert_type_names[ALERT_TYPE_COUNT + 1] = {ALERT_TYPES(AS_NAME) NULL};

static const char *const secret_members[] = {"secret", "slack"};

char *url_host(struct slice url)
{
    char *host = NULL;
    g_uri_split(url.data, G_URI_FLAGS_ENCODED, NULL, NULL, &host, NULL, NULL, NULL, NULL, NULL);
    if (host && !host[0])
        g_clear_pointer(&host, g_free);
    return host;
}

const struct channel *channels_find(struct channels channels, struct slice name)
{
    for (size_t index = 0; index < channels.count; index++) {
        if (slice_equal(channels.items[index].name, name))
            return &channels.items[index];
    }
    return NULL;
}

/* Gives the document its own copy of them, to change. */
static json_t *own_channels(json_t *document)
{
    json_object_set_new(document, "alerts", json_deep_copy(json_object_get(document, "alerts")));
    return json_object_get(json_object_get(document, "alerts"), "channels");
}

struct slice channels_hide(struct arena *arena, json_t *document)
{
    g_autoptr(json_t) hidden = json_object();
    json_t *channels = own_channels(document);
    for (void *at = json_object_iter(channels); at; at = json_object_iter_next(channels, at)) {
        json_t *channel = json_object_iter_value(at);
        for (size_t index = 0; index < COUNT_OF(secret_members); index++) {
            const char *member = secret_members[index];
            if (!has_member(channel, member))
                continue;
            json_object_set_new(hidden, json_object_iter_key(at),
                                json_pack("{s:O}", member, json_object_get(channel, member)));
            json_object_set_new(channel, member, json_string(HIDDEN_SECRET));
        }
    }
    struct buffer text = {.arena = arena};
    json_append(&text, hidden);
    return buffer_slice(&text);
}

json_t *channels_reveal(json_t *document, struct slice hidden)
{
    if (hidden.length == 0 || !has_member(document, "alerts"))
        return json_incref(document);
    g_autoptr(json_t) secrets = json_loadb(hidden.data, hidden.length, 0, NULL);
    json_t *whole = json_copy(document);
    json_t *channels = own_channels(whole);
    for (void *at = json_object_iter(secrets); at; at = json_object_iter_next(secrets, at)) {
        json_t *channel = json_object_get(channels, json_object_iter_key(at));
        json_t *secret = json_object_iter_value(at);
        json_t *written = json_object_get(channel, json_object_iter_key(json_object_iter(secret)));
        if (slice_equal(json_slice(written), SLICE(HIDDEN_SECRET)))
            json_object_update(channel, secret);
    }
    return whole;
}
