#include "meter/adjust.h"

#include <inttypes.h>

#include "base/amount.h"
#include "meter/clerk.h"
#include "meter/leasing.h"
#include "meter/readings.h"
#include "meter/waiting.h"
#include "meter/watch.h"

const char *const affects_names[] = {"both", "quota", "bill", NULL};

struct adjusting {
    struct meter *meter;
    const struct adjustment *adjustment;
    struct moment now;
    struct arena arena;
    struct binding quotas[OWNER_BINDINGS_MAX];
    struct claim claims[OWNER_BINDINGS_MAX];
    size_t quota_count;
    struct named_amount named[OWNER_BINDINGS_MAX + 1];
    struct charge charges[OWNER_BINDINGS_MAX * ADJUSTMENT_CHARGES_MAX + 1]; /* And a receipt. */
    size_t charges_end[OWNER_BINDINGS_MAX]; /* Where those of each quota end. */
    const struct limit *unreached; /* A window with usage that only other nodes can give back. */
    struct event event;
    struct once once;
    bool is_repeat;
};

static enum status choose_quotas(struct adjusting *work, const struct policy *policy,
                                 const struct tenant *tenant, struct problem *problem)
{
    const struct adjustment *adjustment = work->adjustment;
    if (adjustment->affects == AFFECTS_BILL)
        return OK;
    size_t count = resolve_owner(policy, &tenant->owner, work->quotas);
    for (size_t index = 0; index < count; index++) {
        const struct limit *limit = work->quotas[index].limit;
        if (rule_is_quota(&limit->rule) && !(limit->each & ~EACH_TENANT) &&
            slice_equal(limit->unit_name, adjustment->unit) &&
            (adjustment->limit.length == 0 || slice_equal(limit->name, adjustment->limit)))
            work->quotas[work->quota_count++] = work->quotas[index];
    }
    if (work->quota_count == 0 && adjustment->limit.length)
        return problem_at(problem, ERROR_UNPROCESSABLE, "limit",
                          "this tenant has no quota \"%s\" that counts %s on one counter",
                          adjustment->limit.data, adjustment->unit.data);
    if (work->quota_count == 0 && adjustment->affects == AFFECTS_QUOTA)
        return problem_at(problem, ERROR_UNPROCESSABLE, "unit",
                          "this tenant has no quota that counts %s on one counter",
                          adjustment->unit.data);
    return OK;
}

static void add_named(struct adjusting *work, enum group group, struct slice name, int64_t amount)
{
    work->named[work->event.named_count++] =
        (struct named_amount){group, unit_named(work->adjustment->unit) == UNIT_USD, name, amount};
}

/* In a cluster a reset needs every node's usage. */
static enum status check_reach(struct adjusting *work, const struct policy *policy,
                               const struct facts *facts, struct problem *problem)
{
    const struct adjustment *adjustment = work->adjustment;
    for (size_t index = 0; index < work->quota_count; index++)
        binding_claim(policy, &work->quotas[index], facts, work->now.time_ms, &work->claims[index]);
    if (!meter_refresh(work->meter, work->claims, work->quota_count, 0) && adjustment->resets)
        return problem_set(problem, ERROR_UNAVAILABLE, CANNOT_LEASE "; nothing was changed");
    return OK;
}

/* What is meant for one quota is booked as "UNIT/LIMIT", so that no other starts from it. */
static void move_quotas(struct adjusting *work)
{
    const struct adjustment *adjustment = work->adjustment;
    bool by_limit = adjustment->resets || adjustment->limit.length;
    for (size_t index = 0; index < work->quota_count; index++) {
        struct claim *claim = &work->claims[index];
        counters_peek(work->meter->counters, claim, 1, work->now);
        int64_t amount = adjustment->resets ? -MAX(claim->used, 0) : adjustment->amount;
        int64_t owed = MIN(-amount, claim->used);
        size_t first = work->event.charge_count;
        work->event.charge_count += counters_adjust(work->meter->counters, claim, amount, work->now,
                                                    work->charges + work->event.charge_count);
        for (; first < work->event.charge_count; first++)
            owed = amount_add(owed, work->charges[first].amount);
        if (work->meter->leases && by_limit && amount < 0 && owed > 0 && claim->used > 0)
            work->unreached = work->quotas[index].limit;
        work->meter->epoch++;
        work->charges_end[index] = work->event.charge_count;
        if (by_limit)
            add_named(work, GROUP_QUOTA_ADJUSTMENT,
                      arena_format(&work->arena, "%s/%s", adjustment->unit.data,
                                   work->quotas[index].limit->name.data),
                      amount);
    }
    if (work->quota_count && !by_limit)
        add_named(work, GROUP_QUOTA_ADJUSTMENT, adjustment->unit, adjustment->amount);
}

static void move_back(struct adjusting *work)
{
    size_t quota = 0;
    for (size_t index = 0; index < work->event.charge_count; index++) {
        while (index >= work->charges_end[quota])
            quota++;
        struct charge opposite = work->charges[index];
        struct charge unused[ADJUSTMENT_CHARGES_MAX];
        opposite.amount = -opposite.amount;
        if (opposite.kind == CHARGE_WINDOW && opposite.amount > 0)
            counters_restore(work->meter->counters, &opposite);
        else
            counters_adjust(work->meter->counters, &work->claims[quota], opposite.amount, work->now,
                            unused);
    }
}

static void show_quotas(struct adjusting *work, const struct facts *facts)
{
    const struct adjustment *adjustment = work->adjustment;
    enum sight sight = adjustment->resets || adjustment->amount < 0 ? SIGHT_TOPPED_UP : SIGHT_USED;
    for (size_t index = 0; index < work->quota_count; index++) {
        meter_look(work->meter, &work->claims[index]);
        watch_show(work->meter, &(struct sighting){sight, &work->quotas[index],
                                                   &work->claims[index], facts, work->now.time_ms});
    }
}

static enum status append(struct adjusting *work)
{
    struct event event = work->event;
    if (work->once.text.length)
        work->charges[event.charge_count++] = receipt_charge(&work->once.receipt, RECEIPT_CHARGED);
    enum status status = ledger_append(work->meter->ledger, &event);
    work->event.sequence = event.sequence;
    return status;
}

static enum status book(struct adjusting *work, const struct policy *policy, json_t *limits,
                        struct problem *problem)
{
    const struct adjustment *adjustment = work->adjustment;
    struct facts facts = {.tenant = policy_tenant_named(policy, adjustment->tenant)};
    if (!facts.tenant)
        return problem_at(problem, ERROR_NOT_FOUND, "tenant", "there is no tenant \"%s\"",
                          adjustment->tenant.data);
    if (choose_quotas(work, policy, facts.tenant, problem) != OK ||
        check_reach(work, policy, &facts, problem) != OK)
        return problem->status;
    meter_label(&work->event, policy, &facts, work->now.time_ms);
    move_quotas(work);
    if (work->unreached) {
        move_back(work);
        return problem_at(problem, ERROR_UNPROCESSABLE, "limit",
                          "\"%s\" is a sliding window, of which a node can give back only what was "
                          "used through it; name another limit, or raise this one for a while",
                          work->unreached->name.data);
    }
    if (adjustment->affects != AFFECTS_QUOTA)
        add_named(work, GROUP_BILL_ADJUSTMENT, adjustment->unit, adjustment->amount);
    enum status status = append(work);
    if (status != OK) {
        move_back(work);
        return problem_set(problem, status, "the ledger cannot record this; nothing was changed");
    }
    show_quotas(work, &facts);
    readings_add(limits, work->meter, policy, work->quotas, work->quota_count, &facts, EACH_TENANT);
    for (size_t index = 0; index < work->quota_count; index++)
        waiting_wake(work->meter->waiting, work->claims[index].counter);
    return OK;
}

/* The reason and the author may differ between two tries. */
static struct once once_for(const struct adjustment *adjustment)
{
    struct id effect = {(uint64_t)adjustment->amount, adjustment->affects};
    return once_of(SLICE("adjustment"), adjustment->tenant, adjustment->id,
                   id_pair(ID_OF(adjustment->unit, adjustment->limit), effect));
}

/* `claim` is what the cluster says of the id, or NULL. */
static enum status book_once(struct adjusting *work, const struct policy *policy,
                             const struct errand *claim, json_t *limits, struct problem *problem)
{
    if (work->once.text.length == 0)
        return book(work, policy, limits, problem);
    if (claim && claim_lacks_verdict(claim))
        return problem_at(problem, ERROR_UNAVAILABLE, "id", "%s", claim_lacks_verdict(claim));
    enum receipt_state state = claim ? claim->state : RECEIPT_NEW;
    state = state ?: once_take(work->meter, policy, &work->once, work->now.time_ms, 0);
    if (state == RECEIPT_MISMATCH)
        return problem_at(problem, ERROR_UNPROCESSABLE, "id",
                          "another adjustment has already been booked under this id");
    if (state == RECEIPT_NO_ROOM)
        return problem_at(problem, ERROR_UNAVAILABLE, "id", IDS_FULL);
    work->is_repeat = state != RECEIPT_NEW;
    if (work->is_repeat)
        return OK;
    enum status status = book(work, policy, limits, problem);
    if (status == OK)
        receipt_mark(&work->once.receipt, RECEIPT_CHARGED);
    receipts_close(work->meter->receipts, &work->once.receipt);
    return status;
}

/* A repeat waits for the sync too, since its first copy may not be on the disk yet. */
static enum status book_durably(struct adjusting *work, const struct errand *claim, json_t *limits,
                                struct problem *problem)
{
    struct meter *meter = work->meter;
    /* The lock keeps two resets from giving back the same usage, a quota that is being added from
     * missing this entry, and a twin from finding the id in flight. */
    const struct policy *policy = source_lock(meter->source);
    work->now = meter_now(meter);
    enum status status = book_once(work, policy, claim, limits, problem);
    source_unlock(meter->source);
    arena_free(&work->arena);
    if (status != OK || ledger_sync(meter->ledger, problem) == OK)
        return status;
    return problem_set(problem, problem->status,
                       "the adjustment is in force, but is not yet on the disk; do not send it "
                       "again%s (%s)",
                       work->once.text.length ? " under another id" : "", problem->message);
}

static enum status book_with_claim(struct adjusting *work, struct clerk *clerk, json_t *limits,
                                   struct problem *problem)
{
    struct errand *errand =
        clerk_claim(clerk, &work->once.receipt, TWIN_PATIENCE_MS, (struct addressee){0});
    errand_await(errand);
    enum status status = book_durably(work, errand, limits, problem);
    if (claim_needs_filing(errand)) {
        errand = clerk_file(clerk, &(struct filing){.claim = errand}, (struct addressee){0});
        errand_await(errand);
    }
    errand_drop(errand);
    return status;
}

enum status meter_adjust(struct meter *meter, const struct adjustment *adjustment, json_t **out,
                         struct problem *problem)
{
    g_autofree struct adjusting *work = g_new0(struct adjusting, 1);
    g_autoptr(json_t) limits = json_array();
    work->meter = meter;
    work->adjustment = adjustment;
    work->once = once_for(adjustment);
    work->event = (struct event){.kind = EVENT_ADJUSTMENT,
                                 .named = work->named,
                                 .charges = work->charges,
                                 .dedup_id = adjustment->id,
                                 .author = adjustment->author,
                                 .reason = adjustment->reason};
    struct clerk *clerk = adjustment->id.length ? meter_clerk(meter) : NULL;
    enum status status = clerk ? book_with_claim(work, clerk, limits, problem)
                               : book_durably(work, NULL, limits, problem);
    if (status != OK)
        return status;
    /* Until then another node may refuse by what it heard before. */
    if (meter->leases)
        g_usleep(SHARE_SOON_MS * G_TIME_SPAN_MILLISECOND);
    *out = work->is_repeat
               ? json_pack("{s:b}", "repeated", true)
               : json_pack("{s:o,s:o,s:O}", "id",
                           json_sprintf("%s%" PRIu64, meter->call_prefix, work->event.sequence),
                           "time", time_to_json(work->now.time_ms), "limits", limits);
    return OK;
}
