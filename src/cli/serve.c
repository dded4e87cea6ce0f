/* The main thread of a serving Stint: signals and housekeeping. */
#include <signal.h>

#include "base/courtesy.h"
#include "cli/alerts.h"
#include "cli/command.h"
#include "cli/server.h"
#include "cli/supervisor.h"
#include "meter/leasing.h"

enum { TIDY_EVERY_MS = 250, DRAIN_POLL_MS = 10 };

/* Negative if none came in time. */
static int next_signal(const sigset_t *signals, int64_t wait_ms)
{
    return sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = wait_ms * MILLISECOND_NS});
}

static bool means_stop(int signal)
{
    return signal == SIGTERM || signal == SIGINT;
}

static void reload(struct server *server)
{
    struct problem problem;
    courtesy_adopt();
    supervisor_tell_reloading();
    enum status status = server_reload(server, &problem);
    supervisor_tell_ready(status == OK ? NULL : problem.message);
    if (status == OK)
        log_always("reloaded", json_object());
    else
        log_message(LOG_ERROR, "reload_failed", "%s", problem.message);
}

static void serve_until_stopped(struct server *server, const sigset_t *signals)
{
    for (int signal = 0; !means_stop(signal); signal = next_signal(signals, TIDY_EVERY_MS)) {
        if (server->membership && membership_standing(server->membership).displaced)
            return;
        if (signal == SIGHUP)
            reload(server);
        if (certificates_refresh(server->certificates, server->listeners))
            server_publish(server);
        meter_tidy(server->meter);
        if (meter_take_alarm(server->meter))
            alerts_notice_policy(server->alerts);
        server_watch_breakers(server);
        source_collect(server->source);
    }
}

/* A second signal ends the wait. */
static void drain(struct server *server, const sigset_t *signals)
{
    supervisor_tell_stopping(server->drain_ms);
    server_drain(server);
    log_always("draining", json_object());
    int64_t deadline_ns = clock_steady_ns() + server->drain_ms * MILLISECOND_NS;
    while (!server_is_drained(server) && clock_steady_ns() < deadline_ns &&
           !means_stop(next_signal(signals, DRAIN_POLL_MS))) {
    }
}

enum exit_code command_serve(const struct command *command, int argc, char **argv)
{
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, NULL, NULL, argc, argv))
        return EXIT_MISUSED;
    /* Blocked before any thread starts, so that they all come to this one. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    log_start();
    struct server server;
    struct problem problem;
    enum status status = server_start(&server, invocation.config, &problem);
    if (status == OK) {
        supervisor_tell_ready(NULL);
        serve_until_stopped(&server, &signals);
        drain(&server, &signals);
    }
    struct problem later;
    enum status stopped = server_stop(&server, status == OK ? &problem : &later);
    status = status ?: stopped;
    if (status == OK)
        log_always("stopped", json_object());
    log_stop();
    return status == OK ? EXIT_DONE : command_fail(&problem);
}
