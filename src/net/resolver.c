#include "net/resolver.h"

#include <ares.h>

/* c-ares doubles the wait with each round of tries. */
enum { FIRST_TRY_MS = 1000, TRIES = 3 };

struct lookup {
    struct worker *worker;
    ares_channel channel;
    struct link sockets;
    struct timer retry;
    struct chore finish;
    struct lookup_result result;
    void (*on_done)(void *context, const struct lookup_result *result);
    void *context;
};

struct lookup_socket {
    struct link link;
    struct lookup *lookup;
    int descriptor;
    uv_poll_t poll;
};

static void process(struct lookup *lookup, int readable, int writable)
{
    ares_process_fd(lookup->channel, readable, writable);
    struct timeval wait;
    if (ares_timeout(lookup->channel, NULL, &wait))
        timer_start(lookup->worker, &lookup->retry, wait.tv_sec * SECOND_MS + wait.tv_usec / 1000);
}

static void retry(struct timer *timer)
{
    process(CONTAINER_OF(timer, struct lookup, retry), ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct lookup_socket *watched = CONTAINER_OF(poll, struct lookup_socket, poll);
    if (status < 0) {
        /* libuv has stopped watching. c-ares learns of the error by reading. */
        events = UV_READABLE;
        uv_poll_start(poll, UV_READABLE, on_ready);
    }
    process(watched->lookup, events & UV_READABLE ? watched->descriptor : ARES_SOCKET_BAD,
            events & UV_WRITABLE ? watched->descriptor : ARES_SOCKET_BAD);
}

static void free_socket(uv_handle_t *handle)
{
    g_free(CONTAINER_OF(handle, struct lookup_socket, poll));
}

static struct lookup_socket *socket_for(struct lookup *lookup, int descriptor)
{
    for (struct link *link = lookup->sockets.next; link != &lookup->sockets; link = link->next) {
        struct lookup_socket *watched = CONTAINER_OF(link, struct lookup_socket, link);
        if (watched->descriptor == descriptor)
            return watched;
    }
    struct lookup_socket *watched = g_new0(struct lookup_socket, 1);
    watched->lookup = lookup;
    watched->descriptor = descriptor;
    REQUIRE(uv_poll_init(&lookup->worker->loop, &watched->poll, descriptor) == 0);
    list_append(&lookup->sockets, &watched->link);
    return watched;
}

static void watch_socket(void *context, ares_socket_t descriptor, int readable, int writable)
{
    struct lookup_socket *watched = socket_for(context, descriptor);
    if (readable || writable) {
        uv_poll_start(&watched->poll, (readable ? UV_READABLE : 0) | (writable ? UV_WRITABLE : 0),
                      on_ready);
    } else {
        link_remove(&watched->link);
        uv_close((uv_handle_t *)&watched->poll, free_socket);
    }
}

static void collect(struct lookup_result *result, const struct ares_addrinfo *answer)
{
    int seconds = INT_MAX;
    for (const struct ares_addrinfo_cname *alias = answer->cnames; alias; alias = alias->next) {
        if (alias->ttl > 0)
            seconds = MIN(seconds, alias->ttl);
    }
    for (const struct ares_addrinfo_node *node = answer->nodes;
         node && result->count < LOOKUP_ADDRESS_LIMIT; node = node->ai_next) {
        result->addresses[result->count++] = address_from_socket(node->ai_addr);
        seconds = MIN(seconds, node->ai_ttl);
    }
    result->ttl_ms = seconds * SECOND_MS;
}

/* c-ares may call this from inside any of its functions, where the channel cannot be destroyed. */
static void on_answer(void *context, int status, G_GNUC_UNUSED int timeouts,
                      struct ares_addrinfo *answer)
{
    struct lookup *lookup = context;
    if (answer) {
        collect(&lookup->result, answer);
        ares_freeaddrinfo(answer);
    }
    if (lookup->result.count == 0)
        lookup->result.failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    worker_defer(lookup->worker, &lookup->finish);
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup->channel)
        ares_destroy(lookup->channel);
    timer_stop(&lookup->retry);
    link_remove(&lookup->finish.link);
    g_free(lookup);
}

static void finish(struct chore *chore)
{
    struct lookup *lookup = CONTAINER_OF(chore, struct lookup, finish);
    struct lookup ended = *lookup;
    lookup_cancel(lookup);
    ended.on_done(ended.context, &ended.result);
}

static void start_library(void)
{
    REQUIRE(ares_library_init(ARES_LIB_INIT_ALL) == ARES_SUCCESS);
}

static int open_channel(struct lookup *lookup, const char *servers)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    struct ares_options options = {
        .timeout = FIRST_TRY_MS,
        .tries = TRIES,
        .sock_state_cb = watch_socket,
        .sock_state_cb_data = lookup,
    };
    int status = ares_init_options(&lookup->channel, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    return status == ARES_SUCCESS && servers ? ares_set_servers_ports_csv(lookup->channel, servers)
                                             : status;
}

struct lookup *lookup_start(struct worker *worker, const char *name, const char *servers,
                            void (*on_done)(void *context, const struct lookup_result *result),
                            void *context)
{
    struct lookup *lookup = g_new(struct lookup, 1);
    *lookup = (struct lookup){
        .worker = worker,
        .retry.fire = retry,
        .finish.run = finish,
        .on_done = on_done,
        .context = context,
    };
    list_start(&lookup->sockets);
    int status = open_channel(lookup, servers);
    if (status != ARES_SUCCESS) {
        on_answer(lookup, status, 0, NULL);
        return lookup;
    }
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(lookup->channel, name, NULL, &hints, on_answer, lookup);
    retry(&lookup->retry);
    return lookup;
}
