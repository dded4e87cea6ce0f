#include "policy/schema.h"
#include "policy/yaml_file.h"

enum { URL_MAX_BYTES = 2048, ADDRESS_MAX_BYTES = 254, ADDRESSES_MAX = 10, SECRET_MIN_BYTES = 16 };

bool read_thresholds(struct reader *reader, json_t *object, struct limit *limit)
{
    static const struct field percent = {.read = read_amount, .least = 1, .most = 1000};
    struct thresholds *thresholds = &limit->thresholds;
    bool by_default = rule_is_quota(&limit->rule) && !(limit->each & EACH_IP);
    *thresholds = (struct thresholds){INT64_MAX, {50, 80, 90, 100}, by_default ? 4 : 0};
    if (has_member(object, "alerts")) {
        int64_t *percents = NULL;
        size_t outer = reader_enter(reader, "alerts");
        if (!read_list(reader, json_object_get(object, "alerts"), &percent, sizeof *percents,
                       (void **)&percents, &thresholds->count))
            return false;
        if (thresholds->count > THRESHOLDS_MAX)
            return reader_fail(reader, "can list at most %d percentages", THRESHOLDS_MAX);
        for (size_t index = 0; index < thresholds->count; index++) {
            if (index > 0 && percents[index] <= percents[index - 1])
                return reader_fail(reader, "must be rising percentages, such as [70, 100]");
            thresholds->percents[index] = (uint16_t)percents[index];
        }
        reader_leave(reader, outer);
    }
    __int128 lowest = (__int128)limit->rule.amount * thresholds->percents[0] / 100;
    if (thresholds->count)
        thresholds->lowest = (int64_t)MIN(lowest, INT64_MAX);
    return true;
}

static bool check_given(struct reader *reader, struct slice secret)
{
    return !slice_equal(secret, SLICE(HIDDEN_SECRET)) ||
           reader_fail(reader, "stands for a saved secret, and this channel has none");
}

bool read_service_url(struct reader *reader, json_t *value, const struct field *field, void *target)
{
    const char *scheme = field->detail;
    struct slice *url = target;
    if (!read_text(reader, value, &(struct field){.least = 1, .most = URL_MAX_BYTES}, url) ||
        !check_given(reader, *url))
        return false;
    if (slice_contains(*url, SLICE(UNSET_PLACEHOLDER)))
        return true;
    g_autofree char *host = url_host(*url);
    struct slice rest = slice_skip(*url, strlen(scheme));
    if (!host || strchr(url->data, ' ') || !slice_starts_folded(*url, slice_of(scheme)) ||
        !(slice_starts_with(rest, SLICE("://")) || slice_starts_folded(rest, SLICE("s://"))))
        return reader_fail(reader, "must be a URL that starts with %ss:// or %s://", scheme,
                           scheme);
    return true;
}

static bool is_base64(const char *text)
{
    size_t length = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    size_t padding = strspn(text + length, "=");
    return padding <= 2 && !text[length + padding] && (length + padding) % 4 == 0;
}

bool read_webhook_secret(struct reader *reader, json_t *value,
                         G_GNUC_UNUSED const struct field *field, void *target)
{
    struct slice *secret = target;
    if (!read_text(reader, value, &(struct field){.most = 256}, secret) ||
        !check_given(reader, *secret))
        return false;
    if (slice_contains(*secret, SLICE(UNSET_PLACEHOLDER)))
        return true;
    if (slice_starts_with(*secret, SLICE("whsec_")) && !is_base64(strchr(secret->data, '_') + 1))
        return reader_fail(reader, "what follows whsec_ must be padded base64");
    return secret->length >= SECRET_MIN_BYTES ||
           reader_fail(reader,
                       "must be at least %d characters; \"whsec_\" and the output of "
                       "`openssl rand -base64 32` make a good one",
                       SECRET_MIN_BYTES);
}

/* It goes into an SMTP command and a header as it is. */
static bool read_address(struct reader *reader, json_t *value,
                         G_GNUC_UNUSED const struct field *field, void *target)
{
    struct slice *address = target;
    return read_text(reader, value, &(struct field){.most = ADDRESS_MAX_BYTES}, address) &&
           (slice_contains(*address, SLICE(UNSET_PLACEHOLDER)) ||
            g_regex_match_simple("^[A-Za-z0-9._'+=-]+@[A-Za-z0-9.-]+$", address->data, 0, 0) ||
            reader_fail(reader, "must be a bare address in ASCII, such as ops@example.com"));
}

static bool read_type(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                      void *target)
{
    unsigned type = 0;
    if (!read_choice(reader, value, &(struct field){.detail = alert_type_names}, &type))
        return false;
    *(struct slice *)target = slice_of(alert_type_names[type]);
    return true;
}

static const struct field secret_item = {.read = read_webhook_secret};
static const struct field address_item = {.read = read_address};
static const struct field type_item = {.read = read_type};

static const struct field channel_fields[] = {
    FIELD("webhook", read_service_url, struct channel, url, .detail = "http"),
    FIELD("slack", read_service_url, struct channel, url, .detail = "http"),
    FIELD("email", read_texts, struct channel, addresses, .least = 1, .detail = &address_item),
    FIELD("secret", read_texts, struct channel, secrets, .least = 1, .detail = &secret_item),
    FIELD("types", read_texts, struct channel, types, .least = 1, .detail = &type_item),
    END_OF_FIELDS,
};

static bool read_channel(struct reader *reader, struct slice name, json_t *value, void *context)
{
    struct channels *channels = context;
    struct channel *channel = (struct channel *)&channels->items[channels->count++];
    channel->name = arena_copy(reader->arena, name);
    if (!check_word(reader, name) || !read_object(reader, value, channel_fields, channel))
        return false;
    bool webhook = has_member(value, "webhook");
    bool slack = has_member(value, "slack");
    if (webhook + slack + has_member(value, "email") != 1)
        return reader_fail(reader, "a channel needs exactly one of webhook, slack and email");
    channel->medium = webhook ? MEDIUM_WEBHOOK : slack ? MEDIUM_SLACK : MEDIUM_EMAIL;
    if (webhook != has_member(value, "secret"))
        return reader_fail_at(reader, "secret",
                              webhook ? "is needed, to sign with" : "only a webhook has one");
    if (channel->secrets.count > 2)
        return reader_fail_at(reader, "secret", "can list the new secret and the old, no more");
    return channel->addresses.count <= ADDRESSES_MAX ||
           reader_fail_at(reader, "email", "can list at most %d addresses", ADDRESSES_MAX);
}

static bool read_channels(struct reader *reader, json_t *value,
                          G_GNUC_UNUSED const struct field *field, void *target)
{
    if (json_object_size(value) > CHANNELS_MAX)
        return reader_fail(reader, "there can be at most %d channels", CHANNELS_MAX);
    *(struct channels *)target =
        (struct channels){ARENA_NEW(reader->arena, struct channel, json_object_size(value)), 0};
    return read_named(reader, value, read_channel, target);
}

bool read_tenant_alerts(struct reader *reader, json_t *value,
                        G_GNUC_UNUSED const struct field *field, void *target)
{
    static const struct field fields[] = {
        FIELD("channels", read_channels, struct tenant_alerts, channels),
        END_OF_FIELDS,
    };
    struct tenant_alerts *alerts = ARENA_NEW(reader->arena, struct tenant_alerts, 1);
    *(struct tenant_alerts **)target = alerts;
    if (!read_object(reader, value, fields, alerts))
        return false;
    for (size_t index = 0; index < alerts->channels.count; index++) {
        const struct channel *channel = &alerts->channels.items[index];
        g_autofree char *login = NULL;
        if (channel->medium == MEDIUM_WEBHOOK)
            g_uri_split(channel->url.data, G_URI_FLAGS_ENCODED, NULL, &login, NULL, NULL, NULL,
                        NULL, NULL, NULL);
        if (login)
            return reader_fail_at(reader, "channels",
                                  "the URL of \"%s\" is shown to viewers, so it cannot hold a "
                                  "password; check the signature instead",
                                  channel->name.data);
    }
    return true;
}

static const struct field smtp_fields[] = {
    FIELD("url", read_service_url, struct smtp_settings, url, .detail = "smtp"),
    FIELD("from", read_address, struct smtp_settings, from),
    FIELD("username", read_text, struct smtp_settings, username),
    FIELD("password", read_text, struct smtp_settings, password),
    FIELD("ca_file", read_path, struct smtp_settings, ca_file),
    FIELD("tls", read_flag, struct smtp_settings, tls),
    END_OF_FIELDS,
};

static const struct field runaway_fields[] = {
    FIELD("factor", read_amount, struct runaway_settings, factor, .most = 1000000),
    FIELD("credits", read_amount, struct runaway_settings, credits, .least = 1),
    FIELD("usd", read_amount, struct runaway_settings, usd, .least = 1, .detail = &in_dollars),
    END_OF_FIELDS,
};

bool read_alerts(struct reader *reader, json_t *value, G_GNUC_UNUSED const struct field *field,
                 void *target)
{
    static const struct field fields[] = {
        FIELD("channels", read_channels, struct alert_settings, channels),
        FIELD("allow_internal", read_flag, struct alert_settings, allow_internal),
        FIELD("stuck_after", read_duration, struct alert_settings, stuck_after_ms, .least = 1),
        FIELD("smtp", read_nested, struct alert_settings, smtp, .detail = smtp_fields),
        FIELD("runaway", read_nested, struct alert_settings, runaway, .detail = runaway_fields),
        END_OF_FIELDS,
    };
    struct alert_settings *settings = target;
    const struct smtp_settings *smtp = &settings->smtp;
    settings->present = true;
    if (!read_object(reader, value, fields, settings))
        return false;
    if (has_member(value, "smtp") && !(smtp->url.length && smtp->from.length))
        return reader_fail_at(reader, "smtp", "needs url and from");
    if (smtp->password.length && !smtp->tls && !slice_starts_folded(smtp->url, SLICE("smtps")))
        return reader_fail_at(reader, "smtp", "a password is sent only over TLS");
    return true;
}

bool check_channels(struct reader *reader, const struct site *site, const struct owner *owner)
{
    const struct alert_settings *settings = &site->settings.alerts;
    struct channels channels = owner == &site->global ? settings->channels : (struct channels){0};
    if (owner->scope == SCOPE_TENANT)
        channels = tenant_channels((const struct tenant *)owner);
    for (size_t index = 0; index < channels.count && !settings->smtp.url.length; index++) {
        if (channels.items[index].medium != MEDIUM_EMAIL)
            continue;
        reader_enter(reader, "alerts.channels");
        return reader_fail_at(reader, channels.items[index].name.data,
                              "mail needs alerts.smtp in the config file");
    }
    return true;
}
