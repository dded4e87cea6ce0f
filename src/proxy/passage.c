#include "proxy/passage.h"

#include "proxy/body.h"
#include "proxy/stored.h"

#define AS_ROW(id, name, function) {name, function},
static const struct {
    const char *name; /* Appears in the log of calls. */
    enum flow (*run)(struct passage *passage);
} steps[] = {STEPS(AS_ROW)};

bool passage_settle(struct passage *passage)
{
    struct upstream_attempt *attempt = &passage->attempt;
    if (!passage->call.hold)
        return true;
    if (attempt->forwarded_ns)
        attempt->settlement.spent.upstream_ms =
            (clock_steady_ns() - attempt->forwarded_ns + MILLISECOND_NS / 2) / MILLISECOND_NS;
    if (passage->caller_gone && attempt->settlement.outcome == OUTCOME_ANSWERED)
        attempt->settlement.outcome = OUTCOME_HUNG_UP;
    for (struct filter *filter = passage->filters; filter; filter = filter->next) {
        if (filter->on_settle)
            filter->on_settle(filter, passage);
    }
    return meter_settle(passage->proxy->meter, &passage->call, &attempt->settlement);
}

static void end_attempt(struct passage *passage, bool is_last)
{
    passage_settle(passage);
    g_clear_pointer(&passage->attempt.fetch, fetch_release);
    while (passage->filters && (is_last || passage->filters->of_attempt)) {
        struct filter *filter = passage->filters;
        passage->filters = filter->next;
        if (filter->on_end)
            filter->on_end(filter, passage);
    }
}

void passage_restart(struct passage *passage)
{
    REQUIRE(!passage->responded);
    end_attempt(passage, false);
    meter_restart(&passage->call);
    passage->attempt = (struct upstream_attempt){0};
    passage->step = STEP_PRICE;
}

static json_t *name_of(const struct owner *owner)
{
    return owner ? json_from_slice(owner->name) : NULL;
}

/* The route's name stands for the path, which may hold a secret. */
static void log_call(const struct passage *passage)
{
    const struct call *call = &passage->call;
    struct buffer address = {.arena = call->arena};
    address_append(&address, call->facts.address);
    int status =
        call->refusal ? status_info[call->refusal].http : passage->attempt.settlement.status;
    log_fields(
        LOG_INFO, "call",
        json_pack("{s:o,s:o*,s:o*,s:o*,s:s,s:i,s:s,s:s}", "method",
                  json_from_slice(passage->exchange->request.method), "route",
                  name_of((const struct owner *)call->facts.route), "tenant",
                  name_of((const struct owner *)call->facts.tenant), "key",
                  name_of((const struct owner *)call->facts.key), "address", buffer_text(&address),
                  "status", status, "outcome",
                  call->refusal ? status_info[call->refusal].code : outcome_names[call->outcome],
                  "step", steps[passage->step - 1].name));
}

static GQueue *orphans_of(const struct passage *passage)
{
    return &passage->proxy->workers[worker_index(passage->call.worker)].orphans;
}

static void end(struct passage *passage)
{
    end_attempt(passage, true);
    if (passage->call.policy->site->settings.log.calls)
        log_call(passage);
    if (passage->orphan_link.data)
        g_queue_unlink(orphans_of(passage), &passage->orphan_link);
    link_remove(&passage->next_stage.link);
    identify_cancel(&passage->identifying);
    body_free(passage);
    stored_release_kept(passage);
    meter_end(passage->proxy->meter, &passage->call);
    lease_drop(passage->lease);
    exchange_release(passage->exchange);
}

void passage_follow(struct passage *passage, enum flow flow)
{
    while (flow == FLOW_NEXT) {
        REQUIRE(passage->step < STEP_COUNT);
        flow = steps[passage->step++].run(passage);
    }
    if (flow == FLOW_END)
        end(passage);
}

static void run_next_stage(struct chore *chore)
{
    struct passage *passage = CONTAINER_OF(chore, struct passage, next_stage);
    if (lookahead_advance(&passage->lookahead, passage->call.policy,
                          meter_counters(passage->proxy->meter)))
        worker_defer(passage->call.worker, chore);
    else
        passage_follow(passage, FLOW_NEXT);
}

enum flow step_look_ahead(struct passage *passage)
{
    passage->lookahead.secret = lookahead_secret(&passage->exchange->request.headers);
    if (!lookahead_advance(&passage->lookahead, passage->call.policy,
                           meter_counters(passage->proxy->meter)))
        return FLOW_NEXT;
    passage->next_stage.run = run_next_stage;
    worker_defer(passage->call.worker, &passage->next_stage);
    return FLOW_WAIT;
}

static void run_job(struct job *job)
{
    struct passage *passage = CONTAINER_OF(job, struct passage, job);
    passage->work(passage);
}

enum flow passage_suspend(struct passage *passage, enum flow (*after)(struct passage *passage))
{
    passage->after_work = after;
    return FLOW_WAIT;
}

void passage_resume(struct passage *passage)
{
    enum flow (*after)(struct passage *) = passage->after_work;
    passage->after_work = NULL;
    passage_follow(passage, passage->caller_gone ? FLOW_END : after(passage));
}

static void finish_job(struct job *job)
{
    passage_resume(CONTAINER_OF(job, struct passage, job));
}

enum flow passage_offload(struct passage *passage, void (*work)(struct passage *passage),
                          enum flow (*after)(struct passage *passage))
{
    passage->job = (struct job){.run = run_job, .finish = finish_job};
    passage->work = work;
    worker_offload(passage->call.worker, &passage->job);
    return passage_suspend(passage, after);
}

static void abandon(struct passage *passage)
{
    struct upstream_attempt *attempt = &passage->attempt;
    if (attempt->fetch && fetch_was_sent(attempt->fetch) &&
        attempt->settlement.outcome != OUTCOME_FAILED)
        attempt->settlement.outcome = passage->proxy->cutting ? OUTCOME_CUT : OUTCOME_HUNG_UP;
    if (!passage->after_work)
        end(passage);
}

void passage_adopt(struct passage *passage)
{
    if (passage->orphan_link.data)
        return;
    passage->orphan_link.data = passage;
    g_queue_push_tail_link(orphans_of(passage), &passage->orphan_link);
}

static void on_gone(void *context)
{
    struct passage *passage = context;
    struct upstream_attempt *attempt = &passage->attempt;
    passage->caller_gone = true;
    bool is_awaited = attempt->outlives_caller || attempt->awaited_for;
    if (!is_awaited || !attempt->request_sent || passage->proxy->cutting) {
        abandon(passage);
        return;
    }
    passage_adopt(passage);
    fetch_resume(attempt->fetch);
}

static void cut_orphans(struct task *task)
{
    struct proxy_worker *state = CONTAINER_OF(task, struct proxy_worker, cut);
    for (GList *link = state->orphans.head, *next = NULL; link; link = next) {
        next = link->next;
        struct passage *passage = link->data;
        passage->caller_gone = true;
        abandon(passage);
    }
}

void proxy_cut(struct proxy *proxy, struct worker *const *workers, size_t count)
{
    proxy->cutting = true;
    for (size_t index = 0; index < count; index++) {
        proxy->workers[index].cut.run = cut_orphans;
        worker_post(workers[index], &proxy->workers[index].cut);
    }
}

static void on_body(void *context, struct piece piece)
{
    struct passage *passage = context;
    if (passage->body_max)
        body_take(passage, piece);
    else
        forward_request_body(passage, piece);
}

struct passage *passage_create(struct proxy *proxy, struct exchange *exchange)
{
    static const struct exchange_events events = {
        .on_body = on_body,
        .on_drain = forward_caller_drained,
        .on_gone = on_gone,
    };
    struct passage *passage = ARENA_NEW(&exchange->arena, struct passage, 1);
    passage->proxy = proxy;
    passage->exchange = exchange;
    passage->lease = source_lease(meter_source(proxy->meter), worker_index(exchange->worker));
    passage->call.arena = &exchange->arena;
    passage->call.worker = exchange->worker;
    passage->call.policy = passage->lease->policy;
    exchange->events = &events;
    exchange->context = passage;
    return passage;
}

static void on_request(void *proxy, struct exchange *exchange)
{
    passage_follow(passage_create(proxy, exchange), FLOW_NEXT);
}

struct service proxy_service(struct proxy *proxy)
{
    return (struct service){.on_request = on_request, .context = proxy};
}
