#include "billing/alerts.h"

#include <pthread.h>

#include "base/amount.h"
#include "base/bell.h"
#include "base/courtesy.h"
#include "base/metric.h"
#include "billing/channels.h"
#include "billing/runaway.h"
#include "ledger/feed.h"
#include "ledger/labels.h"
#include "ledger/table.h"

enum {
    GAUGES_MAX = 16384,
    ANNOUNCED_MAX = 1000,
    SEEN_SLOTS = 1 << 16,
    TICK_MS = 500,
    GATHER_MS = 20,
    RECALLED_RECORDS = 200000,
    LATELY_MAX = 100000,
    /* A chore rests this many times as long as it ran. */
    SURVEY_REST = 20,
    PACE_REST = 10,
    REST_MAX_MS = 10000,
};

#define SURVEY_EVERY_MS (10 * MINUTE_MS)
#define SETTLED_WITHIN_MS (15 * MINUTE_MS)

struct inbox {
    pthread_mutex_t lock;
    GQueue items;
    _Atomic size_t count;
};

struct alerts {
    struct alert_parts parts;
    GThread *thread;
    struct bell bell;
    struct inbox gauges;
    struct inbox announced;
    _Atomic uint64_t top_ups;
    _Atomic bool wants_survey;
    _Atomic bool wants_recall;
    _Atomic bool stopping;
    _Atomic int64_t raised;
    _Atomic int64_t withheld;

    /* The thread's own. */
    struct herald herald;
    struct rations rations;
    struct runaways *runaways;
    struct feed feed; /* Open while somebody listens. */
    bool has_listeners;
    int64_t surveyed_ms;
    int64_t pruned_ms;
    int64_t survey_due_ns;
    int64_t pace_due_ns;
    int64_t arrears_due_ns;
    _Atomic int64_t complained_ns;

    _Atomic uint64_t seen[SEEN_SLOTS]; /* Spares the queue what every call would repeat. */
};

static void inbox_put(struct alerts *alerts, struct inbox *inbox, void *item)
{
    pthread_mutex_lock(&inbox->lock);
    g_queue_push_tail(&inbox->items, item);
    bool is_first = inbox->count++ == 0;
    pthread_mutex_unlock(&inbox->lock);
    if (is_first)
        bell_ring(alerts->bell);
}

/* Of one that is not empty. */
static void *inbox_take(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->lock);
    void *item = g_queue_pop_head(&inbox->items);
    inbox->count--;
    pthread_mutex_unlock(&inbox->lock);
    return item;
}

static uint64_t fingerprint_of(const struct alerts *alerts, const struct sighting *sighting)
{
    const struct claim *claim = sighting->claim;
    const struct limit *limit = sighting->binding->limit;
    bool slides = limit->rule.form == FORM_WINDOW;
    int64_t turn =
        sighting->now_ms / (slides ? CLAMP(limit->rule.span_ms / 8, 1, HOUR_MS) : HOUR_MS);
    size_t reached = thresholds_reached(&limit->thresholds, limit->rule.amount, claim->used);
    struct id when = {(uint64_t)turn, slides ? 0 : (uint64_t)claim->period.end_ms};
    struct id what = {(uint64_t)limit->rule.amount,
                      alerts->top_ups << 8 | reached << 2 | sighting->sight};
    return id_pair(id_pair(claim->counter, when), what).low;
}

void alerts_notice(void *context, const struct sighting *sighting)
{
    struct alerts *alerts = context;
    if (sighting->sight == SIGHT_TOPPED_UP)
        alerts->top_ups++;
    uint64_t fingerprint = fingerprint_of(alerts, sighting);
    _Atomic uint64_t *seen = &alerts->seen[fingerprint % SEEN_SLOTS];
    if (*seen == fingerprint)
        return;
    if (alerts->gauges.count >= GAUGES_MAX) {
        alerts->wants_survey = alerts->wants_recall = true;
        return;
    }
    *seen = fingerprint;
    inbox_put(alerts, &alerts->gauges, gauge_copy(sighting));
}

void alerts_notice_policy(struct alerts *alerts)
{
    if (!atomic_exchange(&alerts->wants_survey, true))
        bell_ring(alerts->bell);
}

void alerts_announce(struct alerts *alerts, struct alert *alert)
{
    if (alerts->announced.count < ANNOUNCED_MAX)
        inbox_put(alerts, &alerts->announced, alert);
    else
        alert_free(alert);
}

/* While the store fails, nothing is taken from the queues. */
static enum status empty_queues(struct alerts *alerts, struct problem *problem)
{
    enum status status = herald_flush(&alerts->herald, problem);
    while (status == OK && alerts->announced.count)
        herald_raise(&alerts->herald, inbox_take(&alerts->announced));
    for (size_t left = alerts->gauges.count; status == OK && left > 0; left--) {
        g_autofree struct gauge *gauge = inbox_take(&alerts->gauges);
        status = gauge_raise_thresholds(gauge, &alerts->herald, &alerts->rations, problem);
    }
    return status ?: herald_flush(&alerts->herald, problem);
}

static struct survey begin_survey(struct alerts *alerts, bool thresholds)
{
    return (struct survey){.herald = &alerts->herald,
                           .rations = &alerts->rations,
                           .look = alerts->parts.look,
                           .context = alerts->parts.meter,
                           .now_ms = alerts->parts.now_ms(alerts->parts.meter),
                           .thresholds = thresholds,
                           .forecasts = alerts->has_listeners,
                           .stopping = &alerts->stopping};
}

static enum status end_survey(const struct survey *survey, struct problem *problem)
{
    *problem = survey->problem;
    return problem->status ?: herald_flush(survey->herald, problem);
}

/* What one set of labels has spent since the journal was last read. */
struct lately {
    struct slice usage_key;
    int64_t spent[PACE_UNITS];
};

/* False if the table filled up before the feed's end. */
static bool gather(struct feed *feed, struct table *table, int64_t now_ms)
{
    for (const struct decoded *record; (record = feed_next(feed));) {
        const struct event *event = &record->event;
        if (event->kind == EVENT_REFUSALS || event->kind == EVENT_ADJUSTMENT)
            continue;
        struct lately *lately = table_find_or_add(table, record->usage_key, sizeof *lately);
        /* Usage that is reported long after the fact is no pace. */
        if (event->time_ms > now_ms - SETTLED_WITHIN_MS) {
            int64_t *spent = lately->spent;
            spent[PACE_CREDITS] = amount_add(spent[PACE_CREDITS], event->figures[FIGURE_CREDITS]);
            spent[PACE_USD] = amount_add(spent[PACE_USD], event->figures[FIGURE_USD]);
        }
        if (table->count == LATELY_MAX)
            return false;
    }
    return true;
}

/* Surveys the counters of the calls in the feed. `runaways` may be NULL. */
static enum status follow(struct survey *survey, struct feed *feed, struct runaways *runaways,
                          struct problem *problem)
{
    for (bool ended = false; !ended && !*survey->stopping;) {
        struct table table = {0};
        ended = gather(feed, &table, survey->now_ms);
        for (size_t index = 0; index < table.count; index++) {
            const struct lately *lately = table.entries[index];
            struct slice labels[LABEL_COUNT];
            usage_key_decode(lately->usage_key, labels);
            struct facts facts = facts_of_labels(survey->herald->policy, labels);
            if (facts.tenant || labels[LABEL_TENANT].length == 0)
                survey_call(survey, &facts);
            if (runaways)
                runaways_add(runaways, labels, lately->spent, survey->now_ms);
        }
        table_free(&table);
    }
    return end_survey(survey, problem) ?: feed_check(feed, problem);
}

/* The journal names the users and models whose crossings a crash or a full queue may have lost. */
static enum status recall(struct alerts *alerts, struct problem *problem)
{
    uint64_t end = ledger_health(alerts->parts.ledger).appended;
    struct survey survey = begin_survey(alerts, true);
    struct feed feed;
    if (ledger_sync(alerts->parts.ledger, problem) != OK)
        return problem->status;
    feed_open(&feed, alerts->parts.ledger, end - MIN(end, RECALLED_RECORDS));
    enum status status = follow(&survey, &feed, NULL, problem);
    feed_close(&feed);
    return status;
}

static bool find_listeners(const struct policy *policy)
{
    bool found = policy->site->settings.alerts.present;
    struct map_walk walk = {0};
    for (const struct owner *owner;
         !found && (owner = map_next(&policy->owners[SCOPE_TENANT], &walk));)
        found = tenant_channels((const struct tenant *)owner).count > 0;
    return found;
}

/* Following the journal costs something for each call, so it is done only for a listener. */
static void choose_feed(struct alerts *alerts)
{
    struct ledger *ledger = alerts->parts.ledger;
    alerts->has_listeners = find_listeners(alerts->herald.policy);
    if (!alerts->has_listeners)
        feed_close(&alerts->feed);
    else if (!alerts->feed.reader)
        feed_open(&alerts->feed, ledger, ledger_health(ledger).appended);
}

static int64_t end_of_rest(int64_t start_ns, int64_t times, int64_t least_ms)
{
    int64_t now_ns = clock_steady_ns();
    return now_ns + CLAMP((now_ns - start_ns) * times, least_ms * MILLISECOND_NS,
                          REST_MAX_MS * MILLISECOND_NS);
}

static enum status survey_if_due(struct alerts *alerts, struct problem *problem)
{
    int64_t start_ns = clock_steady_ns();
    int64_t now_ms = alerts->parts.now_ms(alerts->parts.meter);
    if (start_ns < alerts->survey_due_ns || (!atomic_exchange(&alerts->wants_survey, false) &&
                                             now_ms - alerts->surveyed_ms < SURVEY_EVERY_MS))
        return OK;
    /* Taken after the wish was cleared, so that no change goes unseen. */
    source_drop(alerts->herald.policy);
    alerts->herald.policy = source_hold(alerts->parts.source);
    choose_feed(alerts);
    struct survey survey = begin_survey(alerts, true);
    survey_all(&survey);
    enum status status = end_survey(&survey, problem);
    alerts->surveyed_ms = status == OK ? now_ms : 0;
    if (status == OK && atomic_exchange(&alerts->wants_recall, false))
        status = recall(alerts, problem);
    alerts->survey_due_ns = end_of_rest(start_ns, SURVEY_REST, 0);
    return status;
}

static enum status watch_pace(struct alerts *alerts, struct problem *problem)
{
    int64_t start_ns = clock_steady_ns();
    if (!alerts->feed.reader || start_ns < alerts->pace_due_ns)
        return OK;
    bool judges = alerts->herald.policy->site->settings.alerts.runaway.factor > 0;
    struct survey survey = begin_survey(alerts, false);
    feed_extend(&alerts->feed);
    enum status status = follow(&survey, &alerts->feed, judges ? alerts->runaways : NULL, problem);
    if (feed_check(&alerts->feed, problem) != OK) {
        feed_close(&alerts->feed);
        choose_feed(alerts);
    }
    if (status == OK && judges)
        status = runaways_judge(alerts->runaways, &alerts->herald, alerts->parts.ledger,
                                survey.now_ms, problem);
    alerts->pace_due_ns = end_of_rest(start_ns, PACE_REST, TICK_MS);
    return status ?: herald_flush(&alerts->herald, problem);
}

static enum status watch_store(struct alerts *alerts, struct problem *problem)
{
    int64_t patience_ms = alerts->herald.policy->site->settings.alerts.stuck_after_ms;
    if (clock_steady_ns() < alerts->arrears_due_ns)
        return OK;
    alerts->arrears_due_ns = clock_steady_ns() + MIN(patience_ms, MINUTE_MS) * MILLISECOND_NS;
    int64_t now_ms = clock_wall_ms();
    struct arrears arrears = {.queued_by_ms = now_ms - patience_ms,
                              .tried_after_ms = now_ms - MAX(STUCK_QUIET_MS, 2 * patience_ms)};
    if (alerts_find_arrears(alerts->parts.store, &arrears, problem) != OK)
        return problem->status;
    if (arrears.count)
        alerts_announce(alerts, alert_stuck(SLICE("stripe"), "undelivered", arrears.reason,
                                            arrears.since_ms, now_ms));
    if (now_ms - alerts->pruned_ms < HOUR_MS)
        return OK;
    alerts->pruned_ms = now_ms;
    return alerts_prune(alerts->parts.store, now_ms, problem);
}

static void take_turn(struct alerts *alerts, bool is_last)
{
    struct problem problem;
    alerts->herald.policy = source_hold(alerts->parts.source);
    enum status status = empty_queues(alerts, &problem);
    if (status == OK && !is_last)
        status = survey_if_due(alerts, &problem)
                     ?: watch_pace(alerts, &problem) ?: watch_store(alerts, &problem);
    if (status != OK && log_due(&alerts->complained_ns, MINUTE_MS))
        log_message(LOG_ERROR, "alerts_stalled", "%s", problem.message);
    source_drop(alerts->herald.policy);
    alerts->raised = alerts->herald.raised;
    alerts->withheld = alerts->rations.withheld;
}

static void *keep_watching(void *context)
{
    struct alerts *alerts = context;
    courtesy_adopt();
    while (!alerts->stopping) {
        take_turn(alerts, false);
        /* What comes meanwhile shares one commit. */
        g_usleep(GATHER_MS * G_TIME_SPAN_MILLISECOND);
        bell_wait(alerts->bell, TICK_MS);
    }
    take_turn(alerts, true);
    return NULL;
}

struct alerts *alerts_create(struct alert_parts parts)
{
    struct alerts *alerts = g_new0(struct alerts, 1);
    alerts->parts = parts;
    alerts->bell = bell_new();
    pthread_mutex_init(&alerts->gauges.lock, NULL);
    pthread_mutex_init(&alerts->announced.lock, NULL);
    alerts->runaways = runaways_create();
    alerts->wants_recall = true;
    herald_start(&alerts->herald, parts.store, parts.outbox);
    channels_add_kinds(parts.outbox, parts.source);
    return alerts;
}

void alerts_start(struct alerts *alerts)
{
    alerts->herald.policy = source_hold(alerts->parts.source);
    choose_feed(alerts);
    source_drop(alerts->herald.policy);
    alerts->thread = g_thread_new("stint-alerts", keep_watching, alerts);
}

void alerts_free(struct alerts *alerts)
{
    alerts->stopping = true;
    bell_ring(alerts->bell);
    g_clear_pointer(&alerts->thread, g_thread_join);
    feed_close(&alerts->feed);
    herald_end(&alerts->herald);
    runaways_free(alerts->runaways);
    g_clear_pointer(&alerts->rations.spent, g_hash_table_unref);
    g_queue_clear_full(&alerts->gauges.items, g_free);
    g_queue_clear_full(&alerts->announced.items, (GDestroyNotify)alert_free);
    bell_free(alerts->bell);
    g_free(alerts);
}

void alerts_write_metrics(struct alerts *alerts, struct buffer *out)
{
    metric_write(out, (struct metric){"alerts_total", "counter", "Alerts raised."},
                 (uint64_t)alerts->raised);
    metric_write(out,
                 (struct metric){"alerts_withheld_total", "counter",
                                 "Alerts past the hourly ration of an each limit."},
                 (uint64_t)alerts->withheld);
}
