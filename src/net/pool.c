#include "net/pool.h"

#include <errno.h>

#include "base/amount.h"

/* How long a call waits for DNS when it could use stale addresses instead. */
enum { STALE_PATIENCE_MS = 500 };

/* An address that a route has tried, or a lookup that it has waited for. */
struct attempt {
    const struct target *target;
    bool is_lookup;
    struct address address;
    const struct attempt *previous;
};

static void free_if_unused(struct pool *pool)
{
    if (!pool->retired || pool->stopping || !list_is_empty(&pool->routes))
        return;
    for (size_t index = 0; index < pool->origin->settings.endpoint_count; index++)
        target_finish(&pool->targets[index]);
    link_remove(&pool->farewell.link);
    origin_drop_holder(pool->origin);
    g_free(pool);
}

static void retire(struct task *task)
{
    struct pool *pool = CONTAINER_OF(task, struct pool, retire);
    pool->retired = true;
    for (size_t index = 0; index < pool->origin->settings.endpoint_count; index++)
        target_close_idlers(&pool->targets[index]);
    free_if_unused(pool);
}

static void on_worker_stop(struct chore *chore)
{
    struct pool *pool = CONTAINER_OF(chore, struct pool, farewell);
    pool->stopping = true;
    while (!list_is_empty(&pool->routes)) {
        struct route *route = CONTAINER_OF(pool->routes.next, struct route, link);
        route->abort(route);
    }
    pool->stopping = false;

    /* A released origin has posted the task that retires the pool. */
    struct origin *origin = pool->origin;
    pthread_mutex_lock(&origin->lock);
    origin->pools[pool->worker->index] = NULL;
    pool->retired |= !origin->released;
    pthread_mutex_unlock(&origin->lock);
    free_if_unused(pool);
}

static struct pool *create_pool(struct origin *origin, struct worker *worker)
{
    size_t count = origin->settings.endpoint_count;
    struct pool *pool = g_malloc0(sizeof *pool + count * sizeof pool->targets[0]);
    pool->origin = origin;
    pool->worker = worker;
    pool->turn = worker->index;
    pool->retire.run = retire;
    pool->farewell.run = on_worker_stop;
    list_start(&pool->routes);
    for (size_t index = 0; index < count; index++)
        target_start(&pool->targets[index], worker, &origin->settings.endpoints[index],
                     origin->resolvers);
    worker_on_stop(worker, &pool->farewell);

    origin->holders++;
    pthread_mutex_lock(&origin->lock);
    origin->pools[worker->index] = pool;
    pthread_mutex_unlock(&origin->lock);
    return pool;
}

static void lose_patience(struct deadline *deadline)
{
    struct route *route = CONTAINER_OF(deadline, struct route, patience);
    link_remove(&route->proceed.link);
    worker_defer(route->pool->worker, &route->proceed);
}

void route_enter(struct route *route, struct origin *origin, struct worker *worker,
                 struct arena *arena)
{
    REQUIRE(worker->index < origin->settings.worker_count);
    struct pool *pool = origin->pools[worker->index];
    if (!pool)
        pool = create_pool(origin, worker);
    route->pool = pool;
    route->first = pool->turn++;
    route->arena = arena;
    route->patience.expire = lose_patience;
    list_append(&pool->routes, &route->link);
}

void route_accompany(struct route *route, const struct route *other)
{
    route->pool = other->pool;
    route->target = other->target;
    list_append(&route->pool->routes, &route->link);
}

void route_leave(struct route *route)
{
    struct pool *pool = route->pool;
    if (!pool)
        return;
    route->pool = NULL;
    link_remove(&route->link);
    link_remove(&route->proceed.link);
    deadline_cancel(&route->patience);
    free_if_unused(pool);
}

static bool has_tried(const struct route *route, struct attempt attempt)
{
    for (const struct attempt *past = route->tried; past; past = past->previous) {
        if (past->target == attempt.target && past->is_lookup == attempt.is_lookup &&
            memcmp(&past->address, &attempt.address, sizeof attempt.address) == 0)
            return true;
    }
    return false;
}

static void note_tried(struct route *route, struct attempt attempt)
{
    attempt.previous = route->tried;
    route->tried = memcpy(arena_allocate(route->arena, sizeof attempt), &attempt, sizeof attempt);
}

void route_rule_out(struct route *route, struct address address, const char *cause)
{
    route->cause = cause;
    note_tried(route, (struct attempt){.target = route->target, .address = address});
}

/* While lookups are failing, a call waits for one only as a last resort. */
static bool wait_for_lookup(struct route *route, struct target *target, bool desperate)
{
    struct worker *worker = target->worker;
    struct attempt attempt = {.target = target, .is_lookup = true};
    bool troubled = target->lookup_failure && (target->peer_count || !desperate);
    if (!target->lookup || worker_now(worker) < target->expires_ms || troubled ||
        has_tried(route, attempt))
        return false;
    note_tried(route, attempt);
    int64_t patience_ms = route->pool->origin->settings.connect_ms;
    if (target->peer_count)
        patience_ms = MIN(patience_ms, STALE_PATIENCE_MS);
    deadline_set(worker, &route->patience, amount_add(worker_now(worker), patience_ms));
    list_append(&target->waiters, &route->proceed.link);
    return true;
}

static struct peer *choose_peer(const struct route *route, struct target *target, bool desperate)
{
    for (size_t step = 0; step < target->peer_count; step++) {
        struct peer *peer = target->peers[target->turn++ % target->peer_count];
        bool resting = peer->failures && worker_now(target->worker) < peer->retry_ms;
        if ((desperate || !resting) &&
            !has_tried(route, (struct attempt){.target = target, .address = peer->address})) {
            target_note_use(target, peer);
            return peer;
        }
    }
    return NULL;
}

enum route_step { ROUTE_PEER, ROUTE_WAIT, ROUTE_EXHAUSTED };

static enum route_step route_next(struct route *route, struct peer **peer)
{
    size_t count = route->pool->origin->settings.endpoint_count;
    deadline_cancel(&route->patience);
    for (size_t step = 0; step < 2 * count; step++) {
        struct target *target = &route->pool->targets[(route->first + step) % count];
        bool desperate = step >= count;
        target_refresh(target);
        if (wait_for_lookup(route, target, desperate)) {
            route->target = target;
            return ROUTE_WAIT;
        }
        *peer = choose_peer(route, target, desperate);
        if (*peer) {
            route->target = target;
            return ROUTE_PEER;
        }
        if (target->peer_count == 0) {
            route->target = target;
            route->cause = target->lookup_failure ? target->lookup_failure
                                                  : "the name was not resolved in time";
        }
    }
    return ROUTE_EXHAUSTED;
}

bool route_find(struct route *route, int (*use)(struct route *route, struct peer *peer))
{
    for (;;) {
        struct peer *peer = NULL;
        enum route_step step = route_next(route, &peer);
        if (step != ROUTE_PEER)
            return step == ROUTE_WAIT;
        int error = use(route, peer);
        if (!error)
            return true;
        route_rule_out(route, peer->address, strerrordesc_np(error));
        if (error != EMFILE && error != ENFILE)
            target_note_failure(route->target, peer->address);
    }
}

int route_connect(const struct route *route, struct address address, struct transport *transport,
                  const struct transport_events *events)
{
    const struct origin *origin = route->pool->origin;
    struct target *target = route->target;
    const struct origin_endpoint *endpoint = target->endpoint;
    SSL *tls = endpoint->secure ? tls_client(origin->trust, endpoint->host, &target->tls) : NULL;
    if (tls && origin->settings.http2)
        tls_ask_for_http2(tls);
    return transport_connect(transport, target->worker, address, endpoint->port, tls, events);
}

void route_explain(const struct route *route, const char *cause, char text[ROUTE_CAUSE_SIZE])
{
    g_snprintf(text, ROUTE_CAUSE_SIZE, "%.*s: %s",
               SLICE_PRINT(buffer_slice(&route->target->authority)), cause);
}
