#include "cli/server.h"

#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#include "base/zone.h"
#include "cli/alerts.h"
#include "cli/data_dir.h"
#include "cli/stores.h"
#include "cli/supervisor.h"
#include "control/own.h"
#include "ledger/feed.h"
#include "meter/change.h"
#include "meter/clerk.h"
#include "meter/leasing.h"
#include "policy/config.h"
#include "proxy/breaker.h"
#include "proxy/queue_result.h"

enum status server_change(void *context, const struct change *change, struct problem *problem)
{
    struct server *server = context;
    if (meter_apply(server->meter, change, problem) != OK)
        return problem->status;
    if (change->is_followed)
        billing_follow_policy(server->billing);
    else
        billing_notice_policy(server->billing);
    alerts_notice_policy(server->alerts);
    return OK;
}

struct stash_bounds server_stash_bounds(const struct settings *settings)
{
    return (struct stash_bounds){
        .memory_bytes = settings->cache.memory_bytes,
        .disk_bytes = {[SHELF_CACHE] = settings->cache.disk_bytes,
                       [SHELF_REPLAYS] = settings->idempotency.disk_bytes},
    };
}

static enum status open_books(struct server *server, const struct settings *settings,
                              struct problem *problem)
{
    const char *data_dir = settings->data_dir.data;
    struct policy *saved = NULL;
    server->registry =
        (struct registry){.store = server->store, .apply = server_change, .context = server};
    if (server_open_ledger(server, settings, problem) != OK ||
        queue_open(server->store, ledger_node(server->ledger), &server->proxy.queue, problem) !=
            OK ||
        registry_open(&server->registry, &saved, problem) != OK)
        return problem->status;
    ledger_keep_after(server->ledger, 0);
    server->outbox = outbox_create(server->store, ledger_node(server->ledger));
    server->proxy.stash = stash_open(data_dir, server_stash_bounds(settings));
    if (store_is_shared(server->store))
        stash_join_cluster(server->proxy.stash, server->store, ledger_node(server->ledger));
    server->proxy.flights = flights_create();
    server->proxy.breakers = breakers_create();
    server->source = source_create(saved, server->worker_count);
    server->billing_parts = (struct billing_parts){server->store, server->ledger, server->source,
                                                   .outbox = server->outbox};
    server->billing = billing_create(&server->billing_parts);
    server->registry.source = server->source;
    server->identifier = identifier_create(&server->registry, server->worker_count);
    if (meter_open(server->ledger, server->source, server->worker_count, &server->meter, problem) !=
        OK)
        return problem->status;
    return server->membership
               ? meter_join(server->meter, settings, server->store, server->membership, problem)
               : OK;
}

void server_publish(const struct server *server)
{
    data_dir_announce(server->lock,
                      listener_address(server->listeners->pdata[server->listeners->len - 1]),
                      certificates_control_pins(server->certificates));
}

/* Every kind of message is added by now. */
static void start_outbox(struct server *server)
{
    outbox_add_kind(server->outbox, &queued_message_kind, server->source);
    outbox_start(server->outbox);
}

static void announce(const struct server *server, const GArray *ports)
{
    json_t *all = json_array();
    json_t *fields = json_pack("{s:o,s:I,s:s}", "listeners", all, "workers",
                               (json_int_t)server->worker_count, "version", STINT_VERSION);
    for (guint index = 0; index < ports->len; index++) {
        const struct port *port = &g_array_index(ports, struct port, index);
        const char *address = listener_address(server->listeners->pdata[index]);
        if (port->kind == PORT_PROXY)
            json_array_append_new(all, json_string(address));
        if (!json_object_get(fields, port->field))
            json_object_set_new(fields, port->field, json_string(address));
    }
    server_publish(server);
    log_always("ready", fields);
}

static struct service service_of(struct server *server, enum port_kind kind)
{
    switch (kind) {
    case PORT_PROXY:
        return proxy_service(&server->proxy);
    case PORT_RESP:
        return doors_redis_service(&server->doors);
    case PORT_ENVOY:
        return doors_envoy_service(&server->doors);
    case PORT_CONTROL:
        break;
    }
    return doors_http_service(&server->doors);
}

static void begin_serving(struct server *server, const struct settings *settings)
{
    g_autoptr(GArray) ports = ports_list(settings);
    zone_names(); /* Before callers can have taken every descriptor. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    server->proxy.meter = server->meter;
    server->proxy.identifier = server->identifier;
    server->proxy.own_view = own_answer;
    server->proxy.control = &server->control;
    server->control.meter = server->meter;
    server->control.registry = &server->registry;
    server->control.stash = server->proxy.stash;
    server->control.queue = server->proxy.queue;
    server->control.store = server->store;
    server->control.outbox = server->outbox;
    server->control.billing = &server->billing_parts;
    server->control.proxy_listeners = (struct listener **)server->listeners->pdata;
    server->control.proxy_listener_count = settings->listen.count;
    doors_open(&server->doors, server->meter, server->identifier,
               control_service(&server->control));
    if (store_is_shared(server->store))
        clerk_start(server->meter, server->store);
    /* Until the doors have resumed the open holds, counters show those as used. */
    if (server->membership)
        leases_start(meter_leases(server->meter));
    alerts_start(server->alerts);
    for (size_t index = 0; index < server->worker_count; index++)
        g_ptr_array_add(server->workers, worker_start(index));
    meter_set_workers(server->meter, (struct worker **)server->workers->pdata,
                      server->worker_count);
    proxy_run_queue(&server->proxy, server->outbox, (struct worker **)server->workers->pdata,
                    server->worker_count);
    for (guint index = 0; index < server->listeners->len; index++)
        listener_serve(server->listeners->pdata[index], (struct worker **)server->workers->pdata,
                       server->worker_count,
                       service_of(server, g_array_index(ports, struct port, index).kind));
    announce(server, ports);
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
        server_open_store(server, settings, problem) != OK ||
        supervisor_open_listeners(settings, server->listeners, problem) != OK ||
        open_books(server, settings, problem) != OK) {
        policy_free(file);
        return problem->status;
    }
    server_create_alerts(server);
    if (server_apply(server, file, problem) != OK)
        return problem->status;
    start_outbox(server);
    billing_start(server->billing);
    registry_follow(&server->registry);
    begin_serving(server, &source_lock(server->source)->site->settings);
    source_unlock(server->source);
    return OK;
}

void server_drain(struct server *server)
{
    /* The control port goes on, so that monitors see the drain and the last usage. */
    server->control.draining = true;
    queue_drain(server->proxy.queue);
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
    return !queue_is_trying(server->proxy.queue);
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

enum status server_stop(struct server *server, struct problem *problem)
{
    if (server->workers->len)
        stop_serving(server);
    g_clear_pointer(&server->proxy.queue, queue_close);
    if (server->identifier)
        identifier_stop(server->identifier);
    registry_close(&server->registry);
    doors_close(&server->doors);
    struct departure departure = {.is_filed = clerk_stop(server->meter)};
    if (server->workers->len) {
        source_lock(server->source);
        meter_set_workers(server->meter, NULL, 0);
        source_unlock(server->source);
    }
    g_ptr_array_unref(server->workers);
    g_clear_pointer(&server->proxy.breakers, breakers_free);
    g_clear_pointer(&server->proxy.flights, flights_free);
    g_clear_pointer(&server->proxy.stash, stash_close);
    g_clear_pointer(&server->identifier, identifier_free);
    departure.is_exported = !server->exports || exports_close(g_steal_pointer(&server->exports));
    g_clear_pointer(&server->alerts, alerts_free);
    g_clear_pointer(&server->breaker_openings, g_hash_table_unref);
    g_clear_pointer(&server->billing, billing_free);
    g_clear_pointer(&server->outbox, outbox_free);
    g_clear_pointer(&server->source, source_free);
    g_ptr_array_unref(server->listeners);
    g_clear_pointer(&server->certificates, certificates_free);
    if (server->meter)
        meter_leave(server->meter);
    g_clear_pointer(&server->meter, meter_free);
    enum status status = server_close_ledger(server, departure, problem);
    g_clear_pointer(&server->store, store_close);
    if (server->lock >= 0)
        close(server->lock);
    return status;
}
