/* The first worker accepts, and hands each connection to the worker that has the fewest. */
#include <errno.h>
#include <unistd.h>

#include "base/log.h"
#include "net/bind.h"
#include "net/http1_server.h"
#include "net/stream_server.h"

enum { ACCEPT_BATCH = 64, ACCEPT_REST_MS = 100, CACHE_LINE_SIZE = 64 };

/* A shard, with the messages that the listener sends it. */
struct branch {
    struct shard shard;
    struct listener *listener;
    struct task start;
    struct task drain;
    struct task cut;
    struct chore farewell;
    bool closed; /* Written under the listener's lock. */
    char apart[CACHE_LINE_SIZE];
};

struct listener {
    int descriptor;
    struct buffer address;
    struct shared_timeouts timeouts;
    struct branch *branches;
    size_t branch_count;
    bool drain_posted;
    bool cut_posted;
    pthread_mutex_t lock;
    SSL_CTX *identity; /* Under the lock. */
    _Atomic uint64_t accepted;
    _Atomic uint64_t room;

    /* The first worker's. */
    uv_poll_t poll;
    struct timer rest;
    _Atomic int64_t warned_ns;
    _Atomic int64_t warned_full_ns;
};

struct arrival {
    struct task task;
    struct branch *branch;
    int descriptor;
    struct address peer;
};

static void turn_away(struct arrival *arrival)
{
    close(arrival->descriptor);
    arrival->branch->shard.connections--;
}

static void serve(struct branch *branch, int descriptor, struct address peer)
{
    struct listener *listener = branch->listener;
    pthread_mutex_lock(&listener->lock);
    SSL *tls = listener->identity ? identity_accept(listener->identity) : NULL;
    pthread_mutex_unlock(&listener->lock);
    if (branch->shard.service.on_stream)
        stream_serve(&branch->shard, descriptor, tls, peer);
    else
        http1_serve(&branch->shard, descriptor, tls, peer);
}

static void adopt(struct task *task)
{
    struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);
    if (arrival->branch->closed)
        turn_away(arrival);
    else
        serve(arrival->branch, arrival->descriptor, arrival->peer);
    g_free(arrival);
}

static struct branch *least_busy(struct listener *listener)
{
    size_t first = listener->accepted++;
    struct branch *best = &listener->branches[first % listener->branch_count];
    for (size_t step = 1; step < listener->branch_count; step++) {
        struct branch *branch = &listener->branches[(first + step) % listener->branch_count];
        if (branch->shard.connections < best->shard.connections)
            best = branch;
    }
    return best;
}

/* A caller that expects TLS could read nothing without a handshake, and is only hung up on. */
static void refuse_for_room(struct listener *listener, int descriptor)
{
    if (log_due(&listener->warned_full_ns, 10 * SECOND_MS))
        log_message(LOG_WARNING, "connections_full",
                    "%s has as many connections as max_connections allows", listener->address.data);
    pthread_mutex_lock(&listener->lock);
    bool is_plain = !listener->identity;
    pthread_mutex_unlock(&listener->lock);
    const struct service *service = &listener->branches->shard.service;
    if (is_plain && service->on_stream)
        send(descriptor, service->when_full.data, service->when_full.length, MSG_NOSIGNAL);
    else if (is_plain)
        http1_refuse_socket(descriptor, (struct http1_fault){ERROR_UNAVAILABLE,
                                                             "This port has too many connections"});
    close(descriptor);
}

static void hand_over(struct listener *listener, int descriptor, struct address peer)
{
    if (listener_counts(listener).connections >= listener->room) {
        refuse_for_room(listener, descriptor);
        return;
    }
    struct branch *branch = least_busy(listener);
    branch->shard.connections++;
    if (branch == listener->branches) {
        serve(branch, descriptor, peer);
        return;
    }
    struct arrival arrival = {{.run = adopt}, branch, descriptor, peer};
    pthread_mutex_lock(&listener->lock); /* A branch that is not closed still has its worker. */
    if (branch->closed)
        turn_away(&arrival);
    else
        worker_post(branch->shard.worker, g_memdup2(&arrival, sizeof arrival));
    pthread_mutex_unlock(&listener->lock);
}

/* Callers wait in the kernel's queue until descriptors or memory are free again. */
static void rest(struct listener *listener, int error)
{
    if (log_due(&listener->warned_ns, 10 * SECOND_MS))
        log_message(LOG_WARNING, "accept_failed", "cannot accept connections on %s: %s",
                    listener->address.data, strerrordesc_np(error));
    uv_poll_stop(&listener->poll);
    timer_start(listener->branches->shard.worker, &listener->rest, ACCEPT_REST_MS);
}

static void accept_callers(uv_poll_t *poll, int status, G_GNUC_UNUSED int events)
{
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    int error = -status;
    for (int count = 0; count < ACCEPT_BATCH && !error; count++) {
        struct sockaddr_storage peer;
        int descriptor = accept4(listener->descriptor, (struct sockaddr *)&peer,
                                 &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0)
            hand_over(listener, descriptor, address_from_socket((struct sockaddr *)&peer));
        else if (errno != ECONNABORTED && errno != EINTR)
            error = errno;
    }
    if (error && error != EAGAIN)
        rest(listener, error);
}

static void start_accepting(struct timer *timer)
{
    uv_poll_start(&CONTAINER_OF(timer, struct listener, rest)->poll, UV_READABLE, accept_callers);
}

static void stop_accepting(struct branch *branch)
{
    struct listener *listener = branch->listener;
    if (branch != listener->branches || listener->descriptor < 0)
        return;
    timer_stop(&listener->rest);
    uv_close((uv_handle_t *)&listener->poll, NULL);
    close(listener->descriptor);
    listener->descriptor = -1;
}

static void close_branch(struct branch *branch)
{
    stop_accepting(branch);
    pthread_mutex_lock(&branch->listener->lock);
    branch->closed = true;
    pthread_mutex_unlock(&branch->listener->lock);
    shard_cut(&branch->shard);
}

static void on_worker_stop(struct chore *chore)
{
    close_branch(CONTAINER_OF(chore, struct branch, farewell));
}

static void on_cut(struct task *task)
{
    close_branch(CONTAINER_OF(task, struct branch, cut));
}

static void on_drain(struct task *task)
{
    struct branch *branch = CONTAINER_OF(task, struct branch, drain);
    stop_accepting(branch);
    shard_drain(&branch->shard);
}

static void on_start(struct task *task)
{
    struct branch *branch = CONTAINER_OF(task, struct branch, start);
    struct listener *listener = branch->listener;
    worker_on_stop(branch->shard.worker, &branch->farewell);
    if (branch != listener->branches)
        return;
    REQUIRE(uv_poll_init(&branch->shard.worker->loop, &listener->poll, listener->descriptor) == 0);
    start_accepting(&listener->rest);
}

static struct listener *listener_new(int descriptor)
{
    struct listener *listener = g_new0(struct listener, 1);
    listener->descriptor = descriptor;
    bind_describe(descriptor, &listener->address);
    buffer_text(&listener->address);
    listener->rest.fire = start_accepting;
    listener->room = UINT64_MAX;
    pthread_mutex_init(&listener->lock, NULL);
    return listener;
}

enum status listener_open(const char *address, struct listener **out, struct problem *problem)
{
    int descriptor = -1;
    enum status status = bind_listening(address, &descriptor, problem);
    if (status == OK)
        *out = listener_new(descriptor);
    return status;
}

struct listener *listener_adopt(int descriptor)
{
    bind_prepare(descriptor);
    return listener_new(descriptor);
}

int listener_descriptor(const struct listener *listener)
{
    return listener->descriptor;
}

const char *listener_address(const struct listener *listener)
{
    return listener->address.data;
}

void listener_set_timeouts(struct listener *listener, struct listener_timeouts timeouts)
{
    listener->timeouts.head_ms = timeouts.head_ms;
    listener->timeouts.body_ms = timeouts.body_ms;
    listener->timeouts.send_ms = timeouts.send_ms;
    listener->timeouts.idle_ms = timeouts.idle_ms;
}

void listener_set_room(struct listener *listener, uint64_t connections)
{
    listener->room = connections;
}

void listener_set_identity(struct listener *listener, SSL_CTX *identity)
{
    pthread_mutex_lock(&listener->lock);
    SSL_CTX *previous = listener->identity;
    listener->identity = identity;
    pthread_mutex_unlock(&listener->lock);
    identity_free(previous);
}

void listener_serve(struct listener *listener, struct worker *const *workers, size_t count,
                    struct service service)
{
    REQUIRE(count > 0 && !listener->branches);
    listener->branches = g_new(struct branch, count);
    listener->branch_count = count;
    for (size_t index = 0; index < count; index++) {
        struct branch *branch = &listener->branches[index];
        *branch = (struct branch){
            .shard = {.worker = workers[index], .service = service},
            .listener = listener,
            .start.run = on_start,
            .drain.run = on_drain,
            .cut.run = on_cut,
            .farewell.run = on_worker_stop,
        };
        branch->shard.timeouts = &listener->timeouts;
        list_start(&branch->shard.members);
    }
    /* The worker that accepts starts last. */
    for (size_t index = count; index-- > 0;)
        worker_post(workers[index], &listener->branches[index].start);
}

void listener_drain(struct listener *listener)
{
    for (size_t index = 0; index < listener->branch_count && !listener->drain_posted; index++)
        worker_post(listener->branches[index].shard.worker, &listener->branches[index].drain);
    listener->drain_posted = true;
}

void listener_cut(struct listener *listener)
{
    for (size_t index = 0; index < listener->branch_count && !listener->cut_posted; index++)
        worker_post(listener->branches[index].shard.worker, &listener->branches[index].cut);
    listener->cut_posted = true;
}

struct listener_counts listener_counts(const struct listener *listener)
{
    struct listener_counts counts = {.accepted = listener->accepted};
    for (size_t index = 0; index < listener->branch_count; index++) {
        const struct shard *shard = &listener->branches[index].shard;
        counts.connections += shard->connections;
        counts.exchanges += shard->exchanges;
        counts.malformed += shard->malformed;
    }
    return counts;
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->descriptor >= 0)
        close(listener->descriptor);
    for (size_t index = 0; index < listener->branch_count; index++)
        shard_free_slots(&listener->branches[index].shard);
    pthread_mutex_destroy(&listener->lock);
    identity_free(listener->identity);
    buffer_free(&listener->address);
    g_free(listener->branches);
    g_free(listener);
}
