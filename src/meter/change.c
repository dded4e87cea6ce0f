#include "meter/change.h"

#include "base/amount.h"
#include "ledger/labels.h"
#include "ledger/shipping.h"
#include "meter/charging.h"
#include "meter/leasing.h"
#include "meter/meter_private.h"
#include "meter/tally.h"
#include "meter/waiting.h"

/* Past this many tenants, one pass over everyone's usage is quicker than a pass for each. */
enum { TENANTS_SCANNED_APART = 1000, FROM_ZERO_NAMED = 10 };

/* Earlier usage of one new counter. */
struct sum {
    struct claim claim;
    int64_t amount;
};

struct opening {
    struct meter *meter;
    const struct change *change;
    struct moment now;
    bool needed;
    bool for_everyone;
    GHashTable *tenants; /* A set of names. */
    struct usage_scan scan;
    GHashTable *sums; /* By counter. */
};

/* Rollups go by the hour, and keep neither addresses nor the order of calls. */
static bool rollups_can_tell(const struct limit *limit)
{
    return limit->rule.form == FORM_QUOTA && limit->rule.per != PER_MINUTE &&
           !(limit->each & EACH_IP) && limit->unit != UNIT_USERS;
}

static int64_t earliest_start(enum per per, int64_t now_ms)
{
    static const int64_t days[] = {
        [PER_HOUR] = 1, [PER_DAY] = 2, [PER_WEEK] = 8, [PER_MONTH] = 32, [PER_YEAR] = 367};
    return per == PER_LIFETIME ? 0 : now_ms - days[per] * DAY_MS;
}

static void include_owner(struct opening *opening, const struct owner *owner)
{
    const struct policy *draft = opening->change->draft;
    if (owner->scope == SCOPE_KEY)
        owner = &policy_tenant(draft, ((const struct key *)owner)->tenant)->owner;
    opening->for_everyone = opening->for_everyone || owner->scope != SCOPE_TENANT ||
                            g_hash_table_size(opening->tenants) > TENANTS_SCANNED_APART;
    if (opening->for_everyone || !g_hash_table_add(opening->tenants, (void *)&owner->name))
        return;
    g_autoptr(GPtrArray) descendants = g_ptr_array_new();
    policy_descendants(draft, (const struct tenant *)owner, descendants);
    for (guint index = 0; index < descendants->len; index++)
        g_hash_table_add(opening->tenants, &((struct owner *)descendants->pdata[index])->name);
}

static bool has_keys(const struct policy *policy, const struct owner *tenant)
{
    struct map_walk walk = map_walk_under(tenant->id);
    return map_next(&policy->owners[SCOPE_KEY], &walk) != NULL;
}

/* Decides whose usage must be read, and since when. */
static void plan_scan(struct opening *opening, const GArray *novelties)
{
    opening->scan.from_ms = opening->now.time_ms;
    for (guint index = 0; index < novelties->len; index++) {
        struct novelty novelty = g_array_index(novelties, struct novelty, index);
        if (novelty.limit ? !rollups_can_tell(novelty.limit)
                          : !has_keys(opening->change->draft, novelty.owner))
            continue;
        enum per per = novelty.limit ? novelty.limit->rule.per : PER_YEAR;
        opening->scan.from_ms =
            MIN(opening->scan.from_ms, earliest_start(per, opening->now.time_ms));
        opening->needed = true;
        include_owner(opening, novelty.owner);
    }
    if (!opening->needed || opening->for_everyone)
        return;
    struct slice *names = g_new(struct slice, g_hash_table_size(opening->tenants));
    opening->scan.tenants = names;
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, opening->tenants);
    for (void *name = NULL; g_hash_table_iter_next(&walk, &name, NULL);)
        names[opening->scan.tenant_count++] = *(struct slice *)name;
}

static void name_those_from_zero(const GArray *novelties)
{
    size_t named = 0;
    for (guint index = 0; index < novelties->len && named < FROM_ZERO_NAMED; index++) {
        struct novelty novelty = g_array_index(novelties, struct novelty, index);
        if (!novelty.limit || rollups_can_tell(novelty.limit))
            continue;
        log_message(LOG_WARNING, "quota_from_zero",
                    "%s%s%.*s: the new quota \"%.*s\" starts from zero, since rollups cannot tell "
                    "what it has used%s",
                    scope_names[novelty.owner->scope], novelty.owner->name.length ? " " : "",
                    SLICE_PRINT(novelty.owner->name), SLICE_PRINT(novelty.limit->name),
                    ++named == FROM_ZERO_NAMED ? "; any others like it are not listed" : "");
    }
}

/* The usage of a tenant or key that has since been deleted is not an anonymous caller's. */
static bool is_orphaned(const struct binding *binding, const struct facts *facts,
                        const struct slice *labels, const struct site *site)
{
    if (labels[LABEL_KEY].length && !facts->key && (binding->limit->each & EACH_KEY))
        return true;
    return labels[LABEL_TENANT].length && !facts->tenant &&
           ((binding->limit->each & EACH_CALLER) || binding->owner == &site->anonymous ||
            (facts->route && binding->owner == &facts->route->anonymous));
}

static void add_row(void *context, const struct usage_row *row)
{
    struct opening *opening = context;
    const struct change *change = opening->change;
    struct facts facts = facts_of_labels(change->draft, row->labels);
    struct binding bindings[BINDINGS_MAX];
    size_t count = resolve_call(change->draft, &facts, bindings);
    for (const struct binding *binding = bindings; binding < bindings + count; binding++) {
        if (!rollups_can_tell(binding->limit) ||
            !roster_is_new(change->before, change->after, binding, &facts) ||
            is_orphaned(binding, &facts, row->labels, change->draft->site))
            continue;
        struct claim claim;
        binding_claim(change->draft, binding, &facts, opening->now.time_ms, &claim);
        if (row->bucket_ms < claim.period.start_ms || row->bucket_ms >= claim.period.end_ms)
            continue;
        struct sum *sum = g_hash_table_lookup(opening->sums, &claim.counter);
        if (!sum) {
            sum = g_new(struct sum, 1);
            *sum = (struct sum){.claim = claim};
            g_hash_table_insert(opening->sums, &sum->claim.counter, sum);
        }
        sum->amount = amount_add(sum->amount, charging_from_rollup(binding, row));
    }
}

static enum status journal(struct opening *opening, GArray *charges, struct problem *problem)
{
    for (guint first = 0; first < charges->len; first += EVENT_CHARGES_MAX) {
        struct event event = {
            .kind = EVENT_OPENING,
            .time_ms = opening->now.time_ms,
            .charges = &g_array_index(charges, struct charge, first),
            .charge_count = MIN(charges->len - first, EVENT_CHARGES_MAX),
        };
        if (ledger_append(opening->meter->ledger, &event) != OK)
            return problem_set(problem, ERROR_UNAVAILABLE,
                               "the ledger cannot record where the new quotas start");
        /* Memory follows the journal, so that the two still agree if this stops halfway. */
        for (size_t index = 0; index < event.charge_count; index++) {
            struct sum *sum = g_hash_table_lookup(opening->sums, &event.charges[index].counter);
            struct charge same[ADJUSTMENT_CHARGES_MAX];
            counters_adjust(opening->meter->counters, &sum->claim, event.charges[index].amount,
                            opening->now, same);
        }
    }
    return OK;
}

/* In a cluster: tells the other nodes what this one now has on the counters. */
static void refresh(struct opening *opening)
{
    enum { AT_ONCE = 1024 };
    if (!opening->meter->leases)
        return;
    g_autofree struct claim *claims = g_new(struct claim, AT_ONCE);
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, opening->sums);
    size_t count = AT_ONCE;
    for (bool is_up = true; is_up && count == AT_ONCE;) {
        count = 0;
        for (void *sum = NULL; count < AT_ONCE && g_hash_table_iter_next(&walk, NULL, &sum);)
            claims[count++] = ((struct sum *)sum)->claim;
        is_up = meter_refresh(opening->meter, claims, count, 0);
    }
}

/* In a cluster what a counter has used lies with many nodes, and only the books have it all. */
static enum status deduct_shared(struct opening *opening, GArray *charges, struct problem *problem)
{
    enum status status = ledger_deduct(opening->meter->ledger, (struct charge *)charges->data,
                                       charges->len, problem);
    for (guint index = charges->len; index-- > 0;) {
        if (g_array_index(charges, struct charge, index).amount == 0)
            g_array_remove_index_fast(charges, index);
    }
    return status;
}

/* A quota that comes back still has its old counter, which the first pass `replaces`. */
static enum status apply_sums(struct opening *opening, bool replaces, struct problem *problem)
{
    g_autoptr(GArray) charges = g_array_new(FALSE, FALSE, sizeof(struct charge));
    bool asks_books = replaces && ledger_is_shared(opening->meter->ledger);
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, opening->sums);
    for (void *value = NULL; g_hash_table_iter_next(&walk, NULL, &value);) {
        struct sum *sum = value;
        struct claim look = sum->claim;
        look.table = 0;
        counters_peek(opening->meter->counters, &look, 1, opening->now);
        sum->claim.period = look.period;
        int64_t used = replaces && !asks_books ? look.used : 0;
        struct charge charge = claim_charge(&sum->claim, amount_add(sum->amount, -used));
        if (charge.amount || asks_books)
            g_array_append_val(charges, charge);
    }
    enum status status = asks_books && charges->len ? deduct_shared(opening, charges, problem) : OK;
    status = status ?: journal(opening, charges, problem);
    refresh(opening);
    g_hash_table_remove_all(opening->sums);
    if (status != OK || !replaces || charges->len == 0)
        return status;
    return (asks_books ? ledger_ship : ledger_sync)(opening->meter->ledger, problem);
}

/* The long pass runs under the old policy. */
static enum status prepare(struct opening *opening, struct problem *problem)
{
    const struct change *change = opening->change;
    if (opening->needed && (ledger_scan(opening->meter->ledger, &opening->scan, problem) != OK ||
                            apply_sums(opening, true, problem) != OK))
        return problem->status;
    return change->save ? change->save(change->context, problem) : OK;
}

/* The short pass adds what came meanwhile. Calls that meet a quota wait for it. */
static void publish(struct opening *opening)
{
    struct meter *meter = opening->meter;
    struct policy *draft = opening->change->draft;
    if (!opening->needed)
        meter->opened_revision = draft->revision;
    source_publish(meter->source, draft);
    /* A call that has just found the old policy current is in the journal once its turn is over. */
    if (opening->needed)
        workers_await_turn(meter->workers, meter->worker_count);
    struct problem problem;
    if (opening->needed && (ledger_scan_rest(meter->ledger, &opening->scan, &problem) != OK ||
                            apply_sums(opening, false, &problem) != OK))
        log_message(LOG_ERROR, "quota_opening_failed", "%s", problem.message);
    meter->opened_revision = draft->revision;
    meter->epoch++;
    waiting_wake(meter->waiting, OPENING_LINE);
}

void meter_set_workers(struct meter *meter, struct worker *const *workers, size_t count)
{
    meter->workers = workers;
    meter->worker_count = count;
}

void meter_adopt_site(struct meter *meter, struct site *site)
{
    tallies_attach(meter->tallies, site);
}

enum status meter_apply(struct meter *meter, const struct change *change, struct problem *problem)
{
    struct opening opening = {
        .meter = meter,
        .change = change,
        .now = meter_now(meter),
        .tenants = g_hash_table_new(slice_hash, slice_match),
        .scan = {.visit = add_row, .context = &opening},
        .sums = g_hash_table_new_full(id_hash, id_match, NULL, g_free),
    };
    g_autoptr(GArray) novelties = roster_novelties(change->before, change->after);
    if (ledger_health(meter->ledger).appended > 0)
        name_those_from_zero(novelties);
    plan_scan(&opening, novelties);
    enum status status = prepare(&opening, problem);
    if (status == OK) {
        const struct settings *settings = &change->draft->site->settings;
        counters_set_bounds(meter->counters, settings->counters);
        ledger_set_retention(meter->ledger, (struct ledger_retention){settings->ledger.keep_ms,
                                                                      settings->ledger.max_bytes});
        publish(&opening);
    } else {
        policy_free(change->draft);
    }
    g_free((void *)opening.scan.tenants);
    g_hash_table_unref(opening.tenants);
    g_hash_table_unref(opening.sums);
    return status;
}
