/* A successful write makes what is cached for its URL out of date, for every tenant. */
#include "proxy/cache.h"
#include "proxy/cache_key.h"
#include "proxy/relay.h"

/* Reads of the URL may go by another route than its writes. */
static void drop_reads(struct passage *passage)
{
    const struct request_head *request = &passage->exchange->request;
    struct target read = {SLICE("GET"), request->host, .path = request->path};
    const struct route *route = NULL;
    struct problem problem;
    if (site_match(passage->call.policy->site, passage->call.arena, &read, &route, &problem) ==
            OK &&
        route->cache)
        stash_drop(passage->proxy->stash, cache_target(passage, route));
}

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    if (head->status < 400 && passage->attempt.fetch)
        drop_reads(passage);
    relay_head(passage, filter->next, head);
}

/* A write whose answer never came may have been made all the same. */
static void on_settle(G_GNUC_UNUSED struct filter *filter, struct passage *passage)
{
    const struct upstream_attempt *attempt = &passage->attempt;
    if (attempt->fetch && fetch_was_sent(attempt->fetch) && !passage->responded &&
        (attempt->settlement.outcome == OUTCOME_HUNG_UP ||
         attempt->settlement.outcome == OUTCOME_TIMED_OUT))
        drop_reads(passage);
}

void cache_watch_change(struct passage *passage)
{
    struct filter *filter = ARENA_NEW(passage->call.arena, struct filter, 1);
    filter->on_head = on_head;
    filter->on_settle = on_settle;
    relay_add(passage, filter);
}
