#include "support/net_rig.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <unistd.h>

#include "support/net_relay.h"

enum { PATIENCE_SECONDS = 10, LONG_MS = 60000 };

static int patient_socket(int type)
{
    int descriptor = socket(AF_INET, type, 0);
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    return descriptor;
}

static struct sockaddr_in socket_address(const char *address, uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {inet_addr(address)}, {0}};
}

struct place place_open(int type, const char *address, uint16_t port)
{
    int descriptor = patient_socket(type);
    struct sockaddr_in bound = socket_address(address, port);
    assert_int_equal(bind(descriptor, (struct sockaddr *)&bound, sizeof bound), 0);
    getsockname(descriptor, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    if (type == SOCK_STREAM)
        assert_int_equal(listen(descriptor, 16), 0);
    return (struct place){descriptor, ntohs(bound.sin_port)};
}

/* Closing a loop of libuv 1.45 or later interrupts this thread, through io_uring. */
int place_accept(struct place place)
{
    int descriptor = TEMP_FAILURE_RETRY(accept(place.socket, NULL, NULL));
    assert_true(descriptor >= 0);
    return descriptor;
}

static int64_t or_long(int64_t duration_ms)
{
    return duration_ms ? duration_ms : LONG_MS;
}

struct rig rig_start(struct origin_settings settings, struct listener_timeouts timeouts)
{
    assert_true(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    struct rig rig = {.worker = worker_start(0),
                      .upstream = place_open(SOCK_STREAM, "127.0.0.1", 0)};
    struct origin_endpoint endpoint = {.host = "127.0.0.1", .port = rig.upstream.port};
    if (!settings.endpoints) {
        settings.endpoints = &endpoint;
        settings.endpoint_count = 1;
    }
    settings.connect_ms = or_long(settings.connect_ms);
    settings.answer_ms = or_long(settings.answer_ms);
    settings.silence_ms = or_long(settings.silence_ms);
    settings.keepalive_ms = or_long(settings.keepalive_ms);
    settings.worker_count = 1;
    struct problem problem;
    assert_int_equal(origin_create(&settings, &rig.origin, &problem), OK);
    assert_int_equal(listener_open("127.0.0.1:0", &rig.listener, &problem), OK);
    listener_set_timeouts(rig.listener, (struct listener_timeouts){
                                            or_long(timeouts.head_ms), or_long(timeouts.body_ms),
                                            or_long(timeouts.send_ms), or_long(timeouts.idle_ms)});
    listener_serve(rig.listener, &rig.worker, 1,
                   (struct service){.on_request = relay_request, .context = rig.origin});
    return rig;
}

struct rig rig_start_plain(void)
{
    return rig_start((struct origin_settings){0}, (struct listener_timeouts){0});
}

void rig_stop(struct rig *rig)
{
    worker_stop(rig->worker);
    assert_int_equal(listener_counts(rig->listener).connections, 0);
    assert_int_equal(listener_counts(rig->listener).exchanges, 0);
    origin_release(rig->origin);
    listener_free(rig->listener);
    close(rig->upstream.socket);
}

int rig_call(const struct rig *rig)
{
    int64_t port = 0;
    assert_true(
        slice_to_integer(slice_of(strchr(listener_address(rig->listener), ':') + 1), &port));
    int descriptor = patient_socket(SOCK_STREAM);
    struct sockaddr_in relay = socket_address("127.0.0.1", (uint16_t)port);
    assert_int_equal(connect(descriptor, (struct sockaddr *)&relay, sizeof relay), 0);
    return descriptor;
}

void say(int socket, const char *text)
{
    assert_int_equal(send(socket, text, strlen(text), 0), strlen(text));
}

void hear(int socket, const char *text)
{
    g_autofree char *heard = g_malloc0(strlen(text) + 1);
    TEMP_FAILURE_RETRY(recv(socket, heard, strlen(text), MSG_WAITALL));
    assert_string_equal(heard, text);
}

void hear_through(int socket, const char *text)
{
    g_autoptr(GString) heard = g_string_new("");
    for (char byte = 0; !g_str_has_suffix(heard->str, text); g_string_append_c(heard, byte)) {
        if (TEMP_FAILURE_RETRY(recv(socket, &byte, 1, 0)) != 1)
            fail_msg("no \"%s\" in \"%s\"", text, heard->str);
    }
}

void hear_close(int socket)
{
    assert_int_equal(TEMP_FAILURE_RETRY(recv(socket, &(char){0}, 1, 0)), 0);
    close(socket);
}

void hear_reset(int socket)
{
    assert_int_equal(TEMP_FAILURE_RETRY(recv(socket, &(char){0}, 1, 0)), -1);
    assert_int_equal(errno, ECONNRESET);
    close(socket);
}

void answer_call(int upstream, int caller)
{
    hear_through(upstream, "\r\n\r\n");
    say(upstream, ANSWER);
    hear(caller, ANSWER);
}
