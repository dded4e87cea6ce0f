#include <inttypes.h>

#include "meter/holds.h"
#include "meter/meter_private.h"
#include "meter/tally.h"
#include "meter/turned_away.h"
#include "meter/waiting.h"

static void restore(void *context, const struct charge *sum)
{
    struct meter *meter = context;
    if (sum->kind == CHARGE_RECEIPT)
        receipts_restore(meter->receipts, sum);
    else
        counters_restore(meter->counters, sum);
}

/* A clock that was set back while Stint was down is treated like one set back while it runs. Books
 * that are more than a day ahead were written under a wrong clock, and are not followed. */
static void resume_timeline(struct meter *meter)
{
    int64_t latest_ms = ledger_latest_ms(meter->ledger);
    if (latest_ms - clock_wall_ms() <= DAY_MS)
        timeline_read(&meter->timeline, latest_ms, clock_steady_ns() / 1000);
}

enum status meter_open(struct ledger *ledger, struct source *source, size_t worker_count,
                       struct meter **out, struct problem *problem)
{
    struct meter *meter = *out = g_new0(struct meter, 1);
    meter->ledger = ledger;
    meter->source = source;
    meter->counters = counters_create((struct counter_bounds){0});
    meter->receipts = receipts_create();
    meter->waiting = waiting_create(meter);
    meter->tallies = tallies_create(worker_count);
    meter->holds = holds_create();
    meter->turned_away = turned_away_create();
    g_snprintf(meter->call_prefix, sizeof meter->call_prefix, "%016" PRIx64 "-",
               ledger_node(ledger));
    resume_timeline(meter);
    enum status status = ledger_restore(ledger, meter_now(meter).time_ms, restore, meter, problem);
    if (status != OK)
        g_clear_pointer(out, meter_free);
    return status;
}

void meter_free(struct meter *meter)
{
    counters_free(meter->counters);
    receipts_free(meter->receipts);
    waiting_free(meter->waiting);
    tallies_free(meter->tallies);
    holds_destroy(meter->holds);
    turned_away_free(meter->turned_away);
    g_free(meter);
}

struct ledger *meter_ledger(const struct meter *meter)
{
    return meter->ledger;
}

struct source *meter_source(const struct meter *meter)
{
    return meter->source;
}

const struct counters *meter_counters(const struct meter *meter)
{
    return meter->counters;
}

struct receipts *meter_receipts(const struct meter *meter)
{
    return meter->receipts;
}

struct turned_away *meter_turned_away(const struct meter *meter)
{
    return meter->turned_away;
}

struct moment meter_now(struct meter *meter)
{
    int64_t wall_ms = clock_wall_ms();
    return timeline_read(&meter->timeline, wall_ms, clock_steady_ns() / 1000);
}

void meter_watch(struct meter *meter, sighting_function *watcher, void *context)
{
    meter->watcher = watcher;
    meter->watcher_context = context;
}

void meter_look(struct meter *meter, struct claim *claim)
{
    claim->allowance = INT64_MAX;
    counters_peek(meter->counters, claim, 1, meter_now(meter));
}

uint64_t meter_epoch(const struct meter *meter)
{
    return meter->epoch;
}

void meter_tidy(struct meter *meter)
{
    struct moment now = meter_now(meter);
    counters_sweep(meter->counters, now);
    holds_tidy(meter, now);
    receipts_sweep(meter->receipts, now.time_ms);
    int64_t ahead_ms = now.time_ms - clock_wall_ms();
    if (ahead_ms > 10 * SECOND_MS && log_due(&meter->clock_warned_ns, 10 * MINUTE_MS))
        log_message(LOG_WARNING, "clock_set_back",
                    "the clock is %" PRId64 " s behind a time that it has shown; periods run at "
                    "half speed until it catches up",
                    ahead_ms / SECOND_MS);
}

void meter_label(struct event *event, const struct policy *policy, const struct facts *facts,
                 int64_t time_ms)
{
    static struct calendar utc;
    const struct tenant *tenant = facts->tenant;
    event->time_ms = time_ms;
    event->bucket_ms = calendar_bucket(tenant ? &tenant->owner.schedule->calendar : &utc, time_ms);
    /* An ancestor's reports and quotas include this usage, by the ancestor's days and months. */
    for (const struct tenant *above = tenant;
         above && (above = policy_tenant(policy, above->parent.id));)
        event->bucket_ms =
            MAX(event->bucket_ms, calendar_bucket(&above->owner.schedule->calendar, time_ms));
    if (tenant) {
        event->labels[LABEL_PROJECT] = policy_name_of(policy, SCOPE_PROJECT, &tenant->project);
        event->labels[LABEL_TENANT] = tenant->owner.name;
        event->labels[LABEL_USER] = facts->user;
        event->labels[LABEL_PLAN] = facts_plan(policy, facts);
    }
    if (facts->key)
        event->labels[LABEL_KEY] = facts->key->owner.name;
    if (facts->route)
        event->labels[LABEL_ROUTE] = facts->route->owner.name;
    if (facts->upstream)
        event->labels[LABEL_UPSTREAM] = facts->upstream->owner.name;
    event->labels[LABEL_MODEL] = facts->model;
}

struct slice meter_call_id(const struct meter *meter, const struct call *call)
{
    struct buffer id = {.arena = call->arena};
    buffer_append(&id, (struct slice){meter->call_prefix, sizeof meter->call_prefix - 1});
    buffer_append_integer(&id, (int64_t)(call->hold ? call->hold : call->record));
    return buffer_slice(&id);
}
