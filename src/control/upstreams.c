#include "control/upstreams.h"
#include "base/metric.h"
#include "proxy/breaker.h"

static struct breaker_reading read_now(const struct upstream *upstream)
{
    return breaker_read(upstream->breaker, clock_steady_ms());
}

static json_t *breaker_to_json(const struct upstream *upstream)
{
    struct breaker_reading reading = read_now(upstream);
    return json_pack("{s:s,s:I,s:I,s:I,s:I,s:o}", "state", breaker_state_names[reading.state],
                     "calls", (json_int_t)reading.calls, "failed", (json_int_t)reading.failed,
                     "slow", (json_int_t)reading.slow, "times_opened",
                     (json_int_t)reading.times_opened, "retry_at",
                     time_to_json(reading.state == BREAKER_OPEN
                                      ? whole_second_up(clock_wall_ms() + reading.wait_ms)
                                      : NEVER_MS));
}

enum status api_upstreams(struct api_call *call, struct problem *problem)
{
    if (principal_is_confined(&call->principal))
        return problem_set(problem, ERROR_FORBIDDEN, "upstreams are shared by all projects");
    const struct site *site = call->policy->site;
    json_t *list = json_array();
    for (const struct upstream *upstream = site->upstreams;
         upstream < site->upstreams + site->upstream_count; upstream++)
        json_array_append_new(
            list, json_pack("{s:s,s:b,s:b,s:o?}", "name", upstream->owner.name.data, "priced",
                            upstream_is_priced(upstream), "llm", upstream->api != API_NONE,
                            "breaker", upstream->breaker ? breaker_to_json(upstream) : NULL));
    call->json = json_pack("{s:o}", "upstreams", list);
    return OK;
}

void upstreams_write_metrics(const struct site *site, struct buffer *out)
{
    static const struct metric metrics[] = {
        {"breaker_state", "gauge", "0 closed, 1 open, 2 half-open."},
        {"breaker_opened_total", "counter", "Times that the breaker has opened."},
    };
    for (size_t metric = 0; metric < COUNT_OF(metrics); metric++) {
        metric_begin(out, metrics[metric]);
        for (const struct upstream *upstream = site->upstreams;
             upstream < site->upstreams + site->upstream_count; upstream++) {
            if (!upstream->breaker)
                continue;
            struct breaker_reading reading = read_now(upstream);
            buffer_format(out, "stint_%s{upstream=\"%s\"} %llu\n", metrics[metric].name,
                          upstream->owner.name.data,
                          (unsigned long long)(metric ? reading.times_opened : reading.state));
        }
    }
}
