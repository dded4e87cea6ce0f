/* Joins the policy's upstreams to net's origins. */
#include "net/origin.h"
#include "proxy/proxy.h"

static void release_origins(struct site *site)
{
    for (size_t index = 0; index < site->upstream_count; index++)
        g_clear_pointer(&site->upstreams[index].origin, origin_release);
}

static enum status create_origin(struct site *site, struct upstream *upstream, size_t worker_count,
                                 struct problem *problem)
{
    struct origin_endpoint *endpoints =
        ARENA_NEW(&site->arena, struct origin_endpoint, upstream->endpoint_count);
    for (size_t index = 0; index < upstream->endpoint_count; index++) {
        const struct endpoint *endpoint = &upstream->endpoints[index];
        endpoints[index] =
            (struct origin_endpoint){endpoint->host.data, endpoint->port, endpoint->secure};
    }
    struct texts listed = site->settings.resolvers;
    const char **resolvers = ARENA_NEW(&site->arena, const char *, listed.count);
    for (size_t index = 0; index < listed.count; index++)
        resolvers[index] = listed.items[index].data;
    struct origin_settings settings = {
        .endpoints = endpoints,
        .endpoint_count = upstream->endpoint_count,
        .http2 = upstream->protocol == PROTOCOL_HTTP2,
        .ca_file = upstream->ca_file.data,
        .resolvers = resolvers,
        .resolver_count = listed.count,
        .connect_ms = upstream->timeouts.connect_ms,
        .answer_ms = upstream->timeouts.answer_ms,
        .silence_ms = upstream->timeouts.silence_ms,
        .keepalive_ms = upstream->timeouts.keepalive_ms,
        .worker_count = worker_count,
    };
    return origin_create(&settings, &upstream->origin, problem);
}

enum status proxy_adopt_site(struct site *site, size_t worker_count, struct problem *problem)
{
    site->on_free = release_origins;
    for (size_t index = 0; index < site->upstream_count; index++) {
        struct upstream *upstream = &site->upstreams[index];
        if (!upstream->reply && create_origin(site, upstream, worker_count, problem) != OK)
            return problem_set(problem, problem->status, "upstreams.%s: %s",
                               upstream->owner.name.data, problem->message);
    }
    return OK;
}
