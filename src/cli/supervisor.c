#include "cli/supervisor.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"
#include "net/bind.h"
#include "net/listener.h"

enum { MILLISECOND_US = 1000, LET_GO_MS = 5000, CLOSING_MS = 60000 };

/* The passed socket that listens at each port's address, or -1. */
static int *match_passed(const GArray *ports, int count)
{
    int *sockets = g_new(int, ports->len);
    g_autofree bool *is_taken = g_new0(bool, (size_t)count);
    for (guint index = 0; index < ports->len; index++) {
        const char *address = g_array_index(ports, struct port, index).setting->address.data;
        sockets[index] = -1;
        for (int passed = 0; passed < count && sockets[index] < 0; passed++) {
            if (is_taken[passed] || !bind_listens_at(SD_LISTEN_FDS_START + passed, address))
                continue;
            is_taken[passed] = true;
            sockets[index] = SD_LISTEN_FDS_START + passed;
        }
    }
    return sockets;
}

static bool is_among(int descriptor, const int *sockets, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (sockets[index] == descriptor)
            return true;
    }
    return false;
}

/* A new address may overlap an old one, so this waits until systemd has closed its copy too. */
static void let_go(int descriptor, const char *name)
{
    log_message(LOG_WARNING, "socket_unused",
                "The socket %s was passed in, but the config has no such address.", name);
    close(descriptor);
    sd_notifyf(false, "FDSTOREREMOVE=1\nFDNAME=%s", name);
    sd_notify_barrier(false, (uint64_t)LET_GO_MS * MILLISECOND_US);
}

static void lodge(const struct listener *listener)
{
    /* A colon parts one name from the next. */
    g_autofree char *name = g_strdelimit(g_strdup(listener_address(listener)), ":", '_');
    g_autofree char *message = g_strconcat("FDSTORE=1\nFDNAME=", name, NULL);
    sd_pid_notify_with_fds(0, false, message, &(int){listener_descriptor(listener)}, 1);
}

enum status supervisor_open_listeners(const struct settings *settings, GPtrArray *listeners,
                                      struct problem *problem)
{
    g_autoptr(GArray) ports = ports_list(settings);
    g_auto(GStrv) names = NULL;
    int count = sd_listen_fds_with_names(false, &names);
    g_autofree int *sockets = match_passed(ports, MAX(count, 0));
    for (int passed = 0; passed < count; passed++) {
        if (!is_among(SD_LISTEN_FDS_START + passed, sockets, ports->len))
            let_go(SD_LISTEN_FDS_START + passed, names[passed]);
    }
    for (guint index = 0; index < ports->len; index++) {
        const struct port *port = &g_array_index(ports, struct port, index);
        struct listener *listener = NULL;
        if (sockets[index] >= 0)
            listener = listener_adopt(sockets[index]);
        else if (listener_open(port->setting->address.data, &listener, problem) == OK)
            lodge(listener);
        else
            return problem_at(problem, problem->status, port->field, "%s", problem->message);
        g_ptr_array_add(listeners, listener);
    }
    return OK;
}

void supervisor_tell_ready(const char *trouble)
{
    /* The cause may quote the file, and a line of its own would be a message of its own. */
    g_autofree char *cause = g_strdelimit(g_strdup(trouble ?: ""), "\n", ' ');
    sd_notifyf(false, "READY=1\nSTATUS=Serving%s%s", trouble ? "; the last reload failed: " : "",
               cause);
}

void supervisor_tell_reloading(void)
{
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, g_get_monotonic_time());
}

void supervisor_tell_stopping(int64_t drain_ms)
{
    sd_notifyf(false, "STOPPING=1\nSTATUS=Draining\nEXTEND_TIMEOUT_USEC=%" PRId64,
               (drain_ms + CLOSING_MS) * MILLISECOND_US);
}
