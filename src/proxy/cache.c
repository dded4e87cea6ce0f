/* The cache as a step. A resource whose answers vary has a note in the stash that names the
 * headers, and each of its answers under an id of its own. */
#include "proxy/cache.h"

#include "proxy/cache_key.h"
#include "proxy/cache_rules.h"
#include "proxy/fallback.h"
#include "proxy/flights.h"
#include "proxy/llm.h"
#include "proxy/outgoing.h"
#include "proxy/stored.h"

/* A call waits again when its leader was refused, got an error or fetched another variant, but not
 * for ever. */
enum { FLIGHTS_MAX = 4 };

/* What one attempt found. It outlives the attempt, for the stale fallback. */
struct lookup {
    const struct route *route;
    const struct upstream *upstream;
    struct slice model;
    struct id target;
    struct id resource;
    struct id id; /* Of the variant, once a note has been found; otherwise the resource. */
    const struct stored *note;
    const struct stored *answer;
    struct headers sent; /* As the upstream would get them. Made when first needed. */
    int64_t max_age_ms;  /* The oldest that the caller takes. */
    int64_t now_ms;
    struct miss *miss;
    struct lookup *earlier;
};

/* For an attempt that found nothing fresh in memory. */
struct miss {
    struct filter filter;
    struct passage *passage;
    struct lookup *lookup; /* NULL if the request bypasses the cache. */
    const char *cause;     /* In the words of Cache-Status. */
    struct seat seat;
    struct id flight;
    int flights_left;
    int64_t patient_until_ms;
    bool has_waited;
    bool may_store;
    uint64_t revision;
    struct recording recording;
    struct lifetime lifetime;
    struct slice vary;
};

static const struct cache_rules *rules_of(const struct passage *passage)
{
    return passage->call.facts.route->cache;
}

static const struct headers *sent_headers(struct passage *passage, struct lookup *lookup)
{
    if (!lookup->sent.items) {
        outgoing_build(passage);
        lookup->sent = passage->attempt.outgoing.headers;
    }
    return &lookup->sent;
}

static void look(struct passage *passage,
                 const struct stored *(*find)(struct stash *stash, struct id id, int64_t now_ms))
{
    struct lookup *lookup = passage->lookup;
    struct stash *stash = passage->proxy->stash;
    lookup->now_ms = clock_wall_ms();
    lookup->id = lookup->resource;
    lookup->answer = stored_keep(passage, find(stash, lookup->id, lookup->now_ms));
    lookup->note = lookup->answer && lookup->answer->status == 0 ? lookup->answer : NULL;
    if (!lookup->note)
        return;
    lookup->id =
        cache_variant(passage, lookup->resource, lookup->note->body, sent_headers(passage, lookup));
    lookup->answer = stored_keep(passage, find(stash, lookup->id, lookup->now_ms));
}

/* Negative once it is stale. A ttl that has been shortened also holds for what was stored. */
static int64_t fresh_for_ms(const struct passage *passage, const struct stored *answer,
                            int64_t now_ms)
{
    int64_t ttl_ms = rules_of(passage)->ttl_ms;
    return MIN(answer->fresh_until_ms, ttl_ms ? answer->born_ms + ttl_ms : NEVER_MS) - now_ms;
}

static bool is_hit(const struct passage *passage, const struct lookup *lookup)
{
    return lookup->answer && fresh_for_ms(passage, lookup->answer, lookup->now_ms) > 0 &&
           MAX(lookup->now_ms - lookup->answer->born_ms, 0) < lookup->max_age_ms;
}

static void add_note(struct passage *passage, struct slice name, struct slice value)
{
    headers_add(&passage->attempt.notes, passage->call.arena, name, value);
}

static enum flow serve(struct passage *passage, const struct stored *answer, int64_t now_ms,
                       struct slice how)
{
    struct call *call = &passage->call;
    int64_t left_ms = fresh_for_ms(passage, answer, now_ms);
    struct buffer status = {.arena = call->arena};
    buffer_append(&status, how);
    buffer_append_integer(&status, left_ms > 0 ? left_ms / SECOND_MS : left_ms / SECOND_MS - 1);
    add_note(passage, SLICE("Cache-Status"), buffer_slice(&status));
    add_note(passage, SLICE("Age"),
             arena_integer(call->arena, MAX(now_ms - answer->born_ms, 0) / SECOND_MS));
    call->from_cache = true;
    call->expected =
        (struct spending){.credits = call->expected.credits, .bytes_in = call->expected.bytes_in};
    passage->attempt.settlement.spent = (struct spending){.credits = call->expected.credits};
    return stored_serve(passage, answer);
}

#define HIT SLICE("Stint; hit; ttl=")

static void land(struct miss *miss, bool may_rejoin)
{
    flights_leave(miss->passage->proxy->flights, &miss->seat, may_rejoin);
}

/* The next call may well succeed, and a provider charges for each. */
static bool got_error(const struct passage *passage)
{
    return passage->attempt.settlement.outcome == OUTCOME_FAILED;
}

static enum flow serve_after_all(struct miss *miss)
{
    land(miss, true);
    return serve(miss->passage, miss->lookup->answer, miss->lookup->now_ms,
                 miss->has_waited ? SLICE("Stint; fwd=miss; collapsed; ttl=") : HIT);
}

static void look_on_disk(struct passage *passage)
{
    look(passage, stash_load);
}

static enum flow lead_or_wait(struct miss *miss);

static enum flow after_disk(struct passage *passage)
{
    struct lookup *lookup = passage->lookup;
    struct miss *miss = lookup->miss;
    if (is_hit(passage, lookup))
        return serve_after_all(miss);
    if (miss->seat.led && !id_equal(miss->flight, lookup->id)) {
        land(miss, true);
        return lead_or_wait(miss);
    }
    if (!miss->may_store)
        land(miss, true);
    miss->cause = !lookup->answer ? (lookup->note ? "vary-miss" : "uri-miss")
                  : fresh_for_ms(passage, lookup->answer, lookup->now_ms) > 0 ? "request"
                                                                              : "stale";
    miss->revision = stash_revision(passage->proxy->stash);
    sent_headers(passage, lookup);
    return FLOW_NEXT;
}

/* Only the leader reads the disk. */
static enum flow lead_or_wait(struct miss *miss)
{
    struct passage *passage = miss->passage;
    int64_t patience_ms = miss->patient_until_ms - clock_steady_ms();
    miss->flight = miss->lookup->id;
    if (miss->flights_left-- > 0 &&
        !flights_join(passage->proxy->flights, &miss->seat, miss->flight, MAX(patience_ms, 1)))
        return FLOW_WAIT;
    return passage_offload(passage, look_on_disk, after_disk);
}

static void on_woken(struct seat *seat, bool may_rejoin)
{
    struct miss *miss = CONTAINER_OF(seat, struct miss, seat);
    struct passage *passage = miss->passage;
    miss->has_waited = true;
    miss->flights_left = may_rejoin ? miss->flights_left : 0;
    look(passage, stash_find);
    passage_follow(passage,
                   is_hit(passage, miss->lookup) ? serve_after_all(miss) : lead_or_wait(miss));
}

static void on_request(struct filter *filter, struct passage *passage)
{
    struct miss *miss = CONTAINER_OF(filter, struct miss, filter);
    /* Admission may have moved the call to a later config, for which the key was not made. */
    miss->may_store = miss->may_store && miss->lookup->route == passage->call.facts.route;
    if (!miss->may_store)
        return;
    recording_await(&miss->recording, passage);
    /* A 304 would cost as much, and leave nothing to store. */
    if (method_is_safe(passage->exchange->request.method)) {
        headers_remove(&passage->attempt.outgoing.headers, SLICE("If-None-Match"));
        headers_remove(&passage->attempt.outgoing.headers, SLICE("If-Modified-Since"));
    }
}

/* By this caller's limits, which another caller or a later day does not have. */
static bool was_cut_down(const struct passage *passage)
{
    return headers_find(&passage->attempt.notes, SLICE("Stint-Truncated")) ||
           headers_find(&passage->attempt.notes, SLICE("Stint-Output-Cap"));
}

static void consider(struct miss *miss, const struct response_head *head)
{
    struct passage *passage = miss->passage;
    miss->vary = cache_vary(passage->call.arena, &head->headers);
    if (passage->attempt.settlement.outcome == OUTCOME_ANSWERED &&
        !slice_contains(miss->vary, SLICE("*")) && !was_cut_down(passage) &&
        cache_lifetime(rules_of(passage), head, cache_is_personal(passage, &miss->lookup->sent),
                       clock_wall_ms(), &miss->lifetime))
        recording_start(&miss->recording, passage, head);
    else
        recording_stop(&miss->recording, passage);
    headers_remove(&miss->recording.headers, SLICE("Age"));
}

static void on_head(struct filter *filter, struct passage *passage, struct response_head *head)
{
    struct miss *miss = CONTAINER_OF(filter, struct miss, filter);
    if (passage->attempt.fetch) {
        if (miss->may_store)
            consider(miss, head);
        bool stores = miss->recording.stage == RECORDING_RUNNING;
        if (!stores)
            land(miss, got_error(passage));
        add_note(passage, SLICE("Cache-Status"),
                 arena_format(passage->call.arena, "Stint; fwd=%s%s", miss->cause,
                              stores ? "; stored" : ""));
    }
    relay_head(passage, filter->next, head);
}

static void on_piece(struct filter *filter, struct passage *passage, struct piece piece)
{
    struct miss *miss = CONTAINER_OF(filter, struct miss, filter);
    recording_relay(&miss->recording, passage, filter->next, piece);
    if (miss->recording.stage == RECORDING_IDLE)
        land(miss, false);
}

static void store(struct miss *miss)
{
    struct passage *passage = miss->passage;
    const struct lookup *lookup = miss->lookup;
    const struct facts *facts = &passage->call.facts;
    bool is_own = facts->tenant && !rules_of(passage)->shared;
    struct stored answer = {
        .id = miss->vary.length
                  ? cache_variant(passage, lookup->resource, miss->vary, &lookup->sent)
                  : lookup->resource,
        .target = lookup->target,
        .labels.tenant = is_own ? facts->tenant->owner.name : SLICE(""),
        .born_ms = miss->lifetime.born_ms,
        .fresh_until_ms = miss->lifetime.fresh_until_ms,
        .until_ms = miss->lifetime.until_ms,
        .usd = passage->attempt.settlement.spent.usd,
    };
    if (!recording_put(&miss->recording, passage, &answer, miss->revision) || !miss->vary.length)
        return;
    struct stored note = {
        .id = lookup->resource,
        .target = lookup->target,
        .shelf = SHELF_CACHE,
        .labels = answer.labels,
        .body = miss->vary,
        .until_ms = MAX(answer.until_ms, lookup->note ? lookup->note->until_ms : 0),
    };
    stash_put(passage->proxy->stash, &note, miss->revision);
}

static void on_end(struct filter *filter, struct passage *passage)
{
    struct miss *miss = CONTAINER_OF(filter, struct miss, filter);
    enum outcome outcome = passage->attempt.settlement.outcome;
    bool is_good = miss->recording.stage == RECORDING_WHOLE && !passage->attempt.carries_error &&
                   (outcome == OUTCOME_ANSWERED || outcome == OUTCOME_HUNG_UP);
    if (is_good)
        store(miss);
    /* A leader that was refused has learnt nothing about the upstream. */
    bool was_forwarded = passage->attempt.forwarded_ns != 0;
    land(miss, !was_forwarded || got_error(passage) ||
                   (is_good && miss->lifetime.fresh_until_ms > clock_wall_ms()));
    recording_stop(&miss->recording, passage);
}

static struct miss *add_miss(struct passage *passage, const char *cause)
{
    struct miss *miss = arena_allocate(passage->call.arena, sizeof *miss);
    *miss = (struct miss){
        .filter = {.on_request = on_request,
                   .on_head = on_head,
                   .on_piece = on_piece,
                   .on_end = on_end},
        .passage = passage,
        .cause = cause,
        .seat = {.worker = passage->call.worker, .wake = on_woken},
        .recording = {.shelf = SHELF_CACHE,
                      .max_bytes =
                          (size_t)passage->call.policy->site->settings.cache.max_answer_bytes},
    };
    relay_add(passage, &miss->filter);
    return miss;
}

static enum flow consult(struct passage *passage, bool with_body)
{
    const struct request_head *request = &passage->exchange->request;
    const struct facts *facts = &passage->call.facts;
    /* Under a ttl, callers cannot spend the operator's money by asking for a newer answer. */
    struct directives asked =
        directives_of(rules_of(passage)->ttl_ms ? &(struct headers){0} : &request->headers);
    struct lookup *lookup = arena_allocate(passage->call.arena, sizeof *lookup);
    *lookup = (struct lookup){
        .route = facts->route,
        .upstream = facts->upstream,
        .model = facts->model,
        .target = cache_target(passage, facts->route),
        .max_age_ms = asked.no_cache ? 0 : (asked.max_age_ms < 0 ? NEVER_MS : asked.max_age_ms),
        .earlier = passage->lookup,
    };
    lookup->resource = cache_resource(passage, lookup->target, with_body);
    passage->lookup = lookup;
    look(passage, stash_find);
    if (is_hit(passage, lookup))
        return serve(passage, lookup->answer, lookup->now_ms, HIT);
    struct miss *miss = lookup->miss = add_miss(passage, NULL);
    miss->lookup = lookup;
    miss->may_store = !asked.no_store && !slice_equal(request->method, SLICE("HEAD"));
    miss->flights_left = lookup->max_age_ms ? FLIGHTS_MAX : 0;
    miss->patient_until_ms = clock_steady_ms() + facts->upstream->timeouts.connect_ms +
                             facts->upstream->timeouts.answer_ms;
    return lead_or_wait(miss);
}

static bool is_question(const struct cache_rules *rules, struct slice method)
{
    if (slice_equal(method, SLICE("GET")) || slice_equal(method, SLICE("HEAD")))
        return true;
    return rules->body &&
           (slice_equal(method, SLICE("POST")) || slice_equal(method, SLICE("QUERY")));
}

enum flow step_cache(struct passage *passage)
{
    const struct site *site = passage->call.policy->site;
    if (!site->has_caches || passage->is_preflight || passage->attempt.reply)
        return FLOW_NEXT;
    const struct request_head *request = &passage->exchange->request;
    const struct cache_rules *rules = rules_of(passage);
    if (!rules || !is_question(rules, request->method)) {
        if (!method_is_safe(request->method))
            cache_watch_change(passage);
        if (rules)
            add_miss(passage, "method");
        return FLOW_NEXT;
    }
    bool with_body =
        length_has_body(request->body_length) || slice_equal(request->method, SLICE("POST"));
    /* Each key has its own list of models. */
    bool lists_models = passage->llm && passage->llm->endpoint.operation == OPERATION_LIST_MODELS;
    if (cache_is_bypassed(request) || lists_models || (with_body && !rules->body) ||
        MAX(request->body_length, (int64_t)passage->body.length) >
            site->settings.cache.max_body_bytes) {
        add_miss(passage, "bypass");
        return FLOW_NEXT;
    }
    enum flow flow =
        with_body ? body_digest(passage, (size_t)site->settings.cache.max_body_bytes) : FLOW_NEXT;
    return flow == FLOW_NEXT ? consult(passage, with_body) : flow;
}

/* A `stale` that has been shortened also holds for what was stored. */
static bool is_kept(const struct passage *passage, const struct stored *answer, int64_t now_ms)
{
    const struct cache_rules *rules = rules_of(passage);
    return answer && answer->until_ms > now_ms &&
           (!rules->ttl_ms || answer->born_ms + rules->ttl_ms + rules->stale_ms > now_ms);
}

/* That of the upstream and model whose list is being tried, or else of the first attempt. */
static const struct lookup *stale_lookup(const struct passage *passage, int64_t now_ms)
{
    const struct detour *detour = passage->detour;
    for (const struct lookup *lookup = passage->lookup; lookup; lookup = lookup->earlier) {
        bool is_meant =
            !lookup->earlier || (slice_equal(lookup->upstream->owner.name, detour->upstream) &&
                                 slice_equal(lookup->model, detour->model));
        if (is_meant && is_kept(passage, lookup->answer, now_ms))
            return lookup;
    }
    return NULL;
}

enum flow cache_try_stale(struct passage *passage, const struct fallback *fallback)
{
    int64_t now_ms = clock_wall_ms();
    const struct lookup *lookup = rules_of(passage) ? stale_lookup(passage, now_ms) : NULL;
    if (!lookup)
        return fallback_next(passage);
    fallback_take(passage, fallback);
    passage->call.facts.upstream = lookup->upstream;
    passage->call.facts.model = lookup->model;
    if (lookup->upstream != lookup->route->upstream)
        add_note(passage, SLICE("Stint-Upstream"), lookup->upstream->owner.name);
    if (lookup->earlier && lookup->model.length)
        add_note(passage, SLICE("Stint-Model"), lookup->model);
    step_price(passage);
    return serve(passage, lookup->answer, now_ms, HIT);
}
