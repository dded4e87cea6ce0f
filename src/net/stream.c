#include "net/stream.h"

#include "base/amount.h"
#include "net/stream_server.h"
#include "net/transport.h"

_Static_assert((int)STREAM_MESSAGE_LIMIT <= (int)TRANSPORT_INPUT_LIMIT, "a message must fit");

struct channel {
    struct stream stream;
    struct shard *shard;
    bool paused;
    bool closing;
    int64_t accepted_ms;
    int64_t waiting_ms; /* Since when the rest of a message, or the caller's close, is awaited. */
    struct deadline deadline;
    struct shard_member member;
    struct transport transport;
};

static struct channel *channel_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct channel, stream);
}

static void close_now(struct channel *channel)
{
    deadline_cancel(&channel->deadline);
    transport_close(&channel->transport);
    channel->stream.events->on_gone(channel->stream.context);
    shard_leave(channel->shard, &channel->member);
}

static bool wants_input(const struct channel *channel)
{
    return !channel->paused && !channel->closing && transport_has_room(&channel->transport);
}

static void offer_input(struct channel *channel, struct slice *input)
{
    while (input->length && wants_input(channel)) {
        size_t offered = input->length;
        channel->stream.events->on_input(channel->stream.context, input);
        if (input->length == offered)
            break;
        channel->waiting_ms = NEVER_MS;
    }
    if (!input->length || !wants_input(channel))
        channel->waiting_ms = NEVER_MS;
    else if (channel->waiting_ms == NEVER_MS)
        channel->waiting_ms = worker_now(channel->stream.worker);
}

static int64_t next_deadline(const struct channel *channel)
{
    if (channel->transport.blocked)
        return shard_send_deadline(channel->shard, &channel->transport);
    if (channel->closing)
        return MAX(channel->waiting_ms, channel->transport.sent_ms) + LINGER_QUIET_MS;
    return amount_add(channel->stream.trusted ? channel->waiting_ms : channel->accepted_ms,
                      channel->shard->timeouts->head_ms);
}

static void take_turn(struct transport *transport, struct slice *input)
{
    struct channel *channel = CONTAINER_OF(transport, struct channel, transport);
    if (!transport->failure && !channel->closing) {
        offer_input(channel, input);
        if (wants_input(channel) &&
            (transport->ended || (channel->shard->draining && !input->length)))
            stream_close(&channel->stream);
    }
    if (channel->closing) {
        *input = (struct slice){0};
        channel->waiting_ms = MIN(channel->waiting_ms, worker_now(transport->worker));
        transport_end_output(transport);
        transport_flush(transport);
    }
    if (transport->failure || (channel->closing && transport->ended && !transport->blocked))
        close_now(channel);
    else
        deadline_set(transport->worker, &channel->deadline, next_deadline(channel));
}

static void time_out(struct deadline *deadline)
{
    struct channel *channel = CONTAINER_OF(deadline, struct channel, deadline);
    if (next_deadline(channel) > worker_now(channel->stream.worker))
        deadline_set(channel->stream.worker, deadline, next_deadline(channel));
    else
        close_now(channel);
}

struct buffer *stream_output(struct stream *stream)
{
    return transport_output(&channel_of(stream)->transport);
}

void stream_pause(struct stream *stream)
{
    channel_of(stream)->paused = true;
}

void stream_resume(struct stream *stream)
{
    channel_of(stream)->paused = false;
    transport_wake(&channel_of(stream)->transport);
}

void stream_close(struct stream *stream)
{
    struct channel *channel = channel_of(stream);
    channel->closing = true;
    channel->waiting_ms = NEVER_MS;
    transport_wake(&channel->transport);
}

static void free_channel(struct transport *transport)
{
    g_free(CONTAINER_OF(transport, struct channel, transport));
}

static void drain(struct shard_member *member)
{
    transport_wake_with_input(&CONTAINER_OF(member, struct channel, member)->transport);
}

static void cut(struct shard_member *member)
{
    struct channel *channel = CONTAINER_OF(member, struct channel, member);
    transport_flush(&channel->transport);
    close_now(channel);
}

void stream_serve(struct shard *shard, int descriptor, SSL *tls, struct address peer)
{
    static const struct transport_events events = {take_turn, free_channel};
    struct channel *channel = g_new0(struct channel, 1);
    channel->stream = (struct stream){.worker = shard->worker, .peer = peer};
    channel->shard = shard;
    channel->accepted_ms = worker_now(shard->worker);
    channel->waiting_ms = NEVER_MS;
    channel->deadline.expire = time_out;
    channel->member = (struct shard_member){.drain = drain, .cut = cut};
    list_append(&shard->members, &channel->member.link);
    transport_adopt(&channel->transport, shard->worker, descriptor, tls, &events);
    shard->service.on_stream(shard->service.context, &channel->stream);
    transport_wake_with_input(&channel->transport);
}
