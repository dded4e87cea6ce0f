#include "net/pool.h"

static enum status check_settings(const struct origin_settings *settings, struct problem *problem)
{
    REQUIRE(settings->endpoint_count > 0);
    for (size_t index = 0; index < settings->endpoint_count; index++) {
        const char *host = settings->endpoints[index].host;
        if (host[0] == '\0' || host[0] == '.')
            return problem_set(problem, ERROR_INVALID, "\"%s\" is not a host name", host);
    }
    for (size_t index = 0; index < settings->resolver_count; index++) {
        struct address address;
        if (!address_parse(slice_of(settings->resolvers[index]), &address))
            return problem_set(problem, ERROR_INVALID, "the resolver \"%s\" is not an IP address",
                               settings->resolvers[index]);
    }
    return OK;
}

static void copy_settings(struct origin *origin, const struct origin_settings *settings)
{
    struct origin_endpoint *endpoints =
        ARENA_NEW(&origin->arena, struct origin_endpoint, settings->endpoint_count);
    for (size_t index = 0; index < settings->endpoint_count; index++) {
        endpoints[index] = settings->endpoints[index];
        endpoints[index].host = arena_copy(&origin->arena, slice_of(endpoints[index].host)).data;
    }
    struct buffer resolvers = {.arena = &origin->arena};
    for (size_t index = 0; index < settings->resolver_count; index++)
        buffer_format(&resolvers, "%s%s", index ? "," : "", settings->resolvers[index]);
    origin->resolvers = resolvers.length ? buffer_text(&resolvers) : NULL;
    origin->settings = *settings;
    origin->settings.endpoints = endpoints;
    origin->settings.ca_file = NULL;
    origin->settings.resolvers = NULL;
}

enum status origin_create(const struct origin_settings *settings, struct origin **out,
                          struct problem *problem)
{
    SSL_CTX *trust = NULL;
    enum status status = check_settings(settings, problem);
    if (status == OK && settings->ca_file)
        status = tls_trust_file(settings->ca_file, &trust, problem);
    if (status != OK)
        return status;
    struct origin *origin = g_new0(struct origin, 1);
    copy_settings(origin, settings);
    origin->trust = trust;
    origin->holders = 1;
    origin->pools = ARENA_NEW(&origin->arena, struct pool *, settings->worker_count);
    pthread_mutex_init(&origin->lock, NULL);
    *out = origin;
    return OK;
}

void origin_release(struct origin *origin)
{
    if (!origin)
        return;
    pthread_mutex_lock(&origin->lock);
    origin->released = true;
    for (size_t index = 0; index < origin->settings.worker_count; index++) {
        struct pool *pool = origin->pools[index];
        if (pool)
            worker_post(pool->worker, &pool->retire);
    }
    pthread_mutex_unlock(&origin->lock);
    origin_drop_holder(origin);
}

void origin_drop_holder(struct origin *origin)
{
    if (--origin->holders > 0)
        return;
    tls_trust_free(origin->trust);
    pthread_mutex_destroy(&origin->lock);
    arena_free(&origin->arena);
    g_free(origin);
}
