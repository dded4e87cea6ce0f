#include <glib.h>
#include <poll.h>
#include <unistd.h>

#include "support/net_rig.h"

#define CHUNKED_ANSWER "HTTP/1.1 200 OK\r\nDate: d\r\nTransfer-Encoding: chunked\r\n\r\n"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
#define OFFER "GET / HTTP/1.1\r\nHost: h\r\n" UPGRADE
#define SWITCH "HTTP/1.1 101 Switching Protocols\r\nDate: d\r\n" UPGRADE

/* A call that has reached the upstream. */
struct call {
    struct rig rig;
    int caller;
    int upstream;
};

static struct call call_through(struct rig rig, const char *request)
{
    struct call call = {.rig = rig, .caller = rig_call(&rig)};
    say(call.caller, request);
    call.upstream = place_accept(rig.upstream);
    return call;
}

static struct call call_and_hear_head(const char *request)
{
    struct call call = call_through(rig_start_plain(), request);
    hear_through(call.upstream, "\r\n\r\n");
    return call;
}

TEST(pipelined_calls_are_answered_in_order_on_one_upstream_connection)
{
    struct call call =
        call_through(rig_start_plain(), GET "GET /local HTTP/1.1\r\nHost: h\r\n\r\n"
                                            "HEAD / HTTP/1.1\r\nHost: h\r\n\r\n" GET);
    answer_call(call.upstream, call.caller);
    hear(call.caller, "HTTP/1.1 429 Too Many Requests\r\nContent-Type: text/plain\r\nDate: ");
    hear_through(call.caller, " GMT\r\nContent-Length: 8\r\n\r\nrefused\n");
    hear_through(call.upstream, "\r\n\r\n");
    say(call.upstream, "HTTP/1.1 200 OK\r\nDate: d\r\nContent-Length: 7\r\n\r\n");
    hear(call.caller, "HTTP/1.1 200 OK\r\nDate: d\r\nContent-Length: 7\r\n\r\n");
    answer_call(call.upstream, call.caller);
    rig_stop(&call.rig);
}

TEST(chunks_trailers_and_interim_answers_pass_both_ways)
{
    struct call call = call_and_hear_head(
        "POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
    hear(call.caller, "HTTP/1.1 100 Continue\r\n\r\n");
    say(call.caller, "01;x\r\na\r\n0\r\nSum: 1\r\n\r\n");
    hear(call.upstream, "1\r\na\r\n0\r\nSum: 1\r\n\r\n");
    say(call.upstream, "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 x\r\nLink: l\r\n\r\n" CHUNKED_ANSWER
                       "10\r\n0123456789abcdef\r\n");
    hear(call.caller,
         "HTTP/1.1 103 Early Hints\r\nLink: l\r\n\r\n" CHUNKED_ANSWER "10\r\n0123456789abcdef\r\n");
    say(call.upstream, "0\r\nEnd: 2\r\n\r\n");
    hear(call.caller, "0\r\nEnd: 2\r\n\r\n");
    rig_stop(&call.rig);
}

TEST(an_answer_that_runs_until_close_reaches_an_old_caller_whole)
{
    struct call call = call_through(rig_start_plain(), "GET / HTTP/1.0\r\n\r\n");
    hear(call.upstream, "GET / HTTP/1.1\r\nHost: 127.0.0.1:");
    hear_through(call.upstream, "\r\nVia: 1.0 stint\r\n\r\n");
    say(call.upstream, "HTTP/1.0 200 OK\r\nDate: d\r\n\r\nall");
    close(call.upstream);
    hear(call.caller, "HTTP/1.1 200 OK\r\nDate: d\r\nConnection: close\r\n\r\nall");
    hear_close(call.caller);
    rig_stop(&call.rig);
}

TEST(a_cut_answer_never_looks_whole)
{
    struct call call = call_and_hear_head(GET);
    say(call.upstream, CHUNKED_ANSWER "1\r\na\r\n");
    close(call.upstream);
    hear(call.caller, CHUNKED_ANSWER "1\r\na\r\n");
    hear_close(call.caller);

    call = call_through(call.rig, "GET / HTTP/1.0\r\n\r\n");
    hear_through(call.upstream, "\r\n\r\n");
    say(call.upstream, CHUNKED_ANSWER "1\r\na\r\n");
    hear_through(call.caller, "\r\n\r\na");
    close(call.upstream);
    hear_reset(call.caller);
    rig_stop(&call.rig);
}

TEST(a_tunnel_keeps_early_bytes_and_passes_each_close_on)
{
    struct call call = call_through(rig_start_plain(), OFFER "early");
    hear_through(call.upstream, UPGRADE);
    say(call.upstream, SWITCH "first");
    hear(call.caller, SWITCH "first");
    hear(call.upstream, "early");
    shutdown(call.caller, SHUT_WR);
    assert_int_equal(TEMP_FAILURE_RETRY(recv(call.upstream, &(char){0}, 1, 0)), 0);
    say(call.upstream, "bye");
    close(call.upstream);
    hear(call.caller, "bye");
    hear_close(call.caller);
    rig_stop(&call.rig);
}

TEST(only_an_accepted_offer_opens_a_tunnel)
{
    struct call call = call_through(rig_start_plain(), OFFER GET);
    answer_call(call.upstream, call.caller);
    hear_through(call.upstream, "\r\n\r\n");
    say(call.upstream, SWITCH);
    hear_through(call.caller, "broken");
    rig_stop(&call.rig);
}

static char pattern_at(size_t offset)
{
    return (char)(offset % 251);
}

/* Sends until nothing has been taken for a while, and returns how much was. */
static size_t fill(int socket, size_t limit)
{
    char block[251 * 256];
    for (size_t index = 0; index < sizeof block; index++)
        block[index] = pattern_at(index);
    size_t sent = 0;
    while (sent < limit && poll(&(struct pollfd){socket, POLLOUT, 0}, 1, 100) > 0) {
        ssize_t count = send(socket, block + sent % 251, sizeof block - 251, MSG_DONTWAIT);
        sent += (size_t)MAX(count, 0);
    }
    return sent;
}

static void expect_back_pressure(int from, int to)
{
    size_t limit = (size_t)256 << 20;
    size_t sent = fill(from, limit);
    assert_in_range(sent, 1, limit / 2);
    char block[65536];
    size_t wrong = 0;
    for (size_t heard = 0; heard < sent;) {
        ssize_t count = TEMP_FAILURE_RETRY(recv(to, block, sizeof block, 0));
        assert_true(count > 0);
        for (ssize_t index = 0; index < count; index++)
            wrong += block[index] != pattern_at(heard++);
    }
    assert_int_equal(wrong, 0);
}

#define HUGE "Content-Length: 1000000000\r\n\r\n"

TEST(a_side_that_stops_reading_stops_the_other)
{
    struct call call = call_and_hear_head("POST / HTTP/1.1\r\nHost: h\r\n" HUGE);
    expect_back_pressure(call.caller, call.upstream);
    say(call.upstream, "HTTP/1.1 200 OK\r\n" HUGE);
    hear_through(call.caller, "\r\n\r\n");
    expect_back_pressure(call.upstream, call.caller);
    close(call.caller);
    hear_close(call.upstream);
    rig_stop(&call.rig);
}

TEST(an_early_answer_survives_the_upstreams_reset)
{
    struct call call = call_and_hear_head("POST / HTTP/1.1\r\nHost: h\r\n" HUGE);
    fill(call.caller, (size_t)1 << 20);
    say(call.upstream, "HTTP/1.1 413 x\r\nContent-Length: 3\r\n\r\nbig");
    close(call.upstream);
    hear(call.caller, "HTTP/1.1 413");
    hear_through(call.caller, "Connection: close\r\n\r\nbig");
    hear_close(call.caller);
    rig_stop(&call.rig);
}

TEST(a_refused_body_is_skipped_if_small_and_outlasted_if_large)
{
    struct rig rig = rig_start_plain();
    int caller = rig_call(&rig);
    say(caller, "POST /local HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nab");
    hear_through(caller, "Content-Length: 8\r\n\r\nrefused\n");
    say(caller, "cdPOST /local HTTP/1.1\r\nHost: h\r\n" HUGE);
    fill(caller, (size_t)8 << 20);
    hear_through(caller, "Connection: close\r\n\r\nrefused\n");
    hear_close(caller);
    rig_stop(&rig);
}

TEST(only_an_idempotent_call_is_sent_again_and_only_once)
{
    struct call call = call_through(rig_start_plain(), GET);
    answer_call(call.upstream, call.caller);
    say(call.caller, "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 4\r\n\r\nbody");
    for (int arrival = 0; arrival < 2; arrival++) {
        int upstream = arrival ? place_accept(call.rig.upstream) : call.upstream;
        hear_through(upstream, "\r\n\r\nbody");
        close(upstream);
    }
    hear_through(call.caller, "broken");

    call = call_through(call.rig, GET);
    answer_call(call.upstream, call.caller);
    say(call.caller, "POST / HTTP/1.1\r\nHost: h\r\n\r\n");
    hear_through(call.upstream, "\r\n\r\n");
    close(call.upstream);
    hear_through(call.caller, "broken");
    rig_stop(&call.rig);
}

TEST(stray_bytes_after_an_answer_close_the_upstream_connection)
{
    struct call call = call_and_hear_head(GET);
    say(call.upstream, ANSWER ANSWER);
    hear(call.caller, ANSWER);
    hear_close(call.upstream);
    rig_stop(&call.rig);
}

TEST(slow_callers_time_out)
{
    struct rig rig = rig_start((struct origin_settings){0},
                               (struct listener_timeouts){.head_ms = 500, .body_ms = 100});
    int silent = rig_call(&rig);
    int slow_head = rig_call(&rig);
    say(slow_head, "GET / HT");
    struct call slow_body =
        call_through(rig, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\na");
    hear_close(silent);
    hear(slow_head, "HTTP/1.1 408");
    hear(slow_body.caller, "HTTP/1.1 408");
    assert_int_equal(listener_counts(rig.listener).malformed, 2);
    rig_stop(&rig);
}

TEST(a_silent_upstream_times_out)
{
    struct origin_settings settings = {.answer_ms = 100};
    struct call call = call_through(rig_start(settings, (struct listener_timeouts){0}), GET);
    hear_through(call.caller, "timed out");
    rig_stop(&call.rig);
}

TEST(draining_closes_idle_connections_and_finishes_busy_ones)
{
    struct call call = call_and_hear_head(GET);
    int idle = rig_call(&call.rig);
    say(idle, "GET /local HTTP/1.1\r\nHost: h\r\n\r\n");
    hear_through(idle, "refused\n");
    listener_drain(call.rig.listener);
    hear_close(idle);
    say(call.upstream, ANSWER);
    hear_through(call.caller, "Connection: close\r\n\r\nok");
    hear_close(call.caller);
    rig_stop(&call.rig);
}

TEST(an_address_in_use_cannot_be_bound_again)
{
    struct rig rig = rig_start_plain();
    struct listener *second = NULL;
    struct problem problem;
    assert_int_equal(listener_open(listener_address(rig.listener), &second, &problem),
                     ERROR_UNAVAILABLE);
    assert_non_null(strstr(problem.message, "in use"));
    assert_int_equal(listener_open("8080", &second, &problem), ERROR_INVALID);
    rig_stop(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipelined_calls_are_answered_in_order_on_one_upstream_connection),
        cmocka_unit_test(chunks_trailers_and_interim_answers_pass_both_ways),
        cmocka_unit_test(an_answer_that_runs_until_close_reaches_an_old_caller_whole),
        cmocka_unit_test(a_cut_answer_never_looks_whole),
        cmocka_unit_test(a_tunnel_keeps_early_bytes_and_passes_each_close_on),
        cmocka_unit_test(only_an_accepted_offer_opens_a_tunnel),
        cmocka_unit_test(a_side_that_stops_reading_stops_the_other),
        cmocka_unit_test(an_early_answer_survives_the_upstreams_reset),
        cmocka_unit_test(a_refused_body_is_skipped_if_small_and_outlasted_if_large),
        cmocka_unit_test(only_an_idempotent_call_is_sent_again_and_only_once),
        cmocka_unit_test(stray_bytes_after_an_answer_close_the_upstream_connection),
        cmocka_unit_test(slow_callers_time_out),
        cmocka_unit_test(a_silent_upstream_times_out),
        cmocka_unit_test(draining_closes_idle_connections_and_finishes_busy_ones),
        cmocka_unit_test(an_address_in_use_cannot_be_bound_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
