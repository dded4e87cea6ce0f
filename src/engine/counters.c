#include "engine/counters.h"

#include "base/amount.h"
#include "engine/share.h"

_Static_assert(sizeof(struct counter) == 48, "an address costs this and a chain's four bytes");
_Static_assert((int)ADJUSTMENT_CHARGES_MAX >= WINDOW_ENTRIES, "a reset may touch every entry");

static const enum counter_kind kinds[] = {
    [FORM_RATE] = COUNTER_BUCKET,
    [FORM_QUOTA] = COUNTER_PERIOD,
    [FORM_WINDOW] = COUNTER_WINDOW,
    [FORM_CONCURRENT] = COUNTER_SLOTS,
};

struct charge claim_charge(const struct claim *claim, int64_t amount)
{
    struct charge charge = {claim->counter, claim->table, claim->period.end_ms, amount,
                            CHARGE_PERIOD};
    if (claim->rule->form == FORM_WINDOW) {
        /* Whole slots keep the stored window as small as the live one. */
        charge.until_ms = window_slot(claim->rule->span_ms, charge.until_ms);
        charge.kind = CHARGE_WINDOW;
    }
    return charge;
}

struct charge claim_mark_charge(const struct claim *claim)
{
    return (struct charge){claim->mark, 0, claim->period.end_ms, claim->marked, CHARGE_MARK};
}

static uint64_t shards_of(const struct claim *claims, size_t count)
{
    uint64_t set = 0;
    for (const struct claim *claim = claims; claim < claims + count; claim++)
        set |= shard_bit(claim->counter) | (claim->mark_use ? shard_bit(claim->mark) : 0);
    return set;
}

/* A counter that is ahead was turned by a thread that read the clock later, and the claim follows
 * it. But one that comes back far ahead was stored under a clock that has since been put right. */
static void enter_period(struct counters *counters, struct counter *counter, struct period *period)
{
    bool restored = counter->restored;
    counter->restored = false;
    if (counter->until_ms == period->end_ms)
        return;
    if (counter->until_ms > period->end_ms &&
        (!restored || counter->until_ms - period->end_ms <=
                          MAX(2 * (period->end_ms - period->start_ms), DAY_MS))) {
        period->end_ms = counter->until_ms;
        return;
    }
    if (counters->sharing && counter->until_ms < period->end_ms)
        sharing_forget(counters->sharing, counter);
    counter->until_ms = period->end_ms;
    counter->used = 0;
    counter->held = 0;
}

static void advance(struct counters *counters, struct counter *counter, struct claim *claim,
                    struct moment now)
{
    const struct rule *rule = claim->rule;
    if (rule->form == FORM_RATE) {
        bucket_advance(counter, rule, now.steady_us);
    } else if (rule->form == FORM_QUOTA) {
        enter_period(counters, counter, &claim->period);
    } else if (rule->form == FORM_WINDOW) {
        window_advance(counter, now.time_ms);
        claim->period.end_ms = now.time_ms + rule->span_ms;
    }
}

static void read_counter(const struct counter *counter, struct claim *claim)
{
    claim->used = counter->used;
    claim->held = counter->kind == COUNTER_BUCKET ? 0 : counter->held;
    if (claim->share)
        share_read(claim);
}

static const struct counter *bucket_of(const struct counter *counter, const struct claim *claim)
{
    return claim->share ? &claim->share->bucket : counter;
}

/* The store knows the windows of all the nodes. */
static int64_t window_fits_at(const struct counter *counter, const struct claim *claim,
                              int64_t level, struct moment now)
{
    const struct share *share = claim->share;
    if (!share || !share->others_used || level < 0)
        return window_falls_to(counter, level);
    int64_t known_ms = share->fits_at_ms ?: share->frees_at_ms;
    return known_ms ? MAX(known_ms, now.time_ms + 1) : claim->period.end_ms;
}

static int64_t window_resets_at(const struct counter *counter, const struct claim *claim,
                                struct moment now)
{
    int64_t own_ms = MIN(window_falls_to(counter, counter->used), claim->period.end_ms);
    return claim->share && claim->share->frees_at_ms > now.time_ms
               ? MIN(own_ms, claim->share->frees_at_ms)
               : own_ms;
}

/* When the claim would fit, if no other came. */
static int64_t fits_at(const struct counter *counter, const struct claim *claim, struct moment now)
{
    int64_t level = claim->allowance - claim->amount;
    switch (claim->rule->form) {
    case FORM_RATE:
        return amount_add(now.time_ms,
                          bucket_wait_ms(bucket_of(counter, claim), claim->rule, level));
    case FORM_QUOTA:
        return claim->period.end_ms;
    case FORM_WINDOW:
        return window_fits_at(counter, claim, level, now);
    default:
        return level < 0 ? NEVER_MS : now.time_ms;
    }
}

static int64_t resets_at(const struct counter *counter, const struct claim *claim,
                         struct moment now)
{
    switch (claim->rule->form) {
    case FORM_RATE:
        return amount_add(now.time_ms, bucket_wait_ms(bucket_of(counter, claim), claim->rule, 0));
    case FORM_QUOTA:
        return claim->period.end_ms;
    case FORM_WINDOW:
        return window_resets_at(counter, claim, now);
    default:
        return NEVER_MS;
    }
}

static int64_t mark_value(const struct claim *claim)
{
    const struct counter *mark = claim->found_mark;
    int64_t own = mark && mark->until_ms == claim->period.end_ms ? mark->used : 0;
    return own || !claim->mark_share ? own : claim->mark_share->others_used;
}

/* Nodes that each began a grace while the store was away have marks that add up to no time. */
static bool is_in_grace(const struct claim *claim, int64_t mark, struct moment now)
{
    return !mark || (now.time_ms - mark < claim->grace_ms && mark / 3 * 2 < now.time_ms);
}

/* Returns the allowance that applies. */
static int64_t judge(const struct counter *counter, struct claim *claim, struct moment now)
{
    read_counter(counter, claim);
    int64_t mark = mark_value(claim);
    if (claim->mark_use == MARK_DISTINCT && mark) {
        claim->amount = 0;
        claim->fit = FIT_YES;
        return claim->allowance;
    }
    int64_t wanted = amount_add(claim->used, claim->amount);
    int64_t with_holds = amount_add(wanted, claim->held);
    if (claim->rule->form == FORM_CONCURRENT)
        wanted = with_holds;
    int64_t allowance = claim->allowance;
    if (claim->mark_use == MARK_GRACE && wanted > allowance && is_in_grace(claim, mark, now))
        allowance = claim->grace_ceiling;
    claim->fit = wanted > allowance ? FIT_NO : with_holds > allowance ? FIT_HELD : FIT_YES;
    claim->beyond = claim->fit == FIT_YES && wanted > rule_size(claim->rule);
    return allowance;
}

static void judge_shared(struct sharing *sharing, const struct counter *counter,
                         struct claim *claim, struct moment now, bool takes)
{
    claim->lack = LACK_NONE;
    share_attach(sharing, claim, counter, true, takes || claim->wants_news, now);
    int64_t allowance = judge(counter, claim, now);
    if (!claim->share && claim->rule->form == FORM_QUOTA)
        claim->used =
            amount_add(claim->used, sharing_recall(sharing, claim->counter, claim->period.end_ms));
    if (takes)
        share_judge(sharing, counter, claim, allowance, now);
    else if (claim->wants_news)
        share_judge_look(sharing, claim, now);
}

/* After a counter has changed for a claim that was judged earlier. */
static void note_change(struct counters *counters, const struct counter *counter,
                        const struct claim *claim)
{
    if (claim->share)
        share_change(counters->sharing, claim->share, counter);
}

static void set_mark(struct counters *counters, struct claim *claim, int64_t value)
{
    struct counter *mark = claim->found_mark;
    mark = mark ? mark : shards_add(counters, claim->mark, COUNTER_PERIOD, 0, true);
    mark->until_ms = claim->period.end_ms;
    mark->used = claim->marked = value;
    if (claim->mark_share) {
        share_change(counters->sharing, claim->mark_share, mark);
        share_schedule(counters->sharing, claim->mark_share, TURN_URGENT);
    }
}

static void spend_into(struct counter *counter, struct claim *claim, int64_t amount)
{
    int64_t from_hold = MIN(amount, claim->amount);
    int64_t used = amount_add(amount_add(claim->used, claim->held), amount - claim->amount);
    /* Where its period has ended, the counter as the claim last saw it must do for the overage. */
    if (counter) {
        REQUIRE(from_hold <= counter->held);
        counter->held -= from_hold;
        if (counter->kind == COUNTER_WINDOW)
            window_add(counter, claim->rule->span_ms,
                       (struct window_entry){claim->period.end_ms, amount});
        else
            counter->used = amount_add(counter->used, amount);
        read_counter(counter, claim);
        used = claim->used;
    }
    claim->amount -= from_hold;
    claim->spent += amount;
    claim->overage += CLAMP(amount_add(used, -claim->rule->amount), 0, amount);
}

static void commit(struct counters *counters, struct claim *claim, struct moment now)
{
    struct counter *counter = claim->found;
    if (claim->share)
        share_take(counters->sharing, counter, claim, now);
    if (claim->rule->form == FORM_RATE) {
        /* What is let in past an empty bucket leaves no debt for later calls to pay. */
        claim->spent = CLAMP(claim->rule->burst - claim->used, 0, claim->amount);
        claim->amount = 0;
        bucket_add(counter, claim->rule, claim->spent);
    } else {
        counter->held = amount_add(counter->held, claim->amount);
    }
    if (claim->mark_use == MARK_DISTINCT && claim->amount) {
        set_mark(counters, claim, 1);
        spend_into(counter, claim, claim->amount);
    } else if (claim->mark_use == MARK_GRACE && claim->beyond && !mark_value(claim)) {
        set_mark(counters, claim, now.time_ms);
    }
    if (claim->is_final && claim->amount && !counters->sharing)
        spend_into(counter, claim, claim->amount);
    read_counter(counter, claim);
}

/* False if the claim was moved to its table's overflow counter, whose shard may not be locked. */
static bool find(struct counters *counters, struct claim *claim, bool adds)
{
    claim->found_mark = claim->mark_use ? shards_find(counters, claim->mark) : NULL;
    claim->found = shards_find_claimed(counters, claim);
    if (claim->found)
        return true;
    if (adds)
        claim->found =
            shards_add(counters, claim->counter, kinds[claim->rule->form], claim->table, false);
    if (adds ? claim->found != NULL
             : !claim->table || !shards_table_is_full(counters, claim->table))
        return true;
    counters->overflows += adds;
    claim->counter = id_pair((struct id){claim->table, 0}, (struct id){0});
    if (claim->mark_use == MARK_GRACE)
        claim->mark = id_pair(claim->counter, claim->counter);
    claim->table = 0;
    return false;
}

static uint64_t lock_and_find(struct counters *counters, struct claim *claims, size_t count,
                              bool adds)
{
    for (;;) {
        uint64_t locked = shards_of(claims, count);
        shards_lock(counters, locked);
        shards_prefetch(counters, claims, count);
        size_t found = 0;
        while (found < count && find(counters, &claims[found], adds))
            found++;
        if (found == count)
            return locked;
        shards_unlock(counters, locked);
    }
}

static void foretell(const struct counter *counter, struct claim *claim, struct moment now)
{
    if (claim->fit != FIT_NO) {
        claim->reset_ms = resets_at(counter, claim, now);
        return;
    }
    int64_t fits_ms = fits_at(counter, claim, now);
    claim->wait_ms = fits_ms == NEVER_MS ? NEVER_MS : fits_ms - now.time_ms;
    claim->reset_ms = claim->rule->form == FORM_CONCURRENT ? NEVER_MS : fits_ms;
}

static bool decide(struct counters *counters, struct claim *claims, size_t count, struct moment now,
                   bool takes)
{
    uint64_t locked = lock_and_find(counters, claims, count, takes);
    bool all_fit = true;
    for (struct claim *claim = claims; claim < claims + count; claim++) {
        struct counter fresh = {.kind = kinds[claim->rule->form]};
        struct counter *counter = claim->found ? claim->found : &fresh;
        advance(counters, counter, claim, now);
        if (counters->sharing)
            judge_shared(counters->sharing, counter, claim, now, takes);
        else
            judge(counter, claim, now);
        all_fit = all_fit && claim->fit == FIT_YES;
        if (!claim->found)
            foretell(counter, claim, now);
    }
    for (struct claim *claim = claims; claim < claims + count; claim++) {
        if (takes && all_fit)
            commit(counters, claim, now);
        if (claim->found)
            foretell(claim->found, claim, now);
    }
    shards_unlock(counters, locked);
    return all_fit;
}

bool counters_take(struct counters *counters, struct claim *claims, size_t count, struct moment now)
{
    return decide(counters, claims, count, now, true);
}

bool counters_peek(struct counters *counters, struct claim *claims, size_t count, struct moment now)
{
    return decide(counters, claims, count, now, false);
}

static struct counter *find_or_add(struct counters *counters, const struct claim *claim)
{
    struct counter *counter = shards_find_claimed(counters, claim);
    return counter
               ? counter
               : shards_add(counters, claim->counter, kinds[claim->rule->form], claim->table, true);
}

/* The counter of a claim that was taken earlier; NULL if it has gone on to a later period. */
static struct counter *find_again(struct counters *counters, struct claim *claim, struct moment now)
{
    struct counter *counter = find_or_add(counters, claim);
    claim->share = NULL;
    if (counter->kind == COUNTER_PERIOD && counter->until_ms == 0 && claim->amount == 0)
        counter->until_ms = claim->period.end_ms;
    if (counter->kind == COUNTER_PERIOD && counter->until_ms != claim->period.end_ms)
        return NULL;
    if (counters->sharing)
        share_attach(counters->sharing, claim, counter, false, true, now);
    return counter;
}

void counters_spend(struct counters *counters, struct claim *claim, int64_t total,
                    struct moment now)
{
    if (claim->rule->form == FORM_RATE ? total == claim->spent : total <= claim->spent)
        return;
    shards_lock(counters, shard_bit(claim->counter));
    struct counter *counter = find_again(counters, claim, now);
    if (claim->rule->form == FORM_RATE) {
        bucket_advance(counter, claim->rule, now.steady_us);
        bucket_add(counter, claim->rule, total - claim->spent);
        if (claim->share)
            share_owe(counters->sharing, claim->share, total - claim->spent, now);
        read_counter(counter, claim);
        claim->spent = total;
    } else {
        if (claim->rule->form == FORM_WINDOW)
            window_advance(counter, now.time_ms);
        spend_into(counter, claim, total - claim->spent);
        note_change(counters, counter, claim);
    }
    shards_unlock(counters, shard_bit(claim->counter));
}

void counters_release(struct counters *counters, struct claim *claim)
{
    if (claim->amount == 0)
        return;
    shards_lock(counters, shard_bit(claim->counter));
    struct counter *counter = find_again(counters, claim, (struct moment){0});
    if (counter) {
        REQUIRE(claim->amount <= counter->held);
        counter->held -= claim->amount;
        if (claim->share && claim->is_forfeit)
            share_forfeit(claim->share, claim->amount);
        note_change(counters, counter, claim);
        read_counter(counter, claim);
    }
    claim->amount = 0;
    shards_unlock(counters, shard_bit(claim->counter));
}

static void take_back(struct counter *counter, int64_t amount)
{
    if (counter->kind != COUNTER_WINDOW)
        counter->used -= amount;
    while (counter->kind == COUNTER_WINDOW && amount > 0 && counter->used > 0)
        amount -= window_take_back(counter, amount).amount;
}

static void undo_lease(struct counters *counters, struct claim *claim, struct moment now)
{
    shards_lock(counters, shard_bit(claim->counter));
    if (find_again(counters, claim, now))
        share_undo(claim->share, claim, claim->amount + claim->spent);
    shards_unlock(counters, shard_bit(claim->counter));
}

void counters_undo(struct counters *counters, struct claim *claim, struct moment now)
{
    if (counters->sharing)
        undo_lease(counters, claim, now);
    if (claim->rule->form == FORM_RATE)
        counters_spend(counters, claim, 0, now);
    counters_release(counters, claim);
    if (!claim->marked && !claim->spent)
        return;
    uint64_t locked = shards_of(claim, 1);
    shards_lock(counters, locked);
    struct counter *counter = find_again(counters, claim, now);
    struct counter *mark = claim->marked ? shards_find(counters, claim->mark) : NULL;
    if (counter) {
        take_back(counter, claim->spent);
        note_change(counters, counter, claim);
        read_counter(counter, claim);
    }
    if (counter && mark)
        mark->used = 0;
    if (claim->share && mark)
        share_change(
            counters->sharing,
            share_find(counters->sharing, mark->id, mark, FORM_QUOTA, mark->until_ms, true), mark);
    claim->marked = claim->spent = claim->overage = 0;
    shards_unlock(counters, locked);
}

static size_t give_back(struct counter *window, struct claim *claim, int64_t amount,
                        struct charge *charges)
{
    size_t count = 0;
    while (amount > 0 && window->used > 0 && count < ADJUSTMENT_CHARGES_MAX) {
        struct window_entry taken = window_take_back(window, amount);
        amount -= taken.amount;
        claim->period.end_ms = taken.until_ms;
        charges[count++] = claim_charge(claim, -taken.amount);
    }
    return count;
}

size_t counters_adjust(struct counters *counters, struct claim *claim, int64_t amount,
                       struct moment now, struct charge charges[ADJUSTMENT_CHARGES_MAX])
{
    REQUIRE(rule_is_quota(claim->rule));
    shards_lock(counters, shard_bit(claim->counter));
    struct counter *counter = find_or_add(counters, claim);
    advance(counters, counter, claim, now);
    if (counters->sharing)
        share_attach(counters->sharing, claim, counter, false, true, now);
    size_t count = amount != 0;
    charges[0] = claim_charge(claim, amount);
    if (counter->kind == COUNTER_PERIOD)
        counter->used = amount_add(counter->used, amount);
    else if (amount > 0)
        window_add(counter, claim->rule->span_ms,
                   (struct window_entry){claim->period.end_ms, amount});
    else
        count = give_back(counter, claim, -amount, charges);
    note_change(counters, counter, claim);
    read_counter(counter, claim);
    shards_unlock(counters, shard_bit(claim->counter));
    return count;
}

void counters_restore(struct counters *counters, const struct charge *sum)
{
    bool is_window = sum->kind == CHARGE_WINDOW;
    if (is_window ? sum->amount <= 0 : sum->amount == 0)
        return;
    shards_lock(counters, shard_bit(sum->counter));
    struct counter *counter = shards_find(counters, sum->counter);
    if (!counter)
        counter = shards_add(counters, sum->counter, is_window ? COUNTER_WINDOW : COUNTER_PERIOD,
                             sum->table, true);
    if (is_window) {
        window_add(counter, 0, (struct window_entry){sum->until_ms, sum->amount});
    } else if (counter->until_ms == 0) {
        counter->until_ms = sum->until_ms;
        counter->used = sum->amount;
        counter->restored = true;
    }
    shards_unlock(counters, shard_bit(sum->counter));
}
