#include "billing/terms.h"

#include "ledger/totals.h"
#include "store/books.h"

struct recording {
    const struct policy *policy;
    struct accounts accounts;
    struct slice meters;
    int64_t now_ms;
    bool opened_account;
    bool knows_unstored;
    struct table unstored; /* The tenants with usage that the store lacks. */
};

void account_calendar(struct accounts *accounts, const struct account *account,
                      struct calendar *out)
{
    *out = (struct calendar){.zone = accounts_zone(accounts, account),
                             .anchor_local_ms = account->anchor_ms};
}

struct billing_period account_period(struct accounts *accounts, const struct account *account,
                                     int64_t time_ms, int64_t from_ms)
{
    struct calendar calendar;
    account_calendar(accounts, account, &calendar);
    struct period month = calendar_period(&calendar, PER_MONTH, MAX(time_ms, from_ms));
    return (struct billing_period){MAX(month.start_ms, from_ms), month.end_ms,
                                   month.end_ms - month.start_ms};
}

static const struct pricing *pricing_of(const struct owner *plan)
{
    return plan ? ((const struct plan *)plan)->pricing : NULL;
}

/* The default plan's prices are not for a child, whose parent pays unless it is told otherwise. */
static const struct pricing *own_pricing(const struct policy *policy, const struct tenant *tenant)
{
    bool has_own = id_is_set(tenant->owner.plan.id) || !id_is_set(tenant->parent.id);
    return has_own ? pricing_of(policy_plan_of(policy, &tenant->owner)) : NULL;
}

/* The nearest that pays, from this tenant upwards. Either may be NULL. */
static const struct tenant *payer_from(const struct policy *policy, const struct tenant *tenant)
{
    while (tenant && !tenant->stripe_customer.length && !own_pricing(policy, tenant))
        tenant = policy_tenant(policy, tenant->parent.id);
    return tenant;
}

static struct term term_of(const struct recording *recording, const struct tenant *tenant)
{
    const struct policy *policy = recording->policy;
    const struct tenant *payer = payer_from(policy, tenant);
    const struct owner *plan = tenant ? policy_plan_of(policy, &tenant->owner) : NULL;
    struct term term = {.from_ms = recording->now_ms,
                        .payer = payer ? payer->owner.name : SLICE(""),
                        .plan = plan ? plan->name : SLICE("")};
    if (!payer || payer != tenant)
        return term;
    const struct pricing *pricing = own_pricing(policy, tenant);
    term.priced = pricing != NULL;
    term.customer = tenant->stripe_customer;
    if (term.customer.length && !(pricing && pricing->is_fixed))
        term.meters = recording->meters;
    return term;
}

static bool same_terms(const struct term *left, const struct term *right)
{
    return slice_equal(left->payer, right->payer) && slice_equal(left->plan, right->plan) &&
           left->priced == right->priced && slice_equal(left->customer, right->customer) &&
           slice_equal(left->meters, right->meters);
}

/* Periods never overlap or leave a gap: the open one ends where the new calendar has a boundary. */
static void move_open_period(struct accounts *accounts, struct account *account, int64_t now_ms)
{
    if (now_ms >= account->open.end_ms)
        return;
    struct billing_period next = account_period(accounts, account, now_ms, account->open.start_ms);
    if (next.start_ms > account->open.start_ms)
        account->open.end_ms = next.start_ms;
    else
        account->open = next;
}

static void open_account(struct recording *recording, struct account *account)
{
    struct billing_period month =
        account_period(&recording->accounts, account, recording->now_ms, 0);
    struct closed_list closed = accounts_closed(
        &recording->accounts, (struct closed_range){account->tenant, month.start_ms,
                                                    .until_ms = NEVER_MS, .limit = INT64_MAX});
    account->open = account_period(&recording->accounts, account, recording->now_ms,
                                   closed.count ? closed.items[closed.count - 1].period.end_ms : 0);
    recording->opened_account = true;
}

static void record_account(struct recording *recording, const struct tenant *tenant,
                           const struct term *new_term)
{
    const struct calendar *calendar = &tenant->owner.schedule->calendar;
    struct slice zone = slice_of(calendar->zone ? g_time_zone_get_identifier(calendar->zone) : "");
    struct account *known = accounts_find(&recording->accounts, tenant->owner.name);
    bool moved =
        !known || !slice_equal(known->zone, zone) || known->anchor_ms != calendar->anchor_local_ms;
    if (!moved && !new_term)
        return;
    struct account account =
        known ? *known
              : (struct account){tenant->owner.name, .late_ms = NEVER_MS, .unmetered_ms = NEVER_MS};
    account.zone = zone;
    account.anchor_ms = calendar->anchor_local_ms;
    if (!known)
        open_account(recording, &account);
    else if (moved)
        move_open_period(&recording->accounts, &account, recording->now_ms);
    if (new_term && new_term->meters.length) {
        account.unmetered_ms = MIN(account.unmetered_ms, slot_start(recording->now_ms, HOUR_MS));
        account.used_ms = MAX(account.used_ms, recording->now_ms);
    }
    accounts_put(&recording->accounts, &account);
}

static void record_key(struct recording *recording, const struct owner *key)
{
    const struct tenant *tenant =
        policy_tenant(recording->policy, ((const struct key *)key)->tenant);
    accounts_add_key_plan(&recording->accounts, tenant->owner.name,
                          (struct key_plan){key->plan.name, recording->now_ms});
}

static void record_keys_of(struct recording *recording, const struct tenant *tenant)
{
    struct map_walk walk = map_walk_under(tenant->owner.id);
    for (const struct owner *key; (key = map_next(&recording->policy->owners[SCOPE_KEY], &walk));) {
        if (id_is_set(key->plan.id))
            record_key(recording, key);
    }
}

static bool has_used_nothing(struct recording *recording, struct slice tenant)
{
    return recording->knows_unstored && !table_find(&recording->unstored, tenant) &&
           !accounts_has_rollups(&recording->accounts, tenant);
}

static void record_tenant(struct recording *recording, struct slice name)
{
    const struct policy *policy = recording->policy;
    struct arena arena = {0};
    struct arena *outer = recording->accounts.arena;
    recording->accounts.arena = &arena;
    const struct tenant *tenant = policy_tenant_named(policy, name);
    struct term term = term_of(recording, tenant);
    struct term_list terms = accounts_terms(&recording->accounts, name);
    const struct term *last = terms.count ? &terms.items[terms.count - 1] : NULL;
    bool is_new = last ? !same_terms(last, &term) : term.payer.length > 0;
    if (last)
        term.from_ms = MAX(term.from_ms, last->from_ms + 1);
    term.usage_from_ms = is_new && !last && has_used_nothing(recording, name) ? 0 : term.from_ms;
    if (is_new)
        accounts_add_term(&recording->accounts, name, &term);
    if (is_new && term.payer.length)
        record_keys_of(recording, tenant);
    for (const struct tenant *payer = tenant; (payer = payer_from(policy, payer));
         payer = policy_tenant(policy, payer->parent.id))
        accounts_add_member(&recording->accounts, payer->owner.name, name);
    if (tenant && slice_equal(term.payer, name))
        record_account(recording, tenant, is_new ? &term : NULL);
    recording->accounts.arena = outer;
    arena_free(&arena);
}

static void record_everyone(struct recording *recording)
{
    const struct policy *policy = recording->policy;
    struct name_list former = accounts_all_members(&recording->accounts);
    for (size_t index = 0; index < former.count; index++) {
        if (!payer_from(policy, policy_tenant_named(policy, former.items[index])))
            record_tenant(recording, former.items[index]);
    }
    struct map_walk walk = {0};
    for (const struct owner *owner; (owner = map_next(&policy->owners[SCOPE_TENANT], &walk));) {
        if (payer_from(policy, (const struct tenant *)owner))
            record_tenant(recording, owner->name);
    }
}

static void record_plan(struct recording *recording, const struct owner *plan)
{
    if (!pricing_of(plan))
        return;
    struct plan_version last = accounts_plan(&recording->accounts, plan->name, NEVER_MS);
    int64_t from_ms = last.document.length ? MAX(recording->now_ms, last.from_ms + 1) : 0;
    if (!slice_equal(last.document, plan->document))
        accounts_add_plan(&recording->accounts, plan->name,
                          (struct plan_version){from_ms, plan->document});
}

/* Whether a change of this plan changes the terms of those who have it. */
static bool changes_terms(const struct owner *before, const struct owner *after)
{
    const struct pricing *old = pricing_of(before);
    const struct pricing *new = pricing_of(after);
    return before && after && (!old != !new || (old && old->is_fixed != new->is_fixed));
}

/* The changed keys that have a plan of their own, and somebody to pay for them. */
static GPtrArray *keys_with_plans(const struct policy *before, const struct policy *policy)
{
    GPtrArray *keys = g_ptr_array_new();
    map_differences(&before->owners[SCOPE_KEY], &policy->owners[SCOPE_KEY], keys);
    for (guint index = keys->len; index-- > 0;) {
        const struct key *key = keys->pdata[index];
        if (!id_is_set(key->owner.plan.id) ||
            !payer_from(policy, policy_tenant(policy, key->tenant)))
            g_ptr_array_remove_index_fast(keys, index);
    }
    return keys;
}

/* What must be looked at, as arrays of owners. */
struct changes {
    bool everyone; /* Then `tenants` is empty. */
    GPtrArray *plans;
    GPtrArray *tenants;
    GPtrArray *keys;
};

static struct changes find_changes(const struct policy *before, const struct policy *policy)
{
    struct changes changes = {before->site != policy->site, g_ptr_array_new(), g_ptr_array_new(),
                              keys_with_plans(before, policy)};
    map_differences(&before->owners[SCOPE_PLAN], &policy->owners[SCOPE_PLAN], changes.plans);
    for (guint index = 0; index < changes.plans->len; index++) {
        struct id id = ((const struct owner *)changes.plans->pdata[index])->id;
        changes.everyone |= changes_terms(policy_owner(before, SCOPE_PLAN, id),
                                          policy_owner(policy, SCOPE_PLAN, id));
    }
    if (!changes.everyone)
        map_differences(&before->owners[SCOPE_TENANT], &policy->owners[SCOPE_TENANT],
                        changes.tenants);
    for (guint index = 0, count = changes.tenants->len; index < count; index++)
        policy_descendants(policy, changes.tenants->pdata[index], changes.tenants);
    return changes;
}

/* Before the transaction, since the ledger may have to commit in order to answer. */
static void find_unstored(struct recording *recording, struct ledger *ledger,
                          const struct changes *changes)
{
    g_autoptr(GArray) names = g_array_new(false, false, sizeof(struct slice));
    for (guint index = 0; index < changes->tenants->len; index++) {
        const struct tenant *tenant = changes->tenants->pdata[index];
        if (payer_from(recording->policy, tenant))
            g_array_append_val(names, tenant->owner.name);
    }
    struct problem problem;
    recording->knows_unstored =
        (changes->everyone || names->len) &&
        ledger_unstored(ledger, names->len ? (const void *)names->data : NULL, names->len,
                        &recording->unstored, &problem) == OK;
}

static void record_changes(struct recording *recording, const struct changes *changes)
{
    for (guint index = 0; index < changes->plans->len; index++) {
        struct id id = ((const struct owner *)changes->plans->pdata[index])->id;
        record_plan(recording, policy_owner(recording->policy, SCOPE_PLAN, id));
    }
    if (changes->everyone)
        record_everyone(recording);
    for (guint index = 0; index < changes->tenants->len; index++)
        record_tenant(recording, ((const struct owner *)changes->tenants->pdata[index])->name);
    for (guint index = 0; index < changes->keys->len; index++)
        record_key(recording, changes->keys->pdata[index]);
}

static enum status save_changes(const struct billing_parts *parts, const struct policy *policy,
                                const struct changes *changes, struct problem *problem)
{
    struct arena arena = {0};
    struct buffer meters = {.arena = &arena};
    struct pairs configured = policy->site->settings.stripe.meters;
    for (size_t index = 0; index < configured.count; index++)
        buffer_format(&meters, "%s ", configured.items[index].name.data);
    struct recording recording = {
        .policy = policy, .meters = buffer_slice(&meters), .now_ms = clock_wall_ms()};
    find_unstored(&recording, parts->ledger, changes);
    recording.accounts = accounts_begin(parts->store, STORE_READ_WRITE, &arena);
    record_changes(&recording, changes);
    uint64_t node = ledger_node(parts->ledger);
    if (recording.opened_account && !store_is_shared(parts->store) &&
        accounts_position(&recording.accounts, node) < 0)
        accounts_set_position(&recording.accounts, node, ledger_health(parts->ledger).synced);
    enum status status = accounts_end(&recording.accounts, problem);
    table_free(&recording.unstored);
    arena_free(&arena);
    return status;
}

enum status terms_record(const struct billing_parts *parts, const struct policy *recorded,
                         const struct policy *policy, struct problem *problem)
{
    static const struct policy nothing;
    struct changes changes = find_changes(recorded ?: &nothing, policy);
    bool any = changes.everyone || changes.plans->len || changes.tenants->len || changes.keys->len;
    enum status status = any ? save_changes(parts, policy, &changes, problem) : OK;
    g_ptr_array_unref(changes.plans);
    g_ptr_array_unref(changes.tenants);
    g_ptr_array_unref(changes.keys);
    return status;
}
