#include "cli/server.h"

#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#include "cli/data_dir.h"
#include "meter/change.h"
#include "policy/config.h"

static enum status open_listener(struct server *server, const char *field, struct slice address,
                                 struct problem *problem)
{
    struct listener *listener = NULL;
    if (listener_open(address.data, &listener, problem) != OK)
        return problem_at(problem, problem->status, field, "%s", problem->message);
    g_ptr_array_add(server->listeners, listener);
    return OK;
}

static enum status open_listeners(struct server *server, const struct settings *settings,
                                  struct problem *problem)
{
    for (size_t index = 0; index < settings->listen.count; index++) {
        if (open_listener(server, "listen", settings->listen.items[index], problem) != OK)
            return problem->status;
    }
    return open_listener(server, "control", settings->control, problem);
}

static enum status apply_change(void *server, const struct change *change, struct problem *problem)
{
    return meter_apply(((struct server *)server)->meter, change, problem);
}

static enum status open_books(struct server *server, const struct settings *settings,
                              struct problem *problem)
{
    const char *data_dir = settings->data_dir.data;
    struct ledger_retention retention = {settings->ledger.keep_ms, settings->ledger.max_bytes};
    struct policy *saved = NULL;
    if (store_open(data_dir, STORE_READ_WRITE, &server->store, problem) != OK ||
        ledger_open(data_dir, server->store, retention, &server->ledger, problem) != OK ||
        registry_load(server->store, &saved, problem) != OK)
        return problem->status;
    server->outbox = outbox_create(server->store);
    server->source = source_create(saved, server->worker_count);
    server->registry = (struct registry){server->store, server->source, apply_change, server};
    return meter_open(server->ledger, server->source, server->worker_count, &server->meter,
                      problem);
}

static void announce(const struct server *server)
{
    struct listener **listeners = (struct listener **)server->listeners->pdata;
    const char *control = listener_address(listeners[server->listeners->len - 1]);
    json_t *all = json_array();
    for (guint index = 0; index + 1 < server->listeners->len; index++)
        json_array_append_new(all, json_string(listener_address(listeners[index])));
    data_dir_announce(server->lock, control);
    log_always("ready", json_pack("{s:s,s:s,s:o,s:I,s:s}", "listen", listener_address(listeners[0]),
                                  "control", control, "listeners", all, "workers",
                                  (json_int_t)server->worker_count, "version", STINT_VERSION));
}

/* Every kind of message is added here. */
static void start_outbox(struct server *server)
{
    outbox_start(server->outbox);
}

static void begin_serving(struct server *server)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    server->proxy.meter = server->meter;
    server->control.meter = server->meter;
    server->control.registry = &server->registry;
    server->control.store = server->store;
    server->control.outbox = server->outbox;
    server->control.proxy_listeners = (struct listener **)server->listeners->pdata;
    server->control.proxy_listener_count = server->listeners->len - 1;
    for (size_t index = 0; index < server->worker_count; index++)
        g_ptr_array_add(server->workers, worker_start(index));
    for (guint index = 0; index < server->listeners->len; index++)
        listener_serve(server->listeners->pdata[index], (struct worker **)server->workers->pdata,
                       server->worker_count,
                       index + 1 < server->listeners->len ? proxy_service(&server->proxy)
                                                          : control_service(&server->control));
    announce(server);
}

enum status server_start(struct server *server, const char *config, struct problem *problem)
{
    *server = (struct server){
        .config = config,
        .lock = -1,
        .workers = g_ptr_array_new_with_free_func((GDestroyNotify)worker_stop),
        .listeners = g_ptr_array_new_with_free_func((GDestroyNotify)listener_free),
    };
    struct policy *file = NULL;
    if (config_read(config, UNSET_IS_ERROR, &file, problem) != OK)
        return problem->status;
    const struct settings *settings = &file->site->settings;
    server->worker_count = settings->workers ? (size_t)settings->workers
                                             : MIN(uv_available_parallelism(), WORKERS_MAX);
    /* Ports are bound before the books are recovered, so that callers queue and are not refused. */
    if (data_dir_lock(settings->data_dir.data, &server->lock, problem) != OK ||
        open_listeners(server, settings, problem) != OK ||
        open_books(server, settings, problem) != OK) {
        policy_free(file);
        return problem->status;
    }
    if (server_apply(server, file, problem) != OK)
        return problem->status;
    start_outbox(server);
    begin_serving(server);
    return OK;
}

void server_drain(struct server *server)
{
    /* The control port goes on, so that monitors see the drain and the last usage. */
    server->control.draining = true;
    for (guint index = 0; index + 1 < server->listeners->len; index++)
        listener_drain(server->listeners->pdata[index]);
}

static bool are_idle(const struct server *server, guint count)
{
    for (guint index = 0; index < count; index++) {
        struct listener_counts counts = listener_counts(server->listeners->pdata[index]);
        if (counts.connections || counts.exchanges)
            return false;
    }
    return true;
}

bool server_is_drained(const struct server *server)
{
    return are_idle(server, server->listeners->len - 1);
}

static void stop_serving(struct server *server)
{
    enum { POLL_US = 2000, CONTROL_POLLS = 1000 };
    listener_drain(server->listeners->pdata[server->listeners->len - 1]);
    for (int polls = 0; polls < CONTROL_POLLS && server_is_drained(server) &&
                        !are_idle(server, server->listeners->len);
         polls++)
        g_usleep(POLL_US);
    proxy_cut(&server->proxy, (struct worker **)server->workers->pdata, server->worker_count);
    for (guint index = 0; index < server->listeners->len; index++)
        listener_cut(server->listeners->pdata[index]);
    while (!are_idle(server, server->listeners->len))
        g_usleep(POLL_US);
}

void server_stop(struct server *server)
{
    if (server->workers->len)
        stop_serving(server);
    g_ptr_array_unref(server->workers);
    g_clear_pointer(&server->outbox, outbox_free);
    g_clear_pointer(&server->source, source_free);
    g_ptr_array_unref(server->listeners);
    g_clear_pointer(&server->meter, meter_free);
    g_clear_pointer(&server->ledger, ledger_close);
    g_clear_pointer(&server->store, store_close);
    if (server->lock >= 0)
        close(server->lock);
}
