/* The step that lists models: those of every route at this path, as far as the caller may use them.
 * Upstreams are asked in turn, and one that fails is left out. */
#include "llm/decompress.h"
#include "llm/listing.h"
#include "policy/models.h"
#include "proxy/answer.h"
#include "proxy/credentials.h"
#include "proxy/llm.h"
#include "proxy/outgoing.h"

enum { MOST_PAGES = 10, MOST_PAGE_BYTES = 8 << 20 };

struct lister {
    struct filter filter;
    struct passage *passage;
    struct facts facts; /* As admitted. */
    const struct route *route;
    struct listing *listing;
    struct buffer page;
    struct slice encoding;
    int status;
    int pages;
    bool has_any;
};

/* A route with no `models` takes every call, so none after it is ever reached. */
static const struct route *next_route(struct passage *passage, const struct route *route)
{
    const struct call *call = &passage->call;
    struct facts facts = call->facts;
    struct problem problem;
    while (route->models.count && site_match_next(call->policy->site, call->arena, &passage->target,
                                                  &route, &problem) == OK) {
        facts.route = route;
        if (route->upstream->api == passage->llm->endpoint.api && !route->upstream->reply &&
            (facts.tenant || !route->needs_key) &&
            facts_check(call->policy, &facts, call->admitted.time_ms, &problem) == OK)
            return route;
    }
    return NULL;
}

static bool is_wanted(void *context, struct slice model)
{
    const struct lister *lister = context;
    struct facts facts = lister->facts;
    facts.route = lister->route;
    facts.upstream = lister->route->upstream;
    return (!facts.route->models.count || models_include(facts.route->models, model)) &&
           llm_allows(lister->passage->call.policy, &facts, model);
}

static enum flow finish(struct lister *lister)
{
    struct passage *passage = lister->passage;
    if (!lister->has_any)
        return answer_failure(passage, ERROR_UPSTREAM, "no upstream gave its list of models");
    struct response_head head = {.status = 200};
    headers_add(&head.headers, passage->call.arena, SLICE("Content-Type"),
                SLICE("application/json"));
    lister->page.length = 0;
    listing_append(&lister->page, lister->listing);
    passage->attempt.settlement.outcome = OUTCOME_ANSWERED;
    return relay_whole(passage, &head, buffer_slice(&lister->page));
}

static enum flow fetch_page(struct lister *lister, struct slice query);

static bool decode_page(struct lister *lister)
{
    if (lister->encoding.length == 0)
        return true;
    struct buffer packed = lister->page;
    struct problem problem;
    lister->page = (struct buffer){0};
    enum status status = decompress_whole(lister->encoding, buffer_slice(&packed), &lister->page,
                                          MOST_PAGE_BYTES, &problem);
    buffer_free(&packed);
    return status == OK;
}

static void end_page(struct lister *lister, bool is_whole)
{
    struct passage *passage = lister->passage;
    struct buffer query = {.arena = passage->call.arena};
    g_clear_pointer(&passage->attempt.fetch, fetch_release);
    if (is_whole && lister->status == 200 && decode_page(lister) &&
        listing_add(lister->listing, buffer_slice(&lister->page), is_wanted, lister, &query))
        lister->has_any = true;
    else
        headers_add(&passage->attempt.notes, passage->call.arena, SLICE("Stint-Unlisted"),
                    lister->route->upstream->owner.name);
    if (query.length == 0 || ++lister->pages == MOST_PAGES) {
        lister->route = next_route(passage, lister->route);
        lister->pages = 0;
    }
    passage_follow(passage,
                   !lister->route
                       ? finish(lister)
                       : fetch_page(lister, lister->pages
                                                ? buffer_slice(&query)
                                                : listing_first_query(passage->llm->endpoint.api)));
}

static void on_inform(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const struct response_head *head)
{
}

static void on_head(void *context, struct response_head *head)
{
    struct lister *lister = context;
    lister->status = head->status;
    lister->encoding = arena_copy(lister->passage->call.arena, llm_encoding_in(&head->headers));
}

static void on_body(void *context, struct piece piece)
{
    struct lister *lister = context;
    buffer_append(&lister->page, piece.data);
    bool fits = lister->page.length <= MOST_PAGE_BYTES;
    if (piece.last || !fits)
        end_page(lister, fits);
}

static void on_failure(void *context, G_GNUC_UNUSED enum fetch_failure failure,
                       G_GNUC_UNUSED const char *cause)
{
    end_page(context, false);
}

static enum flow fetch_page(struct lister *lister, struct slice query)
{
    static const struct fetch_events events = {
        .on_inform = on_inform, .on_head = on_head, .on_body = on_body, .on_failure = on_failure};
    struct passage *passage = lister->passage;
    struct call *call = &passage->call;
    struct request_head *head = &passage->attempt.outgoing;
    /* OpenAI's list has no pages, and Azure's needs the caller's `api-version`. */
    if (query.length)
        passage->exchange->request.query = query;
    call->facts.route = lister->route;
    call->facts.upstream = lister->route->upstream;
    outgoing_build(passage);
    if (lister->pages == 0)
        credentials_screen(passage);
    call->facts = lister->facts;
    head->body_length = LENGTH_ABSENT;
    head->expects_continue = false;
    headers_remove(&head->headers, SLICE("Accept-Encoding"));
    headers_add(&head->headers, call->arena, SLICE("Accept-Encoding"), SLICE("identity"));
    headers_remove(&head->headers, SLICE("Idempotency-Key"));
    headers_remove(&head->headers, SLICE("If-None-Match"));
    lister->page.length = 0;
    passage->attempt.fetch =
        fetch_start(call->worker, &(struct fetch_request){.origin = lister->route->upstream->origin,
                                                          .head = head,
                                                          .arena = call->arena,
                                                          .may_resend = true,
                                                          .events = &events,
                                                          .context = lister});
    return FLOW_WAIT;
}

static void on_end(struct filter *filter, G_GNUC_UNUSED struct passage *passage)
{
    struct lister *lister = CONTAINER_OF(filter, struct lister, filter);
    listing_free(lister->listing);
    buffer_free(&lister->page);
}

enum flow step_list(struct passage *passage)
{
    const struct call *call = &passage->call;
    if (!passage->llm || passage->llm->endpoint.operation != OPERATION_LIST_MODELS ||
        passage->attempt.reply || passage->attempt.fallback)
        return FLOW_NEXT;
    struct call_terms terms;
    call_terms_find(call->policy, &call->facts, &terms);
    if (terms.count == 0 && call->facts.route->models.count == 0)
        return FLOW_NEXT;
    enum llm_api api = passage->llm->endpoint.api;
    struct lister *lister = ARENA_NEW(call->arena, struct lister, 1);
    *lister = (struct lister){
        {.on_end = on_end}, passage, call->facts, call->facts.route, .listing = listing_new(api)};
    relay_add(passage, &lister->filter);
    return fetch_page(lister, listing_first_query(api));
}
