/* Puts the config file in force, at the start and on every reload. */
#include <malloc.h>

#include "cli/data_dir.h"
#include "cli/stores.h"
#include "meter/change.h"
#include "policy/config.h"
#include "proxy/breaker.h"
#include "store/notes.h"

/* The quotas that the file last declared. Kept, so that an edit made while Stint was stopped is
 * noticed like any other. */
#define ROSTER_NOTE "declared_quotas"

static enum status check_unmoved(const struct server *server, const struct settings *running,
                                 const struct settings *next, struct problem *problem)
{
    const char *moved = !slice_equal(running->data_dir, next->data_dir) ? "data_dir"
                        : running->workers != next->workers             ? "workers"
                        : !id_equal(running->cluster.id, next->cluster.id)
                            ? "cluster"
                            : ports_moved(running, next);
    return moved ? problem_set(problem, ERROR_CONFLICT, "%s: %s can change only with a restart",
                               server->config, moved)
                 : OK;
}

static enum status load_token(struct site *site, struct problem *problem)
{
    const struct settings *settings = &site->settings;
    g_autofree char *stored = NULL;
    if (settings->admin_token.length == 0 &&
        data_dir_token(settings->data_dir.data, true, &stored, problem) != OK)
        return problem->status;
    site->admin_digest = digest_of(stored ? slice_of(stored) : settings->admin_token);
    return OK;
}

struct saving {
    struct store *store;
    struct buffer stored;
    const struct roster *roster;
};

static enum status save_roster(void *context, struct problem *problem)
{
    struct saving *saving = context;
    struct buffer bytes = {0};
    roster_write(saving->roster, &bytes);
    /* An unchanged file needs no write, and so starts even on a full disk. */
    enum status status = slice_equal(buffer_slice(&bytes), buffer_slice(&saving->stored))
                             ? OK
                             : notes_put(saving->store, ROSTER_NOTE, buffer_slice(&bytes), problem);
    buffer_free(&bytes);
    return status;
}

static enum status apply_draft(struct server *server, struct policy *draft, struct problem *problem)
{
    struct roster *before = roster_create();
    struct roster *after = roster_create();
    struct saving saving = {.store = server->store, .roster = after};
    enum status status = notes_get(server->store, ROSTER_NOTE, &saving.stored, problem);
    roster_read(before, buffer_slice(&saving.stored));
    roster_add_declared(after, draft);
    if (status == OK)
        status = server_change(
            server, &(struct change){draft, before, after, save_roster, .context = &saving},
            problem);
    else
        policy_free(draft);
    buffer_free(&saving.stored);
    roster_free(before);
    roster_free(after);
    return status;
}

static struct queue_bounds queue_bounds_of(const struct queue_settings *settings)
{
    return (struct queue_bounds){.calls = settings->max_calls,
                                 .tenant_calls = settings->max_tenant_calls,
                                 .bytes = settings->max_bytes,
                                 .tenant_bytes = settings->max_tenant_bytes,
                                 .age_ms = settings->max_age_ms,
                                 .running = settings->running,
                                 .keep_ms = settings->keep_ms,
                                 .result_bytes = settings->result_bytes};
}

static void adopt_settings(struct server *server, const struct settings *settings)
{
    const struct caller_timeouts *timeouts = &settings->timeouts;
    log_set_level(settings->log.level);
    stash_set_bounds(server->proxy.stash, server_stash_bounds(settings));
    queue_set_bounds(server->proxy.queue, queue_bounds_of(&settings->queue));
    identifier_follow(server->identifier, CONTAINER_OF(settings, struct site, settings));
    exports_follow(server->exports, settings);
    server->drain_ms = timeouts->drain_ms;
    for (guint index = 0; index < server->listeners->len; index++) {
        listener_set_room(server->listeners->pdata[index], (uint64_t)settings->max_connections);
        listener_set_timeouts(server->listeners->pdata[index],
                              (struct listener_timeouts){timeouts->head_ms, timeouts->body_ms,
                                                         timeouts->send_ms, timeouts->idle_ms});
    }
}

static void adopt_certificates(struct server *server, struct certificates *certificates)
{
    certificates_free(server->certificates);
    server->certificates = certificates;
    certificates_install(certificates, server->listeners);
    if (server->workers->len)
        server_publish(server);
}

static enum status apply_locked(struct server *server, const struct policy *running,
                                const struct policy *file, struct problem *problem)
{
    const struct settings *settings = &file->site->settings;
    if (running->site && check_unmoved(server, &running->site->settings, settings, problem) != OK)
        return problem->status;
    struct policy *draft = NULL;
    struct certificates *certificates = NULL;
    meter_adopt_site(server->meter, file->site);
    breakers_attach(server->proxy.breakers, file->site);
    if (certificates_load(settings, &certificates, problem) != OK ||
        load_token(file->site, problem) != OK ||
        proxy_adopt_site(file->site, server->worker_count, problem) != OK ||
        config_merge(running, file, &draft, problem) != OK ||
        apply_draft(server, draft, problem) != OK) {
        certificates_free(certificates);
        return problem_set(problem, problem->status, "%s: %s", server->config, problem->message);
    }
    adopt_certificates(server, certificates);
    adopt_settings(server, settings);
    return OK;
}

enum status server_apply(struct server *server, struct policy *file, struct problem *problem)
{
    /* Of the nodes that read a new file at once, only the first may find its quotas new. */
    source_lock(server->source);
    struct transaction *turn = NULL;
    enum status status = OK;
    do
        status = registry_begin_turn(&server->registry, &turn, problem);
    while (status != OK && !server->workers->len && stores_wait(problem));
    status = status ?: apply_locked(server, registry_current(&server->registry), file, problem);
    registry_end_turn(&turn);
    policy_free(file);
    source_unlock(server->source);
    /* Reading a large file takes many times the memory that its policy then keeps. */
    malloc_trim(0);
    return status;
}

enum status server_reload(struct server *server, struct problem *problem)
{
    struct policy *file = NULL;
    if (config_read(server->config, UNSET_IS_ERROR, &file, problem) != OK)
        return problem->status;
    return server_apply(server, file, problem);
}
