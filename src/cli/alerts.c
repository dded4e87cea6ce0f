#include "cli/alerts.h"

#include "proxy/breaker.h"

#define BREAKER_QUIET_MS (5 * MINUTE_MS)

static void look(void *meter, struct claim *claim)
{
    meter_look(meter, claim);
}

static int64_t meter_time(void *meter)
{
    return meter_now(meter).time_ms;
}

void server_create_alerts(struct server *server)
{
    server->alerts =
        alerts_create((struct alert_parts){server->store, server->ledger, server->source,
                                           server->outbox, look, meter_time, server->meter});
    server->exports = exports_create(server->store, server->ledger, server->alerts);
    server->breaker_openings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    server->control.alerts = server->alerts;
    server->control.exports = server->exports;
    meter_watch(server->meter, alerts_notice, server->alerts);
}

static void watch_breaker(struct server *server, const struct upstream *upstream)
{
    const char *name = upstream->owner.name.data;
    size_t openings =
        breaker_read(upstream->breaker, clock_steady_ns() / MILLISECOND_NS).times_opened;
    if (openings == GPOINTER_TO_SIZE(g_hash_table_lookup(server->breaker_openings, name)))
        return;
    g_hash_table_insert(server->breaker_openings, g_strdup(name), GSIZE_TO_POINTER(openings));
    int64_t now_ms = clock_wall_ms();
    struct id id = ID_OF(SLICE("breaker"), upstream->owner.name);
    if (openings)
        alerts_announce(
            server->alerts,
            alert_new(ALERT_BREAKER, alert_quiet(id, now_ms, BREAKER_QUIET_MS), now_ms,
                      json_pack("{s:s}", "upstream", name),
                      "The breaker of upstream %s has opened. Calls to it are held back "
                      "until it answers a probe.",
                      name));
}

void server_watch_breakers(struct server *server)
{
    const struct policy *policy = source_hold(server->source);
    for (size_t index = 0; index < policy->site->upstream_count; index++) {
        if (policy->site->upstreams[index].breaker)
            watch_breaker(server, &policy->site->upstreams[index]);
    }
    source_drop(policy);
}
