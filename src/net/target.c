#include "net/target.h"

#include "net/bind.h"

enum {
    SHORTEST_TTL_MS = 1000,
    LONGEST_TTL_MS = 5 * 60 * 1000,
    FIRST_REST_MS = 1000,
    REST_DOUBLINGS = 5,
    IDLE_LIMIT = 1024,
};

static struct peer *create_peer(struct address address)
{
    struct peer *peer = g_new0(struct peer, 1);
    peer->address = address;
    list_start(&peer->idlers);
    return peer;
}

static void close_idlers(struct peer *peer)
{
    for (struct idler *idler; (idler = peer_take_idler(peer));)
        idler->close(idler);
}

static struct peer *find_peer(const struct target *target, struct address address)
{
    for (size_t index = 0; index < target->peer_count; index++) {
        if (memcmp(&target->peers[index]->address, &address, sizeof address) == 0)
            return target->peers[index];
    }
    return NULL;
}

static void keep_only(struct target *target, const struct address *addresses, size_t count)
{
    size_t kept = 0;
    for (size_t index = 0; index < target->peer_count; index++) {
        struct peer *peer = target->peers[index];
        bool listed = false;
        for (size_t other = 0; other < count; other++)
            listed |= memcmp(&peer->address, &addresses[other], sizeof peer->address) == 0;
        if (listed) {
            target->peers[kept++] = peer;
        } else {
            close_idlers(peer);
            g_free(peer);
        }
    }
    target->peer_count = kept;
}

static void set_addresses(struct target *target, const struct address *addresses, size_t count)
{
    keep_only(target, addresses, count);
    for (size_t index = 0; index < count; index++) {
        if (!find_peer(target, addresses[index]))
            target->peers[target->peer_count++] = create_peer(addresses[index]);
    }
}

void target_start(struct target *target, struct worker *worker,
                  const struct origin_endpoint *endpoint, const char *resolvers)
{
    *target = (struct target){.worker = worker, .endpoint = endpoint, .resolvers = resolvers};
    list_start(&target->waiters);
    authority_append(&target->authority, endpoint->host, endpoint->port);
    if (endpoint->port == (endpoint->secure ? 443 : 80))
        target->authority.length -= strlen(strrchr(buffer_text(&target->authority), ':'));

    struct address address;
    if (address_parse(slice_of(endpoint->host), &address)) {
        set_addresses(target, &address, 1);
        target->refresh_ms = target->expires_ms = NEVER_MS;
    }
}

void target_close_idlers(struct target *target)
{
    for (size_t index = 0; index < target->peer_count; index++)
        close_idlers(target->peers[index]);
}

void target_finish(struct target *target)
{
    if (target->lookup)
        lookup_cancel(target->lookup);
    keep_only(target, NULL, 0);
    tls_forget(&target->tls);
    buffer_free(&target->authority);
}

/* A name in use is refreshed before it expires, so that busy callers never wait for DNS. */
static void on_lookup(void *context, const struct lookup_result *result)
{
    struct target *target = context;
    int64_t now_ms = worker_now(target->worker);
    target->lookup = NULL;
    target->lookup_failure = result->failure;
    target->looked_up_ms = now_ms;
    if (result->failure) {
        target->refresh_ms = now_ms + SHORTEST_TTL_MS;
    } else {
        int64_t ttl_ms = CLAMP(result->ttl_ms, SHORTEST_TTL_MS, LONGEST_TTL_MS);
        target->expires_ms = now_ms + ttl_ms;
        target->refresh_ms = target->expires_ms - ttl_ms / 10;
        set_addresses(target, result->addresses, result->count);
    }
    list_take_all(&target->worker->chores, &target->waiters);
}

void target_refresh(struct target *target)
{
    if (!target->lookup && worker_now(target->worker) >= target->refresh_ms)
        target->lookup = lookup_start(target->worker, target->endpoint->host, target->resolvers,
                                      on_lookup, target);
}

static void rest(const struct target *target, struct peer *peer)
{
    peer->retry_ms = worker_now(target->worker) + (FIRST_REST_MS << (peer->failures - 1));
}

void target_note_success(struct target *target, struct address address)
{
    struct peer *peer = find_peer(target, address);
    if (peer) {
        peer->failures = 0;
        peer->retry_ms = 0;
    }
}

void target_note_failure(struct target *target, struct address address)
{
    struct peer *peer = find_peer(target, address);
    if (!peer)
        return;
    peer->failures = MAX(peer->failures, 1);
    rest(target, peer);
    if (target->expires_ms != NEVER_MS) {
        int64_t soonest_ms = target->looked_up_ms + SHORTEST_TTL_MS;
        target->refresh_ms = MIN(target->refresh_ms, soonest_ms);
        target->expires_ms = MIN(target->expires_ms, soonest_ms);
    }
}

void target_note_use(struct target *target, struct peer *peer)
{
    if (peer->failures == 0 || worker_now(target->worker) < peer->retry_ms)
        return;
    peer->failures = MIN(peer->failures + 1, REST_DOUBLINGS + 1);
    rest(target, peer);
}

bool target_keep_idler(struct target *target, struct address address, struct idler *idler)
{
    struct peer *peer = find_peer(target, address);
    if (!peer || peer->idle_count == IDLE_LIMIT)
        return false;
    peer->failures = 0;
    peer->retry_ms = 0;
    peer_keep_idler(peer, idler);
    return true;
}

void peer_keep_idler(struct peer *peer, struct idler *idler)
{
    idler->peer = peer;
    peer->idle_count++;
    list_append(&peer->idlers, &idler->link);
}

struct idler *peer_take_idler(struct peer *peer)
{
    if (list_is_empty(&peer->idlers))
        return NULL;
    struct idler *idler = CONTAINER_OF(peer->idlers.previous, struct idler, link);
    peer_forget_idler(idler);
    return idler;
}

void peer_forget_idler(struct idler *idler)
{
    if (!link_is_listed(&idler->link))
        return;
    link_remove(&idler->link);
    idler->peer->idle_count--;
}
