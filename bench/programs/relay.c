/* relay PORT UPSTREAM_PORT: copies bytes between callers and an upstream on loopback, and parses
 * nothing. It shows what the kernel alone charges a proxy: two reads and two writes for a call. */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_SOCKETS = 4096, MOST_EVENTS = 256 };

static int partner[MOST_SOCKETS];

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(strtoul(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int open_socket(void)
{
    int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on))
        err(1, "socket");
    return fd;
}

static void watch(int poller, int fd, int other)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    if (fd < 0 || fd >= MOST_SOCKETS || epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event))
        err(1, "watch");
    partner[fd] = other;
}

static void pair(int poller, int listener, struct sockaddr_in address)
{
    int caller = accept(listener, NULL, NULL);
    int upstream = open_socket();
    if (connect(upstream, (struct sockaddr *)&address, sizeof address))
        err(1, "connect");
    watch(poller, caller, upstream);
    watch(poller, upstream, caller);
}

/* Sends block, which is harmless while both ends keep reading. Only the socket that has ended is
 * closed, since its partner may have an event waiting; the shutdown makes that one follow. */
static void copy(int from)
{
    static char bytes[1 << 16];
    int to = partner[from];
    ssize_t length = recv(from, bytes, sizeof bytes, MSG_DONTWAIT);
    if (length > 0 && send(to, bytes, length, MSG_NOSIGNAL) == length)
        return;
    if (to >= 0) {
        partner[to] = -1;
        shutdown(to, SHUT_RDWR);
    }
    close(from);
}

int main(int count, char **arguments)
{
    if (count != 3)
        errx(2, "usage: relay PORT UPSTREAM_PORT");
    struct sockaddr_in address = loopback(arguments[1]);
    int listener = open_socket();
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, SOMAXCONN))
        err(1, "listen");
    int poller = epoll_create1(0);
    watch(poller, listener, -1);
    for (;;) {
        struct epoll_event events[MOST_EVENTS];
        int ready = epoll_wait(poller, events, MOST_EVENTS, -1);
        for (int index = 0; index < ready; index++) {
            if (events[index].data.fd == listener)
                pair(poller, listener, loopback(arguments[2]));
            else
                copy(events[index].data.fd);
        }
    }
}
