#include "net/transport.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

/* From this size, a copy costs more than the system call that gathering might save. */
enum { DIRECT_WRITE_SIZE = 16 * 1024 };

/* An answer may have arrived just before the failure, so what the socket holds is still read. */
static void fail(struct transport *transport, const char *cause, bool truncated)
{
    if (transport->failure)
        return;
    transport->failure = cause;
    transport->truncated = truncated && !transport->ended;
    transport->hung_up = true;
    transport->ended |= !transport->established;
    transport_wake_with_input(transport);
}

/* Linux reports a reset that follows the peer's orderly close as EPIPE. */
static void fail_with_errno(struct transport *transport, int error)
{
    fail(transport, strerrordesc_np(error), error != EPIPE || transport->tls);
}

static bool may_read(const struct transport *transport)
{
    return transport->established && !transport->ended &&
           backlog_slice(&transport->input).length < TRANSPORT_INPUT_LIMIT;
}

static void give_turn(struct transport *transport, struct slice fresh)
{
    struct backlog *kept = &transport->input;
    bool from_backlog = kept->buffer.length > 0;
    if (from_backlog && fresh.length)
        buffer_append(backlog_open(transport->worker, kept), fresh);
    struct slice input = from_backlog ? backlog_slice(kept) : fresh;
    size_t offered = input.length;

    transport->wants_turn = false;
    transport->events->on_turn(transport, &input);
    if (from_backlog)
        backlog_drop(transport->worker, kept, offered - input.length);
    else if (input.length && !transport->closed)
        buffer_append(backlog_open(transport->worker, kept), input);
}

static size_t take_plain(struct transport *transport, ssize_t result)
{
    if (result > 0)
        return (size_t)result;
    if (result == 0)
        transport->ended = true;
    else if (result != -EAGAIN && result != -EINTR)
        fail_with_errno(transport, (int)-result);
    return 0;
}

static size_t receive_plain(struct transport *transport, char *space)
{
    struct transfer transfer = {
        .descriptor = transport->descriptor, .data = space, .length = READ_SIZE};
    batch_run(NULL, DIRECTION_RECEIVE, &transfer, 1);
    return take_plain(transport, transfer.result);
}

static size_t receive_secure(struct transport *transport, char *space)
{
    size_t total = 0;
    ssize_t count = 0;
    const char *cause = NULL;
    do {
        count = tls_receive(transport->tls, space + total, READ_SIZE - total, &cause);
        total += (size_t)MAX(count, 0);
    } while (count > 0 && total < READ_SIZE && tls_holds_input(transport->tls));
    transport->wants_read = total == READ_SIZE;
    if (cause)
        fail(transport, cause, true);
    if (count == 0)
        transport->truncated = false;
    transport->ended = cause || count == 0;
    return total;
}

static void offer(struct transport *transport, struct slice fresh)
{
    if (fresh.length) {
        int64_t now_ms = worker_now(transport->worker);
        pace_note_read(&transport->worker->pace, now_ms, transport->received_ms);
        transport->received_ms = now_ms;
        transport->reads_bulk = fresh.length >= SMALL_READ_SIZE;
    }
    if (transport->failure) {
        transport->ended |= fresh.length == 0;
        transport->wants_read = true;
    }
    transport->hung_up |= transport->ended;
    give_turn(transport, fresh);
}

static void receive(struct transport *transport)
{
    char *space = transport->worker->read_space;
    transport->wants_read = false;
    size_t count =
        transport->tls ? receive_secure(transport, space) : receive_plain(transport, space);
    offer(transport, (struct slice){space, count});
}

static size_t count_sent(struct transport *transport, ssize_t result)
{
    if (result < 0 && result != -EAGAIN && result != -EINTR)
        fail_with_errno(transport, (int)-result);
    transport->has_sent |= result > 0;
    return (size_t)MAX(result, 0);
}

static size_t send_plain(struct transport *transport, struct slice first, struct slice second)
{
    struct iovec parts[] = {{(void *)first.data, first.length},
                            {(void *)second.data, second.length}};
    ssize_t count = second.length
                        ? sendmsg(transport->descriptor,
                                  &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL)
                        : send(transport->descriptor, first.data, first.length, MSG_NOSIGNAL);
    return count_sent(transport, count < 0 ? -errno : count);
}

static size_t send_secure(struct transport *transport, struct slice data)
{
    size_t total = 0;
    const char *cause = NULL;
    transport->has_sent = true; /* Part of a record may leave even if the call fails. */
    for (ssize_t count = 1; count > 0 && total < data.length; total += (size_t)MAX(count, 0))
        count = tls_send(transport->tls, slice_skip(data, total), &cause);
    if (cause)
        fail(transport, cause, true);
    return total;
}

/* `count` bytes of the backlog and then of `extra` have gone. Keeps what is left. */
static void account_sent(struct transport *transport, size_t count, struct slice extra)
{
    struct slice unsent = transport_unsent(transport);
    size_t from_backlog = MIN(count, unsent.length);
    backlog_drop(transport->worker, &transport->output, from_backlog);
    extra = slice_skip(extra, count - from_backlog);
    if (extra.length)
        buffer_append(backlog_open(transport->worker, &transport->output), extra);
    if (count)
        transport->sent_ms = worker_now(transport->worker);

    bool was_blocked = transport->blocked;
    transport->blocked = transport_unsent(transport).length > 0;
    if (was_blocked || transport->blocked || unsent.length >= TRANSPORT_OUTPUT_LIMIT)
        transport_wake(transport);
}

/* Sends the backlog and then `extra`, which must be empty under TLS. */
static void send_output(struct transport *transport, struct slice extra)
{
    struct slice unsent = transport_unsent(transport);
    account_sent(transport,
                 transport->tls ? send_secure(transport, unsent)
                                : send_plain(transport, unsent, extra),
                 extra);
}

static bool may_send(const struct transport *transport)
{
    return transport->established && !transport->blocked && !transport->failure;
}

void transport_flush(struct transport *transport)
{
    if (may_send(transport) && transport_unsent(transport).length)
        send_output(transport, (struct slice){0});
    if (may_send(transport) && transport->ending_output && !transport->output_ended) {
        transport->output_ended = true;
        if (transport->tls)
            tls_end_output(transport->tls);
        shutdown(transport->descriptor, SHUT_WR);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch(struct transport *transport, int events)
{
    if (events == transport->watched)
        return;
    transport->watched = events;
    if (events)
        uv_poll_start(&transport->poll, events, on_ready);
    else
        uv_poll_stop(&transport->poll);
}

/* The set changes only when data piles up, so a call that flows costs no epoll_ctl. */
static void watch_as_needed(struct transport *transport)
{
    if (transport->closed)
        return;
    if (transport->failure) {
        watch(transport, 0);
    } else if (transport->established) {
        int paused = transport->hung_up ? 0 : UV_DISCONNECT;
        watch(transport, (may_read(transport) ? UV_READABLE : paused) |
                             (transport->blocked ? UV_WRITABLE : 0));
    }
    if (transport->wants_read && may_read(transport))
        worker_defer(transport->worker, &transport->chore);
}

static void enqueue(struct transport *transport, struct queue *queue, struct link *link,
                    void (*run)(struct chore *chore))
{
    if (!link_is_listed(link))
        list_append(&queue->transports, link);
    queue->chore.run = run;
    worker_defer(transport->worker, &queue->chore);
}

/* Reading everything first and handling it afterwards keeps the kernel's code and ours from
 * pushing each other out of the processor's caches with every message. */
static void read_together(struct chore *chore)
{
    struct worker *worker = CONTAINER_OF(chore, struct worker, readers.chore);
    struct transport *members[BATCH_MAX];
    struct transfer transfers[BATCH_MAX];
    size_t count = 0;
    for (struct link *link;
         count < BATCH_MAX && (link = list_shift(&worker->readers.transports));) {
        struct transport *transport = members[count] =
            CONTAINER_OF(link, struct transport, among_readers);
        transfers[count] = (struct transfer){.descriptor = transport->descriptor,
                                             .data = worker->read_space + count * SMALL_READ_SIZE,
                                             .length = SMALL_READ_SIZE};
        count += may_read(transport);
    }
    batch_run(worker->ring, DIRECTION_RECEIVE, transfers, count);
    for (size_t index = 0; index < count; index++) {
        struct transport *transport = members[index];
        if (transport->closed)
            continue;
        size_t length = take_plain(transport, transfers[index].result);
        transport->wants_read = length == SMALL_READ_SIZE;
        offer(transport, (struct slice){transfers[index].data, length});
        watch_as_needed(transport);
    }
    if (!list_is_empty(&worker->readers.transports))
        worker_defer(worker, chore);
}

static void send_together(struct chore *chore)
{
    struct worker *worker = CONTAINER_OF(chore, struct worker, senders.chore);
    while (!list_is_empty(&worker->senders.transports)) {
        struct transport *members[BATCH_MAX];
        struct transfer transfers[BATCH_MAX];
        size_t count = 0;
        for (struct link *link;
             count < BATCH_MAX && (link = list_shift(&worker->senders.transports));) {
            struct transport *transport = members[count] =
                CONTAINER_OF(link, struct transport, among_senders);
            struct slice unsent = transport_unsent(transport);
            transfers[count] = (struct transfer){.descriptor = transport->descriptor,
                                                 .data = (char *)unsent.data,
                                                 .length = unsent.length};
            count += may_send(transport) && unsent.length;
        }
        batch_run(worker->ring, DIRECTION_SEND, transfers, count);
        for (size_t index = 0; index < count; index++) {
            account_sent(members[index], count_sent(members[index], transfers[index].result),
                         (struct slice){0});
            watch_as_needed(members[index]);
        }
    }
}

static void do_chores(struct chore *chore)
{
    struct transport *transport = CONTAINER_OF(chore, struct transport, chore);
    if (transport->wants_read && may_read(transport))
        receive(transport);
    else if (transport->wants_turn)
        give_turn(transport, (struct slice){0});
    if (transport->closed)
        return;
    if (transport->tls || transport->ending_output)
        transport_flush(transport);
    else if (may_send(transport) && transport_unsent(transport).length)
        enqueue(transport, &transport->worker->senders, &transport->among_senders, send_together);
    watch_as_needed(transport);
}

static void establish(struct transport *transport)
{
    const char *cause = NULL;
    enum tls_progress progress = transport->tls ? tls_handshake(transport->tls, &cause) : TLS_DONE;
    if (progress == TLS_FAILED) {
        fail(transport, cause, true);
    } else if (progress == TLS_DONE) {
        transport->established = true;
        transport->wants_read = transport->tls && tls_holds_input(transport->tls);
        transport_wake(transport);
    } else {
        watch(transport, progress == TLS_WANTS_INPUT ? UV_READABLE : UV_WRITABLE);
    }
}

static int take_socket_error(const struct transport *transport)
{
    int error = 0;
    getsockopt(transport->descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error ? error : ECONNRESET;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct transport *transport = CONTAINER_OF(poll, struct transport, poll);
    if (status < 0) {
        fail_with_errno(transport, take_socket_error(transport));
    } else if (!transport->established) {
        establish(transport);
    } else {
        if ((events & UV_WRITABLE) && transport->blocked && !transport->failure)
            send_output(transport, (struct slice){0});
        if (events & UV_DISCONNECT) {
            transport->hung_up = true;
            transport_wake(transport);
        }
        bool reads = (events & UV_READABLE) && may_read(transport);
        if (reads && (transport->tls || transport->reads_bulk))
            receive(transport);
        else if (reads)
            enqueue(transport, &transport->worker->readers, &transport->among_readers,
                    read_together);
    }
    watch_as_needed(transport);
}

static void start(struct transport *transport, struct worker *worker, int descriptor, SSL *tls,
                  const struct transport_events *events)
{
    transport->worker = worker;
    transport->descriptor = descriptor;
    transport->tls = tls;
    transport->events = events;
    transport->chore.run = do_chores;
    REQUIRE(uv_poll_init(&worker->loop, &transport->poll, descriptor) == 0);
    if (tls)
        tls_attach(tls, descriptor);
}

void transport_adopt(struct transport *transport, struct worker *worker, int descriptor, SSL *tls,
                     const struct transport_events *events)
{
    start(transport, worker, descriptor, tls, events);
    establish(transport);
}

/* Returns the socket, or a negated errno. */
static int dial(struct address address, uint16_t port)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&four.sin_addr, address.bytes + sizeof address - sizeof four.sin_addr,
           sizeof four.sin_addr);
    memcpy(&six.sin6_addr, address.bytes, sizeof six.sin6_addr);
    bool ipv4 = address_is_ipv4(address);

    int descriptor =
        socket(ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -errno;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    int result = ipv4 ? connect(descriptor, (struct sockaddr *)&four, sizeof four)
                      : connect(descriptor, (struct sockaddr *)&six, sizeof six);
    if (result == 0 || errno == EINPROGRESS)
        return descriptor;
    int error = errno;
    close(descriptor);
    return -error;
}

int transport_connect(struct transport *transport, struct worker *worker, struct address address,
                      uint16_t port, SSL *tls, const struct transport_events *events)
{
    int descriptor = dial(address, port);
    if (descriptor < 0) {
        if (tls)
            tls_free(tls);
        return -descriptor;
    }
    start(transport, worker, descriptor, tls, events);
    watch(transport, UV_WRITABLE);
    return 0;
}

void transport_wake_with_input(struct transport *transport)
{
    transport->wants_read = true;
    transport_wake(transport);
}

struct buffer *transport_output(struct transport *transport)
{
    if (!transport->blocked)
        transport->sent_ms = worker_now(transport->worker);
    worker_defer(transport->worker, &transport->chore);
    return backlog_open(transport->worker, &transport->output);
}

void transport_write(struct transport *transport, struct slice data)
{
    if (data.length >= DIRECT_WRITE_SIZE && !transport->tls && may_send(transport)) {
        transport->sent_ms = worker_now(transport->worker);
        send_output(transport, data);
    } else if (data.length) {
        buffer_append(transport_output(transport), data);
    }
}

void transport_end_output(struct transport *transport)
{
    if (transport->ending_output)
        return;
    transport->ending_output = true;
    worker_defer(transport->worker, &transport->chore);
}

void transport_set_abortive(struct transport *transport, bool abortive)
{
    struct linger linger = {.l_onoff = abortive};
    setsockopt(transport->descriptor, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

static void finish_closing(uv_handle_t *handle)
{
    struct transport *transport = CONTAINER_OF(handle, struct transport, poll);
    worker_reclaim(transport->worker, &transport->input.buffer);
    worker_reclaim(transport->worker, &transport->output.buffer);
    transport->events->on_closed(transport);
}

static void leave_loop(struct transport *transport)
{
    REQUIRE(!transport->closed);
    transport->closed = true;
    link_remove(&transport->chore.link);
    link_remove(&transport->among_readers);
    link_remove(&transport->among_senders);
    uv_close((uv_handle_t *)&transport->poll, finish_closing);
}

void transport_take_over(struct transport *transport, struct transport *old, struct slice input,
                         const struct transport_events *events)
{
    leave_loop(old);
    start(transport, old->worker, old->descriptor, NULL, events);
    transport->tls = old->tls;
    transport->established = true;
    transport->received_ms = old->received_ms;
    buffer_append(backlog_open(transport->worker, &transport->input), input);
    transport_wake_with_input(transport);
}

void transport_close(struct transport *transport)
{
    leave_loop(transport);
    if (transport->tls)
        tls_free(transport->tls);
    close(transport->descriptor);
}
