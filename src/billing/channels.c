#include "billing/channels.h"

#include "billing/kept_json.h"
#include "billing/mail.h"
#include "outbox/webhook.h"

static enum attempt_outcome prepare(struct attempt *attempt);

/* Slack's refusals of a payload, a channel or a URL do not mend by themselves. */
static enum attempt_outcome judge_slack(struct attempt *attempt)
{
    enum attempt_outcome outcome = attempt_judge_http(attempt);
    long status = attempt->result == CURLE_OK ? attempt->status : 0;
    return status == 400 || status == 403 || status == 404 ? ATTEMPT_FAILED : outcome;
}

#define ONE_AT_A_TIME(word, judging)                                        \
    {                                                                       \
        .name = (word), .prepare = prepare, .judge = (judging), .width = 1, \
        .longest_gap_ms = HOUR_MS, .patience_ms = 3 * DAY_MS                \
    }

static const struct message_kind kinds[MEDIUM_COUNT] = {
    [MEDIUM_WEBHOOK] = WEBHOOK_KIND("alert.webhook", prepare),
    [MEDIUM_SLACK] = ONE_AT_A_TIME("alert.slack", judge_slack),
    [MEDIUM_EMAIL] = ONE_AT_A_TIME("alert.email", mail_judge),
};

static enum attempt_outcome prepare_under(struct attempt *attempt, const struct policy *policy)
{
    const struct message *message = &attempt->delivery->message;
    const struct alert_settings *settings = &policy->site->settings.alerts;
    const struct tenant *tenant = policy_tenant_named(policy, message->tenant);
    struct slice rest = message->destination;
    const struct channel *channel =
        channels_find(message->tenant.length ? tenant_channels(tenant) : settings->channels,
                      slice_cut(&rest, '@'));
    if (!channel || !slice_equal(message->kind, slice_of(kinds[channel->medium].name)))
        return attempt_end(attempt, ATTEMPT_FAILED, "the channel no longer exists");
    if (channel->medium == MEDIUM_EMAIL) {
        struct slice text = message->body;
        struct slice recipient = slice_cut(&text, '\n');
        return texts_include(channel->addresses, recipient)
                   ? mail_prepare(attempt, &settings->smtp, recipient, text)
                   : attempt_end(attempt, ATTEMPT_FAILED, "the channel no longer has this address");
    }
    attempt->public_only = tenant && !tenant->owner.declared && !settings->allow_internal;
    if (channel->medium == MEDIUM_SLACK)
        return attempt_post(attempt, channel->url.data, "application/json", message->body);
    return webhook_post(attempt, channel->url.data, channel->secrets.items, channel->secrets.count);
}

static enum attempt_outcome prepare(struct attempt *attempt)
{
    const struct policy *policy = source_hold(attempt->context);
    enum attempt_outcome outcome = prepare_under(attempt, policy);
    source_drop(policy);
    return outcome;
}

void channels_add_kinds(struct outbox *outbox, struct source *source)
{
    for (size_t medium = 0; medium < MEDIUM_COUNT; medium++)
        outbox_add_kind(outbox, &kinds[medium], source);
}

/* Or else a tenant named <!channel> would call everyone. */
static struct slice slack_body(struct arena *arena, const char *summary)
{
    g_autoptr(GString) text = g_string_new(summary);
    g_string_replace(text, "&", "&amp;", 0);
    g_string_replace(text, "<", "&lt;", 0);
    g_string_replace(text, ">", "&gt;", 0);
    g_autoptr(json_t) body = json_pack("{s:s,s:b,s:b,s:b}", "text", text->str, "mrkdwn", false,
                                       "unfurl_links", false, "unfurl_media", false);
    return kept_json(arena, body);
}

struct addressing {
    const struct alert *alert;
    const struct stored_alert *stored;
    struct arena *arena;
    GArray *messages;
};

static void add_message(const struct addressing *work, const struct channel *channel,
                        struct slice tenant, struct slice body)
{
    struct message message = {
        .id = arena_format(work->arena, "%s-%u", work->stored->id.data, work->messages->len + 1),
        .kind = slice_of(kinds[channel->medium].name),
        .destination = tenant.length
                           ? arena_format(work->arena, "%s@%s", channel->name.data, tenant.data)
                           : channel->name,
        .tenant = tenant,
        .body = body,
    };
    g_array_append_val(work->messages, message);
}

static bool takes(const struct channel *channel, const struct alert *alert)
{
    if (alert->type == ALERT_TEST)
        return !alert->channel || slice_equal(channel->name, slice_of(alert->channel));
    return channel->types.count == 0 ||
           texts_include(channel->types, slice_of(alert_type_names[alert->type]));
}

static void add_channels(const struct addressing *work, struct channels channels,
                         struct slice tenant)
{
    const char *summary = work->alert->summary;
    for (size_t index = 0; index < channels.count; index++) {
        const struct channel *channel = &channels.items[index];
        if (!takes(channel, work->alert))
            continue;
        if (channel->medium == MEDIUM_WEBHOOK)
            add_message(work, channel, tenant, work->stored->body);
        if (channel->medium == MEDIUM_SLACK)
            add_message(work, channel, tenant, slack_body(work->arena, summary));
        /* One address that is refused must not cost the others their mail. */
        for (size_t address = 0; address < channel->addresses.count; address++)
            add_message(work, channel, tenant,
                        arena_format(work->arena, "%s\n%s", channel->addresses.items[address].data,
                                     summary));
    }
}

void channels_address(const struct policy *policy, const struct alert *alert,
                      const struct stored_alert *stored, struct arena *arena, GArray *messages)
{
    struct addressing work = {alert, stored, arena, messages};
    if (alert->type != ALERT_TEST || stored->tenant.length == 0)
        add_channels(&work, policy->site->settings.alerts.channels, (struct slice){0});
    if (stored->tenant.length && !alert->for_operator)
        add_channels(&work, tenant_channels(policy_tenant_named(policy, stored->tenant)),
                     stored->tenant);
}
