#include "proxy/outgoing.h"

#include "auth/caller.h"
#include "auth/forwarded.h"
#include "auth/session.h"
#include "net/spelling.h"
#include "proxy/credentials.h"
#include "proxy/fallback.h"
#include "proxy/idempotency.h"

enum { ADDED_HEADERS = 10 };

void remove_stint_headers(struct headers *headers)
{
    size_t kept = 0;
    for (size_t index = 0; index < headers->count; index++) {
        if (!is_stint_header(headers->items[index].name))
            headers->items[kept++] = headers->items[index];
    }
    headers->count = kept;
}

bool outgoing_strip_sessions(struct arena *arena, struct header *header)
{
    if (!slice_equal_folded(header->name, SLICE("Cookie")) || header->value.length == 0)
        return true;
    header->value = session_strip_cookies(arena, header->value);
    return header->value.length > 0;
}

bool outgoing_withholds(const struct passage *passage, const struct upstream *upstream,
                        const struct header *header)
{
    struct slice secret = caller_secret_in(header);
    if (secret.length == 0 || upstream->forward_key)
        return false;
    if (upstream_has_credentials(upstream) || slice_equal(secret, passage->secret) ||
        identity_claims_issuer(passage->call.policy, secret))
        return true;
    /* The other of the two headers may be the upstream's own business, or may be a key as well. */
    return (passage->secret.length || passage->is_preflight) &&
           policy_key_of(passage->call.policy, secret, 0);
}

struct headers outgoing_trailers(const struct passage *passage, const struct headers *sent)
{
    struct headers kept = {0};
    for (const struct header *header = sent->items; header < sent->items + sent->count; header++) {
        if (!is_stint_header(header->name) && !tells_of_forwarding(header->name) &&
            !header_overrides_path(header->name) && !header_overrides_method(header->name) &&
            !outgoing_withholds(passage, passage->call.facts.upstream, header))
            headers_add(&kept, passage->call.arena, header->name, header->value);
    }
    return kept;
}

/* Returns what trusted proxies said in X-Forwarded-For, ready for the peer to be appended. */
static struct buffer copy_headers(struct passage *passage, bool keeps_forwarding)
{
    const struct headers *sent = &passage->exchange->request.headers;
    struct headers *headers = &passage->attempt.outgoing.headers;
    struct buffer chain = {.arena = passage->call.arena};
    *headers = (struct headers){.capacity = sent->count + ADDED_HEADERS};
    headers->items =
        arena_allocate(passage->call.arena, headers->capacity * sizeof *headers->items);
    for (const struct header *header = sent->items; header < sent->items + sent->count; header++) {
        if (is_stint_header(header->name) || header_overrides_path(header->name) ||
            outgoing_withholds(passage, passage->call.facts.upstream, header))
            continue;
        if (tells_of_forwarding(header->name)) {
            if (!keeps_forwarding || header_name_is_respelled(header->name))
                continue;
            if (slice_equal_folded(header->name, SLICE("X-Forwarded-For"))) {
                buffer_append(&chain, header->value);
                buffer_append(&chain, SLICE(", "));
                continue;
            }
        }
        struct header *copy = &headers->items[headers->count];
        *copy = *header;
        headers->count += outgoing_strip_sessions(passage->call.arena, copy);
    }
    return chain;
}

static void add_present(struct passage *passage, struct slice name, struct slice value)
{
    if (value.length)
        headers_add(&passage->attempt.outgoing.headers, passage->call.arena, name, value);
}

static void add_forwarding(struct passage *passage, struct buffer chain, bool kept_forwarding)
{
    const struct exchange *exchange = passage->exchange;
    const struct headers *headers = &passage->attempt.outgoing.headers;
    if (chain.length)
        buffer_append(&chain, exchange->peer_text);
    add_present(passage, SLICE("X-Forwarded-For"),
                chain.length ? buffer_slice(&chain) : exchange->peer_text);
    if (!kept_forwarding || !headers_find(headers, SLICE("X-Forwarded-Proto")))
        add_present(passage, SLICE("X-Forwarded-Proto"),
                    exchange->secure ? SLICE("https") : SLICE("http"));
    if (!kept_forwarding || !headers_find(headers, SLICE("X-Forwarded-Host")))
        add_present(passage, SLICE("X-Forwarded-Host"), exchange->request.host);
}

static void add_identity(struct passage *passage)
{
    const struct call *call = &passage->call;
    const struct facts *facts = &call->facts;
    if (facts->tenant)
        add_present(passage, SLICE("Stint-Tenant"), facts->tenant->owner.name);
    if (facts->key)
        add_present(passage, SLICE("Stint-Key"), facts->key->owner.name);
    add_present(passage, SLICE("Stint-Plan"), facts_plan(call->policy, facts));
    add_present(passage, SLICE("Stint-User"), facts->user);
    if (call->hold)
        add_present(passage, SLICE("Stint-Call"), meter_call_id(passage->proxy->meter, call));
}

struct slice outgoing_path(const struct passage *passage, const struct route *route,
                           const struct upstream *upstream)
{
    struct slice base = upstream->base_path;
    struct slice strip = route->strip;
    struct slice path = passage->target.path;
    struct slice rest = slice_skip(path, strip.length);
    if (slice_starts_folded(path, strip) && (rest.length == 0 || rest.data[0] == '/'))
        path = rest;
    const struct failover *failover = fallback_failover(passage);
    if (failover && failover->path.length)
        path = failover->path;
    if (base.length == 0)
        return path.length ? path : SLICE("/");
    struct buffer joined = {.arena = passage->call.arena};
    buffer_append(&joined, base);
    buffer_append(&joined, path);
    return buffer_slice(&joined);
}

/* An empty new name drops the parameter. */
static struct slice renamed_query(struct arena *arena, struct slice sent, struct pairs names)
{
    struct buffer query = {.arena = arena};
    for (struct slice rest = slice_skip(sent, 1); rest.length;) {
        struct slice parameter = slice_cut(&rest, '&');
        const struct pair *renaming = parameter_among(names, parameter);
        if (renaming && renaming->value.length == 0)
            continue;
        buffer_append_byte(&query, query.length ? '&' : '?');
        if (renaming) {
            struct slice value = parameter;
            parameter = slice_skip(parameter, slice_cut(&value, '=').length);
            query_append_escaped(&query, renaming->value);
        }
        buffer_append(&query, parameter);
    }
    return buffer_slice(&query);
}

void outgoing_build(struct passage *passage)
{
    const struct exchange *exchange = passage->exchange;
    const struct upstream *upstream = passage->call.facts.upstream;
    struct request_head *head = &passage->attempt.outgoing;
    *head = exchange->request;
    head->path = outgoing_path(passage, passage->call.facts.route, upstream);
    const struct failover *failover = fallback_failover(passage);
    if (failover && failover->parameters.count)
        head->query = renamed_query(passage->call.arena, head->query, failover->parameters);
    if (!upstream->preserve_host)
        head->host = (struct slice){0};

    /* A provider is somebody else's server, and learns nothing of who the callers are. */
    bool is_ours = !upstream_has_credentials(upstream);
    bool keeps_forwarding =
        is_ours && peer_is_trusted(&passage->call.policy->site->settings, exchange->peer);
    struct buffer chain = copy_headers(passage, keeps_forwarding);
    if (is_ours) {
        add_forwarding(passage, chain, keeps_forwarding);
        add_identity(passage);
    } else {
        idempotency_disguise_keys(passage->call.arena, passage->call.facts.tenant, &head->headers);
        credentials_add(upstream, passage->call.arena, head);
    }
}
