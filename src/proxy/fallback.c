#include "proxy/fallback.h"

#include "policy/models.h"
#include "proxy/answer.h"
#include "proxy/cache.h"
#include "proxy/llm.h"
#include "proxy/queue.h"

/* With lists of at most FALLBACKS_MAX, this bounds the attempts of one call. */
enum { DETOURS_MAX = 8 };

void fallback_take(struct passage *passage, const struct fallback *fallback)
{
    struct call *call = &passage->call;
    passage_restart(passage);
    passage->attempt.fallback = fallback;
    call->facts.upstream =
        site_upstream(call->policy->site, passage->detour->upstream) ?: call->facts.route->upstream;
    call->facts.model = passage->detour->model;
    struct escape *escapes = ARENA_NEW(call->arena, struct escape, DETOURS_MAX);
    call->escapes = escapes;
    call->escape_count = 0;
    for (const struct detour *detour = passage->detour; detour; detour = detour->earlier)
        escapes[call->escape_count++] =
            (struct escape){detour->limit, detour->list.items[detour->next - 1].softened};
    if (fallback->kind != FALLBACK_SOFTEN)
        headers_add(&passage->attempt.notes, call->arena, SLICE("Stint-Fallback"),
                    slice_of(fallback_name(fallback)));
}

static enum flow try_reply(struct passage *passage, const struct fallback *fallback)
{
    fallback_take(passage, fallback);
    passage->attempt.reply = fallback->reply;
    passage->call.facts.upstream = NULL;
    passage->call.rates_only = true;
    passage->step = STEP_ADMIT;
    return FLOW_NEXT;
}

bool fallback_may_send(const struct passage *passage)
{
    return !passage->body_was_streamed &&
           (!passage->may_have_arrived || passage->call.facts.route->resend ||
            method_is_idempotent(passage->exchange->request.method));
}

const struct failover *fallback_failover(const struct passage *passage)
{
    for (const struct detour *detour = passage->detour; detour; detour = detour->earlier) {
        const struct fallback *taken = &detour->list.items[detour->next - 1];
        if (taken->kind == FALLBACK_FAILOVER)
            return &taken->failover;
    }
    return NULL;
}

static bool was_tried(const struct passage *passage, struct slice upstream)
{
    for (const struct detour *detour = passage->detour; detour; detour = detour->earlier) {
        if (slice_equal(detour->upstream, upstream))
            return true;
    }
    return false;
}

struct destination {
    struct id id;
    struct destination *earlier;
};

/* False if another list has already sent the call there. */
static bool add_destination(struct passage *passage, const struct upstream *upstream,
                            struct slice model)
{
    struct id id = ID_OF(upstream->owner.name, model);
    for (const struct destination *known = passage->destinations; known; known = known->earlier) {
        if (id_equal(known->id, id))
            return false;
    }
    struct destination *added = arena_allocate(passage->call.arena, sizeof *added);
    *added = (struct destination){id, passage->destinations};
    passage->destinations = added;
    return true;
}

static void change_model(struct passage *passage, struct slice model)
{
    if (!slice_equal(model, passage->call.facts.model))
        headers_add(&passage->attempt.notes, passage->call.arena, SLICE("Stint-Model"), model);
    passage->call.facts.model = model;
}

static enum flow try_failover(struct passage *passage, const struct fallback *fallback)
{
    struct call *call = &passage->call;
    const struct upstream *target = site_upstream(call->policy->site, fallback->failover.upstream);
    if (!target || !fallback_may_send(passage) || was_tried(passage, target->owner.name))
        return fallback_next(passage);
    struct slice model = model_map_find(fallback->failover.models, passage->detour->model);
    if (!model.length)
        model = llm_model_in_path(passage, target, fallback->failover.path);
    if (!model.length)
        model = passage->detour->model;
    if (!llm_can_reroute(passage, target, fallback->failover.path, model) ||
        !add_destination(passage, target, model))
        return fallback_next(passage);
    fallback_take(passage, fallback);
    call->facts.upstream = target;
    change_model(passage, model);
    headers_add(&passage->attempt.notes, call->arena, SLICE("Stint-Upstream"), target->owner.name);
    return FLOW_NEXT;
}

static enum flow try_downgrade(struct passage *passage, const struct fallback *fallback)
{
    struct slice model = model_map_find(fallback->downgrade, passage->detour->model);
    const struct upstream *upstream =
        site_upstream(passage->call.policy->site, passage->detour->upstream);
    if (!upstream || !fallback_may_send(passage) ||
        !llm_can_stand_in(passage, passage->detour->model, model) ||
        !llm_can_reroute(passage, upstream, (struct slice){0}, model))
        return fallback_next(passage);
    fallback_take(passage, fallback);
    change_model(passage, model);
    return FLOW_NEXT;
}

static enum flow try_soften(struct passage *passage, const struct fallback *fallback)
{
    fallback_take(passage, fallback);
    return FLOW_NEXT;
}

static enum flow (*const handlers[FALLBACK_KIND_COUNT])(struct passage *,
                                                        const struct fallback *) = {
    [FALLBACK_REPLY] = try_reply,         [FALLBACK_FAILOVER] = try_failover,
    [FALLBACK_DOWNGRADE] = try_downgrade, [FALLBACK_STALE] = cache_try_stale,
    [FALLBACK_QUEUE] = enqueue_try,       [FALLBACK_SOFTEN] = try_soften,
};

enum flow fallback_next(struct passage *passage)
{
    while (passage->detour && passage->detour->next == passage->detour->list.count)
        passage->detour = passage->detour->earlier;
    if (!passage->detour)
        return passage->last_resort ? passage->last_resort(passage) : answer_refusal(passage);
    const struct fallback *fallback = &passage->detour->list.items[passage->detour->next++];
    return handlers[fallback->kind](passage, fallback);
}

static bool is_under_way(const struct passage *passage, struct fallbacks list)
{
    for (const struct detour *detour = passage->detour; detour; detour = detour->earlier) {
        if (detour->list.items == list.items)
            return true;
    }
    return false;
}

enum flow fallback_begin(struct passage *passage, struct fallbacks list, struct id limit)
{
    const struct facts *facts = &passage->call.facts;
    if (list.count == 0 || passage->run || !facts->upstream || is_under_way(passage, list) ||
        passage->detour_count == DETOURS_MAX)
        return fallback_next(passage);
    struct detour *detour = ARENA_NEW(passage->call.arena, struct detour, 1);
    *detour = (struct detour){.list = list,
                              .limit = limit,
                              .upstream = facts->upstream->owner.name,
                              .model = facts->model,
                              .retry_after_ms = passage->call.retry_after_ms,
                              .earlier = passage->detour};
    passage->detour = detour;
    passage->detour_count++;
    return fallback_next(passage);
}

enum flow fallback_after_refusal(struct passage *passage)
{
    const struct call *call = &passage->call;
    /* Other calls' holds alone set nothing off. */
    if (!call->blocker || call->refusal == ERROR_QUOTA_HELD)
        return fallback_next(passage);
    const struct binding *binding = call_binding(call, call->blocker);
    return fallback_begin(passage, binding->limit->fallbacks, binding_id(binding));
}
