#include "proxy/passage.h"

static const struct step {
    const char *name; /* Appears in the log of calls. */
    enum flow (*run)(struct passage *passage);
} steps[] = {
    {"route", step_route}, {"preflight", step_preflight}, {"identify", step_identify},
    {"admit", step_admit}, {"reply", step_reply},         {"forward", step_forward},
};

void passage_run(struct passage *passage)
{
    enum flow flow = FLOW_NEXT;
    while (flow == FLOW_NEXT) {
        REQUIRE(passage->step < COUNT_OF(steps));
        flow = steps[passage->step++].run(passage);
    }
    if (flow == FLOW_END)
        passage_end(passage);
}

bool passage_settle(struct passage *passage)
{
    if (!passage->call.hold)
        return true;
    if (passage->forwarded_ns)
        passage->settlement.spent.upstream_ms =
            (clock_steady_ns() - passage->forwarded_ns + MILLISECOND_NS / 2) / MILLISECOND_NS;
    return meter_settle(passage->proxy->meter, &passage->call, &passage->settlement);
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
    int status = call->refusal ? status_info[call->refusal].http : passage->settlement.status;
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

void passage_end(struct passage *passage)
{
    passage_settle(passage);
    if (passage->call.policy->site->settings.log.calls)
        log_call(passage);
    if (passage->fetch)
        fetch_release(passage->fetch);
    meter_end(passage->proxy->meter, &passage->call);
    lease_drop(passage->lease);
    exchange_release(passage->exchange);
}

static void on_gone(void *context)
{
    struct passage *passage = context;
    enum outcome *outcome = &passage->settlement.outcome;
    if (passage->fetch && fetch_was_sent(passage->fetch) && *outcome != OUTCOME_FAILED)
        *outcome = passage->proxy->cutting ? OUTCOME_CUT : OUTCOME_HUNG_UP;
    passage_end(passage);
}

static void on_request(void *context, struct exchange *exchange)
{
    static const struct exchange_events events = {
        .on_body = forward_request_body,
        .on_drain = forward_caller_drained,
        .on_gone = on_gone,
    };
    struct proxy *proxy = context;
    struct passage *passage = ARENA_NEW(&exchange->arena, struct passage, 1);
    passage->proxy = proxy;
    passage->exchange = exchange;
    passage->lease = source_lease(meter_source(proxy->meter), worker_index(exchange->worker));
    passage->call.arena = &exchange->arena;
    passage->call.worker = exchange->worker;
    passage->call.policy = passage->lease->policy;
    exchange->events = &events;
    exchange->context = passage;
    passage_run(passage);
}

struct service proxy_service(struct proxy *proxy)
{
    return (struct service){.on_request = on_request, .context = proxy};
}
